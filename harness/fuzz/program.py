"""Generates a random kernel, with its IR and launch, from a seed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random

import numpy as np

from harness.amdgcn.target import TRIPLE
from harness.core.results import Launch
from harness.fuzz import memory
from harness.fuzz.body import ArrayRef, FunctionBody, KernelContext, Scope
from harness.fuzz.handover import emit_handover
from harness.fuzz.statements import emit_statements
from harness.fuzz.values import I32, TypedValue

PARAMETERS = "ptr addrspace(1) noalias %in, ptr addrspace(1) noalias %out, ptr addrspace(1) noalias %cells"
WRITTEN_ARGUMENTS = (1, 2)

_THREAD_COUNTS = (1, 7, 32, 33, 64, 64, 65, 96, 100, 128, 130, 192)
"""Workgroup sizes with full and partial waves, for wave32 and wave64."""
_MAX_LIVE_OUT = 3
_HANDOVER_PROBABILITY = 0.2
_ROW_ALIGNMENT = 16
"""The alignment of the widest load."""
_BARRIER = """\
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire"""
_DEVICE_DECLARATIONS = (
    "declare i32 @llvm.amdgcn.workitem.id.x()",
    "declare i32 @llvm.amdgcn.workgroup.id.x()",
    "declare void @llvm.amdgcn.s.barrier()",
)


@dataclass(frozen=True)
class GeneratorOptions:
    size: int
    """The number of statements."""
    late_allocas: bool = False
    """Whether each alloca immediately precedes its first use, instead of being in the entry block."""


@dataclass(frozen=True)
class Phase:
    """The kernel's code from one barrier to the next. It starts with its label, and lacks the last terminator."""

    label: str
    allocas: list[str]
    lines: list[str]
    live_out: list[TypedValue]
    """The values that the next phase may use."""


@dataclass(frozen=True)
class GeneratedKernel:
    seed: int
    options: GeneratorOptions
    context: KernelContext
    prologue: str
    """The code that computes the work-item's addresses from `%thread` and `%group`."""
    phases: list[Phase]
    launch: Launch
    schedule_seed: int


def generate_kernel(seed: int, options: GeneratorOptions) -> GeneratedKernel:
    random = Random(seed)
    thread_count = random.choice(_THREAD_COUNTS)
    group_count = random.randint(1, 2 if thread_count > 100 else 3)
    context = KernelContext(f"fuzz{seed}", random, thread_count, thread_count * group_count)
    body = FunctionBody(context, is_kernel=True)
    phase_count = random.choice((1, 1, 1, 2, 2, 3))
    phases: list[Phase] = []
    shared_arrays: list[ArrayRef] = []
    live_out: list[TypedValue] = []
    output_count = 0
    for index in range(phase_count):
        body.allocas, body.lines = [], []
        body.scope = Scope([*live_out, TypedValue(I32, "%item")], list(shared_arrays), list(live_out))
        label, remaining_count = f"%phase{index}", phase_count - 1 - index
        body.start_block(label)
        for array in shared_arrays:
            (memory.emit_atomic_update if array.atomic else memory.emit_load)(body, array)
        emit_statements(body, (options.size + index) // phase_count)
        if random.random() < _HANDOVER_PROBABILITY:
            emit_handover(body)
        shared_arrays = [replace(array, atomic=None) for array in shared_arrays if array.atomic]
        if remaining_count and not shared_arrays:
            shared_arrays.append(memory.create_lds_array(body, for_atomics=remaining_count > 1))
        unused_values = body.scope.unused
        live_out = unused_values[:_MAX_LIVE_OUT] if remaining_count else []
        for value in unused_values[len(live_out) :]:
            address = body.emit_named(f"getelementptr inbounds i64, ptr addrspace(1) %results, i32 {output_count}")
            body.emit_line(f"store {body.cast_to_bits(value)}, ptr addrspace(1) {address}")
            output_count += 1
        phases.append(Phase(label, body.allocas, body.lines, live_out))

    inputs = np.pad(context.inputs, ((0, 0), (0, _ROW_ALIGNMENT - context.inputs.shape[1] % _ROW_ALIGNMENT)))
    prologue = f"""\
  %first_item = mul i32 %group, {thread_count}
  %item = add i32 %first_item, %thread
  %row = getelementptr inbounds [{inputs.shape[1]} x i8], ptr addrspace(1) %in, i32 %item
  %group.row = getelementptr inbounds [{inputs.shape[1]} x i8], ptr addrspace(1) %in, i32 %group
  %results = getelementptr inbounds [{output_count} x i64], ptr addrspace(1) %out, i32 %item"""
    arguments = (
        inputs.reshape(-1).view(np.uint64),
        np.zeros(max(context.item_count * output_count, 1), np.uint64),
        np.frombuffer(bytes(context.atomic_data or 8), np.uint64),
    )
    launch = Launch((group_count, 1, 1), (thread_count, 1, 1), arguments, context.name)
    schedule_seed = random.choice((0, random.randrange(1, 1000)))
    return GeneratedKernel(seed, options, context, prologue, phases, launch, schedule_seed)


def render_device_ir(kernels: Sequence[GeneratedKernel]) -> str:
    """Return one module that contains all of `kernels`."""
    parts = [f'target triple = "{TRIPLE}"']
    for kernel in kernels:
        functions = [_render_kernel(kernel), *kernel.context.functions]
        parts += [*kernel.context.lds, *(map(_sink_allocas, functions) if kernel.options.late_allocas else functions)]
    declarations = set(_DEVICE_DECLARATIONS).union(*(kernel.context.declarations for kernel in kernels))
    return "\n\n".join([*parts, "\n".join(sorted(declarations))]) + "\n"


def _sink_allocas(function: str) -> str:
    """Move each alloca of `function` to its first use, which initialises it and so dominates the others."""
    pending_allocas, lines = {}, []
    for line in function.splitlines():
        if " = alloca " in line:
            pending_allocas[line.split()[0]] = line
        else:
            lines += [
                *(pending_allocas.pop(name) for name in re.findall(r"%\w+", line) if name in pending_allocas),
                line,
            ]
    return "\n".join(lines)


def _render_kernel(kernel: GeneratedKernel) -> str:
    lines = [f"define amdgpu_kernel void @{kernel.context.name}({PARAMETERS}) nounwind {{", "entry:"]
    lines += [line for phase in kernel.phases for line in phase.allocas]
    lines += ["  %thread = call i32 @llvm.amdgcn.workitem.id.x()", "  %group = call i32 @llvm.amdgcn.workgroup.id.x()"]
    lines.append(kernel.prologue)
    for index, phase in enumerate(kernel.phases):
        lines += [*([_BARRIER] if index else []), f"  br label {phase.label}", *phase.lines]
    return "\n".join([*lines, "  ret void", "}"])
