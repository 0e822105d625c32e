"""Decodes machine code with the target's encoding tables."""

import re
from functools import cache, lru_cache, partial
from typing import NamedTuple

from harness.amdgcn.instruction import OP_SEL_BITS, MCInst, MCOperand, OperandKind, SpecialSgpr, Syntax
from harness.amdgcn.operand_codes import decode_operand, find_alignment_violation
from harness.amdgcn.tables import GENERATIONS, OperandShape, load_table
from harness.amdgcn.tables.layout import LITERAL_CODE, Format, Modifier, Slot, make_mask
from harness.amdgcn.target import Target

_SUFFIX = re.compile(r"(_e32|_e64)?(_sdwa|_dpp)?$")
_PREFIX_SHIFT = 23  # The top nine bits of the first dword select the candidate formats.
_FIRST_WORD = make_mask(0, 32)
_HIGH_HALF = 128  # In encodings without op_sel, this bit of a 16-bit VGPR index selects the high half.
_CACHE_SIZE = 1 << 16
_IMPLIED_SLOTS = {
    "vcc": Slot("", shift=0, width=0, bias=SpecialSgpr.VCC),
    "literal": Slot("", shift=0, width=0, bias=LITERAL_CODE),
}


class DecodeError(Exception):
    """The bytes match no entry of the target's tables. That alone does not prove that the hardware rejects them."""


class IllegalEncodingError(DecodeError):
    """The ISA manual forbids the encoding."""


class _Opcode(NamedTuple):
    mnemonic: str
    format: Format
    syntax: Syntax
    operands: tuple[tuple[str, Slot, int, str], ...] = ()
    modifiers: tuple[Modifier, ...] = ()
    literal_slots: tuple[Slot, ...] = ()
    unused_mask: int = 0
    unused_value: int = 0
    halves: tuple[_Opcode, ...] = ()


