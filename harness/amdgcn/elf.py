"""The tables of an AMDHSA ELF file, with their bounds validated."""

import io
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

lazy from elftools.elf.elffile import ELFFile

from harness.amdgcn.target import TARGETS, TRIPLE, Target
from harness.core.cache import CacheStore, compute_uncached, get_or_compute, hash_sources
from harness.errors import InputError

SHF_WRITE, SHF_ALLOC, SHF_EXECINSTR = 1, 2, 4
SHN_UNDEF, SHN_ABS, SHN_COMMON, SHN_AMDGPU_LDS = 0, 0xFFF1, 0xFFF2, 0xFF00
STB_LOCAL, STB_WEAK = 0, 2
STT_FUNC, STT_SECTION, STT_FILE = 2, 3, 4

_NT_AMDGPU_METADATA = 32
_CODE_OBJECT_VERSIONS = range(4, 7)
_PACKED_RELOCATIONS = {"SHT_REL", "SHT_RELR", "SHT_ANDROID_REL", "SHT_ANDROID_RELA", 0x40000014}
_FEATURE_SHIFTS = {"sramecc": 10, "xnack": 8}
_FEATURE_SIGNS = {2: "-", 3: "+"}
"""Keyed by a feature's two bits in `e_flags`. 0 means unsupported and 1 means any."""
_SYMBOL = struct.Struct("<IBxHQQ")
_RELOCATION = struct.Struct("<QIIq")


class ElfSection(NamedTuple):
    name: str
    type: str | int
    flags: int
    address: int
    file_offset: int
    size: int
    link: int
    info: int
    alignment: int


class ElfSymbol(NamedTuple):
    name: str
    binding: int
    type: int
    section: int
    value: int
    size: int


def make_malformed_error(reason: str) -> InputError:
    return InputError(f"the code object is malformed: {reason}")


class _Headers(NamedTuple):
    target: str
    target_features: str
    is_linked: bool
    sections: list[ElfSection]
    metadata_notes: list[bytes]


class Elf:
    def __init__(self, data: bytes, store: CacheStore = compute_uncached) -> None:
        if not data.startswith(b"\x7fELF"):
            raise InputError("not a code object: the file is not ELF")
        self._data = memoryview(data)
        # Importing pyelftools and parsing with it takes longer than a small launch.
        headers = get_or_compute(store, "elf", [data, hash_sources(Path(__file__))], lambda: _read_headers(data))
        self.target = TARGETS[headers.target]  # With the default wave size, which the header does not specify.
        self.target_features = headers.target_features
        self.is_linked, self.sections, self.metadata_notes = headers.is_linked, headers.sections, headers.metadata_notes
        if not self.sections:
            raise InputError("the code object has no section headers")
        self.symbol_tables = {
            index: self._read_symbols(section)
            for index, section in enumerate(self.sections)
            if section.type in ("SHT_SYMTAB", "SHT_DYNSYM")
        }

    def get_section(self, index: int) -> ElfSection:
        if index >= len(self.sections):
            raise make_malformed_error(f"section index {index} exceeds the section count {len(self.sections)}")
        return self.sections[index]

    def get_contents(self, section: ElfSection) -> memoryview:
        """Return the bytes of `section`, which are empty for SHT_NOBITS."""
        size = 0 if section.type == "SHT_NOBITS" else section.size
        return self._data[section.file_offset : section.file_offset + size]

    def read_relocations(self, section: ElfSection) -> Iterator[tuple[int, int, ElfSymbol, int]]:
        """Yield the offset, type, symbol and addend of each relocation in `section`."""
        symbols = self.symbol_tables.get(section.link, [])
        for offset, type_id, symbol, addend in self._unpack_entries(section, _RELOCATION):
            if symbol >= len(symbols):
                raise make_malformed_error(f"symbol index {symbol} in {section.name!r} is out of range")
            yield offset, type_id, symbols[symbol], addend

    def _read_symbols(self, table: ElfSection) -> list[ElfSymbol]:
        names = bytes(self.get_contents(self.get_section(table.link)))
        return [
            ElfSymbol(names[name : names.find(0, name)].decode(errors="replace"), info >> 4, info & 15, *fields)
            for name, info, *fields in self._unpack_entries(table, _SYMBOL)
        ]

    def _unpack_entries(self, table: ElfSection, layout: struct.Struct) -> Iterator[tuple[int, ...]]:
        # Unpacked in bulk, because pyelftools takes tens of microseconds per entry.
        if table.size % layout.size:
            raise make_malformed_error(f"size {table.size} of {table.name!r} is not a multiple of {layout.size}")
        return layout.iter_unpack(self.get_contents(table))


