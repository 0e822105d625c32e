"""The checks of `harness doctor`."""

import platform
import shutil
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Literal, NamedTuple

lazy import numpy as np

from harness.amdgcn.target import TARGETS
from harness.core.cache import get_cache_directory, get_size_limit
from harness.core.options import DEFAULT_TARGET, CompileOptions
from harness.core.results import FaultError, Launch
from harness.errors import InputError, MachineError
lazy from harness.compiler.toolchain import find_toolchain
lazy from harness.compiler.toolchain.external import NEWEST_TESTED_MAJOR
lazy from harness.compiler.toolchain.identity import find_wrapper_scripts
lazy from harness.compiler.toolchain.installation import describe_missing_application_tools
lazy from harness.execution.run_variant import run_variant
lazy from harness.execution.variant import Variant
lazy from harness.workloads.application.source_file import SourceFile
lazy from harness.workloads.application.workload import ApplicationWorkload
lazy from harness.workloads.kernel.workload import KernelWorkload
lazy from harness.workloads.reduction.workload import TemplateWorkload

_MIN_FREE_BYTES = 200 * 2**20
_APPLICATIONS = {
    "clang": ("probe.c", b"int main(void) {\n  int n = 0;\n#pragma omp target map(n)\n  n = 7;\n  return n != 7;\n}\n"),
    "flang": (
        "probe.f90",
        b"integer :: n\nn = 0\n!$omp target map(n)\nn = 7\n!$omp end target\nif (n /= 7) stop 1\nend\n",
    ),
}
_TEAMS_REDUCTION = b"""\
long add_indices(void) {
  long sum = 0;
#pragma omp target teams distribute parallel for reduction(+ : sum) map(tofrom : sum)
  for (int index = 0; index < 1000; index++)
    sum += index;
  return sum;
}
"""
_TEAMS_REDUCTION_SUM = sum(range(1000))
_DEVICE_IR_FLAGS = ("-fopenmp", "-nogpulib", "-nogpuinc", "--offload-device-only", "-S", "-emit-llvm")


class DoctorCheck(NamedTuple):
    verdict: Literal["ok", "note", "FAIL"]
    subject: str
    detail: str


def run_doctor_checks(toolchain: Path | None) -> Iterator[DoctorCheck]:
    """Stops at a failure that every later check would repeat."""
    prerequisites: list[tuple[str, Callable[[], str]]] = [
        ("machine", _check_machine),
        ("cache", _check_cache),
        ("LLVM", partial(_check_llvm, toolchain)),
    ]
    for subject, check in prerequisites:
        yield (result := _run_check(subject, check))
        if result.verdict == "FAIL":
            return
    if toolchain:
        yield from _list_toolchain_notes(toolchain)
    for target in TARGETS:
        if reason := find_toolchain(toolchain).get_target_skip_reason(target):
            yield DoctorCheck("note", target, reason)
            continue
        yield _run_check(target, partial(_check_reduction, CompileOptions(2, ("hoist-allocas",), target, toolchain)))
    if toolchain and find_toolchain(toolchain).has_tool("clang"):
        yield _run_check("clang's IR", partial(_check_front_end, toolchain))
    for driver, subject in (("clang", "C applications"), ("flang", "Fortran applications")):
        if toolchain is None:
            yield DoctorCheck("note", subject, f"need --toolchain DIR, an LLVM with {driver}")
        elif reason := describe_missing_application_tools(find_toolchain(toolchain), driver):
            yield DoctorCheck("note", subject, f"{reason}, so their cases are skipped")
        else:
            yield _run_check(subject, partial(_check_application, driver, toolchain))


def _list_toolchain_notes(directory: Path) -> Iterator[DoctorCheck]:
    toolchain = find_toolchain(directory)
    if (major := toolchain.version[0]) > NEWEST_TESTED_MAJOR:
        detail = f"LLVM {major} is newer than {NEWEST_TESTED_MAJOR}, the newest that the harness is tested with"
        yield DoctorCheck("note", "version", detail)
    if not toolchain.has_tool("opt"):
        yield DoctorCheck("note", "LLVM's passes", f"{directory} has no opt, so cases that name one are skipped")
    if scripts := find_wrapper_scripts(directory):
        yield DoctorCheck(
            "note", "wrapper scripts", f"{', '.join(scripts)}: no run reuses the compiles of an earlier one"
        )


