"""An immutable instruction whose text is parsed on demand."""

import re
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from typing import NamedTuple

from harness.ir.syntax import GLOBAL, LOCAL, NAME, find_closing_bracket, split_top_level

CALLS = frozenset({"call", "invoke", "callbr"})
MEMORY_ACCESSES = frozenset({"load", "store", "atomicrmw", "cmpxchg"})
LIFETIME_MARKERS = "@llvm.lifetime."
MEMORY_COPIES = ("@llvm.memcpy.", "@llvm.memmove.")

_HEAD = re.compile(rf"(?:(%{NAME}) = )?(?:(?:tail|musttail|notail) )?(#?\w+) ?")
_SUCCESSOR = re.compile(rf'\blabel (%{NAME})|"[^"]*"')
_TYPE = re.compile(r"(?:i\d+|ptr|void|half|b?float|double|\w*fp\d+|x86_amx|label|token|metadata)$|target\(|[\[{<%]")
_CONSTANT_EXPRESSION = re.compile(
    r"\w+cast|getelementptr|ptrto\w+|inttoptr|trunc|add|sub|xor|splat|\w+(element|vector)"
)
_AFTER_OPERAND = re.compile(r"to$|syncscope\(|(?:unordered|monotonic|acquire|release|acq_rel|seq_cst)$")
# The argument list is the only bracket that follows a name, a string (inline assembly) or a constant without a space.
_ARGUMENT_LIST = re.compile(rf'(?:[%@]{NAME}|"[^"]*"|\)|\b(?:null|undef|poison))(\()?')

_TYPE_COMES_FIRST = frozenset({"alloca", "load", "getelementptr"})
_ONE_TYPE_FOR_BOTH = re.compile(r"f?(?:add|sub|mul)|[usf](?:div|rem)|shl|[la]shr|and|x?or|[if]cmp")
_WITHOUT_OPERANDS = frozenset({"landingpad", "catchswitch", "catchpad", "cleanuppad", "catchret", "cleanupret"})


class Operand(NamedTuple):
    type: str
    value: str
    """`%local`, `@global` or a constant."""
    attributes: tuple[str, ...] = ()

    @classmethod
    def parse(cls, text: str) -> Operand | None:
        """Parse `[flags] type [attributes] value`. Return None for other text, such as `align 4`."""
        tokens = split_top_level(text, " ")
        start = next((index for index, token in enumerate(tokens) if _TYPE.match(token)), len(tokens))
        end = next((index for index in range(start, len(tokens)) if _AFTER_OPERAND.match(tokens[index])), len(tokens))
        tokens = tokens[start:end]
        if len(tokens) < 2:
            return None
        type_end = 2 if tokens[1].startswith("addrspace(") else 1
        value_start = len(tokens) - 1
        if tokens[-1].startswith("("):
            opcodes = (index for index, token in enumerate(tokens) if _CONSTANT_EXPRESSION.fullmatch(token))
            value_start = next(opcodes, type_end)
        return cls(" ".join(tokens[:type_end]), " ".join(tokens[value_start:]), tuple(tokens[type_end:value_start]))