def _read_headers(data: bytes) -> _Headers:
    try:
        file = ELFFile(io.BytesIO(data))
        target = _identify_target(file.header)
        parsed_sections: list[Any] = list(file.iter_sections())
        sections = [_convert_section(section, len(data)) for section in parsed_sections]
        notes = [
            note["n_descdata"]
            for section in parsed_sections
            if section["sh_type"] == "SHT_NOTE"
            for note in section.iter_notes()
            if note["n_name"] == "AMDGPU" and note["n_type"] == _NT_AMDGPU_METADATA
        ]
    except InputError:
        raise
    except Exception as error:  # pyelftools raises arbitrary exception types on malformed input.
        raise make_malformed_error("its ELF headers are truncated or invalid") from error
    return _Headers(target.name, _format_features(file["e_flags"]), file["e_type"] != "ET_REL", sections, notes)


def _format_features(flags: int) -> str:
    signs = {name: _FEATURE_SIGNS.get((flags >> shift) & 3) for name, shift in _FEATURE_SHIFTS.items()}
    return "".join(f":{name}{sign}" for name, sign in signs.items() if sign)


def _identify_target(header: Any) -> Target:
    identity = header["e_ident"]
    if header["e_machine"] != "EM_AMDGPU":
        raise InputError(f"not an AMDGPU code object: its machine is {header['e_machine']}")
    if identity["EI_CLASS"] != "ELFCLASS64" or identity["EI_DATA"] != "ELFDATA2LSB":
        raise InputError("not an amdgcn code object: it is not 64-bit little-endian ELF")
    if identity["EI_OSABI"] not in (64, "ELFOSABI_AMDGPU_HSA", "ELFOSABI_ARM_AEABI"):  # pyelftools names 64 after Arm.
        raise InputError(f"the code object was not built for {TRIPLE}: EI_OSABI is {identity['EI_OSABI']}")
    if header["e_type"] not in ("ET_REL", "ET_DYN"):
        raise InputError(f"the code object is neither relocatable nor shared: its type is {header['e_type']}")
    if (version := identity["EI_ABIVERSION"] + 2) not in _CODE_OBJECT_VERSIONS:
        raise InputError(f"code object version {version} is not supported; versions 4 to 6 are")
    mach = header["e_flags"] & 0xFF
    for target in TARGETS.values():
        if target.elf_mach == mach:
            return target
    raise InputError(
        f"the code object is for an unknown target (EF_AMDGPU_MACH {mach:#x}); "
        f"the known targets are: {', '.join(TARGETS)}"
    )


def _convert_section(parsed: Any, file_size: int) -> ElfSection:
    keys = ("type", "flags", "addr", "offset", "size", "link", "info", "addralign")
    section = ElfSection(parsed.name, *(parsed[f"sh_{key}"] for key in keys))
    if section.type != "SHT_NOBITS" and section.file_offset + section.size > file_size:
        raise make_malformed_error(f"section {section.name!r} extends beyond the file size {file_size}")
    if section.type == "SHT_NOBITS" and section.flags & SHF_EXECINSTR:
        raise make_malformed_error(f"section {section.name!r} is executable but has type SHT_NOBITS")
    if section.type in _PACKED_RELOCATIONS:
        raise InputError(f"section {section.name!r} has relocation format {section.type}; expected SHT_RELA")
    return section
