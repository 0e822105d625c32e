"""The bytes, the scalars and the padding of an argument of any type."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.core.results import Argument
from harness.workloads.arguments.types import BF16, I1, LDS, POINTER, DType, get_brackets, get_members, is_scalar


def get_bytes(argument: Argument) -> NDArray[np.uint8]:
    """Return one row of bytes per element, in C order, with the padding that a structured NumPy copy would lose."""
    array = np.asarray(argument)
    if not array.itemsize:
        return np.zeros((array.size, 0), np.uint8)
    raw_elements = np.ascontiguousarray(array.view(f"V{array.itemsize}"))
    return raw_elements.reshape(-1).view(np.uint8).reshape(array.size, array.itemsize)


def get_scalars(dtype: DType) -> tuple[tuple[int, DType], ...]:
    """Return the byte offset and type of each scalar in `dtype`, in declaration order."""
    return ((0, dtype),) if is_scalar(dtype) else _flatten_aggregate(dtype)


@lru_cache(maxsize=64)
def _flatten_aggregate(dtype: DType) -> tuple[tuple[int, DType], ...]:
    members = get_members(dtype)
    return tuple((start + offset, scalar) for start, member in members for offset, scalar in get_scalars(member))


def get_padding_mask(dtype: DType) -> NDArray[np.bool_]:
    mask = np.ones(dtype.itemsize, np.bool_)
    for offset, scalar in get_scalars(dtype):
        mask[offset : offset + scalar.itemsize] = False
    return mask


def get_columns(argument: Argument) -> list[NDArray[Any]]:
    """Return one array per scalar of the element type. Each is a view of `argument` if that is contiguous."""
    data = get_bytes(argument)
    scalars = get_scalars(argument.dtype)
    return [data[:, offset : offset + scalar.itemsize].view(scalar)[:, 0] for offset, scalar in scalars]


def decode_columns(argument: Argument) -> list[NDArray[Any]]:
    """Return `get_columns(argument)`, converted to native NumPy integer and floating-point types."""
    return [_decode_column(column) for column in get_columns(argument)]


def _decode_column(column: NDArray[Any]) -> NDArray[Any]:
    if column.dtype == BF16:
        return (column.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
    return column.view(f"u{column.itemsize}") if column.dtype in (I1, POINTER, LDS) else column


def convert_to_lists(argument: Argument) -> list[Any]:
    """Return each element as a Python number, or as a list of its members."""
    columns = [column.tolist() for column in decode_columns(argument)]
    if is_scalar(argument.dtype):
        return list(columns[0])
    return [_nest_scalars(argument.dtype, (column[index] for column in columns)) for index in range(argument.size)]


def _nest_scalars(dtype: DType, scalars: Iterator[Any]) -> Any:
    return next(scalars) if is_scalar(dtype) else [_nest_scalars(member, scalars) for _, member in get_members(dtype)]


def format_element(element: np.generic, *, exact: bool = False) -> str:
    """
    Format `element` as an IR constant without the types: `{ 1, <2.5, 3.0> }`.

    `exact` widens floats to f64, so that reading the text as an f64 and narrowing it does not round twice.
    """
    columns = decode_columns(element)
    return _format_scalars(element.dtype, (column.item() if exact else column[0] for column in columns))


def _format_scalars(dtype: DType, scalars: Iterator[Any]) -> str:
    if dtype == POINTER:
        return hex(address) if (address := int(next(scalars))) else "null"
    if is_scalar(dtype):
        return str(next(scalars))
    prefix, suffix = get_brackets(dtype)
    return f"{prefix}{', '.join(_format_scalars(member, scalars) for _, member in get_members(dtype))}{suffix}"
