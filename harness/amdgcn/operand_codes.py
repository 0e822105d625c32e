"""Maps an operand code to its register or constant."""

import struct

from harness.amdgcn.instruction import MCOperand, OperandKind, SpecialSgpr
from harness.amdgcn.tables.layout import FIRST_VGPR_CODE, Generation
from harness.amdgcn.target import Target

INVERSE_TWO_PI = 0.15915494309189532
INLINE_FLOATS = (0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0, INVERSE_TWO_PI)
INLINE_INTEGERS = range(-16, 65)

_VGPR_COUNT = 256
_EXEC_HI = 127
_RESTRICTED_REGISTERS: dict[int, str] = {SpecialSgpr.EXEC: "e", SpecialSgpr.M0: "m"}
_FIRST_INTEGER_CODE, _FIRST_FLOAT_CODE = 128, 240
_INTEGERS_BY_CODE = (*range(INLINE_INTEGERS.stop), *reversed(range(INLINE_INTEGERS.start, 0)))


def encode_float(struct_code: str, value: float) -> int:
    """Return the IEEE bits of `value`. `struct_code` is `e`, `f` or `d`."""
    return int.from_bytes(struct.pack(f">{struct_code}", value))


def sign_extend(value: int, bits: int) -> int:
    return value - ((value >> (bits - 1)) << bits)


_INLINE_FLOAT_BITS = [encode_float("d", value) for value in INLINE_FLOATS]
_CONSTANTS = {
    **{code: (OperandKind.INTEGER, value) for code, value in enumerate(_INTEGERS_BY_CODE, _FIRST_INTEGER_CODE)},
    **{code: (OperandKind.FLOAT, bits) for code, bits in enumerate(_INLINE_FLOAT_BITS, _FIRST_FLOAT_CODE)},
}


def find_alignment_violation(
    code: int, dwords: int, accepts: str, target: Target, generation: Generation
) -> int | None:
    """Return the alignment, in registers, that the tuple at `code` requires and lacks, or None."""
    if code >= FIRST_VGPR_CODE:
        alignment = 2 if target.aligned_vgprs and dwords > 1 and "u" not in accepts else 1
    elif any(code in codes and index != SpecialSgpr.NULL for codes, index in generation.scalar_registers.items()):
        alignment = dwords if dwords <= 2 else 4
    else:
        return None
    return alignment if code % alignment else None


def decode_operand(code: int, dwords: int, accepts: str, target: Target, generation: Generation) -> MCOperand | None:
    """Return None if `code` is reserved, misaligned or not in `accepts`, whose letters `OperandShape` defines."""
    if find_alignment_violation(code, dwords, accepts, target, generation):
        return None
    if code >= FIRST_VGPR_CODE:
        index = code - FIRST_VGPR_CODE
        if index + dwords > _VGPR_COUNT:
            return None
        if "a" in accepts:
            return MCOperand(OperandKind.AGPR, index, dwords)
        return MCOperand(OperandKind.VGPR, index, dwords) if "v" in accepts else None
    if code in _CONSTANTS:
        return MCOperand(*_CONSTANTS[code], dwords) if "c" in accepts else None
    if code in generation.sources:
        return MCOperand(OperandKind.SOURCE, code, dwords) if "r" in accepts else None
    for codes, first_index in generation.scalar_registers.items():
        if code in codes and first_index == SpecialSgpr.NULL:
            return MCOperand(OperandKind.SGPR, first_index, dwords) if "n" in accepts else None
        if code in codes and code + dwords - 1 in codes:
            is_accepted = _RESTRICTED_REGISTERS.get(first_index, "s") in accepts and not (
                code == _EXEC_HI and "L" in accepts
            )
            return MCOperand(OperandKind.SGPR, first_index + code - codes.start, dwords) if is_accepted else None
    return None
