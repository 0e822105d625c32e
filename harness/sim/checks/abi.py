"""
Checks at each return that the callee-saved registers have the values that they had at the call.

With IPRA, LLVM may let a local function clobber callee-saved registers. Such a register is therefore marked undefined,
and is a fault only where a caller uses it.
"""

from collections.abc import Iterator
from ctypes import c_uint8, c_uint32, sizeof

from harness.amdgcn.instruction import MCInst, SpecialSgpr
from harness.sim.codegen import state
from harness.sim.codegen.flow import emit_if, iterate_range, iterate_set_bits
from harness.sim.codegen.handler_builder import HandlerBuilder, get_vgpr_offset
from harness.sim.codegen.opcodes import define_check
from harness.sim.codegen.state import ORIGIN, VALID_BITS, VGPR_BYTES, CallFrame, Origin, StopReason, get_scalar_offset
from harness.sim.codegen.storage import Ref, copy_memory, load, load_chunk, store, view_array
from harness.sim.codegen.values import CHUNK_SIZE, U32, U64, Bool
from harness.sim.semantics.control import get_frame, is_return_to, require_frame, s_setpc_b64, s_swappc_b64
from harness.sim.translate.lowering.emit import MicroOp

_ALWAYS_PRESERVED = {
    *(state.STACK_POINTER, state.FRAME_POINTER),
    *(SpecialSgpr.EXEC, SpecialSgpr.EXEC + 1),
    *(SpecialSgpr.FLAT_SCRATCH, SpecialSgpr.FLAT_SCRATCH + 1),
}
# LLVM 19 saves every SGPR from s30 up, and later versions only these stripes.
_SAVED_SCALARS = {*range(34, 40), *range(48, 56), *range(64, 72), *range(80, 88), *range(96, 106)}
# From v40, every other stripe of eight, and the AGPRs from a32.
SAVED_VECTORS = frozenset(
    [
        *(state.FIRST_VGPR + register for register in range(40, 256) if register & 8),
        *range(state.FIRST_AGPR + 32, state.REGISTER_COUNT),
    ]
)
_COPIED_SCALARS = range(32, 144)
"""Whole chunks that cover the SGPRs above. A `CallFrame` is followed by their copies, and then by the VGPRs'."""
_SCALAR_COPY, _VECTOR_COPIES = sizeof(CallFrame), sizeof(CallFrame) + 4 * len(_COPIED_SCALARS)


def get_frame_size(saved_vectors: int) -> int:
    return _VECTOR_COPIES + saved_vectors * VGPR_BYTES


def instrument_micro_ops(instruction: MCInst, micro_ops: list[MicroOp]) -> list[MicroOp]:
    if micro_ops and micro_ops[-1].handler == s_swappc_b64:
        return [MicroOp(save_caller_registers), *micro_ops]
    if instruction.mnemonic == s_setpc_b64:
        return [micro_ops[0]._replace(handler=check_callee), *micro_ops]
    return micro_ops


def _iterate_saved_vectors(builder: HandlerBuilder, call: Ref) -> Iterator[tuple[U32, U32, U64]]:
    """Yields the index, the offset and the copy's address of each callee-saved VGPR that some callee writes."""
    for index in iterate_range(U32(0), builder.dispatch.saved_count):
        register = view_array(c_uint32, builder.dispatch.saved_registers)[index]
        yield register, get_vgpr_offset(register), call.pointer + U64(index * VGPR_BYTES + _VECTOR_COPIES)


@define_check
def save_caller_registers(builder: HandlerBuilder) -> None:
    require_frame(builder)
    call = get_frame(builder, builder.wave.depth)
    scalars = builder.locate_register(get_scalar_offset(_COPIED_SCALARS.start))
    copy_memory(call.pointer + _SCALAR_COPY, scalars, 4 * len(_COPIED_SCALARS))
    for _, offset, copy in _iterate_saved_vectors(builder, call):
        copy_memory(copy, builder.locate_register(offset), VGPR_BYTES)
    builder.emit_next()


def _get_chunk_mask(registers: set[int], first: int) -> int:
    return sum(1 << register - first for register in registers if first <= register < first + CHUNK_SIZE)


def _find_changed_lanes(builder: HandlerBuilder, offset: U32 | int, saved: U64) -> U32:
    return U32((load_chunk(U32, builder.locate_register(offset)) != load_chunk(U32, saved)).to_bitmask())


@define_check
def check_callee(builder: HandlerBuilder) -> None:
    with emit_if(~is_return_to(builder, builder.read_scalar(0, U64).without_shadow)):
        builder.emit_next()
    call = get_frame(builder, builder.wave.depth - 1)
    is_exported = view_array(c_uint8, builder.dispatch.exported)[call.callee] != 0

    def report_clobber(register: U32, lane: U32 | int, offset: U32, saved: U64, strict: Bool | bool) -> None:
        with emit_if(is_exported | strict):
            values = U64.from_halves(load(U32, saved), load(U32, builder.locate_register(offset)))
            builder.emit_stop(StopReason.CLOBBERED, lane=lane, address=values, detail=register)
        store(builder.locate_register(offset, VALID_BITS), U32(0))
        store(builder.locate_register(offset, ORIGIN), builder.op.instruction_index | Origin.CLOBBERED.tag)

    for base in _COPIED_SCALARS[::CHUNK_SIZE]:
        copy = call.pointer + (_SCALAR_COPY + 4 * (base - _COPIED_SCALARS.start))
        preserved_mask = _get_chunk_mask(_ALWAYS_PRESERVED | _SAVED_SCALARS, base)
        changed_mask = _find_changed_lanes(builder, get_scalar_offset(base), copy) & preserved_mask
        for index in iterate_set_bits(changed_mask):
            is_strict = U32(_get_chunk_mask(_ALWAYS_PRESERVED, base)).get_bit(index)
            report_clobber(index + base, -1, index * 4 + get_scalar_offset(base), copy + U64(index * 4), is_strict)
    for register, offset, copy in _iterate_saved_vectors(builder, call):
        for start in iterate_range(U32(0), builder.wave_size, CHUNK_SIZE):
            for index in iterate_set_bits(_find_changed_lanes(builder, offset + start * 4, copy + U64(start * 4))):
                lane = start + index
                report_clobber(register, lane, offset + lane * 4, copy + U64(lane * 4), False)
    builder.emit_next()
