"""One kernel dispatch: allocates the state of the native scheduler, and exposes it to Python at each stop."""

import ctypes
import struct
from collections.abc import Iterator
from ctypes import sizeof
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.amdgcn.kernel import Kernel
from harness.core.options import SimulationOptions
from harness.core.results import Extent, count_dimensions
from harness.errors import InputError
from harness.sim.checks import abi
from harness.sim.codegen import state
from harness.sim.codegen.state import FIRST_VGPR, WAVE_STRIDE, CallFrame, DispatchState, Event, Group, StopReason, Wave
from harness.sim.runtime import startup
from harness.sim.runtime.host_memory import SparseArray, allocate_zeros
from harness.sim.runtime.loaded_code import LoadedCodeObject
from harness.sim.runtime.memory import Allocation, Memory

MAX_GROUPS = 1 << 24
MAX_THREADS = 1024
MAX_LANE_BYTES = 131_056
"""The hardware's limit on scratch memory per lane."""
_MIN_RESIDENT_WAVES = 3328
"""An MI210's capacity. The HSA agent reports that GPU for every target, and a program may size its grid from it."""
_SEEDED_RESIDENT_GROUPS = 4
_PRELOAD_PROLOGUE = 256
_KERNARG_ALIGNMENT = 64
DISPATCH_PACKET = struct.Struct("<6H5I2Q16x")
KERNEL_DISPATCH = 2


@dataclass(frozen=True)
class DispatchPacket:
    """The fields of an AQL kernel dispatch packet."""

    kernel: Kernel
    groups: Extent
    threads: Extent
    kernargs: Allocation
    lds_size: int
    """The sum of the fixed and the dynamic size."""
    private_size: int


