"""Compares the decoder and the printer with llvm-objdump."""

import re
import tempfile
from pathlib import Path

from harness.amdgcn.code_object import CodeObject
from harness.amdgcn.decoder import DecodeError, get_decoder
from harness.amdgcn.elf import SHF_EXECINSTR, Elf
from harness.amdgcn.printer import format_instruction
from tests.support.llvm import assemble_object, run_tool

_LINE = re.compile(r"^\t(.*?)\s*// ([0-9A-F]+): ((?:[0-9A-F]{8} ?)+)", re.MULTILINE)
_MNEMONIC_ONLY = re.compile(
    r"(?:v_mfma|v_smfmac|v_s?wmma|global_load_tr_|v_interp|l?ds_(?:param|direct)_load|exp|tbuffer_|image_)\w*"
)
_MISPLACED_BAR = re.compile(r"(, vcc(?:_lo)?)(\|)")
"""LLVM closes v_cndmask's `|src1|` only after the implied mask."""
_NOP = bytes.fromhex("000080bf")


def normalize_text(text):
    """Return LLVM's `text`, truncated to the mnemonic if the decoder does not decode its operands."""
    match = _MNEMONIC_ONLY.match(text)
    return match[0] if match else _MISPLACED_BAR.sub(r"\2\1", " ".join(text.split()))


def get_llvm_options(target):
    """Without real-true16, LLVM does not decode the high halves of registers."""
    features = [target.features, "+real-true16" if target.has_true16 else ""]
    return [f"--mcpu={target.processor}", f"--mattr={','.join(filter(None, features))}"]


def read_code_sections(elf):
    return [bytes(elf.get_contents(section)) for section in elf.sections if section.flags & SHF_EXECINSTR]


def find_mismatches(encodings, target):
    """
    Yield a message for each of `encodings` whose size or text differs from llvm-objdump's.

    Decoding is context-free, so each distinct encoding is disassembled once. The `s_nop` after it lets objdump
    resynchronise if it decodes a longer instruction.
    """
    decoder, code, starts = get_decoder(target), bytearray(), {}
    for raw in sorted(set(encodings)):
        starts[raw] = len(code)
        code += raw + bytes(-len(raw) % 4) + _NOP
    with tempfile.TemporaryDirectory() as directory:
        text, code_object = Path(directory, "text"), Path(directory, "code.o")
        text.write_bytes(code)
        code_object.write_bytes(assemble_object(f'.incbin "{text}"', target.processor))
        listing = run_tool(
            "llvm-objdump", "--disassemble", "--disassemble-zeroes", *get_llvm_options(target), code_object
        ).decode()
    expected = {
        int(address, 16): (normalize_text(text), 4 * len(dwords.split()))
        for text, address, dwords in _LINE.findall(listing)
    }
    for raw, start in starts.items():
        text, size = expected.get(start, ("nothing", 0))
        try:
            actual = format_instruction(decoder.decode_instruction(raw), target)
        except DecodeError as error:
            if not text.startswith(".long"):
                yield f"{error}; llvm-objdump prints '{text}'"
        else:
            if (actual, len(raw)) != (text, size):
                yield f"{raw.hex()} is '{actual}'; llvm-objdump prints '{text}', of {size} bytes"


def assert_agrees_with_objdump(code_object_bytes):
    """Check the size and text of every instruction, and return the instruction count."""
    target = CodeObject(code_object_bytes).target
    encodings = [
        raw
        for code in read_code_sections(Elf(code_object_bytes))
        for raw in get_decoder(target).split_instructions(code)
    ]
    assert encodings, "the code object has no instructions"
    mismatches = list(find_mismatches(encodings, target))
    assert not mismatches, "\n".join(mismatches)
    return len(encodings)
