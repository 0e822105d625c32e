"""Types that describe a generation's encodings. Bit positions are relative to the start of the instruction."""

from collections.abc import Container, Mapping
from typing import NamedTuple

LITERAL_CODE = 255
FIRST_VGPR_CODE = 256


def make_mask(shift: int, width: int = 1) -> int:
    return ((1 << width) - 1) << shift


class Slot(NamedTuple):
    """A field that encodes an operand. Its operand code is `field * scale + bias`."""

    role: str  # `src` is numbered in assembly order.
    shift: int
    width: int
    bias: int = 0
    scale: int = 1
    scalar_bit: int = 0  # A mask; if it is set, the bias does not apply.
    agpr_bit: int = 0  # A mask; if it is set, the register is an AGPR.
    explicit_bit: int = 0  # A mask; unless it is set, the operand is VCC.
    even_bit: int = 0  # A mask in another field; unless it is set, the register index is incremented.

    @property
    def mask(self) -> int:
        return make_mask(self.shift, self.width) | self.scalar_bit | self.agpr_bit | self.explicit_bit


class Modifier(NamedTuple):
    """A field that encodes a modifier, or one part of it."""

    name: str
    shift: int
    width: int = 1
    position: int = 0  # The field's bit position within the modifier's value.
    signed: bool = False
    is_always_present: bool = False  # Decoded even if it is zero.
    valid: Container[int] | None = None
    valid_for_64_bits: Container[int] | None = None  # Replaces `valid` in an instruction with 64-bit vector operands.

    @property
    def key(self) -> str:
        return f"{self.name}@{self.shift}"

    @property
    def mask(self) -> int:
        return make_mask(self.shift, self.width)


class Format(NamedTuple):
    """One arrangement of fields. An instruction has the first format for which `word & mask == match`."""

    name: str
    encoding: str
    size: int  # In bytes, excluding a literal.
    mask: int
    match: int
    key_mask: int  # The opcode, and any other bit that determines the set of operands.
    slots: Mapping[str, Slot] = {}
    modifiers: tuple[Modifier, ...] = ()
    seeds: tuple[int, ...] = (0,)
    """For the table generator: field values, one of which makes each opcode a valid instruction."""
    takes_literal: bool = False
    ignored: int = 0
    """Don't-care bits, unless a field of the opcode covers them."""
    implied_modifier: str = ""
    """A modifier that the format itself sets. The format shares its name and opcodes with the one without it."""

    def match_field(self, shift: int, width: int, value: int) -> Format:
        return self._replace(mask=self.mask | make_mask(shift, width), match=self.match | value << shift)

    def split_by_saddr(self, shift: int, off: int) -> tuple[Format, Format]:
        slots = {**self.slots, "saddr": Slot("base", shift, 7)}
        return self.match_field(shift, 7, off), self._replace(name=f"{self.name}_saddr", slots=slots)


class Generation(NamedTuple):
    formats: tuple[Format, ...]
    scalar_registers: Mapping[range, int]
    """Maps a range of operand codes to its first register index. A register tuple stays within one range."""
    sources: frozenset[int]  # The operand codes of the read-only sources.


def define_vgpr(role: str, shift: int, *, scalar_bit: int = 0, agpr_bit: int = 0) -> Slot:
    return Slot(role, shift, 8, bias=FIRST_VGPR_CODE, scalar_bit=scalar_bit, agpr_bit=agpr_bit)


def define_flags(**shifts: int) -> tuple[Modifier, ...]:
    return tuple(Modifier(name, shift) for name, shift in shifts.items())


def define_per_source(name: str, *shifts: int, is_always_present: bool = False) -> tuple[Modifier, ...]:
    return tuple(
        Modifier(name, shift, position=source, is_always_present=is_always_present)
        for source, shift in enumerate(shifts)
    )


def define_format(
    name: str,
    size: int,
    prefix: str,
    key_mask: int,
    slots: dict[str, Slot],
    modifiers: tuple[Modifier, ...] = (),
    seeds: tuple[int, ...] = (0,),
) -> Format:
    """`prefix` is the leading bits of the first dword, in binary."""
    layout = Format(name, name, size, 0, 0, key_mask, slots, modifiers, seeds, takes_literal=size == 4)
    return layout.match_field(32 - len(prefix), len(prefix), int(prefix, 2))
