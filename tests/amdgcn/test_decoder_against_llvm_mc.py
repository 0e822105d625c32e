"""Seeded random encodings of every opcode, compared with llvm-mc."""

import os
import random
import re
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

from harness.amdgcn.decoder import DecodeError, get_decoder
from harness.amdgcn.instruction import OperandKind, SpecialSgpr
from harness.amdgcn.printer import format_instruction
from harness.amdgcn.tables import GENERATIONS, get_table_path, load_table
from harness.amdgcn.tables.layout import make_mask
from harness.amdgcn.target import TARGETS, TRIPLE
from tests.support.llvm import LLVM22, needs_llvm22
from tests.support.objdump import get_llvm_options, normalize_text

pytestmark = needs_llvm22
parametrize_targets = pytest.mark.parametrize("target", TARGETS.values(), ids=TARGETS)

ROUNDS = int(os.environ.get("DECODER_ROUNDS", "1"))
"""Increase it after a change to the tables."""
EDGE_CODES = [*range(100, 130), 192, 193, 208, 209, *range(234, 249), *range(251, 256), 255, 255, 255, 256, 510, 511]
EDGE_LITERALS = [0, 1, 64, 65, 0xFFFFFFFF, 0xFFFFFFF0, 0xFFFFFFEF, 0xFFFF, 0xFFF0, 0x3C00, 0x3118, 0x10001, 0x13C00]
EDGE_LITERALS += [0x3F80, 0x3E22, 0x3F800000, 0x3E22F983, 0x3FF00000, 0x3FC45F30, 0xC0100000, 0x80000000]


def run_llvm_mc(text, option, target):
    """Lines that LLVM rejects are expected, so its exit status is not an error here."""
    command = [LLVM22 / "llvm-mc", f"-triple={TRIPLE}", *get_llvm_options(target), option]
    process = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    assert process.returncode >= 0, "llvm-mc crashed"
    return process.stdout


def disassemble_with_llvm(encodings, target):
    """Return the text of each encoding, or "" if LLVM rejects it."""
    blocks = "".join(f"[{' '.join(map(str, raw))}]\n[0x77 0x77 0x80 0xbf]\n" for raw in encodings)
    listings = run_llvm_mc(blocks, "-disassemble", target).split("\ts_nop 0x7777\n")[:-1]
    return [normalize_text(listing.strip()) for listing in listings]


def encode_instruction(word, layout, rng, target):
    literal = rng.choice(EDGE_LITERALS) if rng.random() < 0.5 else rng.getrandbits(32)
    code = word.to_bytes(layout.size, "little") + literal.to_bytes(4, "little")
    return get_decoder(target).split_instructions(code)[0]


def try_decode(raw, target):
    try:
        return get_decoder(target).decode_instruction(raw)
    except DecodeError:
        return None


def is_misprinted_by_llvm(instruction):
    """Whether LLVM 22's disassembler prints `instruction` incorrectly."""
    modifiers, result = instruction.modifiers, instruction.operands.get("dst")
    # In some opcodes it decodes DPP's lane pattern as an operand code, and may crash.
    if modifiers.get("dpp8") in range(128, 256):
        return True
    if instruction.mnemonic.startswith(("v_cvt_pk_fp8", "v_cvt_pk_bf8", "v_fma_mix")) and "dpp_ctrl" in modifiers:
        return modifiers["dpp_ctrl"] in range(128, 256)
    # It prints the operand code of a constant.
    if instruction.mnemonic.startswith("v_fmac") and instruction.syntax.suffix == "_e64_dpp":
        return instruction.operands["src1"].kind in (OperandKind.INTEGER, OperandKind.FLOAT)
    # It decodes these atomics with AGPRs only from gfx90a's table, which lacks the bit.
    if "sc1" in modifiers and instruction.mnemonic.endswith("_f64") and result and result.kind is OperandKind.AGPR:
        return True
    # It has no triples of trap registers.
    return bool(result) and result.kind is OperandKind.SGPR and result.dwords == 3 and result.value >= SpecialSgpr.TTMP0


def generate_random_walk(layout, start, rng, target):
    """Yield the steps of a random walk that mutates one field at a time, and continues from each valid encoding."""
    starts = (start | seed for seed in layout.seeds)
    word = next(
        candidate for candidate in starts if try_decode(encode_instruction(candidate, layout, rng, target), target)
    )
    raw = encode_instruction(word, layout, rng, target)
    yield raw, try_decode(raw, target)
    fields = [(field.mask, field.shift) for field in (*layout.slots.values(), *layout.modifiers)]
    for _ in range(ROUNDS):
        random_bit = rng.randrange(8 * layout.size)
        for mask, shift in [*rng.sample(fields, min(len(fields), 6)), (make_mask(random_bit), random_bit)]:
            mask &= ~(layout.mask | layout.key_mask)
            value = rng.getrandbits(96) if rng.random() < 0.6 else rng.choice(EDGE_CODES) << shift
            mutated_word = word & ~mask | value & mask
            if (
                mutated_word != word
                and len(raw := encode_instruction(mutated_word, layout, rng, target)) >= layout.size
            ):
                instruction = try_decode(raw, target)
                if not (instruction and is_misprinted_by_llvm(instruction)):
                    yield raw, instruction
                    word = mutated_word if instruction else word


