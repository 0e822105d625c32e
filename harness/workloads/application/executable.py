"""An offload application that is already linked."""

import os
from collections.abc import Hashable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from harness.amdgcn.target import TARGETS, find_target
from harness.compiler.device_code import DeviceCode, reject_compile_options
from harness.core.cache import CacheStore, get_or_compute_bytes
from harness.core.file_types import FileType, detect_file_type, get_type_by_suffix, require_file_type
from harness.core.options import DEFAULT_TARGET, CompileOptions, SimulationOptions
from harness.errors import InputError
from harness.host_api.images import find_embedded_targets
from harness.host_api.process import ApplicationRun, run_application
from harness.workloads.base import Workload
lazy from harness.workloads.case_writer import CaseWriter


@dataclass(frozen=True)
class ExecutableWorkload(Workload):
    path: Path
    arguments: tuple[str, ...] = ()
    capture: bool = True

    def compile(self, options: CompileOptions, store: CacheStore = get_or_compute_bytes) -> None:
        reject_compile_options(replace(options, toolchain=None), "an executable")

    def execute(
        self, code: DeviceCode | None, options: CompileOptions, simulation: SimulationOptions
    ) -> ApplicationRun:
        target = find_target(options.target)
        return run_application(self.path, self.arguments, target, simulation, options.toolchain, capture=self.capture)

    def get_cache_key(self) -> Hashable:
        return self.path

    def export_case(self, writer: CaseWriter, options: CompileOptions) -> dict[str, Any]:
        raise InputError(f"{self.path} is a linked executable, which cannot be a case's source")


def select_executable_target(path: Path, explicit_target: str | None) -> str:
    """Validate the file at `path`. Returns `explicit_target`, or else a target that the executable has code for."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    file_type, is_executable = detect_file_type(data, path.name), os.access(path, os.X_OK)
    if file_type is FileType.SOURCE:
        raise InputError(f"{path} is {file_type}, but its suffix selects no compiler; use .c, .cpp or .f90")
    # Text of no known type is classified as IR.
    is_unidentified = file_type is FileType.IR and get_type_by_suffix(path.name) is None
    if not is_unidentified and not (file_type is FileType.SCRIPT and is_executable):
        require_file_type(data, str(path), [FileType.SOURCE, FileType.HOST_BINARY])
    if not is_executable:
        raise InputError(f"{path} is neither executable nor C, C++ or Fortran source")
    targets = find_embedded_targets(data) or [explicit_target or DEFAULT_TARGET]
    if explicit_target and explicit_target not in targets:
        raise InputError(f"{path} is for {', '.join(targets)}, not {explicit_target}")
    return explicit_target or min(targets, key=lambda name: (name != DEFAULT_TARGET, name not in TARGETS))
