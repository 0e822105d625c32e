"""Describes hazards and breaches of the kernel descriptor, at the probes that translation has inserted."""

from ctypes import sizeof
from typing import NamedTuple
from weakref import WeakKeyDictionary

from harness.core.fault_kinds import FaultKind
from harness.core.results import Fault, Outcome
from harness.sim.codegen.state import EncodedMicroOp, StopReason, Wave
from harness.sim.hazards.allocation import count_allocated_registers, get_unallocated_registers
from harness.sim.hazards.rules import get_rules
from harness.sim.runtime.dispatch import Dispatch
from harness.sim.runtime.fault_text import StopHandlers, format_register, quote_code
from harness.sim.translate.probes import get_effects_cache, is_scratch_access

_PAUSES = ("s_barrier", "s_sleep")


class _OpenHazard(NamedTuple):
    rule_index: int
    producer: int
    bits: int
    distance: int


class _ProbeState(NamedTuple):
    """The state of a wave after its latest probe."""

    instruction_count: int
    may_end_slice: bool
    hazards: list[_OpenHazard]


_STATES: WeakKeyDictionary[Dispatch, dict[int, _ProbeState]] = WeakKeyDictionary()
"""By the address of the wave."""


def _get_open_hazards(dispatch: Dispatch, wave: Wave, state: _ProbeState | None) -> list[_OpenHazard]:
    """Returns the hazards of `state` if its probe was the wave's previous instruction. Otherwise it left the path."""
    if state is None:
        return []
    starts_slice = dispatch.instructions == wave.scheduled_at + 1
    is_adjacent = state.may_end_slice if starts_slice else dispatch.instructions == state.instruction_count + 1
    return state.hazards if is_adjacent else []


def _check_hazards(dispatch: Dispatch, wave: Wave) -> Fault | None:
    code, index = dispatch.loaded_code, wave.current_micro_op.instruction_index
    rules, effects = get_rules(code.code.target), get_effects_cache(code.code.target)[code.get_encoding(index)]
    states, hazards = _STATES.setdefault(dispatch, {}), []
    for hazard in _get_open_hazards(dispatch, wave, states.get(dispatch.native.current_wave)):
        rule, required_distance = rules[hazard.rule_index]
        if effects.consumes[hazard.rule_index] & hazard.bits:
            message = (
                f"`{code.format_instruction(index)}` follows {quote_code(code, hazard.producer)} too closely: "
                f"{rule.description}; {rule.unit} required: {required_distance}, found: {hazard.distance}"
            )
            return Fault(Outcome.HAZARD, message, kind=FaultKind.HAZARD)
        if (distance := hazard.distance + effects.distances[hazard.rule_index]) < required_distance:
            hazards.append(hazard._replace(distance=distance))
    hazards += [_OpenHazard(rule_index, index, bits, 0) for rule_index, bits in enumerate(effects.produces) if bits]
    instruction = code.get_translated(index).instruction
    is_jump = effects.is_indirect or effects.branch_bytes is not None
    is_pause = instruction is not None and instruction.mnemonic.startswith(_PAUSES)
    may_end_slice = is_pause or (is_jump and wave.slice_budget <= index + 1 - wave.entry)
    states[dispatch.native.current_wave] = _ProbeState(dispatch.instructions, may_end_slice, [*dict.fromkeys(hazards)])
    wave.micro_op += sizeof(EncodedMicroOp)
    return None


def _describe_descriptor_breach(dispatch: Dispatch, wave: Wave) -> Fault | None:
    code, descriptor = dispatch.loaded_code, dispatch.packet.kernel.descriptor
    form = code.get_translated(wave.current_micro_op.instruction_index)
    if registers := form.referenced & get_unallocated_registers(descriptor, code.code.target):
        register = format_register(registers.bit_length() - 1)
        sgpr_count, vgpr_count, agpr_count = count_allocated_registers(descriptor, code.code.target)
        message = f"{register} is beyond the kernel descriptor's allocation of "
        message += f"{sgpr_count:d} SGPRs, {vgpr_count} VGPRs and {agpr_count} AGPRs"
        return Fault(Outcome.ABI_VIOLATION, message, kind=FaultKind.REGISTER_ALLOCATION)
    if is_scratch_access(form) and not descriptor.has_scratch:
        message = "scratch memory is accessed, but the kernel descriptor's ENABLE_PRIVATE_SEGMENT is 0"
        return Fault(Outcome.ABI_VIOLATION, message, kind=FaultKind.SCRATCH_NOT_ENABLED)
    wave.micro_op += sizeof(EncodedMicroOp)
    return None


HANDLERS: StopHandlers = {StopReason.HAZARD: _check_hazards, StopReason.DESCRIPTOR: _describe_descriptor_breach}
