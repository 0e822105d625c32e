"""Generates a reduction's operands and result, such that dropping or repeating an operand changes the result.

Where the operator or a narrow type makes that impossible, one operand, the sentinel, is guaranteed to affect it.
The parameter `sentinel` is its index.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.random import RandomState
from numpy.typing import NDArray

from harness.workloads.reduction.variables import ReductionMember

type Array = NDArray[Any]
type _DType = np.dtype[Any]

_WRAPPING_UFUNCS = {"add": np.add, "mul": np.multiply, "bit_xor": np.bitwise_xor}
_MAX_LOG_PRODUCT = {2: 10, 4: 60, 8: 60}
"""Keyed by a real's size in bytes: e**10 is finite in f16, and e**60 in f32."""
_MAX_F16_TERMS = 2**11 - 1
"""In f16, a sum of more ones would not change if one were repeated."""
_MAX_F16_FACTORS = 64
"""The rounding bound of a longer f16 product would approach the size of a factor."""


class OperandSet(NamedTuple):
    values: Array
    """The last is the result's initial value."""
    result: Any
    tolerance: float = 0.0


def get_dtype(member: ReductionMember) -> _DType:
    return np.dtype(f"{member.type[0]}{member.size_bytes}")


def generate_operands(member: ReductionMember, rng: RandomState, count: int, sentinel: int | None) -> OperandSet:
    dtype, op = get_dtype(member), member.op
    match op:
        case "min" | "max":
            return _generate_min_max(rng, dtype, count, sentinel, sign=1 if op == "min" else -1)
        case "bit_and" | "bit_or":
            return _generate_bitwise(rng, dtype, count, sentinel, inverted=op == "bit_and")
        case "and" | "or" | "eqv" | "neqv":
            return _generate_logical(rng, dtype, count, sentinel, op)
        case "sub":
            values, total, _ = generate_operands(ReductionMember("add", member.type), rng, count, sentinel)
            return OperandSet(np.append(-values[:-1], values[-1:]), total)
        case _ if dtype.kind in "iu":
            return _generate_wrapping(rng, dtype, count, _WRAPPING_UFUNCS[op])
        case _:
            return _generate_float_arithmetic(rng, dtype, count, sentinel, is_sum=op == "add")


def _generate_integers(rng: RandomState, dtype: _DType, count: int) -> Array:
    limits = np.iinfo(dtype)
    return rng.randint(limits.min, limits.max, count, dtype)


def _generate_wrapping(rng: RandomState, dtype: _DType, count: int, op: np.ufunc) -> OperandSet:
    """Operands fill the type's width. Each is 3 modulo 4: not 0, not 1, and odd, so a product never decays to 0."""
    values = _generate_integers(rng, dtype, count) | 3
    return OperandSet(values, op.reduce(values, dtype=dtype))


