"""Reads and writes the MODE register, and applies its rounding mode to the host."""

from harness.sim.codegen.context import emit_intrinsic
from harness.sim.codegen.flow import emit_if
from harness.sim.codegen.handler_builder import HandlerBuilder
from harness.sim.codegen.opcodes import define_handler, scalar
from harness.sim.codegen.state import MODE, ModelLimit, StopReason
from harness.sim.codegen.storage import VOID
from harness.sim.codegen.values import U32, U64
from harness.sim.semantics import mode_bits
from harness.sim.semantics.arithmetic import extract_bit_field, make_bit_mask
from harness.sim.semantics.modifiers import insert_bits


@define_handler
def set_rounding(builder: HandlerBuilder) -> None:
    """Sets the host's rounding mode from the two bits of source 0 that start at bit `immediate`."""
    rounding = builder.read_scalar(0, U32).without_shadow.extract_bits(builder.op.immediate, 2)
    # The GPU's order is nearest, up, down, zero. LLVM's is zero, nearest, up, down.
    emit_intrinsic("set.rounding", VOID, [(rounding + 1 & 3).raw])
    builder.emit_next()


@scalar("s_getreg_b32", reads="mode uimm16")
def s_getreg_b32(mode: U32, field: U32) -> U32:
    """`field` contains the register id in 6 bits, the first bit in 5, and the width minus one in 5."""
    return extract_bit_field(mode, field >> 6, field.extract_bits(11, 5) + 1)


@scalar("s_setreg_b32", reads="mode uimm16 src0", writes="mode")
@scalar("s_setreg_imm32_b32", reads="mode uimm16 src0", writes="mode")
def s_setreg_b32(mode: U32, field: U32, value: U32) -> U32:
    mask = make_bit_mask(U64, field.extract_bits(11, 5) + 1, field.extract_bits(6, 5))
    return insert_bits(value, field >> 6, U32(mask), mode)


@scalar("s_round_mode", reads="mode uimm16", writes="mode")
def s_round_mode(mode: U32, value: U32) -> U32:
    return insert_bits(value, U32(mode_bits.ROUNDING_32), U32(mode_bits.ROUNDING_MASK), mode)


@scalar("s_denorm_mode", reads="mode uimm16", writes="mode")
def s_denorm_mode(mode: U32, value: U32) -> U32:
    return insert_bits(value, U32(mode_bits.DENORMALS_32), U32(mode_bits.DENORMALS_MASK), mode)


@define_handler
def check_mode(builder: HandlerBuilder) -> None:
    """Runs after each write to MODE, and stops if an unsupported bit is set."""
    mode = builder.read_register(U32, MODE).without_shadow
    with emit_if(mode & ~mode_bits.MODELLED_MASK != 0):
        builder.emit_stop(StopReason.LIMIT, address=mode, detail=ModelLimit.MODE)
    builder.emit_next()
