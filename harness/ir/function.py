"""Functions and basic blocks. A function body is parsed on the first access to its blocks."""

import re
from collections.abc import Collection, Iterable, Iterator
from itertools import pairwise

from harness.ir.instruction import Instruction, Operand
from harness.ir.naming import choose_names, rename_locals
from harness.ir.syntax import GLOBAL, NAME, find_closing_bracket, get_symbol_name, split_top_level

_LABEL = re.compile(rf"({NAME}):")
# A switch's cases and its `]`, an invoke's `to` and a landing pad's clauses continue the line above them.
_STATEMENT_BREAK = re.compile(r"\n+(?=[^ \n]|  [^ \]]|    #dbg_)")
_BEFORE_ATTRIBUTES = re.compile(r"(?: (?:local_)?unnamed_addr)?(?: addrspace\(\d+\))?")
_LINKAGES = frozenset(
    {"private", "internal", "available_externally", "linkonce", "linkonce_odr", "weak", "weak_odr", "extern_weak"}
)


class Block:
    """`name` has its `%`. Splices edit a linked list in constant time, and reading `instructions` converts it back."""

    def __init__(self, name: str, instructions: Iterable[Instruction] = ()) -> None:
        self.name, self._instructions = name, list(instructions)
        self._next: dict[Instruction | None, Instruction | None] = {}  # None is the sentinel at both ends.
        self._previous: dict[Instruction | None, Instruction | None] = {}

    def __repr__(self) -> str:
        return f"Block({self.name})"

    def __str__(self) -> str:
        lines = (f"{'    ' if line.is_debug_record else '  '}{line.text}\n" for line in self.instructions)
        return f"{self.name[1:]}:\n{''.join(lines)}"

    @property
    def instructions(self) -> list[Instruction]:
        if self._next:
            instructions, node = [], None
            while node := self._next[node]:
                instructions.append(node)
            self.instructions = instructions
        return self._instructions

    @instructions.setter
    def instructions(self, instructions: list[Instruction]) -> None:
        self._instructions, self._next, self._previous = instructions, {}, {}

    @property
    def terminator(self) -> Instruction:
        return self._previous.get(None) or self.instructions[-1]

    @property
    def phis(self) -> list[Instruction]:
        return [instruction for instruction in self.instructions if instruction.opcode == "phi"]

    def splice_instructions(self, target: Instruction, replacements: Iterable[Instruction]) -> None:
        """`replacements` may include `target`. A list obtained from `instructions` earlier is unchanged."""
        if not self._next:
            self._link_nodes(None, *self._instructions, None)
        self._link_nodes(self._previous.pop(target), *replacements, self._next.pop(target))

    def _link_nodes(self, *nodes: Instruction | None) -> None:
        for predecessor, successor in pairwise(nodes):
            self._next[predecessor], self._previous[successor] = successor, predecessor


