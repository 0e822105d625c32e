"""The simulated GPU's interface to a host runtime: memory, loaded code and dispatches."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from harness.amdgcn.access_table import AccessClassifier, AccessTable
from harness.amdgcn.code_object import MAX_IMAGE_SIZE, CodeObject
from harness.core.fault_kinds import FaultKind
from harness.core.options import SimulationOptions
from harness.core.results import Fault, FaultError, Outcome
from harness.sim.codegen.state import COMPUTED, VALID_BITS, StopReason
from harness.sim.debug.trace import Tracer
from harness.sim.runtime import faults, race_faults, subword_atomics
from harness.sim.runtime.dispatch import Dispatch, DispatchPacket
from harness.sim.runtime.engine import get_engine
from harness.sim.runtime.host_memory import convert_memory_errors
from harness.sim.runtime.livelock import LivelockDetector
from harness.sim.runtime.loaded_code import LoadedCodeObject
from harness.sim.runtime.memory import FIRST_CODE_ADDRESS, Allocation, Memory
from harness.sim.runtime.printf import serve_printf

_MAX_OUTPUT_BYTES = 16 << 20
_PAUSE_INTERVAL = 2_000_000
"""The engine returns to Python at this interval, so that Ctrl-C works."""


@dataclass(frozen=True)
class DispatchResult:
    fault: Fault | None
    instructions: int
    peak_stack: int
    output: bytes
    """The bytes that `printf` wrote."""


_load_cached = lru_cache(maxsize=8)(LoadedCodeObject)


def _prepare_retry(dispatch: Dispatch, stop: StopReason) -> bool:
    """Removes the cause of a stop that is not a fault. Returns whether the engine can resume."""
    match stop:
        case StopReason.OUT_OF_BOUNDS:
            return subword_atomics.extend_bounds_for_atomic(dispatch)
        case StopReason.PARTLY_DEFINED:
            subword_atomics.define_adjacent_bytes(dispatch)
        case StopReason.LOST_UPDATE:
            return race_faults.dismiss_independent_store(dispatch)
        case StopReason.NEEDS_SLOTS:
            dispatch.map_slots()
        case StopReason.NEEDS_FRAMES:
            dispatch.grow_frames()
        case StopReason.NEEDS_BYTE_SHADOW:
            dispatch.memory.map_byte_shadow(dispatch.current_wave.address)
        case _:
            return stop is StopReason.LONG_SEARCH
    return True


class Device:
    def __init__(self, options: SimulationOptions, classify_accesses: AccessClassifier | None = None) -> None:
        """Without `classify_accesses`, the race check infers which loads and stores are atomic."""
        self._classify_accesses = classify_accesses
        self._engine = get_engine(options.checks)
        self.options, self.memory = options, Memory(has_shadow_cells=self._engine.track_definedness)
        self._engine.prepare_units()
        self._next_code_address = FIRST_CODE_ADDRESS
        self._last_code: LoadedCodeObject

    @convert_memory_errors()
    def load_code(self, code: CodeObject) -> LoadedCodeObject:
        for offset, name in code.unresolved_fields.items():
            if not any(section.executable and 0 <= offset - section.offset < section.size for section in code.sections):
                message = f"the code object's data contains part of the value of {name}, which nothing defines"
                raise FaultError(Fault(Outcome.UNSUPPORTED, message, kind=FaultKind.UNDEFINED_SYMBOL))
        loaded_code = _load_cached(code, self._next_code_address, self._engine, self.options.tracing)
        self._next_code_address += 2 * MAX_IMAGE_SIZE
        for section in code.sections:
            contents = loaded_code.image[section.offset : section.offset + section.size]
            self.memory.upload_buffer(
                f"section {section.name}", contents, section.writable, loaded_code.base + section.offset
            )
        return loaded_code

    @convert_memory_errors()
    def run_dispatch(self, loaded_code: LoadedCodeObject, packet: DispatchPacket) -> DispatchResult:
        dispatch, output = Dispatch(self.memory, loaded_code, packet, self.options), bytearray()
        try:
            fault = self._run_to_completion(dispatch, output)
        except FaultError as error:
            fault = faults.locate_fault(error.fault, dispatch)
        self.memory.next_event, self._last_code = dispatch.native.next_event, loaded_code
        for allocation in dispatch.owned_allocations:
            self.memory.free_buffer(allocation)
        peak_stack = max((wave.stack_peak for wave in dispatch.iterate_waves()), default=0)
        return DispatchResult(fault, dispatch.instructions, peak_stack, bytes(output))

    def _run_to_completion(self, dispatch: Dispatch, output: bytearray) -> Fault | None:
        native_state, budget = dispatch.native, self.options.budget
        detector, tracer = LivelockDetector(dispatch), Tracer(dispatch, self.options) if self.options.tracing else None
        native_state.pause_at, fault = min(_PAUSE_INTERVAL, budget), None
        while True:
            stop = dispatch.resume_engine()
            if tracer and stop is StopReason.STEP:
                tracer.trace_instruction()
            elif stop is StopReason.PRINT:
                output += serve_printf(dispatch)
                if len(output) > _MAX_OUTPUT_BYTES:
                    cause = f"the launch printed more than the fixed limit of {_MAX_OUTPUT_BYTES:,} bytes"
                    return faults.describe_unfinished(dispatch, Outcome.TIMEOUT, FaultKind.OUTPUT_LIMIT, cause)
            elif stop is StopReason.PAUSE:
                if (is_livelocked := detector.is_livelocked()) or native_state.executed >= budget:
                    break
                detector.adapt_schedule()
                native_state.pause_at = min(native_state.executed + _PAUSE_INTERVAL, budget)
            elif stop in (StopReason.DONE, StopReason.DEADLOCK) or (
                not _prepare_retry(dispatch, stop) and (fault := self._describe_stop(dispatch, stop))
            ):
                break
        if tracer:
            tracer.flush_line(completed=stop in (StopReason.DONE, StopReason.PAUSE))
        if stop is StopReason.DEADLOCK:
            cause = "a barrier can never complete: a wave waits for one that nothing signals"
            return faults.describe_unfinished(dispatch, Outcome.HANG, FaultKind.DEADLOCK, cause)
        if stop is not StopReason.PAUSE:
            return fault
        if is_livelocked:
            return faults.describe_livelock(dispatch)
        cause = f"the launch used its budget of {budget:,} instructions with no proof of a hang; raise --budget"
        return faults.describe_unfinished(dispatch, Outcome.TIMEOUT, FaultKind.INSTRUCTION_BUDGET, cause)

    def _describe_stop(self, dispatch: Dispatch, stop: StopReason) -> Fault | None:
        """Returns None if the engine can resume."""
        if stop not in race_faults.HANDLERS:
            return faults.describe_stop(dispatch, stop)
        table = self._classify_accesses(dispatch.loaded_code.code) if self._classify_accesses else AccessTable()
        if race_faults.dismiss_conflict(dispatch, stop, table):
            return None
        fault = faults.describe_stop(dispatch, stop)
        return fault and race_faults.explain_atomicity(fault, dispatch, stop, table)

    @convert_memory_errors()
    def read_allocation(self, allocation: Allocation, fill_byte: int) -> NDArray[np.uint8]:
        """Returns the bytes of `allocation`, with undefined bits taken from `fill_byte` if definedness is tracked."""
        values, valid_bits = self.memory.get_view(allocation), self.memory.get_view(allocation, VALID_BITS)
        return values & valid_bits | ~valid_bits & np.uint8(fill_byte) if self._engine.track_definedness else values

    @convert_memory_errors()
    def find_undefined_output(self, allocation: Allocation, element_size: int) -> Fault | None:
        """Returns a fault if `allocation` has undefined bits. Its message counts elements of `element_size` bytes."""
        offsets = self._find_undefined_offsets(allocation)
        if not offsets.size:
            return None
        return self._describe_undefined(allocation, offsets, f"element {offsets[0] // element_size:,}")

    @convert_memory_errors()
    def find_undefined_copy(self, allocation: Allocation) -> Fault | None:
        """Returns a fault if `allocation` has bits computed from undefined ones. Unwritten or copied bytes pass."""
        offsets = self._find_undefined_offsets(allocation)
        offsets = offsets[self.memory.get_origins(allocation.arena_offset + offsets) & COMPUTED != 0]
        if not offsets.size:
            return None
        return self._describe_undefined(allocation, offsets, f"byte {offsets[0]:,} of a copy out")

    def _find_undefined_offsets(self, allocation: Allocation) -> NDArray[np.intp]:
        return np.flatnonzero(
            self.memory.get_view(allocation, VALID_BITS) != 0xFF if self._engine.track_definedness else ()
        )

    def _describe_undefined(self, allocation: Allocation, offsets: NDArray[np.intp], subject: str) -> Fault:
        origin = int(self.memory.get_origins(allocation.arena_offset + offsets[:1])[0])
        source = faults.describe_origin(self._last_code, origin)
        message = f"{subject} of {allocation.name} ends with undefined bits: {source}"
        outcome, address = faults.get_undefined_outcome(origin), allocation.address + int(offsets[0])
        return Fault(outcome, message, space="global", address=address, kind=FaultKind.UNDEFINED_OUTPUT)
