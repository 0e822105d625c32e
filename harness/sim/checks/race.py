"""
Stops at an access to LDS or global memory that conflicts with one that does not happen before it.

A check runs between the micro-op that computes an access's arena offsets and the one that moves its data. It compares
the access with the events in the shadow memory (`checks.shadow_cells`), and then stores the current event there.
"""

from collections.abc import Iterator
from functools import partial

from harness.amdgcn.instruction import MCInst
from harness.amdgcn.memory_model import MemoryModel, get_memory_model
from harness.amdgcn.target import Target
from harness.sim.checks import atomicity, chains, collisions, ordering, shadow_cells
from harness.sim.checks.ordering import count_passed_barriers, get_event, happens_before_wave, is_locally_ordered
from harness.sim.checks.shadow_cells import FIRST_READ, LATER_READ, WRITE, ShadowCells, get_dword_shadow
from harness.sim.codegen import flow, state
from harness.sim.codegen.flow import Variable, emit_if, emit_loop, emit_return, iterate_range
from harness.sim.codegen.handler_builder import HandlerBuilder
from harness.sim.codegen.lanes import Chunk
from harness.sim.codegen.opcodes import add_handler
from harness.sim.codegen.state import (
    DATA,
    VALID_BITS,
    Access,
    AccessPattern,
    DispatchState,
    EventFlag,
    Space,
    StopReason,
    Wave,
)
from harness.sim.codegen.storage import Ref, extract_element, load_chunk
from harness.sim.codegen.values import U16, U32, U64, Bool, get_lane_indices, select
from harness.sim.semantics.transfer import load_scalars
from harness.sim.translate.lowering.emit import MicroOp, make_reg

_SEARCH_PAUSE_INTERVAL = 5_000_000
"""One access can search the whole log, so a count of instructions does not bound the time until Ctrl-C works."""


def instrument_micro_ops(instruction: MCInst, micro_ops: list[MicroOp], target: Target) -> list[MicroOp]:
    model = get_memory_model(target)
    fences: dict[str | None, str] = {
        **dict.fromkeys(
            model.invalidate, ordering.finish_acquire if model.outer_invalidate else ordering.acquire_events
        ),
        model.outer_invalidate: ordering.start_acquire,
        model.write_back: ordering.start_write_back,
    }
    if instruction.mnemonic in fences and model.has_agent_scope(instruction):
        return [*micro_ops, MicroOp(fences[instruction.mnemonic])]
    checked_ops = []
    for micro_op in micro_ops:
        if micro_op.access and not micro_op.handler.startswith("locate_"):
            checked_ops.append(_make_check(micro_op, instruction, model))
        checked_ops.append(micro_op)
    return checked_ops


def _make_check(micro_op: MicroOp, instruction: MCInst, model: MemoryModel) -> MicroOp:
    """Returns the check of `micro_op`. Its source is the stored data, and `immediate` its `EventFlag`s."""
    is_coherent = micro_op.access is Access.COHERENT_LOAD
    kind = Access.LOAD if is_coherent else micro_op.access
    flags = 0
    if is_coherent or (kind is Access.ATOMIC and "dst" in instruction.operands):
        flags |= EventFlag.ATOMIC_READ
    if kind is not Access.LOAD and instruction.encoding != "ds" and not model.has_agent_scope(instruction):
        flags |= EventFlag.NARROW_SCOPE | (EventFlag.NEEDS_WRITE_BACK if model.write_back else 0)
    return micro_op._replace(
        handler=_CHECKERS[kind],
        sources=micro_op.sources[:1] if kind is Access.STORE else (make_reg(state.ZERO_VGPRS),),
        results=(),
        immediate=flags,
        # A scalar load is described as a lane for each dword.
        size=4 if micro_op.handler == load_scalars else micro_op.size,
    )


