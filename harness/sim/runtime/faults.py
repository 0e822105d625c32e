"""Converts the stop reason of a wave to a `Fault`."""

from dataclasses import replace
from itertools import groupby

from harness.core.fault_kinds import FaultKind
from harness.core.results import Fault, Outcome
from harness.sim.codegen import state
from harness.sim.codegen.state import Access, ModelLimit, Origin, Space, StopReason, UseKind, Wave, WaveStatus
from harness.sim.runtime import hazard_faults, ordering_faults, race_faults
from harness.sim.runtime.dispatch import Dispatch
from harness.sim.runtime.fault_text import (
    ACCESSES,
    SPACE_NAMES,
    StopHandlers,
    describe_access,
    format_register,
    get_source_line,
    quote_code,
    resolve_arena_offset,
)
from harness.sim.runtime.loaded_code import LoadedCodeObject
from harness.sim.runtime.private_pointers import find_escaped_pointer

_NO_LANE = 0xFFFFFFFF
_CONTEXT_BEFORE, _CONTEXT_AFTER = 5, 2
_MAX_FRAMES = 32
_MAX_LOCATIONS = 8
_MAX_LISTED_WAVES = 4
_USES = {
    UseKind.ADDRESS: (FaultKind.UNDEFINED_ADDRESS, "an address"),
    UseKind.BRANCH: (FaultKind.UNDEFINED_BRANCH, "a branch"),
    UseKind.EXEC: (FaultKind.UNDEFINED_EXEC, "EXEC"),
    UseKind.LANE: (FaultKind.UNDEFINED_LANE_INDEX, "a lane index"),
}
_ROLES = {state.STACK_POINTER: "the stack pointer", state.FRAME_POINTER: "the frame pointer"}
_LIMITS = {
    ModelLimit.CALL_DEPTH: f"calls nested more than {state.MAX_CALL_DEPTH:,} deep",
    ModelLimit.BUFFER_RESOURCE: "a swizzled buffer resource other than the stack's, or a strided scalar buffer load",
    ModelLimit.PRIVATE_ATOMIC: "a 64-bit atomic in private memory, which the hardware drops",
    ModelLimit.BUFFER_EDGE: "a buffer access that is partly in range",
    ModelLimit.EVENTS: "more than 2^32 race check events in one launch (use checks: bounds)",
    ModelLimit.MODE: "a MODE bit other than rounding, denormals, DX10_CLAMP and IEEE",
}


def describe_origin(code: LoadedCodeObject, origin: int) -> str:
    """Describes where the undefined bits with the encoded `origin` came from."""
    kind, index = origin >> state.ORIGIN_SHIFT, origin & state.COMPUTED - 1
    if kind == Origin.REGISTER:
        return f"they come from {format_register(index)}, which nothing had written since the wave started"
    if kind == Origin.INDEX:
        if (instruction := code.get_translated(index).instruction) and "_d16" in instruction.mnemonic:
            return (
                f"they come from {quote_code(code, index)}, which does not preserve the other half of its register "
                'when the code object\'s sramecc setting is on or "any"'
            )
        return f"they come from {quote_code(code, index)}, whose register index was out of range"
    if kind == Origin.CLOBBERED:
        return f"they come from a callee-saved register that had changed at the return {quote_code(code, index)}"
    if kind in SPACE_NAMES:
        reader, space = quote_code(code, index), SPACE_NAMES[Space(kind)]
        return f"they were read by {reader} from {space} that nothing had written"
    return "nothing had written them"


def _describe_out_of_bounds(dispatch: Dispatch, wave: Wave) -> Fault:
    space = Space(wave.detail)
    if space is Space.GLOBAL:
        if name := dispatch.loaded_code.find_undefined_symbol(wave.address):
            return describe_undefined_symbol("accesses", name)
        reason = f"out of bounds, {dispatch.memory.describe_address(wave.address)}"
    elif space is Space.LDS:
        reason = f"outside the group's {wave.lds_size:,} bytes"
    else:
        reason = f"outside the lane's {dispatch.native.lane_bytes:,}-byte stack"
        if dispatch.native.hardware_scratch:
            reason += ", and outside all scratch memory"
    return describe_access(FaultKind.OUT_OF_BOUNDS, wave, space, wave.address, reason)


def _describe_read_only(dispatch: Dispatch, wave: Wave) -> Fault:
    reason = f"read-only, {dispatch.memory.describe_address(wave.address)}"
    return describe_access(FaultKind.READ_ONLY, wave, Space.GLOBAL, wave.address, reason)


def _describe_misaligned(dispatch: Dispatch, wave: Wave) -> Fault:
    space, address = resolve_arena_offset(dispatch, wave, wave.address)
    return describe_access(FaultKind.MISALIGNED, wave, space, address, "misaligned")


def _describe_bad_scratch_base(dispatch: Dispatch, wave: Wave) -> Fault:
    distance = wave.address - wave.scratch_address
    message = f"the scalar part of a stack address is {distance:,} bytes from the wave's scratch memory, "
    message += "which is not a multiple of 4 * the wave size"
    access = ACCESSES[Access(wave.current_micro_op.access)]
    kind = FaultKind.BAD_SCRATCH_BASE
    return Fault(Outcome.MEMORY_FAULT, message, space="private", access=access, address=wave.address, kind=kind)