def _generate_float_arithmetic(
    rng: RandomState, dtype: _DType, count: int, sentinel: int | None, *, is_sum: bool
) -> OperandSet:
    """For f16, distributes a limited number of operands evenly from `sentinel` on. The rest are the identity."""
    identity, f16_limit = (0, _MAX_F16_TERMS) if is_sum else (1, _MAX_F16_FACTORS)
    dense_count = min(count, f16_limit) if dtype == np.float16 else count
    dense_values = (_generate_float_sum if is_sum else _generate_float_product)(rng, dtype, dense_count)
    values = np.full(count, identity, dtype)
    values[((sentinel or 0) + np.arange(dense_count) * count // dense_count) % count] = dense_values.values
    return dense_values._replace(values=values)


def _generate_float_sum(rng: RandomState, dtype: _DType, count: int) -> OperandSet:
    """Positive integers whose total fits the significand, so every order of addition is exact."""
    max_term = 2 ** (np.finfo(dtype).nmant + 1) // count
    terms: Array = rng.randint(1, max_term + 1, count, np.int64)
    if dtype.kind == "c":
        terms = terms + 1j * rng.randint(1, max_term + 1, count, np.int64)
    return OperandSet(terms.astype(dtype), terms.sum())


def _generate_float_product(rng: RandomState, dtype: _DType, count: int) -> OperandSet:
    """Factors have a phase near pi, so dropping one rotates the product, and a magnitude over 1, so drops never cancel.

    No partial product overflows.
    """
    float_info, is_complex = np.finfo(dtype), dtype.kind == "c"
    logarithms = rng.uniform(0.5, 1, count) * min(1, _MAX_LOG_PRODUCT[float_info.dtype.itemsize] / count)
    directions = np.exp(1j * rng.uniform(2, 4, count)) if is_complex else -1
    values = (directions * np.exp(logarithms)).astype(dtype)
    product = values.prod(dtype=np.promote_types(dtype, np.float64))
    # In any order, k roundings of unit u leave a relative error of at most ku / (1 - ku). This product is rounded
    # too, so both units count, and the bound is scaled by it rather than by the true product, hence the 2.
    # A complex multiplication, fused or not, is within three units.
    rounding = count * (3 if is_complex else 1) * (float(float_info.eps) + float(np.finfo(np.float64).eps)) / 2
    return OperandSet(values, product, float(abs(product)) * rounding / (1 - 2 * rounding))


def _generate_bitwise(
    rng: RandomState, dtype: _DType, count: int, sentinel: int | None, *, inverted: bool
) -> OperandSet:
    """For `bit_or`, every byte has bits that only the sentinel sets, bits that many set, and bits that none sets."""
    octets = (_generate_integers(rng, dtype, count).view(np.uint8) & 0x22).reshape(count, -1)
    if sentinel is not None:
        octets[sentinel] |= 0xCC
    values = octets.ravel().view(dtype)
    result = np.bitwise_or.reduce(values)
    return OperandSet(~values, ~result) if inverted else OperandSet(values, result)


def _generate_logical(rng: RandomState, dtype: _DType, count: int, sentinel: int | None, op: str) -> OperandSet:
    """Only the sentinel differs from the identity. With none, every operand of `eqv` and `neqv` inverts the result."""
    identity, is_parity = op in ("and", "eqv"), op in ("eqv", "neqv")
    difference_mask = np.full(count, is_parity) if sentinel is None else np.arange(count) == sentinel
    # True is any one bit, which a bitwise operator or a narrowed comparison would get wrong.
    if dtype.kind == "f":
        true_values: Array = np.ldexp(1.0, rng.randint(-8, 8, count))
    else:
        true_values = np.uint64(1) << rng.randint(0, 8 * dtype.itemsize, count, np.uint64)
    is_inverted = bool(difference_mask.sum() % 2 if is_parity else difference_mask.any())
    return OperandSet((true_values * (difference_mask != identity)).astype(dtype), identity != is_inverted)


def _generate_min_max(rng: RandomState, dtype: _DType, count: int, sentinel: int | None, sign: int) -> OperandSet:
    """Operands span the type's range, and only the sentinel equals the result. `sign` is -1 for a maximum.

    An even `sentinel` detects a spurious zero operand. An odd one mixes sign bits, to detect wrong signedness.
    With None, every operand is the type's limit, so any wrong identity changes the result.
    """
    if sentinel is None:
        limits = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
        values = np.full(count, limits.max if sign > 0 else limits.min, dtype)
        return OperandSet(values, values[0])
    precision = np.finfo(dtype).nmant + 1 if dtype.kind == "f" else 8 * dtype.itemsize - 1
    level_count = min(count, 2**precision // 4)
    band = 2**precision // (level_count + 1)
    ranks = np.insert(1 + rng.permutation(count - 1) % max(level_count - 1, 1), sentinel, 0).astype(np.int64)
    first_band = -(level_count // 2) if sentinel % 2 else 0
    values = (sign * ((first_band + ranks) * band + rng.randint(1, band, count, np.int64))).astype(dtype)
    if dtype.kind == "u":
        values ^= dtype.type(2**precision)  # Keeps the order that they had when signed.
    return OperandSet(values, values.min() if sign > 0 else values.max())
