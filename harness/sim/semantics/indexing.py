"""Moves between registers that M0 selects. An out-of-range index reads undefined bits and writes nothing."""

from harness.amdgcn.instruction import SpecialSgpr
from harness.sim.codegen import state
from harness.sim.codegen.flow import emit_if, emit_if_else
from harness.sim.codegen.handler_builder import HandlerBuilder
from harness.sim.codegen.opcodes import ON_DEMAND_UNITS, define_handler, scalar
from harness.sim.codegen.state import FIRST_VGPR, M0, VGPR_BYTES, VGPRS, UseKind, get_register_offset
from harness.sim.codegen.values import U32, Bool, select
from harness.sim.semantics.transfer import make_undefined_value

ON_DEMAND_UNITS.add(__name__)
# The fields that `s_set_gpr_idx_on` writes to M0: an index, and a bit for each operand that it applies to.
INDEX_MASK, _OPERANDS_MASK = 0x00FF, 0xF000
SOURCE_BIT, DESTINATION_BIT = 12, 15
_SGPRS_END, _VGPRS_END = get_register_offset(SpecialSgpr.VCC), get_register_offset(state.FIRST_AGPR)


@scalar("s_set_gpr_idx_on", reads="src0 src1 m0", writes="m0")
def s_set_gpr_idx_on(index: U32, operands: U32, m0: U32) -> U32:
    return s_set_gpr_idx_idx(index, m0 & ~_OPERANDS_MASK | (operands & 15) << SOURCE_BIT)


@scalar("s_set_gpr_idx_idx", reads="src0 m0", writes="m0")
def s_set_gpr_idx_idx(index: U32, m0: U32) -> U32:
    return m0 & ~INDEX_MASK | index & INDEX_MASK


def _index_register(offset: U32, index: U32, stride: int, end: int) -> tuple[U32, Bool]:
    """Returns the offset of the register `index` positions after `offset`, and whether it is below `end`."""
    indexed_offset = offset + index.min(FIRST_VGPR) * stride
    return indexed_offset, indexed_offset < end


@define_handler
def move_indexed(builder: HandlerBuilder) -> None:
    """`v_mov_b32`, where source 1 is laid out as M0 is."""
    with builder.open_scope():
        m0 = builder.require_defined(builder.read_scalar(1, U32) & (_OPERANDS_MASK | INDEX_MASK), UseKind.ADDRESS)
    index, source, reader = m0 & INDEX_MASK, builder.op.sources[0].vector, builder.make_reader(0, U32)
    result_index = select(m0.get_bit(DESTINATION_BIT), index, 0)
    result, is_writable = _index_register(builder.op.results[0], result_index, VGPR_BYTES, _VGPRS_END)
    indexed_offset, is_readable = _index_register(source, index, VGPR_BYTES, _VGPRS_END)
    for chunk in builder.iterate_chunks(select(is_writable, builder.mask, 0)):
        with emit_if_else(m0.get_bit(SOURCE_BIT) & (source >= VGPRS)) as (indexed_branch, direct_branch):
            with direct_branch, builder.open_scope():
                builder.write_lanes(result, chunk, reader(chunk))
            with indexed_branch, emit_if_else(is_readable) as (in_range_branch, out_of_range_branch):
                with in_range_branch:
                    for layer in builder.layers:
                        data = chunk.load(builder.locate_register(indexed_offset, layer))
                        chunk.store(builder.locate_register(result, layer), data)
                with out_of_range_branch, builder.open_scope():
                    builder.write_lanes(result, chunk, make_undefined_value(builder).splat())
    builder.emit_next()


@define_handler
def read_indexed_scalar(builder: HandlerBuilder) -> None:
    """One dword of `s_movrels`."""
    index = builder.require_defined(builder.read_register(U32, M0), UseKind.ADDRESS)
    source, is_readable = _index_register(builder.op.sources[0].scalar, index, 4, _SGPRS_END)
    with emit_if(is_readable):
        builder.copy_dword(builder.op.results[0], source)
        builder.emit_next()
    builder.write_register(builder.op.results[0], make_undefined_value(builder))
    builder.emit_next()


@define_handler
def write_indexed_scalar(builder: HandlerBuilder) -> None:
    """One dword of `s_movreld`."""
    index = builder.require_defined(builder.read_register(U32, M0), UseKind.ADDRESS)
    result, is_writable = _index_register(builder.op.results[0], index, 4, _SGPRS_END)
    with emit_if(is_writable):
        builder.write_register(result, builder.read_scalar(0, U32))
    builder.emit_next()
