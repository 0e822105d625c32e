"""
Suppresses false reports about the bytes adjacent to an 8- or 16-bit atomic.

The GPU has no such atomics, so LLVM operates on the whole dword and preserves its other bytes: with a mask, or with a
load and a cmpxchg loop. Those bytes may be undefined, or lie past the end of the allocation.
"""

import re

import numpy as np

from harness.sim.codegen.state import LANE_OFFSETS, MEMORY_STRIDE, VALID_BITS, Access, Space
from harness.sim.runtime.atomic_patterns import is_compare_value
from harness.sim.runtime.dispatch import Dispatch

_PRESERVES_BYTES = re.compile(r"_(and|or|xor|cmpswap|cmpst)")
_DEFINED = 0xFFFF_FFFF


def extend_bounds_for_atomic(dispatch: Dispatch) -> bool:
    """Returns whether the out-of-bounds access is a subword atomic. If so, extends the bounds to the dword's end."""
    wave, code = dispatch.current_wave, dispatch.loaded_code
    micro_op = wave.current_micro_op
    if micro_op.size != 4 or wave.address % 4 or micro_op.access == Access.STORE:
        return False
    is_atomic, index = micro_op.access == Access.ATOMIC, micro_op.instruction_index
    is_subword = _PRESERVES_BYTES.search(code.format_instruction(index)) if is_atomic else is_compare_value(code, index)
    if not is_subword:
        return False
    if wave.detail == Space.LDS and wave.address < wave.lds_size:
        for structure in (dispatch.native, *dispatch.iterate_waves()):
            structure.lds_size = wave.address + 4
        return True
    if wave.detail == Space.GLOBAL and (allocation := dispatch.memory.find_allocation(wave.address)):
        regions = dispatch.regions
        regions["size"][regions["start"] == allocation.address] = wave.address + 4 - allocation.address
        return True
    return False


def define_adjacent_bytes(dispatch: Dispatch) -> None:
    """
    Marks the partly defined dwords of the current load as defined, if the load starts a cmpxchg loop.

    The loop compares them only with copies of themselves, which definedness tracking cannot prove.
    """
    wave, code = dispatch.current_wave, dispatch.loaded_code
    index = wave.current_micro_op.instruction_index
    if not is_compare_value(code, index):
        code.cmpxchg_candidates[index] = False
        return
    valid_bits = dispatch.memory.arena[VALID_BITS * MEMORY_STRIDE :].view(np.uint32)
    for lane in wave.list_lanes(wave.located):
        if valid_bits[dword := wave.read_integer(LANE_OFFSETS + 4 * lane, 4) // 4]:
            valid_bits[dword] = _DEFINED
