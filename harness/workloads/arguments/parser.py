"""Kernel arguments as text: `TYPE=VALUES` by value, `TYPE[LENGTH]=VALUES` for a buffer, and `lds[BYTES]`."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.core.files import read_file_within_limit
from harness.core.formatting import format_count
from harness.core.limits import MAX_BUFFER_BYTES, MAX_CASE_DEPTH, create_size_limit_error
from harness.core.values import coerce_to_list, parse_bounded_integer
from harness.errors import InputError
from harness.workloads.arguments.layout import get_columns, get_scalars
from harness.workloads.arguments.scalars import generate_iota, generate_random, parse_scalars
from harness.workloads.arguments.types import LDS, DType, format_type, get_members, is_scalar, parse_type
lazy from harness.core.results import Argument

_MAX_EXCERPT_LENGTH = 80
_CHUNK_LENGTH = 1 << 16
"""Bounds the 64-bit temporaries of a generated buffer."""
_SPEC = re.compile(r"(?P<type>[^=]+?)(?:\[(?P<length>[^\[\]=]*)\]\s*)?(?:=(?P<fill>.*))?", re.DOTALL)
_CALL = re.compile(r"(?P<name>splat|random)\s*(?:\((?P<operands>.*)\))?", re.DOTALL)
_VALUE_TOKEN = re.compile(r"[][<>{},]|[^][<>{},\s][^][<>{},]*")
_CLOSING_BRACKETS = {"[": "]", "<": ">", "{": "}"}
_USAGE = (
    "write a scalar as i32=5, an aggregate as <2 x i32>=1,2 or { i8, f32 }=1,2.5, LDS as lds[256], and a buffer as "
    "i32[64], f32[3]=1,2,3, u32[64]=iota, i32[64]=splat(7), f32[64]=random(1) or u8[9]=@file"
)


def parse_argument(spec: str, directory: Path) -> Argument:
    """An `@file` in `spec` is relative to `directory`. A buffer is returned read-only, since variants share it."""
    excerpt = spec if len(spec) <= _MAX_EXCERPT_LENGTH else f"{spec[:_MAX_EXCERPT_LENGTH]}..."
    try:
        return _parse_spec(spec.strip(), directory)
    except InputError as error:
        raise InputError(f"argument '{excerpt}': {error}") from None
    except MemoryError:
        raise InputError(f"argument '{excerpt}': out of memory") from None


def parse_elements(fill: object, dtype: DType, length: int, directory: Path) -> NDArray[Any]:
    """Read `iota`, `splat(...)`, `random(...)`, `@file`, comma-separated text or a list into `length` elements."""
    if not isinstance(fill, str):
        return _parse_list(coerce_to_list(fill), dtype, length)
    if fill.startswith("@") and dtype.itemsize:
        return np.frombuffer(_read_exact_bytes(directory, fill[1:], length * dtype.itemsize), dtype)
    if (text := fill.strip()) == "zeroinitializer":
        return np.zeros(length, dtype)
    if text == "iota":
        return _generate_elements(generate_iota, dtype, length)
    if not (call := _CALL.fullmatch(text)):
        return _parse_list(_split_values(text), dtype, length)
    if call["name"] == "splat":
        return _splat_element(_split_values(call["operands"] or ""), dtype, length)
    seed, *bounds = (call["operands"] or "0").split(",")
    if len(bounds) not in (0, 2):
        raise InputError(f"expected random(SEED) or random(SEED, LOW, HIGH), got {text!r:.60}")
    generator = partial(generate_random, seed=parse_bounded_integer(seed, 0, 2**64 - 1), bounds=bounds)
    return _generate_elements(generator, dtype, length)


def _split_values(text: str) -> list[Any]:
    """Split comma-separated `text` into a list, with a nested list for each pair of brackets."""
    lists: list[list[Any]] = [[]]
    closing_brackets: list[str] = []
    expects_value = True
    for token in _VALUE_TOKEN.findall(text):
        if token == "," and not expects_value:
            expects_value = True
        elif closing_brackets and token == closing_brackets[-1]:
            closing_brackets.pop()
            lists[-2].append(lists.pop())
            expects_value = False
        elif token in ",]>}" or not expects_value:
            raise InputError(f"unexpected '{token:.60}' in the values")
        elif token in _CLOSING_BRACKETS:
            closing_brackets.append(_CLOSING_BRACKETS[token])
            lists.append([])
            if len(lists) > 2 * MAX_CASE_DEPTH:
                raise InputError(f"the values are nested too deeply; the limit is {2 * MAX_CASE_DEPTH} levels")
        else:
            lists[-1].append(token)
            expects_value = False
    if closing_brackets:
        raise InputError(f"missing '{closing_brackets[-1]}' in the values")
    return lists[0]


def _flatten_values(items: list[Any], members: list[DType], repeat_count: int = 1) -> list[Any]:
    """Return the scalars of `members * repeat_count`. `items` has either every scalar, or one item per member."""
    member_count = len(members) * repeat_count
    while len(items) == 1 and isinstance(items[0], list) and member_count != 1:
        items = items[0]
    is_flat = not any(isinstance(item, list) for item in items)
    count = sum(len(get_scalars(member)) for member in members) * repeat_count if is_flat else member_count
    if len(items) != count:
        hint = f"; splat({items[0]!s:.60}) repeats one value" if is_flat and len(items) == 1 and count else ""
        raise InputError(f"expected {format_count(count, 'value')}, found {len(items)}{hint}")
    if is_flat:
        return items
    scalars = []
    for item, member in zip(items, members * repeat_count, strict=True):
        member_types = [member] if is_scalar(member) else [dtype for _, dtype in get_members(member)]
        scalars += _flatten_values(coerce_to_list(item), member_types)
    return scalars


def _parse_list(items: list[Any], dtype: DType, length: int) -> NDArray[Any]:
    scalars, elements = _flatten_values(items, [dtype], length), np.zeros(length, dtype)
    columns = get_columns(elements)
    for index, column in enumerate(columns):
        column[:] = parse_scalars(scalars[index :: len(columns)], column.dtype)
    return elements


def _splat_element(items: list[Any], dtype: DType, length: int) -> NDArray[Any]:
    """`items` is one element, or one number for all of its scalars."""
    is_single_scalar = len(items) == 1 and not isinstance(items[0], list)
    element = _parse_list([items * len(get_scalars(dtype)) if is_single_scalar else items], dtype, 1)
    elements = np.zeros(length, dtype)
    elements[:] = element
    return elements


def _generate_elements(
    generate: Callable[[NDArray[np.uint64], DType], NDArray[Any]], dtype: DType, length: int
) -> NDArray[Any]:
    """`generate` receives the index of each scalar among all the scalars of the argument."""
    elements = np.zeros(length, dtype)
    columns = get_columns(elements)
    for start in range(0, length, _CHUNK_LENGTH):
        first_indices = np.arange(start, min(start + _CHUNK_LENGTH, length), dtype=np.uint64) * len(columns)
        for index, column in enumerate(columns):
            column[start : start + _CHUNK_LENGTH] = generate(first_indices + index, column.dtype)
    return elements


def _read_exact_bytes(directory: Path, name: str, size: int) -> bytes:
    path = directory / (Path(name).expanduser() if name.startswith("~/") else name)
    data = read_file_within_limit(path, size)
    if data is None or len(data) != size:
        actual_size = len(data) if data is not None else path.stat().st_size or f"over {size}"
        raise InputError(f"{name} has {actual_size} bytes, but the buffer has {size}; expected raw bytes, not text")
    return data


def _parse_spec(spec: str, directory: Path) -> Argument:
    match = _SPEC.fullmatch("ptr=null" if spec == "null" else spec)
    if not match or (match["length"] is None and match["fill"] is None):
        raise InputError(_USAGE)
    fill = match["fill"] and match["fill"].strip()
    if match["type"].strip() == "lds":
        if fill is not None:
            raise InputError(f"lds takes a size in bytes and no initial value, got {fill!r:.60}; write lds[256]")
        return np.void((parse_bounded_integer(match["length"], 0, 2**32 - 1),), LDS)
    dtype = parse_type(match["type"])
    if match["length"] is None:
        return _parse_value(fill, dtype, directory)
    if not dtype.itemsize:
        raise InputError(f"the buffer's element type {format_type(dtype)} has size 0")
    if (length := parse_bounded_integer(match["length"])) * dtype.itemsize > MAX_BUFFER_BYTES:
        raise create_size_limit_error("the buffer", MAX_BUFFER_BYTES)
    return _make_read_only(np.zeros(length, dtype) if fill is None else parse_elements(fill, dtype, length, directory))


def _parse_value(text: str, dtype: DType, directory: Path) -> np.generic:
    is_bracketed = any(bracket in text for bracket in "[<{") and not text.startswith("@") and not _CALL.fullmatch(text)
    # The enclosing list makes the outermost comma-separated values the members of one element.
    elements = parse_elements([_split_values(text)] if is_bracketed else text, dtype, 1, directory)
    value: np.generic = _make_read_only(elements)[0]
    return value


def _make_read_only(elements: NDArray[Any]) -> NDArray[Any]:
    elements.flags.writeable = False
    return elements
