"""Loads and stores, between registers and the arena offsets from `semantics.addressing`. They copy every layer."""

from ctypes import c_uint8

from harness.sim.codegen import state
from harness.sim.codegen.flow import emit_if, emit_if_else, iterate_range, iterate_set_bits
from harness.sim.codegen.handler_builder import HandlerBuilder
from harness.sim.codegen.lanes import Chunk, Lane
from harness.sim.codegen.opcodes import define_handler
from harness.sim.codegen.state import (
    DATA,
    ORIGIN,
    SCRATCH_ARENA,
    VALID_BITS,
    VGPR_BYTES,
    AccessPattern,
    Origin,
    StopReason,
)
from harness.sim.codegen.storage import load, load_chunk, store, view_array
from harness.sim.codegen.values import U8, U16, U32, U64, Int, select


def get_dword_stride(builder: HandlerBuilder, offset: U32) -> U32:
    """Returns the distance in bytes from `arena_offset` to the same lane's next dword."""
    return select(offset - SCRATCH_ARENA.start < len(SCRATCH_ARENA), U32(4) << U32(builder.wave.lane_shift), 4)


def _get_byte_offset(builder: HandlerBuilder, offset: U32, index: U32) -> U32:
    byte = (offset & 3) + index
    return (offset & ~3) + (byte >> 2) * get_dword_stride(builder, offset) + (byte & 3)


def get_loaded_origin(builder: HandlerBuilder, offset: U32, stored_origin: U32) -> U32:
    """Returns `stored_origin`, or this instruction as the origin if the memory was never written."""
    non_lds_origin = select(offset < SCRATCH_ARENA.stop, U32(Origin.PRIVATE), Origin.GLOBAL)
    space = select(offset < state.LDS_ARENA.stop, U32(Origin.LDS), non_lds_origin)
    return select(stored_origin != 0, stored_origin, space << state.ORIGIN_SHIFT | builder.op.instruction_index)


def _move_dwords(builder: HandlerBuilder, chunk: Chunk, register: U32, offset: U32, loading: bool) -> None:
    """`arena_offset` is a vector with each lane's offset, or the first offset of a contiguous access."""

    def move_layer(layer: int) -> U32:
        memory, vgpr = builder.locate_memory(offset, layer), builder.locate_register(register, layer)
        if not loading:
            data = chunk.load(vgpr)
            store(memory, data, chunk.mask)
            return data
        data = load_chunk(U32, memory, chunk.mask)
        chunk.store(vgpr, get_loaded_origin(builder, offset, data) if layer == ORIGIN else data)
        return data

    move_layer(DATA)
    if builder.track_definedness:
        valid_bits = move_layer(VALID_BITS)
        with emit_if(chunk.has_active_lane(valid_bits != -1)):
            if loading:
                _stop_if_partly_defined(builder, chunk, valid_bits)
            move_layer(ORIGIN)


def _stop_if_partly_defined(builder: HandlerBuilder, chunk: Chunk, valid_bits: U32) -> None:
    with emit_if((builder.op.size == 4) & (builder.wave.shared != 0)):
        is_candidate = view_array(c_uint8, builder.dispatch.cmpxchg_candidates)[builder.op.instruction_index] != 0
        with emit_if(is_candidate & chunk.has_active_lane((valid_bits != 0) & (valid_bits != -1)), likely=False):
            builder.emit_stop(StopReason.PARTLY_DEFINED)


def _move_byte(builder: HandlerBuilder, register: U32, offset: U32, loading: bool) -> None:
    def move_layer(value_type: type[Int], layer: int, alignment: int) -> Int:
        memory = builder.locate_memory(offset & -alignment, layer)
        vgpr = builder.locate_register(register & -alignment, layer)
        data = load(value_type, memory if loading else vgpr)
        if loading:
            store(vgpr, get_loaded_origin(builder, offset, U32(data)) if layer == ORIGIN else data)
        else:
            store(memory, data)
        return data

    move_layer(U8, DATA, 1)
    if builder.track_definedness:
        with emit_if(move_layer(U8, VALID_BITS, 1) != -1):
            move_layer(U32, ORIGIN, 4)


