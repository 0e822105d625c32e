"""The HSA runtime's functions, as libomptarget's AMDGPU plugin calls them. Each method has its function's name."""

import mmap
import struct
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import NewType

from harness.amdgcn.code_object import CodeObject
from harness.amdgcn.target import Target
from harness.core.cache import get_or_compute_bytes
from harness.core.results import Fault, FaultError, Outcome
from harness.errors import InputError
from harness.host_api import agents
from harness.host_api.agents import Agent, Attributes, Isa, MemoryPool
from harness.host_api.host import HostConnection
from harness.host_api.pools import PoolManager
from harness.host_api.queues import INVALID_PACKET, PACKET_SIZE, HsaQueue, PacketProcessor
from harness.host_api.signals import CONDITIONS, MAX_SIGNALS, Signal, SignalAllocator, SignalKind, convert_to_signed
from harness.host_api.symbols import HsaSymbol, create_kernel_symbol, create_variable_symbol
from harness.sim.runtime.device import Device
from harness.sim.runtime.loaded_code import LoadedCodeObject

UInt32 = NewType("UInt32", int)
"""A 32-bit argument. The upper half of its register is unspecified."""
_QUEUE = struct.Struct("<IIQQIIQ")
_UINT32_MASK = 0xFFFFFFFF
_UNSUPPORTED_FUNCTIONS = (
    *("hsa_executable_iterate_symbols", "hsa_amd_memory_async_copy_rect", "hsa_amd_svm_attributes_set"),
    *(f"hsa_amd_vmem_{name}" for name in ("address_reserve", "address_free", "handle_create", "handle_release")),
    *(f"hsa_amd_vmem_{name}" for name in ("map", "unmap", "set_access")),
    *("hsa_amd_profiling_get_dispatch_time", "hsa_amd_profiling_get_async_copy_time"),
)
"""libomptarget rejects a library that lacks any function that it declares, even one that it does not call."""


class HsaStatus(IntEnum):
    SUCCESS = 0
    ERROR = 0x1000
    INVALID_ARGUMENT = 0x1001
    INVALID_ALLOCATION = 0x1003
    INVALID_SYMBOL_NAME = 0x1013


class _HsaStatusError(Exception):
    def __init__(self, status: HsaStatus) -> None:
        self.status = status


@dataclass(eq=False)
class _HsaExecutable:
    code_objects: list[LoadedCodeObject] = field(default_factory=list)


