"""Compiles and launches OpenMP device code."""

import tempfile
from functools import cache
from pathlib import Path

from harness.amdgcn.code_object import CodeObject
from harness.compiler.build import Build
from harness.core.options import CompileOptions, SimulationOptions
from harness.workloads.kernel.launcher import execute_kernel
from tests.support.llvm import run_tool

PROGRAMS = Path(__file__).parents[1] / "programs"
APPLICATIONS = Path(__file__).parents[2] / "cases" / "programs"


@cache
def compile_device_ir(front_end, program, *flags):
    """Returns the unoptimised, unlinked device IR of `program`: a path, or a file name in `tests/programs`."""
    device_only = ["-fopenmp", "--offload-arch=gfx90a", "-nogpulib", "--offload-device-only", "-S", "-emit-llvm"]
    with tempfile.TemporaryDirectory() as module_directory:
        module_flags = ["-J", module_directory] if front_end == "flang" else []
        return run_tool(front_end, *device_only, *module_flags, *flags, PROGRAMS / program, "-o", "-")


@cache
def build_ir(ir, opt=0, hoist=False):
    return Build(ir, CompileOptions(opt=opt, passes=("hoist-allocas",) if hoist else ()))


def launch_build(build, launch, **options):
    return execute_kernel(CodeObject(build.code), launch, SimulationOptions(**options))
