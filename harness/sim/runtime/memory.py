"""The simulated GPU's memory: allocations with exact bounds, stored in one host arena."""

from collections import deque
from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from harness.errors import InputError
from harness.sim.codegen import state
from harness.sim.codegen.state import GLOBAL_ARENA, LAYERS, MEMORY_STRIDE, ORIGIN, VALID_BITS, MemoryRegion
from harness.sim.runtime.host_memory import SparseArray

Bytes = bytes | bytearray | NDArray[np.uint8]
_ALIGNMENT = 256
_HUGE_PAGE = 2 << 20
_MARGIN = 4096
"""Mapped on both sides of a range, because the engine reads and rewrites the inactive lanes of a contiguous access."""
_GAP = 1 << 28
"""The gap between allocations, so that an out-of-bounds address is near only the allocation that it overran."""
_HEAP = range(0x2000_0000_0000, 0x5000_0000_0000)
FIRST_CODE_ADDRESS = _HEAP.stop
"""Above the heap, as under ROCm. LLVM 19's device allocator relies on this."""
DEVICE_ADDRESSES = range(_HEAP.start, 0x5400_0000_0000)
"""Linux assigns none of these to a process, so host memory can be mapped on the device at its host address."""
_HOST_ADDRESSES = range(0x5500_0000_0000, 1 << 47)
"""Where x86-64 Linux puts a position-independent executable, its heap, its mappings and its stack."""
_FREED_HISTORY_SIZE = 1024


@dataclass(frozen=True)
class Allocation:
    name: str
    address: int
    size: int
    arena_offset: int
    writable: bool

    @property
    def next_offset(self) -> int:
        return (self.arena_offset + self.size + 2 * _ALIGNMENT - 1) // _ALIGNMENT * _ALIGNMENT

    def slice_range(self, address: int, size: int) -> Allocation:
        return replace(self, address=address, size=size, arena_offset=self.arena_offset + address - self.address)


