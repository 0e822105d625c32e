"""The flags in `dispatch.synchronising`, which `runtime.race_faults` sets for an instruction once it has conflicted."""

from ctypes import c_uint8

from harness.sim.codegen.storage import Ref, view_array
from harness.sim.codegen.values import U32, Bool

EXEMPT = 1
"""Races with nothing: the access is inferred to be atomic, or its value is unused."""
ATOMIC = 2
"""Known to be atomic, so it races only with a non-atomic access."""
NO_UPDATE = 4
"""A store whose value does not derive from a load of its address."""


def has_flag(dispatch: Ref, instruction_index: U32, flags: int) -> Bool:
    """Whether the instruction has any of `flags`."""
    return Bool(U32(view_array(c_uint8, dispatch.synchronising)[instruction_index]) & flags != 0)


def may_conflict(dispatch: Ref, first_index: U32, second_index: U32) -> Bool:
    """Whether unordered accesses by the two instructions are a race."""
    are_atomic = has_flag(dispatch, first_index, ATOMIC) & has_flag(dispatch, second_index, ATOMIC)
    return ~(are_atomic | has_flag(dispatch, first_index, EXEMPT) | has_flag(dispatch, second_index, EXEMPT))
