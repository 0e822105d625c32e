"""The kinds of fault within an outcome, so that no code has to read a fault's message."""

from enum import StrEnum


class FaultKind(StrEnum):
    OUT_OF_BOUNDS = "out-of-bounds"
    MISALIGNED = "misaligned"
    READ_ONLY = "read-only"
    BAD_JUMP = "bad-jump"
    PC_OUT_OF_BOUNDS = "pc-out-of-bounds"
    BAD_SCRATCH_BASE = "bad-scratch-base"
    # Uses of undefined bits. The outcome is `abi-violation` if the bits come from a clobbered register.
    UNDEFINED_ADDRESS = "undefined-address"
    UNDEFINED_BRANCH = "undefined-branch"
    UNDEFINED_EXEC = "undefined-exec"
    UNDEFINED_LANE_INDEX = "undefined-lane-index"
    UNDEFINED_PRINTF_ARGUMENT = "undefined-printf-argument"
    UNDEFINED_OUTPUT = "undefined-output"
    # These two set `Fault.register`.
    CLOBBERED_REGISTER = "clobbered-register"
    MISSING_WAIT = "missing-wait"
    RACE = "race"
    TRAP = "trap"
    DEADLOCK = "deadlock"
    LIVELOCK = "livelock"
    INSTRUCTION_BUDGET = "instruction-budget"
    OUTPUT_LIMIT = "output-limit"
    UNDEFINED_SYMBOL = "undefined-symbol"
    UNSUPPORTED_INSTRUCTION = "unsupported-instruction"
    UNSUPPORTED_FEATURE = "unsupported-feature"
    RESIDENT_GROUP_LIMIT = "resident-group-limit"