class Memory:
    def __init__(self, has_shadow_cells: bool = True) -> None:
        """`has_shadow_cells` adds the race check's layers."""
        self._mapping = SparseArray(state.ARENA_SIZE)
        self.arena = self._mapping.data
        """Only allocations and the ranges passed to `map_range` are mapped."""
        self._layer_count = state.DWORD_LAYER_COUNT if has_shadow_cells else len(LAYERS)
        self._mapped_ends: dict[int, int] = {}
        """By the start of a range of the arena: the end of its mapped part."""
        self.mapped_byte_shadow = np.zeros((1 << 32) // state.BYTE_SHADOW_BLOCK, np.uint32)
        self.allocations: list[Allocation] = []
        """Sorted by arena offset."""
        self._freed: deque[Allocation] = deque(maxlen=_FREED_HISTORY_SIZE)
        self._next_address, self._has_wrapped = _HEAP.start, False
        self.next_event = 1
        """The race check's shadow outlives a dispatch, so event ids continue from one dispatch to the next."""

    def allocate_buffer(self, name: str, size: int, writable: bool = True, address: int | None = None) -> Allocation:
        """Allocates `size` undefined bytes, at `address` or else on the heap. `name` is used in fault messages."""
        address = self._assign_address(size) if address is None else address
        index, arena_offset = self._find_free_range(size + address % _ALIGNMENT)
        allocation = Allocation(name, address, size, arena_offset + address % _ALIGNMENT, writable)
        if allocation.arena_offset + size > GLOBAL_ARENA.stop:
            raise InputError(f"{name} ({size:,} bytes) exceeds the GPU's {len(GLOBAL_ARENA) >> 20} MiB of memory")
        self.map_range(GLOBAL_ARENA.start, allocation.arena_offset + size)
        self.allocations.insert(index, allocation)
        if size >= _HUGE_PAGE // 2:
            self._use_huge_pages(allocation)
        return allocation

    def map_range(self, start: int, stop: int, is_private: bool = False) -> None:
        """Maps host memory for the arena offsets from `start` to `stop`. Private memory has no race check shadow."""
        if stop > self._mapped_ends.get(start, 0):
            for layer in LAYERS if is_private else range(self._layer_count):
                self._mapping.map_range(layer * MEMORY_STRIDE + start - _MARGIN, layer * MEMORY_STRIDE + stop + _MARGIN)
            self._mapped_ends[start] = stop

    def map_byte_shadow(self, arena_offset: int) -> None:
        """Maps the byte shadow of every access that starts in the block of `arena_offset`."""
        block = arena_offset // state.BYTE_SHADOW_BLOCK
        for layer_start in range(state.DWORD_LAYER_COUNT * MEMORY_STRIDE, state.ARENA_SIZE, 4 * MEMORY_STRIDE):
            start = layer_start + 4 * block * state.BYTE_SHADOW_BLOCK
            self._mapping.map_range(start, start + 4 * state.BYTE_SHADOW_BLOCK + _MARGIN)
        self.mapped_byte_shadow[block] = True

    def _assign_address(self, size: int) -> int:
        """Returns an unused address. Addresses are reused only after wrapping, so that a use after free is a fault."""
        while True:
            start, self._next_address = self._next_address, self._next_address + size + -size % _GAP + _GAP
            if self._next_address > _HEAP.stop and start != _HEAP.start:
                self._next_address, self._has_wrapped = _HEAP.start, True
            elif not self._has_wrapped or not any(
                allocation.address < self._next_address and start < allocation.address + allocation.size + _GAP
                for allocation in self.allocations
            ):
                return start

    def _find_free_range(self, size: int) -> tuple[int, int]:
        """Returns the list index and arena offset for `size` bytes: at the end, or first fit after any free."""
        start_index = 0 if self._freed else len(self.allocations)
        arena_offset = self.allocations[start_index - 1].next_offset if start_index else GLOBAL_ARENA.start
        for index, allocation in enumerate(self.allocations[start_index:], start_index):
            if arena_offset + size + _ALIGNMENT <= allocation.arena_offset:
                return index, arena_offset
            arena_offset = allocation.next_offset
        return len(self.allocations), arena_offset

    def free_buffer(self, allocation: Allocation) -> None:
        self.allocations.remove(allocation)
        self._freed.append(allocation)
        padded_allocation = replace(allocation, size=allocation.size + -allocation.size % 4)  # See `subword_atomics`.
        for layer in (VALID_BITS, ORIGIN):
            # Reading first avoids committing untouched pages.
            if (shadow := self.get_view(padded_allocation, layer)).any():
                shadow[:] = 0

    def _use_huge_pages(self, allocation: Allocation) -> None:
        """Faulting in a large buffer's layers 4 KiB at a time would take longer than simulating its use."""
        for layer in range(self._layer_count):
            start = layer * MEMORY_STRIDE + allocation.arena_offset
            self._mapping.request_huge_pages(start, start + allocation.size)

    def upload_buffer(self, name: str, data: Bytes, writable: bool = True, address: int | None = None) -> Allocation:
        allocation = self.allocate_buffer(name, len(data), writable, address)
        self.write_buffer(allocation, data)
        return allocation

    def write_buffer(self, allocation: Allocation, data: Bytes) -> None:
        self.get_view(allocation)[:] = np.frombuffer(data, np.uint8)
        self.get_view(allocation, VALID_BITS)[:] = 0xFF

    def get_view(self, allocation: Allocation, layer: int = state.DATA) -> NDArray[np.uint8]:
        start = layer * MEMORY_STRIDE + allocation.arena_offset
        return self.arena[start : start + allocation.size]

    def get_origins(self, arena_offsets: NDArray[np.intp]) -> NDArray[np.uint32]:
        return np.take(self.arena[ORIGIN * MEMORY_STRIDE :].view(np.uint32), arena_offsets >> 2)

    def find_allocation(self, address: int) -> Allocation | None:
        return next((buffer for buffer in self.allocations if 0 <= address - buffer.address < buffer.size), None)

    def describe_address(self, address: int) -> str:
        """Describes `address` relative to the nearest allocation."""

        def get_distance(allocation: Allocation) -> int:
            return max(allocation.address - address, address - allocation.address - allocation.size + 1, 0)

        neighbor = min([*self.allocations, *self._freed], key=get_distance, default=None)
        if neighbor is None or get_distance(neighbor) >= _GAP // 2:
            if address in _HOST_ADDRESSES:
                return "not near any allocation; it is in the host's address range, so likely an unmapped host address"
            return "not near any allocation"
        name = f"{neighbor.name} ({neighbor.size:,} bytes{'' if neighbor in self.allocations else ', freed'})"
        if (offset := address - neighbor.address) < 0:
            return f"{-offset:,} bytes before {name}"
        if offset < neighbor.size:
            return f"at byte {offset:,} of {name}"
        return f"{offset - neighbor.size:,} bytes after {name}"

    def find_by_arena_offset(self, arena_offset: int) -> Allocation:
        return next(allocation for allocation in reversed(self.allocations) if allocation.arena_offset <= arena_offset)

    def get_regions(self) -> NDArray[np.void]:
        """Returns the engine's `MemoryRegion` array, sorted by address."""
        entries = sorted(map(attrgetter("address", "size", "arena_offset", "writable"), self.allocations))
        return np.array([(0, 0, 0, 0), *entries], MemoryRegion)
