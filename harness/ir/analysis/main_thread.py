"""Finds the part of a function that only a team's main thread executes."""

from harness.ir.analysis.control_flow import ControlFlow
from harness.ir.analysis.data_flow import DataFlow
from harness.ir.analysis.openmp import TARGET_DEINIT, TARGET_INIT
from harness.ir.function import Block
from harness.ir.instruction import LIFETIME_MARKERS, Instruction


class MainThreadCode:
    """In a kernel, the branch from `__kmpc_target_init` to `__kmpc_target_deinit`. In any other function, all of it."""

    def __init__(self, data_flow: DataFlow, control: ControlFlow) -> None:
        self._data_flow, self._control, self._parents = data_flow, control, data_flow.function.parents()
        self.start: Block | None = control.entry
        """The first block of the main thread's code, or None for a kernel with no such branch."""
        self.exits = [terminator for terminator in self._parents if terminator.opcode in ("ret", "resume")]
        self.prologue: list[Instruction] = []
        """The instructions that every thread executes before the branch, except allocas and the branch condition."""
        if any(instruction.callee == TARGET_INIT for instruction in self._parents):
            self.start, self.exits = None, [call for call in self._parents if call.callee == TARGET_DEINIT]
            self._find_branch()

    def __contains__(self, instruction: Instruction) -> bool:
        return self.start is not None and self._control.dominators.dominates(self.start, self._parents[instruction])

    def can_sink_prologue(self) -> bool:
        """Return whether the prologue's effects are visible only to the main thread."""
        return all(map(self._can_sink, self.prologue))

    def _find_branch(self) -> None:
        entry = self._control.entry
        *instructions, branch = entry.instructions
        init = next((instruction for instruction in instructions if instruction.callee == TARGET_INIT), None)
        if not init or branch.opcode != "br" or not branch.operands:
            return
        comparison = self._data_flow.definitions.get(branch.operands[0].value)
        if not comparison or f"icmp eq i32 {init.result}, -1" not in comparison.text:
            return
        main = self._control.successors[entry][0]
        if self.exits and self._control.predecessors[main] == [entry]:
            self.start, guard = main, (init, comparison)
            self.prologue = [member for member in instructions if member.opcode != "alloca" and member not in guard]

    def _can_sink(self, instruction: Instruction) -> bool:
        users = self._data_flow.users.get(instruction.result or "", ())
        if not all(user in self.prologue or user in self for user in users):
            return False
        if instruction.opcode == "store":
            return self._data_flow.find_alloca(instruction.operands[1].value) is not None
        has_effects = instruction.opcode in ("call", "atomicrmw", "cmpxchg", "fence")
        return not has_effects or instruction.calls_prefix(LIFETIME_MARKERS)
