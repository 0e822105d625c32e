"""Emits the instructions of one function, and tracks the values in scope."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import count
from random import Random
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.fuzz.values import (
    I32,
    SCALARS,
    VECTORS,
    IrType,
    StructType,
    TypedValue,
    choose_constant,
    choose_numbers,
    create_splat,
)


class KernelContext:
    """The state that a generated kernel and its callees share."""

    def __init__(self, name: str, random: Random, threads: int, item_count: int) -> None:
        self.name, self.random, self.threads, self.item_count = name, random, threads, item_count
        self.name_counter = count()
        self.declarations: set[str] = set()
        self.functions: list[str] = []
        self.lds: list[str] = []
        self.inputs: NDArray[np.uint8] = np.zeros((item_count, 0), np.uint8)
        """A row for each work-item."""
        self.atomic_data = bytearray()
        """The initial contents of the buffer that global atomics update."""
        # A few types for each program, so that results feed one another without a conversion at every step.
        self.types = [I32, *random.sample(SCALARS, 3), *random.sample(VECTORS, random.randrange(3))]

    def add_input(self, type_: IrType, length: int = 1) -> int:
        """Append `length` random values of `type_` to each work-item's input row, and return their byte offset."""
        elements = choose_numbers(self.random, type_, self.item_count * length * type_.lanes)
        padding = np.zeros((self.item_count, -self.inputs.shape[1] % type_.size), np.uint8)
        self.inputs = np.hstack([self.inputs, padding, elements.view(np.uint8).reshape(self.item_count, -1)])
        return int(self.inputs.shape[1]) - length * type_.size

    def add_atomic_data(self, elements: NDArray[Any]) -> int:
        offset = len(self.atomic_data)
        self.atomic_data += elements.tobytes() + bytes(-elements.nbytes % 8)
        return offset


@dataclass(frozen=True)
class ArrayRef:
    """Initialised memory that this work-item may read at any index."""

    pointer: str
    """The pointer operand, including its type."""
    element: IrType | StructType
    length: int
    writable: bool = True
    atomic: str | None = None
    """If set, other work-items update the array too, and this `atomicrmw` operation is the only valid access."""


@dataclass
class Scope:
    values: list[TypedValue] = field(default_factory=list)
    arrays: list[ArrayRef] = field(default_factory=list)
    unused: list[TypedValue] = field(default_factory=list)
    """Values defined in this scope that have no use yet."""