def list_opcodes(target):
    """Yield each opcode's format, encoding, reserved bits and printed mnemonic."""
    table = load_table(target)
    for layout in GENERATIONS[target.generation].formats:
        if layout.encoding != "vopd" or target.wave_size == 32:
            for key, (printed, shape) in table["opcodes"][layout.name].items():
                reserved_bits = None if shape is None else table["shapes"][shape][2]
                yield layout, layout.match | int(key, 16), reserved_bits, printed.split()[0]


@cache
def generate_encodings(target):
    """Map random encodings to their instructions, or to None if the decoder rejects them."""
    rng, encodings, opaque = random.Random(target.name), {}, []
    for layout, word, reserved_bits, _ in list_opcodes(target):
        if reserved_bits is None:
            opaque += [encode_instruction(word | seed, layout, rng, target) for seed in layout.seeds]
        else:
            encodings.update(generate_random_walk(layout, word | reserved_bits, rng, target))
    # Where only the mnemonic is decoded, LLVM determines which field values are valid.
    valid = [raw for raw, text in zip(opaque, disassemble_with_llvm(opaque, target), strict=True) if text]
    return encodings | {raw: get_decoder(target).decode_instruction(raw) for raw in valid}


def find_text_mismatches(instructions, target):
    actual_texts = [format_instruction(instruction, target) for instruction in instructions.values()]
    compared = zip(instructions, actual_texts, disassemble_with_llvm(instructions, target), strict=True)
    return [(raw.hex(), text, llvm_text) for raw, text, llvm_text in compared if text != llvm_text]


@parametrize_targets
def test_every_opcode_text_matches_llvm_mc(target):
    accepted = {raw: instruction for raw, instruction in generate_encodings(target).items() if instruction}

    assert find_text_mismatches(accepted, target) == []
    assert {decoded.mnemonic + decoded.syntax.suffix for decoded in accepted.values()} >= {
        name for *_, name in list_opcodes(target)
    }


@parametrize_targets
def test_random_encoding_text_matches_llvm_mc(target):
    rng = random.Random(target.name)
    encodings = get_decoder(target).split_instructions(rng.randbytes(12_000 * ROUNDS))
    instructions = {
        raw: decoded for raw in encodings if (decoded := try_decode(raw, target)) and not is_misprinted_by_llvm(decoded)
    }
    # If only the mnemonic is decoded, the other fields are not checked.
    instructions = {raw: decoded for raw, decoded in instructions.items() if decoded.operands or decoded.halves}

    assert len(instructions) > 500
    assert find_text_mismatches(instructions, target) == []


def triggers_llvm_crash(raw, target):
    """llvm-mc 22 crashes on a reserved SDWA field, and on a literal code in a format without a literal."""
    with pytest.raises(DecodeError) as error:
        get_decoder(target).decode_instruction(raw)
    return re.search(r"(_sel|dst_unused) 0x. is reserved|code 255", str(error.value))


@parametrize_targets
def test_decoder_accepts_every_assembler_encoding(target):
    rejected = [
        raw
        for raw, decoded in generate_encodings(target).items()
        if not decoded and not triggers_llvm_crash(raw, target)
    ]
    texts = {text for text in disassemble_with_llvm(rejected, target) if text and "/*" not in text}
    # The assembler lets an instruction write to a read-only source, which names no register, and VOPD read
    # src_lds_direct, which no target with VOPD has.
    texts = {text for text in texts if not re.match(r"[sv]_\w+ src_|v_dual_.*src_lds_direct", text)}
    # It parses this opcode's 16-bit constants as literals, which DPP cannot encode.
    texts = {text for text in texts if not re.match(r"v_cndmask_b16_e64_dpp .*0x\w{4}", text)}
    listing = run_llvm_mc("\n".join(texts), "-show-encoding", target)
    assembled = re.findall(r"^\t(.*?)\s*; encoding: \[(.*)\]", listing, re.MULTILINE)
    emitted = {bytes(int(byte, 16) for byte in encoding.split(",")): text for text, encoding in assembled}

    assert len(emitted) > 250
    assert [(raw.hex(), text) for raw, text in emitted.items() if not try_decode(raw, target)] == []


@pytest.mark.parametrize("processor", ["gfx950", "gfx1201"])
def test_committed_table_matches_generator_output(processor, tmp_path):
    """Only the newest processor of each family is checked, since generating a table takes seconds."""
    script = Path(__file__).parents[2] / "scripts" / "generate_opcode_tables.py"
    subprocess.run([sys.executable, script, processor, "--output", tmp_path / "table.json"], check=True)
    assert (tmp_path / "table.json").read_text() == get_table_path(TARGETS[processor]).read_text()
