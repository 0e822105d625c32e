"""Generates straight-line IR from Python arithmetic, so that a math function reads as its formula."""

import struct
from collections.abc import Callable
from dataclasses import dataclass

type FormulaOperand = Formula | float
type _Operator = Callable[[Formula, FormulaOperand], Formula]


def _make_operator(opcode: str, result_type: str | None = None, swap: bool = False) -> _Operator:
    def emit_operator(self: Formula, other: FormulaOperand) -> Formula:
        left, right = (self.to_formula(other), self) if swap else (self, self.to_formula(other))
        return self.emit_instruction(result_type or self.type, f"{opcode} {left}, {right.name}")

    return emit_operator


@dataclass(frozen=True)
class Formula:
    body: list[str]
    """The instructions of the enclosing function."""
    type: str
    name: str

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def emit_instruction(self, result_type: str, operation: str) -> Formula:
        self.body.append(f"%v{len(self.body)} = {operation}")
        return Formula(self.body, result_type, f"%v{len(self.body) - 1}")

    def to_formula(self, other: FormulaOperand) -> Formula:
        """Converts a Python number to a double constant, and returns an IR value unchanged."""
        if isinstance(other, Formula):
            return other
        return Formula(self.body, "double", f"0x{struct.pack('>d', other).hex()}")

    def emit_call(self, function: str, *operands: FormulaOperand, result_type: str | None = None) -> Formula:
        arguments = ", ".join(str(self.to_formula(argument)) for argument in (self, *operands))
        result_type = result_type or self.type
        return self.emit_instruction(result_type, f"call {result_type} @{function}({arguments})")

    def emit_cast(self, opcode: str, result_type: str) -> Formula:
        return self.emit_instruction(result_type, f"{opcode} {self} to {result_type}")

    def select(self, if_true: FormulaOperand, if_false: FormulaOperand) -> Formula:
        return self.emit_instruction(
            "double", f"select {self}, {self.to_formula(if_true)}, {self.to_formula(if_false)}"
        )

    def extract_field(self, index: int, result_type: str) -> Formula:
        return self.emit_instruction(result_type, f"extractvalue {self}, {index}")

    def emit_store(self, value: Formula) -> None:
        self.body.append(f"store {value}, {self}")

    def __neg__(self) -> Formula:
        return self.emit_instruction(self.type, f"fneg {self}")

    def __abs__(self) -> Formula:
        return self.emit_call("llvm.fabs")

    def __invert__(self) -> Formula:
        return self.emit_instruction("i1", f"xor {self}, true")

    __add__ = __radd__ = _make_operator("fadd")
    __mul__ = __rmul__ = _make_operator("fmul")
    __sub__, __rsub__ = _make_operator("fsub"), _make_operator("fsub", swap=True)
    __truediv__, __rtruediv__ = _make_operator("fdiv"), _make_operator("fdiv", swap=True)
    __mod__ = _make_operator("frem")
    __lt__, __gt__ = _make_operator("fcmp olt", "i1"), _make_operator("fcmp ogt", "i1")
    __and__, __or__ = _make_operator("and"), _make_operator("or")
    equals, is_unordered_with = _make_operator("fcmp oeq", "i1"), _make_operator("fcmp uno", "i1")


def define_function(name: str, parameter_types: list[str], formula: Callable[..., Formula]) -> str:
    """Returns the IR of function `name`, which computes `formula`. Attribute group #1 is the device runtime's."""
    body: list[str] = []
    arguments = [Formula(body, value_type, f"%p{index}") for index, value_type in enumerate(parameter_types)]
    result = formula(*arguments)
    lines = "".join(f"  {line}\n" for line in [*body, f"ret {result}"])
    return f"define linkonce_odr {result.type} @{name}({', '.join(map(str, arguments))}) #1 {{\n{lines}}}\n"