def _run_check(subject: str, check: Callable[[], str]) -> DoctorCheck:
    try:
        return DoctorCheck("ok", subject, check())
    except (InputError, MachineError, FaultError, OSError, ImportError) as error:
        return DoctorCheck("FAIL", subject, str(error))


def _check_machine() -> str:
    if platform.system() != "Linux":
        raise InputError(f"the harness runs on Linux, not on {platform.system()}")
    versions = ", ".join(f"{name} {metadata.version(name)}" for name in ("llvmlite", "numpy", "pytest", "pytest-xdist"))
    return f"Linux {platform.machine()}, Python {platform.python_version()}, {versions}"


def _check_cache() -> str:
    directory = get_cache_directory()
    try:
        directory.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=directory, buffering=0) as file:
            file.write(b"probe")
    except OSError as error:
        message = f"cannot write {directory}: {error.strerror}; set HARNESS_CACHE_DIR to another directory"
        raise InputError(message) from None
    if (free_bytes := shutil.disk_usage(directory).free) < _MIN_FREE_BYTES:
        raise InputError(f"{directory} has only {free_bytes >> 20} MiB free; free some space, or set HARNESS_CACHE_DIR")
    return f"{directory}, capped at {get_size_limit() >> 20:,} MiB, with {free_bytes >> 20:,} MiB free"


def _check_llvm(toolchain: Path | None) -> str:
    return f"{'.'.join(map(str, find_toolchain(toolchain).version))}, {toolchain or 'bundled'}"


def _check_reduction(options: CompileOptions) -> str:
    if fault := run_variant(Variant(TemplateWorkload("reduction.ll.j2", {"iterations": 100}), options)).fault:
        raise InputError(f"an OpenMP reduction gives {fault.outcome}: {fault.message}")
    return "an OpenMP reduction compiles, and gives the expected sum"


def _check_front_end(directory: Path) -> str:
    """The templates are the harness's own IR, so only clang's can reveal a change in the device runtime's ABI."""
    toolchain = find_toolchain(directory)
    with tempfile.TemporaryDirectory(prefix="harness-") as name:
        (path := Path(name, "reduction.c")).write_bytes(_TEAMS_REDUCTION)
        flags = ["--no-default-config", *_DEVICE_IR_FLAGS, f"--offload-arch={DEFAULT_TARGET}"]
        command: list[str | Path] = [toolchain.get_tool_path("clang"), *flags, path, "-o", "-"]
        ir = toolchain.run_command(command, timeout=CompileOptions.compile_timeout, environment={"TMPDIR": name}).value
    launch = Launch(groups=(4, 1, 1), threads=(256, 1, 1), args=(np.zeros(1, np.int64),))
    result = run_variant(Variant(KernelWorkload(ir, launch), CompileOptions(2, toolchain=directory)))
    if result.fault:
        raise InputError(f"a teams reduction gives {result.outcome}: {result.fault.message}")
    assert result.execution
    if (actual_sum := result.execution.args[0].item()) != _TEAMS_REDUCTION_SUM:
        raise InputError(f"a teams reduction gives {actual_sum}, expected {_TEAMS_REDUCTION_SUM}")
    return f"a teams reduction from the toolchain's clang gives the expected sum, {actual_sum}"


def _check_application(driver: str, toolchain: Path) -> str:
    name, text = _APPLICATIONS[driver]
    with tempfile.TemporaryDirectory(prefix="harness-") as directory:
        (path := Path(directory, name)).write_bytes(text)
        workload = ApplicationWorkload(SourceFile(path, text, path.parent))
        result = run_variant(Variant(workload, CompileOptions(2, toolchain=toolchain)))
    if result.fault:
        raise InputError(f"a target region gives {result.outcome}: {result.fault.message}")
    return f"a target region runs on the simulator, with the {result.device_runtime}'s device runtime"
