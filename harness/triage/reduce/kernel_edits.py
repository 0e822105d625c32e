"""Proposals that change the kernel and its launch together."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from harness.compiler.device_code import open_device_code
from harness.core.results import FaultError
from harness.errors import InputError
from harness.ir import Function, Module
from harness.triage.reduce.candidate import Candidate, Proposal
from harness.triage.reduce.module_edits import apply_edit, find_kernel, get_environment_name, list_unused, remove_items
from harness.workloads.arguments.expected import ExpectedBuffer
from harness.workloads.arguments.parser import parse_argument
from harness.workloads.kernel.launch_environment import find_launch_environment
lazy from harness.core.results import Argument

_POINTER_SPECS = {"ptr": "i32[64]", "ptr addrspace(1)": "i32[64]", "ptr addrspace(3)": "lds[256]"}


def propose_argument_removals(candidate: Candidate) -> Iterator[Proposal]:
    """Propose removing each unused kernel parameter, together with its argument."""
    workload, module = candidate.kernel, Module(candidate.text)
    if not (kernel := find_kernel(module, candidate)):
        return
    has_environment = len(kernel.parameters) > len(workload.launch.args)
    environment_index = _find_environment_index(candidate, kernel.name) if has_environment else None
    argument_positions = [position for position in range(len(kernel.parameters)) if position != environment_index]
    environment = get_environment_name(kernel)

    def remove_parameter(module: Module, position: int) -> None:
        function = find_kernel(module, candidate)
        assert function
        function.set_parameters([*function.parameters[:position], *function.parameters[position + 1 :]])
        if position == environment_index:
            remove_items(module, [environment])

    def remove_argument(position: int) -> Candidate | None:
        new_candidate = apply_edit(candidate, partial(remove_parameter, position=position), preserves_semantics=True)
        if not new_candidate or position == environment_index:
            return new_candidate
        index = argument_positions.index(position)
        launch = replace(workload.launch, args=workload.launch.args[:index] + workload.launch.args[index + 1 :])
        expected = {key - 1 if key > index else key: value for key, value in workload.expected.items() if key != index}
        is_input = index not in workload.expected
        return new_candidate.replace_workload(launch=launch, expected=expected, preserves_semantics=is_input)

    users = kernel.users()
    for position, parameter in enumerate(kernel.parameters):
        if parameter.value not in users and (position != environment_index or environment in list_unused(module)):
            yield partial(remove_argument, position)


def _find_environment_index(candidate: Candidate, kernel_name: str) -> int:
    """The launch environment is the first or the last parameter, depending on the runtime ABI."""
    try:
        code = open_device_code(candidate.kernel.data, candidate.variant.compile).code_object
        kernel = code.kernels.get(kernel_name)
        environment = find_launch_environment(code, kernel) if kernel else None
    except FaultError:
        return 0  # The candidate fails before its launch, so its arguments have no effect.
    return kernel.arguments.index(environment.parameter) if kernel and environment else 0


def propose_new_kernels(candidate: Candidate) -> Iterator[Proposal]:
    """Propose making a function the kernel, or the kernel's only callee, which eliminates its callers."""
    module = Module(candidate.text)
    if not (kernel := find_kernel(module, candidate)):
        return

    def replace_kernel(module: Module, name: str, as_callee: bool) -> None:
        function = next(function for function in module.definitions if function.name == name)
        parameters = ", ".join(f"{parameter.type} {parameter.value}" for parameter in function.parameters)
        remove_items(module, [kernel.reference, get_environment_name(kernel)])
        header = f"define amdgpu_kernel void {kernel.reference}({parameters})"
        if as_callee:
            module.add(Function(f"{header} {{\nentry:\n  call void {function.reference}({parameters})\n  ret void\n}}"))
        else:
            function.header = f"{header} {function.attribute_group or ''}".rstrip()

    def create_candidate(name: str, args: tuple[Argument, ...], as_callee: bool) -> Candidate | None:
        new_candidate = apply_edit(candidate, partial(replace_kernel, name=name, as_callee=as_callee))
        expected = {index: ExpectedBuffer(value) for index, value in enumerate(args) if isinstance(value, np.ndarray)}
        launch = replace(candidate.kernel.launch, args=args)
        return new_candidate and new_candidate.replace_workload(launch=launch, expected=expected)

    for function in module.definitions[::-1]:
        zeros = (_create_zero_argument(parameter.type) for parameter in function.parameters)
        args = [argument for argument in zeros if argument is not None]
        returns_void = f" void {function.reference}(" in function.header
        if returns_void and not function.is_kernel and len(args) == len(function.parameters):
            yield partial(create_candidate, function.name, tuple(args), False)
            if not any(token.endswith("cc") or token.startswith("amdgpu_") for token in function.header.split()):
                yield partial(create_candidate, function.name, tuple(args), True)


def _create_zero_argument(ir_type: str) -> Argument | None:
    """Return None for a type that a launch cannot supply. A null pointer would only add a fault."""
    if "ptr" in ir_type and ir_type not in _POINTER_SPECS:
        return None
    try:
        return parse_argument(_POINTER_SPECS.get(ir_type, f"{ir_type}=zeroinitializer"), Path())
    except InputError:
        return None
