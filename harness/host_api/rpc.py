"""
The buffer of libomptarget's RPC server, which starts for any image that defines the client's symbol.

The server cannot reply while a kernel runs, so a request would look like a livelock. The buffer is therefore not mapped
for kernels, which also avoids copying its megabytes at each launch, and an access to it is `unsupported`.
"""

import struct
from collections.abc import Collection
from dataclasses import replace

from harness.core.results import Fault, Outcome
from harness.host_api.pools import PoolManager
from harness.sim.runtime.loaded_code import LoadedCodeObject
from harness.sim.runtime.memory import DEVICE_ADDRESSES

_CLIENT_SYMBOL = "__llvm_rpc_client"
_MAX_POINTER_FIELDS = 8
"""The pointers into the buffer precede the client's array of locks."""


def find_rpc_buffers(loaded_code: LoadedCodeObject, pools: PoolManager) -> set[range]:
    """Return the host allocations that the RPC client of `loaded_code` points into."""
    if not (client := loaded_code.code.symbols.get(_CLIENT_SYMBOL)):
        return set()
    field_count = min(client.size // 8, _MAX_POINTER_FIELDS)
    data = pools.read_device_memory(loaded_code.base + client.offset, 8 * field_count)
    fields = struct.unpack(f"<{field_count}Q", data)
    extents = (pools.find_extent(field) for field in fields if field not in DEVICE_ADDRESSES)
    return {range(start, start + size) for start, size in filter(None, extents)}


def explain_rpc_access(fault: Fault, buffers: Collection[range]) -> Fault:
    if fault.outcome is Outcome.MEMORY_FAULT and any((fault.address or 0) in buffer for buffer in buffers):
        message = "the kernel sends a request to the host's RPC server, which is not modelled"
        return replace(fault, outcome=Outcome.UNSUPPORTED, message=message)
    return fault