def _describe_bad_jump(dispatch: Dispatch, wave: Wave) -> Fault:
    if not dispatch.loaded_code.get_translated(wave.current_micro_op.instruction_index).size:
        message = "execution left the code, by a branch or off the end of its section"
        return Fault(Outcome.MEMORY_FAULT, message, kind=FaultKind.PC_OUT_OF_BOUNDS)
    if name := dispatch.loaded_code.find_undefined_symbol(wave.address):
        return describe_undefined_symbol("calls", name)
    message = (
        f"jump to {wave.address:#x}, where no instruction starts: {dispatch.memory.describe_address(wave.address)}"
    )
    return Fault(Outcome.MEMORY_FAULT, message, address=wave.address, kind=FaultKind.BAD_JUMP)


def _describe_undefined_use(dispatch: Dispatch, wave: Wave) -> Fault:
    kind, use = _USES[UseKind(wave.detail)]
    message = f"{use} depends on undefined bits: {describe_origin(dispatch.loaded_code, wave.address)}"
    return Fault(get_undefined_outcome(wave.address), message, kind=kind)


def get_undefined_outcome(origin: int) -> Outcome:
    return Outcome.ABI_VIOLATION if origin >> state.ORIGIN_SHIFT == Origin.CLOBBERED else Outcome.UNINITIALIZED


def _describe_clobber(dispatch: Dispatch, wave: Wave) -> Fault:
    name, role = format_register(wave.detail), _ROLES.get(wave.detail, "which is callee-saved")
    exit_value, entry_value = divmod(wave.address, 1 << 32)
    message = f"the function returns with {name}, {role}, changed from {entry_value:#x} to {exit_value:#x}"
    return Fault(Outcome.ABI_VIOLATION, message, kind=FaultKind.CLOBBERED_REGISTER, register=name)


def _describe_escaped_pointer(dispatch: Dispatch, wave: Wave) -> str:
    if not (escaped_pointer := find_escaped_pointer(dispatch, wave)):
        return ""
    offset, store, load = escaped_pointer
    store_site, load_site = (quote_code(dispatch.loaded_code, event.instruction_index) for event in (store, load))
    return (
        f". Before that, a private pointer crossed threads: wave {store.wave} stored the address of its stack "
        f"offset {offset:,} with {store_site}, and wave {load.wave} loaded it with {load_site}; "
        "each lane that uses it accesses its private stack"
    )


def describe_unsupported(feature: str | None, kind: FaultKind = FaultKind.UNSUPPORTED_FEATURE) -> Fault:
    return Fault(Outcome.UNSUPPORTED, f"the simulator does not model {feature}", kind=kind)


def describe_undefined_symbol(verb: str, name: str) -> Fault:
    return Fault(Outcome.UNSUPPORTED, f"the code {verb} {name}, which nothing defines", kind=FaultKind.UNDEFINED_SYMBOL)


def _describe_rejected(dispatch: Dispatch, wave: Wave) -> Fault:
    if name := dispatch.loaded_code.unresolved_instructions.get(wave.current_micro_op.instruction_index):
        return describe_undefined_symbol("uses the value of", name)
    reason = dispatch.loaded_code.get_translated(wave.current_micro_op.instruction_index).rejection_reason
    return describe_unsupported(reason, FaultKind.UNSUPPORTED_INSTRUCTION)


def _describe_illegal_instruction(dispatch: Dispatch, wave: Wave) -> Fault:
    reason = dispatch.loaded_code.get_translated(wave.current_micro_op.instruction_index).rejection_reason
    return Fault(Outcome.ILLEGAL_INSTRUCTION, str(reason), kind=FaultKind.ILLEGAL_ENCODING)


def _describe_negative_scratch_offset(_: Dispatch, wave: Wave) -> Fault:
    reason = f"the VGPR offset is {wave.address - (1 << 32):,}, and before gfx12 it must not be negative"
    return describe_access(FaultKind.NEGATIVE_SCRATCH_OFFSET, wave, Space.PRIVATE, wave.address, reason)


_HANDLERS: StopHandlers = {
    **hazard_faults.HANDLERS,
    **ordering_faults.HANDLERS,
    **race_faults.HANDLERS,
    StopReason.OUT_OF_BOUNDS: _describe_out_of_bounds,
    StopReason.READ_ONLY: _describe_read_only,
    StopReason.MISALIGNED: _describe_misaligned,
    StopReason.BAD_SCRATCH_BASE: _describe_bad_scratch_base,
    StopReason.NEGATIVE_SCRATCH_OFFSET: _describe_negative_scratch_offset,
    StopReason.ILLEGAL_INSTRUCTION: _describe_illegal_instruction,
    StopReason.BAD_JUMP: _describe_bad_jump,
    StopReason.UNDEFINED: _describe_undefined_use,
    StopReason.CLOBBERED: _describe_clobber,
    StopReason.TRAP: lambda _, wave: Fault(
        Outcome.TRAP, f"the kernel executed trap {wave.address}", kind=FaultKind.TRAP
    ),
    StopReason.UNSUPPORTED: _describe_rejected,
    StopReason.LIMIT: lambda _, wave: describe_unsupported(_LIMITS[ModelLimit(wave.detail)]),
}