def _transfer_lanes(builder: HandlerBuilder, register: U32, loading: bool) -> None:
    wave, size = builder.wave, U32(builder.op.size)
    lanes, access_pattern, first_offset = wave.located, wave.access_pattern, wave.first_offset
    with emit_if_else(access_pattern == AccessPattern.CONTIGUOUS, likely=True) as (contiguous_branch, scattered_branch):
        with contiguous_branch, emit_if(lanes != 0):
            for dword in iterate_range(U32(0), size >> 2):
                start = first_offset + (dword << wave.lane_shift + 2)
                for chunk in builder.iterate_chunks(lanes):
                    _move_dwords(builder, chunk, register + dword * VGPR_BYTES, start + chunk.first_lane * 4, loading)
        with scattered_branch, emit_if_else(access_pattern == AccessPattern.DWORDS) as (dword_path, byte_path):
            with dword_path:
                for chunk in builder.iterate_chunks(lanes):
                    offsets = chunk.load(builder.locate_register(state.LANE_OFFSETS))
                    stride = get_dword_stride(builder, offsets)
                    for dword in iterate_range(U32(0), size >> 2):
                        _move_dwords(builder, chunk, register + dword * VGPR_BYTES, offsets + stride * dword, loading)
            with byte_path:
                for lane in iterate_set_bits(lanes):
                    offset = Lane(lane).load(builder.locate_register(state.LANE_OFFSETS))
                    for index in iterate_range(U32(0), size):
                        byte = register + (index >> 2) * VGPR_BYTES + lane * 4 + (index & 3)
                        _move_byte(builder, byte, _get_byte_offset(builder, offset, index), loading)


def clear_dropped_lanes(builder: HandlerBuilder) -> None:
    """Writes 0 to the lanes that a buffer's range check excluded."""
    dropped_lanes: U64 = builder.mask & ~builder.wave.located
    with emit_if(dropped_lanes != 0, likely=False):
        for dword in iterate_range(U32(0), U32(builder.op.size) + 3 >> 2):
            for chunk in builder.iterate_chunks(dropped_lanes):
                builder.write_lanes(builder.op.results[0] + dword * VGPR_BYTES, chunk, U32(0).splat())


def make_undefined_value(builder: HandlerBuilder) -> U32:
    """Returns a 0 whose bits are all undefined, with the current instruction as their origin."""
    origin = builder.op.instruction_index | Origin.INDEX.tag
    return builder.attach_shadow(U32(0), lambda: U32(0), lambda: origin)


@define_handler
def write_undefined(builder: HandlerBuilder) -> None:
    for chunk in builder.iterate_chunks(builder.mask):
        builder.write_lanes(builder.op.results[0], chunk, make_undefined_value(builder).splat())
    builder.emit_next()


@define_handler
def load_lanes(builder: HandlerBuilder) -> None:
    """A load of less than a dword preserves the register's other bytes."""
    clear_dropped_lanes(builder)
    _transfer_lanes(builder, builder.op.results[0], loading=True)
    builder.emit_next()


@define_handler
def store_lanes(builder: HandlerBuilder) -> None:
    _transfer_lanes(builder, builder.op.sources[0].vector, loading=False)
    builder.emit_next()


@define_handler
def load_scalars(builder: HandlerBuilder) -> None:
    result, located_lanes = builder.op.results[0], U16(builder.wave.located)
    dropped_lanes = U16((U32(1) << (U32(builder.op.size) >> 2)) - 1) & ~located_lanes
    with emit_if(dropped_lanes != 0, likely=False):
        builder.write_lanes(result, Chunk(U32(0), dropped_lanes), U32(0).splat())
    _move_dwords(builder, Chunk(U32(0), located_lanes), result, builder.wave.first_offset, loading=True)
    builder.emit_next()
