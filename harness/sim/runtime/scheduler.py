"""
Starts groups and schedules their waves. It is native code, so that a barrier does not return to Python.

A resident group occupies a slot, which provides its LDS, and its waves' registers and scratch memory. Ready waves wait
in a ring buffer. A wave runs until it ends, reaches a barrier or exhausts its time slice, a number of instructions.
"""

from collections.abc import Callable, Iterable, Iterator
from ctypes import c_uint32, c_uint64, sizeof

from harness.sim import checks
from harness.sim.codegen import flow, state
from harness.sim.codegen.flow import Variable, call_address, emit_if, emit_if_else, emit_loop, emit_return
from harness.sim.codegen.handler_builder import HandlerBuilder
from harness.sim.codegen.opcodes import define_handler
from harness.sim.codegen.state import SCALARS, SCRATCH_ARENA, VGPRS, EncodedMicroOp, Group, StopReason, Wave, WaveStatus
from harness.sim.codegen.storage import Ref, copy_memory, fill_memory, view_array
from harness.sim.codegen.values import I64, U32, U64, select

_MAX_SEEDED_SLICE = 511
_WAVE_ID_SHIFT = 25  # In gfx12's ttmp8.
_STALL_INSTRUCTION_LIMIT = 200_000
"""After this many instructions in which no group ends, another becomes resident: the others may be waiting for it."""


