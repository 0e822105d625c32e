"""Capture tracking for the address of a stack slot."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from harness.ir.analysis.data_flow import DataFlow
from harness.ir.function import Function
from harness.ir.instruction import LIFETIME_MARKERS, MEMORY_ACCESSES, MEMORY_COPIES, Instruction
from harness.ir.module import Module
from harness.ir.naming import restore_name

type _Filter = Callable[[Instruction], bool]

# Beyond these limits the address is treated as captured.
_MAX_INDIRECTIONS = 4
_MAX_CALL_DEPTH = 16

_REPLACEABLE_LINKAGES = frozenset({"weak", "linkonce"})
_NOT_CAPTURED = frozenset({"nocapture", "captures(none)"})
_NON_CAPTURING_OPCODES = frozenset({"icmp", "br", "switch"})
_WRITES_NO_ADDRESS = (LIFETIME_MARKERS, "@llvm.memset.")


class _Alias(NamedTuple):
    value: str
    indirections: int
    """0 for a value that may be the address, 1 for a pointer to memory that may hold it, and so on."""


class EscapeAnalysis:
    def __init__(self, module: Module) -> None:
        self._functions = {function.reference: function for function in module.functions}
        self.get_data_flow = cache(DataFlow)
        self._is_captured: dict[tuple[Function, _Alias], bool] = {}
        self._call_depth = 0

    def find_capturing_use(self, function: Function, address: str, is_safe: _Filter) -> str | None:
        """
        Describe a use that may capture `address`, or return None. The search continues through each phi or alloca that
        `is_safe` accepts. Other memory captures the address, as does a callee unless its attributes or body deny it.
        """
        return self._search_uses(function, _Alias(address, 0), is_safe, return_captures=False)

    def _search_uses(self, function: Function, start: _Alias, is_safe: _Filter, return_captures: bool) -> str | None:
        flow, visited_names, worklist = self.get_data_flow(function), {start}, [start]
        while worklist:
            alias = worklist.pop()
            for user in flow.users.get(alias.value, ()):
                if user.opcode == "ret" and not return_captures:
                    continue
                for outcome in self._scan_use(flow, alias, user, is_safe):
                    if isinstance(outcome, str):
                        return outcome
                    if outcome not in visited_names:
                        visited_names.add(outcome)
                        worklist.append(outcome)
        return None

    def _scan_use(self, flow: DataFlow, alias: _Alias, user: Instruction, is_safe: _Filter) -> Iterator[_Alias | str]:
        """Yield the aliases that `user` derives from `alias`, or a description of how it captures the address."""
        value, indirection_count = alias

        def follow_store(pointer: str, indirections: int) -> _Alias | str:
            slot = flow.find_alloca(pointer)
            if slot and slot.result and is_safe(slot) and indirections <= _MAX_INDIRECTIONS:
                return _Alias(slot.result, indirections)
            return f"it is stored to {restore_name(pointer)}"

        if user.opcode in MEMORY_ACCESSES:
            values = [operand.value for operand in user.operands]
            pointer = values.pop(user.address_index)
            if value in values:
                yield follow_store(pointer, indirection_count + 1)
            if value == pointer and indirection_count and user.result:
                yield _Alias(user.result, indirection_count - 1)
        elif callee := user.callee:
            if callee.startswith(MEMORY_COPIES):
                if indirection_count and user.operands[1].value == value:
                    yield follow_store(user.operands[0].value, indirection_count)
            elif not callee.startswith(_WRITES_NO_ADDRESS) and self._callee_captures(user, alias):
                yield f"{restore_name(callee)} may capture it"
        elif user.opcode == "phi" and user.result and not is_safe(user):
            yield f"the phi {restore_name(user.result)} propagates it"
        elif user.opcode not in _NON_CAPTURING_OPCODES:
            yield _Alias(user.result, indirection_count) if user.result else f"a {user.opcode} uses it"

    def _callee_captures(self, call: Instruction, alias: _Alias) -> bool:
        positions = [index for index, argument in enumerate(call.operands) if argument.value == alias.value]
        if len(positions) < call.uses.count(alias.value):
            return True  # It is in an operand bundle.
        callee = self._functions.get(call.callee or "")
        parameters = callee.parameters if callee else []
        for index in positions:
            parameter = parameters[index] if index < len(parameters) else None
            attributes = call.operands[index].attributes + (parameter.attributes if parameter else ())
            # These attributes apply to the pointer, and not to pointers loaded through it.
            is_uncaptured = any(name in _NOT_CAPTURED or name.startswith("byval(") for name in attributes)
            if is_uncaptured and not alias.indirections:
                continue
            if not callee or not parameter or self._body_captures(callee, alias._replace(value=parameter.value)):
                return True
        return False

    def _body_captures(self, callee: Function, parameter: _Alias) -> bool:
        if callee.is_declaration or callee.linkage in _REPLACEABLE_LINKAGES or self._call_depth >= _MAX_CALL_DEPTH:
            return True
        key = callee, parameter
        if key not in self._is_captured:
            self._is_captured[key] = True  # Conservative result for a recursive call.
            self._call_depth += 1
            # The callee's phis and slots do not outlive the call.
            capture = self._search_uses(callee, parameter, lambda _: True, return_captures=True)
            self._call_depth -= 1
            self._is_captured[key] = capture is not None
        return self._is_captured[key]
