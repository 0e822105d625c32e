"""The host reference: runs the same IR on the CPU, one phase at a time for all of a group's work-items."""

import ctypes
import re
from collections.abc import Sequence
from functools import partial
from itertools import chain, product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.compiler.toolchain.child import run_in_child
from harness.core.results import Launch
from harness.fuzz.program import PARAMETERS, GeneratedKernel
from harness.fuzz.values import TypedValue
lazy from harness.core import jit

Buffers = list[NDArray[Any]]

_GPU_ONLY = re.compile(r',? addrspace\(\d\)| syncscope\("\w+"\)')
_PHASE_FUNCTION = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 3, ctypes.c_int32)
_TIMEOUT_SECONDS = 120
_HALF_LDEXP_HELPER = """\
define internal <{n} x half> @ldexp.v{n}f16.v{n}i32(<{n} x half> %value, <{n} x i32> %exponent) {{
  %wide = fpext <{n} x half> %value to <{n} x float>
  %scaled = call <{n} x float> @llvm.ldexp.v{n}f32.v{n}i32(<{n} x float> %wide, <{n} x i32> %exponent)
  %result = fptrunc <{n} x float> %scaled to <{n} x half>
  ret <{n} x half> %result
}}"""
"""LLVM 22's x86 backend loses the exponents of a vector of halves. A float can represent every half result."""
_HALF_LDEXP_CALL = re.compile(r"(?<=call <(\d) x half> @)llvm\.(?=ldexp)")


def run_on_host(kernels: Sequence[GeneratedKernel]) -> list[Buffers]:
    """Return each kernel's final buffers. A crash raises `FaultError`."""
    launches = [(kernel.launch, len(kernel.phases)) for kernel in kernels]
    execute = partial(_execute_phases, _render_host_ir(kernels), launches)
    return run_in_child(execute, "in the host reference", _TIMEOUT_SECONDS).value


def _render_host_ir(kernels: Sequence[GeneratedKernel]) -> str:
    parts = sorted(set[str]().union(*(kernel.context.declarations for kernel in kernels)))
    for kernel in kernels:
        parts += [*kernel.context.lds, *kernel.context.functions]
        parts += [_render_phase(kernel, index) for index in range(len(kernel.phases))]
        for value in dict.fromkeys(value for phase in kernel.phases for value in phase.live_out):
            array_type = f"[{kernel.context.threads} x {value.type}]"
            parts.append(f"{_get_spill_global(kernel, value)} = internal global {array_type} zeroinitializer")
    ir = "\n".join(parts)
    helpers = "".join(f"\n{_HALF_LDEXP_HELPER.format(n=count)}" for count in sorted(set(_HALF_LDEXP_CALL.findall(ir))))
    ir = _HALF_LDEXP_CALL.sub("", ir) + helpers
    return _GPU_ONLY.sub("", ir).replace("addrspacecast", "bitcast").replace(".p5.p1.", ".p0.p0.")


def _get_spill_global(kernel: GeneratedKernel, value: TypedValue) -> str:
    """Return the global array in which the work-items store `value` across a barrier."""
    return f"@{kernel.context.name}.{value.name[1:]}"


def _render_phase(kernel: GeneratedKernel, index: int) -> str:
    phase, name, thread_count = kernel.phases[index], kernel.context.name, kernel.context.threads
    live_in = kernel.phases[index - 1].live_out if index else []
    lines = [f"define void @{name}.phase{index}({PARAMETERS}, i32 %group) {{", "entry:", *phase.allocas]
    lines += ["br label %loop", "loop:", "%thread = phi i32 [ 0, %entry ], [ %next, %latch ]", kernel.prologue]
    for value in dict.fromkeys([*live_in, *phase.live_out]):
        array = _get_spill_global(kernel, value)
        lines.append(f"{value.name}.slot = getelementptr {value.type}, ptr {array}, i32 %thread")
    lines += [f"{value.name} = load {value.type}, ptr {value.name}.slot" for value in live_in]
    lines += [f"br label {phase.label}", *phase.lines]
    lines += [f"store {value}, ptr {value.name}.slot" for value in phase.live_out]
    lines += ["br label %latch", "latch:", "%next = add i32 %thread, 1", f"%more = icmp ult i32 %next, {thread_count}"]
    return "\n".join([*lines, "br i1 %more, label %loop, label %exit", "exit:", "ret void", "}"])


def _execute_phases(ir: str, launches: Sequence[tuple[Launch, int]]) -> list[Buffers]:
    ctypes.CDLL("libgcc_s.so.1", ctypes.RTLD_GLOBAL)  # It has the conversions of half that the CPU lacks.
    names = [[f"{launch.kernel}.phase{index}" for index in range(phase_count)] for launch, phase_count in launches]
    libraries: list[Any] = []
    # Unoptimised, so that the reference shares as little as possible with the compile under test.
    addresses = jit.load_object(jit.compile_for_host(ir, optimize=False), chain(*names), keep_alive=libraries)
    results = [[np.array(argument) for argument in launch.args] for launch, _ in launches]
    for (launch, _), phase_names, buffers in zip(launches, names, results, strict=True):
        for group, name in product(range(launch.groups[0]), phase_names):
            _PHASE_FUNCTION(addresses[name])(*(buffer.ctypes.data for buffer in buffers), group)
    return results