class Function:
    """A definition or a declaration. `header`, `blocks` and each block's `instructions` are mutable."""

    def __init__(self, text: str, types: Collection[str] = ()) -> None:
        header, _, body = text.partition("\n")
        self.header = header.removesuffix(" {")
        self._body, self._types = body.removesuffix("}"), types
        self._blocks: list[Block] | None = None
        self.assigned_names = self._rename_numbered_locals() if body else {}
        """Maps each numbered local to the name assigned to it."""

    def __repr__(self) -> str:
        return f"Function({self.reference})"

    def __str__(self) -> str:
        if self.is_declaration:
            return self.header
        body = self._body if self._blocks is None else "\n".join(map(str, self._blocks))
        return f"{self.header} {{\n{body}}}"

    @property
    def reference(self) -> str:
        """`@name`, as written in a call."""
        return self._find_name_token()[1]

    @property
    def name(self) -> str:
        return get_symbol_name(self.reference)

    @property
    def is_declaration(self) -> bool:
        return self.header.startswith("declare")

    @property
    def is_kernel(self) -> bool:
        return "amdgpu_kernel" in self._get_leading_tokens()

    @property
    def linkage(self) -> str:
        return next((token for token in self._get_leading_tokens() if token in _LINKAGES), "external")

    @property
    def is_local(self) -> bool:
        """Whether the linkage is `internal` or `private`."""
        return self.linkage in ("internal", "private")

    @property
    def parameters(self) -> list[Operand]:
        """A declaration's parameters have no names, so their `value` is empty."""
        open_index, close_index = self._find_parameter_list()
        fields = split_top_level(self.header[open_index + 1 : close_index], ", ")
        operands = (Operand.parse(f"{text} " if self.is_declaration else text) for text in fields)
        return [parameter for parameter in operands if parameter]

    @property
    def attribute_group(self) -> str | None:
        """The function's attribute group, as `#N`."""
        suffix_tokens = split_top_level(self.header[self._find_parameter_list()[1] + 1 :], " ")
        return next((token for token in suffix_tokens if token.startswith("#")), None)

    @property
    def blocks(self) -> list[Block]:
        """The entry block comes first."""
        if self._blocks is None:
            self._blocks = []
            for statement in filter(None, _STATEMENT_BREAK.split(self._body.rstrip())):
                if label := _LABEL.match(statement):
                    self._blocks.append(Block(f"%{label[1]}"))
                elif statement.startswith(" "):
                    self._blocks[-1].instructions.append(Instruction(statement.lstrip(), self._types))
        return self._blocks

    def add_attribute(self, attribute: str) -> None:
        """Write a function attribute in the header. LLVM merges it into the group when it next prints the module."""
        end = self._find_parameter_list()[1] + 1
        index = next(_BEFORE_ATTRIBUTES.finditer(self.header, end)).end()
        self.header = f"{self.header[:index]} {attribute}{self.header[index:]}"

    def set_parameters(self, parameters: Iterable[Operand]) -> None:
        """Replace the parameter list. The function must be a definition and not variadic."""
        open_index, close_index = self._find_parameter_list()
        parameter_text = ", ".join(" ".join([type_, *attributes, name]) for type_, name, attributes in parameters)
        self.header = f"{self.header[: open_index + 1]}{parameter_text}{self.header[close_index:]}"

    def iter_instructions(self) -> Iterator[Instruction]:
        return (instruction for block in self.blocks for instruction in block.instructions)

    def definitions(self) -> dict[str, Instruction]:
        """Map each value to its defining instruction. Like `users` and `parents`, the result is a snapshot."""
        return {instruction.result: instruction for instruction in self.iter_instructions() if instruction.result}

    def users(self) -> dict[str, list[Instruction]]:
        """Map each value or block to the instructions that use it, without duplicates or debug records."""
        users: dict[str, list[Instruction]] = {}
        for instruction in self.iter_instructions():
            if not instruction.is_debug_record:
                for name in dict.fromkeys(instruction.uses):
                    users.setdefault(name, []).append(instruction)
        return users

    def parents(self) -> dict[Instruction, Block]:
        return {instruction: block for block in self.blocks for instruction in block.instructions}

    def _find_name_token(self) -> re.Match[str]:
        return next(token for token in GLOBAL.finditer(self.header) if token[1])

    def _get_leading_tokens(self) -> list[str]:
        return split_top_level(self.header[: self._find_name_token().start()], " ")

    def _find_parameter_list(self) -> tuple[int, int]:
        open_index = self._find_name_token().end()
        return open_index, find_closing_bracket(self.header, open_index)

    def _rename_numbered_locals(self) -> dict[str, str]:
        parameters = [parameter.value for parameter in self.parameters]
        if not _LABEL.match(self._body):
            # An entry block with no label has the number after the last unnamed parameter's.
            self._body = f"{sum(name[1].isdigit() for name in parameters)}:\n{self._body}"
        names = choose_names(parameters, self._body, self._types)
        self.header = rename_locals(self.header, names, self._types)
        self._body = rename_locals(self._body, names, self._types)
        return names
