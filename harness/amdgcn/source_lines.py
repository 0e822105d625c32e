"""Maps image offsets to source lines with DWARF's line tables."""

import io
from bisect import bisect_right
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

lazy from elftools.elf.elffile import ELFFile


class SourceLines:
    def __init__(self, elf_file: bytes) -> None:
        """The addresses in the file's debug sections must be image offsets already."""
        try:
            self._ranges = sorted(_read_line_ranges(elf_file))
        except Exception:  # Malformed debug information must not hide the fault that is being reported.
            self._ranges = []

    def find_line(self, offset: int) -> str | None:
        index = bisect_right(self._ranges, offset, key=lambda row: row[0]) - 1
        if index < 0:
            return None
        _, end, line = self._ranges[index]
        return line if offset < end else None


def _read_line_ranges(elf_file: bytes) -> Iterator[tuple[int, int, str]]:
    dwarf: Any = ELFFile(io.BytesIO(elf_file)).get_dwarf_info(relocate_dwarf_sections=False, follow_links=False)
    for unit in dwarf.iter_CUs():
        if (program := dwarf.line_program_for_CU(unit)) is None:
            continue
        first_file = 0 if program["version"] >= 5 else 1
        rows = [entry.state for entry in program.get_entries() if entry.state]
        for row, next_row in pairwise(rows):
            if row.line and not row.end_sequence and row.address < next_row.address:
                name = program["file_entry"][row.file - first_file].name.decode(errors="replace")
                yield row.address, next_row.address, f"{name}:{row.line}"
