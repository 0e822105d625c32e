"""Replaces globals with values that are known only at run time, which turns constant expressions into instructions."""

import re
from collections.abc import Callable, Collection

from harness.ir.instruction import Instruction, Operand
from harness.ir.syntax import GLOBAL, split_top_level
from harness.ir.transforms.rewriter import Rewriter

_EXPRESSION = re.compile(
    r"(getelementptr|addrspacecast|bitcast|ptrto\w+|inttoptr|trunc|add|sub|mul|xor)((?: [a-z]+)*) \((.*)\)"
)
_BINARY = frozenset({"add", "sub", "mul", "xor"})


def replace_globals(rewriter: Rewriter, references: Collection[str], compute: Callable[[str], str]) -> list[str]:
    """
    Replace `references` outside aggregates and operand bundles, and return the globals that were replaced.
    `compute` returns the operation, such as a load, that replaces a global. It is emitted at the function's entry.
    """
    expander = _ConstantExpander(rewriter, references, compute)
    for instruction in rewriter.walk_instructions():
        rewriter.replace_instruction(instruction, expander.rewrite_instruction(instruction))
    rewriter.insert_at_entry(*expander.code)
    return [constant for constant in expander.values if constant in references]


class _ConstantExpander:
    def __init__(self, rewriter: Rewriter, references: Collection[str], compute: Callable[[str], str]) -> None:
        self._rewriter, self._references, self._compute = rewriter, references, compute
        self.code: list[str] = []
        self.values: dict[str, str] = {}

    def rewrite_instruction(self, instruction: Instruction) -> Instruction | str:
        if not (reference_count := sum(name in self._references for name in instruction.globals)):
            return instruction
        constants = [operand.value for operand in instruction.operands if self._count_references(operand.value)]
        if sum(map(self._count_references, constants)) != reference_count or not all(map(self._can_expand, constants)):
            return instruction
        pattern = "|".join(map(re.escape, sorted(constants, key=len, reverse=True)))
        return re.sub(rf"(?:{pattern})(?![-\w$.])", lambda match: self._expand_constant(match[0]), instruction.text)

    def _count_references(self, constant: str) -> int:
        return sum(name in self._references for name in GLOBAL.findall(constant))

    def _can_expand(self, constant: str) -> bool:
        if constant in self._references or not self._count_references(constant):
            return True
        parts = _EXPRESSION.fullmatch(constant)
        operands = map(Operand.parse, split_top_level(parts[3], ", ")) if parts else ()
        return bool(parts) and all(self._can_expand(operand.value) for operand in operands if operand)

    def _expand_constant(self, constant: str) -> str:
        if not self._count_references(constant):
            return constant
        if constant not in self.values:
            parts = _EXPRESSION.fullmatch(constant)
            operation = self._format_operation(*parts.groups()) if parts else self._compute(constant)
            self.values[constant] = self._rewriter.create_unique_name("%address")
            self.code.append(f"{self.values[constant]} = {operation}")
        return self.values[constant]

    def _format_operation(self, opcode: str, flags: str, arguments: str) -> str:
        fields = split_top_level(arguments, ", ")
        for index, field in enumerate(fields):
            if operand := Operand.parse(field):
                value = self._expand_constant(operand.value)
                # A binary instruction states its type once, and the expression twice.
                fields[index] = value if index and opcode in _BINARY else field.replace(operand.value, value, 1)
        return f"{opcode}{flags} {', '.join(fields)}"
