"""Outcomes, faults and launches: the data types that all layers share."""

from dataclasses import MISSING, dataclass, field
from enum import StrEnum
from typing import Any

lazy import numpy as np

from harness.core.fault_kinds import FaultKind
from harness.core.options import OptionStage, ValueType, declare_option, list_options

type Argument = np.ndarray[Any, Any] | np.generic
"""An array is a buffer in global memory; a NumPy scalar is passed by value. `kernargs.types` has the dtypes."""
type Extent = tuple[int, int, int]


def count_dimensions(groups: Extent, threads: Extent) -> int:
    return max((axis + 1 for axis in range(3) if groups[axis] * threads[axis] > 1), default=1)


class Outcome(StrEnum):
    OK = "ok"
    WRONG_RESULT = "wrong-result"
    MEMORY_FAULT = "memory-fault"
    UNINITIALIZED = "uninitialized"
    RACE = "race"
    ABI_VIOLATION = "abi-violation"
    HAZARD = "hazard"
    ILLEGAL_INSTRUCTION = "illegal-instruction"
    TRAP = "trap"
    HANG = "hang"
    TIMEOUT = "timeout"
    INVALID_IR = "invalid-ir"
    COMPILER_CRASH = "compiler-crash"
    COMPILER_TIMEOUT = "compiler-timeout"
    HOST_FALLBACK = "host-fallback"
    UNSUPPORTED = "unsupported"


@dataclass(frozen=True)
class Fault:
    """The cause of an outcome other than `ok`. A fault outside the simulator has only an outcome and a message."""

    outcome: Outcome
    message: str
    function: str | None = None
    offset: int | None = None
    """The instruction's offset from the start of the function, in bytes."""
    instruction: str | None = None
    group: int | None = None
    wave: int | None = None
    lane: int | None = None
    space: str | None = None
    """`global`, `lds` or `private`."""
    access: str | None = None
    """`load`, `store` or `atomic`."""
    address: int | None = None
    call_stack: tuple[str, ...] = ()
    """`function+0xoffset` of each frame, innermost first."""
    source: str | None = None
    """`file:line`, where the code has debug information."""
    listing: tuple[str, ...] = ()
    """The instructions around the fault, with the faulting one marked."""
    kind: FaultKind | None = None
    register: str | None = None
    """The register that an `abi-violation` concerns."""


class FaultError(Exception):
    """Ends a variant with an outcome other than `ok`."""

    def __init__(self, fault: Fault) -> None:
        super().__init__(fault)
        self.fault = fault

    def __str__(self) -> str:
        return self.fault.message


@dataclass(frozen=True)
class Launch:
    groups: Extent = declare_option(MISSING, OptionStage.LAUNCH, ValueType.EXTENT, "Work-groups, such as 4 or 4x2.")
    threads: Extent = declare_option(
        MISSING, OptionStage.LAUNCH, ValueType.EXTENT, "Threads in a group, such as 64 or 8x8."
    )
    args: tuple[Argument, ...] = ()
    """Excludes an OpenMP kernel's launch environment, which the launcher supplies."""
    kernel: str | None = declare_option(
        None, OptionStage.LAUNCH, ValueType.TEXT, "The kernel's name, if the file has several."
    )
    dynamic_lds: int = declare_option(
        0, OptionStage.LAUNCH, ValueType.BYTES, "LDS per group, added to the kernel's static LDS."
    )


LAUNCH_KEYS = list_options(Launch)


@dataclass(frozen=True)
class Execution:
    """The result of one launch."""

    fault: Fault | None
    args: tuple[Argument, ...]
    """Each argument's final value. The arrays in `Launch.args` are not modified."""
    instructions: int
    """Wave-instructions executed."""
    peak_stack: int = 0
    """The maximum private memory usage of any lane, in bytes."""
    seconds: dict[str, float] = field(default_factory=dict)
    """Elapsed time by stage: `load` and `simulate`."""
    stdout: str = ""
    """The kernel's `printf` output."""

    @property
    def outcome(self) -> Outcome:
        return self.fault.outcome if self.fault else Outcome.OK
