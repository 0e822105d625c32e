"""
The happens-before order, for the race check.

Each access to shared memory is an event in a log, with ids in execution order. Machine code does not mark releases, so
the event of every store or atomic records what its wave had done and acquired by then. A wave's happens-before set is a
graph of such events, which is searched only when program order and barriers do not decide the order.
"""

from ctypes import sizeof

from harness.sim.checks.waits import record_completion
from harness.sim.codegen import state
from harness.sim.codegen.flow import Variable, define_routine, emit_if, emit_loop, emit_return, iterate_range
from harness.sim.codegen.handler_builder import HandlerBuilder
from harness.sim.codegen.opcodes import define_check
from harness.sim.codegen.state import (
    Access,
    DispatchState,
    Event,
    EventFlag,
    Group,
    HappensBefore,
    ModelLimit,
    Space,
    StopReason,
    WaitQueue,
    Wave,
    WaveStatus,
)
from harness.sim.codegen.storage import Ref, copy_memory, fill_memory
from harness.sim.codegen.values import U32, U64, Bool, select

_NO_GROUP = U32.max_value
"""The group of an event that only joins two others."""
_MAX_EVENTS = (1 << 32) - (1 << 16)


def get_event(dispatch: Ref, event_id: U32) -> Ref:
    return Ref(Event, dispatch.events + U64(event_id & state.EVENT_WINDOW - 1) * sizeof(Event))


def _append_event(dispatch: Ref) -> tuple[U32, Ref]:
    event_id = dispatch.next_event
    dispatch.next_event = event_id + 1
    dispatch.first_event = dispatch.first_event.max(event_id.max(state.EVENT_WINDOW) - (state.EVENT_WINDOW - 1))
    new_event = get_event(dispatch, event_id)
    fill_memory(new_event.pointer, 0, sizeof(Event))
    return event_id, new_event


def _start_epoch(wave: Ref) -> None:
    """Prevents the wave from reusing its earlier events for new accesses."""
    wave.epoch = Ref(DispatchState, wave.dispatch).next_event


def _get_lds_write(wave: Ref, score: U32) -> Ref:
    return Ref(state.LdsWrite, wave.lds_writes.pointer + U64(score % state.MAX_LDS_WRITES) * sizeof(state.LdsWrite))


def log_access(builder: HandlerBuilder, access: Access) -> U32:
    """Returns the event id of the current access. A loop that does not synchronise reuses its events."""
    wave, dispatch, instruction_index = builder.wave, builder.dispatch, builder.op.instruction_index
    record_completion(builder)
    slot = instruction_index % state.RECENT_EVENTS
    event_id = Variable(wave.recent_events[slot])
    is_stale = event_id.value < wave.epoch.max(dispatch.first_event)
    is_stale |= get_event(dispatch, event_id.value).instruction_index != instruction_index
    with emit_if(is_stale):
        with emit_if(dispatch.next_event >= _MAX_EVENTS, likely=False):
            builder.emit_stop(StopReason.LIMIT, detail=ModelLimit.EVENTS)
        event_id.value, new_event = _append_event(dispatch)
        group = Ref(Group, wave.group)
        new_event.group, new_event.wave, new_event.instruction_index = group.id, wave.id, instruction_index
        new_event.phase = group.phase.max(wave.awaited)  # A barrier does not cover what follows the wave's signal.
        new_event.visible_phase, new_event.flags = new_event.phase, U32(builder.op.immediate)
        new_event.access, new_event.acquired = access, wave.happens_before.acquired
        wave.recent_events[slot] = wave.last_event = event_id.value
    logged_event = get_event(dispatch, event_id.value)
    logged_event.latest, logged_event.completed = wave.last_event, wave.completed_event
    logged_event.written_back = wave.written_back_event
    if access is not Access.LOAD:
        with emit_if(wave.spaces & Space.LDS != 0):
            score = wave.counters[WaitQueue.LDS].issued + 1  # The instruction is counted after its check.
            lds_write = _get_lds_write(wave, score)
            lds_write.score, lds_write.event = score, event_id.value
    if access is Access.ATOMIC:
        _start_epoch(wave)
    return U32(event_id.value)


