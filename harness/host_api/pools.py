"""Memory from HSA's pools, and copies between the application and the simulated GPU."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import count

import numpy as np

from harness.core.results import Fault, FaultError, Outcome
from harness.errors import InputError
from harness.host_api.agents import MemoryPool
from harness.host_api.host import HostConnection
from harness.sim.codegen.state import DATA, ORIGIN, VALID_BITS
from harness.sim.runtime.device import Device
from harness.sim.runtime.memory import DEVICE_ADDRESSES, Allocation

_UNDEFINED_FILL_BYTE = 0xA5
"""The value that the application receives for undefined bytes. Zero would often be correct by coincidence."""


class PoolManager:
    def __init__(self, host: HostConnection, device: Device) -> None:
        self._host, self._device, self._memory = host, device, device.memory
        self._allocation_ids = count(1)
        self._device_allocations: dict[int, Allocation] = {}
        self._host_allocations: dict[int, tuple[MemoryPool, int]] = {}
        """The pool and size of each allocation, by address."""

    def allocate_memory(self, pool: MemoryPool, size: int) -> int:
        if not pool.is_on_device:
            address = self._host.allocate_memory(size)
            self._host_allocations[address] = pool, size
            return address
        try:
            allocation = self._memory.allocate_buffer(f"device allocation {next(self._allocation_ids)}", size)
        except InputError as error:
            raise FaultError(Fault(Outcome.UNSUPPORTED, str(error))) from None
        self._device_allocations[allocation.address] = allocation
        return allocation.address

    def free_memory(self, address: int) -> bool:
        if allocation := self._device_allocations.pop(address, None):
            self._memory.free_buffer(allocation)
        elif self._host_allocations.pop(address, None):
            self._host.free_memory(address)
        else:
            return False
        return True

    def find_extent(self, address: int) -> tuple[int, int] | None:
        """Return the start and size of the allocation that contains `address`, or None."""
        if allocation := self._memory.find_allocation(address):
            return allocation.address, allocation.size
        extents = ((start, size) for start, (_, size) in self._host_allocations.items() if 0 <= address - start < size)
        return next(extents, None)

    def copy_memory(self, destination: int, source: int, size: int) -> None:
        if not size:
            return
        if source not in DEVICE_ADDRESSES:
            self.write_memory(destination, self._host.read_memory(source, size))
            return
        source_range = self._get_subrange(source, size, "load")
        if destination in DEVICE_ADDRESSES:
            destination_range = self._get_subrange(destination, size, "store")
            for layer in (DATA, VALID_BITS, ORIGIN):
                self._memory.get_view(destination_range, layer)[:] = self._memory.get_view(source_range, layer)
        else:
            self._host.write_memory(destination, self._download_bytes(source_range).data)

    def read_device_memory(self, address: int, size: int) -> bytes:
        return self._device.read_allocation(self._get_subrange(address, size, "load"), _UNDEFINED_FILL_BYTE).tobytes()

    def write_memory(self, address: int, data: bytes | bytearray) -> None:
        if address in DEVICE_ADDRESSES:
            self._memory.write_buffer(self._get_subrange(address, len(data), "store"), data)
        else:
            self._host.write_memory(address, memoryview(data))

    @contextmanager
    def share_host_memory(self, excluded: Collection[range]) -> Iterator[None]:
        """Copy fine-grained host allocations, except `excluded`, to the device. On exit, write modified bytes back."""
        snapshots = {
            self._memory.upload_buffer(
                "host memory", data := self._host.read_memory(address, size), address=address
            ): data
            for address, (pool, size) in self._host_allocations.items()
            if not pool.is_kernarg_pool and range(address, address + size) not in excluded
        }
        yield
        for allocation, old_bytes in snapshots.items():
            new_bytes = self._download_bytes(allocation)
            change_mask = new_bytes != np.frombuffer(old_bytes, np.uint8)
            for start, end in np.flatnonzero(np.diff(change_mask, prepend=False, append=False)).reshape(-1, 2).tolist():
                self._host.write_memory(allocation.address + start, new_bytes[start:end].data)
            self._memory.free_buffer(allocation)

    def _get_subrange(self, address: int, size: int, access: str) -> Allocation:
        allocation = self._memory.find_allocation(address)
        if allocation is None or address + size > allocation.address + allocation.size:
            direction = "to" if access == "store" else "from"
            message = (
                f"{size:,}-byte copy {direction} {address:#x}: out of bounds, {self._memory.describe_address(address)}"
            )
            raise FaultError(Fault(Outcome.MEMORY_FAULT, message, space="global", access=access, address=address))
        return allocation.slice_range(address, size)

    def _download_bytes(self, subrange: Allocation) -> np.ndarray[tuple[int], np.dtype[np.uint8]]:
        if fault := self._device.find_undefined_copy(subrange):
            raise FaultError(fault)
        return self._device.read_allocation(subrange, _UNDEFINED_FILL_BYTE)
