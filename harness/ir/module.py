"""A module: its functions and globals, and the unparsed text between them."""

import re
from dataclasses import dataclass

from harness.core.options import BUNDLED_LLVM_MAJOR
from harness.ir.function import Function
from harness.ir.naming import NameAllocator
from harness.ir.syntax import NAME, get_symbol_name, split_top_level

_ENTITY = re.compile(r"^(define .*\n(?:(?!\}$).*\n)*\}|declare .*|@.*)", re.MULTILINE)
# `re` finds a pattern that starts with a line break several times as fast as one that starts with `^`.
_TYPE = re.compile(rf"\n(%{NAME}) = type ")
_GLOBAL_NAME = re.compile(rf"@{NAME}")
_BLOCK_ADDRESS = re.compile(rf'blockaddress\((@{NAME}), (%{NAME})\)|"[^"\n]*"')
_ATTRIBUTE_GROUP = re.compile(r"^attributes (#\d+) = \{ (.*) \}$", re.MULTILINE)
_FUNCTION_NAME = rf'(?:[^@"\n]++|"[^"\n]*")*(@{NAME})'
_DEFINED = re.compile(rf"\ndefine {_FUNCTION_NAME}")
_DECLARED = re.compile(rf"\ndeclare {_FUNCTION_NAME}")


def list_defined_functions(text: str) -> list[str]:
    """Return the names of the functions that `text` defines, without parsing a `Module`."""
    return [get_symbol_name(reference) for reference in _DEFINED.findall(f"\n{text}")]


def list_declared_functions(text: str) -> list[str]:
    return [get_symbol_name(reference) for reference in _DECLARED.findall(f"\n{text}")]


@dataclass(eq=False)
class Global:
    """A variable, an alias or an ifunc."""

    text: str

    @property
    def reference(self) -> str:
        return next(_GLOBAL_NAME.finditer(self.text))[0]

    @property
    def name(self) -> str:
        return get_symbol_name(self.reference)

    def __str__(self) -> str:
        return self.text


class Module:
    """Parsed IR in which every local has a name. `str` prints it."""

    def __init__(self, text: str, llvm_major: int = BUNDLED_LLVM_MAJOR) -> None:
        self.llvm_major = llvm_major
        """Major version of the toolchain that will parse the output, for passes that emit version-specific IR."""
        self.types = frozenset(_TYPE.findall(f"\n{text}"))
        self.items: list[Function | Global | str] = self._parse_items(text)
        """In the order of the text. Types, attribute groups, metadata and line breaks are the strings."""
        if "blockaddress(" in text:
            self.items = self._parse_items(self._rename_block_addresses())

    def __str__(self) -> str:
        return "".join(map(str, self.items))

    @property
    def functions(self) -> list[Function]:
        """Definitions and declarations."""
        return [item for item in self.items if isinstance(item, Function)]

    @property
    def definitions(self) -> list[Function]:
        return [function for function in self.functions if not function.is_declaration]

    @property
    def globals(self) -> list[Global]:
        return [item for item in self.items if isinstance(item, Global)]

    def attribute_groups(self) -> dict[str, list[str]]:
        """Map each attribute group `#N` to its attributes."""
        groups = (group for item in self.items if isinstance(item, str) for group in _ATTRIBUTE_GROUP.findall(item))
        return {name: split_top_level(attributes, " ") for name, attributes in groups}

    def add(self, item: Function | Global) -> None:
        self.items += ["\n", item, "\n"]

    def declare_functions(self, *signatures: str) -> None:
        """Declare each of `signatures`, such as `void @f(i32)`, unless the module has that function."""
        references = {function.reference for function in self.functions}
        for signature in signatures:
            if (function := Function(f"declare {signature}")).reference not in references:
                self.add(function)

    def create_name_allocator(self) -> NameAllocator:
        return NameAllocator(item.reference for item in self.items if not isinstance(item, str))

    def _parse_items(self, text: str) -> list[Function | Global | str]:
        parts = _ENTITY.split(text)  # The entities are at the odd indices.
        items: list[Function | Global | str] = list(parts)
        items[1::2] = [Global(part) if part.startswith("@") else Function(part, self.types) for part in parts[1::2]]
        return items

    def _rename_block_addresses(self) -> str:
        """Return the IR with assigned names in each `blockaddress`, the only use of a local outside its function."""
        assigned_names = {function.reference: function.assigned_names for function in self.functions}

        def rename_block(token: re.Match[str]) -> str:
            function, block = token.groups()
            return f"blockaddress({function}, {assigned_names[function].get(block, block)})" if function else token[0]

        return _BLOCK_ADDRESS.sub(rename_block, str(self))
