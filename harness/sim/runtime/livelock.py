"""Detects spinning waves, and proves a livelock: a fair schedule that returns to an earlier state."""

from hashlib import blake2b

from harness.sim.codegen import state
from harness.sim.codegen.state import SCALARS, Group, Wave, WaveStatus
from harness.sim.runtime.dispatch import Dispatch

_ROUNDS = 8
"""Time slices per wave between two comparisons of the full state, which bounds their cost."""
_SPIN_TIME_SLICE = 256
_STALL_INSTRUCTION_LIMIT = 1_000_000_000


class LivelockDetector:
    def __init__(self, dispatch: Dispatch) -> None:
        self._dispatch = dispatch
        self._last_comparison_at = self._ended_groups = self._stalled_since = 0
        self._sampled_states: dict[bytes, int] = {}
        """By the digest of one wave's state: the `scheduled_at` with which it was first sampled."""
        self._register_states: set[bytes] = set()
        self._full_states: dict[tuple[bytes, bytes], int] = {}
        """By the digests of registers and memory: the instruction count at which that state first occurred."""

    def adapt_schedule(self) -> None:
        """
        If no group has ended since the last call, admits more groups: the resident ones may be waiting for them.

        These are scheduling heuristics, on which no proof depends.
        """
        native_state = self._dispatch.native
        if (ended_groups := native_state.started - native_state.resident) != self._ended_groups:
            self._ended_groups, self._stalled_since = ended_groups, native_state.executed
            return
        if native_state.group_count == 1 and not native_state.random:
            return
        if is_spinning := self._is_first_wave_spinning():
            native_state.spin_time_slice = _SPIN_TIME_SLICE
        # Each resident wave costs host memory, so the slots beyond the speculative ones need stronger evidence.
        is_waiting = is_spinning or native_state.executed - self._stalled_since > _STALL_INSTRUCTION_LIMIT
        group_limit = native_state.slots if is_waiting else native_state.speculative_slots
        native_state.resident_limit = max(
            native_state.resident_limit, min(2 * native_state.resident_limit, group_limit)
        )

    def _is_first_wave_spinning(self) -> bool:
        """Whether the first ready wave has the same registers as after an earlier time slice."""
        wave = next(wave for wave in self._dispatch.iterate_waves() if wave.status == WaveStatus.READY)
        first_sampled_at = self._sampled_states.setdefault(self._hash_registers([wave]), wave.scheduled_at)
        return bool(first_sampled_at != wave.scheduled_at)

    def is_livelocked(self) -> bool:
        """Whether the resident waves provably never end, and no other group can become resident."""
        native_state = self._dispatch.native
        round_length = (
            native_state.resident * native_state.waves_per_group * (native_state.spin_time_slice or state.TIME_SLICE)
        )
        if native_state.executed < self._last_comparison_at + round_length * _ROUNDS:
            return False
        if native_state.started < native_state.group_count and native_state.resident < native_state.slots:
            return False
        self._last_comparison_at = native_state.executed
        waves = list(self._dispatch.iterate_waves())
        register_digest = self._hash_registers(waves)
        # Memory is large, so it is hashed only once the registers repeat.
        if register_digest not in self._register_states:
            self._register_states.add(register_digest)
            return False
        cycle_start = self._full_states.setdefault((register_digest, self._hash_memory()), native_state.executed)
        return all(wave.scheduled_at >= cycle_start for wave in waves if wave.status == WaveStatus.READY)

    def _hash_registers(self, waves: list[Wave]) -> bytes:
        native_state, digest = self._dispatch.native, blake2b()
        for wave in waves:
            # A wave that reads the clock depends on state that never repeats.
            pending_barriers = wave.awaited and wave.awaited + 1 - Group.from_address(wave.group).phase
            control = wave.group_id, wave.id, wave.status, wave.entry, wave.depth, wave.clock_reads
            digest.update(repr((control, pending_barriers)).encode())
            if wave.status != WaveStatus.IDLE:
                digest.update(wave.read_bytes(SCALARS, state.ZERO - SCALARS))
                for base, count in (
                    (state.FIRST_VGPR, native_state.vgpr_count),
                    (state.FIRST_AGPR, native_state.agpr_count),
                ):
                    digest.update(wave.read_bytes(state.get_register_offset(base), count * state.VGPR_BYTES))
        return digest.digest()

    def _hash_memory(self) -> bytes:
        memory, digest = self._dispatch.memory, blake2b()
        for allocation in memory.allocations:
            digest.update(memory.get_view(allocation).data)
        for wave in self._dispatch.iterate_waves():
            stack_size = (wave.stack_peak + -wave.stack_peak % 4) << wave.lane_shift
            digest.update(memory.arena[wave.scratch_offset :][:stack_size].data)
            if wave.id == 0:
                digest.update(memory.arena[wave.lds_offset :][: wave.lds_size].data)
        return digest.digest()
