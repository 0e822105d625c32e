"""Moves between lanes. They copy every layer, which preserves definedness."""

from harness.sim.codegen.flow import Variable
from harness.sim.codegen.handler_builder import HandlerBuilder
from harness.sim.codegen.lanes import Lane
from harness.sim.codegen.opcodes import define_handler, vector
from harness.sim.codegen.state import MAX_LANES, VALID_BITS, UseKind
from harness.sim.codegen.storage import load_chunk
from harness.sim.codegen.values import U8, U32, U64, select

NO_LANE = 0xFF
"""In a lane map: this lane has no source."""


def _get_defined_zero(layer: int) -> U32:
    return U32(-1 if layer == VALID_BITS else 0)


def _wrap_lane_index(builder: HandlerBuilder, selector: U32) -> U32:
    return selector & builder.wave_size - 1


def _read_lane_selector(builder: HandlerBuilder) -> U32:
    with builder.open_scope():
        return builder.require_defined(_wrap_lane_index(builder, builder.read_scalar(1, U32)), UseKind.LANE)


def _read_lane(builder: HandlerBuilder, lane: U32) -> None:
    builder.write_register(builder.op.results[0], builder.make_reader(0, U32)(Lane(lane)))
    builder.emit_next()


@define_handler
def v_readlane_b32(builder: HandlerBuilder) -> None:
    _read_lane(builder, _read_lane_selector(builder))


@define_handler
def v_readfirstlane_b32(builder: HandlerBuilder) -> None:
    _read_lane(builder, _wrap_lane_index(builder, U32(builder.mask.count_trailing_zeros())))


@define_handler
def v_writelane_b32(builder: HandlerBuilder) -> None:
    lane = _read_lane_selector(builder)
    builder.write_register(builder.op.results[0] + lane * 4, builder.read_scalar(0, U32))
    builder.emit_next()


@define_handler
def load_lane_map(builder: HandlerBuilder) -> None:
    """The micro-op's source fields contain a constant lane map, with one byte for each lane."""
    lane_map, result = builder.op.sources.pointer, builder.op.results[0]
    for chunk in builder.iterate_chunks(builder.mask):
        builder.write_lanes(result, chunk, U32(load_chunk(U8, lane_map + U64(chunk.first_lane))))
    builder.emit_next()


@define_handler
def pull_lanes(builder: HandlerBuilder) -> None:
    """
    Each lane reads source 0 from the lane in source 1, or 0 if that lane is not in the mask of source 2.

    The second result is the mask of the lanes with a valid source. The first result must not alias a source.
    """
    read_lane, readable_mask = builder.make_reader(1, U32), builder.read_scalar(2, U64).without_shadow
    data, result = builder.op.sources[0].vector, builder.op.results[0]
    found_mask = Variable(U64(0))
    for chunk in builder.iterate_chunks(builder.mask):
        lane = builder.require_defined(read_lane(chunk), UseKind.LANE, chunk)
        valid_lanes = chunk.mask_inactive_lanes((lane < MAX_LANES) & readable_mask.get_bit(lane))
        found_mask.value |= chunk.to_lane_mask(valid_lanes)
        for layer in builder.layers:
            values = load_chunk(U32, builder.locate_register(data, layer) + U64(lane) * 4, valid_lanes)
            chunk.store(builder.locate_register(result, layer), select(valid_lanes, values, _get_defined_zero(layer)))
    builder.write_register(builder.op.results[1], found_mask.value)
    builder.emit_next()


@vector("lane_in_row", reads="src0 src1 src2 lane")
def select_lane_in_row(low: U32, high: U32, other_row: U32, lane: U32) -> U32:
    """Returns the source lane of `v_permlane16_b32`. `low` and `high` have four bits for each lane of a row."""
    return lane & ~15 ^ other_row | select(lane.get_bit(3), high, low).extract_bits(lane << 2, 4)


@define_handler
def push_lanes(builder: HandlerBuilder) -> None:
    """Each lane writes source 0 to the lane in source 1. The highest writer takes effect; other lanes get 0."""
    read_lane, data, result = builder.make_reader(1, U32), builder.op.sources[0].vector, builder.op.results[0]
    for chunk in builder.iterate_chunks(builder.mask):
        builder.write_lanes(result, chunk, U32(0).splat())
    for sender in builder.iterate_lanes(builder.mask):
        receiver = _wrap_lane_index(builder, builder.require_defined(read_lane(sender), UseKind.LANE, sender))
        builder.copy_dword(result + receiver * 4, data + sender.first_lane * 4)
    builder.emit_next()
