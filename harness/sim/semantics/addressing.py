"""The first micro-op of every memory instruction: computes each lane's address, for `semantics.locator` to check."""

from collections.abc import Callable

from harness.sim.codegen import state
from harness.sim.codegen.flow import Variable, emit_if, emit_if_else
from harness.sim.codegen.handler_builder import HandlerBuilder
from harness.sim.codegen.lanes import Lane
from harness.sim.codegen.opcodes import define_handler
from harness.sim.codegen.state import FLAT_SCRATCH, ZERO_VGPRS, AccessPattern, ModelLimit, Space, StopReason, UseKind
from harness.sim.codegen.storage import store
from harness.sim.codegen.values import U32, U64, Bool, get_lane_indices, select
from harness.sim.semantics.locator import Locator, find_region

# In a buffer resource's first 64 bits: the base address, the stride, and whether the lanes' dwords alternate.
_BASE_BITS, _STRIDE_BITS = 48, 14
SWIZZLE_ENABLE = 1 << 63
ADD_LANE_ID = 1 << 23
"""A bit of the resource's last dword. The dword before it is the buffer's size."""


def _is_uniform(builder: HandlerBuilder, lanes: U64, addresses: Callable[[Lane], U64], first_address: U64) -> Bool:
    has_difference = Variable(Bool(False))
    for chunk in builder.iterate_chunks(lanes):
        lane_addresses = builder.require_defined(addresses(chunk), UseKind.ADDRESS, chunk)
        difference = (lane_addresses.low ^ first_address.low) | (lane_addresses.high ^ first_address.high)
        has_difference.value |= chunk.has_active_lane(difference != 0)
    return ~has_difference.value


def _get_stack_offset(builder: HandlerBuilder, lane: Lane, base: U64) -> U32:
    """Converts `base`, a wave's address in scratch memory, to a per-lane offset."""
    wave = builder.wave
    distance = builder.require_defined(base, UseKind.ADDRESS) - wave.scratch_address
    with emit_if((distance.high != 0) | (distance.low & (U32(4) << wave.lane_shift) - 1 != 0), likely=False):
        builder.emit_stop(StopReason.BAD_SCRATCH_BASE, lane=lane.first_lane, address=base, detail=Space.PRIVATE)
    return U32(distance.low >> wave.lane_shift)


def _get_immediate(builder: HandlerBuilder) -> U64:
    return U64(builder.op.immediate)


@define_handler
def locate_global(builder: HandlerBuilder) -> None:
    """Source 0 is a 64-bit address."""
    locator, addresses = Locator(builder, builder.mask), builder.make_reader(0, U64)
    with locator.iterate_unresolved() as lane:
        locator.resolve_global(lane, addresses, _get_immediate(builder))
    builder.emit_next()


@define_handler
def locate_global_offset(builder: HandlerBuilder) -> None:
    """Source 0 is an unsigned offset from the scalar address in source 1."""
    locator, offsets, base = Locator(builder, builder.mask), builder.make_reader(0, U32), builder.read_scalar(1, U64)
    with locator.iterate_unresolved() as lane:
        locator.resolve_global(lane, offsets, builder.require_defined(base, UseKind.ADDRESS) + _get_immediate(builder))
    builder.emit_next()


@define_handler
def locate_lds(builder: HandlerBuilder) -> None:
    locator = Locator(builder, builder.mask)
    offsets, immediate = builder.make_reader(0, U32), _get_immediate(builder).low
    with locator.iterate_unresolved() as lane:
        locator.resolve_lds(lane, offsets, immediate)
    builder.emit_next()


