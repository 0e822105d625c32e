"""Lifetimes of stack slots, from `llvm.stacksave` regions and lifetime markers."""

import heapq
import re
from collections import defaultdict
from functools import cached_property

from harness.ir.analysis.control_flow import ControlFlow
from harness.ir.analysis.data_flow import DataFlow
from harness.ir.function import Block
from harness.ir.instruction import Instruction


def get_dynamic_count(alloca: Instruction) -> str | None:
    """Return the element count of `alloca`, or None if it is a literal."""
    return next((count.value for count in alloca.operands if not re.fullmatch(r"-?\d+|true|false", count.value)), None)


def is_fixed_size_alloca(instruction: Instruction) -> bool:
    return instruction.opcode == "alloca" and not get_dynamic_count(instruction)


def _calls_intrinsic(instruction: Instruction, intrinsic: str) -> bool:
    """Test the text first, which avoids parsing most calls."""
    return intrinsic in instruction.text and instruction.calls_prefix(intrinsic)


class StackLifetimes:
    def __init__(self, data_flow: DataFlow, control: ControlFlow) -> None:
        self._data_flow, self._control = data_flow, control

    @cached_property
    def under_stacksave(self) -> set[Instruction]:
        """The allocas that some path reaches after a save and before the restore of that save."""
        instructions = list(self._data_flow.function.iter_instructions())
        restores = [instruction for instruction in instructions if _calls_intrinsic(instruction, "@llvm.stackrestore")]
        if not restores:
            return set()
        saves = {save.result: save for save in instructions if _calls_intrinsic(save, "@llvm.stacksave")}
        save_bits = {save: 1 << index for index, save in enumerate(saves.values())}
        save_map = {restore: saves.get(self._forward_stored_value(restore.operands[0].value)) for restore in restores}
        restore_bits = {restore: save_bits[save] for restore, save in save_map.items() if save}

        order = list(self._control.reachable)
        entry_masks = {self._control.entry: 0}
        worklist = [0]
        allocas = set()
        while worklist:
            block = order[heapq.heappop(worklist)]
            open_mask = entry_masks[block]
            for instruction in block.instructions:
                open_mask = (open_mask | save_bits.get(instruction, 0)) & ~restore_bits.get(instruction, 0)
                if open_mask and instruction.opcode == "alloca":
                    allocas.add(instruction)
            for successor in self._control.successors[block]:
                if successor not in entry_masks or open_mask & ~entry_masks[successor]:
                    entry_masks[successor] = entry_masks.get(successor, 0) | open_mask
                    heapq.heappush(worklist, self._control.reachable[successor])
        return allocas

    def get_markers(self, alloca: Instruction, kind: str) -> list[Instruction]:
        """Return the lifetime markers of `alloca` whose `kind` is `start` or `end`."""
        return self._markers.get((alloca, kind), [])

    def ends_before_next_iteration(self, alloca: Instruction) -> bool:
        """Whether the slot has markers, and each path from a `start` back to the alloca passes an `end`."""
        ends = set(self.get_markers(alloca, "end"))
        worklist = [self._positions[start] for start in self.get_markers(alloca, "start")]
        if not worklist or not ends:
            return False
        loop = self._control.outermost_loop[self._positions[alloca][0]]
        stops: dict[Block, list[tuple[int, Instruction]]] = {}
        for stop in (alloca, *ends):
            block, index = self._positions[stop]
            stops.setdefault(block, []).append((index, stop))
        visited_blocks: set[Block] = set()
        while worklist:
            block, start = worklist.pop()
            first_stop = min((stop for stop in stops.get(block, ()) if stop[0] >= start), default=None)
            if first_stop and first_stop[1] is alloca:
                return False
            if not first_stop:
                successors = loop.intersection(self._control.successors[block]) - visited_blocks
                visited_blocks.update(successors)
                worklist += [(successor, 0) for successor in successors]
        return True

    @cached_property
    def _positions(self) -> dict[Instruction, tuple[Block, int]]:
        blocks = self._data_flow.function.blocks
        return {instruction: (block, index) for block in blocks for index, instruction in enumerate(block.instructions)}

    @cached_property
    def _markers(self) -> dict[tuple[Instruction | None, str], list[Instruction]]:
        markers: dict[tuple[Instruction | None, str], list[Instruction]] = {}
        for instruction in self._data_flow.function.iter_instructions():
            for kind in ("start", "end"):
                if _calls_intrinsic(instruction, f"@llvm.lifetime.{kind}"):
                    slot = self._data_flow.find_alloca(instruction.operands[-1].value)
                    markers.setdefault((slot, kind), []).append(instruction)
        return markers

    @cached_property
    def _stored(self) -> dict[Instruction | None, list[str]]:
        stored_values: dict[Instruction | None, list[str]] = defaultdict(list)
        for store in self._data_flow.function.iter_instructions():
            if store.opcode == "store":
                stored_values[self._data_flow.find_alloca(store.operands[1].value)].append(store.operands[0].value)
        return stored_values

    def _forward_stored_value(self, value: str) -> str:
        """Forward the only store to the slot that `value` is loaded from, as for a saved stack pointer at -O0."""
        load = self._data_flow.definitions.get(value)
        slot = self._data_flow.find_alloca(load.operands[0].value) if load and load.opcode == "load" else None
        stored_values = self._stored.get(slot, []) if slot else []
        return stored_values[0] if len(stored_values) == 1 else value
