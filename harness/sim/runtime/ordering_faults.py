"""Describes missing waits and incomplete synchronisation."""

from collections.abc import Iterator

from harness.amdgcn.memory_model import get_memory_model
from harness.core.fault_kinds import FaultKind
from harness.core.results import Fault, Outcome
from harness.sim.codegen import state
from harness.sim.codegen.state import Event, EventFlag, StopReason, Wave
from harness.sim.runtime.dispatch import Dispatch
from harness.sim.runtime.fault_text import StopHandlers, format_register, quote_code


def _describe_missing_wait(dispatch: Dispatch, wave: Wave) -> Fault:
    name, load = format_register(wave.detail), wave.read_integer(state.LOAD_INDICES + 4 * wave.detail, 4)
    message = f"{name} is used before an s_waitcnt covers its load, {quote_code(dispatch.loaded_code, load)}"
    return Fault(Outcome.ABI_VIOLATION, message, kind=FaultKind.MISSING_WAIT, register=name)


def _find_releases(dispatch: Dispatch, root_id: int, earlier: Event, earlier_id: int) -> Iterator[Event]:
    """Yields the writes, reachable from the event `root_id`, that follow `earlier` in its group."""
    stack, visited_ids = [root_id], set()
    while stack:
        event_id = stack.pop()
        if event_id > earlier_id and event_id not in visited_ids:
            visited_ids.add(event_id)
            event = dispatch.get_event(event_id)
            stack += event.acquired, event.follows
            if event.group == earlier.group and (event.wave == earlier.wave or event.phase > earlier.visible_phase):
                yield event


def _describe_missing_step(dispatch: Dispatch, wave: Wave, earlier: Event) -> str | None:
    """Returns the first step that is missing from a hand-over between groups, or None if no flag was read."""
    model, earlier_id = get_memory_model(dispatch.loaded_code.code.target), wave.detail
    for root_id in (wave.happens_before.acquired, wave.half_acquired, wave.happens_before.observed):
        for release in _find_releases(dispatch, root_id, earlier, earlier_id):
            flag_write = quote_code(dispatch.loaded_code, release.instruction_index)
            if release.flags & EventFlag.NARROW_SCOPE:
                return f"the flag's write, {flag_write}, has less than agent scope"
            if release.phase <= earlier.visible_phase:
                if earlier.flags & EventFlag.NEEDS_WRITE_BACK and release.written_back < earlier_id:
                    return f"no `{model.write_back} sc1` and wait for it precede the flag's write, {flag_write}"
                if release.completed < earlier_id:
                    return f"no wait for the writer's stores precedes the flag's write, {flag_write}"
            sequence = " and then ".join(f"`{name}`" for name in (model.outer_invalidate, model.invalidate[-1]) if name)
            return f"no {sequence} of agent scope follows the read of the flag"
    return None


def describe_missing_order(dispatch: Dispatch, wave: Wave, earlier: Event) -> str:
    """Explains why nothing orders `earlier` before the access at which `wave` stopped."""
    if earlier.group != wave.group_id:
        step = _describe_missing_step(dispatch, wave, earlier)
        return "no release and acquire orders them" + (f": {step}" if step else "")
    if earlier.visible_phase > earlier.phase:
        return (
            "the LDS write was still in flight at the barrier: "
            "the source has no release fence there, or the compiler dropped the fence's wait"
        )
    return "no barrier or atomic orders them"


HANDLERS: StopHandlers = {StopReason.MISSING_WAIT: _describe_missing_wait}
