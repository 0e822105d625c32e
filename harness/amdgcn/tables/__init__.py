"""
How each target encodes its instructions.

Each Python module defines a generation's bit fields. Each JSON file lists a processor's opcodes and
the fields that they use, in either wave size; `scripts/generate_opcode_tables.py` writes them.
"""

import json
from functools import cache
from pathlib import Path
from typing import TypedDict

from harness.amdgcn.tables import gfx9, gfx11, gfx12
from harness.amdgcn.tables.layout import Generation
from harness.amdgcn.target import Target

GENERATIONS: dict[int, Generation] = {9: gfx9.GENERATION, 11: gfx11.GENERATION, 12: gfx12.GENERATION}

type OperandShape = tuple[str, str, int, str, str]
"""
The role, the slot's name, the dword count, the accepted operand classes, and the type of its constants.

The classes are `s` SGPRs, `e` EXEC, `m` M0, `n` NULL, `v` VGPRs, `a` AGPRs instead of VGPRs, `c` inline constants,
`l` a literal, `r` read-only sources. Further, `V` rejects AGPRs though the slot has a bit for them, `L` rejects
EXEC_HI, `u` needs no alignment, `h` is half a VGPR, and `w` is a lane mask, whose width is the wave size.
"""

type OpcodeShape = tuple[list[OperandShape], list[str], int, int]
"""The operands, the modifiers' keys, the required value of the reserved bits, and the `op_sel` entry count."""


class OpcodeTable(TypedDict):
    shapes: list[OpcodeShape]
    opcodes: dict[str, dict[str, tuple[str, int | None]]]
    """By format, then by its `key_mask` bits in hex: the printed mnemonic, and its shape if operands are decoded.
    VOPD has two mnemonics, with a space between."""
    hardware_registers: dict[str, str]
    messages: dict[str, str]  # Like `hardware_registers`, the symbolic names by decimal id.


def get_table_path(target: Target) -> Path:
    return Path(__file__).with_name(f"{target.processor}.json")


@cache
def load_table(target: Target) -> OpcodeTable:
    table: OpcodeTable = json.loads(get_table_path(target).read_bytes())
    return table
