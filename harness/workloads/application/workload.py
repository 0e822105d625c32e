"""An offload application that the toolchain builds from source. It passes if it exits with 0."""

import re
from collections.abc import Hashable
from dataclasses import dataclass, replace
from itertools import takewhile
from operator import eq
from pathlib import Path
from typing import Any

from harness.compiler.device_code import DeviceCode, get_shared_build
from harness.compiler.toolchain import find_toolchain
from harness.core.cache import CacheStore, get_or_compute_bytes
from harness.core.files import read_file
from harness.core.options import CompileOptions, SimulationOptions
from harness.core.results import Fault, Outcome
from harness.workloads.application.source_file import SourceFile, get_driver_name
from harness.workloads.base import Workload
lazy from harness.compiler.toolchain.installation import describe_missing_application_tools
lazy from harness.host_api.output import normalize_whitespace
lazy from harness.host_api.process import ApplicationRun, run_application
lazy from harness.workloads.application.build import ApplicationBuild
lazy from harness.workloads.case_writer import CaseWriter, escape_jinja

_EXCERPT_LENGTH = 400
_LOCAL_INCLUDE = re.compile(rb"""^\s*#?\s*include\s*["']([^"'/]+)["']""", re.MULTILINE | re.IGNORECASE)


@dataclass(frozen=True)
class ApplicationWorkload(Workload):
    file: SourceFile
    arguments: tuple[str, ...] = ()
    stdout: str | None = None
    """The expected output, apart from white space."""
    capture: bool = True
    stdin: bytes | None = None
    """If None, the application inherits the harness's standard input."""

    def compile(self, options: CompileOptions, store: CacheStore = get_or_compute_bytes) -> DeviceCode:
        return get_shared_build(ApplicationBuild, self.file, options, store)

    def execute(
        self, code: DeviceCode | None, options: CompileOptions, simulation: SimulationOptions
    ) -> ApplicationRun:
        build = code and code.build
        assert isinstance(build, ApplicationBuild)
        run = run_application(
            build.executable,
            self.arguments,
            build.target,
            simulation,
            options.toolchain,
            stdin=self.stdin,
            capture=self.capture,
            # Longer than any correct output, so that a truncated one never compares equal.
            compared_length=self.get_output_length() + _EXCERPT_LENGTH,
            classify_accesses=build.classify_accesses,
        )
        if not run.fault and (difference := self.compare_output(run.normalized_stdout)):
            return replace(run, fault=Fault(Outcome.WRONG_RESULT, difference))
        return run

    def get_output_length(self) -> int:
        return len(self.stdout or "")

    def compare_output(self, actual: str) -> str | None:
        """Describe how the whitespace-normalized `actual` differs from `stdout`, or return None if they match."""
        if self.stdout is None or actual == (expected := normalize_whitespace(self.stdout)):
            return None
        common_length = sum(1 for _ in takewhile(bool, map(eq, actual, expected, strict=False)))
        start = max(0, common_length - _EXCERPT_LENGTH // 2)
        excerpt = slice(start, start + _EXCERPT_LENGTH)
        position = f"from character {start:,} " if start else ""
        return f"{position}stdout is {actual[excerpt]!r}, expected {expected[excerpt]!r}"

    def get_cache_key(self) -> Hashable:
        return self.file

    def export_case(self, writer: CaseWriter, options: CompileOptions) -> dict[str, Any]:
        case: dict[str, Any] = {"source": writer.add_source(Path(self.file.name).suffix, self.file.text)}
        writer.add_input_ir(self.compile(options))
        _copy_includes(self.file.text, self.file.path.parent, writer.files)
        if self.arguments:
            case["launch"] = {"args": list(map(escape_jinja, self.arguments))}
        return case if self.stdout is None else case | {"stdout": escape_jinja(self.stdout)}

    def get_skip_reason(self, options: CompileOptions) -> str | None:
        return get_driver_skip_reason(self.file.name, options)

    def get_source_text(self) -> str:
        return self.file.text.decode(errors="replace")


def get_driver_skip_reason(source_name: str, options: CompileOptions) -> str | None:
    """Return the reason that the toolchain in `options` cannot build `source_name`. None if it can, or for IR."""
    if not (driver := get_driver_name(source_name)):
        return None
    if options.toolchain is None:
        return f"{source_name} needs {driver}; give --toolchain DIR"
    return describe_missing_application_tools(find_toolchain(options.toolchain), driver)


def _copy_includes(text: bytes, directory: Path, files: dict[str, bytes]) -> None:
    """Add to `files` the files in `directory` that `text` includes, recursively."""
    for name in (match.decode(errors="replace") for match in _LOCAL_INCLUDE.findall(text)):
        if name not in files and (directory / name).is_file() and not (directory / name).is_symlink():
            files[name] = read_file(directory / name)
            _copy_includes(files[name], directory, files)
