"""The types of a generated kernel, and constants of each type that tend to expose bugs."""

from dataclasses import dataclass, replace
from functools import cache
from random import Random
from typing import Any

import numpy as np
from numpy.typing import NDArray

_FLOAT_NAMES = {16: "half", 32: "float", 64: "double"}


@dataclass(frozen=True)
class IrType:
    bits: int
    is_float: bool = False
    lanes: int = 1

    def __str__(self) -> str:
        name = _FLOAT_NAMES[self.bits] if self.is_float else f"i{self.bits}"
        return name if self.lanes == 1 else f"<{self.lanes} x {name}>"

    @property
    def suffix(self) -> str:
        """The type's suffix in an overloaded intrinsic's name."""
        return f"{f'v{self.lanes}' if self.lanes > 1 else ''}{'f' if self.is_float else 'i'}{self.bits}"

    @property
    def size(self) -> int:
        return self.bits * self.lanes // 8

    @property
    def element(self) -> IrType:
        return replace(self, lanes=1)

    @property
    def integer(self) -> IrType:
        return replace(self, is_float=False)

    @property
    def boolean(self) -> IrType:
        return IrType(1, lanes=self.lanes)


@dataclass(frozen=True)
class StructType:
    fields: tuple[IrType, ...]

    def __str__(self) -> str:
        return f"{{ {', '.join(map(str, self.fields))} }}"


@dataclass(frozen=True)
class TypedValue:
    type: IrType
    name: str
    """The IR text of a register or a constant."""

    def __str__(self) -> str:
        return f"{self.type} {self.name}"


I1, I8, I16, I32, I64 = (IrType(bits) for bits in (1, 8, 16, 32, 64))
HALF, FLOAT, DOUBLE = (IrType(bits, is_float=True) for bits in (16, 32, 64))
SCALARS = (I8, I16, I32, I32, I32, I64, I64, HALF, FLOAT, FLOAT, DOUBLE)
"""Common types are repeated to increase their weight."""
VECTORS = (IrType(16, lanes=2), IrType(16, True, 2), IrType(32, True, 2)) * 3 + (
    *(replace(type_, lanes=lanes) for type_, lanes in ((I8, 2), (I8, 4), (I16, 4), (HALF, 4), (I32, 2))),
)


def create_splat(type_: IrType, element: float) -> TypedValue:
    return _create_constant(type_, np.full(type_.lanes, element).astype(_get_dtype(type_)))


def choose_constant(random: Random, type_: IrType) -> TypedValue:
    return _create_constant(type_, choose_numbers(random, type_, type_.lanes))


def choose_numbers(random: Random, type_: IrType, count: int) -> NDArray[Any]:
    """Return `count` elements of `type_`. NaNs are quiet, since some results for signalling NaNs are unspecified."""
    numbers: NDArray[Any] = _build_number_pool(type_.element)[np.frombuffer(random.randbytes(2 * count), "<u2")]
    return numbers


@cache
def _build_number_pool(type_: IrType) -> NDArray[Any]:
    """Return 65,536 numbers: a quarter each of edge cases, small values, medium values and random bits."""
    dtype, quarter = _get_dtype(type_), 1 << 14
    random_integers = np.frombuffer(Random(type_.bits).randbytes(8 * quarter), "<i8")
    random_numbers = random_integers.view(dtype)[-quarter:]
    if not type_.is_float:
        powers = [sign * (1 << bit) + delta for bit in range(type_.bits) for sign in (1, -1) for delta in (-1, 0)]
        sign_bit = 1 << (type_.bits - 1)
        edges = [0, 1, -1, sign_bit, sign_bit - 1] * (type_.bits // 2) + powers
        integers = np.array([number % (1 << 64) for number in edges], np.uint64).astype(dtype)
        medium_numbers = random_numbers >> (random_integers % type_.bits).astype(dtype)
        small_numbers = (random_integers % 81 - 16).astype(dtype)
        return np.concatenate([np.resize(integers, quarter), small_numbers, medium_numbers, random_numbers])
    limits = np.finfo(dtype)
    special_numbers = [
        0,
        0.5,
        1,
        2,
        4,
        1 + limits.eps,
        1 - limits.epsneg,
        limits.tiny,
        limits.smallest_subnormal,
        limits.max,
    ]
    special_numbers += [
        np.inf,
        np.nan,
        255,
        2**15,
        *(2.0**bit for bit in (23, 24, 31, 32, 52, 63) if bit < limits.maxexp),
    ]
    floats = np.resize(np.array([*special_numbers, *(-float(number) for number in special_numbers)], dtype), quarter)
    parts = [floats, (random_integers % 129 - 64) / 4, np.ldexp(random_integers / 2.0**63, random_integers % 18 - 5)]
    quiet_numbers = np.where(np.isnan(random_numbers), dtype.type("nan"), random_numbers)
    return np.concatenate([*(part.astype(dtype) for part in parts), quiet_numbers])


def _get_dtype(type_: IrType) -> np.dtype[Any]:
    return np.dtype(f"<{'f' if type_.is_float else 'i'}{type_.bits // 8}")


def _create_constant(type_: IrType, numbers: NDArray[Any]) -> TypedValue:
    if not type_.is_float:
        texts = [str(number) for number in numbers.tolist()]
    elif type_.bits == 16:
        texts = [f"0xH{number:04X}" for number in numbers.view("<u2").tolist()]
    else:
        texts = [f"0x{number:016X}" for number in numbers.astype("<f8").view("<u8").tolist()]
    vector = ", ".join(f"{type_.element} {text}" for text in texts)
    return TypedValue(type_, texts[0] if type_.lanes == 1 else f"<{vector}>")
