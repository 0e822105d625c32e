"""
The race check's shadow memory.

Each dword has a shadow cell, as in TSan: the event ids of its last write and of two reads. The first narrower access
splits it into a shadow cell for each byte. Each of the three fields is stored in a separate layer of the arena.
"""

from dataclasses import dataclass

from harness.sim.codegen.flow import emit_if, iterate_range
from harness.sim.codegen.handler_builder import HandlerBuilder
from harness.sim.codegen.lanes import Chunk
from harness.sim.codegen.state import BYTE_SHADOW_BLOCK_SHIFT, DWORD_LAYER_COUNT, LAYERS, MEMORY_STRIDE
from harness.sim.codegen.storage import fill_memory, load_chunk, store
from harness.sim.codegen.values import U16, U32, U64, Bool, select

WRITE, FIRST_READ, LATER_READ = _FIELDS = range(3)
DWORD_SHADOW_LAYERS = range(len(LAYERS), DWORD_LAYER_COUNT)
_BYTE_SHADOW_STRIDE = 4 * MEMORY_STRIDE
_SPLIT = U32.max_value
"""The write field of a dword whose bytes have separate shadow cells."""


@dataclass(frozen=True)
class ShadowCells:
    """The shadow cells of one chunk's lanes."""

    chunk: Chunk
    arena_offset: U32
    """A vector with each lane's offset, or the first offset of a contiguous access."""
    address: U64
    field_stride: U64 | int
    """The distance in bytes from one field to the next."""

    def read_field(self, field: int) -> U32:
        """Returns the event ids in `field`, with 0 in inactive lanes."""
        return load_chunk(U32, self.address + self.field_stride * field, self.chunk.mask)

    def write_field(self, field: int, event_id: U32, lanes: Bool) -> None:
        store(self.address + self.field_stride * field, event_id, lanes)

    def are_split(self) -> Bool:
        return self.read_field(WRITE) == _SPLIT


def get_dword_shadow(builder: HandlerBuilder, chunk: Chunk, offset: U32) -> ShadowCells:
    return ShadowCells(chunk, offset, builder.locate_memory(offset, DWORD_SHADOW_LAYERS.start), MEMORY_STRIDE)


def get_scattered_shadow(builder: HandlerBuilder, chunk: Chunk, offset: U32, by_byte: Bool) -> ShadowCells:
    """Returns the shadow cells of the dwords at `arena_offset`. With `by_byte`, splits them and returns the bytes'."""
    with emit_if(by_byte):
        _split_dwords(builder, get_dword_shadow(builder, chunk, offset & ~3))
    address = select(by_byte, _locate_byte_shadow(builder, offset), get_dword_shadow(builder, chunk, offset).address)
    return ShadowCells(chunk, offset, address, select(by_byte, U64(_BYTE_SHADOW_STRIDE), MEMORY_STRIDE))


def find_unmapped_lanes(builder: HandlerBuilder, chunk: Chunk, arena_offsets: U32) -> U16:
    """Returns the lanes whose byte shadow has no host memory yet."""
    flags = builder.dispatch.mapped_byte_shadow + U64(arena_offsets >> BYTE_SHADOW_BLOCK_SHIFT) * 4
    return U16(chunk.mask_inactive_lanes(load_chunk(U32, flags, chunk.mask) == 0).to_bitmask())


def _locate_byte_shadow(builder: HandlerBuilder, offset: U32) -> U64:
    return builder.locate_memory(U64(offset) * 4, DWORD_SHADOW_LAYERS.stop)


def _split_dwords(builder: HandlerBuilder, dwords: ShadowCells) -> None:
    unsplit_lanes = dwords.chunk.mask_inactive_lanes(~dwords.are_split())
    with emit_if(unsplit_lanes.any()):
        for field in _FIELDS:
            event_ids = dwords.read_field(field)
            for byte in iterate_range(U32(0), 4):
                address = _locate_byte_shadow(builder, dwords.arena_offset + byte)
                store(address + _BYTE_SHADOW_STRIDE * field, event_ids, unsplit_lanes)
        dwords.write_field(WRITE, U32(_SPLIT), unsplit_lanes)


def start_group(builder: HandlerBuilder) -> None:
    for layer in DWORD_SHADOW_LAYERS:
        fill_memory(builder.locate_memory(builder.wave.lds_offset, layer), 0, builder.wave.lds_size + 3 & ~3)
