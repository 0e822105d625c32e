"""The simulate stage of `harness launch` on one thread, against Oclgrind and PoCL, and on each target."""

import json
import sys
from collections.abc import Callable, Iterator
from functools import partial

from bench.kernels import KERNELS, SOURCE, THREADS, BenchmarkKernel
from bench.workspace import HARNESS, Command, MarkdownTable, Workspace, format_milliseconds, measure_minimums
from harness.amdgcn.target import TARGETS, TRIPLE
from harness.core.options import DEFAULT_TARGET

_CLANG = ("clang", "-x", "cl", "-cl-std=CL2.0", "-cl-no-stdinc", "-target", TRIPLE, "-nogpulib", "-w", "-c")
_OCLGRIND_CHECKS = {"bounds": (), "all": ("--data-races", "--uninitialized")}
_OPENCL_ENVIRONMENT = {"POCL_MAX_PTHREAD_COUNT": "1", "OCL_ICD_VENDORS": "/etc/OpenCL/vendors"}
_REPEATS, _OCLGRIND_REPEATS = 7, 3


def generate_tables(workspace: Workspace) -> Iterator[MarkdownTable]:
    headings = ("Kernel", "Checks", "Time", "Speedup over Oclgrind", "Time / PoCL time", "Time / `bounds` time")
    yield MarkdownTable("Simulating, on one thread", headings, _compare_with_opencl(workspace))
    others = [name for name in TARGETS if name != DEFAULT_TARGET]
    title = f"Time / {DEFAULT_TARGET} time"
    yield MarkdownTable(title, ("Kernel", "Checks", *others), _compare_targets(workspace, others))


def prepare_launch(workspace: Workspace, kernel: BenchmarkKernel, checks: str, target: str = DEFAULT_TARGET) -> Command:
    code, data, gpu = workspace.directory / f"{target}.o", workspace.directory / "input.bin", TARGETS[target]
    target_options = (f"-mcpu={gpu.processor}", *(["-mwavefrontsize64"] if gpu.features else []))
    workspace.run_command(*_CLANG, *target_options, f"-O{kernel.opt}", SOURCE, "-o", code)
    kernel.input.tofile(data)
    buffers = (f"u32[{kernel.input_size}]=@{data}", f"u32[{kernel.expected.size}]")
    arguments = (*buffers, f"u32={kernel.n}", f"u32={kernel.stride}")
    options = (f"--kernel={kernel.name}", f"--groups={kernel.groups}", f"--threads={THREADS}", f"--checks={checks}")
    return [*HARNESS, "launch", code, "--json", *options, *(f"--arg={argument}" for argument in arguments)]


def read_simulation_seconds(kernel: BenchmarkKernel, output: str) -> float:
    report = json.loads(output)
    if report["args"][1] != kernel.expected.tolist():
        sys.exit(f"the simulator computed a wrong result for {kernel.name}")
    return float(report["seconds"]["simulate"])


def _create_timer(workspace: Workspace, kernel: BenchmarkKernel, checks: str, target: str) -> Callable[[], float]:
    command = prepare_launch(workspace, kernel, checks, target)
    return lambda: read_simulation_seconds(kernel, workspace.run_command(*command).output)


def _time_opencl(workspace: Workspace, name: str, platform: str, repeats: int, *wrapper: str) -> float:
    command = (*wrapper, sys.executable, "-m", "bench.opencl", name, platform, repeats)
    return float(workspace.run_command(*command, **_OPENCL_ENVIRONMENT).output)


def _compare_with_opencl(workspace: Workspace) -> Iterator[tuple[str, ...]]:
    for name, kernel in KERNELS.items():
        timers = [_create_timer(workspace, kernel, checks, DEFAULT_TARGET) for checks in _OCLGRIND_CHECKS]
        pocl, *best = measure_minimums(_REPEATS, partial(_time_opencl, workspace, name, "Portable", _REPEATS), *timers)
        times = dict(zip(_OCLGRIND_CHECKS, best, strict=True))
        for checks, time in times.items():
            wrapper = ("oclgrind", "--num-threads", "1", *_OCLGRIND_CHECKS[checks])
            oclgrind = _time_opencl(workspace, name, "Oclgrind", _OCLGRIND_REPEATS, *wrapper)
            ratios = f"{oclgrind / time:,.0f}", f"{time / pocl:.2f}", f"{time / times['bounds']:.1f}"
            yield name, checks, format_milliseconds(time), *ratios


def _compare_targets(workspace: Workspace, targets: list[str]) -> Iterator[tuple[str, ...]]:
    for name, kernel in KERNELS.items():
        for checks in _OCLGRIND_CHECKS:
            timers = (_create_timer(workspace, kernel, checks, target) for target in (DEFAULT_TARGET, *targets))
            base, *times = measure_minimums(_REPEATS, *timers)
            yield name, checks, *(f"{time / base:.2f}" for time in times)