@define_routine(U32)
def duplicate_event(dispatch_address: U64, event_id: U32, follows: U32) -> U32:
    """Returns a copy of the event `event_id` that comes after the event `follows`."""
    dispatch = Ref(DispatchState, dispatch_address)
    duplicate, new_event = _append_event(dispatch)
    copy_memory(new_event.pointer, get_event(dispatch, event_id).pointer, sizeof(Event))
    new_event.follows = follows
    return duplicate


@define_routine(U32)
def join_events(dispatch_address: U64, first: U32, second: U32) -> U32:
    """Returns an event that releases the union of the events `first` and `second`. Id 0 is the empty set."""
    with emit_if((first == 0) | (second == 0) | (first == second)):
        emit_return(first.max(second))
    event_id, new_event = _append_event(Ref(DispatchState, dispatch_address))
    new_event.group, new_event.acquired, new_event.follows = _NO_GROUP, first, second
    return event_id


def _is_before(earlier: Ref, group: U32, wave: U32, phase: U32, in_program_order: Bool) -> Bool:
    return Bool(
        (earlier.group == group) & ((earlier.visible_phase < phase) | (U32(earlier.wave) == wave) & in_program_order)
    )


def count_passed_barriers(wave: Ref) -> U32:
    """A barrier that `wave` has signalled but not yet waited for is not counted."""
    return U32(select(wave.awaited != 0, wave.awaited - 1, Ref(Group, wave.group).phase))


def is_locally_ordered(wave: Ref, earlier: Ref) -> Bool:
    """Whether `earlier` happens before `wave`'s next access by program order or by a barrier."""
    return _is_before(earlier, Ref(Group, wave.group).id, wave.id, count_passed_barriers(wave), Bool(True))


@define_routine(Bool)
def happens_before_wave(wave_address: U64, event_id: U32) -> Bool:
    """Whether the event `event_id` happens before the wave's next access."""
    wave = Ref(Wave, wave_address)
    dispatch, current_group = Ref(DispatchState, wave.dispatch), Ref(Group, wave.group).id
    earlier_event = get_event(dispatch, event_id)
    with emit_if(is_locally_ordered(wave, earlier_event)):
        emit_return(Bool(True))
    dispatch.search = search = dispatch.search + 1
    stack = Variable(U32(0))

    def push_event(node_id: U32) -> None:
        node = get_event(dispatch, node_id)
        with emit_if((node_id >= dispatch.first_event) & (node.mark != search)):
            node.mark, node.link, stack.value = search, stack.value, node_id

    push_event(wave.happens_before.acquired)
    with emit_loop() as loop:
        current_id = stack.value
        loop.break_if(current_id == 0)
        node = get_event(dispatch, current_id)
        stack.value = node.link
        dispatch.searched += 1
        # A group shares one cache, so only other groups need a store to have completed.
        is_local = node.group == current_group
        last_visible_id = select(
            earlier_event.flags & EventFlag.NEEDS_WRITE_BACK != 0, node.written_back, node.completed
        )
        is_released = event_id <= select(is_local, node.latest, last_visible_id)
        is_in_scope = is_local | (node.flags & EventFlag.NARROW_SCOPE == 0)
        is_ordered = is_in_scope & _is_before(earlier_event, node.group, U32(node.wave), node.phase, is_released)
        with emit_if(is_ordered | (event_id == current_id)):
            emit_return(Bool(True))
        with emit_if(current_id > event_id):
            push_event(node.acquired)
            push_event(node.follows)
    return Bool(False)


