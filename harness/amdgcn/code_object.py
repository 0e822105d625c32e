"""Loads a relocatable or linked code object: lays out its image, resolves its symbols and finds its kernels."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import starmap
from operator import attrgetter
from typing import NamedTuple

from harness.amdgcn import elf
from harness.amdgcn.descriptor import DESCRIPTOR_SIZE, KernelDescriptor
from harness.amdgcn.elf import Elf, ElfSection, ElfSymbol, make_malformed_error
from harness.amdgcn.kernel import Kernel, KernelMetadata, describe_kernel, read_kernel_metadata
from harness.amdgcn.relocation import ABS64, NONE, RELATIVE64, Relocation, apply_relocations, get_relocation_type
from harness.amdgcn.source_lines import SourceLines
from harness.amdgcn.target import TARGETS, Target
from harness.core.cache import CacheStore, compute_uncached
from harness.errors import InputError

MAX_IMAGE_SIZE = 256 << 20
_GOT_ENTRY_SIZE = 8
_UNDEFINED_START, _UNDEFINED_STRIDE = 1 << 41, 1 << 32
"""Each undefined symbol is at the midpoint of a separate range of offsets, far beyond any image."""
_UNDEFINED_SECTIONS = (elf.SHN_UNDEF, elf.SHN_AMDGPU_LDS)  # No linker allocates an external LDS variable either.
_get_offset = attrgetter("offset")


class Section(NamedTuple):
    name: str
    offset: int
    size: int
    writable: bool
    executable: bool


class ImageSymbol(NamedTuple):
    name: str
    offset: int
    size: int
    local: bool = False


class CodeObject:
    """Offsets are relative to the start of the image. The constructor raises `InputError` for an invalid file."""

    def __init__(self, data: bytes, store: CacheStore = compute_uncached) -> None:
        self.data, self.store = data, store  # `store` caches the results that are slow to derive from `data`.
        self.elf = Elf(data, store)
        self.target_features: str = self.elf.target_features
        """The suffix of the target ID, such as `:sramecc-:xnack+`. A feature set to "any" is omitted."""
        self.size = 0
        self.sections: list[Section] = []  # The non-empty allocated sections, sorted by offset.
        self._contents: list[tuple[int, memoryview]] = []
        self._section_offsets: dict[int, int] = {}
        self._common_offsets: dict[ElfSymbol, int] = {}
        self._assign_offsets()

        self._undefined_indices: dict[str, int] = {}
        self.unresolved_fields: dict[int, str] = {}
        """By offset: the undefined symbol of each relocation that is too narrow for a placeholder address."""
        self._relocations = sorted(self._collect_relocations(), key=_get_offset)
        self.undefined_symbols = sorted(self._undefined_indices)
        """Symbols that relocations need and nothing defines. Each has a placeholder address; a weak one is 0."""

        symbols = list(self._list_defined_symbols())
        self.symbols = {symbol.name: symbol for symbol, _ in symbols}
        functions = {symbol for symbol, symbol_type in symbols if symbol_type == elf.STT_FUNC}
        self.functions = sorted(functions, key=attrgetter("offset", "size", "name"))
        entries = (entry for note in self.elf.metadata_notes for entry in read_kernel_metadata(note))
        self.kernels = {kernel.name: kernel for kernel in starmap(self._load_kernel, entries)}
        self.target = _select_target(self.elf.target, self.kernels.values())

    def build_image(self, base: int) -> bytes:
        """Return the memory image, relocated to run at address `base`."""
        memory = self._read_unrelocated(0, self.size)
        apply_relocations(memory, self._relocations, base)
        return bytes(memory)

    def read_bytes(self, offset: int, size: int) -> bytes:
        """Return `size` unrelocated bytes at `offset`, truncated at the end of the image."""
        return bytes(self._read_unrelocated(offset, max(0, min(size, self.size - offset))))

    def find_function(self, offset: int) -> ImageSymbol | None:
        index = bisect_right(self.functions, offset, key=_get_offset) - 1
        if index < 0:
            return None
        function = self.functions[index]
        if function.size:
            return function if offset < function.offset + function.size else None
        # Hand-written assembly often omits the size: the function then ends at the next one, or with its section.
        return function if self._find_section(offset) == self._find_section(function.offset) else None

    def find_undefined_symbol(self, offset: int) -> str | None:
        """Return the undefined symbol whose placeholder range contains `offset`."""
        index = (offset - _UNDEFINED_START) // _UNDEFINED_STRIDE
        return list(self._undefined_indices)[index] if 0 <= index < len(self._undefined_indices) else None

    def find_source_line(self, offset: int) -> str | None:
        """Return `file:line` for `offset`, or None without debug information."""
        return self._source_lines.find_line(offset) if self._source_lines else None

    def _assign_offsets(self) -> None:
        allocated_sections = [
            (index, header) for index, header in enumerate(self.elf.sections) if header.flags & elf.SHF_ALLOC
        ]
        if self.elf.is_linked:
            allocated_sections.sort(key=lambda entry: entry[1].address)
        for index, section in allocated_sections:
            offset = section.address if self.elf.is_linked else self._get_next_offset(section.alignment)
            self._section_offsets[index] = offset
            self._add_section(section.name, offset, section.size, section.flags)
            self._contents.append((offset, self.elf.get_contents(section)))
        for table in self.elf.symbol_tables.values():
            for symbol in table:
                if symbol.section == elf.SHN_COMMON:
                    self._common_offsets[symbol] = offset = self._get_next_offset(alignment=symbol.value)
                    self._add_section(".bss", offset, symbol.size, elf.SHF_WRITE)

    def _get_next_offset(self, alignment: int) -> int:
        return self.size + -self.size % max(alignment, 1)

    def _add_section(self, name: str, offset: int, size: int, flags: int) -> None:
        if offset + size > MAX_IMAGE_SIZE:
            raise InputError(f"section {name!r} extends the image beyond the limit of {MAX_IMAGE_SIZE >> 20} MiB")
        if not size:
            return
        if offset < self.size:
            raise make_malformed_error(f"section {name!r} at offset {offset:#x} overlaps the previous section")
        self.sections.append(Section(name, offset, size, bool(flags & elf.SHF_WRITE), bool(flags & elf.SHF_EXECINSTR)))
        self.size = offset + size

    def _find_section(self, offset: int) -> Section | None:
        return next((section for section in self.sections if 0 <= offset - section.offset < section.size), None)

    def _read_unrelocated(self, start: int, size: int) -> bytearray:
        memory = bytearray(size)
        for offset, contents in self._contents:
            low, high = max(start, offset), min(start + size, offset + len(contents))
            if low < high:
                memory[low - start : high - start] = contents[low - offset : high - offset]
        return memory

    def _resolve_symbol(self, symbol: ElfSymbol) -> tuple[int, bool]:
        """Return the value of `symbol`, and whether that value is an image offset."""
        if (section_offset := self._section_offsets.get(symbol.section)) is not None:
            return symbol.value + (0 if self.elf.is_linked else section_offset), True
        if symbol.section == elf.SHN_COMMON:
            return self._common_offsets[symbol], True
        return (0 if symbol.section in _UNDEFINED_SECTIONS else symbol.value), False

    def _resolve_reference(self, symbol: ElfSymbol) -> tuple[int, bool]:
        """Like `_resolve_symbol`, but an undefined symbol gets a placeholder offset."""
        if not _is_undefined(symbol):
            return self._resolve_symbol(symbol)
        index = self._undefined_indices.setdefault(symbol.name, len(self._undefined_indices))
        return _UNDEFINED_START + index * _UNDEFINED_STRIDE + _UNDEFINED_STRIDE // 2, True

    def _list_defined_symbols(self) -> Iterator[tuple[ImageSymbol, int]]:
        """Yield each symbol and its ELF type. Globals come last, so that they override locals of the same name."""
        symbols = (symbol for table in self.elf.symbol_tables.values() for symbol in table)
        for symbol in sorted(symbols, key=lambda symbol: symbol.binding != elf.STB_LOCAL):
            offset, is_in_image = self._resolve_symbol(symbol)
            if is_in_image and symbol.name and symbol.type not in (elf.STT_SECTION, elf.STT_FILE):
                if symbol.size and offset + symbol.size > self.size:
                    raise make_malformed_error(f"symbol {symbol.name!r} at offset {offset:#x} is outside the image")
                yield ImageSymbol(symbol.name, offset, symbol.size, symbol.binding == elf.STB_LOCAL), symbol.type

    def _list_relocation_tables(self) -> Iterator[tuple[ElfSection, int, int]]:
        """Yield each relocation table of the image, with the offset and size of the range that it patches."""
        for table in self.elf.sections:
            if table.type != "SHT_RELA":
                continue
            if self.elf.is_linked:
                if table.flags & elf.SHF_ALLOC:  # The others come from --emit-relocs and are already applied.
                    yield table, 0, self.size
            elif table.info in self._section_offsets:
                yield table, self._section_offsets[table.info], self.elf.get_section(table.info).size

    def _collect_relocations(self) -> Iterator[Relocation]:
        """Yield the image's relocations. Also allocates the global offset table and records undefined symbols."""
        got_start = self._get_next_offset(_GOT_ENTRY_SIZE)
        got: dict[ElfSymbol, int] = {}
        for table, start, size in self._list_relocation_tables():
            for offset, type_id, symbol, addend in self.elf.read_relocations(table):
                if type_id == NONE:
                    continue
                relocation_type = get_relocation_type(type_id)
                if offset + relocation_type.size > size:
                    raise make_malformed_error(f"relocation offset {offset:#x} in {table.name!r} is out of bounds")
                if _is_undefined(symbol) and not relocation_type.fits_address:
                    self.unresolved_fields[start + offset] = symbol.name
                if relocation_type.through_got:
                    value, is_in_image = got.setdefault(symbol, got_start + _GOT_ENTRY_SIZE * len(got)), True
                else:
                    value, is_in_image = (0, True) if type_id == RELATIVE64 else self._resolve_reference(symbol)
                yield Relocation(start + offset, relocation_type, value + addend, is_in_image)
        for symbol, entry_offset in got.items():
            yield Relocation(entry_offset, get_relocation_type(ABS64), *self._resolve_reference(symbol))
        self._add_section(".got", got_start, _GOT_ENTRY_SIZE * len(got), flags=0)

    def _load_kernel(self, descriptor_name: str, metadata: KernelMetadata) -> Kernel:
        symbol = self.symbols.get(descriptor_name)
        if symbol is None or symbol.offset + DESCRIPTOR_SIZE > self.size:
            raise make_malformed_error(f"the kernel descriptor {descriptor_name!r} is missing")
        # Until the object is linked, the kernel's entry offset is a relocation.
        start, end = symbol.offset, symbol.offset + DESCRIPTOR_SIZE
        start_index, end_index = (bisect_left(self._relocations, bound, key=_get_offset) for bound in (start, end))
        memory = self._read_unrelocated(start, DESCRIPTOR_SIZE)
        apply_relocations(memory, self._relocations[start_index:end_index], base=0, start=start)
        kernel = describe_kernel(metadata, start, KernelDescriptor.from_bytes(bytes(memory)))
        section = self._find_section(kernel.entry)
        if section is None or not section.executable or kernel.entry % 4:
            raise make_malformed_error(f"entry {kernel.entry:#x} of kernel {kernel.name!r} is not an instruction")
        return kernel

    @cached_property
    def _source_lines(self) -> SourceLines | None:
        if not any(section.name == ".debug_line" for section in self.elf.sections):
            return None
        if self.elf.is_linked:
            return SourceLines(self.data)
        # pyelftools does not support AMDGPU relocations, so it gets a copy of the file with them applied.
        file = bytearray(self.data)
        try:
            apply_relocations(file, self._list_debug_relocations(), base=0)
        except InputError:
            return None
        return SourceLines(bytes(file))

    def _list_debug_relocations(self) -> Iterator[Relocation]:
        """Yield the relocations of the debug sections, with file offsets instead of image offsets."""
        for table in self.elf.sections:
            if table.type == "SHT_RELA" and (section := self.elf.get_section(table.info)).name.startswith(".debug_"):
                for offset, type_id, symbol, addend in self.elf.read_relocations(table):
                    value, is_in_image = self._resolve_symbol(symbol)
                    yield Relocation(
                        section.file_offset + offset, get_relocation_type(type_id), value + addend, is_in_image
                    )


def _is_undefined(symbol: ElfSymbol) -> bool:
    return symbol.section in _UNDEFINED_SECTIONS and bool(symbol.name) and symbol.binding != elf.STB_WEAK


def _select_target(default: Target, kernels: Iterable[Kernel]) -> Target:
    """Return `default` with the wave size of `kernels`, which decoding needs and the ELF header lacks."""
    names = {kernel.wave_size: kernel.name for kernel in kernels}
    if len(names) > 1:
        raise InputError(
            f"the code object mixes wave sizes: kernel {names[32]!r} is wave32 and {names[64]!r} is wave64; "
            "compile them into separate objects"
        )
    size = next(iter(names), default.wave_size)
    for target in TARGETS.values():
        if (target.processor, target.wave_size) == (default.processor, size):
            return target
    raise InputError(f"kernel {names[size]!r} has a wave size of {size}, which {default.processor} does not support")
