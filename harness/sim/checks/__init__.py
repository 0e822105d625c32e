"""
The checks of `--checks all`. Each observes execution without changing it.

A check's `instrument_micro_ops` adds micro-ops around those of an instruction. The scheduler calls the hooks below.
"""

from harness.amdgcn.instruction import MCInst
from harness.amdgcn.target import Target
from harness.sim.checks import abi, chains, ordering, race, shadow_cells, uninitialized, waits
from harness.sim.translate.lowering.emit import MicroOp

ON_GROUP_START = (uninitialized.start_group, shadow_cells.start_group)
ON_WAVE_START = (uninitialized.start_wave, waits.start_wave, ordering.start_wave)
ON_TIME_SLICE = (chains.break_chain,)
ON_BARRIER_ARRIVAL = (ordering.arrive_at_barrier,)
ON_BARRIER_RELEASE = (ordering.depart_from_barrier,)


def instrument_micro_ops(instruction: MCInst, micro_ops: list[MicroOp], target: Target) -> list[MicroOp]:
    for check in (uninitialized, abi):
        micro_ops = check.instrument_micro_ops(instruction, micro_ops)
    micro_ops = race.instrument_micro_ops(instruction, micro_ops, target)
    return waits.instrument_micro_ops(instruction, micro_ops, target)
