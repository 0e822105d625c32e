"""DPP, swizzles and permutations, which select the source lane of each lane."""

import struct
from collections.abc import Callable

from harness.amdgcn.immediates import SwizzleMode
from harness.sim.codegen.state import EXEC, MAX_LANES, SCALAR_TEMP, SINK
from harness.sim.semantics import crosslane
from harness.sim.translate.lowering.emit import Emitter, SourceOperand, UnsupportedError, make_imm, make_reg

LanePattern = Callable[[int], int | None]
"""Maps a lane to its source lane, or to None."""

_SOURCE = struct.Struct("<IIQ")
_FIXED_PATTERNS: dict[int, LanePattern] = {
    0x130: lambda lane: lane + 1 if lane < 63 else None,  # wave_shl
    0x134: lambda lane: (lane + 1) % 64,  # wave_rol
    0x138: lambda lane: lane - 1 if lane else None,  # wave_shr
    0x13C: lambda lane: (lane - 1) % 64,  # wave_ror
    0x140: lambda lane: lane ^ 15,  # row_mirror
    0x141: lambda lane: lane ^ 7,  # row_half_mirror
    0x142: lambda lane: (lane & ~15) - 1 if lane >= 16 else None,  # row_bcast:15
    0x143: lambda lane: 31 if lane >= 32 else None,  # row_bcast:31
}


def _decode_quad_pattern(selectors: int) -> LanePattern:
    return lambda lane: lane & ~3 | selectors >> 2 * (lane & 3) & 3


def _decode_dpp_pattern(control: int) -> LanePattern:
    amount = control & 15
    patterns: dict[int, LanePattern] = {
        0x100: lambda lane: lane + amount if lane % 16 + amount < 16 else None,  # row_shl
        0x110: lambda lane: lane - amount if lane % 16 >= amount else None,  # row_shr
        0x120: lambda lane: lane & ~15 | (lane - amount) % 16,  # row_ror
        0x150: lambda lane: lane & ~15 | amount,  # row_newbcast, row_share
        0x160: lambda lane: lane ^ amount,  # row_xmask
    }
    if control < 0x100:
        return _decode_quad_pattern(control)
    pattern = patterns.get(control & ~15, _FIXED_PATTERNS.get(control))
    if pattern is None:
        raise UnsupportedError(f"the DPP control {control:#x}")
    return pattern


def _decode_swizzle_pattern(control: int) -> LanePattern:
    if control < SwizzleMode.QUAD:
        and_mask, or_mask, xor_mask = control & 31, control >> 5 & 31, control >> 10
        return lambda lane: lane & 32 | (lane & and_mask | or_mask) ^ xor_mask
    if control < SwizzleMode.ROTATE:
        return _decode_quad_pattern(control)
    fixed_bits = control & 31
    if control < SwizzleMode.FFT:
        amount = (control >> 5 & 31) * (-1 if control & 0x400 else 1)
        return lambda lane: lane & (32 | fixed_bits) | lane + amount & ~fixed_bits & 31
    return lambda lane: lane & (32 | fixed_bits) | int(f"{lane & 31:05b}"[::-1], 2) >> fixed_bits.bit_count()


def _emit_lane_map(emitter: Emitter, pattern: LanePattern) -> SourceOperand:
    lanes = bytes(crosslane.NO_LANE if (source := pattern(lane)) is None else source for lane in range(MAX_LANES))
    result = emitter.allocate_temp()
    emitter.emit_op(crosslane.load_lane_map, *map(SourceOperand._make, _SOURCE.iter_unpack(lanes)), destinations=result)
    return make_reg(result)


def _emit_permute(
    emitter: Emitter, source: SourceOperand, lanes: SourceOperand, fetch_inactive: bool, dwords: int = 1
) -> SourceOperand:
    """Reads `source` from `lanes`, and writes the mask of the lanes with a valid source to `SCALAR_TEMP`."""
    moved_value = make_reg(emitter.allocate_temp(dwords))
    readable_mask = make_imm((1 << emitter.target.wave_size) - 1) if fetch_inactive else make_reg(EXEC)
    for index in range(dwords):
        destination = (moved_value.get_dword(index).vector, SCALAR_TEMP)
        emitter.emit_op(crosslane.pull_lanes, source.get_dword(index), lanes, readable_mask, destinations=destination)
    return moved_value


def _restrict_mask(emitter: Emitter, enabled_lanes: int, zero_fills: bool) -> None:
    """Restricts the lane mask to the `enabled_lanes` that have a valid source, or to all with `zero_fills`."""
    lanes = make_reg(EXEC if zero_fills else SCALAR_TEMP)
    emitter.emit_op("s_and_b64", lanes, make_imm(enabled_lanes), destinations=(SCALAR_TEMP, SINK))
    emitter.mask = SCALAR_TEMP


