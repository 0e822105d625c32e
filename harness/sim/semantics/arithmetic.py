"""Integer operations that the scalar and the vector ALU have in common."""

import operator
from collections.abc import Callable
from typing import Any

from harness.sim.codegen.opcodes import N
from harness.sim.codegen.values import I32, I64, U16, U32, U64, Bool, Int, select

type Predicate = Callable[[Any, Any], Bool]
ORDERINGS: dict[str, Predicate] = {name: getattr(operator, name) for name in ("lt", "le", "eq", "ge", "gt")}


def add_with_carry(a: U32, b: U32, carry: Bool) -> tuple[U32, Bool]:
    total = a + b + U32(carry)
    return total, (a & b | (a | b) & ~total).get_bit(31)


def subtract_with_borrow(a: U32, b: U32, borrow: Bool) -> tuple[U32, Bool]:
    difference = a - b - U32(borrow)
    return difference, (~a & b | (~a | b) & difference).get_bit(31)


def multiply_high(a: N, b: N) -> N:
    wide_type: type[Int] = I64 if a.signed else U64
    return type(a)(wide_type(a) * wide_type(b) >> 32)


def extract_bit_field(value: N, start: Int, width: U32) -> N:
    """Extracts `width` bits from `start`, sign-extended if the type of `value` is signed."""
    unused_bits = value.bits - width.min(value.bits)
    return select(width != 0, value >> start << unused_bits >> unused_bits, 0)


def make_bit_mask(value_type: type[N], width: U32, start: U32) -> N:
    return (value_type(1) << width) - 1 << start


def join_halves(low: Int, high: Int) -> U32:
    return U32(U16(low)) | U32(U16(high)) << 16


def find_lowest_set_bit(value: Int) -> I32:
    return select(value != 0, I32(value.count_trailing_zeros()), -1)


def find_highest_set_bit(value: Int) -> I32:
    """Returns the count of leading zeros, or of leading sign bits if `value` is signed; -1 if that is every bit."""
    if value.signed:
        value ^= value >> value.bits - 1
    return select(value != 0, I32(value.count_leading_zeros()), -1)


def saturate_value(value_type: type[N], value: Int) -> N:
    """Clamps `value`, which has a wider type, to the range of `value_type`."""
    return value_type((value.max(value_type.min_value) if value.signed else value).min(value_type.max_value))