class _Scheduler:
    def __init__(self, builder: HandlerBuilder) -> None:
        self.dispatch, self.track_definedness = builder.dispatch, builder.track_definedness

    def _create_builder(self, wave: U64) -> HandlerBuilder:
        return HandlerBuilder(wave, U64(0), self.track_definedness)

    def _emit_hooks(self, hooks: Iterable[Callable[[HandlerBuilder], None]], wave: U64) -> None:
        for hook in hooks if self.track_definedness else ():
            hook(self._create_builder(wave))

    def _iterate_waves(self, group: Ref) -> Iterator[tuple[U32, Ref]]:
        for wave_id in flow.iterate_range(U32(0), self.dispatch.waves_per_group):
            yield wave_id, Ref(Wave, group.waves + U64(wave_id) * state.WAVE_STRIDE)

    def _generate_random(self) -> U32:
        """Advances a xorshift generator. The state 0, which is the unseeded schedule, stays 0."""
        bits = self.dispatch.random
        bits ^= bits << 13
        bits ^= bits >> 7
        bits ^= bits << 17
        self.dispatch.random = bits
        return U32(bits >> 16)

    def _enqueue_wave(self, wave: Ref) -> None:
        dispatch = self.dispatch
        wave.status = WaveStatus.READY
        view_array(c_uint64, dispatch.queue)[dispatch.tail & dispatch.queue_mask] = wave.pointer
        dispatch.tail += 1

    def _dequeue_wave(self) -> Ref:
        dispatch = self.dispatch
        queue, head, mask = view_array(c_uint64, dispatch.queue), dispatch.head, dispatch.queue_mask
        # Use FIFO order while waves spin, so that the state of a livelock repeats.
        random = select(dispatch.spin_time_slice != 0, U32(0), self._generate_random())
        index = (head + random % (dispatch.tail - head)) & mask
        wave = Ref(Wave, queue[index])
        queue[index] = queue[head & mask]
        dispatch.head = head + 1
        return wave

    def _start_group(self) -> None:
        dispatch, slot = self.dispatch, Variable(U32(0))
        groups = view_array(Group, dispatch.groups)
        with emit_loop() as search:
            search.break_if(groups[slot.value].live == 0)
            slot.value += 1
        group = groups[slot.value]
        fill_memory(group.pointer, 0, sizeof(Group))
        first_wave = slot.value * dispatch.waves_per_group
        group.waves, group.live = dispatch.waves + U64(first_wave) * state.WAVE_STRIDE, dispatch.waves_per_group
        group.id = view_array(c_uint32, dispatch.order)[dispatch.started]
        group.lds_offset = slot.value * dispatch.lds_stride + state.LDS_ARENA.start
        dispatch.started += 1
        dispatch.resident += 1
        for wave_id, wave in self._iterate_waves(group):
            self._initialize_wave(wave, group, wave_id, first_wave + wave_id)
            self._emit_hooks(checks.ON_WAVE_START, wave.pointer)
            self._load_registers(self._create_builder(wave.pointer), group)
            self._enqueue_wave(wave)
        self._emit_hooks(checks.ON_GROUP_START, group.waves)

    def _initialize_wave(self, wave: Ref, group: Ref, wave_id: U32, slot: U32) -> None:
        dispatch = self.dispatch
        wave.dispatch, wave.arena, wave.group, wave.id = dispatch.pointer, dispatch.arena, group.pointer, wave_id
        wave.lane_shift, wave.lds_offset, wave.lds_size = dispatch.lane_shift, group.lds_offset, dispatch.lds_size
        relative_offset = slot * dispatch.lane_bytes << dispatch.lane_shift
        wave.scratch_address = U64(relative_offset) + state.SCRATCH_ADDRESS
        wave.scratch_offset = relative_offset + SCRATCH_ARENA.start
        remaining_bytes = len(SCRATCH_ARENA) - relative_offset >> dispatch.lane_shift & ~3
        wave.private_size = select(dispatch.hardware_scratch != 0, remaining_bytes, dispatch.lane_bytes)
        with emit_if(wave.frame_capacity == 0):
            wave.frames = dispatch.frames + U64(slot) * dispatch.frame_size * state.INITIAL_FRAME_CAPACITY
            wave.frame_capacity = state.INITIAL_FRAME_CAPACITY
        wave.depth = wave.awaited = 0
        wave.entry = dispatch.kernel_entry
        wave.micro_op = view_array(c_uint64, dispatch.first_micro_ops)[dispatch.kernel_entry]

    def _load_registers(self, builder: HandlerBuilder, group: Ref) -> None:
        dispatch, wave, size = self.dispatch, builder.wave, state.PROTOTYPE_END - SCALARS
        for layer in builder.layers:
            copy_memory(builder.locate_register(SCALARS, layer), dispatch.prototype + layer * size, size)
        remainder, ids = group.id, []
        for axis in range(3):
            ids.append(remainder % dispatch.grid[axis])
            builder.write_register(dispatch.group_id_registers[axis], ids[axis])
            remainder //= dispatch.grid[axis]
        builder.write_register(dispatch.packed_group_ids, ids[1] & 0xFFFF | ids[2] << 16)
        builder.write_register(dispatch.wave_id_register, wave.id << _WAVE_ID_SHIFT)
        builder.write_register(dispatch.scratch_base_register, wave.scratch_address)
        builder.write_register(dispatch.wave_offset_register, wave.scratch_offset - SCRATCH_ARENA.start)
        lane_count = (dispatch.threads - (wave.id << wave.lane_shift)).min(U32(1) << wave.lane_shift)
        builder.write_register(state.EXEC, U64(-1) >> 64 - lane_count)
        id_bytes = dispatch.workitem_id_vgprs * state.VGPR_BYTES
        copy_memory(builder.locate_register(VGPRS), dispatch.workitem_ids + U64(wave.id * id_bytes), id_bytes)
        if builder.track_definedness:
            fill_memory(builder.locate_register(VGPRS, state.VALID_BITS), 0xFF, id_bytes)

    def _select_wave(self) -> None:
        dispatch = self.dispatch
        with emit_loop() as admission_loop:
            is_full = dispatch.resident >= dispatch.resident_limit
            admission_loop.break_if(is_full | (dispatch.started == dispatch.group_count))
            with emit_if(dispatch.resident >= dispatch.mapped_slots, likely=False):
                emit_return(U32(StopReason.NEEDS_SLOTS))
            self._start_group()
        with emit_if(dispatch.resident == 0):
            emit_return(U32(StopReason.DONE))
        with emit_if(dispatch.head == dispatch.tail):
            emit_return(U32(StopReason.DEADLOCK))
        with emit_if(dispatch.executed >= dispatch.pause_at):
            emit_return(U32(StopReason.PAUSE))
        wave = self._dequeue_wave()
        time_slice = select(dispatch.random != 0, (self._generate_random() & _MAX_SEEDED_SLICE) + 1, state.TIME_SLICE)
        wave.slice_budget = I64(select(dispatch.spin_time_slice != 0, dispatch.spin_time_slice, time_slice))
        wave.scheduled_at = dispatch.executed
        dispatch.executed += wave.slice_budget
        dispatch.current_wave = wave.pointer
        self._emit_hooks(checks.ON_TIME_SLICE, wave.pointer)

    def _end_time_slice(self, wave: Ref, stop: U32) -> None:
        dispatch, group = self.dispatch, Ref(Group, wave.group)
        dispatch.executed -= wave.slice_budget
        dispatch.current_wave = 0
        with emit_if_else(stop == StopReason.SLICE) as (yield_path, halt_path):
            with yield_path:
                self._enqueue_wave(wave)
            with halt_path:
                self._update_barrier(wave, group, stop)
        with emit_if(dispatch.executed - dispatch.progress_at > _STALL_INSTRUCTION_LIMIT):
            dispatch.resident_limit += U32(dispatch.resident_limit < dispatch.speculative_slots)
            dispatch.progress_at = dispatch.executed

    def _update_barrier(self, wave: Ref, group: Ref, stop: U32) -> None:
        """Updates the barrier of `group` after `wave` stops. As in hardware, it does not wait for ended waves."""
        is_end, is_signal = stop == StopReason.END, (stop == StopReason.BARRIER) | (stop == StopReason.SIGNAL)
        was_counted = wave.awaited > group.phase
        group.live -= U32(is_end)
        group.arrived += U32(is_signal & ~was_counted) - U32(is_end & was_counted)
        wave.awaited = select(is_signal, group.phase + 1, wave.awaited)
        wave.status = select(is_end, U32(WaveStatus.IDLE), WaveStatus.AT_BARRIER)
        with emit_if(stop == StopReason.SIGNAL):
            self._enqueue_wave(wave)
        with emit_if_else(stop == StopReason.WAIT) as (wait_path, arrive_path):
            with wait_path:
                self._wake_wave(wave, group)
            with arrive_path:
                self._emit_hooks(checks.ON_BARRIER_ARRIVAL, wave.pointer)
                with emit_if(group.arrived == group.live):
                    self._release_barrier(group)

    def _wake_wave(self, wave: Ref, group: Ref) -> None:
        with emit_if((wave.status == WaveStatus.AT_BARRIER) & (wave.awaited != 0) & (wave.awaited <= group.phase)):
            wave.awaited = 0
            self._emit_hooks(checks.ON_BARRIER_RELEASE, wave.pointer)
            self._enqueue_wave(wave)

    def _release_barrier(self, group: Ref) -> None:
        dispatch = self.dispatch
        group.arrived = 0
        group.phase += 1
        for _, wave in self._iterate_waves(group):
            self._wake_wave(wave, group)
        with emit_if(group.live == 0):
            dispatch.resident -= 1
            dispatch.spin_time_slice = 0
            dispatch.progress_at = dispatch.executed

    def emit_main_loop(self) -> None:
        with emit_loop():
            with emit_if(self.dispatch.current_wave == 0):
                self._select_wave()
            wave = Ref(Wave, self.dispatch.current_wave)
            first_handler = select(wave.intercept != 0, wave.intercept, Ref(EncodedMicroOp, wave.micro_op).handler)
            stop = call_address(first_handler, wave.pointer, wave.micro_op)
            with emit_if(stop > StopReason.SLICE, likely=False):
                emit_return(stop)
            self._end_time_slice(wave, stop)


@define_handler
def run_scheduler(builder: HandlerBuilder) -> None:
    """Runs until the dispatch ends, pauses or a wave, `current_wave`, stops for Python. Call it again to resume."""
    _Scheduler(builder).emit_main_loop()