class HsaRuntime:
    def __init__(
        self, host: HostConnection, device: Device, target: Target, features: Mapping[str, bool], signal_descriptor: int
    ) -> None:
        """`signal_descriptor` is the file descriptor of the signal arena, which the application inherits."""
        self._host, self._device, self._signal_descriptor = host, device, signal_descriptor
        self._objects: dict[int, object] = {}
        self._queues_by_doorbell: dict[Signal, HsaQueue] = {}
        self._agents = agents.create_cpu_agent(), agents.create_gpu_agent(target, features)
        self._pools = PoolManager(host, device)
        self.processor = PacketProcessor(host, device, self._pools, lambda handle: self._get_object(Signal, handle))

    def handle_call(self, function_index: int, arguments: list[int]) -> int:
        if (name := FUNCTIONS[function_index]) in _UNSUPPORTED_FUNCTIONS:
            raise FaultError(Fault(Outcome.UNSUPPORTED, f"the HSA function {name} is not modelled"))
        method = getattr(self, name)
        *parameter_types, _ = method.__annotations__.values()
        pairs = zip(parameter_types, arguments, strict=False)
        values = [value & _UINT32_MASK if value_type is UInt32 else value for value_type, value in pairs]
        try:
            result = method(*values)
            self.processor.run_ready_tasks()
        except _HsaStatusError as error:
            return error.status
        return result or HsaStatus.SUCCESS

    @cached_property
    def _signals(self) -> SignalAllocator:
        arena = mmap.mmap(self._signal_descriptor, 0)
        return SignalAllocator(arena, self._host.map_shared_file(self._signal_descriptor, len(arena)))

    def _create_signal(self, value: int, kind: SignalKind = SignalKind.USER) -> Signal:
        if not (signal := self._signals.allocate_signal(value, kind)):
            raise FaultError(Fault(Outcome.UNSUPPORTED, f"over {MAX_SIGNALS:,} HSA signals are not modelled"))
        self._objects[signal.handle] = signal
        return signal

    def _register_object(self, instance: object) -> int:
        self._objects[id(instance)] = instance
        return id(instance)

    def _write_handle(self, out: int, instance: object) -> None:
        self._host.write_struct(out, "Q", self._register_object(instance))

    def _get_object[T](self, object_type: type[T], handle: int) -> T:
        if not isinstance(instance := self._objects.get(handle), object_type):
            raise _HsaStatusError(HsaStatus.INVALID_ARGUMENT)
        return instance

    def _destroy_object(self, handle: int) -> None:
        if self._objects.pop(handle, None) is None:
            raise _HsaStatusError(HsaStatus.INVALID_ARGUMENT)

    def _write_attribute(self, attributes: Attributes, attribute: int, out: int) -> None:
        if attribute not in attributes:
            raise _HsaStatusError(HsaStatus.INVALID_ARGUMENT)
        self._host.write_memory(out, attributes[attribute])

    def _iterate_objects(self, instances: Iterable[object], callback: int, data: int) -> int:
        statuses = (
            self._host.call_function(callback, self._register_object(instance), data) & _UINT32_MASK
            for instance in instances
        )
        return next(filter(None, statuses), HsaStatus.SUCCESS)

    def _ignore_call(self) -> None:
        """For functions with nothing to do: all memory is accessible, and the harness reports faults itself."""

    hsa_init = hsa_shut_down = hsa_amd_register_system_event_handler = _ignore_call
    hsa_amd_agents_allow_access = hsa_amd_memory_unlock = hsa_executable_freeze = _ignore_call
    hsa_amd_profiling_set_profiler_enabled = hsa_amd_profiling_async_copy_enable = _ignore_call
    hsa_queue_destroy = hsa_executable_destroy = _destroy_object
    hsa_code_object_destroy = hsa_code_object_reader_destroy = _destroy_object

    # The system.

    def hsa_status_string(self, status: UInt32, out: int) -> None:
        text = f"HSA_STATUS_{next((member.name for member in HsaStatus if member.value == status), status)}\0".encode()
        self._host.write_memory(address := self._host.allocate_memory(len(text)), text)
        self._host.write_struct(out, "Q", address)

    def hsa_system_get_info(self, attribute: UInt32, out: int) -> None:
        self._write_attribute(agents.SYSTEM_ATTRIBUTES, attribute, out)

    def hsa_iterate_agents(self, callback: int, data: int) -> int:
        return self._iterate_objects(self._agents, callback, data)

    def hsa_agent_get_info(self, agent: int, attribute: UInt32, out: int) -> None:
        self._write_attribute(self._get_object(Agent, agent).attributes, attribute, out)

    def hsa_agent_iterate_isas(self, agent: int, callback: int, data: int) -> int:
        return self._iterate_objects(self._get_object(Agent, agent).isas, callback, data)

    def hsa_isa_get_info_alt(self, isa: int, attribute: UInt32, out: int) -> None:
        self._write_attribute(self._get_object(Isa, isa).attributes, attribute, out)

    # Memory.

    def hsa_amd_agent_iterate_memory_pools(self, agent: int, callback: int, data: int) -> int:
        return self._iterate_objects(self._get_object(Agent, agent).pools, callback, data)

    def hsa_amd_memory_pool_get_info(self, pool: int, attribute: UInt32, out: int) -> None:
        self._write_attribute(self._get_object(MemoryPool, pool).attributes, attribute, out)

    def hsa_amd_agent_memory_pool_get_info(self, agent: int, pool: int, attribute: UInt32, out: int) -> None:
        self._write_attribute({0: struct.pack("<I", 1)}, attribute, out)  # Access is allowed by default.

    def hsa_amd_memory_pool_allocate(self, pool: int, size: int, flags: UInt32, out: int) -> None:
        if not size:
            raise _HsaStatusError(HsaStatus.INVALID_ARGUMENT)
        self._host.write_struct(out, "Q", self._pools.allocate_memory(self._get_object(MemoryPool, pool), size))

    def hsa_amd_memory_pool_free(self, address: int) -> int:
        return HsaStatus.SUCCESS if self._pools.free_memory(address) else HsaStatus.INVALID_ALLOCATION

    def hsa_amd_memory_lock(self, address: int, size: int, agents: int, count: UInt32, out: int) -> None:
        self._host.write_struct(out, "Q", address)

    def hsa_amd_pointer_info(self, address: int, out: int, allocator: int, count_out: int, agents_out: int) -> None:
        start, size = self._pools.find_extent(address) or (0, 0)
        self._host.write_struct(out + 4, "IQQQ", bool(size), start, start, size)
        if allocator and count_out and agents_out:
            handles = [self._register_object(agent) for agent in self._agents] if size else []
            array = self._host.call_function(allocator, 8 * len(handles)) if handles else 0
            self._host.write_struct(array, f"{len(handles)}Q", *handles)
            self._host.write_struct(count_out, "I", len(handles))
            self._host.write_struct(agents_out, "Q", array)

    def hsa_memory_copy(self, destination: int, source: int, size: int) -> None:
        self._pools.copy_memory(destination, source, size)

    def hsa_amd_memory_fill(self, address: int, value: UInt32, count: int) -> None:
        self._pools.write_memory(address, value.to_bytes(4, "little") * count)

    def hsa_amd_memory_async_copy(
        self, destination: int, _: int, source: int, __: int, size: int, count: UInt32, signals: int, completion: int
    ) -> None:
        dependencies = struct.unpack(f"<{count}Q", self._host.read_memory(signals, 8 * count))
        self.processor.schedule_after_signals(
            dependencies, lambda: self._pools.copy_memory(destination, source, size), completion
        )

    hsa_amd_memory_async_copy_on_engine = hsa_amd_memory_async_copy  # The two engine arguments are ignored.

    # Signals. The library itself implements loads and waits.

    def hsa_signal_create(self, value: int, count: UInt32, consumers: int, out: int) -> None:
        self._host.write_struct(out, "Q", self._create_signal(value).handle)

    def hsa_amd_signal_create(self, value: int, count: UInt32, consumers: int, attributes: int, out: int) -> None:
        self.hsa_signal_create(value, count, consumers, out)

    def hsa_signal_destroy(self, handle: int) -> None:
        self._signals.free_signal(self._get_object(Signal, handle))
        self._destroy_object(handle)

    def hsa_signal_store_screlease(self, handle: int, value: int) -> None:
        signal = self._get_object(Signal, handle)
        signal.value = value
        if queue := self._queues_by_doorbell.get(signal):
            self.processor.process_next_packet(queue)

    hsa_signal_store_relaxed = hsa_signal_store_screlease

    def hsa_signal_subtract_screlease(self, signal: int, value: int) -> None:
        self._get_object(Signal, signal).value -= value

    def hsa_amd_signal_async_handler(self, handle: int, condition: UInt32, value: int, handler: int, data: int) -> None:
        signal = self._get_object(Signal, handle)

        def call_handler() -> None:
            notified_value = signal.value
            if self._host.call_function(handler, notified_value, data) & 0xFF:
                self.processor.schedule_task(lambda: signal.value != notified_value and is_satisfied(), call_handler)

        def is_satisfied() -> bool:
            return bool(CONDITIONS[condition % len(CONDITIONS)](signal.value, convert_to_signed(value)))

        self.processor.schedule_task(is_satisfied, call_handler)

    # Queues.

    def hsa_queue_create(
        self,
        agent: int,
        size: UInt32,
        queue_type: UInt32,
        callback: int,
        data: int,
        private: UInt32,
        lds: UInt32,
        out: int,
    ) -> None:
        queue = HsaQueue(self._host.allocate_memory(size * PACKET_SIZE), size)
        self._host.write_memory(queue.ring_address, bytes([INVALID_PACKET]).ljust(PACKET_SIZE, b"\0") * size)
        address, doorbell = self._host.allocate_memory(_QUEUE.size), self._create_signal(0, SignalKind.DOORBELL)
        self._queues_by_doorbell[doorbell] = queue
        self._host.write_memory(
            address, _QUEUE.pack(queue_type, 1, queue.ring_address, doorbell.handle, size, 0, address)
        )
        self._objects[address] = queue
        self._host.write_struct(out, "Q", address)

    def hsa_queue_load_read_index_scacquire(self, queue: int) -> int:
        return self._get_object(HsaQueue, queue).read_index

    def hsa_queue_add_write_index_relaxed(self, handle: int, count: int) -> int:
        queue = self._get_object(HsaQueue, handle)
        queue.write_index += count
        return queue.write_index - count

    # Code.

    def hsa_code_object_reader_create_from_memory(self, address: int, size: int, out: int) -> None:
        try:
            self._write_handle(out, CodeObject(bytes(self._host.read_memory(address, size)), get_or_compute_bytes))
        except InputError as error:
            raise InputError(f"the application's device image: {error}") from None

    def hsa_code_object_deserialize(self, address: int, size: int, options: int, out: int) -> None:
        self.hsa_code_object_reader_create_from_memory(address, size, out)

    def hsa_executable_create_alt(self, profile: UInt32, rounding: UInt32, options: int, out: int) -> None:
        self._write_handle(out, _HsaExecutable())

    hsa_executable_create = hsa_executable_create_alt

    def hsa_executable_load_code_object(self, executable: int, agent: int, code: int) -> None:
        loaded_code = self._device.load_code(self._get_object(CodeObject, code))
        self._get_object(_HsaExecutable, executable).code_objects.append(loaded_code)
        for kernel in loaded_code.code.kernels.values():
            self.processor.kernels[loaded_code.base + kernel.descriptor_offset] = loaded_code, kernel

    def hsa_executable_load_agent_code_object(
        self, executable: int, agent: int, code: int, options: int, out: int
    ) -> None:
        self.hsa_executable_load_code_object(executable, agent, code)
        if out:
            self._host.write_struct(out, "Q", executable)

    def hsa_executable_validate(self, executable: int, out: int) -> None:
        self._host.write_struct(out, "I", 0)

    def hsa_executable_get_symbol_by_name(self, executable: int, name_address: int, agent: int, out: int) -> int:
        name = self._host.read_string(name_address)
        for loaded_code in self._get_object(_HsaExecutable, executable).code_objects:
            if symbol := loaded_code.code.symbols.get(name):
                self._write_handle(out, self._create_symbol(loaded_code.base + symbol.offset, symbol.size))
                return HsaStatus.SUCCESS
        return HsaStatus.INVALID_SYMBOL_NAME

    def _create_symbol(self, address: int, size: int) -> HsaSymbol:
        if address in self.processor.kernels:
            return create_kernel_symbol(address, self.processor.kernels[address][1])
        return create_variable_symbol(address, size)

    def hsa_executable_symbol_get_info(self, symbol: int, attribute: UInt32, out: int) -> None:
        self._write_attribute(self._get_object(HsaSymbol, symbol).attributes, attribute, out)


FUNCTIONS = (*(name for name in vars(HsaRuntime) if name.startswith("hsa_")), *_UNSUPPORTED_FUNCTIONS)
