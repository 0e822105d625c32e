"""`hoist-allocas`: makes stack slots static, so that the backend counts them in the fixed frame."""

from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import ClassVar

from harness.errors import InputError
from harness.ir import ControlFlow, Function, Instruction, Module, Rewriter, restore_name
from harness.ir.analysis.escape import EscapeAnalysis
from harness.ir.analysis.stack import StackLifetimes, get_dynamic_count
from harness.passes.base import Pass, Remark


@dataclass(frozen=True)
class HoistAllocas(Pass):
    """Moves constant-size allocas and their casts to the entry block. One that cannot move safely gets a remark."""

    name: ClassVar[str] = "hoist-allocas"
    function: str = "*"
    """Glob pattern for the names of the functions to transform."""

    def run(self, module: Module) -> list[Remark]:
        functions = [function for function in module.definitions if fnmatchcase(function.name, self.function)]
        if not functions and self.function != "*":
            raise InputError(f"{self.name}: no function matches the option function='{self.function}'")
        escapes = EscapeAnalysis(module)
        return [remark for function in functions for remark in self._hoist_allocas(module, function, escapes)]

    def _hoist_allocas(self, module: Module, function: Function, escapes: EscapeAnalysis) -> Iterator[Remark]:
        entry, parents = function.blocks[0], function.parents()
        allocas = [instruction for instruction in parents if instruction.opcode == "alloca"]
        if not (dynamic_slots := [slot for slot in allocas if parents[slot] is not entry or get_dynamic_count(slot)]):
            return
        analysis, rewriter = _HoistAnalysis(function, escapes), Rewriter(module, function)
        hoisted_slots: list[Instruction] = []
        for alloca in dynamic_slots:
            if reason := analysis.find_blocker(alloca):
                name, block = restore_name(alloca.result or ""), restore_name(parents[alloca].name)
                yield Remark(self.name, function.name, f"{name} stays in block {block}: {reason}")
            else:
                hoisted_slots += analysis.list_with_casts(alloca)
        # Before any call, so that they are outside the scope of a stacksave in the entry block.
        rewriter.move_before(next(anchor for anchor in entry.instructions if anchor.opcode != "alloca"), *hoisted_slots)


class _HoistAnalysis:
    def __init__(self, function: Function, escapes: EscapeAnalysis) -> None:
        self._function, self._escapes = function, escapes
        self._data_flow = escapes.get_data_flow(function)
        self._control = ControlFlow(function)
        self._lifetimes = StackLifetimes(self._data_flow, self._control)
        self._parents = function.parents()

    def list_with_casts(self, alloca: Instruction) -> list[Instruction]:
        values = [alloca]
        for value in values:
            users = self._data_flow.users.get(value.result or "", ())
            values += [user for user in users if user.opcode == "addrspacecast"]
        return values

    def find_blocker(self, alloca: Instruction) -> str | None:
        if count := get_dynamic_count(alloca):
            return f"it has a variable size, {restore_name(count)}"
        if alloca.has_flag("inalloca"):
            return "it is an inalloca, whose call arguments must be at the top of the stack"
        if alloca in self._lifetimes.under_stacksave:
            return "it is under llvm.stacksave, and a stackrestore frees it"
        if self._parents[alloca] in self._control.outermost_loop:
            return self._find_loop_blocker(alloca)
        return None

    def _find_loop_blocker(self, alloca: Instruction) -> str | None:
        """Return why the iterations of a loop cannot share one slot, or None if none can access an earlier one's."""
        if self._lifetimes.get_markers(alloca, "end") and not self._lifetimes.get_markers(alloca, "start"):
            return "it is in a loop that ends its lifetime and never starts it again"
        if self._lifetimes.ends_before_next_iteration(alloca):
            return None
        alloca_block = self._parents[alloca]

        def is_redefined_with_slot(holder: Instruction) -> bool:
            block = self._parents[holder]
            if holder.opcode == "phi" and block is alloca_block:
                return False
            if holder.opcode == "phi" and block not in self._control.outermost_loop[alloca_block]:
                return True  # The phi is outside the loop.
            # A holder that the alloca dominates is redefined before its next use, which discards the old address.
            return self._control.dominators.dominates(alloca_block, block)

        capture = self._escapes.find_capturing_use(self._function, alloca.result or "", is_redefined_with_slot)
        return capture and f"it is in a loop, and its address may outlive an iteration: {capture}"
