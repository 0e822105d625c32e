"""The operators, types and memory layout of reduction variables."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

Operator = Literal["add", "sub", "mul", "bit_and", "bit_or", "bit_xor", "and", "or", "eqv", "neqv", "min", "max"]
ScalarType = Literal["i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f16", "f32", "f64", "c32", "c64"]
Passing = Literal["reference", "value"]

MAX_ELEMENTS = 64
_KINDS = {"i": "signed", "u": "unsigned", "f": "real", "c": "complex"}
_FLOAT_OPERATORS = {"real": ("add", "sub", "mul", "and", "or", "min", "max"), "complex": ("add", "sub", "mul")}
_VARIABLE = re.compile(r"(?P<member>[^\[(]*)(?:\[(?P<c_length>\d{1,9})\]|\((?P<fortran_length>\d{1,9})\))?")


@dataclass(frozen=True)
class ReductionMember:
    """A scalar type and its reduction operator."""

    op: str
    type: str

    def __post_init__(self) -> None:
        if self.type not in get_args(ScalarType):
            raise ValueError(f"unknown type '{self.type}'; choose from {', '.join(get_args(ScalarType))}")
        if self.op not in (operators := _FLOAT_OPERATORS.get(self.kind, get_args(Operator))):
            raise ValueError(f"{self.type} has no operator '{self.op}'; choose from {', '.join(operators)}")

    @property
    def kind(self) -> str:
        return _KINDS[self.type[0]]

    @property
    def bits(self) -> int:
        """The bit width; for a complex type, that of one part."""
        return int(self.type[1:])

    @property
    def align(self) -> int:
        return self.bits // 8

    @property
    def size_bytes(self) -> int:
        return self.align * (2 if self.kind == "complex" else 1)


@dataclass(frozen=True)
class ReductionVariable:
    """One item of a reduction clause. With several members, its elements are structs."""

    name: str
    members: tuple[ReductionMember, ...]
    elements: int
    by: Passing

    def get_value_names(self, roles: list[str]) -> list[str]:
        return [f"{self.name}.{role}" for role in roles]

    @property
    def is_struct(self) -> bool:
        return len(self.members) > 1

    @cached_property
    def align(self) -> int:
        return max(member.align for member in self.members)

    @cached_property
    def element_bytes(self) -> int:
        return compute_struct_size(self.members)

    @property
    def size_bytes(self) -> int:
        return self.elements * self.element_bytes


def compute_struct_size(fields: tuple[ReductionMember, ...] | tuple[ReductionVariable, ...]) -> int:
    """Returns the size in bytes of a C struct with `fields`, including padding."""
    size = 0
    for field in fields:
        size += -size % field.align + field.size_bytes
    return size + -size % max(field.align for field in fields)


def parse_member(text: str) -> ReductionMember:
    """Parses `max:f64`."""
    op, colon, type_name = text.partition(":")
    if not colon:
        raise ValueError(f"expected an operator and a type such as max:f64, found '{text}'")
    return ReductionMember(op, type_name)


def parse_variable(name: str, text: str) -> ReductionVariable:
    """Parses a scalar `max:f64`, a C array `max:f64[3]` or a Fortran array `max:f64(3)`."""
    if not (match := _VARIABLE.fullmatch(text)):
        raise ValueError(f"others: expected a variable such as max:f64, max:f64[3] or max:f64(3), found '{text}'")
    element_count = int(match["c_length"] or match["fortran_length"] or 1)
    if not 1 <= element_count <= MAX_ELEMENTS:
        raise ValueError(f"others: expected 1 to {MAX_ELEMENTS} elements, found {element_count} in '{text}'")
    passing_mode: Passing = "reference" if match["fortran_length"] else "value"
    return ReductionVariable(name, (parse_member(match["member"]),), element_count, passing_mode)