class Instruction:
    """Immutable, and compared by identity. A debug record is an instruction whose opcode starts with `#dbg_`."""

    def __init__(self, text: str, types: Collection[str] = ()) -> None:
        """`types` contains the module's named types, which look like locals."""
        head = _HEAD.match(text)
        if not head:
            raise ValueError(f"text is not an LLVM instruction: {text!r}")
        self.text = text
        self.result: str | None = head[1]
        self.opcode: str = head[2]
        self._rest, self._types = text[head.end() :], types

    def __repr__(self) -> str:
        return f"Instruction({self.text!r})"

    @property
    def is_debug_record(self) -> bool:
        return self.opcode.startswith("#")

    @cached_property
    def uses(self) -> tuple[str, ...]:
        """Every local value and block that the instruction references, in order."""
        return tuple(name for name in LOCAL.findall(self._rest) if name and name not in self._types)

    @cached_property
    def globals(self) -> tuple[str, ...]:
        return tuple(name for name in GLOBAL.findall(self._rest) if name)

    @cached_property
    def successors(self) -> tuple[str, ...]:
        """The successor blocks of a terminator, one for each edge."""
        return tuple(name for name in _SUCCESSOR.findall(self._rest) if name)

    @cached_property
    def operands(self) -> tuple[Operand, ...]:
        """The typed values that it reads; for a call, the arguments. Blocks, case values and indices are left out."""
        if self.opcode in _WITHOUT_OPERANDS or self.is_debug_record:
            return ()
        if self.opcode == "phi":
            tokens = split_top_level(self._fields[0], " ")[:-1]
            phi_type = " ".join(token for token in tokens if not token.isalpha() or _TYPE.match(token))  # No flags.
            return tuple(Operand(phi_type, value) for value, _ in self.incoming)
        fields = split_top_level(self._call[1], ", ") if self.opcode in CALLS else self._fields
        if self.opcode in _TYPE_COMES_FIRST:
            fields = fields[1:]
        parsed_operands = [operand for field in fields if (operand := Operand.parse(field)) and operand.type != "label"]
        if _ONE_TYPE_FOR_BOTH.fullmatch(self.opcode):
            return parsed_operands[0], Operand(parsed_operands[0].type, fields[1])
        return tuple(parsed_operands)

    @cached_property
    def incoming(self) -> tuple[tuple[str, str], ...]:
        """A phi's pairs of value and block."""
        pairs = (split_top_level(field, " ")[-1] for field in self._fields)
        parsed_operands = (split_top_level(pair[2:-2], ", ") for pair in pairs if pair.startswith("[ "))
        return tuple((value, block) for value, block in parsed_operands)

    @property
    def bundles(self) -> list[tuple[str, list[Operand]]]:
        """The tag and the operands of each operand bundle."""
        tokens = split_top_level(self.text.partition("\n")[0], " ") if self.opcode in CALLS else []
        bundle_list = next((token[2:-2] for token in tokens if token.startswith('[ "')), "")
        parts = (bundle[1:-1].partition('"(') for bundle in split_top_level(bundle_list, ", "))
        return [(tag, list(filter(None, map(Operand.parse, split_top_level(text, ", "))))) for tag, _, text in parts]

    @property
    def callee(self) -> str | None:
        """`@function`, `%pointer`, a constant or `asm`. None unless this is a call."""
        return self._call[0] if self.opcode in CALLS else None

    @property
    def address_index(self) -> int:
        """The index of the pointer operand of a memory access or a `getelementptr`."""
        return 1 if self.opcode == "store" else 0

    def calls_prefix(self, prefix: str | tuple[str, ...]) -> bool:
        """Return whether the callee's name, including its `@`, starts with `prefix`."""
        return (self.callee or "").startswith(prefix)

    def has_flag(self, flag: str) -> bool:
        """Whether a keyword such as `volatile` or `inalloca` follows the opcode."""
        return bool(self._fields) and flag in split_top_level(self._fields[0], " ")

    def get_attachment(self, kind: str) -> str:
        """Return the `kind` metadata attachment as written, such as `, !dbg !7`, or an empty string."""
        fields = split_top_level(self.text, ", ") if f"!{kind} " in self.text else []
        return next((f", {field}" for field in fields if field.startswith(f"!{kind} ")), "")

    def replacing(self, values: Mapping[str, str]) -> Instruction:
        """Return a copy in which each use of a key of `values` is replaced with the mapped value or block."""
        operand_text = LOCAL.sub(lambda token: values.get(token[1], token[0]), self._rest)
        return Instruction(self.text.removesuffix(self._rest) + operand_text, self._types)

    def rebuild_phi(self, pairs: Iterable[tuple[str, str]]) -> Instruction:
        """Return a copy of this phi whose incoming values and blocks are `pairs`."""
        pair_text = ", ".join(f"[ {value}, {block} ]" for value, block in pairs)
        return Instruction(f"{self.result} = phi {self.operands[0].type} {pair_text}", self._types)

    @cached_property
    def _fields(self) -> list[str]:
        return split_top_level(self._rest, ", ")

    @cached_property
    def _call(self) -> tuple[str, str]:
        """The callee, and the text of the arguments."""
        open_index = next(token.start(1) for token in _ARGUMENT_LIST.finditer(self._rest) if token[1])
        tokens = split_top_level(self._rest[:open_index], " ")
        callee = tokens[-1]
        if "asm" in tokens:
            callee = "asm"
        elif callee.startswith("(") and (constant := Operand.parse(self._rest[:open_index])):
            callee = constant.value
        return callee, self._rest[open_index + 1 : find_closing_bracket(self._rest, open_index)]
