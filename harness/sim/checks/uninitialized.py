"""
Marks registers, LDS and stack frames as undefined, and stops a wave whose EXEC becomes undefined.

`codegen.values` propagates definedness, and handlers call `require_defined` on addresses and branch conditions.
"""

from harness.amdgcn.instruction import MCInst
from harness.sim.codegen import state
from harness.sim.codegen.flow import emit_if, iterate_range
from harness.sim.codegen.handler_builder import HandlerBuilder, get_vgpr_offset
from harness.sim.codegen.opcodes import define_check
from harness.sim.codegen.state import (
    EXEC,
    FIRST_VGPR,
    ORIGIN,
    VALID_BITS,
    VGPR_BYTES,
    Origin,
    UseKind,
    get_scalar_offset,
)
from harness.sim.codegen.storage import fill_memory, store
from harness.sim.codegen.values import CHUNK_SIZE, U32, U64
from harness.sim.semantics.control import is_return_to, s_setpc_b64
from harness.sim.translate.lowering.emit import MicroOp


def instrument_micro_ops(instruction: MCInst, micro_ops: list[MicroOp]) -> list[MicroOp]:
    if any(result in (EXEC, EXEC + 4) for micro_op in micro_ops for result in micro_op.results):
        return [*micro_ops, MicroOp(require_exec)]
    if instruction.mnemonic == s_setpc_b64:
        return [micro_ops[0]._replace(handler=invalidate_frame), *micro_ops]
    return micro_ops


@define_check
def require_exec(builder: HandlerBuilder) -> None:
    builder.require_defined(builder.read_register(U64, EXEC), UseKind.EXEC)
    builder.emit_next()


def _mark_undefined(builder: HandlerBuilder, arena_offset: U32, size: U32) -> None:
    for layer in (VALID_BITS, ORIGIN):
        fill_memory(builder.locate_memory(arena_offset, layer), 0, size)


def _invalidate_stack(builder: HandlerBuilder, start: U32) -> None:
    wave = builder.wave
    end = wave.stack_high_water_mark.min(builder.dispatch.lane_bytes) + 3 & ~3
    with emit_if(start < end):
        _mark_undefined(builder, wave.scratch_offset + (start << wave.lane_shift), end - start << wave.lane_shift)
        wave.stack_high_water_mark = start


@define_check
def invalidate_frame(builder: HandlerBuilder) -> None:
    """At a return, marks the callee's frame undefined, so that the next callee cannot use its stale data."""
    with emit_if(is_return_to(builder, builder.read_scalar(0, U64).without_shadow)):
        stack_pointer = builder.read_register(U32, get_scalar_offset(state.STACK_POINTER)).without_shadow
        top = stack_pointer >> builder.dispatch.stack_shift
        _invalidate_stack(builder, top + 3 & ~3)
    builder.emit_next()


def start_group(builder: HandlerBuilder) -> None:
    _mark_undefined(builder, builder.wave.lds_offset, builder.wave.lds_size)


def start_wave(builder: HandlerBuilder) -> None:
    _invalidate_stack(builder, U32(0))
    for base, count in ((FIRST_VGPR, builder.dispatch.vgpr_count), (state.FIRST_AGPR, builder.dispatch.agpr_count)):
        for index in iterate_range(U32(base), count + base):
            vgpr = get_vgpr_offset(index)
            for offset in range(0, VGPR_BYTES, 4 * CHUNK_SIZE):
                store(builder.locate_register(vgpr + offset, VALID_BITS), U32(0).splat())
                store(builder.locate_register(vgpr + offset, ORIGIN), (index | Origin.REGISTER.tag).splat())
