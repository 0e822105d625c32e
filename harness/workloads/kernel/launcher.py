"""The host side of one launch: uploads the arguments, runs the kernel and downloads the results."""

from dataclasses import replace
from time import perf_counter

import numpy as np

from harness.amdgcn.access_table import AccessClassifier
from harness.amdgcn.code_object import CodeObject
from harness.amdgcn.kernel import Kernel, KernelArgument
from harness.core.options import DEFAULT_STACK_BYTES, SimulationOptions
from harness.core.results import Argument, Execution, FaultError, Launch, count_dimensions
from harness.errors import InputError
from harness.sim.codegen.state import PRIVATE_APERTURE, SHARED_APERTURE, VALID_BITS
from harness.sim.runtime.device import Device
from harness.sim.runtime.dispatch import DispatchPacket, pad_kernargs
from harness.sim.runtime.memory import Allocation, Memory
from harness.workloads.arguments.layout import get_bytes, get_padding_mask
from harness.workloads.arguments.parameters import check_arguments, get_parameters
from harness.workloads.arguments.types import LDS, MAX_KERNARG_SIZE
from harness.workloads.kernel.launch_environment import find_launch_environment

_MIN_LDS_ALIGNMENT = 16
"""The widest LDS access's alignment. A parameter without `align` reports 1, although its accesses assume more."""


def execute_kernel(
    code: CodeObject,
    launch: Launch,
    options: SimulationOptions,
    ir: str | None = None,
    classify_accesses: AccessClassifier | None = None,
) -> Execution:
    """`ir` is the module that `code` was compiled from. With it, by-value arguments are also checked by type."""
    kernel = _find_kernel(code, launch.kernel)
    environment = find_launch_environment(code, kernel)
    parameters = [
        parameter
        for parameter in get_parameters(kernel, ir)
        if not environment or parameter.metadata != environment.parameter
    ]
    check_arguments(kernel.name, parameters, launch.args, is_openmp=environment is not None)
    arguments = [(parameter.metadata, argument) for parameter, argument in zip(parameters, launch.args, strict=True)]
    lds_addresses, dynamic_lds = _allocate_lds(kernel, launch.dynamic_lds, arguments)
    launch = replace(launch, dynamic_lds=dynamic_lds)

    device = Device(options, classify_accesses)
    stack = DEFAULT_STACK_BYTES if options.stack is None else options.stack
    started_at = perf_counter()
    try:
        loaded_code, memory = device.load_code(code), device.memory
        buffers = {
            index: memory.upload_buffer(f"argument {index}", get_bytes(value).reshape(-1))
            for index, value in enumerate(launch.args)
            if isinstance(value, np.ndarray)
        }
        addresses = lds_addresses | {index: buffer.address for index, buffer in buffers.items()}
        values = {
            parameter: addresses[index].to_bytes(8, "little") if index in addresses else get_bytes(argument).tobytes()
            for index, (parameter, argument) in enumerate(arguments)
        }
        if environment:
            values[environment.parameter] = environment.upload(memory, launch)
        kernargs = _pack_kernargs(kernel, launch, values)
        packet = DispatchPacket(
            kernel,
            launch.groups,
            launch.threads,
            memory.upload_buffer("the kernel arguments", kernargs, writable=False),
            lds_size=kernel.descriptor.group_size + launch.dynamic_lds,
            private_size=max(kernel.descriptor.private_size, stack if kernel.uses_dynamic_stack else 0),
        )
        loaded_at = perf_counter()
        run = device.run_dispatch(loaded_code, packet)
    except FaultError as error:
        return Execution(error.fault, launch.args, 0)
    seconds = {"load": loaded_at - started_at, "simulate": perf_counter() - loaded_at}

    fault, final_values = run.fault, list(launch.args)
    for index, buffer in buffers.items():
        initial_value = launch.args[index]
        final_values[index] = memory.get_view(buffer).copy().view(initial_value.dtype).reshape(initial_value.shape)
        _define_padding(memory, buffer, initial_value)
        fault = fault or device.find_undefined_output(buffer, initial_value.itemsize)
    stdout = run.output.decode(errors="replace")
    return Execution(fault, tuple(final_values), run.instructions, run.peak_stack, seconds, stdout)


def _find_kernel(code: CodeObject, name: str | None) -> Kernel:
    if not code.kernels:
        raise InputError("the code object defines no kernel")
    if name is None and len(code.kernels) == 1:
        (name,) = code.kernels
    if name is None or name not in code.kernels:
        reason = "a kernel name is required" if name is None else f"unknown kernel {name!r}"
        raise InputError(f"{reason}; the kernels are: {', '.join(code.kernels)}")
    return code.kernels[name]


def _allocate_lds(
    kernel: Kernel, dynamic_lds: int, arguments: list[tuple[KernelArgument, Argument]]
) -> tuple[dict[int, int], int]:
    """Return each `lds[BYTES]`'s address by argument index, and the dynamic LDS size including those arguments."""
    addresses, end = {}, kernel.descriptor.group_size + dynamic_lds
    for index, (parameter, argument) in enumerate(arguments):
        if argument.dtype == LDS:
            declared_alignment = kernel.metadata[".args"][kernel.arguments.index(parameter)].get(".pointee_align")
            alignment = max(declared_alignment if isinstance(declared_alignment, int) else 1, _MIN_LDS_ALIGNMENT)
            addresses[index] = end + -end % alignment
            end = addresses[index] + argument.item()[0]
    return addresses, end - kernel.descriptor.group_size


def _define_padding(memory: Memory, buffer: Allocation, argument: Argument) -> None:
    """Mark the padding in `buffer` as defined, because a correct kernel may copy uninitialized padding."""
    if (padding := get_padding_mask(argument.dtype)).any():
        memory.get_view(buffer, VALID_BITS).reshape(argument.size, argument.itemsize)[:, padding] = 0xFF


def _pack_kernargs(kernel: Kernel, launch: Launch, explicit_values: dict[KernelArgument, bytes]) -> bytes:
    """Return the kernarg segment. Unlisted hidden arguments are 0, which disables services such as hostcall."""
    hidden_values = {
        "hidden_grid_dims": count_dimensions(launch.groups, launch.threads),
        "hidden_dynamic_lds_size": launch.dynamic_lds,
        "hidden_private_base": PRIVATE_APERTURE >> 32,
        "hidden_shared_base": SHARED_APERTURE >> 32,
    }
    for axis, group_count, group_size in zip("xyz", launch.groups, launch.threads, strict=True):
        hidden_values |= {f"hidden_block_count_{axis}": group_count, f"hidden_group_size_{axis}": group_size}
    size = max([kernel.kernarg_size, *(argument.offset + argument.size for argument in kernel.arguments)])
    if size > MAX_KERNARG_SIZE:
        raise InputError(f"kernel {kernel.name!r} has {size:,} bytes of arguments; the limit is {MAX_KERNARG_SIZE:,}")
    segment = bytearray(size)
    for argument in kernel.arguments:
        hidden_value = hidden_values.get(argument.value_kind, 0) % (1 << (8 * argument.size))
        value = explicit_values.get(argument) or hidden_value.to_bytes(argument.size, "little")
        segment[argument.offset : argument.offset + argument.size] = value[: argument.size].ljust(argument.size, b"\0")
    return pad_kernargs(bytes(segment))
