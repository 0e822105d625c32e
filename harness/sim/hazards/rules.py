"""Each target's hazard rules. A rule applies where a producer's bit set overlaps a later consumer's."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from harness.amdgcn.target import Target
from harness.sim.hazards.footprint import (
    EXEC,
    M0,
    SCALARS,
    VCC,
    VECTORS,
    Footprint,
    get_register_bits,
    get_vgpr_half_bits,
)

type Selector = Callable[[Footprint], int]

RESOLVED = 64
"""A distance that satisfies every rule."""
INDIRECT_JUMPS = ("s_setpc_b64", "s_swappc_b64", "s_call_b64")
_LANE_ACCESSES = ("v_readlane_", "v_readfirstlane_", "v_writelane_")
_HARDWARE_REGISTER_ID = 0x3F
_VA_VDST_SHIFT = 12


def count_wait_states(footprint: Footprint) -> int:
    return 1 + (footprint.instruction.modifiers.get("simm16", 0) & 15 if footprint.mnemonic == "s_nop" else 0)


def _count_valus(footprint: Footprint) -> int:
    if footprint.mnemonic in INDIRECT_JUMPS:
        return RESOLVED
    return int(footprint.is_valu and footprint.mnemonic != "v_nop")


def _count_transcendental_delay(footprint: Footprint) -> int:
    """Six VALUs or two transcendentals cover the latency. Memory instructions wait for va_vdst implicitly."""
    instruction = footprint.instruction
    if footprint.mnemonic == "s_waitcnt_depctr":
        return 0 if instruction.modifiers.get("simm16", 0) >> _VA_VDST_SHIFT else RESOLVED
    if footprint.is_vector_memory or instruction.encoding == "ds" or footprint.mnemonic in INDIRECT_JUMPS:
        return RESOLVED
    return 3 if footprint.is_transcendental else int(footprint.is_valu)


class Rule(NamedTuple):
    description: str
    distances: dict[str, int]
    """The required distance, by processor."""
    produces: Selector
    consumes: Selector
    count_distance: Selector = count_wait_states
    unit: str = "wait states"


def _select_valu_writes(mask: int) -> Selector:
    return lambda footprint: footprint.writes & mask if footprint.is_valu else 0


def _select_valu_reads(footprint: Footprint) -> int:
    return footprint.reads if footprint.is_valu else 0


def _select_transcendental_writes(footprint: Footprint) -> int:
    return footprint.writes & VECTORS if footprint.is_transcendental else 0


def _select_roles(prefixes: tuple[str, ...], *roles: str) -> Selector:
    return lambda footprint: (
        get_register_bits(footprint.instruction, *roles) if footprint.mnemonic.startswith(prefixes) else 0
    )


def _select_implicit(prefixes: tuple[str, ...], bits: int) -> Selector:
    return lambda footprint: bits if footprint.mnemonic.startswith(prefixes) else 0


def _select_hardware_register(*prefixes: str) -> Selector:
    return lambda footprint: (
        1 << (footprint.instruction.modifiers.get("simm16", 0) & _HARDWARE_REGISTER_ID)
        if footprint.mnemonic.startswith(prefixes)
        else 0
    )


def _select_wide_store_data(has_sgpr_offset: bool) -> Selector:
    def select_data(footprint: Footprint) -> int:
        data = get_register_bits(footprint.instruction, "data") if footprint.is_vector_memory else 0
        if data.bit_count() <= 2:
            return 0
        return data if bool(get_register_bits(footprint.instruction, "soffset")) == has_sgpr_offset else 0

    return select_data


def _select_m0_read(footprint: Footprint) -> int:
    loads_lds = footprint.is_vector_memory and (
        "lds" in footprint.instruction.modifiers or "_lds_" in footprint.mnemonic
    )
    return M0 if loads_lds or footprint.mnemonic.startswith(("s_sendmsg", "s_movrel")) else 0


def _select_dot_conflicts(footprint: Footprint) -> int:
    """A dot product forwards only to the accumulator of another."""
    if footprint.mnemonic.startswith("v_dot"):
        return get_register_bits(footprint.instruction, "src0", "src1")
    if footprint.is_valu:
        return footprint.reads | footprint.writes
    return footprint.reads if footprint.is_vector_memory or footprint.instruction.encoding == "ds" else 0


def _for_gfx940(distance: int) -> dict[str, int]:
    return {"gfx942": distance, "gfx950": distance}


def _for_gfx9(distance: int) -> dict[str, int]:
    return {"gfx90a": distance} | _for_gfx940(distance)


_PERMLANE_SWAPS = ("v_permlane16_swap", "v_permlane32_swap")
_RULES = (
    Rule(
        "a VALU writes an SGPR that a vector memory instruction reads",
        _for_gfx9(5),
        _select_valu_writes(SCALARS),
        lambda footprint: footprint.reads if footprint.is_vector_memory else 0,
    ),
    Rule(
        "a VALU writes an SGPR that selects a lane",
        _for_gfx9(4),
        _select_valu_writes(SCALARS),
        _select_roles(("v_readlane_", "v_writelane_"), "src1"),
    ),
    Rule(
        "a VALU writes VCC before v_div_fmas",
        _for_gfx9(4),
        _select_valu_writes(VCC),
        _select_implicit(("v_div_fmas_",), VCC),
    ),
    Rule(
        "a VALU writes a VGPR that DPP reads",
        _for_gfx9(2),
        _select_valu_writes(VECTORS),
        lambda footprint: footprint.reads if footprint.is_dpp else 0,
    ),
    Rule(
        "a VALU writes EXEC before DPP",
        _for_gfx9(5),
        _select_valu_writes(EXEC),
        lambda footprint: EXEC if footprint.is_dpp else 0,
    ),
    Rule(
        "s_setreg writes a hardware register that is accessed again",
        _for_gfx9(2),
        _select_hardware_register("s_setreg_"),
        _select_hardware_register("s_setreg_", "s_getreg_"),
    ),
    Rule(
        "an SALU writes M0 before s_sendmsg, s_movrel or a load into LDS",
        _for_gfx9(1),
        lambda footprint: footprint.writes & M0 if footprint.instruction.encoding.startswith("sop") else 0,
        _select_m0_read,
    ),
    Rule(
        "a VALU overwrites the data of a store of over 64 bits",
        {"gfx90a": 1} | _for_gfx940(2),
        _select_wide_store_data(has_sgpr_offset=False),
        _select_valu_writes(VECTORS),
    ),
    Rule(
        "a VALU overwrites the data of a buffer store of over 64 bits with an SGPR offset",
        {"gfx950": 1},
        _select_wide_store_data(has_sgpr_offset=True),
        _select_valu_writes(VECTORS),
    ),
    Rule(
        "a dot product writes a VGPR that is used other than as the next one's accumulator",
        _for_gfx9(3),
        _select_roles(("v_dot",), "dst"),
        _select_dot_conflicts,
    ),
    Rule("a VALU writes an SGPR that a VALU reads", _for_gfx940(2), _select_valu_writes(SCALARS), _select_valu_reads),
    Rule(
        "a VALU writes a VGPR that v_readlane or v_readfirstlane reads",
        _for_gfx940(1),
        _select_valu_writes(VECTORS),
        _select_roles(("v_readlane_", "v_readfirstlane_"), "src0"),
    ),
    Rule(
        "a VALU writes EXEC before v_readlane, v_readfirstlane or v_writelane",
        _for_gfx940(4),
        _select_valu_writes(EXEC),
        _select_implicit(_LANE_ACCESSES, EXEC),
    ),
    Rule(
        "a transcendental writes a VGPR that another kind of VALU reads",
        _for_gfx940(1),
        _select_transcendental_writes,
        lambda footprint: 0 if footprint.is_transcendental else _select_valu_reads(footprint),
    ),
    Rule(
        "SDWA or op_sel writes part of a VGPR that a VALU reads",
        _for_gfx940(1),
        lambda footprint: footprint.writes & VECTORS if footprint.writes_subword else 0,
        _select_valu_reads,
    ),
    Rule(
        "a VALU writes a VGPR that v_permlane*_swap reads",
        {"gfx950": 2},
        _select_valu_writes(VECTORS),
        _select_roles(_PERMLANE_SWAPS, "dst", "src0"),
    ),
    Rule(
        "v_cmpx writes EXEC before v_permlane*_swap",
        {"gfx950": 4},
        _select_implicit(("v_cmpx_",), EXEC),
        _select_implicit(_PERMLANE_SWAPS, EXEC),
    ),
    Rule(
        "v_cmpx writes EXEC before v_permlane",
        {"gfx1100": 1, "gfx1201": 1},
        _select_implicit(("v_cmpx_",), EXEC),
        _select_implicit(("v_permlane",), EXEC),
        _count_valus,
        "VALUs other than v_nop",
    ),
    Rule(
        "a VALU reads a transcendental's result with no s_waitcnt_depctr for va_vdst 0",
        {"gfx1100": 6},
        # As in LLVM, the two 16-bit halves of a VGPR are separate registers.
        lambda footprint: get_vgpr_half_bits(footprint.instruction, "dst") if footprint.is_transcendental else 0,
        lambda footprint: get_vgpr_half_bits(footprint.instruction, "src0", "src1", "src2") if footprint.is_valu else 0,
        _count_transcendental_delay,
        "VALUs (a transcendental counts as 3)",
    ),
)


@cache
def get_rules(target: Target) -> tuple[tuple[Rule, int], ...]:
    """Returns each rule of `target` with its required distance."""
    return tuple((rule, rule.distances[target.processor]) for rule in _RULES if target.processor in rule.distances)
