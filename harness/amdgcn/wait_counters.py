"""Decodes the counter thresholds of `s_waitcnt` and the other wait instructions."""

from typing import NamedTuple

from harness.amdgcn.instruction import MCInst, SpecialSgpr
from harness.amdgcn.target import Target

_COUNTERS = ("vmcnt", "vscnt", "lgkmcnt")
_EXTENDED_COUNTERS = ("loadcnt", "storecnt", "dscnt", "kmcnt")
_SINGLE_WAITS = {
    **{f"s_waitcnt_{name}": name for name in (*_COUNTERS, "expcnt")},
    **{f"s_wait_{name}": name for name in (*_EXTENDED_COUNTERS, "samplecnt", "bvhcnt", "expcnt")},
}
_COMBINED_WAITS = {"s_wait_loadcnt_dscnt": "loadcnt", "s_wait_storecnt_dscnt": "storecnt"}
_COUNTER_LIMITS = {"expcnt": 7, "bvhcnt": 7, "kmcnt": 31}
_DEFAULT_LIMIT = 63


class CounterRules(NamedTuple):
    lds_capacity: int = _DEFAULT_LIMIT  # A full counter stalls issue.
    vector_capacity: int = _DEFAULT_LIMIT
    flat_in_order: bool = True  # Otherwise only a wait for 0 is effective while a flat instruction is pending.
    vector_writes_in_order: bool = True  # Otherwise vector loads count in order, but write VGPRs in any order.
    uncounted: tuple[str, ...] = ()
    write_backs: tuple[str, ...] = ()  # They count as stores.


COUNTER_RULES = {
    9: CounterRules(lds_capacity=15, flat_in_order=False, write_backs=("buffer_wbl2",)),
    11: CounterRules(uncounted=("buffer_gl0_inv", "buffer_gl1_inv")),
    12: CounterRules(vector_writes_in_order=False, write_backs=("global_wb", "global_wbinv")),
}
"""By `Target.generation`."""


class WaitCount(NamedTuple):
    counter: str
    outstanding: int
    limit: int = _DEFAULT_LIMIT  # The value of `outstanding` that means no wait.

    @property
    def waits(self) -> bool:
        return self.outstanding != self.limit


def decode_waitcnt(value: int, target: Target) -> list[WaitCount]:
    """Split the immediate `value` of an `s_waitcnt` into its counters."""
    if target.has_gfx11_insts:
        vmcnt, expcnt, lgkmcnt = value >> 10, value & 7, WaitCount("lgkmcnt", (value >> 4) & 63)
    else:
        vmcnt, expcnt = (value & 15) | ((value >> 14) << 4), (value >> 4) & 7
        lgkmcnt = WaitCount("lgkmcnt", (value >> 8) & 15, 15)
    return [WaitCount("vmcnt", vmcnt), WaitCount("expcnt", expcnt, 7), lgkmcnt]


def get_wait_counts(instruction: MCInst, target: Target) -> dict[str, int]:
    """
    Return, by counter, how many operations may stay outstanding after `instruction`; empty if it does not wait.

    `s_waitcnt_vscnt` and similar opcodes add a register to the count, which is unknown unless that register is NULL.
    """
    mnemonic, value, operands = instruction.mnemonic, instruction.modifiers.get("simm16", 0), instruction.operands
    if mnemonic == "s_waitcnt":
        counts = decode_waitcnt(value, target)
    elif mnemonic == "s_wait_idle":
        counts = [WaitCount(name, 0) for name in (_EXTENDED_COUNTERS if target.has_extended_wait_counts else _COUNTERS)]
    elif mnemonic in _COMBINED_WAITS:
        counts = [WaitCount(_COMBINED_WAITS[mnemonic], (value >> 8) & 63), WaitCount("dscnt", value & 63)]
    elif mnemonic in _SINGLE_WAITS and all(operand.value == SpecialSgpr.NULL for operand in operands.values()):
        limit = _COUNTER_LIMITS.get(_SINGLE_WAITS[mnemonic], _DEFAULT_LIMIT)
        counts = [WaitCount(_SINGLE_WAITS[mnemonic], value & limit, limit)]
    else:
        return {}
    return {count.counter: count.outstanding for count in counts if count.waits}
