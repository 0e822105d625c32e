"""Disassembly of a function, and the mnemonics that align it with assembly text and MIR."""

import re

from harness.amdgcn.code_object import CodeObject
from harness.amdgcn.decoder import DecodeError, get_decoder
from harness.amdgcn.printer import format_instruction

_ENCODING = re.compile(r"_(e32|e64|sdwa|dpp)$")


def disassemble_function(code: CodeObject, function: str) -> dict[int, str]:
    """Map each byte offset in `function` to its instruction text. Empty if `code` has no such symbol."""
    if (symbol := code.symbols.get(function)) is None:
        return {}
    decoder, listing, offset = get_decoder(code.target), {}, 0
    for encoding in decoder.split_instructions(code.read_bytes(symbol.offset, symbol.size)):
        try:
            listing[offset] = format_instruction(decoder.decode_instruction(encoding), code.target)
        except DecodeError:
            listing[offset] = f"unknown {encoding.hex()}"
        offset += len(encoding)
    return listing


def get_mnemonic(instruction: str) -> str:
    """Return the mnemonic of `instruction` without its encoding suffix, such as `_e32`."""
    return _ENCODING.sub("", instruction.partition(" ")[0])
