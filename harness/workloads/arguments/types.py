"""LLVM types as NumPy dtypes with AMDGPU's data layout. A type that NumPy lacks is a structured dtype of one field."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from harness.core.results import Argument
from harness.errors import InputError
from harness.ir.syntax import NAME

type DType = np.dtype[Any]

MAX_KERNARG_SIZE = 1 << 20
"""Also the limit on the size of one type."""
_MAX_DEPTH = 32

I1 = np.dtype(np.bool_)
BF16 = np.dtype([("bf16", "<u2")])
POINTER = np.dtype([("<ptr>", "<u8")])
"""A literal address."""
LDS = np.dtype([("<lds>", "<u4")])
"""A request for LDS. The value is its size in bytes."""

_SCALARS: dict[str, DType] = {
    "i1": I1,
    **{f"{sign}{8 * size}": np.dtype(f"<{sign}{size}") for sign in "iu" for size in (1, 2, 4, 8)},
    **{f"f{8 * size}": np.dtype(f"<f{size}") for size in (2, 4, 8)},
    "bf16": BF16,
    "ptr": POINTER,
}
_SCALAR_NAMES = {dtype: name for name, dtype in _SCALARS.items()}
_IR_TYPE_ALIASES = {
    "half": "f16",
    "float": "f32",
    "double": "f64",
    "bfloat": "bf16",
    **{f"ptr addrspace({space})": "ptr" for space in (0, 1, 4)},
    **{f"ptr addrspace({space})": "u32" for space in (2, 3, 5, 6)},
}
_TOKEN = re.compile(rf"ptr addrspace\(\d+\)|[<\[]\s*\d{{1,10}}\s*x|<\{{|%{NAME}|\w+|\S")


def parse_type(text: str, named_types: Mapping[str, str] | None = None) -> DType:
    """Parse `text` in the type syntax of `--arg` or of the IR. `named_types` has the definition of each `%name`."""
    return _TypeParser(text, named_types or {}).parse_complete_type(depth=0)


class _TypeParser:
    def __init__(self, text: str, named_types: Mapping[str, str]) -> None:
        self._tokens: list[str] = _TOKEN.findall(text)[::-1]
        self._named_types = named_types

    def parse_complete_type(self, depth: int) -> DType:
        dtype = self._parse_type(depth)
        if self._tokens:
            raise InputError(f"unexpected '{self._tokens[-1]:.60}' after the type")
        return dtype

    def _parse_type(self, depth: int) -> DType:
        if depth > _MAX_DEPTH:
            raise InputError(f"the type's nesting depth is over the limit of {_MAX_DEPTH} levels")
        token = self._tokens.pop() if self._tokens else ""
        if token in self._named_types:
            return _TypeParser(self._named_types[token], self._named_types).parse_complete_type(depth + 1)
        if token == "byref":
            self._expect_token("(")
            dtype = self._parse_type(depth + 1)
            self._expect_token(")")
            return dtype
        if token in ("{", "<{"):
            return self._parse_struct(depth, packed=token == "<{")
        if token.startswith(("<", "[")) and token.endswith("x"):
            count, element = int(token[1:-1]), self._parse_type(depth + 1)
            self._expect_token(">" if token[0] == "<" else "]")
            return _create_vector(count, element) if token[0] == "<" else _create_array(count, element)
        if (name := _IR_TYPE_ALIASES.get(token, token)) not in _SCALARS:
            scalar_names = ", ".join(_SCALARS)
            raise InputError(
                f"unknown type '{token:.60}'; choose from {scalar_names}, <N x T>, [N x T] and {{ T, ... }}"
            )
        return _SCALARS[name]

    def _parse_struct(self, depth: int, *, packed: bool) -> DType:
        members: list[DType] = []
        while self._tokens and self._tokens[-1] != "}":
            if members:
                self._expect_token(",")
            members.append(self._parse_type(depth + 1))
        self._expect_token("}")
        if packed:
            self._expect_token(">")
        return _create_struct(members, packed=packed)

    def _expect_token(self, token: str) -> None:
        if not self._tokens or self._tokens.pop() != token:
            raise InputError(f"missing '{token}' in the type")


def _check_size(size: int) -> int:
    if size > MAX_KERNARG_SIZE:
        raise InputError(f"the type's size, {size:,}, is over the limit of {MAX_KERNARG_SIZE:,} bytes or elements")
    return size


def _create_vector(count: int, element: DType) -> DType:
    if element == I1:
        raise InputError("a vector of i1 is bit-packed; write its bits as an unsigned integer, such as u8=0b0101")
    if not count or not is_scalar(element):
        raise InputError(f"a vector requires one or more scalar elements, got {count} x {format_type(element):.60}")
    size = _check_size(1 << (count * element.itemsize - 1).bit_length())
    return np.dtype({"names": ["vector"], "formats": [(element, (count,))], "itemsize": size})


def _create_array(count: int, element: DType) -> DType:
    _check_size(count * max(element.itemsize, 1))
    return np.dtype([("array", element, (count,))])


def _create_struct(members: Sequence[DType], *, packed: bool) -> DType:
    alignments = [1 if packed else _get_alignment(member) for member in members]
    offsets, size = [], 0
    for member, alignment in zip(members, alignments, strict=True):
        offsets.append(size + -size % alignment)
        size = offsets[-1] + member.itemsize
    size = _check_size(size + -size % max(alignments, default=1))
    names = [f"f{index}" for index in range(len(members))]
    return np.dtype({"names": names, "formats": members, "offsets": offsets, "itemsize": size}, align=not packed)


def _get_alignment(dtype: DType) -> int:
    if is_scalar(dtype) or dtype.names == ("vector",):
        return dtype.itemsize
    if dtype.names == ("array",):
        return _get_alignment(dtype[0].base)
    return max((_get_alignment(member) for _, member in get_members(dtype)), default=1) if dtype.isalignedstruct else 1


def is_scalar(dtype: DType) -> bool:
    return dtype in (BF16, POINTER, LDS) or (dtype.names is None and dtype.subdtype is None and dtype.kind != "c")


def get_members(dtype: DType) -> list[tuple[int, DType]]:
    """Return the byte offset and type of each direct member of an aggregate. A complex number has two."""
    if dtype.kind == "c":
        component = np.finfo(dtype).dtype
        return [(0, component), (component.itemsize, component)]
    if dtype.subdtype:
        return [(index * dtype.base.itemsize, dtype.base) for index in range(int(np.prod(dtype.shape)))]
    if _is_sequence(dtype):
        return get_members(dtype[0])
    assert dtype.fields is not None
    return [(dtype.fields[name][1], dtype[name]) for name in dtype.names or ()]


def _is_sequence(dtype: DType) -> bool:
    return dtype.names in (("vector",), ("array",)) and dtype[0].ndim == 1


def get_brackets(dtype: DType) -> tuple[str, str]:
    """Return the IR's delimiters for `dtype`. The spaces prevent a case from parsing nested structs as Jinja."""
    if _is_sequence(dtype) or dtype.subdtype:
        return ("<", ">") if dtype.names == ("vector",) else ("[", "]")
    return ("{ ", " }") if dtype.isalignedstruct or dtype.kind == "c" else ("<{ ", " }>")


def format_type(dtype: DType) -> str:
    if is_scalar(dtype):
        return _SCALAR_NAMES.get(dtype, str(dtype))
    open_bracket, close_bracket = get_brackets(dtype)
    if _is_sequence(dtype) or dtype.subdtype:
        sequence = dtype if dtype.subdtype else dtype[0]
        return f"{open_bracket}{np.prod(sequence.shape)} x {format_type(sequence.base)}{close_bracket}"
    return f"{open_bracket}{', '.join(format_type(member) for _, member in get_members(dtype))}{close_bracket}"


def describe_type(argument: Argument) -> str:
    """Return `i32` for a value, `i32[64]` for a buffer and `lds[256]` for LDS."""
    if isinstance(argument, np.ndarray):
        return f"{format_type(argument.dtype)}[{argument.size}]"
    return f"lds[{argument.item()[0]}]" if argument.dtype == LDS else format_type(argument.dtype)