@define_handler
def locate_flat(builder: HandlerBuilder) -> None:
    """The address selects the aperture before the immediate offset is added."""
    locator, addresses, immediate = Locator(builder, builder.mask), builder.make_reader(0, U64), _get_immediate(builder)
    with locator.iterate_unresolved() as lane:
        address = builder.require_defined(addresses(lane), UseKind.ADDRESS, lane)
        aperture = address.high
        with emit_if_else(aperture == state.PRIVATE_APERTURE >> 32) as (private_branch, non_private_branch):
            with private_branch, builder.open_scope():
                stack_offset = _get_stack_offset(builder, lane, builder.read_register(U64, FLAT_SCRATCH))
                shift = U64(stack_offset) + immediate - state.PRIVATE_APERTURE
                with emit_if(((address + shift).high == 0) & _is_uniform(builder, locator.lanes, addresses, address)):
                    locator.resolve_uniform_private((address + shift).low)
                locator.resolve_private(lane, addresses, shift)
            with non_private_branch, emit_if_else(aperture == state.SHARED_APERTURE >> 32) as (lds_path, global_branch):
                with lds_path, builder.open_scope():
                    locator.resolve_lds(lane, addresses, immediate - state.SHARED_APERTURE)
                with global_branch:
                    locator.resolve_global(lane, addresses, immediate)
    builder.emit_next()


def _locate_private(builder: HandlerBuilder, offsets: Callable[[Lane], U32], base: U64, shift: U32) -> None:
    locator = Locator(builder, builder.mask)
    with locator.iterate_unresolved() as lane:
        start = _get_stack_offset(builder, lane, base) + builder.require_defined(shift, UseKind.ADDRESS)
        with emit_if(builder.op.sources[0].vector == ZERO_VGPRS):
            locator.resolve_uniform_private(start)
        locator.resolve_private(lane, offsets, start)
    builder.emit_next()


def _locate_scratch(builder: HandlerBuilder) -> None:
    shift = builder.read_scalar(1, U32) + _get_immediate(builder).low
    _locate_private(builder, builder.make_reader(0, U32), builder.read_register(U64, FLAT_SCRATCH), shift)


@define_handler
def locate_scratch(builder: HandlerBuilder) -> None:
    """Source 0 and the scalar source 1 are both per-lane byte offsets."""
    _locate_scratch(builder)


@define_handler
def locate_unsigned_scratch(builder: HandlerBuilder) -> None:
    """`locate_scratch` before gfx12, where the VGPR offset is unsigned, so adding to a negative one does not wrap."""
    offsets = builder.make_reader(0, U32)
    for chunk in builder.iterate_chunks(builder.mask):
        offset = builder.require_defined(offsets(chunk), UseKind.ADDRESS, chunk)
        negative_lanes = chunk.to_lane_mask(offset.get_bit(31)) & builder.mask
        with emit_if(negative_lanes != 0, likely=False):
            lane = Lane(U32(negative_lanes.count_trailing_zeros()))
            address = U64(lane.load(builder.locate_register(builder.op.sources[0].vector)))
            builder.emit_stop(StopReason.NEGATIVE_SCRATCH_OFFSET, lane=lane.first_lane, address=address)
    _locate_scratch(builder)


