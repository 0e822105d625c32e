"""
Bounds-checks the lanes of one access, and converts their addresses to arena offsets.

It stores the offsets in `LANE_OFFSETS` and describes the access in the wave, for the following micro-ops.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ctypes import sizeof

from harness.sim.codegen import state
from harness.sim.codegen.flow import Variable, emit_if, emit_loop
from harness.sim.codegen.handler_builder import HandlerBuilder
from harness.sim.codegen.lanes import Lane
from harness.sim.codegen.state import VGPR_BYTES, Access, AccessPattern, MemoryRegion, Space, StopReason, UseKind
from harness.sim.codegen.storage import Ref, prefetch_address, reduce_max, store
from harness.sim.codegen.values import U32, U64, Int, select

Addresses = Callable[[Lane], Int]
_CACHE_LINE, _PREFETCH_DISTANCE = 64, 3


class Locator:
    """Resolves the lanes of one access, one allocation at a time."""

    def __init__(self, builder: HandlerBuilder, lanes: U64) -> None:
        self.builder, self.lanes, self.size = builder, lanes, U32(builder.op.size)
        self._unresolved = Variable(lanes)
        wave = builder.wave
        wave.located, wave.shared, wave.spaces, wave.access_pattern = lanes, 0, 0, AccessPattern.CONTIGUOUS

    @contextmanager
    def iterate_unresolved(self) -> Iterator[Lane]:
        """Emits a loop that yields the first unresolved lane, until there is none."""
        with emit_loop() as loop:
            loop.break_if(self._unresolved.value == 0)
            with self.builder.open_scope():
                yield Lane(U32(self._unresolved.value.count_trailing_zeros()))

    def _resolve_lanes(
        self,
        first_lane: Lane,
        space: Space,
        addresses: Addresses,
        shift: Int,
        capacity: Int,
        get_arena_offset: Callable[[U32, Lane], U32],
        start: U64 | int = 0,
    ) -> None:
        """
        Resolves the lanes whose bytes are within `capacity`, at their address plus `shift`, in the width of `shift`.

        The wave stops unless `first_lane` is among them. The fault's address is that offset plus `start`.
        """
        builder, wave, size = self.builder, self.builder.wave, self.size
        address = builder.require_defined(addresses(first_lane), UseKind.ADDRESS, first_lane)
        offset_count = _count_valid_offsets(U64(capacity), size)
        first_offset = U64(type(shift)(address) + shift)
        with emit_if(first_offset >= offset_count, likely=False):
            fault_address = first_offset + start
            builder.emit_stop(StopReason.OUT_OF_BOUNDS, lane=first_lane.first_lane, address=fault_address, detail=space)
        # Lanes are compared in 32 bits, which is twice as fast. One with another upper half needs a later iteration.
        is_wide = isinstance(shift, U64)
        window_start, span = (
            _get_valid_window(U32(address), first_offset, offset_count) if is_wide else (-shift, offset_count)
        )
        base = get_arena_offset(first_offset.low, first_lane) - first_lane.first_lane * 4
        resolved_lanes = Variable(U64(0))
        scatter_bits = Variable(U32(0).splat())  # The bits in which an offset differs from a contiguous access's.
        max_offset = Variable(U32(0).splat())
        for chunk in builder.iterate_chunks(self._unresolved.value):
            lane_addresses = builder.require_defined(addresses(chunk), UseKind.ADDRESS, chunk)
            low = lane_addresses.low if isinstance(lane_addresses, U64) else U32(lane_addresses)
            window_lanes = chunk.mask_inactive_lanes(low - U32(window_start) < U32(span))
            if isinstance(lane_addresses, U64):
                window_lanes &= lane_addresses.high == U64(address).high
            offset = low + U32(shift)
            arena_offset = get_arena_offset(offset, chunk)
            store(builder.locate_register(state.LANE_OFFSETS) + chunk.offset, arena_offset, window_lanes)
            resolved_lanes.value |= chunk.to_lane_mask(window_lanes)
            scatter_bits.value |= select(window_lanes, arena_offset - chunk.lane_ids * 4 ^ base, 0)
            max_offset.value = max_offset.value.max(select(window_lanes, offset, 0))
        self._unresolved.value &= ~resolved_lanes.value
        is_contiguous = ~(scatter_bits.value != 0).any() & (resolved_lanes.value == self.lanes)
        if space is Space.PRIVATE:
            _update_high_water_mark(builder, reduce_max(max_offset.value) + size)
        else:
            is_contiguous &= size == 4
            wave.shared |= resolved_lanes.value
        is_dword_aligned = ~((scatter_bits.value | base | size) & 3 != 0).any()
        aligned_pattern = select(is_contiguous, U32(AccessPattern.CONTIGUOUS), AccessPattern.DWORDS)
        wave.access_pattern = wave.access_pattern.max(select(is_dword_aligned, aligned_pattern, AccessPattern.BYTES))
        if space is Space.GLOBAL:
            _prefetch_ahead(builder, base)
        wave.first_offset = base
        wave.spaces |= space

    def resolve_global(self, first_lane: Lane, addresses: Addresses, offset: U64) -> None:
        builder = self.builder
        address = U64(builder.require_defined(addresses(first_lane), UseKind.ADDRESS, first_lane)) + offset
        region = find_region(builder, address)
        start, base = region.start, region.arena_offset
        is_write = builder.op.access >= Access.STORE
        with emit_if(is_write & (region.writable == 0) & (address - start < region.size), likely=False):
            builder.emit_stop(StopReason.READ_ONLY, lane=first_lane.first_lane, address=address, detail=Space.GLOBAL)
        shift = offset - start
        self._resolve_lanes(
            first_lane, Space.GLOBAL, addresses, shift, region.size, lambda delta, _: base + delta, start
        )

    def resolve_lds(self, first_lane: Lane, addresses: Addresses, shift: Int) -> None:
        base = self.builder.wave.lds_offset
        self._resolve_lanes(
            first_lane, Space.LDS, addresses, shift, self.builder.wave.lds_size, lambda delta, _: base + delta
        )

    def resolve_private(self, first_lane: Lane, addresses: Addresses, shift: Int) -> None:
        wave = self.builder.wave
        base, lane_shift = wave.scratch_offset, wave.lane_shift

        def swizzle_offset(offset: U32, lanes: Lane) -> U32:
            return U32(base + ((offset & ~3) << lane_shift) + lanes.lane_ids * 4 + (offset & 3))

        self._resolve_lanes(first_lane, Space.PRIVATE, addresses, shift, wave.private_size, swizzle_offset)

    def resolve_uniform_private(self, offset: U32) -> None:
        """Fast path for a spill, in which all lanes use one `offset`. Falls through unless it is aligned and valid."""
        builder, wave, size = self.builder, self.builder.wave, self.size
        end = U64(offset) + U64(size)
        is_transfer = (builder.op.access != Access.ATOMIC) & (self.lanes != 0)  # An atomic needs per-lane offsets.
        with emit_if(((offset | size) & 3 == 0) & (end <= U64(wave.private_size)) & is_transfer, likely=True):
            wave.first_offset, wave.spaces = wave.scratch_offset + (offset << wave.lane_shift), Space.PRIVATE
            _update_high_water_mark(builder, U32(end))
            builder.emit_next()


def _prefetch_ahead(builder: HandlerBuilder, base: U32) -> None:
    """A wave's stride through a buffer is larger than the host's hardware prefetcher detects."""
    prefetch_target = builder.locate_memory(base + (base - builder.wave.first_offset) * _PREFETCH_DISTANCE)
    for line in range(0, VGPR_BYTES, _CACHE_LINE):
        prefetch_address(prefetch_target + line)


def _count_valid_offsets(capacity: U64, size: U32) -> U64:
    """Returns the number of offsets at which `size` bytes fit in `capacity`."""
    return select(capacity >= U64(size), capacity - U64(size) + 1, 0)


def _get_valid_window(low: U32, offset: U64, offset_count: U64) -> tuple[U64, U64]:
    """Returns the first lower half and the count of the valid addresses with the same upper half as `offset`'s."""
    lower_margin = offset.min(U64(low))
    return U64(low) - lower_margin, lower_margin + (offset_count - offset).min((1 << 32) - U64(low))


def _update_high_water_mark(builder: HandlerBuilder, end: U32) -> None:
    wave = builder.wave
    with emit_if(end > wave.stack_high_water_mark, likely=False):
        wave.stack_high_water_mark, wave.stack_peak = end, wave.stack_peak.max(end)


def find_region(builder: HandlerBuilder, address: U64) -> Ref:
    """Returns the last region that starts at or below `address`. The table starts with an empty region at 0."""
    region, span = Variable(builder.dispatch.regions), Variable(builder.dispatch.region_count)
    with emit_loop() as loop:
        loop.break_if(span.value <= 1)
        half = span.value >> 1
        middle = region.value + half * sizeof(MemoryRegion)
        region.value = select(Ref(MemoryRegion, middle).start <= address, middle, region.value)
        span.value -= half
    return Ref(MemoryRegion, region.value)
