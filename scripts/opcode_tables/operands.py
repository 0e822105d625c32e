"""Infers an opcode's operands by encoding each operand class in each field and reading the disassembly."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from harness.amdgcn.instruction import SpecialSgpr, SpecialSource
from harness.amdgcn.tables import OperandShape
from harness.amdgcn.tables.layout import FIRST_VGPR_CODE, LITERAL_CODE, Format, Generation, Slot
from opcode_tables.disassembler import Disassembly, QueryCoroutine, query_encodings

PROBE_REGISTER = 16
"""Aligned for a tuple of any size."""
INLINE_ONE, INLINE_INVERSE_TWO_PI = 129, 248
SHORT_ONES = {"f16": 0x3C00, "bf16": 0x3F80}
"""1.0 in each 16-bit type. LLVM prints `lit(...)` for the literal that has the operand's type."""
NAMED_REGISTERS: dict[int, tuple[str, str]] = {
    SpecialSgpr.EXEC: ("e", " exec"),
    SpecialSgpr.M0: ("m", " m0"),
    SpecialSgpr.NULL: ("n", " null"),
}
"""Registers that only some scalar operands accept, with their class letter and assembly text."""

LANE_MASKS = {"dst": r"v_cmp_", "carry": r"v_", "src2": r"v_cndmask_|v_\w+_co_ci_"}
"""By role, a regex of the mnemonics in which that operand is a lane mask."""
SOPK_READS = re.compile(r"s_cmpk_|s_setreg_|s_cbranch_|s_waitcnt_")

type SlotValue = tuple[str, str]
"""A slot's name and the value to encode: an `OperandShape` letter, `f` (1/2pi), `x` (EXEC_HI), `f16` or `bf16`."""


class OperandField(NamedTuple):
    """The slot that encodes an assembly operand."""

    name: str
    dwords: int
    files: str
    """The letters of the register files that it can address."""


def encode_operand(word: int, slot: Slot, code: int) -> int | None:
    """Return `word` with operand `code` in `slot`, or None if `slot` cannot encode it."""
    word = word & ~slot.mask | slot.explicit_bit
    if code < slot.bias and slot.scalar_bit:
        word |= slot.scalar_bit
    else:
        code -= slot.bias
    return word | code // slot.scale << slot.shift if 0 <= code // slot.scale < 1 << slot.width else None


def parse_register(operand: str) -> tuple[str, int, int] | None:
    """Return the register file, first index and dword count of `operand`, or None if it is not a register."""
    match = re.fullmatch(r"([sva])\[?(\d+):?(\d*)\]?(?:\.l)?", operand)
    return (match[1], int(match[2]), int(match[3] or match[2]) - int(match[2]) + 1) if match else None


def infer_operands(layout: Format, base: Disassembly, generation: Generation) -> QueryCoroutine[list[OperandShape]]:
    disassemblies = yield from query_encodings(build_probe_encodings(layout, base, generation))
    fields = locate_fields(disassemblies, base)
    shapes: list[OperandShape] = []
    for position, operand in enumerate(base.operands):
        if field := fields.get(position):
            slot_results = {
                letter: disassembly for (name, letter), disassembly in disassemblies.items() if name == field.name
            }
            shapes.append(infer_operand_shape(field, position, layout.slots[field.name], slot_results))
        elif operand == "off":
            shapes.append(("off", "", 0, "", ""))
        elif operand.startswith("vcc"):
            shapes.append((("dst", "carry", "src")[min(position, 2)], "vcc", 2, "s", ""))
        elif operand.startswith("0x"):
            shapes.append(("src", "literal", 1, "l", "imm32" if layout.encoding == "sopk" else "hex"))
        else:
            raise SystemExit(f"no field of {layout.name} encodes {operand} in: {base.text}")
    return list(assign_roles(shapes, layout, base))


def build_probe_encodings(layout: Format, base: Disassembly, generation: Generation) -> dict[SlotValue, int | None]:
    codes = {
        "s": PROBE_REGISTER,
        "v": FIRST_VGPR_CODE + PROBE_REGISTER,
        "c": INLINE_ONE,
        "f": INLINE_INVERSE_TWO_PI,
        "x": SpecialSgpr.EXEC + 1,
        "r": SpecialSource.SHARED_BASE,
        **{
            NAMED_REGISTERS[first][0]: span.start
            for span, first in generation.scalar_registers.items()
            if first in NAMED_REGISTERS
        },
    }
    if layout.takes_literal and "_barrier" not in base.mnemonic:  # Otherwise llvm-mc crashes looking for it.
        codes["l"] = LITERAL_CODE
    encodings: dict[SlotValue, int | None] = {}
    for name, slot in layout.slots.items():
        encodings |= {(name, letter): encode_operand(base.word, slot, code) for letter, code in codes.items()}
        if (with_literal := encodings.get((name, "l"))) is not None:
            encodings |= {(name, style): with_literal | one << 8 * layout.size for style, one in SHORT_ONES.items()}
        if slot.agpr_bit:
            encodings[name, "a"] = base.word | slot.agpr_bit
    return encodings


