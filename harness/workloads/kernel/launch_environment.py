"""The launch environment: the argument that libomptarget adds to each OpenMP kernel."""

import math
import struct
from dataclasses import dataclass
from typing import NoReturn

from harness.amdgcn.code_object import CodeObject
from harness.amdgcn.kernel import Kernel, KernelArgument
from harness.core.results import Fault, FaultError, Launch, Outcome
from harness.sim.runtime.memory import Memory

_PARAMETER_NAME = "dyn_ptr"
"""The parameter's name in clang and flang. The metadata has it only if the build preserves value names."""


@dataclass(frozen=True)
class _LaunchEnvironmentAbi:
    parameter_index: int
    reduction_fields: struct.Struct
    """Reads from the kernel environment the size of a reduction buffer slot, then the slot count if there is one."""
    launch_environment: struct.Struct
    """Packs the reduction buffer's address. The counters and the dynamic group memory fields start at 0."""


_ABI_BY_ENVIRONMENT_SIZE = {
    48: _LaunchEnvironmentAbi(0, struct.Struct("<20xII"), struct.Struct("<8xQ")),  # LLVM 19 to 22
    40: _LaunchEnvironmentAbi(-1, struct.Struct("<20xI"), struct.Struct("<Q24x")),  # LLVM 23
}


@dataclass(frozen=True)
class LaunchEnvironment:
    parameter: KernelArgument
    kernel_environment: bytes

    def upload(self, memory: Memory, launch: Launch) -> bytes:
        """Allocate the launch environment and its teams reduction buffer, and return the value of `parameter`."""
        abi = _ABI_BY_ENVIRONMENT_SIZE[len(self.kernel_environment)]
        slot_size, *fixed_count = abi.reduction_fields.unpack_from(self.kernel_environment)
        slot_count = fixed_count[0] if fixed_count else math.prod(launch.groups)
        buffer = memory.allocate_buffer("the teams reduction buffer", slot_size * slot_count)
        environment = memory.upload_buffer("the launch environment", abi.launch_environment.pack(buffer.address))
        return environment.address.to_bytes(8, "little")


def find_launch_environment(code: CodeObject, kernel: Kernel) -> LaunchEnvironment | None:
    """Return None for a non-OpenMP kernel. An unknown ABI raises `FaultError` with the outcome `unsupported`."""
    symbol = code.symbols.get(f"{kernel.name}_kernel_environment")
    parameters = [argument for argument in kernel.arguments if not argument.value_kind.startswith("hidden_")]
    if symbol is None or not parameters:
        return None
    abi = _ABI_BY_ENVIRONMENT_SIZE.get(symbol.size)
    if abi is None:
        _reject_abi(f"{symbol.name} has {symbol.size} bytes, expected 48 (LLVM 19 to 22) or 40 (LLVM 23)")
    parameter = parameters[abi.parameter_index]
    is_misplaced = any(item.name == _PARAMETER_NAME and item != parameter for item in parameters)
    if is_misplaced or parameter.size != 8:
        _reject_abi(
            f"the size of {symbol.name} implies that parameter {parameters.index(parameter)} "
            f"is the launch environment, but its name is {parameter.name!r} and its size is {parameter.size}"
        )
    return LaunchEnvironment(parameter, code.read_bytes(symbol.offset, symbol.size))


def _reject_abi(reason: str) -> NoReturn:
    raise FaultError(Fault(Outcome.UNSUPPORTED, f"unknown OpenMP device runtime ABI: {reason}"))