@define_handler
def locate_buffer(builder: HandlerBuilder) -> None:
    """The sources are the offset, the resource's first half, the scalar offset and the index."""
    offsets, resource, immediate = builder.make_reader(0, U32), builder.read_scalar(1, U64), _get_immediate(builder).low
    limits = builder.read_register(U64, builder.op.sources[1].scalar + 8)
    base = resource.extract_bits(0, _BASE_BITS) + U64(builder.read_scalar(2, U32))
    with emit_if(builder.mask == 0):
        Locator(builder, builder.mask)  # Describes an access with no lanes, whose resource may be undefined.
        builder.emit_next()
    builder.require_defined(base | resource | limits, UseKind.ADDRESS)
    base, resource, limits = base.without_shadow, resource.without_shadow, limits.without_shadow
    is_swizzled, adds_lane_id = resource & SWIZZLE_ENABLE != 0, limits.high & ADD_LANE_ID != 0
    stride = resource.extract_bits(_BASE_BITS, _STRIDE_BITS)
    has_index = builder.op.sources[3].vector != ZERO_VGPRS
    with emit_if(is_swizzled & adds_lane_id & (stride == 0) & ~has_index, likely=True), builder.open_scope():
        _locate_private(builder, offsets, base, immediate)
    with emit_if(is_swizzled | adds_lane_id):
        builder.emit_stop(StopReason.LIMIT, detail=ModelLimit.BUFFER_RESOURCE)

    # A lane past the buffer's stated size loads 0 and stores nothing.
    indices, num_records, in_range_mask = builder.make_reader(3, U32), U64(limits.low), Variable(U64(0))
    checks_index, size = has_index & (stride != 0), U64(builder.op.size)
    for chunk in builder.iterate_chunks(builder.mask):
        offset = U64(builder.require_defined(offsets(chunk), UseKind.ADDRESS, chunk) + immediate)
        index = U64(builder.require_defined(indices(chunk), UseKind.ADDRESS, chunk))
        with emit_if(chunk.has_active_lane(~checks_index & (offset < num_records) & (offset + size > num_records))):
            builder.emit_stop(StopReason.LIMIT, detail=ModelLimit.BUFFER_EDGE)
        in_range_mask.value |= chunk.to_lane_mask(select(checks_index, index, offset) < num_records)
    locator = Locator(builder, in_range_mask.value)
    with locator.iterate_unresolved() as lane:
        locator.resolve_global(lane, lambda lanes: U64(indices(lanes)) * stride + U64(offsets(lanes) + immediate), base)
    builder.emit_next()


def _locate_dwords(builder: HandlerBuilder, address: U64, size: U64) -> None:
    """Checks a scalar load of `size` bytes at `address`, and describes each dword as a lane."""
    wave, region = builder.wave, find_region(builder, address)
    # LLVM widens a scalar load as far as its alignment makes safe. The bytes past the end are undefined.
    offset, padding = address - region.start, select((address & 15 == 0) & (size >= 16), U64(15), 3)
    is_out_of_bounds = (offset >= region.size) | (offset + size > region.size + padding & ~padding)
    with emit_if(is_out_of_bounds & (size != 0), likely=False):
        builder.emit_stop(StopReason.OUT_OF_BOUNDS, address=address, detail=Space.GLOBAL)
    # An empty load may have any address, but its arena offset is still read, and must be mapped.
    wave.first_offset = region.arena_offset + select(size != 0, offset.low, 0)
    wave.access_pattern, wave.spaces = AccessPattern.CONTIGUOUS, Space.GLOBAL
    wave.located = (U64(1) << (size >> 2)) - 1
    wave.shared = select(region.writable != 0, wave.located, 0)
    store(builder.locate_register(state.LANE_OFFSETS), wave.first_offset + get_lane_indices() * 4)
    builder.emit_next()


@define_handler
def locate_scalar(builder: HandlerBuilder) -> None:
    """Source 0 is the address and source 1 an offset."""
    address = builder.read_scalar(0, U64) + U64(builder.read_scalar(1, U32)) + _get_immediate(builder)
    _locate_dwords(builder, builder.require_defined(address & ~3, UseKind.ADDRESS), U64(builder.op.size))


@define_handler
def locate_scalar_buffer(builder: HandlerBuilder) -> None:
    """Source 0 is the resource's first half and source 1 an offset. Dwords past the stated size are left out."""
    resource = builder.require_defined(builder.read_scalar(0, U64), UseKind.ADDRESS)
    size_field = builder.read_register(U32, builder.op.sources[0].scalar + 8)
    num_records = U64(builder.require_defined(size_field, UseKind.ADDRESS))
    offset = builder.require_defined(U64(builder.read_scalar(1, U32)) + _get_immediate(builder) & ~3, UseKind.ADDRESS)
    with emit_if(resource >> _BASE_BITS != 0):
        builder.emit_stop(StopReason.LIMIT, detail=ModelLimit.BUFFER_RESOURCE)
    size = (num_records - offset.min(num_records)).min(U64(builder.op.size))
    with emit_if(size & 3 != 0):
        builder.emit_stop(StopReason.LIMIT, detail=ModelLimit.BUFFER_EDGE)
    _locate_dwords(builder, resource + offset & ~3, size)
