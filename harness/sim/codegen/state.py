"""
The structures that Python and the native engine share, and the layout of registers and memory.

A register has an index, as in `SpecialSgpr`, `FIRST_VGPR` and `FIRST_AGPR`, and an offset, in bytes from its `Wave`.
Simulated memory has an address, which the kernel uses, and an arena offset, in bytes from the start of the arena.
"""

from ctypes import Structure, addressof, c_int64, c_uint8, c_uint16, c_uint32, c_uint64, sizeof, string_at
from enum import IntEnum, auto

from harness.amdgcn.instruction import SpecialSgpr


class StopReason(IntEnum):
    """Why native code returned. The scheduler handles the reasons up to `SLICE` without returning to Python."""

    END = auto()
    BARRIER = auto()
    SIGNAL = auto()
    WAIT = auto()
    """gfx12 splits a barrier into these two."""
    SLICE = auto()
    DONE = auto()
    PAUSE = auto()
    DEADLOCK = auto()
    STEP = auto()
    PRINT = auto()
    LONG_SEARCH = auto()
    """The race check has searched for so long that Python must run its signal handlers."""
    PARTLY_DEFINED = auto()
    """See `subword_atomics`."""
    NEEDS_SLOTS = auto()
    NEEDS_FRAMES = auto()
    NEEDS_BYTE_SHADOW = auto()
    """These three request host memory: for another resident group, a deeper call, or `checks.shadow_cells`."""
    OUT_OF_BOUNDS = auto()
    READ_ONLY = auto()
    MISALIGNED = auto()
    BAD_SCRATCH_BASE = auto()
    BAD_JUMP = auto()
    TRAP = auto()
    UNSUPPORTED = auto()
    LIMIT = auto()
    UNDEFINED = auto()
    RACE = auto()
    COLLISION = auto()
    CLOBBERED = auto()
    MISSING_WAIT = auto()
    HAZARD = auto()
    DESCRIPTOR = auto()
    ILLEGAL_INSTRUCTION = auto()
    NEGATIVE_SCRATCH_OFFSET = auto()
    LOST_UPDATE = auto()


class ModelLimit(IntEnum):
    """Unsupported behaviour that is detected only at run time."""

    CALL_DEPTH = auto()
    BUFFER_RESOURCE = auto()
    BUFFER_EDGE = auto()
    PRIVATE_ATOMIC = auto()
    EVENTS = auto()
    MODE = auto()


class Space(IntEnum):
    GLOBAL = 1
    LDS = 2
    PRIVATE = 4


class Access(IntEnum):
    NONE = 0
    LOAD = auto()
    COHERENT_LOAD = auto()
    """An atomic or volatile load."""
    STORE = auto()
    ATOMIC = auto()


class AccessPattern(IntEnum):
    """The memory layout of an access's lanes, from the fastest to copy to the slowest."""

    CONTIGUOUS = 0
    DWORDS = auto()
    BYTES = auto()


class UseKind(IntEnum):
    """A use for which an undefined value is a fault."""

    ADDRESS = auto()
    BRANCH = auto()
    EXEC = auto()
    LANE = auto()


class Origin(IntEnum):
    """The source of undefined bits. It is stored above `ORIGIN_SHIFT`, over a register or instruction index."""

    GLOBAL = Space.GLOBAL
    LDS = Space.LDS
    REGISTER = 3
    PRIVATE = Space.PRIVATE
    CLOBBERED = 5
    INDEX = 6

    @property
    def tag(self) -> int:
        return self << ORIGIN_SHIFT


ORIGIN_SHIFT = 29
COMPUTED = 1 << ORIGIN_SHIFT - 1
"""Set in an origin once arithmetic has used the bits, which distinguishes them from padding that was only copied."""


class WaveStatus(IntEnum):
    IDLE = 0
    READY = auto()
    AT_BARRIER = auto()


class EncodedOperand(Structure):
    """An operand is the OR of the three fields, so that no handler branches on its kind. Unused fields yield zero."""

    _fields_ = (("vector", c_uint32), ("scalar", c_uint32), ("literal", c_uint64))


class EncodedMicroOp(Structure):
    """One micro-op of an instruction. Registers are identified by their byte offset in the wave."""

    _fields_ = (
        ("handler", c_uint64),
        ("sources", EncodedOperand * 4),
        ("results", c_uint32 * 3),
        ("mask", c_uint32),
        ("immediate", c_int64),
        ("size", c_uint8),
        ("access", c_uint8),
        ("uses", c_uint16 * 7),  # Register ranges: the first index, and above `USE_SHIFT` the count.
        ("instruction_index", c_uint32),
        ("next_offset", c_uint32),
        ("target", c_uint64),
    )


