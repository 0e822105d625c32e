"""Decides whether two conflicting accesses race, and describes the race."""

from dataclasses import replace

from harness.amdgcn.access_table import AccessKind, AccessTable
from harness.core.fault_kinds import FaultKind
from harness.core.results import Fault
from harness.sim.checks.atomicity import ATOMIC, EXEMPT, NO_UPDATE
from harness.sim.codegen.state import Access, EncodedMicroOp, Event, Space, StopReason, Wave
from harness.sim.runtime import atomic_patterns
from harness.sim.runtime.dispatch import Dispatch
from harness.sim.runtime.fault_text import (
    ACCESSES,
    StopHandlers,
    describe_access,
    get_source_line,
    quote_code,
    resolve_arena_offset,
)
from harness.sim.runtime.liveness import is_discarded
from harness.sim.runtime.ordering_faults import describe_missing_order

type _MemoryAccess = EncodedMicroOp | Event

_ATOMIC_KINDS = (AccessKind.ATOMIC, AccessKind.SUBWORD_ATOMIC)
_LOADS = (Access.LOAD, Access.COHERENT_LOAD)


def dismiss_independent_store(dispatch: Dispatch) -> bool:
    """Returns whether the store of a `LOST_UPDATE` stop is independent of the load. If so, flags the store."""
    store, load = _get_accesses(dispatch, StopReason.LOST_UPDATE)
    if atomic_patterns.is_stored_by(dispatch.loaded_code, load.instruction_index, store.instruction_index):
        return False
    dispatch.synchronising[store.instruction_index] |= NO_UPDATE
    return True


def dismiss_conflict(dispatch: Dispatch, stop: StopReason, table: AccessTable) -> bool:
    """Returns whether the conflict at which the wave stopped is no race. If so, flags its instructions."""
    accesses = _get_accesses(dispatch, stop)
    flags, indices = dispatch.synchronising, [access.instruction_index for access in accesses]
    if stop is not StopReason.RACE:
        is_atomic = _find_kind(dispatch, table, accesses[0]) in _ATOMIC_KINDS
        flags[indices[0]] |= ATOMIC if is_atomic else 0
        return is_atomic
    previous_flags = flags[indices]
    for access, other_access in (accesses, accesses[::-1]):
        flags[access.instruction_index] |= _classify_access(dispatch, table, access, other_access)
    # With unchanged flags, a retry would stop again. A retry with new ones stops again if the race is real.
    return bool((flags[indices] != previous_flags).any())


def explain_atomicity(fault: Fault, dispatch: Dispatch, stop: StopReason, table: AccessTable) -> Fault:
    """Adds to `fault` what is known about the atomicity of its accesses."""
    kinds = [_find_kind(dispatch, table, access) for access in _get_accesses(dispatch, stop)]
    if None in kinds:
        note = "atomicity was inferred from the machine code, in which an atomic load or store can look ordinary"
    elif AccessKind.VOLATILE in kinds:
        note = "a volatile access is not atomic"
    elif sum(kind in _ATOMIC_KINDS for kind in kinds) == 1:
        note = f"only the {'later' if kinds[0] in _ATOMIC_KINDS else 'earlier'} access is atomic"
    else:
        return fault
    return replace(fault, message=f"{fault.message}\n{note}")


def _get_accesses(dispatch: Dispatch, stop: StopReason) -> tuple[_MemoryAccess, _MemoryAccess]:
    """Returns the current access and the one that it conflicts with."""
    wave = dispatch.current_wave
    micro_op = wave.current_micro_op
    return micro_op, micro_op if stop is StopReason.COLLISION else dispatch.get_event(wave.detail)


def _find_kind(dispatch: Dispatch, table: AccessTable, access: _MemoryAccess) -> AccessKind | None:
    return table.find_kind(int(dispatch.loaded_code.offsets[access.instruction_index]))


def _classify_access(dispatch: Dispatch, table: AccessTable, access: _MemoryAccess, other: _MemoryAccess) -> int:
    """Returns the flags of `access`, which conflicts with `other`."""
    code, index, kind = dispatch.loaded_code, access.instruction_index, _find_kind(dispatch, table, access)
    is_non_atomic_load = access.access in _LOADS and kind not in _ATOMIC_KINDS
    # A cmpxchg loop may start from a racing load, since the cmpxchg validates its value.
    if is_non_atomic_load and (is_discarded(code, index) or atomic_patterns.is_compare_value(code, index)):
        return EXEMPT
    if kind is None:
        may_be_atomic = other.access == Access.STORE or access.access in _LOADS
        patterns = atomic_patterns.is_coherent_load, atomic_patterns.is_exchange, atomic_patterns.is_synchronising_read
        if may_be_atomic and any(matches(code, index) for matches in patterns):
            return EXEMPT
        return ATOMIC if access.access == Access.ATOMIC else 0
    if kind is AccessKind.SUBWORD_ATOMIC and atomic_patterns.is_subword_access(code, other.instruction_index):
        return EXEMPT  # The machine code does not show which bytes of the dword the atomic is for.
    return ATOMIC if kind in _ATOMIC_KINDS or access.access == Access.ATOMIC else 0


def _quote_event(dispatch: Dispatch, event: Event) -> str:
    code = dispatch.loaded_code
    text = f"{ACCESSES[Access(event.access)]} {quote_code(code, event.instruction_index)}"
    source = get_source_line(code, event.instruction_index)
    return f"{text} ({source})" if source else text


def _describe_race(dispatch: Dispatch, wave: Wave) -> Fault:
    earlier_event = dispatch.get_event(wave.detail)
    other_text, missing_order = (
        _quote_event(dispatch, earlier_event),
        describe_missing_order(dispatch, wave, earlier_event),
    )
    reason = f"races with the {other_text} by group {earlier_event.group} wave {earlier_event.wave}; {missing_order}"
    return _describe_racing_access(dispatch, wave, reason)


def _describe_collision(dispatch: Dispatch, wave: Wave) -> Fault:
    reason = f"races with lane {wave.detail} of the same store, which has another value"
    return _describe_racing_access(dispatch, wave, reason)


def _describe_lost_update(dispatch: Dispatch, wave: Wave) -> Fault:
    load = _quote_event(dispatch, dispatch.get_event(wave.detail))
    reason = f"lost update: several lanes store a value computed from the {load} of the same address"
    return _describe_racing_access(dispatch, wave, reason)


def _describe_racing_access(dispatch: Dispatch, wave: Wave, reason: str) -> Fault:
    space, address = resolve_arena_offset(dispatch, wave, wave.address)
    if space is Space.GLOBAL:
        reason = f"{dispatch.memory.describe_address(address)}, {reason}"
    return describe_access(FaultKind.RACE, wave, space, address, reason)


HANDLERS: StopHandlers = {
    StopReason.RACE: _describe_race,
    StopReason.COLLISION: _describe_collision,
    StopReason.LOST_UPDATE: _describe_lost_update,
}
