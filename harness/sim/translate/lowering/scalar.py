"""Scalar ALU and program-control instructions."""

from harness.sim.codegen.state import SCALAR_TEMP, SINK, StopReason
from harness.sim.codegen.values import U64
from harness.sim.semantics import control, indexing, mode
from harness.sim.translate.lowering import emit
from harness.sim.translate.lowering.emit import Emitter, MicroOp, UnsupportedError, make_halt, make_imm, make_reg
from harness.sim.translate.lowering.vector import lower_on_first_lane

# These affect only timing, and simulated instructions complete immediately. `checks.waits` handles the waits.
_TIMING_ONLY = {
    "s_nop",
    "s_clause",
    "s_delay_alu",
    "s_set_inst_prefetch_distance",
    "s_setprio",
    "s_icache_inv",
    "s_wakeup",
    "s_incperflevel",
    "s_decperflevel",
    "s_set_gpr_idx_off",
}
_MODE_REGISTER = 1
_CYCLES, _UPPER_CYCLES = 29, 30
_GET_REAL_TIME = 131
_DEBUG_TRAP = 3
_INTERRUPT, _DEALLOC_VGPRS = 1, 3
_GROUP_BARRIER = 0xFFFF


def lower_scalar(emitter: Emitter) -> None:
    name = emitter.mnemonic
    if name.startswith("s_waitcnt_") and any(map(emit.get_indices, emitter.operands.values())):
        raise UnsupportedError(f"{name} with a count in a register")
    if name in _TIMING_ONLY or name.startswith("s_wait"):
        emitter.take_modifier("simm16")
    elif name in ("s_barrier_signal", "s_barrier_wait"):
        barrier = emitter.get_source("src0") if "src0" in emitter.operands else make_imm(emitter.take_simm16())
        if barrier.literal & 0xFFFF != _GROUP_BARRIER:
            raise UnsupportedError(f"{name} on a barrier other than the group's")
        emitter.emit_op(name)
    elif name.endswith(("_f16", "_f32")) or name.startswith("s_cvt_"):
        _lower_float(emitter)
    elif name in control.BRANCHES:
        if emitter.context.indexing:
            raise UnsupportedError("a branch while VGPR indexing is on")
        emitter.add_op(MicroOp(name, immediate=emitter.take_simm16()))
    elif name in ("s_endpgm", "s_barrier", "s_sleep"):
        emitter.take_modifier("simm16")
        emitter.emit_op(name)
    elif name == "s_sethalt":
        raise UnsupportedError("s_sethalt, with which a device runtime stops at a feature that it lacks")
    elif name == "s_sendmsg":
        _lower_message(emitter)
    elif name.startswith("s_sendmsg_rtn_"):
        _lower_returning_message(emitter)
    elif name == "s_trap":
        # With no debugger attached, the trap handler returns from a debug trap.
        if (trap := emitter.take_modifier("simm16")) != _DEBUG_TRAP:
            emitter.add_op(make_halt(StopReason.TRAP, trap))
    elif name in (control.s_getpc_b64, control.s_setpc_b64, control.s_swappc_b64):
        source = emitter.get_source("src0", U64)
        emitter.emit_op(name, source, destinations=emitter.get_result("dst") if "dst" in emitter.operands else ())
    elif name == "s_call_b64":
        emitter.add_op(MicroOp(control.s_getpc_b64, results=(SCALAR_TEMP,), immediate=4 * emitter.take_simm16()))
        emitter.emit_op(control.s_swappc_b64, make_reg(SCALAR_TEMP), destinations=emitter.get_result("dst"))
    elif name.startswith(("s_movrels_", "s_movreld_")):
        move = indexing.read_indexed_scalar if name.startswith("s_movrels") else indexing.write_indexed_scalar
        for index in range(emitter.operands["dst"].dwords):
            source = emitter.get_source("src0", U64).get_dword(index)
            emitter.emit_op(move, source, destinations=emitter.get_result("dst") + 4 * index)
    else:
        _lower_alu(emitter)


def _lower_message(emitter: Emitter) -> None:
    if (message := emitter.take_modifier("simm16")) == _INTERRUPT:
        emitter.add_op(make_halt(StopReason.PRINT))
    elif message != _DEALLOC_VGPRS or not emitter.target.has_dealloc_vgprs_message:
        raise UnsupportedError(f"s_sendmsg with message {message}")


def _lower_returning_message(emitter: Emitter) -> None:
    if (message := emitter.take_modifier("message")) != _GET_REAL_TIME:
        raise UnsupportedError(f"{emitter.mnemonic} with message {message}")
    emitter.emit_op(control.read_clock, destinations=SCALAR_TEMP)
    move = emitter.mnemonic.replace("sendmsg_rtn", "mov")
    emitter.emit_op(move, make_reg(SCALAR_TEMP), destinations=emitter.get_result("dst"))


def _lower_float(emitter: Emitter) -> None:
    name = emitter.mnemonic.replace("s_", "v_", 1)
    if name == "v_cvt_hi_f32_f16":
        emitter.set_modifier("op_sel", 1)
    lower_on_first_lane(emitter, name.replace("_hi_", "_"))


def _lower_alu(emitter: Emitter) -> None:
    name = emitter.mnemonic
    opcode = emitter.get_opcode(name)
    sources = list(map(emitter.get_source, opcode.sources, opcode.source_types, strict=True))
    if "exec" in opcode.results and name.endswith("_b64") and emitter.target.wave_size == 32:
        raise UnsupportedError(f"{name} in wave32 mode")
    if name == "s_set_gpr_idx_on":
        sources[1] = make_imm(emitter.take_modifier("gpr_idx"))
    if name.startswith(("s_getreg", "s_setreg")) and (register_id := sources[1].literal & 63) != _MODE_REGISTER:
        sources[0] = _read_cycle_counter(emitter, register_id)
    emitter.emit_op(opcode.handler, *sources, destinations=tuple(map(emitter.get_result, opcode.results)))
    if "mode" in opcode.results:
        emitter.emit_op(mode.check_mode)


def _read_cycle_counter(emitter: Emitter, register_id: int) -> emit.SourceOperand:
    """Returns the value of SHADER_CYCLES, or of the half of it that `register_id` selects."""
    width = emitter.target.shader_cycles_bits
    counters = (_CYCLES, _UPPER_CYCLES)[: (width + 31) // 32]
    if emitter.mnemonic != "s_getreg_b32" or register_id not in counters:
        raise UnsupportedError(f"{emitter.mnemonic} on hardware register {register_id}")
    emitter.emit_op(control.read_clock, destinations=SCALAR_TEMP)
    if width < 32:
        emitter.emit_op(
            "s_and_b32", make_reg(SCALAR_TEMP), make_imm((1 << width) - 1), destinations=(SCALAR_TEMP, SINK)
        )
    return make_reg(SCALAR_TEMP).get_dword(register_id - _CYCLES)