USE_SHIFT = 10


class MemoryRegion(Structure):
    """An allocation in global memory."""

    _fields_ = (("start", c_uint64), ("size", c_uint64), ("arena_offset", c_uint32), ("writable", c_uint32))


class CallFrame(Structure):
    """The record of one call. The registers that the ABI check saves follow it."""

    _fields_ = (("return_address", c_uint64), ("call_site", c_uint32), ("callee", c_uint32))


MAX_CALL_DEPTH = 4096
INITIAL_FRAME_CAPACITY = 8
TIME_SLICE = 20_000
"""In instructions."""
MAX_LANES = 64
FIRST_VGPR, FIRST_AGPR, REGISTER_COUNT = 256, 512, 768
STACK_POINTER, FRAME_POINTER = 32, 33
"""The indices of the SGPRs that have these roles in the calling convention."""


class WaitQueue(IntEnum):
    """A class of memory instructions that `s_waitcnt` counts."""

    VECTOR = 0
    LDS = auto()
    SCALAR = auto()
    STORE = auto()
    """gfx9 counts stores with vector loads. They are also counted here, for the race check."""


class WaitCounter(Structure):
    """The scores of one queue, as in SIInsertWaitcnts: sequence numbers of its instructions."""

    _fields_ = (("issued", c_uint32), ("completed", c_uint32), ("last_load", c_uint32), ("last_unordered", c_uint32))


class LdsWrite(Structure):
    """An LDS store or atomic: its score in `WaitQueue.LDS`, and its event."""

    _fields_ = (("score", c_uint32), ("event", c_uint32))


MAX_LDS_WRITES = 64
"""More than any target's counter can hold."""


class EventFlag(IntEnum):
    ATOMIC_READ = 1
    NARROW_SCOPE = 2
    """A write below agent scope, which releases nothing to another group."""
    NEEDS_WRITE_BACK = 4


class Event(Structure):
    """An access to shared memory; see `checks.ordering`."""

    _fields_ = (
        ("group", c_uint32),
        ("wave", c_uint16),
        ("access", c_uint8),
        ("flags", c_uint8),  # Of `EventFlag`.
        ("visible_phase", c_uint32),  # Greater than `phase` if the access was in flight at a barrier.
        ("written_back", c_uint32),  # Replaces `completed` for an event that needs a write-back.
        ("phase", c_uint32),  # The number of barriers that the group had passed.
        ("instruction_index", c_uint32),
        # It releases its wave's events up to one of the first two ids, and all that the last two events release.
        ("latest", c_uint32),
        ("completed", c_uint32),
        ("acquired", c_uint32),
        ("follows", c_uint32),
        # The visited mark and the stack link of the graph search.
        ("mark", c_uint32),
        ("link", c_uint32),
    )


EVENT_WINDOW = 1 << 23
"""The log is a ring buffer. Events that it has overwritten count as ordered before everything."""
RECENT_EVENTS = 32


class HappensBefore(Structure):
    """The events that a wave or a group has acquired, and those that its next fence will acquire."""

    _fields_ = (("acquired", c_uint32), ("observed", c_uint32))


class Group(Structure):
    _fields_ = (
        ("waves", c_uint64),
        ("id", c_uint32),
        ("live", c_uint32),
        ("arrived", c_uint32),
        ("phase", c_uint32),
        ("lds_offset", c_uint32),
        ("happens_before", HappensBefore),
    )


