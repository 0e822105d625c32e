"""`stack-to-shared`: globalizes the main thread's variables that the workers of a parallel region access."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import ClassVar

from harness.ir import ControlFlow, Function, Instruction, Module, Rewriter, restore_name
from harness.ir.analysis.data_flow import DataFlow
from harness.ir.analysis.main_thread import MainThreadCode
from harness.ir.analysis.openmp import ThreadContexts
from harness.ir.analysis.sharing import SharingAnalysis
from harness.ir.analysis.stack import get_dynamic_count, is_fixed_size_alloca
from harness.ir.instruction import LIFETIME_MARKERS
from harness.ir.syntax import split_top_level
from harness.ir.transforms.generic_slots import accepts_generic_pointer, list_private_addresses, retype_to_generic
from harness.passes.base import Pass, Remark

_ALIGNMENT = 16
"""Alignment of the result of `__kmpc_alloc_shared`."""
_FREE_CHAIN = "@__stack_to_shared.free_chain"
_SUPPORT = {
    "@__kmpc_alloc_shared": "declare ptr @__kmpc_alloc_shared(i64)",
    "@__kmpc_free_shared": "declare void @__kmpc_free_shared(ptr, i64)",
    # A chained allocation starts with the address of the previous one, followed by its size.
    _FREE_CHAIN: f"""define internal void {_FREE_CHAIN}(ptr %newest) {{
entry:
  br label %test

test:
  %link = phi ptr [ %newest, %entry ], [ %previous, %free ]
  %is_done = icmp eq ptr %link, null
  br i1 %is_done, label %done, label %free

free:
  %previous = load ptr, ptr %link
  %size.field = getelementptr i64, ptr %link, i64 1
  %size = load i64, ptr %size.field
  call void @__kmpc_free_shared(ptr %link, i64 %size)
  br label %test

done:
  ret void
}}""",
}


@dataclass(frozen=True)
class StackToShared(Pass):
    """Replaces each shared alloca with `__kmpc_alloc_shared`, freed on every exit, or explains why it cannot."""

    name: ClassVar[str] = "stack-to-shared"
    faulty: bool = False
    """Transform only kernels, and so miss a callee that contains a parallel region."""

    def run(self, module: Module) -> list[Remark]:
        if not any(callee.name.startswith(("__kmpc_target_init", "__kmpc_parallel_")) for callee in module.functions):
            return []
        contexts = ThreadContexts(module)
        escapees = SharingAnalysis(module, contexts.in_regions).find_shared_objects()
        remarks = []
        for function in module.definitions:
            slots = [slot for slot in function.iter_instructions() if slot.opcode == "alloca" and slot in escapees]
            if slots and function in contexts.on_main_thread and (function.is_kernel or not self.faulty):
                messages = _SlotGlobalizer(module, function).globalize_slots(slots)
                remarks += [Remark(self.name, function.name, message) for message in messages]
        for reference, text in reversed(_SUPPORT.items()):
            if f"{reference}(" in str(module) and all(function.reference != reference for function in module.functions):
                module.add(Function(text))
        return remarks


class _SlotGlobalizer:
    def __init__(self, module: Module, function: Function) -> None:
        self._rewriter, self._parents = Rewriter(module, function), function.parents()
        self._data_flow, self._control = DataFlow(function), ControlFlow(function)
        self._names = (name for index in count() if (name := f"%shared.{index}") not in self._rewriter.names.used)
        self._callees = {instruction.callee for instruction in self._parents}
        self._main = MainThreadCode(self._data_flow, self._control)

    def globalize_slots(self, slots: list[Instruction]) -> list[str]:
        reasons = {slot: self._find_blocker(slot) for slot in slots}
        if movable_slots := [slot for slot, reason in reasons.items() if not reason]:
            self._rewrite_slots(movable_slots)
        reason_by_name = {restore_name(slot.result or ""): reason for slot, reason in reasons.items() if reason}
        return [f"{name} stays private: {reason}" for name, reason in reason_by_name.items()]

    def _runs_once(self, slot: Instruction) -> bool:
        return not get_dynamic_count(slot) and self._parents[slot] not in self._control.outermost_loop

    def _list_users(self, slot: Instruction) -> list[tuple[Instruction, str]]:
        addresses = list_private_addresses(self._data_flow, slot)
        return [(user, address) for address in addresses for user in self._data_flow.users.get(address, ())]

    def _find_blocker(self, slot: Instruction) -> str | None:
        users = self._list_users(slot)
        if not self._main.start or not all(exit_point in self._main for exit_point in self._main.exits):
            return "the kernel has no main-thread branch from __kmpc_target_init to __kmpc_target_deinit"
        if any("musttail call" in instruction.text for instruction in self._parents):
            return "nothing can be freed after a musttail call"
        if slot.has_flag("inalloca") or slot.has_flag("swifterror") or "<vscale" in slot.text:
            return "an inalloca, swifterror or scalable alloca must be on the stack"
        if blocker := next((user for user, address in users if not accepts_generic_pointer(user, address)), None):
            return f"a {blocker.opcode} needs its address as a private pointer"
        outside_users = [user for user, _ in users if user not in self._main]
        if outside_users and not (set(outside_users) <= set(self._main.prologue) and self._main.can_sink_prologue()):
            return "the workers use it too, outside the main thread's branch"
        if not self._runs_once(slot) and slot not in self._main:
            return "its size is set before the main thread's branch"
        if not self._runs_once(slot) and "@__kmpc_alloc_shared" in self._callees:
            return "it is dynamic, and could not be freed in order with the existing __kmpc_alloc_shared calls"
        return None

    def _rewrite_slots(self, slots: list[Instruction]) -> None:
        assert self._main.start
        rewriter, entry, chain = self._rewriter, self._control.entry, next(self._names)
        addresses = {address for slot in slots for address in list_private_addresses(self._data_flow, slot)}
        users = [user for user in self._parents if not addresses.isdisjoint(user.uses)]
        if not set(users).isdisjoint(self._main.prologue):
            rewriter.move_to_start(self._main.start, *self._main.prologue)
        for user in users:
            replacements = [] if user.calls_prefix(LIFETIME_MARKERS) else [retype_to_generic(user, addresses)]
            rewriter.replace_instruction(user, *replacements)

        allocations: list[str] = []
        frees: list[str] = []
        for slot in slots:
            if self._runs_once(slot):
                lines, memory, size = self._emit_allocation(slot, header_size=0)
                allocations += lines
                frees.insert(0, f"call void @__kmpc_free_shared(ptr {memory}, i64 {size})")
                rewriter.erase_instructions(slot)
            else:
                rewriter.replace_instruction(slot, *self._emit_chained_allocation(slot, chain))
        if is_chained := not all(map(self._runs_once, slots)):
            allocations.append(f"store ptr null, ptr addrspace(5) {chain}")
            rewriter.insert_at_start(entry, f"{chain} = alloca ptr, addrspace(5)")
        rewriter.insert_at_start(self._main.start, *allocations)
        for exit_point, head in zip(self._main.exits, self._names, strict=False):
            free_chain = [f"{head} = load ptr, ptr addrspace(5) {chain}", f"call void {_FREE_CHAIN}(ptr {head})"]
            rewriter.insert_before(exit_point, *(free_chain if is_chained else ()), *frees)
        # Inlining the allocator splits the entry block, and an alloca after the call would then be dynamic.
        static_allocas = list(filter(is_fixed_size_alloca, entry.instructions))
        rewriter.move_to_start(entry, *static_allocas)

    def _emit_allocation(self, slot: Instruction, header_size: int) -> tuple[list[str], str, str]:
        """Return the code that defines the address of `slot`, and the allocation's address and size."""
        first_field, *other_fields = split_top_level(slot.text, ", ")
        element_type = first_field.partition(" = alloca ")[2]
        alignment = next(int(match[1]) for field in other_fields if (match := re.fullmatch(r"align (\d+)", field)))
        offset = header_size + max(alignment - _ALIGNMENT, 0)
        length_type, length, _ = slot.operands[0] if slot.operands else ("i64", "1", ())
        memory, raw_address = next(self._names), next(self._names)
        size = f"ptrtoint (ptr getelementptr ({element_type}, ptr null, i64 1) to i64)"
        lines = []
        if length != "1" or offset:
            wide_count, product, total = (next(self._names) for _ in range(3))
            widen = "bitcast" if length_type == "i64" else "zext" if int(length_type[1:]) < 64 else "trunc"
            lines = [
                f"{wide_count} = {widen} {length_type} {length} to i64",
                f"{product} = mul i64 {wide_count}, {size}",
                f"{total} = add i64 {product}, {offset}",
            ]
            size = total
        lines += [
            f"{memory} = call align {_ALIGNMENT} ptr @__kmpc_alloc_shared(i64 {size})",
            f"{raw_address if alignment > _ALIGNMENT else slot.result} = getelementptr i8, ptr {memory}, i64 {offset}",
        ]
        if alignment > _ALIGNMENT:
            lines.append(f"{slot.result} = call ptr @llvm.ptrmask.p0.i64(ptr {raw_address}, i64 {-alignment})")
        return lines, memory, size

    def _emit_chained_allocation(self, slot: Instruction, chain: str) -> Iterator[str]:
        """Allocate a variable-size or in-loop `slot` at its alloca, and link it into `chain` to be freed on exit."""
        lines, memory, size = self._emit_allocation(slot, header_size=_ALIGNMENT)
        previous_node, size_field = next(self._names), next(self._names)
        yield from lines
        yield f"{previous_node} = load ptr, ptr addrspace(5) {chain}"
        yield f"store ptr {previous_node}, ptr {memory}"
        yield f"{size_field} = getelementptr i64, ptr {memory}, i64 1"
        yield f"store i64 {size}, ptr {size_field}"
        yield f"store ptr {memory}, ptr addrspace(5) {chain}"
