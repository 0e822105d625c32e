"""Queues and AQL packets. A task runs synchronously as soon as its dependencies are satisfied."""

import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from math import prod
from time import perf_counter

from harness.amdgcn.kernel import Kernel
from harness.core.results import Extent, Fault, FaultError, Outcome
from harness.errors import InputError
from harness.host_api.host import HostConnection
from harness.host_api.kernel_names import stabilize_kernel_names
from harness.host_api.pools import PoolManager
from harness.host_api.rpc import explain_rpc_access, find_rpc_buffers
from harness.host_api.signals import Signal
from harness.sim.runtime.device import Device
from harness.sim.runtime.dispatch import DISPATCH_PACKET, KERNEL_DISPATCH, DispatchPacket, pad_kernargs
from harness.sim.runtime.loaded_code import LoadedCodeObject

PACKET_SIZE = 64
INVALID_PACKET, _BARRIER_AND, _BARRIER_OR = 1, 3, 5
_PACKET_SIGNALS = struct.Struct("<8x5Q8xQ")
"""A barrier packet's dependencies, and any packet's completion signal."""
type _TaskCallback = Callable[[], object]


@dataclass(frozen=True)
class KernelRun:
    kernel: str
    groups: Extent
    threads: Extent
    instructions: int
    peak_stack: int


@dataclass(eq=False)
class HsaQueue:
    ring_address: int
    size: int
    write_index: int = 0
    read_index: int = 0


@dataclass(frozen=True, eq=False)
class _PendingTask:
    is_ready: Callable[[], bool]
    callback: _TaskCallback


@dataclass(eq=False)
class PacketProcessor:
    """The packet processor and the copy engines."""

    host: HostConnection
    device: Device
    pools: PoolManager
    get_signal: Callable[[int], Signal]
    """Maps a handle to its signal."""
    kernels: dict[int, tuple[LoadedCodeObject, Kernel]] = field(default_factory=dict)
    """The loaded kernels, by descriptor address."""
    runs: list[KernelRun] = field(default_factory=list)
    seconds: float = 0.0
    _pending_tasks: list[_PendingTask] = field(default_factory=list)

    def schedule_task(self, is_ready: Callable[[], bool], callback: _TaskCallback) -> None:
        self._pending_tasks.append(_PendingTask(is_ready, callback))

    def schedule_after_signals(
        self, dependencies: Sequence[int], callback: _TaskCallback, completion: int, combine: Callable[..., bool] = all
    ) -> None:
        """Run `callback` once the `dependencies` are 0, then decrement `completion`. A handle of 0 means no signal."""
        signals = [self.get_signal(handle) for handle in dependencies if handle]

        def complete_task() -> None:
            callback()
            if completion:
                self.get_signal(completion).value -= 1

        self.schedule_task(lambda: not signals or combine(signal.value == 0 for signal in signals), complete_task)

    def run_ready_tasks(self) -> None:
        while ready_task := next((task for task in self._pending_tasks if task.is_ready()), None):
            self._pending_tasks.remove(ready_task)
            ready_task.callback()

    def process_next_packet(self, queue: HsaQueue) -> None:
        """Schedule the next packet of `queue`, if the application has published it."""
        slot = queue.ring_address + queue.read_index % queue.size * PACKET_SIZE
        packet = bytes(self.host.read_memory(slot, PACKET_SIZE)) if queue.read_index < queue.write_index else None
        if packet is None or packet[0] == INVALID_PACKET:
            return
        if packet[0] not in (KERNEL_DISPATCH, _BARRIER_AND, _BARRIER_OR):
            raise FaultError(Fault(Outcome.UNSUPPORTED, f"AQL packets of type {packet[0]} are not modelled"))
        self.host.write_struct(slot, "H", INVALID_PACKET)

        def process_packet() -> None:
            if packet[0] == KERNEL_DISPATCH:
                self._dispatch_kernel(packet)
            queue.read_index += 1
            self.process_next_packet(queue)

        *dependencies, completion = _PACKET_SIGNALS.unpack(packet)
        awaited_signals = () if packet[0] == KERNEL_DISPATCH else dependencies
        self.schedule_after_signals(
            awaited_signals, process_packet, completion, any if packet[0] == _BARRIER_OR else all
        )

    def _dispatch_kernel(self, packet: bytes) -> None:
        _, _, *shape, private_size, lds_size, descriptor, kernarg_address = DISPATCH_PACKET.unpack(packet)
        group_size, grid = (shape[0], shape[1], shape[2]), shape[4:]
        if descriptor not in self.kernels:
            raise FaultError(Fault(Outcome.MEMORY_FAULT, f"invalid kernel_object {descriptor:#x} in a dispatch packet"))
        loaded_code, kernel = self.kernels[descriptor]
        if not prod(group_size) or any(item_count % size for item_count, size in zip(grid, group_size, strict=True)):
            message = f"partial workgroups are not modelled: grid size {tuple(grid)}, workgroup size {group_size}"
            raise FaultError(Fault(Outcome.UNSUPPORTED, message, kernel.name))
        group_counts = (grid[0] // group_size[0], grid[1] // group_size[1], grid[2] // group_size[2])
        memory, started_at = self.device.memory, perf_counter()
        arguments = pad_kernargs(bytes(self.host.read_memory(kernarg_address, kernel.kernarg_size)))
        kernargs = memory.upload_buffer("the kernel arguments", arguments, writable=False)
        rpc_buffers = find_rpc_buffers(loaded_code, self.pools)
        with self.pools.share_host_memory(excluded=rpc_buffers):
            try:
                run = self.device.run_dispatch(
                    loaded_code, DispatchPacket(kernel, group_counts, group_size, kernargs, lds_size, private_size)
                )
            except InputError as error:
                raise FaultError(Fault(Outcome.UNSUPPORTED, str(error), kernel.name)) from None
            self.seconds += perf_counter() - started_at
            name = stabilize_kernel_names(kernel.name)
            self.runs.append(KernelRun(name, group_counts, group_size, run.instructions, run.peak_stack))
            if run.output:
                self.host.write_stdout(run.output)
            if run.fault:
                raise FaultError(explain_rpc_access(run.fault, rpc_buffers))
        memory.free_buffer(kernargs)
