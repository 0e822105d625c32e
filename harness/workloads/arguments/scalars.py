"""Converts parsed and generated numbers to a kernel argument's scalar types."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.core.values import parse_bounded_integer, parse_real
from harness.errors import InputError
from harness.workloads.arguments.types import BF16, I1, POINTER, DType, format_type

_NAMED_INTEGERS = {I1: {"true": 1, "false": 0}, POINTER: {"null": 0}}
_BIT_PATTERN = re.compile(r"\s*0x([0-9a-fA-F]+)\s*")
_BF16_PRECISION = 8
_BF16_MIN_EXPONENT = -125
"""The exponent of the smallest normal number, as `frexp` reports it."""


def is_float(dtype: DType) -> bool:
    return dtype.kind == "f" or dtype == BF16


def get_integer_range(dtype: DType) -> tuple[int, int]:
    if dtype == I1:
        return 0, 1
    limits = np.iinfo(np.uint64 if dtype == POINTER else dtype)
    return limits.min, limits.max


def parse_integer(item: object, dtype: DType) -> int:
    named_values = _NAMED_INTEGERS.get(dtype, {})
    return parse_bounded_integer(named_values.get(str(item).strip().lower(), item), *get_integer_range(dtype))


def parse_scalars(items: Sequence[object], dtype: DType) -> NDArray[Any]:
    if not is_float(dtype):
        return encode_integers(np.array([parse_integer(item, dtype) % 2**64 for item in items], np.uint64), dtype)
    patterns = {index: match[1] for index, item in enumerate(items) if (match := _BIT_PATTERN.fullmatch(str(item)))}
    reals = np.array([0.0 if index in patterns else parse_real(item) for index, item in enumerate(items)])
    values = encode_floats(reals, dtype)
    for index, digits in patterns.items():
        if len(digits) != 2 * dtype.itemsize:
            raise InputError(f"0x{digits:.60}: {format_type(dtype)} requires {2 * dtype.itemsize} hexadecimal digits")
        values.view(f"u{dtype.itemsize}")[index] = int(digits, 16)
    return values


def encode_integers(values: NDArray[np.uint64], dtype: DType) -> NDArray[Any]:
    """Truncate `values` to the width of `dtype`."""
    return (values & 1 if dtype == I1 else values).astype(f"u{dtype.itemsize}").view(dtype)


def encode_floats(values: NDArray[np.float64], dtype: DType) -> NDArray[Any]:
    """Round `values` to `dtype`, to nearest with ties to even."""
    try:
        with np.errstate(over="raise"):
            if dtype != BF16:
                return values.astype(dtype)
            # Rounding to f32 first would round twice.
            exponents = np.maximum(np.frexp(values)[1], _BF16_MIN_EXPONENT) - _BF16_PRECISION
            rounded_values = np.ldexp(np.rint(np.ldexp(values, -exponents)), exponents).astype(np.float32)
            return (rounded_values.view(np.uint32) >> 16).astype(np.uint16).view(BF16)
    except FloatingPointError:
        magnitude = np.abs(values[np.isfinite(values)]).max()
        raise InputError(f"the magnitude {magnitude:g} is too large for {format_type(dtype)}") from None


def generate_iota(indices: NDArray[np.uint64], dtype: DType) -> NDArray[Any]:
    """Convert `indices` to `dtype`. An integer that overflows wraps around."""
    return encode_floats(indices.astype(np.float64), dtype) if is_float(dtype) else encode_integers(indices, dtype)


def generate_random(indices: NDArray[np.uint64], dtype: DType, seed: int, bounds: Sequence[str]) -> NDArray[Any]:
    """Map SplitMix64's outputs at `indices` to the inclusive `bounds`. NumPy's generators vary between releases."""
    bits = (indices + 1) * 0x9E3779B97F4A7C15 + seed
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB
    bits ^= bits >> 31
    if is_float(dtype):
        start, end = map(parse_real, bounds or ("0", "1"))
        if not 0 <= end - start < math.inf:
            raise InputError(f"random requires a finite range with LOW <= HIGH, got {start} to {end}")
        encode_floats(np.array([start, end]), dtype)  # Rejects a bound that overflows, whichever values are drawn.
        return encode_floats(start + (bits >> 11) * 2.0**-53 * (end - start), dtype)
    if not bounds:
        return encode_integers(bits, dtype)
    minimum, maximum = (parse_integer(bound, dtype) for bound in bounds)
    if minimum > maximum:
        raise InputError(f"random requires LOW <= HIGH, got {minimum} to {maximum}")
    span = maximum - minimum + 1
    return encode_integers((bits % span if span < 2**64 else bits) + minimum % 2**64, dtype)
