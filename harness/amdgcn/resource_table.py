"""
Extracts each function's resource usage from the backend run that emits the object.

The backend defines symbols such as `NAME.has_dyn_sized_stack`, but those of an internal function are temporary, as
are all since LLVM 23, and are absent from the symbol table. A table that references them makes the integrated assembler
emit their values. It is in a section that is neither loaded nor linked, and the machine code is the same with
or without it.
"""

import struct
from collections.abc import Iterator, Mapping
from itertools import count

from harness.amdgcn.elf import SHN_ABS, Elf

FIRST_MAJOR_WITH_SYMBOLS = 20  # An older LLVM would leave the table's values to the linker.
SECTION = ".harness.resources"
FIELDS = (
    "has_dyn_sized_stack",
    "has_recursion",
    "has_indirect_call",
    "private_seg_size",
    "num_vgpr",
    "num_agpr",
    "numbered_sgpr",
)
_FIRST_MAJOR_WITH_PRIVATE_PREFIX = 22
_FIRST_MAJOR_WITH_ONLY_TEMPORARY_SYMBOLS = 23
_FIELD_SIZE = 8
_VALUES = struct.Struct(f"<{len(FIELDS)}Q")


def _get_symbol_prefix(linkage: str, llvm_major: int) -> str:
    """Return the prefix of the resource symbols of a function with `linkage`."""
    if linkage == "private" and llvm_major >= _FIRST_MAJOR_WITH_PRIVATE_PREFIX:
        return ".L.L"
    if linkage in ("internal", "private") or llvm_major >= _FIRST_MAJOR_WITH_ONLY_TEMPORARY_SYMBOLS:
        return ".L"
    return ""


def generate_table_ir(linkages: Mapping[str, str], llvm_major: int = 22) -> str:
    """
    Return IR to append to a module, given the linkage of each function that LLVM `llvm_major` will emit.

    No table suits every version, because a reference to an undefined temporary symbol is an assembler error.
    """
    declarations, members = [], []
    for name, linkage in linkages.items():
        escaped_name = "".join(f"\\{byte:02X}" for byte in name.encode())
        # A name that starts with \01 is not mangled.
        symbols = [f'@"\\01{_get_symbol_prefix(linkage, llvm_major)}{escaped_name}.{field}"' for field in FIELDS]
        declarations += [f"{symbol} = external addrspace(1) global i8\n" for symbol in symbols]
        members.append((f"[{len(name.encode()) + 1} x i8]", f'c"{escaped_name}\\00"'))
        members += [("ptr addrspace(1)", symbol) for symbol in symbols]
    types, values = ", ".join(ir_type for ir_type, _ in members), ", ".join(map(" ".join, members))
    # Before LLVM 22 a private symbol has no prefix, so the section's name would be a redefinition.
    table = f"@{SECTION}.table = private addrspace(1) constant <{{ {types} }}> <{{ {values} }}>"
    return f'\n{"".join(declarations)}{table}, section "{SECTION}", !exclude !{{}}\n'


def read_resources(elf: Elf) -> dict[str, dict[str, int]]:
    """Return the table's values and the exported symbols, by function and field. Undefined symbols are omitted."""
    resources: dict[str, dict[str, int]] = {}
    for symbols in elf.symbol_tables.values():
        for symbol in symbols:
            name, _, field = symbol.name.rpartition(".")
            if symbol.section == SHN_ABS and field in FIELDS:
                resources.setdefault(name, {})[field] = symbol.value
    for section_index, section in enumerate(elf.sections):
        if section.name == SECTION:
            for name, values in _read_table(elf, section_index):
                resources.setdefault(name, {}).update(values)
    return resources


def _read_table(elf: Elf, section_index: int) -> Iterator[tuple[str, dict[str, int]]]:
    table = bytes(elf.get_contents(elf.get_section(section_index)))
    # The assembler writes 0 and a relocation for a symbol that it cannot evaluate.
    unresolved_offsets = {
        offset
        for section in elf.sections
        if section.type == "SHT_RELA" and section.info == section_index
        for offset, *_ in elf.read_relocations(section)
    }
    start = 0
    while 0 <= (end := table.find(0, start)) < len(table) - _VALUES.size:
        entries = zip(FIELDS, _VALUES.unpack_from(table, end + 1), count(end + 1, _FIELD_SIZE), strict=False)
        values = {field: value for field, value, offset in entries if offset not in unresolved_offsets}
        yield table[start:end].decode(errors="replace"), values
        start = end + 1 + _VALUES.size