class Wave(Structure):
    """The state of one wave. Its registers follow the structure, from `SCALARS`."""

    _fields_ = (
        ("dispatch", c_uint64),
        ("group", c_uint64),
        ("arena", c_uint64),
        ("micro_op", c_uint64),
        ("intercept", c_uint64),  # If not 0, a handler that runs before each micro-op.
        ("slice_budget", c_int64),
        ("entry", c_uint32),  # The first instruction that is not yet charged to `slice_budget`.
        ("status", c_uint32),
        ("id", c_uint32),
        ("awaited", c_uint32),  # The phase that follows the barrier which the wave has signalled, or 0.
        ("lane_shift", c_uint32),
        ("lds_offset", c_uint32),
        ("lds_size", c_uint32),
        ("scratch_address", c_uint64),
        ("scratch_offset", c_uint32),
        ("private_size", c_uint32),
        ("stack_high_water_mark", c_uint32),  # Since the stack was last invalidated.
        ("stack_peak", c_uint32),
        ("frames", c_uint64),
        ("depth", c_uint32),
        ("frame_capacity", c_uint32),
        ("scheduled_at", c_int64),  # The launch's instruction count when the wave's latest time slice began.
        ("clock_reads", c_uint64),
        # The current access, which `semantics.addressing` describes for the following micro-ops.
        ("access_pattern", c_uint32),
        ("located", c_uint64),
        ("shared", c_uint64),
        ("first_offset", c_uint32),
        ("spaces", c_uint32),
        # Why the wave stopped.
        ("address", c_uint64),
        ("detail", c_uint64),
        ("lane", c_uint32),
        # The checks' state.
        ("counters", WaitCounter * len(WaitQueue)),
        ("happens_before", HappensBefore),
        ("last_event", c_uint32),
        ("completed_event", c_uint32),
        ("write_back_event", c_uint32),  # The last event before the latest write-back.
        ("written_back_event", c_uint32),  # The same, for the latest write-back that has completed.
        ("half_acquired", c_uint32),  # The observed events for which only the outer cache is invalidated.
        ("lds_writes", LdsWrite * MAX_LDS_WRITES),  # By score, as a ring buffer.
        ("observed_event", c_uint32),
        ("observed_at", c_uint32),
        ("epoch", c_uint32),
        ("chain_start", c_uint32),  # The first event of the current chain; see `checks.chains`.
        ("chain_end", c_uint32),  # The event that represents the whole chain, or 0.
        ("recent_events", c_uint32 * RECENT_EVENTS),
    )

    @property
    def group_id(self) -> int:
        return int(Group.from_address(self.group).id)

    @property
    def current_micro_op(self) -> EncodedMicroOp:
        return EncodedMicroOp.from_address(self.micro_op)

    def read_bytes(self, offset: int, size: int) -> bytes:
        """Reads `size` bytes at the register offset `offset`."""
        return string_at(addressof(self) + offset, size)

    def read_integer(self, offset: int, size: int) -> int:
        return int.from_bytes(self.read_bytes(offset, size), "little")

    def list_lanes(self, mask: int) -> list[int]:
        return [lane for lane in range(1 << self.lane_shift) if mask >> lane & 1]

    def list_active_lanes(self) -> list[int]:
        return self.list_lanes(self.read_integer(EXEC, 8))


class DispatchState(Structure):
    """The state of one dispatch."""

    _fields_ = (
        ("arena", c_uint64),
        ("regions", c_uint64),
        ("region_count", c_uint64),
        # The loaded code.
        ("code_address", c_uint64),
        ("code_size", c_uint64),
        ("instruction_indices", c_uint64),  # By dword of the image: 1 + the index of the instruction there, or 0.
        ("first_micro_ops", c_uint64),  # By instruction.
        ("kernel_entry", c_uint32),
        ("vgpr_count", c_uint32),
        ("agpr_count", c_uint32),
        ("saved_count", c_uint32),
        ("saved_registers", c_uint64),
        ("exported", c_uint64),  # By instruction: whether a function with external linkage starts there.
        ("cmpxchg_candidates", c_uint64),  # By instruction: whether it may load a cmpxchg's compare value.
        ("frame_size", c_uint64),
        # The initial state of a wave.
        ("prototype", c_uint64),
        ("workitem_ids", c_uint64),
        ("workitem_id_vgprs", c_uint32),
        ("group_id_registers", c_uint32 * 3),
        ("packed_group_ids", c_uint32),  # The register that contains both y and z.
        ("wave_id_register", c_uint32),
        ("wave_offset_register", c_uint32),
        ("scratch_base_register", c_uint32),
        ("stack_shift", c_uint32),  # Converts the stack pointer to bytes per lane.
        ("grid", c_uint32 * 3),
        ("threads", c_uint32),
        ("waves_per_group", c_uint32),
        ("lane_shift", c_uint32),
        ("lds_size", c_uint32),
        ("lds_stride", c_uint32),
        ("lane_bytes", c_uint32),
        ("hardware_scratch", c_uint32),
        # The schedule.
        ("order", c_uint64),
        ("group_count", c_uint32),
        ("started", c_uint32),
        ("groups", c_uint64),
        ("waves", c_uint64),
        ("frames", c_uint64),
        ("slots", c_uint32),
        ("speculative_slots", c_uint32),  # Slots that are filled without evidence that a wave spins.
        ("mapped_slots", c_uint32),  # Slots that have host memory.
        ("spin_time_slice", c_uint32),  # If not 0, the length of every time slice until a group ends.
        ("resident", c_uint32),
        ("resident_limit", c_uint32),
        ("queue_mask", c_uint32),
        ("queue", c_uint64),
        ("head", c_uint32),
        ("tail", c_uint32),
        ("random", c_uint64),
        ("current_wave", c_uint64),
        ("executed", c_int64),
        ("progress_at", c_int64),
        ("pause_at", c_int64),
        # The race check's log.
        ("first_event", c_uint32),
        ("next_event", c_uint32),
        ("search", c_uint32),
        ("searched", c_uint64),  # Events visited since the last `LONG_SEARCH` stop.
        ("events", c_uint64),
        ("mapped_byte_shadow", c_uint64),  # By `BYTE_SHADOW_BLOCK` of the arena: whether its byte shadow is mapped.
        ("synchronising", c_uint64),  # By instruction: the flags of `checks.atomicity`.
    )