@define_routine(U32)
def observe_event(wave_address: U64, event_id: U32) -> U32:
    """Records an atomic read of the write `event_id`. From another group, it is acquired at the next fence."""
    wave = Ref(Wave, wave_address)
    dispatch, happens_before = Ref(DispatchState, wave.dispatch), wave.happens_before
    source = get_event(dispatch, event_id)
    with emit_if((event_id != wave.observed_event) | (source.latest >= wave.observed_at)):
        # Wrap it in a new event, because the search treats an event's id as the time at which it was acquired.
        observation, new_event = _append_event(dispatch)
        new_event.group, new_event.acquired, new_event.follows = _NO_GROUP, happens_before.observed, event_id
        happens_before.observed, wave.observed_event, wave.observed_at = observation, event_id, observation
        with emit_if((source.group == Ref(Group, wave.group).id) | (source.group == _NO_GROUP)):
            release = duplicate_event(dispatch.pointer, event_id, event_id)
            release_event = get_event(dispatch, release)
            release_event.completed = release_event.written_back = source.latest
            release_event.flags = 0
            happens_before.acquired = join_events(dispatch.pointer, happens_before.acquired, release)
            _start_epoch(wave)
    return event_id


@define_check
def acquire_events(builder: HandlerBuilder) -> None:
    happens_before, dispatch = builder.wave.happens_before, builder.dispatch
    with emit_if(happens_before.observed != 0):
        happens_before.acquired = join_events(dispatch.pointer, happens_before.acquired, happens_before.observed)
        happens_before.observed = 0
        _start_epoch(builder.wave)
    builder.emit_next()


@define_check
def start_acquire(builder: HandlerBuilder) -> None:
    """Invalidates the outer of two caches. The inner one can still hold stale data."""
    wave = builder.wave
    wave.half_acquired = join_events(builder.dispatch.pointer, wave.half_acquired, wave.happens_before.observed)
    wave.happens_before.observed = 0
    builder.emit_next()


@define_check
def finish_acquire(builder: HandlerBuilder) -> None:
    wave, happens_before = builder.wave, builder.wave.happens_before
    with emit_if(wave.half_acquired != 0):
        happens_before.acquired = join_events(builder.dispatch.pointer, happens_before.acquired, wave.half_acquired)
        wave.half_acquired = 0
        _start_epoch(wave)
    builder.emit_next()


@define_check
def start_write_back(builder: HandlerBuilder) -> None:
    builder.wave.write_back_event = builder.wave.last_event
    _start_epoch(builder.wave)
    builder.emit_next()


def start_wave(builder: HandlerBuilder) -> None:
    wave = builder.wave
    fill_memory(wave.happens_before.pointer, 0, sizeof(HappensBefore))
    wave.last_event = wave.completed_event = wave.observed_event = 0
    wave.write_back_event = wave.written_back_event = wave.half_acquired = 0
    _start_epoch(wave)


def _defer_lds_writes(builder: HandlerBuilder) -> None:
    """Excludes the wave's LDS writes that are still in flight from the barrier at which it arrives."""
    wave, counter = builder.wave, builder.wave.counters[WaitQueue.LDS]
    pending_count = (counter.issued - counter.completed).min(U32(state.MAX_LDS_WRITES))
    for age in iterate_range(U32(0), pending_count):
        lds_write = _get_lds_write(wave, counter.issued - age)
        with emit_if((lds_write.score == counter.issued - age) & (lds_write.event >= builder.dispatch.first_event)):
            get_event(builder.dispatch, lds_write.event).visible_phase = wave.awaited


def arrive_at_barrier(builder: HandlerBuilder) -> None:
    with emit_if(builder.wave.status != WaveStatus.IDLE):
        _defer_lds_writes(builder)
    wave_set, group_set = builder.wave.happens_before, Ref(Group, builder.wave.group).happens_before
    group_set.acquired = join_events(builder.dispatch.pointer, group_set.acquired, wave_set.acquired)
    group_set.observed = join_events(builder.dispatch.pointer, group_set.observed, wave_set.observed)
    _start_epoch(builder.wave)


def depart_from_barrier(builder: HandlerBuilder) -> None:
    group = Ref(Group, builder.wave.group)
    copy_memory(builder.wave.happens_before.pointer, group.happens_before.pointer, sizeof(HappensBefore))
    _start_epoch(builder.wave)
