"""Host memory for the simulator, mapped on demand so that only what a launch uses counts against `ulimit -v`."""

import ctypes
import mmap
import os
import sys
import weakref
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from harness.errors import MachineError

_FLAGS = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | (0x4000 if sys.platform == "linux" else 0)  # MAP_NORESERVE
_MAP_FAILED = ctypes.c_void_p(-1).value
_GRANULE_SIZE = 2 << 20
"""A huge page."""

_libc = ctypes.CDLL(None, use_errno=True)
_libc.mmap.restype = ctypes.c_void_p
_libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_int64]
_libc.munmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t]
_libc.madvise.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]


def _create_memory_error(detail: str) -> MachineError:
    return MachineError(f"the simulator is out of host memory: {detail}; raise `ulimit -v` or free some memory")


@contextmanager
def convert_memory_errors() -> Iterator[None]:
    """Raises `MachineError` instead of `MemoryError`."""
    try:
        yield
    except MemoryError as error:
        raise _create_memory_error(str(error) or "an allocation failed") from None


def allocate_zeros(size: int) -> NDArray[np.uint8]:
    """Bytes that take physical memory only where they are touched."""
    try:
        return np.frombuffer(mmap.mmap(-1, max(size, 1), _FLAGS), np.uint8)
    except OSError as error:
        raise _create_memory_error(f"mapping {size:,} bytes failed: {error.strerror}") from None


class _AddressAllocator:
    """Assigns host address ranges without mapping them, far below the area in which the kernel puts mappings."""

    def __init__(self) -> None:
        libc_address = ctypes.cast(_libc.mmap, ctypes.c_void_p).value or 0
        self._next_address = 1 << (libc_address.bit_length() - 6)
        self._free_addresses: defaultdict[int, list[int]] = defaultdict(list)

    def allocate_range(self, size: int) -> int:
        if self._free_addresses[size]:
            return self._free_addresses[size].pop()
        self._next_address += size
        return self._next_address - size

    def release_range(self, address: int, size: int, granules: set[int]) -> None:
        for run in _find_runs(sorted(granules)):
            _libc.munmap(address + run.start * _GRANULE_SIZE, len(run) * _GRANULE_SIZE)
        self._free_addresses[size].append(address)


_addresses = _AddressAllocator()


def _find_runs(indices: list[int]) -> Iterator[range]:
    """The maximal ranges of consecutive values in the sorted `indices`."""
    for _, run in groupby(enumerate(indices), lambda entry: entry[1] - entry[0]):
        values = [value for _, value in run]
        yield range(values[0], values[-1] + 1)


class SparseArray:
    """Zeroed bytes at a fixed host address. Touching a byte that `map_range` has not covered is a segfault."""

    def __init__(self, size: int) -> None:
        # A power of two, so that released address ranges are reused.
        size = max(1 << (size - 1).bit_length(), _GRANULE_SIZE)
        self.address = _addresses.allocate_range(size)
        self._granules: set[int] = set()
        buffer = (ctypes.c_uint8 * size).from_address(self.address)
        # Every view refers to `buffer`, so none outlives the mappings.
        weakref.finalize(buffer, _addresses.release_range, self.address, size, self._granules).atexit = False
        self.data = np.frombuffer(buffer, np.uint8)

    def map_range(self, start: int, stop: int) -> None:
        granules = range(start // _GRANULE_SIZE, -(-stop // _GRANULE_SIZE))
        for run in _find_runs([index for index in granules if index not in self._granules]):
            address, size = self.address + run.start * _GRANULE_SIZE, len(run) * _GRANULE_SIZE
            # Without MAP_FIXED the address is a hint, so a foreign mapping there is never replaced.
            mapped_address = _libc.mmap(address, size, mmap.PROT_READ | mmap.PROT_WRITE, _FLAGS, -1, 0)
            if mapped_address == _MAP_FAILED:
                raise _create_memory_error(f"mapping {size >> 20:,} MiB failed: {os.strerror(ctypes.get_errno())}")
            if mapped_address != address:
                _libc.munmap(mapped_address, size)
                raise MachineError(f"the simulator cannot map host memory at {address:#x}: the address is in use")
            self._granules.update(run)

    def request_huge_pages(self, start: int, stop: int) -> None:
        """A hint, which a host without them ignores."""
        if sys.platform == "linux":
            start -= start % _GRANULE_SIZE
            _libc.madvise(self.address + start, stop - start + -stop % _GRANULE_SIZE, mmap.MADV_HUGEPAGE)
