"""Integers that are packed in a register: absolute differences, averages, dot products and narrowing shifts."""

from collections.abc import Callable
from typing import Any

from harness.sim.codegen.opcodes import ON_DEMAND_UNITS, N, define_alias, vector
from harness.sim.codegen.values import I8, I32, I64, U8, U16, U32, U64, Bool, Int, select
from harness.sim.semantics.arithmetic import saturate_value
from harness.sim.semantics.integer import v_add, v_add_clamp

ON_DEMAND_UNITS.add(__name__)


def _sum_absolute_differences(a: U32, b: U32, width: int, skip_zeros: bool = False) -> U32:
    total = U32(0)
    for start in range(0, 32, width):
        x, y = a.extract_bits(start, width), b.extract_bits(start, width)
        total += select(y != 0 if skip_zeros else Bool(True), x.max(y) - x.min(y), 0)
    return total


def _define_distances(suffix: str, accumulate: Callable[[Any, Any], Int]) -> None:
    def define_sad(name: str, measure: Callable[[U32, U32], Int]) -> None:
        @vector(name + suffix)
        def v_sad(a: U32, b: U32, c: U32) -> U32:
            return U32(accumulate(measure(a, b), c))

    def define_qsad(name: str, skip_zeros: bool) -> None:
        @vector(name + suffix)
        def v_qsad(a: U64, b: U32, c: U64) -> U64:
            result = U64(0)
            for index in range(4):
                distance = _sum_absolute_differences(U32(a >> 8 * index), b, 8, skip_zeros)
                result |= U64(accumulate(U16(distance), U16(c >> 16 * index))) << 16 * index
            return result

    define_sad("v_sad_u8", lambda a, b: _sum_absolute_differences(a, b, 8))
    define_sad("v_sad_hi_u8", lambda a, b: _sum_absolute_differences(a, b, 8) << 16)
    define_sad("v_msad_u8", lambda a, b: _sum_absolute_differences(a, b, 8, skip_zeros=True))
    define_sad("v_sad_u16", lambda a, b: _sum_absolute_differences(a, b, 16))
    define_sad("v_sad_u32", lambda a, b: _sum_absolute_differences(a, b, 32))
    define_qsad("v_qsad_pk_u16_u8", skip_zeros=False)
    define_qsad("v_mqsad_pk_u16_u8", skip_zeros=True)


_define_distances("", v_add)
_define_distances(".clamp", v_add_clamp)


@vector("v_lerp_u8")
def v_lerp_u8(a: U32, b: U32, rounding: U32) -> U32:
    result = U32(0)
    for start in range(0, 32, 8):
        result |= a.extract_bits(start, 8) + b.extract_bits(start, 8) + rounding.extract_bits(start, 1) >> 1 << start
    return result


def _unpack_elements(packed: Int, width: int, signed: Bool) -> list[I32]:
    tops = [packed << shift for shift in range(0, 32, width)]
    return [select(signed, I32(top) >> 32 - width, I32(U32(top) >> 32 - width)) for top in tops]


def _accumulate_dot(a: Int, b: Int, total: N, width: int, signs: U32) -> N:
    """Adds the dot product of `a` and `b` to `total`. Bit n of `signs` is set if source n's elements are signed."""
    left, right = _unpack_elements(a, width, signs.get_bit(0)), _unpack_elements(b, width, signs.get_bit(1))
    for x, y in zip(left, right, strict=True):
        total += type(total)(x) * type(total)(y)
    return total


def _define_mixed_dot(width: int) -> None:
    name = f"v_dot{32 // width}_i32_iu{width}"

    @vector(name, reads="src0 src1 src2 neg_lo")
    def v_dot(a: U32, b: U32, c: I32, signs: U32) -> I32:
        return _accumulate_dot(a, b, c, width, signs)

    @vector(name + ".clamp", reads="src0 src1 src2 neg_lo")
    def v_dot_clamp(a: U32, b: U32, c: I32, signs: U32) -> I32:
        return saturate_value(I32, _accumulate_dot(a, b, I64(c), width, signs))


def _define_dot(width: int, value_type: type[Int]) -> None:
    signs = 0b11 * value_type.signed
    letter = "i" if value_type.signed else "u"
    operands = f"{letter}32_{letter}{width}"

    @vector(f"v_dot{32 // width}_{operands}", value_type)
    def v_dot(a: N, b: N, c: N) -> N:
        return _accumulate_dot(a, b, c, width, U32(signs))

    @vector(f"v_dot{32 // width}_{operands}.clamp", value_type)
    def v_dot_clamp(a: N, b: N, c: N) -> N:
        return saturate_value(type(c), _accumulate_dot(a, b, I64(c), width, U32(signs)))

    if value_type.signed:
        define_alias(f"v_dot{32 // width}c_{operands}", f"v_dot{32 // width}_{operands}", reads="src0 src1 dst")


for _width in (4, 8, 16):
    _define_dot(_width, U32)
    _define_dot(_width, I32)
for _width in (4, 8):
    _define_mixed_dot(_width)


def _define_shift_to_bytes(name: str, value_type: type[Int]) -> None:
    @vector(name)
    def v_ashr_pk(a: I32, b: I32, amount: U32) -> U16:
        low, high = (U16(U8(saturate_value(value_type, value >> amount))) for value in (a, b))
        return low | high << 8


_define_shift_to_bytes("v_ashr_pk_i8_i32", I8)
_define_shift_to_bytes("v_ashr_pk_u8_i32", U8)
