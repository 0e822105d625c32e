"""AMDGPU's relocation types, and how each is applied."""

from collections.abc import Iterable
from typing import NamedTuple

from harness.errors import InputError


class RelocationType(NamedTuple):
    size: int
    pc_relative: bool = False
    shift: int = 0
    through_got: bool = False
    bias: int = 0
    is_paired: bool = False  # One half of a 64-bit PC-relative offset.

    @property
    def fits_address(self) -> bool:
        """Whether the symbol may be at any 64-bit address. Otherwise its value may be an offset or a constant."""
        return self.size == 8 or self.through_got or self.is_paired


NONE, ABS64, RELATIVE64 = 0, 3, 13

_TYPES = {
    1: RelocationType(4),  # ABS32_LO
    2: RelocationType(4, shift=32),  # ABS32_HI
    ABS64: RelocationType(8),
    4: RelocationType(4, pc_relative=True),  # REL32
    5: RelocationType(8, pc_relative=True),  # REL64
    6: RelocationType(4),  # ABS32
    7: RelocationType(4, pc_relative=True, through_got=True),  # GOTPCREL
    8: RelocationType(4, pc_relative=True, through_got=True),  # GOTPCREL32_LO
    9: RelocationType(4, pc_relative=True, through_got=True, shift=32),  # GOTPCREL32_HI
    10: RelocationType(4, pc_relative=True, is_paired=True),  # REL32_LO
    11: RelocationType(4, pc_relative=True, shift=32, is_paired=True),  # REL32_HI
    RELATIVE64: RelocationType(8),
    14: RelocationType(2, pc_relative=True, shift=2, bias=-4),  # REL16
}


class Relocation(NamedTuple):
    offset: int
    type: RelocationType
    value: int  # The symbol's value plus the addend.
    in_image: bool  # Whether `value` is an image offset, to which the base is added, rather than absolute.


def get_relocation_type(type_id: int) -> RelocationType:
    if type_id not in _TYPES:
        raise InputError(f"the code object has a relocation of unknown type {type_id}")
    return _TYPES[type_id]


def apply_relocations(memory: bytearray, relocations: Iterable[Relocation], base: int, start: int = 0) -> None:
    """Patch `memory`, which contains the image from offset `start`, for the load address `base`."""
    for offset, (size, is_relative, shift, _, bias, _), value, is_in_image in relocations:
        if is_in_image:
            value += base
        if is_relative:
            value -= base + offset
        field = ((value + bias) >> shift) & ((1 << 8 * size) - 1)
        memory[offset - start : offset - start + size] = field.to_bytes(size, "little")