@flow.define_routine(Bool)
def _may_read(wave_address: U64, write: U32) -> Bool:
    """Whether the event `write` happens before the wave's load. Any of several stores of one value suffices."""
    dispatch, candidate = Ref(DispatchState, Ref(Wave, wave_address).dispatch), Variable(write)
    with emit_loop() as loop:
        with emit_if(happens_before_wave(wave_address, candidate.value)):
            emit_return(Bool(True))
        writer = get_event(dispatch, candidate.value)
        loop.break_if((writer.access != Access.STORE) | (writer.follows < dispatch.first_event))
        candidate.value = writer.follows
    return Bool(False)


class _RaceChecker:
    """Generates the check of one `kind` of access, whose event is `current_event`."""

    def __init__(self, kind: Access, builder: HandlerBuilder) -> None:
        self.kind, self.builder, self.wave, self.dispatch = kind, builder, builder.wave, builder.dispatch
        with emit_if(self.wave.shared == 0):
            builder.emit_next()
        with emit_if(self.dispatch.searched > _SEARCH_PAUSE_INTERVAL, likely=False):
            self.dispatch.searched = 0
            builder.emit_stop(StopReason.LONG_SEARCH)
        self.recognised = atomicity.has_flag(self.dispatch, builder.op.instruction_index, atomicity.EXEMPT)
        self.synchronises = self.recognised | (builder.op.immediate & EventFlag.ATOMIC_READ != 0)
        if kind is Access.LOAD:
            self.synchronises |= atomicity.has_flag(self.dispatch, builder.op.instruction_index, atomicity.ATOMIC)
        self.current_event = ordering.log_access(builder, kind)
        if kind is Access.STORE:
            chains.break_chain(builder)
        elif kind is Access.ATOMIC:
            self.link = chains.ChainLink(builder, self.current_event, self.synchronises)

    def emit_check(self) -> None:
        builder, wave = self.builder, self.wave
        if self.kind is Access.STORE:
            collisions.check_store(builder)
        for chunk in builder.iterate_chunks(wave.shared):
            arena_offset, is_done = wave.first_offset + chunk.first_lane * 4, Variable(Bool(False))
            with emit_if(wave.access_pattern == AccessPattern.CONTIGUOUS, likely=True):
                shadow = get_dword_shadow(builder, chunk, arena_offset)
                with emit_if(~shadow.are_split().any(), likely=True):
                    self._check_cells(shadow, U32(0), U32(-1))
                    is_done.value = Bool(True)
            with emit_if(~is_done.value):
                self._check_scattered(chunk)
        if self.kind is Access.ATOMIC:
            self.link.close_link()
            earlier_id = get_event(self.dispatch, self.current_event).follows
            with emit_if(self.synchronises & (earlier_id != 0)):
                ordering.observe_event(wave.pointer, earlier_id)
        builder.emit_next()

    def _check_scattered(self, chunk: Chunk) -> None:
        builder = self.builder
        arena_offsets, size = chunk.load(builder.locate_register(state.LANE_OFFSETS)), U32(builder.op.size)
        is_per_byte = Variable(Bool(self.wave.access_pattern == AccessPattern.BYTES))
        for offset in iterate_range(U32(0), size, 4):
            is_per_byte.value |= get_dword_shadow(builder, chunk, arena_offsets + offset & ~3).are_split().any()
        with emit_if(is_per_byte.value):
            self._require_byte_shadow(chunk, arena_offsets)
        for offset in iterate_range(U32(0), size, select(is_per_byte.value, U32(1), 4)):
            shadow = shadow_cells.get_scattered_shadow(builder, chunk, arena_offsets + offset, is_per_byte.value)
            self._check_cells(shadow, offset, select(is_per_byte.value, U32(0xFF), -1))

    def _require_byte_shadow(self, chunk: Chunk, arena_offsets: U32) -> None:
        """Stops for Python to map the byte shadow of `arena_offsets`. The check then restarts."""
        unmapped_lanes = shadow_cells.find_unmapped_lanes(self.builder, chunk, arena_offsets)
        with emit_if(unmapped_lanes != 0, likely=False):
            if self.kind is Access.ATOMIC:
                self.link.close_link()  # Earlier chunks may have replaced events of the chain.
            arena_offset = extract_element(arena_offsets, U32(unmapped_lanes.count_trailing_zeros()))
            self.builder.emit_stop(StopReason.NEEDS_BYTE_SHADOW, address=arena_offset)

    def _iterate_events(
        self, shadow: ShadowCells, field: int, lanes: Bool, before: U32 | None = None
    ) -> Iterator[tuple[U32, U16]]:
        """Yields each distinct event id in `field` of `lanes` that is still in the log, with its matching lanes."""
        event_ids = shadow.read_field(field)
        is_selected = event_ids != self.current_event if before is None else event_ids < before
        pending_lanes = Variable((lanes & (event_ids >= self.dispatch.first_event) & is_selected).to_bitmask())
        with emit_loop() as loop:
            loop.break_if(pending_lanes.value == 0)
            event_id = extract_element(event_ids, pending_lanes.value.count_trailing_zeros())
            matches = pending_lanes.value & (event_ids == event_id).to_bitmask()
            yield event_id, matches
            pending_lanes.value &= ~matches

    def _report_race(self, shadow: ShadowCells, event_id: U32, lanes: U16) -> None:
        position = U32(lanes.count_trailing_zeros())
        offsets = shadow.arena_offset if shadow.arena_offset.is_vector else get_lane_indices() * 4 + shadow.arena_offset
        lane = shadow.chunk.first_lane + position
        self.builder.emit_stop(StopReason.RACE, lane=lane, address=extract_element(offsets, position), detail=event_id)

    def _may_conflict(self, event_id: U32) -> Bool:
        earlier_index = get_event(self.dispatch, event_id).instruction_index
        return atomicity.may_conflict(self.dispatch, self.builder.op.instruction_index, earlier_index)

    def _require_order(self, shadow: ShadowCells, event_id: U32, lanes: U16) -> None:
        needs_order = self._may_conflict(event_id) & (lanes != 0)
        with emit_if(needs_order), emit_if(~happens_before_wave(self.wave.pointer, event_id), likely=False):
            self._report_race(shadow, event_id, lanes)

    def _record_read(self, shadow: ShadowCells, lanes: Bool) -> None:
        """Records the current read. The first read is replaced only by one that it happens before."""
        retained_lanes = Variable(U16(0))
        for event_id, matches in self._iterate_events(shadow, FIRST_READ, lanes):
            retained_lanes.value |= select(
                is_locally_ordered(self.wave, get_event(self.dispatch, event_id)), U16(0), matches
            )
        shadow.write_field(FIRST_READ, self.current_event, lanes & ~retained_lanes.value.to_flags())
        with emit_if(retained_lanes.value != 0):
            shadow.write_field(LATER_READ, self.current_event, retained_lanes.value.to_flags())

    def _check_cells(self, shadow: ShadowCells, offset: U32, bits: U32) -> None:
        """`offset` is in bytes from the start of the access, and `bits` masks the data of one shadow cell."""
        if self.kind is Access.LOAD:
            self._check_load(shadow)
            return
        changing_lanes = shadow.chunk.mask
        if self.kind is Access.STORE:
            changing_lanes &= self._find_changing_lanes(shadow, offset, bits)
        # LATER_READ is set only where FIRST_READ is.
        with emit_if(shadow.chunk.has_active_lane(shadow.read_field(FIRST_READ) != 0)):
            self._check_previous_reads(shadow, changing_lanes)
        (self._check_store if self.kind is Access.STORE else self._check_atomic)(shadow, changing_lanes)
        shadow.write_field(WRITE, self.current_event, changing_lanes)

    def _check_previous_reads(self, shadow: ShadowCells, changing: Bool) -> None:
        for field in (FIRST_READ, LATER_READ):
            for event_id, matches in self._iterate_events(shadow, field, changing):
                self._require_order(shadow, event_id, matches)
        if self.kind is Access.STORE:
            # Whatever follows this store also follows those reads. Clearing them shortens later searches.
            with emit_if(~self.recognised):
                for field in (FIRST_READ, LATER_READ):
                    shadow.write_field(field, U32(0), changing)

    def _check_load(self, shadow: ShadowCells) -> None:
        for event_id, matches in self._iterate_events(shadow, WRITE, shadow.chunk.mask):
            # A load that bypasses the cache may be only volatile, so it is checked until it is known to be atomic.
            with emit_if(self._may_conflict(event_id)), emit_if(~_may_read(self.wave.pointer, event_id), likely=False):
                self._report_race(shadow, event_id, matches)
            with emit_if(self.synchronises, likely=False):
                ordering.observe_event(self.wave.pointer, event_id)
        with emit_if(~self.recognised):
            self._record_read(shadow, shadow.chunk.mask)

    def _find_changing_lanes(self, shadow: ShadowCells, offset: U32, bits: U32) -> Bool:
        """Returns the lanes that store a value different from the one in memory."""
        builder, source = self.builder, self.builder.op.sources[0].vector + (offset >> 2) * state.VGPR_BYTES
        old_values, new_values = {}, {}
        for layer in (DATA, VALID_BITS):
            dwords = load_chunk(U32, builder.locate_memory(shadow.arena_offset & ~3, layer), shadow.chunk.mask)
            old_values[layer] = dwords >> (shadow.arena_offset & 3) * 8
            new_values[layer] = shadow.chunk.load(builder.locate_register(source, layer)) >> (offset & 3) * 8
        return (
            old_values[VALID_BITS] ^ new_values[VALID_BITS]
            | (old_values[DATA] ^ new_values[DATA]) & new_values[VALID_BITS]
        ) & bits != 0

    def _check_store(self, shadow: ShadowCells, changing: Bool) -> None:
        """A silent store counts as a read, and as one more source of the value in memory."""
        silent_lanes = shadow.chunk.mask & ~changing
        for event_id, matches in self._iterate_events(shadow, WRITE, shadow.chunk.mask):
            self._require_order(shadow, event_id, matches & changing.to_bitmask())
            repeated_lanes = matches & silent_lanes.to_bitmask()
            with emit_if((repeated_lanes != 0) & ~is_locally_ordered(self.wave, get_event(self.dispatch, event_id))):
                # As the wave's latest event, the duplicate is covered by its next release.
                duplicate = ordering.duplicate_event(self.dispatch.pointer, self.current_event, event_id)
                self.wave.last_event = duplicate
                shadow.write_field(WRITE, duplicate, repeated_lanes.to_flags())
        with emit_if(silent_lanes.any()):
            self._record_read(shadow, silent_lanes)

    def _check_atomic(self, shadow: ShadowCells, lanes: Bool) -> None:
        """An atomic continues the release sequence of the write that it follows."""
        current_event = get_event(self.dispatch, self.current_event)
        self.link.record_replaced(shadow.read_field(WRITE))
        for event_id, matches in self._iterate_events(shadow, WRITE, lanes, before=self.link.start):
            earlier_event = get_event(self.dispatch, event_id)
            # Only this group accesses its LDS, so a barrier has ordered the store before every later access.
            is_ordered = (self.wave.spaces == Space.LDS) & (
                earlier_event.visible_phase < count_passed_barriers(self.wave)
            )
            with emit_if((earlier_event.access == Access.STORE) & ~is_ordered):
                self._require_order(shadow, event_id, matches)
                # Later atomics must follow the store too, so it stays in the shadow cell.
                shadow.write_field(FIRST_READ, event_id, matches.to_flags())
            current_event.follows = ordering.join_events(self.dispatch.pointer, current_event.follows, event_id)


def _generate_check(kind: Access, builder: HandlerBuilder) -> None:
    _RaceChecker(kind, builder).emit_check()


_CHECKERS = {
    kind: add_handler(f"check_{kind.name.lower()}", __name__, partial(_generate_check, kind), is_check=True)
    for kind in (Access.LOAD, Access.STORE, Access.ATOMIC)
}