class Dispatch:
    def __init__(
        self, memory: Memory, loaded_code: LoadedCodeObject, packet: DispatchPacket, options: SimulationOptions
    ) -> None:
        _check_limits(packet, loaded_code)
        self.memory, self.loaded_code, self.packet = memory, loaded_code, packet
        self.native = DispatchState(arena=memory.arena.ctypes.data)
        self._referenced_arrays: list[Any] = []
        self._grown_frames: dict[int, NDArray[np.uint8]] = {}
        """By the address of their wave."""
        self._initialize_code()
        if loaded_code.engine.track_definedness:
            self._initialize_checks()
        self._initialize_waves(options)
        self._initialize_schedule(options.seed)
        self.regions = memory.get_regions()
        self.native.regions, self.native.region_count = self.regions.ctypes.data, len(self.regions)

    def keep_alive(self, array: NDArray[Any]) -> int:
        """Returns the address of `array`, which stays valid for the lifetime of the dispatch."""
        self._referenced_arrays.append(array)
        return int(array.ctypes.data)

    def _initialize_code(self) -> None:
        native_state, loaded_code, kernel = self.native, self.loaded_code, self.packet.kernel
        # Firmware that preloads arguments skips the code that would load them.
        prologue_size = _PRELOAD_PROLOGUE if kernel.descriptor.preloaded_dwords else 0
        entry = loaded_code.find_instruction(kernel.entry + prologue_size)
        if entry is None:
            raise InputError(f"the descriptor of kernel {kernel.name!r} has an invalid entry offset: {kernel.entry:#x}")
        native_state.code_address, native_state.code_size, native_state.kernel_entry = (
            loaded_code.base,
            loaded_code.code.size,
            entry,
        )
        native_state.instruction_indices = self.keep_alive(loaded_code.instruction_indices)
        native_state.first_micro_ops = self.keep_alive(loaded_code.first_micro_ops)
        native_state.vgpr_count, native_state.agpr_count = (
            max((index + 1 - base for index in loaded_code.referenced if 0 <= index - base < 256), default=0)
            for base in (FIRST_VGPR, state.FIRST_AGPR)
        )
        native_state.frame_size = sizeof(CallFrame)

    def _initialize_checks(self) -> None:
        native_state, loaded_code = self.native, self.loaded_code
        saved_registers = np.array(sorted(loaded_code.written_by_callees & abi.SAVED_VECTORS), np.uint32)
        native_state.saved_registers, native_state.saved_count = self.keep_alive(saved_registers), len(saved_registers)
        native_state.frame_size, native_state.exported = (
            abi.get_frame_size(len(saved_registers)),
            self.keep_alive(loaded_code.exported),
        )
        native_state.cmpxchg_candidates = self.keep_alive(loaded_code.cmpxchg_candidates)
        native_state.first_event = native_state.next_event = self.memory.next_event
        native_state.events = self.keep_alive(allocate_zeros(state.EVENT_WINDOW * sizeof(Event)))
        native_state.mapped_byte_shadow = self.keep_alive(self.memory.mapped_byte_shadow)
        self.synchronising = np.zeros(len(loaded_code), np.uint8)
        native_state.synchronising = self.keep_alive(self.synchronising)

    def _initialize_waves(self, options: SimulationOptions) -> None:
        native_state, packet, kernel = self.native, self.packet, self.packet.kernel
        native_state.grid[:] = packet.groups
        native_state.threads, native_state.lane_shift = prod(packet.threads), kernel.wave_size.bit_length() - 1
        native_state.lds_size, native_state.lds_stride = packet.lds_size, packet.lds_size + -packet.lds_size % 256
        granule = self.loaded_code.code.target.scratch_granule_bytes // kernel.wave_size
        native_state.lane_bytes = packet.private_size + -packet.private_size % granule
        native_state.hardware_scratch = options.scratch == "hardware"
        ids = startup.compute_workitem_ids(kernel, self.loaded_code.code.target, packet.threads)
        native_state.workitem_ids, native_state.waves_per_group, native_state.workitem_id_vgprs = (
            self.keep_alive(ids),
            *ids.shape[:2],
        )
        aql_packet = self.memory.upload_buffer("the dispatch packet", self._encode_packet(), writable=False)
        queue = self.memory.upload_buffer("the queue", _encode_queue(), writable=False)
        self.owned_allocations, kernargs = (aql_packet, queue), self.memory.get_view(packet.kernargs).tobytes()
        user = startup.UserData(
            aql_packet.address, queue.address, packet.kernargs.address, kernargs, native_state.lane_bytes
        )
        native_state.prototype = self.keep_alive(
            startup.build_prototype(native_state, kernel, self.loaded_code.code.target, user)
        )

    def _encode_packet(self) -> bytes:
        packet = self.packet
        return DISPATCH_PACKET.pack(
            *(KERNEL_DISPATCH, count_dimensions(packet.groups, packet.threads), *packet.threads, 0),
            *(count * size for count, size in zip(packet.groups, packet.threads, strict=True)),
            *(packet.private_size, packet.lds_size),
            *(self.loaded_code.base + packet.kernel.descriptor_offset, packet.kernargs.address),
        )

    def _initialize_schedule(self, seed: int) -> None:
        native_state = self.native
        native_state.group_count = prod(self.packet.groups)
        self._group_scratch_size = native_state.waves_per_group * native_state.lane_bytes << native_state.lane_shift
        target = self.loaded_code.code.target
        self.gpu_resident_groups: int = min(
            native_state.group_count,
            target.max_resident_waves // native_state.waves_per_group,
            target.compute_units * target.lds_bytes // max(native_state.lds_size, 1),
        )
        """An upper bound on the resident groups of the target's largest GPU."""
        native_state.slots = min(
            native_state.group_count,
            max(target.max_resident_waves, _MIN_RESIDENT_WAVES) // native_state.waves_per_group,
            len(state.LDS_ARENA) // max(native_state.lds_stride, 1),
            len(state.SCRATCH_ARENA) // 2 // max(self._group_scratch_size, 1),
        )
        native_state.speculative_slots = min(native_state.slots, _MIN_RESIDENT_WAVES // native_state.waves_per_group)
        order = np.arange(native_state.group_count, dtype=np.uint32)
        native_state.resident_limit = min(native_state.slots, _SEEDED_RESIDENT_GROUPS if seed else 1)
        if seed:
            generator = np.random.default_rng(abs(seed))
            generator.shuffle(order)
            native_state.random = int(generator.integers(1, 1 << 63))
        wave_count = native_state.slots * native_state.waves_per_group
        native_state.order, native_state.queue_mask = self.keep_alive(order), (1 << wave_count.bit_length()) - 1
        native_state.queue = self.keep_alive(np.zeros(native_state.queue_mask + 1, np.uint64))
        native_state.groups = self.keep_alive(np.zeros(native_state.slots * sizeof(Group), np.uint8))
        self._frames = SparseArray(wave_count * native_state.frame_size * state.INITIAL_FRAME_CAPACITY)
        self._waves = SparseArray(wave_count * WAVE_STRIDE)
        native_state.frames, native_state.waves = self._frames.address, self._waves.address
        self.map_slots()
        Wave.from_address(native_state.waves).dispatch = ctypes.addressof(native_state)

    def map_slots(self) -> None:
        """Maps host memory for the groups that the scheduler is about to make resident."""
        native_state, memory = self.native, self.memory
        slot_count = native_state.resident_limit
        wave_count = slot_count * native_state.waves_per_group
        self._waves.map_range(0, wave_count * WAVE_STRIDE)
        self._frames.map_range(0, wave_count * native_state.frame_size * state.INITIAL_FRAME_CAPACITY)
        lds, scratch = state.LDS_ARENA, state.SCRATCH_ARENA
        memory.map_range(lds.start, lds.start + slot_count * native_state.lds_stride)
        # With hardware scratch, an out-of-bounds access may touch any of it.
        scratch_size = len(scratch) if native_state.hardware_scratch else slot_count * self._group_scratch_size
        memory.map_range(scratch.start, scratch.start + scratch_size, is_private=True)
        native_state.mapped_slots = slot_count

    def grow_frames(self) -> None:
        """Doubles the current wave's capacity for nested calls."""
        wave, frame_size = self.current_wave, self.native.frame_size
        capacity = min(2 * wave.frame_capacity, state.MAX_CALL_DEPTH)
        frames = np.empty(capacity * frame_size, np.uint8)
        ctypes.memmove(frames.ctypes.data, wave.frames, wave.depth * frame_size)
        self._grown_frames[self.native.current_wave] = frames
        wave.frames, wave.frame_capacity = frames.ctypes.data, capacity

    def resume_engine(self) -> StopReason:
        return StopReason(self.loaded_code.engine.run_scheduler(self.native.waves, 0))

    @property
    def current_wave(self) -> Wave:
        """The wave that stopped."""
        return Wave.from_address(self.native.current_wave)

    def iterate_waves(self) -> Iterator[Wave]:
        """Yields the latest wave of each slot that has been used."""
        native_state = self.native
        for slot in range(native_state.mapped_slots * native_state.waves_per_group):
            wave = Wave.from_address(native_state.waves + slot * WAVE_STRIDE)
            if not wave.group:
                break
            yield wave

    @property
    def instructions(self) -> int:
        """The instructions executed so far, including one that has faulted."""
        if not self.native.current_wave:
            return int(self.native.executed)
        wave = self.current_wave
        return int(self.native.executed - wave.slice_budget + wave.current_micro_op.instruction_index + 1 - wave.entry)

    def get_event(self, event_id: int) -> Event:
        return Event.from_address(self.native.events + event_id % state.EVENT_WINDOW * sizeof(Event))

    def get_call_frames(self, wave: Wave) -> list[CallFrame]:
        """Returns the call frames of `wave`, innermost first."""
        frame_size = self.native.frame_size
        return [CallFrame.from_address(wave.frames + depth * frame_size) for depth in reversed(range(wave.depth))]


def pad_kernargs(data: bytes) -> bytes:
    """Pads `data` to the kernarg segment's alignment, on which LLVM relies when it widens loads."""
    return data + bytes(-len(data) % _KERNARG_ALIGNMENT)


def _encode_queue() -> bytes:
    """Returns an `amd_queue_t` with only the apertures set; compiled code reads no other field."""
    return struct.pack("<64xII184x", state.SHARED_APERTURE >> 32, state.PRIVATE_APERTURE >> 32)


def _check_limits(packet: DispatchPacket, loaded_code: LoadedCodeObject) -> None:
    kernel, target, thread_count = packet.kernel, loaded_code.code.target, prod(packet.threads)
    if min(packet.groups + packet.threads) < 1:
        raise InputError(f"groups and threads must be at least 1, got {packet.groups} and {packet.threads}")
    if kernel.wave_size != target.wave_size:
        raise InputError(f"kernel {kernel.name!r} has wave size {kernel.wave_size}, unsupported on {target.name}")
    if kernel.required_threads not in (None, packet.threads):
        required_size = " x ".join(map(str, kernel.required_threads or ()))
        raise InputError(f"kernel {kernel.name!r} requires groups of {required_size} threads, got {packet.threads}")
    for amount, limit, unit in (
        (thread_count, min(kernel.max_threads, MAX_THREADS), "threads per group"),
        (prod(packet.groups), MAX_GROUPS, "groups"),
        (prod(packet.groups) * thread_count, (1 << 32) - 1, "threads in total"),
        (packet.lds_size, target.lds_bytes, "bytes of LDS"),
        (packet.private_size, MAX_LANE_BYTES, "bytes of stack per lane"),
    ):
        if amount > limit:
            raise InputError(f"kernel {kernel.name!r} can have at most {limit:,} {unit}, got {amount:,}")