def apply_dpp(emitter: Emitter, source: SourceOperand) -> SourceOperand:
    """Returns the permuted `source`, and restricts the emitter's mask to the lanes that DPP writes."""
    fetch_inactive = bool(emitter.take_modifier("fi"))
    if emitter.has_modifier("dpp8"):
        selectors = emitter.take_modifier("dpp8")
        lanes = _emit_lane_map(emitter, lambda lane: lane & ~7 | selectors >> 3 * (lane & 7) & 7)
        return _emit_permute(emitter, source, lanes, fetch_inactive)
    lanes = _emit_lane_map(emitter, _decode_dpp_pattern(emitter.take_modifier("dpp_ctrl")))
    moved_value = _emit_permute(emitter, source, lanes, fetch_inactive, emitter.operands["src0"].dwords)
    rows, banks = emitter.take_modifier("row_mask"), emitter.take_modifier("bank_mask")
    enabled_lanes = sum((rows >> lane // 16 & banks >> lane // 4 % 4 & 1) << lane for lane in range(MAX_LANES))
    _restrict_mask(emitter, enabled_lanes, bool(emitter.take_modifier("bound_ctrl")))
    return moved_value


def lower_permutation(emitter: Emitter) -> None:
    name, source = emitter.mnemonic, emitter.get_source("src0")
    if name.endswith("swap_b32"):
        _lower_swap(emitter, 16 if "16" in name else 32)
        return
    if name == "v_permlane64_b32":
        if emitter.target.wave_size == 64:
            moved_value = _emit_permute(
                emitter, source, _emit_lane_map(emitter, lambda lane: lane ^ 32), fetch_inactive=True
            )
            emitter.emit_op("v_mov_b32", moved_value, destinations=emitter.get_result("dst"))
        return
    other_row = 16 if name.startswith("v_permlanex") else 0
    if "_var_" in name:
        low = high = emitter.emit_value("v_mul_lo_u32", emitter.emit_bfe(emitter.get_source("src1"), 0, 4), 0x1111_1111)
    else:
        low, high = emitter.get_source("src1"), emitter.get_source("src2")
    lanes = emitter.emit_value("lane_in_row", low, high, other_row, emitter.get_source("lane"))
    moved_value = _emit_permute(emitter, source, lanes, emitter.take_bit("op_sel", 0))
    _restrict_mask(emitter, -1, emitter.take_bit("op_sel", 1))
    emitter.emit_op("v_mov_b32", moved_value, destinations=emitter.get_result("dst"))


def _lower_swap(emitter: Emitter, distance: int) -> None:
    """Swaps the upper lanes of `dst` with the lower lanes of `src0`, which are `distance` apart."""
    lanes, fetch_inactive = _emit_lane_map(emitter, lambda lane: lane ^ distance), bool(emitter.take_modifier("fi"))
    operands = map(emitter.get_source, ("src0", "dst"))
    source_value, dst_value = (_emit_permute(emitter, operand, lanes, fetch_inactive) for operand in operands)
    _restrict_mask(emitter, -1, bool(emitter.take_modifier("bound_ctrl")))
    upper_mask = make_imm(sum(bool(lane & distance) << lane for lane in range(MAX_LANES)))
    emitter.emit_op(
        "v_cndmask_b32", emitter.get_source("dst"), source_value, upper_mask, destinations=emitter.get_result("dst")
    )
    emitter.emit_op(
        "v_cndmask_b32", dst_value, emitter.get_source("src0"), upper_mask, destinations=emitter.get_result("src0")
    )


def lower_lane_exchange(emitter: Emitter) -> None:
    """Lowers the LDS instructions that move data between lanes and access no memory."""
    if emitter.mnemonic == "ds_swizzle_b32":
        data = emitter.get_source("address")
        lanes = _emit_lane_map(emitter, _decode_swizzle_pattern(emitter.take_modifier("offset")))
    else:
        address, target = emitter.get_source("address"), emitter.target
        if offset := emitter.take_modifier("offset"):
            address = emitter.emit_value("v_add_u32", address, offset)
        data, lanes = emitter.get_source("data"), emitter.emit_bfe(address, 2, target.permute_width.bit_length() - 1)
        if target.permute_width < target.wave_size:
            lanes = emitter.emit_value("v_and_or_b32", emitter.get_source("lane"), target.permute_width, lanes)
    if emitter.mnemonic == "ds_permute_b32":
        moved_value = make_reg(emitter.allocate_temp())
        emitter.emit_op(crosslane.push_lanes, data, lanes, destinations=moved_value.vector)
    else:
        moved_value = _emit_permute(emitter, data, lanes, fetch_inactive="_fi_" in emitter.mnemonic)
    emitter.emit_op("v_mov_b32", moved_value, destinations=emitter.get_result("dst"))
