"""Serves the device allocator's request to mark a new block undefined. `templates/runtime/heap.ll.j2` makes it."""

import struct

import numpy as np

from harness.sim.codegen.state import ORIGIN, VALID_BITS
from harness.sim.runtime.dispatch import Dispatch

_REQUEST = struct.Struct("<QQI")
"""The block's address, its size and `_NEW_BLOCK`, which is where a `printf` request has an alignment."""
_NEW_BLOCK = 0x100


def serve_heap_request(dispatch: Dispatch, lane: int, private_offset: int) -> bool:
    """Returns False, and does nothing, unless `lane` has a valid heap request at `private_offset`."""
    memory, wave = dispatch.memory, dispatch.current_wave
    if private_offset % 4 or private_offset + _REQUEST.size > wave.private_size:
        return False
    start, stride = wave.scratch_offset + (private_offset << wave.lane_shift) + 4 * lane, 4 << wave.lane_shift
    dwords = np.ndarray(_REQUEST.size // 4, np.uint32, memory.arena, start, (stride,))
    address, size, code = _REQUEST.unpack(dwords.tobytes())
    heap = memory.find_allocation(address) if code == _NEW_BLOCK else None
    if heap is None or address + size > heap.address + heap.size:
        return False
    for layer in (VALID_BITS, ORIGIN):
        memory.get_view(heap.slice_range(address, size), layer)[:] = 0
    return True
