"""Checks each argument against its parameter: its value kind and size in the code object, and its type in the IR."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from harness.amdgcn.kernel import Kernel, KernelArgument
from harness.core.formatting import format_count
from harness.core.results import Argument
from harness.errors import InputError
from harness.ir import Function
from harness.ir.instruction import Operand
from harness.ir.syntax import NAME
from harness.workloads.arguments.layout import get_bytes, get_scalars
from harness.workloads.arguments.types import (
    BF16,
    I1,
    LDS,
    POINTER,
    DType,
    describe_type,
    format_type,
    is_scalar,
    parse_type,
)

_DEFINITION = re.compile(r"\n(define .*)")
_NAMED_TYPE = re.compile(rf"\n(%{NAME}) = type (.*)")
_INTEGER_TYPE = re.compile(r"i\d+|<\d+ x i1>")
_ADDRESS_SIZE = 8


@dataclass(frozen=True)
class KernelParameter:
    metadata: KernelArgument
    dtype: DType | None = None
    """None without IR, and for a type that `--arg` cannot express."""

    @property
    def is_lds_pointer(self) -> bool:
        return self.metadata.value_kind == "dynamic_shared_pointer"

    @property
    def is_pointer(self) -> bool:
        """A buffer resource is wider than an address, so it is passed as its bytes."""
        return self.metadata.value_kind != "by_value" and self.metadata.size <= _ADDRESS_SIZE

    @property
    def accepts_buffer(self) -> bool:
        return self.is_pointer and self.metadata.size == _ADDRESS_SIZE

    def describe_expected_argument(self) -> str:
        if self.is_lds_pointer:
            return "an LDS pointer"
        if self.is_pointer:
            return "a buffer" if self.accepts_buffer else f"a {self.metadata.size}-byte pointer"
        return f"{format_count(self.metadata.size, 'byte') if self.dtype is None else format_type(self.dtype)} by value"

    def suggest_spec(self) -> str:
        size = self.metadata.size
        if self.is_lds_pointer:
            return "lds[256] for 256 bytes of LDS, or ptr=ADDRESS"
        if self.is_pointer:
            return f"{'i32[64] for a buffer, ' if self.accepts_buffer else ''}ptr=null or ptr=ADDRESS"
        if self.dtype is not None:
            scalar_count = len(get_scalars(self.dtype))
            values = ",".join(map(str, range(1, scalar_count + 1))) if 1 <= scalar_count <= 4 else "splat(0)"
            return f"{format_type(self.dtype)}={values}"
        examples = {1: "i8=1 or i1=true", 2: "i16=1 or f16=1.5", 4: "i32=1 or f32=1.5", 8: "i64=1 or <2 x i32>=1,2"}
        return f"a value of that size, such as {examples.get(size, f'[{size} x u8]=splat(0)')}"


def get_parameters(kernel: Kernel, ir: str | None) -> list[KernelParameter]:
    """Return the explicit parameters. `ir` is the module that `kernel` was compiled from, as LLVM prints it."""
    explicit_arguments = [argument for argument in kernel.arguments if not argument.value_kind.startswith("hidden_")]
    dtypes = _read_parameter_types(ir, kernel.name) if ir else ()
    if len(dtypes) != len(explicit_arguments):
        return list(map(KernelParameter, explicit_arguments))
    return [
        KernelParameter(metadata, dtype if dtype is not None and dtype.itemsize == metadata.size else None)
        for metadata, dtype in zip(explicit_arguments, dtypes, strict=True)
    ]


@lru_cache(maxsize=32)
def _read_parameter_types(ir: str, kernel_name: str) -> tuple[DType | None, ...]:
    named_types = dict(_NAMED_TYPE.findall(f"\n{ir}"))
    for function in map(Function, _DEFINITION.findall(f"\n{ir}")):
        if function.name == kernel_name:
            return tuple(_read_type(operand, named_types) for operand in function.parameters)
    return ()


def _read_type(operand: Operand, named_types: dict[str, str]) -> DType | None:
    text = next((attribute for attribute in operand.attributes if attribute.startswith("byref(")), operand.type)
    with suppress(InputError):
        return parse_type(text, named_types)
    if _INTEGER_TYPE.fullmatch(text):
        # An integer of another width occupies the next power of two bytes.
        bit_count = int(re.findall(r"\d+", text)[0])
        size = 1 << ((bit_count - 1) // 8).bit_length()
        with suppress(InputError):
            return parse_type(f"u{8 * size}" if size <= 8 else f"[{size // 8} x u64]")
    return None


def check_arguments(
    kernel_name: str, parameters: Sequence[KernelParameter], arguments: Sequence[Argument], *, is_openmp: bool
) -> None:
    if len(parameters) != len(arguments):
        signature = f" ({', '.join(map(KernelParameter.describe_expected_argument, parameters))})" if parameters else ""
        expected = format_count(len(parameters), "argument")
        raise InputError(f"kernel {kernel_name!r} takes {expected}{signature}, got {len(arguments)}")
    for index, (parameter, argument) in enumerate(zip(parameters, arguments, strict=True)):
        if not _is_accepted(parameter, argument, is_openmp=is_openmp):
            raise InputError(
                f"argument {index} of kernel {kernel_name!r} is {parameter.describe_expected_argument()}, "
                f"not {_describe_argument(argument)}; write {parameter.suggest_spec()}"
            )


def _describe_argument(argument: Argument) -> str:
    if isinstance(argument, np.ndarray):
        return f"the buffer {describe_type(argument)}"
    if argument.dtype == POINTER:
        return f"the address {argument.item()[0]:#x}"
    return describe_type(argument) if argument.dtype == LDS else f"{describe_type(argument)} by value"


def _is_accepted(parameter: KernelParameter, argument: Argument, *, is_openmp: bool) -> bool:
    if isinstance(argument, np.ndarray):
        return parameter.accepts_buffer
    if argument.dtype == LDS:
        return parameter.is_lds_pointer
    if argument.dtype == POINTER:
        return parameter.is_pointer and argument.item()[0] < (1 << (8 * parameter.metadata.size))
    if parameter.is_pointer or argument.nbytes != parameter.metadata.size:
        return False
    # OpenMP passes a captured scalar of any type as the bits of an i64.
    if parameter.dtype is None or (is_openmp and parameter.dtype == np.int64):
        return True
    return _has_type(argument, parameter.dtype)


def _has_type(value: np.generic, expected: DType) -> bool:
    value_type = value.dtype
    if expected == I1:
        return value_type.kind in "biu" and int(get_bytes(value)[0, 0]) <= 1
    if (value_type.kind == "V" and value_type.names is None) or value_type == np.dtype(
        [("array", "u1", (value_type.itemsize,))]
    ):
        return True  # Raw bytes.
    if value_type.kind == "u":
        # A bit pattern. For f16, f32 and f64 it is more likely a mistyped number, unless it is a NaN.
        return expected.kind != "f" or bool(np.isnan(value.view(expected)))
    if is_scalar(expected):
        return is_scalar(value_type) and _classify_scalar(value_type) == _classify_scalar(expected)
    classes = {offset: _classify_scalar(scalar) for offset, scalar in get_scalars(value_type)}
    # A front end writes some padding as arrays of i8, so the argument may omit an i8.
    byte_class = _classify_scalar(np.dtype(np.int8))
    return all(classes.get(offset, byte_class) == _classify_scalar(scalar) for offset, scalar in get_scalars(expected))


def _classify_scalar(dtype: DType) -> tuple[str, int]:
    """Return the category and size of `dtype`. IR integers are signless, and an address counts as an integer."""
    if dtype == BF16:
        return "bfloat", dtype.itemsize
    return "float" if dtype.kind == "f" else "integer", dtype.itemsize
