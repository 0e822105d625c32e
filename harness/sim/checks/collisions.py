"""
Detects a race between the lanes of one non-atomic store.

They race if they write different values to a byte, or if each writes an update of the value that it loaded from there.
All but one of the values are lost, as when a reduction clause is missing and one wave runs the whole loop.
"""

from harness.sim.checks.atomicity import ATOMIC, EXEMPT, NO_UPDATE, has_flag
from harness.sim.checks.ordering import count_passed_barriers, get_event
from harness.sim.checks.shadow_cells import FIRST_READ, LATER_READ, get_dword_shadow, get_scattered_shadow
from harness.sim.codegen.flow import Variable, emit_if, iterate_range, iterate_set_bits
from harness.sim.codegen.handler_builder import HandlerBuilder
from harness.sim.codegen.lanes import Chunk, Lane
from harness.sim.codegen.state import (
    DATA,
    LANE_OFFSETS,
    VALID_BITS,
    VGPR_BYTES,
    Access,
    AccessPattern,
    Group,
    StopReason,
)
from harness.sim.codegen.storage import Ref, extract_element, load_chunk
from harness.sim.codegen.values import U32, U64, Bool, select


def check_store(builder: HandlerBuilder) -> None:
    wave = builder.wave
    is_atomic = has_flag(builder.dispatch, builder.op.instruction_index, ATOMIC)
    with emit_if((wave.access_pattern != AccessPattern.CONTIGUOUS) & ~is_atomic):
        highest_end, unmatched_lanes = Variable(U32(0)), Variable(wave.shared)
        for lane_id in iterate_set_bits(wave.shared):
            arena_offset = Lane(lane_id).load(builder.locate_register(LANE_OFFSETS))
            # Offsets usually increase from lane to lane, and then no bytes can overlap.
            with emit_if((arena_offset < highest_end.value) & unmatched_lanes.value.get_bit(lane_id)):
                unmatched_lanes.value &= ~_compare_with_others(builder, Lane(lane_id), arena_offset)
            highest_end.value = highest_end.value.max(arena_offset + U32(builder.op.size))


def _compare_with_others(builder: HandlerBuilder, lane: Lane, arena_offset: U32) -> U64:
    """Returns the lanes that store to `arena_offset`. Undefined bits, such as padding, may differ."""
    size, matches = U32(builder.op.size), Variable(U64(0))
    stored_bits = select(size < 4, (U32(1) << size * 8) - 1, -1)
    for chunk in builder.iterate_chunks(builder.wave.shared):
        offsets = chunk.load(builder.locate_register(LANE_OFFSETS))
        same_offset = chunk.mask_inactive_lanes(offsets == arena_offset)
        overlap_mask = chunk.mask_inactive_lanes((offsets - arena_offset + size - 1 < size * 2 - 1) & ~same_offset)
        with emit_if(overlap_mask.any(), likely=False):
            for other_id in iterate_set_bits(U64(chunk.to_lane_mask(overlap_mask))):
                _compare_overlap(builder, lane, Lane(other_id), arena_offset)
        with emit_if(same_offset.any()):
            matches.value |= chunk.to_lane_mask(same_offset)
            for dword in iterate_range(U32(0), size + 3 >> 2):
                vgpr = builder.op.sources[0].vector + dword * VGPR_BYTES
                values, valid_bits = builder.locate_register(vgpr), builder.locate_register(vgpr, VALID_BITS)
                difference = (chunk.load(values) ^ lane.load(values)) & chunk.load(valid_bits) & lane.load(valid_bits)
                conflicting_lanes = chunk.to_lane_mask(same_offset & (difference & stored_bits != 0))
                with emit_if(conflicting_lanes != 0, likely=False):
                    other_lane = conflicting_lanes.count_trailing_zeros()
                    builder.emit_stop(
                        StopReason.COLLISION, lane=lane.first_lane, address=arena_offset, detail=other_lane
                    )
    is_checked = has_flag(builder.dispatch, builder.op.instruction_index, EXEMPT | NO_UPDATE)
    with emit_if((matches.value & (matches.value - 1) != 0) & ~is_checked):
        for chunk in builder.iterate_chunks(U64(1) << U64(lane.first_lane)):
            _check_update(builder, chunk, lane, stored_bits)
    return U64(matches.value)


def _load_stored_byte(builder: HandlerBuilder, lane: Lane, byte_index: U32, layer: int) -> U32:
    vgpr = builder.op.sources[0].vector + (byte_index >> 2) * VGPR_BYTES
    return (lane.load(builder.locate_register(vgpr, layer)) >> (byte_index & 3) * 8) & 0xFF


def _compare_overlap(builder: HandlerBuilder, lane: Lane, other_lane: Lane, arena_offset: U32) -> None:
    """Compares the bytes that two lanes both store. `arena_offset` is that of `lane`."""
    size, other_offset = U32(builder.op.size), other_lane.load(builder.locate_register(LANE_OFFSETS))
    for offset in iterate_range(arena_offset.max(other_offset), arena_offset.min(other_offset) + size):
        (value, valid_bits), (other_value, other_valid_bits) = (
            [_load_stored_byte(builder, source, offset - start, layer) for layer in (DATA, VALID_BITS)]
            for source, start in ((lane, arena_offset), (other_lane, other_offset))
        )
        with emit_if((value ^ other_value) & valid_bits & other_valid_bits != 0, likely=False):
            builder.emit_stop(StopReason.COLLISION, lane=lane.first_lane, address=offset, detail=other_lane.first_lane)


def _check_update(builder: HandlerBuilder, chunk: Chunk, lane: Lane, stored_bits: U32) -> None:
    """Stops if `lane`, the only active one of `chunk`, changes a value that its wave loaded since the last barrier."""
    wave, offsets = builder.wave, chunk.load(builder.locate_register(LANE_OFFSETS))
    changes_value = Variable(Bool(False))
    for dword in iterate_range(U32(0), U32(builder.op.size) + 3 >> 2):
        old_value = load_chunk(U32, builder.locate_memory((offsets & ~3) + dword * 4, DATA), chunk.mask)
        new_value = chunk.load(builder.locate_register(builder.op.sources[0].vector + dword * VGPR_BYTES))
        changes_value.value |= chunk.has_active_lane(((old_value >> (offsets & 3) * 8) ^ new_value) & stored_bits != 0)
    with emit_if(changes_value.value):
        is_split = get_dword_shadow(builder, chunk, offsets & ~3).are_split().any()
        shadow = get_scattered_shadow(builder, chunk, select(is_split, offsets, offsets & ~3), is_split)
        for field in (FIRST_READ, LATER_READ):
            event_id = extract_element(shadow.read_field(field), lane.first_lane - chunk.first_lane)
            event = get_event(builder.dispatch, event_id)
            with emit_if((event_id >= builder.dispatch.first_event) & (event.access == Access.LOAD)):
                is_same_wave = (event.group == Ref(Group, wave.group).id) & (U32(event.wave) == U32(wave.id))
                with emit_if(is_same_wave & (event.phase == count_passed_barriers(wave)), likely=False):
                    address = lane.load(builder.locate_register(LANE_OFFSETS))
                    builder.emit_stop(StopReason.LOST_UPDATE, lane=lane.first_lane, address=address, detail=event_id)
