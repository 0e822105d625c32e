"""Passes captured values to an outlined parallel region, through the OpenMP runtime's array of generic pointers."""

import re
from collections.abc import Sequence

from harness.ir.instruction import Operand
from harness.ir.transforms.generic_slots import create_generic_slot
from harness.ir.transforms.rewriter import Rewriter

_MAX_ARGUMENTS = 32
_FLOAT_BITS = {"half": "i16", "bfloat": "i16", "float": "i32", "double": "i64"}
_CASTS_TO_GENERIC = re.compile(r"ptr addrspace\([1345]\)")


class Captures:
    """Casts small values to pointers, to avoid sharing the stack, and packs the rest in a struct passed last."""

    def __init__(self, rewriter: Rewriter, values: Sequence[Operand]) -> None:
        self._rewriter, create_name = rewriter, rewriter.create_unique_name
        self._direct = [value for value in values if _list_casts(value.type) is not None][: _MAX_ARGUMENTS - 1]
        self._packed = [value for value in values if value not in self._direct]
        self._struct = f"{{ {', '.join(value.type for value in self._packed)} }}"
        self.parameters = [name if type_ == "ptr" else create_name(name, ".in") for type_, name, _ in self._direct]
        self.parameters += [create_name("%packed")] if self._packed else []
        """The outlined function's parameters for the captures."""

    def emit_stores(self) -> tuple[list[str], list[str], str]:
        """Return the allocas, the code that initialises them, and the address of the argument array."""
        allocas: list[str] = []
        code: list[str] = []
        pointers = []
        for value_type, value, _ in self._direct:
            for cast, source, target in _list_casts(value_type) or ():
                value = self._emit_value(code, f"{cast} {source} {value} to {target}")
            pointers.append(value)
        if self._packed:
            pointers.append(create_generic_slot(self._rewriter, "%packed", self._struct, allocas))
            for index, (value_type, value, _) in enumerate(self._packed):
                code.append(f"store {value_type} {value}, ptr {self._emit_field_address(code, pointers[-1], index)}")
        if not pointers:
            return [], [], "null"
        address = create_generic_slot(self._rewriter, "%captures", f"[{len(pointers)} x ptr]", allocas)
        for index, pointer in enumerate(pointers):
            element = self._emit_value(code, f"getelementptr inbounds ptr, ptr {address}, i32 {index}")
            code.append(f"store ptr {pointer}, ptr {element}")
        return allocas, code, address

    def emit_loads(self) -> list[str]:
        """Return the code that redefines each captured value, under its original name, from the parameters."""
        code: list[str] = []
        for (value_type, name, _), value in zip(self._direct, self.parameters, strict=False):
            for cast, source, target in reversed(_list_casts(value_type) or ()):
                result = name if source == value_type else self._rewriter.create_unique_name(name, ".bits")
                code.append(f"{result} = {cast.replace('inttoptr', 'ptrtoint')} {target} {value} to {source}")
                value = result
        for index, (value_type, name, _) in enumerate(self._packed):
            code.append(f"{name} = load {value_type}, ptr {self._emit_field_address(code, self.parameters[-1], index)}")
        return code

    def _emit_value(self, code: list[str], operation: str) -> str:
        name = self._rewriter.create_unique_name("%capture")
        code.append(f"{name} = {operation}")
        return name

    def _emit_field_address(self, code: list[str], struct: str, index: int) -> str:
        return self._emit_value(code, f"getelementptr inbounds {self._struct}, ptr {struct}, i32 0, i32 {index}")


def _list_casts(value_type: str) -> list[tuple[str, str, str]] | None:
    """Return the opcode, source type and target type of each cast from `value_type` to `ptr`; None if too wide."""
    if value_type == "ptr":
        return []
    if _CASTS_TO_GENERIC.fullmatch(value_type):
        return [("addrspacecast", value_type, "ptr")]
    if bits := _FLOAT_BITS.get(value_type):
        return [("bitcast", value_type, bits), ("inttoptr", bits, "ptr")]
    is_small_integer = re.fullmatch(r"i\d+", value_type) and int(value_type[1:]) <= 64
    return [("inttoptr", value_type, "ptr")] if is_small_integer else None