class FunctionBody:
    def __init__(self, context: KernelContext, *, is_kernel: bool) -> None:
        self.context, self.random, self.is_kernel = context, context.random, is_kernel
        self.allocas: list[str] = []
        self.lines: list[str] = []
        self.block = ""
        self.scope = Scope()
        self.depth = 0
        self.uniform = False
        """Whether the current statement uses only workgroup-uniform values, and so scalar instructions."""
        self.uniform_values: set[TypedValue] = set()

    def create_name(self, prefix: str = "v") -> str:
        return f"%{prefix}{next(self.context.name_counter)}"

    def emit_line(self, instruction: str) -> None:
        self.lines.append(f"  {instruction}")

    def emit_named(self, instruction: str) -> str:
        name = self.create_name()
        self.emit_line(f"{name} = {instruction}")
        return name

    def emit_value(self, type_: IrType, instruction: str) -> TypedValue:
        return TypedValue(type_, self.emit_named(instruction))

    def start_block(self, label: str) -> None:
        self.lines.append(f"{label[1:]}:")
        self.block = label

    def emit_binary(self, operation: str, left_operand: TypedValue, right_operand: TypedValue | int) -> TypedValue:
        right_operand = (
            create_splat(left_operand.type, right_operand) if isinstance(right_operand, int) else right_operand
        )
        return self.emit_value(left_operand.type, f"{operation} {left_operand}, {right_operand.name}")

    def emit_compare(self, predicate: str, left_operand: TypedValue, right_operand: TypedValue) -> TypedValue:
        opcode = "fcmp" if left_operand.type.is_float else "icmp"
        return self.emit_value(left_operand.type.boolean, f"{opcode} {predicate} {left_operand}, {right_operand.name}")

    def emit_select(self, condition: TypedValue, if_true: TypedValue, if_false: TypedValue) -> TypedValue:
        return self.emit_value(if_true.type, f"select {condition}, {if_true}, {if_false}")

    def emit_cast(self, operation: str, value: TypedValue, type_: IrType) -> TypedValue:
        return value if value.type == type_ else self.emit_value(type_, f"{operation} {value} to {type_}")

    def call_intrinsic(self, result: IrType | str, name: str, *arguments: TypedValue) -> str:
        parameters = ", ".join(str(argument.type) for argument in arguments)
        self.context.declarations.add(f"declare {result} @llvm.{name}({parameters})")
        return self.emit_named(f"call {result} @llvm.{name}({', '.join(map(str, arguments))})")

    def emit_intrinsic(self, name: str, *arguments: TypedValue, result_type: IrType | None = None) -> TypedValue:
        """Without `result_type`, the intrinsic returns its first argument's type, whose suffix is added to `name`."""
        type_, name = (result_type, name) if result_type else (arguments[0].type, f"{name}.{arguments[0].type.suffix}")
        return TypedValue(type_, self.call_intrinsic(type_, name, *arguments))

    def add_result(self, value: TypedValue) -> TypedValue:
        """Make `value` available to later statements, and ensure that it reaches the output."""
        self.scope.unused.append(value)
        return self._add_value(value)

    def _add_value(self, value: TypedValue) -> TypedValue:
        self.scope.values.append(value)
        if self.uniform:
            self.uniform_values.add(value)
        return value

    @contextmanager
    def enter_scope(self) -> Iterator[None]:
        outer_scope = self.scope
        self.scope = Scope(list(outer_scope.values), list(outer_scope.arrays))
        self.depth += 1
        yield
        self.scope, self.uniform = outer_scope, False
        self.depth -= 1

    def choose_type(self) -> IrType:
        """Return a random type, biased towards those of the unused values."""
        if self.scope.unused and self.random.random() < 0.6:
            return self.random.choice(self.scope.unused).type
        return self.random.choice(self.context.types)

    def choose_variable(self, type_: IrType) -> TypedValue:
        random = self.random
        visible_values = [value for value in self.scope.values if not self.uniform or value in self.uniform_values]
        matching_values = [value for value in visible_values if value.type == type_]
        # Long dependency chains converge to 0 and NaN, so load new input regularly.
        input_probability = 0.15 if matching_values else 0.6 if visible_values else 1
        if self.is_kernel and random.random() < input_probability:
            return self._load_input(type_)
        unused_values = [value for value in matching_values or visible_values if value in self.scope.unused]
        chosen_value = random.choice(
            unused_values if unused_values and random.random() < 0.8 else matching_values or visible_values
        )
        # The remainder also reach the output, since a use such as a comparison discards most bits.
        if chosen_value in unused_values and random.random() < 0.9:
            self.scope.unused.remove(chosen_value)
        return self.convert_value(chosen_value, type_)

    def choose_operand(self, type_: IrType) -> TypedValue:
        return choose_constant(self.random, type_) if self.random.random() < 0.25 else self.choose_variable(type_)

    def choose_index(self, length: int) -> TypedValue:
        value = self.choose_variable(I32)
        opcode, bound = ("and", length - 1) if length.bit_count() == 1 else ("urem", length)
        return self.emit_binary(opcode, value, bound)

    def _load_input(self, type_: IrType) -> TypedValue:
        row = "%group.row" if self.uniform else "%row"
        offset = self.context.add_input(type_)
        address = self.emit_named(f"getelementptr inbounds i8, ptr addrspace(1) {row}, i32 {offset}")
        return self._add_value(self.emit_value(type_, f"load {type_}, ptr addrspace(1) {address}"))

    def cast_to_bits(self, value: TypedValue) -> TypedValue:
        """Bitcast `value` to integers. Every NaN becomes -1, since its sign and payload are unspecified."""
        if not value.type.is_float:
            return value
        return self.replace_nan(value, self.emit_cast("bitcast", value, value.type.integer), -1)

    def replace_nan(self, tested_value: TypedValue, value: TypedValue, replacement: int) -> TypedValue:
        return self.emit_select(
            self.emit_compare("uno", tested_value, tested_value), create_splat(value.type, replacement), value
        )

    def convert_value(self, value: TypedValue, type_: IrType) -> TypedValue:
        source, random = value.type, self.random
        if source == type_:
            return value
        if source.size == type_.size and (source.lanes != type_.lanes or random.random() < 0.3):
            cast = self.emit_cast("bitcast", self.cast_to_bits(value), type_)
            return self.replace_nan(cast, cast, 1) if type_.is_float else cast
        if source.lanes != type_.lanes:
            if source.lanes > 1:
                lane = random.randrange(source.lanes)
                return self.convert_value(self.emit_value(source.element, f"extractelement {value}, i32 {lane}"), type_)
            element, base_vector = self.convert_value(value, type_.element), choose_constant(random, type_)
            return self.emit_value(
                type_, f"insertelement {base_vector}, {element}, i32 {random.randrange(type_.lanes)}"
            )
        sign = random.choice("su")
        if source.is_float and type_.is_float:
            return self.emit_cast("fpext" if type_.bits > source.bits else "fptrunc", value, type_)
        if source.is_float:
            return self._convert_to_integer(value, type_, sign)
        if type_.is_float:
            return self.emit_cast(f"{sign}itofp", value, type_)
        extend = "sext" if sign == "s" else "zext"
        return self.emit_cast("trunc" if type_.bits < source.bits else extend, value, type_)

    def _convert_to_integer(self, value: TypedValue, type_: IrType, sign: str) -> TypedValue:
        source = value.type
        if self.random.random() < 0.3:
            return self.emit_intrinsic(f"fpto{sign}i.sat.{type_.suffix}.{source.suffix}", value, result_type=type_)
        magnitude = self.emit_intrinsic("fabs", value)
        exponent = type_.bits - (sign == "s")
        limit = create_splat(source, np.inf if source.bits == 16 and exponent > 15 else 2.0**exponent)
        is_in_range = self.emit_compare("olt", magnitude, limit)
        in_range_value = self.emit_select(is_in_range, value if sign == "s" else magnitude, create_splat(source, 3))
        return self.emit_cast(f"fpto{sign}i", in_range_value, type_)

    def emit_checksum(self, checksum: TypedValue) -> TypedValue:
        """Fold this scope's unused values into the i32 `checksum`, and return the result."""
        while self.scope.unused:
            value = self.scope.unused.pop()
            value = self.emit_cast("bitcast", self.cast_to_bits(value), replace(I32, bits=8 * value.type.size))
            if value.type.bits == 64:
                value = self.emit_binary("add", value, self.emit_binary("lshr", value, 29))
            low_dword = self.emit_cast("trunc" if value.type.bits == 64 else "zext", value, I32)
            checksum = self.emit_binary("add", self.emit_binary("mul", checksum, 33), low_dword)
        return checksum