VGPR_BYTES = 4 * MAX_LANES
SCALARS = -sizeof(Wave) % VGPR_BYTES + sizeof(Wave)


def get_scalar_offset(index: int) -> int:
    return SCALARS + 4 * index


def get_scalar_index(offset: int) -> int:
    return (offset - SCALARS) // 4


EXEC, VCC, M0, FLAT_SCRATCH = map(
    get_scalar_offset, (SpecialSgpr.EXEC, SpecialSgpr.VCC, SpecialSgpr.M0, SpecialSgpr.FLAT_SCRATCH)
)
# The simulator's internal registers follow the target's. Each scalar one is a pair.
SCC, MODE, ZERO = map(get_scalar_offset, (132, 134, 136))
SINK = get_scalar_offset(138)  # Receives discarded results.
SCALAR_TEMP = get_scalar_offset(140)
FIRST_LANE = get_scalar_offset(142)  # A lane mask with only bit 0 set.
ZERO_VGPRS = get_scalar_offset(192)
LANE_IDS = ZERO_VGPRS + 2 * VGPR_BYTES
PROTOTYPE_END = LANE_IDS + VGPR_BYTES  # Registers below this are initialized from the dispatch's prototype.
LANE_OFFSETS = PROTOTYPE_END  # The arena offset of each lane of the current access.
TEMPORARIES = LANE_OFFSETS + VGPR_BYTES
VGPRS = TEMPORARIES + 24 * VGPR_BYTES


def get_register_offset(index: int) -> int:
    return get_scalar_offset(index) if index < FIRST_VGPR else VGPRS + VGPR_BYTES * (index - FIRST_VGPR)


DATA, VALID_BITS, ORIGIN = LAYERS = range(3)
"""The layers of registers and of memory: the data, and its shadow of valid bits and origins, as in Memcheck."""
_SKEW = 1344  # Maps the layers to different cache sets.
REGISTER_STRIDE = get_register_offset(REGISTER_COUNT) + _SKEW
SCORES = len(LAYERS) * REGISTER_STRIDE
SCORE_TABLE_SIZE = 4 * REGISTER_COUNT + VGPR_BYTES
LOAD_INDICES = SCORES + len(WaitQueue) * SCORE_TABLE_SIZE
"""By register: the score of its latest load in each queue, and then that load's instruction index."""
WAVE_STRIDE = LOAD_INDICES + SCORE_TABLE_SIZE

# The arena contains all simulated memory. Only a bounds-checked address is converted to an arena offset.
MEMORY_STRIDE = (1 << 32) + 8192 + _SKEW
DWORD_LAYER_COUNT = len(LAYERS) + 3
ARENA_SIZE = (DWORD_LAYER_COUNT + 3 * 4) * MEMORY_STRIDE
"""The race check adds three layers of dword shadow, and three of byte shadow, which are four times as large."""
BYTE_SHADOW_BLOCK_SHIFT = 20
BYTE_SHADOW_BLOCK = 1 << BYTE_SHADOW_BLOCK_SHIFT
LDS_ARENA = range(1 << 12, 1 << 27)
SCRATCH_ARENA = range(1 << 27, 1 << 30)
GLOBAL_ARENA = range(1 << 30, (1 << 32) - (1 << 12))

# Simulated addresses.
SHARED_APERTURE = 1 << 48
PRIVATE_APERTURE = 2 << 48
SCRATCH_ADDRESS = 0x0DE0_0000_0000
