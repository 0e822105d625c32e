"""Branches, calls, barriers and other control-flow instructions."""

from collections.abc import Callable
from ctypes import c_uint32, c_uint64, sizeof

from harness.sim.codegen import state
from harness.sim.codegen.flow import emit_if
from harness.sim.codegen.handler_builder import HandlerBuilder
from harness.sim.codegen.opcodes import add_handler, define_handler
from harness.sim.codegen.state import EXEC, SCC, VCC, CallFrame, EncodedMicroOp, ModelLimit, StopReason, UseKind
from harness.sim.codegen.storage import Ref, view_array
from harness.sim.codegen.values import U32, U64, Bool, select

_PC_MASK = (1 << 48) - 1
BRANCHES: dict[str, Callable[[HandlerBuilder], Bool]] = {
    "s_branch": lambda builder: Bool(True),
    "s_cbranch_scc0": lambda builder: ~builder.read_register(Bool, SCC),
    "s_cbranch_scc1": lambda builder: builder.read_register(Bool, SCC),
    "s_cbranch_vccz": lambda builder: builder.read_register(U64, VCC) & builder.all_lanes == 0,
    "s_cbranch_vccnz": lambda builder: builder.read_register(U64, VCC) & builder.all_lanes != 0,
    "s_cbranch_execz": lambda builder: builder.read_register(U64, EXEC) == 0,
    "s_cbranch_execnz": lambda builder: builder.read_register(U64, EXEC) != 0,
}
"""A branch's `target` is the destination micro-op, and its `immediate` the destination's instruction index."""


def _define_branch(name: str, condition: Callable[[HandlerBuilder], Bool]) -> None:
    def generate_branch(builder: HandlerBuilder) -> None:
        with emit_if(builder.require_defined(condition(builder), UseKind.BRANCH)):
            builder.emit_jump(builder.op.target, U32(builder.op.immediate))
        builder.emit_next()

    add_handler(name, __name__, generate_branch)


for _name, _taken in BRANCHES.items():
    _define_branch(_name, _taken)


def _get_next_address(builder: HandlerBuilder) -> U64:
    return U64(builder.dispatch.code_address + U64(builder.op.next_offset))


@define_handler
def s_getpc_b64(builder: HandlerBuilder) -> None:
    """`immediate` is added, for the target of an `s_call_b64`."""
    builder.write_register(builder.op.results[0], _get_next_address(builder) + U64(builder.op.immediate))
    builder.emit_next()


def get_frame(builder: HandlerBuilder, depth: U32) -> Ref:
    return Ref(CallFrame, builder.wave.frames + U64(depth) * builder.dispatch.frame_size)


def is_return_to(builder: HandlerBuilder, address: U64) -> Bool:
    """Whether a jump to `address` ends the innermost call. Tail calls and long branches use the same instruction."""
    depth = builder.wave.depth
    return Bool((depth > 0) & (get_frame(builder, depth.max(1) - 1).return_address == address))


def _resolve_destination(builder: HandlerBuilder) -> tuple[U64, U32]:
    """Returns the address in source 0, truncated to the width of the PC, and the index of the instruction there."""
    address = builder.require_defined(builder.read_scalar(0, U64) & _PC_MASK, UseKind.BRANCH)
    offset = address - builder.dispatch.code_address
    is_in_code = (offset < builder.dispatch.code_size) & (offset & 3 == 0)
    entry = view_array(c_uint32, builder.dispatch.instruction_indices)[select(is_in_code, offset >> 2, 0)]
    with emit_if(~is_in_code | (entry == 0), likely=False):
        builder.emit_stop(StopReason.BAD_JUMP, address=address)
    return address, entry - 1


def _jump_to_instruction(builder: HandlerBuilder, instruction_index: U32) -> None:
    builder.emit_jump(view_array(c_uint64, builder.dispatch.first_micro_ops)[instruction_index], instruction_index)


def require_frame(builder: HandlerBuilder) -> None:
    """Stops unless the wave has a free frame for a call."""
    depth = builder.wave.depth
    with emit_if(depth >= builder.wave.frame_capacity, likely=False):
        reason = select(depth >= state.MAX_CALL_DEPTH, U32(StopReason.LIMIT), StopReason.NEEDS_FRAMES)
        builder.emit_stop(reason, detail=ModelLimit.CALL_DEPTH)


@define_handler
def s_swappc_b64(builder: HandlerBuilder) -> None:
    _, callee = _resolve_destination(builder)
    require_frame(builder)
    call = get_frame(builder, builder.wave.depth)
    call.return_address, call.call_site, call.callee = _get_next_address(builder), builder.op.instruction_index, callee
    builder.wave.depth += 1
    builder.write_register(builder.op.results[0], _get_next_address(builder))
    _jump_to_instruction(builder, callee)


@define_handler
def s_setpc_b64(builder: HandlerBuilder) -> None:
    address, instruction_index = _resolve_destination(builder)
    builder.wave.depth -= U32(is_return_to(builder, address))
    _jump_to_instruction(builder, instruction_index)


def _define_pause(name: str, reason: StopReason) -> None:
    def generate_pause(builder: HandlerBuilder) -> None:
        builder.emit_jump(builder.op.pointer + sizeof(EncodedMicroOp), builder.op.instruction_index + 1, reason)

    add_handler(name, __name__, generate_pause)


_define_pause("s_endpgm", StopReason.END)
_define_pause("s_barrier", StopReason.BARRIER)
_define_pause("s_barrier_signal", StopReason.SIGNAL)
_define_pause("s_barrier_wait", StopReason.WAIT)
_define_pause("s_sleep", StopReason.SLICE)


@define_handler
def halt_wave(builder: HandlerBuilder) -> None:
    """Returns to Python with the stop reason in `immediate`."""
    builder.emit_stop(U32(builder.op.immediate), address=builder.op.sources[0].literal)


@define_handler
def read_clock(builder: HandlerBuilder) -> None:
    """The clock is the count of executed instructions, so that runs are deterministic."""
    builder.wave.clock_reads += 1
    uncharged_count = builder.op.instruction_index - builder.wave.entry
    charged_count = builder.dispatch.executed - builder.wave.slice_budget
    builder.write_register(builder.op.results[0], U64(charged_count) + U64(uncharged_count))
    builder.emit_next()
