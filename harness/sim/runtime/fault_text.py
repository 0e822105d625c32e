"""The parts that fault messages share."""

from collections.abc import Callable

from harness.amdgcn.instruction import SpecialSgpr
from harness.core.fault_kinds import FaultKind
from harness.core.results import Fault, Outcome
from harness.sim.codegen import state
from harness.sim.codegen.state import Access, Space, StopReason, Wave
from harness.sim.runtime.dispatch import Dispatch
from harness.sim.runtime.loaded_code import LoadedCodeObject

type StopHandlers = dict[StopReason, Callable[[Dispatch, Wave], Fault | None]]
"""A handler returns None if the stop is not a fault, and the engine then retries the micro-op."""

ACCESSES = {Access.LOAD: "load", Access.COHERENT_LOAD: "load", Access.STORE: "store", Access.ATOMIC: "atomic"}
SPACE_NAMES = {Space.GLOBAL: "global memory", Space.LDS: "LDS", Space.PRIVATE: "private memory"}


def format_register(index: int) -> str:
    if index >= state.FIRST_VGPR:
        return f"v{index - state.FIRST_VGPR}" if index < state.FIRST_AGPR else f"a{index - state.FIRST_AGPR}"
    if index < SpecialSgpr.VCC:
        return f"s{index}"
    if state.get_scalar_offset(index) == state.SCC:
        return "scc"
    special_sgpr = max(candidate for candidate in SpecialSgpr if candidate <= index)
    if special_sgpr is SpecialSgpr.TTMP0:
        return f"ttmp{index - special_sgpr}"
    if special_sgpr is SpecialSgpr.M0:
        return "m0"
    return f"{special_sgpr.name.lower()}_{'lo' if index == special_sgpr else 'hi'}"


def quote_code(code: LoadedCodeObject, index: int) -> str:
    return f"`{code.format_instruction(index)}` at {code.format_location(index)}"


def get_source_line(code: LoadedCodeObject, index: int) -> str | None:
    return code.code.find_source_line(int(code.offsets[index]))


def describe_access(kind: FaultKind, wave: Wave, space: Space, address: int, reason: str) -> Fault:
    micro_op = wave.current_micro_op
    access = ACCESSES[Access(micro_op.access)]
    location = f"address {address:#x}" if space is Space.GLOBAL else f"offset {address:,}"
    message = f"{micro_op.size}-byte {access} in {SPACE_NAMES[space]} at {location}: {reason}"
    outcome = Outcome.RACE if kind is FaultKind.RACE else Outcome.MEMORY_FAULT
    return Fault(outcome, message, space=space.name.lower(), access=access, address=address, kind=kind)


def resolve_arena_offset(dispatch: Dispatch, wave: Wave, arena_offset: int) -> tuple[Space, int]:
    if arena_offset in state.LDS_ARENA:
        return Space.LDS, arena_offset - wave.lds_offset
    if arena_offset in state.SCRATCH_ARENA:
        return Space.PRIVATE, (arena_offset - wave.scratch_offset >> wave.lane_shift & ~3) + arena_offset % 4
    allocation = dispatch.memory.find_by_arena_offset(arena_offset)
    return Space.GLOBAL, allocation.address + arena_offset - allocation.arena_offset