class Decoder:
    def __init__(self, target: Target) -> None:
        self.target = target
        self._generation = GENERATIONS[target.generation]
        self._table = load_table(target)
        self._get_formats = cache(self._find_formats)
        self._get_opcode = cache(self._build_opcode)
        self._get_operand = cache(partial(decode_operand, target=target, generation=self._generation))
        self._get_size = lru_cache(_CACHE_SIZE)(self._find_size)
        self._get_size_by_first_word = lru_cache(_CACHE_SIZE)(self._find_size_by_first_word)
        self._get_instruction = lru_cache(_CACHE_SIZE)(self._build_instruction)

    @property
    def mnemonics(self) -> frozenset[str]:
        formats = self._table["opcodes"].values()
        return frozenset(_SUFFIX.sub("", name.split()[0]) for opcodes in formats for name, _ in opcodes.values())

    def split_instructions(self, code: bytes) -> list[bytes]:
        """Return each instruction's bytes, by linear sweep. A dword with no known opcode is a separate element."""
        words = memoryview(code)[: len(code) & ~3].cast("I").tolist()
        get_size = self._get_size_by_first_word
        encodings = []
        start, stop = 0, 4 * len(words)
        while start < stop:
            if (size := get_size(words[start >> 2])) < 0:
                size = self._get_size(int.from_bytes(code[start : start - size], "little"))
            end = start + size
            encodings.append(code[start:end])
            start = end
        if start < len(code):
            encodings.append(code[start:])
        return encodings

    def decode_instruction(self, raw: bytes) -> MCInst:
        """The result is cached, so callers must not mutate it."""
        return self._get_instruction(raw)

    def _find_formats(self, prefix: int) -> list[tuple[int, int, int, int]]:
        return [
            (layout.mask, layout.match, layout.key_mask, index)
            for index, layout in enumerate(self._generation.formats)
            if prefix & (layout.mask >> _PREFIX_SHIFT) == (layout.match & _FIRST_WORD) >> _PREFIX_SHIFT
        ]

    def _find_opcode(self, word: int) -> _Opcode | None:
        for mask, match, key_mask, index in self._get_formats((word & _FIRST_WORD) >> _PREFIX_SHIFT):
            if word & mask == match:
                return self._get_opcode(index, word & key_mask)
        return None

    def _find_size_by_first_word(self, word: int) -> int:
        """Return the size in bytes or, if `word` does not determine it, minus the byte count that does."""
        size_bits = _FIRST_WORD
        for mask, match, key_mask, index in self._get_formats(word >> _PREFIX_SHIFT):
            if word & mask == match & _FIRST_WORD:
                layout = self._generation.formats[index]
                size_bits |= mask | key_mask | (make_mask(0, 8 * layout.size) if layout.takes_literal else 0)
        return self._find_size(word) if size_bits == _FIRST_WORD else -size_bits.bit_length() // 32 * 4

    def _find_size(self, word: int) -> int:
        if (opcode := self._find_opcode(word)) is None:
            return 4
        for slot in opcode.literal_slots:
            if ((word >> slot.shift) & ((1 << slot.width) - 1)) + slot.bias == LITERAL_CODE:
                return opcode.format.size + 4
        return opcode.format.size

    def _build_opcode(self, format_index: int, key: int) -> _Opcode | None:
        layout = self._generation.formats[format_index]
        if (entry := self._table["opcodes"][layout.name].get(f"{key:x}")) is None:
            return None
        text, shape = entry
        if shape is None:
            return self._make_opcode(text, layout, [])
        shapes, modifier_keys, unused_value, op_sel_count = self._table["shapes"][shape]
        modifiers = tuple(modifier for modifier in layout.modifiers if modifier.key in modifier_keys)
        if layout.encoding == "vopd":
            opcode = self._make_dual_opcode(text, layout, shapes)
        else:
            opcode = self._make_opcode(text, layout, shapes, modifiers, op_sel_count)
        slots = [(slot, kinds) for part in (opcode, *opcode.halves) for _, slot, _, kinds in part.operands]
        used_mask = layout.mask | layout.key_mask | layout.ignored
        for mask in [slot.mask for slot, _ in slots] + [modifier.mask for modifier in modifiers]:
            used_mask |= mask
        return opcode._replace(
            literal_slots=tuple(slot for slot, kinds in slots if "l" in kinds),
            unused_mask=make_mask(0, 8 * layout.size) & ~used_mask,
            unused_value=unused_value & ~used_mask,
        )

    def _make_opcode(
        self,
        name: str,
        layout: Format,
        shapes: list[OperandShape],
        modifiers: tuple[Modifier, ...] = (),
        op_sel_count: int = 0,
    ) -> _Opcode:
        mnemonic = _SUFFIX.sub("", name)
        slots = {**layout.slots, **_IMPLIED_SLOTS}
        operands = tuple(
            (role, slots[slot], self.target.wave_size // 32 if "w" in kinds else dword_count, kinds)
            for role, slot, dword_count, kinds, _ in shapes
            if role != "off"
        )
        syntax = Syntax(
            name.removeprefix(mnemonic),
            # A returning atomic whose result replaces its data prints that register once.
            tuple((role, style) for role, _, _, _, style in shapes if style != "hidden"),
            frozenset(filter(None, [*(modifier.name for modifier in modifiers), layout.implied_modifier])),
            op_sel_count,
            half_registers=frozenset(role for role, _, _, kinds in operands if "h" in kinds),
        )
        return _Opcode(mnemonic, layout, syntax, operands, modifiers)

    def _make_dual_opcode(self, text: str, layout: Format, shapes: list[OperandShape]) -> _Opcode:
        names = text.split()
        y_start = [role for role, *_ in shapes].index("dst", 1)
        halves = []
        for name, half_shapes in zip(names, (shapes[:y_start], shapes[y_start:]), strict=True):
            half_layout = layout._replace(encoding="vop2" if half_shapes[2:] else "vop1")
            halves.append(self._make_opcode(name.replace("dual_", ""), half_layout, half_shapes))
        return _Opcode(names[0], layout, Syntax(), halves=tuple(halves))

    def _build_instruction(self, raw: bytes) -> MCInst:
        word = int.from_bytes(raw, "little")
        if (opcode := self._find_opcode(word)) is None:
            raise DecodeError(f"{_format_dwords(raw)} is not a {self.target.name} instruction")
        if opcode.halves and self.target.wave_size != 32:
            raise IllegalEncodingError(
                f"{_format_dwords(raw)} is not a {self.target.name} instruction: VOPD requires wave32 mode"
            )
        try:
            if len(raw) != (size := self._find_size(word)):
                raise DecodeError(f"expected {size} bytes, got {len(raw)}")
            if reserved_bits := (word & opcode.unused_mask) ^ opcode.unused_value:
                bit = reserved_bits.bit_length() - 1
                raise DecodeError(f"bit {bit} belongs to no field and must be {opcode.unused_value >> bit & 1}")
            return self._decode_fields(opcode, word, size)
        except DecodeError as error:
            raise type(error)(f"{_format_dwords(raw)} is not a valid {opcode.mnemonic}: {error}") from None

    def _decode_fields(self, opcode: _Opcode, word: int, size: int) -> MCInst:
        operands, modifiers = self._decode_operands(opcode, word), _decode_modifiers(opcode, word)
        if opcode.syntax.half_registers and opcode.format.encoding != "vop3":
            _move_halves_to_op_sel(opcode.syntax.half_registers, operands, modifiers)
        if operands.get("soffset") == (OperandKind.SGPR, SpecialSgpr.NULL, 1):
            del operands["soffset"]
        halves = tuple(self._decode_fields(half, word, size) for half in opcode.halves) if opcode.halves else ()
        return MCInst(opcode.mnemonic, opcode.format.encoding, size, operands, modifiers, opcode.syntax, halves)

    def _decode_operands(self, opcode: _Opcode, word: int) -> dict[str, MCOperand]:
        operands = {}
        for role, slot, dword_count, kinds in opcode.operands:
            _, shift, width, bias, scale, scalar_bit, agpr_bit, explicit_bit, even_bit = slot
            code = ((word >> shift) & ((1 << width) - 1)) * scale + (0 if word & scalar_bit else bias)
            if even_bit & ~word:
                code += 1
            if explicit_bit and not word & explicit_bit:
                if code:
                    raise DecodeError(f"{role} is implicitly VCC: expected a field of 0, got {code}")
                code = SpecialSgpr.VCC
            if word & agpr_bit and "V" in kinds:
                raise DecodeError(f"{role} cannot be an AGPR")
            if code == LITERAL_CODE and "l" in kinds:
                operands[role] = MCOperand(OperandKind.LITERAL, word >> 8 * opcode.format.size, dword_count)
            elif operand := self._get_operand(code, dword_count, f"a{kinds}" if word & agpr_bit else kinds):
                operands[role] = operand
            else:
                raise self._make_operand_error(role, code, dword_count, kinds)
        return operands

    def _make_operand_error(self, role: str, code: int, dwords: int, accepts: str) -> DecodeError:
        message = f"operand code {code} is reserved, misaligned or not allowed for {role}"
        if alignment := find_alignment_violation(code, dwords, accepts, self.target, self._generation):
            return IllegalEncodingError(f"{message}: a tuple of {dwords} registers must be aligned to {alignment}")
        if code == LITERAL_CODE and "c" in accepts:
            return IllegalEncodingError(f"{message}: it accepts only inline constants, not a literal")
        return DecodeError(message)


def _move_halves_to_op_sel(roles: frozenset[str], operands: dict[str, MCOperand], modifiers: dict[str, int]) -> None:
    for role in roles:
        if operands[role].kind is OperandKind.VGPR and operands[role].value & _HIGH_HALF:
            operands[role] = MCOperand(OperandKind.VGPR, operands[role].value - _HIGH_HALF)
            modifiers["op_sel"] = modifiers.get("op_sel", 0) | 1 << OP_SEL_BITS[role]


def _decode_modifiers(opcode: _Opcode, word: int) -> dict[str, int]:
    modifiers = {opcode.format.implied_modifier: 1} if opcode.format.implied_modifier else {}
    for name, shift, width, position, is_signed, is_always_present, valid_values, valid_values_64 in opcode.modifiers:
        value = (word >> shift) & ((1 << width) - 1)
        if not value and not is_always_present:
            continue
        if valid_values_64 and any(count > 1 and "v" in kinds for _, _, count, kinds in opcode.operands):
            valid_values = valid_values_64
        if valid_values is not None and value not in valid_values:
            raise IllegalEncodingError(f"{name} {value:#x} is reserved")
        if is_signed and value >> (width - 1):
            value -= 1 << width
        modifiers[name] = modifiers.get(name, 0) | value << position
    return modifiers


def _format_dwords(raw: bytes) -> str:
    return " ".join(raw[start : start + 4][::-1].hex().upper() for start in range(0, len(raw), 4))


@cache
def get_decoder(target: Target) -> Decoder:
    return Decoder(target)