def describe_stop(dispatch: Dispatch, stop: StopReason) -> Fault | None:
    """Returns None if the engine can resume."""
    wave = dispatch.current_wave
    if (fault := _HANDLERS[stop](dispatch, wave)) is None:
        return None
    fault = locate_fault(fault, dispatch)
    if fault.outcome in (Outcome.MEMORY_FAULT, Outcome.UNINITIALIZED):
        fault = replace(fault, message=fault.message + _describe_escaped_pointer(dispatch, wave))
    is_scalar = str(fault.instruction).startswith("s_") and stop is not StopReason.CLOBBERED
    return replace(fault, lane=None) if is_scalar else fault


def locate_fault(fault: Fault, dispatch: Dispatch) -> Fault:
    """Adds the location of the stopped wave to `fault`."""
    wave = dispatch.current_wave
    fault = _add_location(fault, dispatch, wave, wave.current_micro_op.instruction_index)
    return replace(fault, lane=None if wave.lane == _NO_LANE else wave.lane)


def describe_livelock(dispatch: Dispatch) -> Fault:
    kind, cause = FaultKind.LIVELOCK, "the running waves are in loops that change nothing"
    if any(wave.status == WaveStatus.AT_BARRIER for wave in dispatch.iterate_waves()):
        kind, cause = FaultKind.DEADLOCK, f"a barrier can never complete: {cause}"
    native_state = dispatch.native
    if native_state.started == native_state.group_count:
        return describe_unfinished(dispatch, Outcome.HANG, kind, cause)
    if native_state.resident < dispatch.gpu_resident_groups:
        cause = (
            f"the simulator has scratch memory for {native_state.resident:,} resident groups, which make no progress; "
            f"a GPU may keep up to {dispatch.gpu_resident_groups:,} resident, and those might end the wait"
        )
        return describe_unfinished(dispatch, Outcome.UNSUPPORTED, FaultKind.RESIDENT_GROUP_LIMIT, cause)
    cause += f", and the GPU is full: {native_state.group_count - native_state.started:,} groups can never start"
    return describe_unfinished(dispatch, Outcome.HANG, kind, cause)


def describe_unfinished(dispatch: Dispatch, outcome: Outcome, kind: FaultKind, cause: str) -> Fault:
    """Returns a fault whose message is `cause`, followed by the location of each wave."""
    live_waves = sorted(
        (wave for wave in dispatch.iterate_waves() if wave.status != WaveStatus.IDLE), key=_get_wave_location
    )
    lines = []
    for (is_waiting, index), waves in groupby(live_waves, _get_wave_location):
        status = "waiting at the barrier" if is_waiting else "running"
        lines.append(f"{_format_waves(list(waves))}: {status} at {dispatch.loaded_code.format_location(index)}")
    if len(lines) > _MAX_LOCATIONS:
        lines[_MAX_LOCATIONS - 2 : -1] = [f"and waves at {len(lines) - _MAX_LOCATIONS + 1} other locations"]
    _, index = _get_wave_location(live_waves[0])
    return _add_location(Fault(outcome, "\n".join([cause, *lines]), kind=kind), dispatch, live_waves[0], index)


def _get_wave_location(wave: Wave) -> tuple[bool, int]:
    """Returns whether `wave` waits at a barrier, and its instruction index. `entry` is already past a barrier."""
    is_waiting = wave.status == WaveStatus.AT_BARRIER
    return is_waiting, wave.entry - is_waiting


def _format_waves(waves: list[Wave]) -> str:
    wave_list = ", ".join(f"group {wave.group_id} wave {wave.id}" for wave in waves[:_MAX_LISTED_WAVES])
    return f"{wave_list} and {len(waves) - _MAX_LISTED_WAVES} more" if len(waves) > _MAX_LISTED_WAVES else wave_list


def _add_location(fault: Fault, dispatch: Dispatch, wave: Wave, index: int) -> Fault:
    code = dispatch.loaded_code
    function, offset = code.get_position(index)
    stack = [index, *(frame.call_site for frame in dispatch.get_call_frames(wave))]
    listing_indices = range(max(index - _CONTEXT_BEFORE, 0), min(index + _CONTEXT_AFTER + 1, len(code)))
    return replace(
        fault,
        function=function,
        offset=offset,
        instruction=code.format_instruction(index),
        group=wave.group_id,
        wave=wave.id,
        call_stack=tuple(map(code.format_location, stack[:_MAX_FRAMES])),
        source=get_source_line(code, index),
        listing=tuple(
            f"{'=>' if listing_index == index else '  '} {code.get_position(listing_index)[1]:#06x}  "
            f"{code.format_instruction(listing_index)}"
            for listing_index in listing_indices
            if code.get_position(listing_index)[0] == function
        ),
    )