def locate_fields(disassemblies: dict[SlotValue, Disassembly], base: Disassembly) -> dict[int, OperandField]:
    """Map operand positions to fields. If slots overlap, an operand belongs to the first that changes it."""
    ignored = "vaddr" if "_gws_" in base.mnemonic else "gws_data"
    fields: dict[int, OperandField] = {}
    for (name, letter), disassembly in disassemblies.items():
        if letter not in ("s", "v") or name == ignored:
            continue
        for position, register in enumerate(map(parse_register, disassembly.operands)):
            if register is None:
                continue
            file, first, dwords = register
            previous = fields.get(position, OperandField(name, 0, ""))
            if first == PROBE_REGISTER and (file == "s") == (letter == "s") and previous.name == name:
                fields[position] = OperandField(name, dwords, previous.files + file)
    return fields


def infer_operand_shape(
    field: OperandField, position: int, slot: Slot, disassemblies: dict[str, Disassembly]
) -> OperandShape:
    """`disassemblies` maps each operand class that is valid in `slot` to its disassembly."""
    name, dwords, accepts = field
    texts = {letter: disassembly.text for letter, disassembly in disassemblies.items()}
    if slot.role in ("src", "soffset") and "s" in accepts:
        # llvm-mc accepts a VGPR as a lane mask. A real vector source also accepts constants.
        accepts = (accepts if "c" in texts else "s") + "".join(letter for letter in "clr" if letter in texts)
    if "s" in accepts:
        accepts += "".join(
            letter for letter, text in NAMED_REGISTERS.values() if is_register_accepted(letter, text, texts)
        )
    if "e" in accepts and dwords == 1 and "x" not in disassemblies:
        accepts += "L"
    if slot.agpr_bit and "a" not in disassemblies:
        accepts += "V"
    if slot.agpr_bit and disassemblies["v"].mnemonic == "ds_read_b96_tr_b6":
        accepts += "u"
    if "v" in accepts and disassemblies["v"].operands[position].endswith(".l"):
        accepts += "h"
    return slot.role, name, dwords, accepts, infer_constant_type(texts) if "c" in accepts else ""


def is_register_accepted(letter: str, register: str, texts: dict[str, str]) -> bool:
    if letter == "n":
        return letter in texts  # A null `soffset` may not be printed.
    return register in texts.get(letter, "")


def infer_constant_type(texts: dict[str, str]) -> str:
    """Infer the operand's type from how llvm-mc prints 1/2pi and the literal."""
    if "0x3118" in texts["f"]:
        return "i16"
    if "0.15915494309189532" in texts["f"]:
        return "f64" if "_f64" in texts["f"] else "i64"
    short_type = next((style for style in SHORT_ONES if "lit(" in texts.get(style, "")), None)
    if " 0x5678" in texts.get("l", ""):
        return short_type or "f16"
    return f"v2{short_type}" if short_type else "b32"


def assign_roles(shapes: list[OperandShape], layout: Format, base: Disassembly) -> Iterator[OperandShape]:
    """Yield `shapes` with the roles that depend on the opcode as well as on the field."""
    mnemonic = base.mnemonic
    source_count = 0
    for role, slot, dwords, accepts, style in shapes:
        if slot == "vdsty":
            yield from get_implicit_mask(mnemonic)
            mnemonic, source_count = base.text.split("::")[1].split()[0], 0
        if role == "src" or (role == "dst" and SOPK_READS.match(mnemonic)):
            role = f"src{source_count}"
            source_count += 1
        elif role == "data" and layout.encoding in ("smem", "mubuf"):
            if "_atomic_" in mnemonic and re.search(" glc| sc0|_RETURN", base.text):
                yield "dst", slot, dwords // 2 if "cmpswap" in mnemonic else dwords, accepts, "hidden"
            elif "_atomic_" not in mnemonic and "_store_" not in mnemonic:
                role = "dst"
        if role in LANE_MASKS and re.match(LANE_MASKS[role], mnemonic):
            accepts += "w"
        yield role, slot, dwords, accepts, style
    yield from get_implicit_mask(mnemonic)


def get_implicit_mask(mnemonic: str) -> Iterator[OperandShape]:
    if mnemonic == "v_dual_cndmask_b32":
        yield "src2", "vcc", 1, "sw", "hidden"
