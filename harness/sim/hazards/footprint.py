"""The properties of an instruction that hazard rules test. Register sets are bit sets of register indices."""

import re
from typing import NamedTuple

from harness.amdgcn.instruction import OP_SEL_BITS, VECTOR_MEMORY_ENCODINGS, MCInst, SpecialSgpr
from harness.sim.codegen.state import FIRST_VGPR
from harness.sim.translate.lowering.emit import get_halves, get_indices

SCALARS = (1 << FIRST_VGPR) - 1
VECTORS = ~SCALARS
VCC, EXEC, M0 = 3 << SpecialSgpr.VCC, 3 << SpecialSgpr.EXEC, 1 << SpecialSgpr.M0
_TRANSCENDENTAL = re.compile(r"v_(exp|log|rcp|rsq|sqrt|sin|cos)_")
_SDWA_DWORD = 6
_HIGH_HALF_SHIFT = 256  # The VGPR count, so that high halves follow every low half.


class Footprint(NamedTuple):
    instruction: MCInst
    mnemonic: str
    reads: int
    writes: int
    is_valu: bool
    is_vector_memory: bool
    is_transcendental: bool
    is_dpp: bool
    writes_subword: bool


def get_register_bits(instruction: MCInst, *roles: str) -> int:
    bits = 0
    for half in get_halves(instruction):
        for role in roles:
            if role in half.operands:
                span = get_indices(half.operands[role])
                bits |= (1 << span.stop) - (1 << span.start)
    return bits


def get_vgpr_half_bits(instruction: MCInst, *roles: str) -> int:
    """Returns a bit for each 16-bit half of the VGPRs in `roles`."""
    bits = 0
    for role in roles:
        low_bits = get_register_bits(instruction, role) & VECTORS
        high_bits = low_bits << _HIGH_HALF_SHIFT
        if low_bits and role in instruction.syntax.half_registers:
            bits |= high_bits if instruction.modifiers.get("op_sel", 0) >> OP_SEL_BITS[role] & 1 else low_bits
        else:
            bits |= low_bits | high_bits
    return bits


def build_footprint(instruction: MCInst) -> Footprint:
    mnemonic, modifiers = instruction.mnemonic, instruction.modifiers
    reads = get_register_bits(instruction, "src0", "src1", "src2", "data", "data1", "address", "base", "soffset")
    writes = get_register_bits(instruction, "dst", "carry")
    if mnemonic.startswith("v_cmpx_"):
        writes |= EXEC
    elif mnemonic.startswith("v_div_fmas_"):
        reads |= VCC
    elif mnemonic.startswith("v_") and "_swap_" in mnemonic:
        reads = writes = reads | writes
    elif mnemonic.startswith(("v_mac_", "v_fmac_", "v_pk_fmac_", "v_dot2c_", "v_dot4c_", "v_dot8c_")):
        reads |= writes
    writes_high_half = instruction.encoding == "vop3" and bool(modifiers.get("op_sel", 0) >> OP_SEL_BITS["dst"] & 1)
    return Footprint(
        instruction,
        mnemonic,
        reads,
        writes,
        is_valu=mnemonic.startswith("v_"),
        is_vector_memory=instruction.encoding in VECTOR_MEMORY_ENCODINGS,
        is_transcendental=bool(_TRANSCENDENTAL.match(mnemonic)),
        is_dpp="dpp_ctrl" in modifiers,
        writes_subword=writes_high_half or modifiers.get("dst_sel", _SDWA_DWORD) != _SDWA_DWORD,
    )
