"""The interface between a kind of workload and the rest of the harness."""

from collections.abc import Hashable, Mapping
from typing import Any, Protocol

from harness.compiler.device_code import DeviceCode
from harness.core.cache import CacheStore, get_or_compute_bytes
from harness.core.options import CompileOptions, SimulationOptions
from harness.core.results import Fault
lazy from harness.workloads.case_writer import CaseWriter


class WorkloadRun(Protocol):
    @property
    def fault(self) -> Fault | None: ...
    @property
    def instructions(self) -> int: ...
    @property
    def peak_stack(self) -> int: ...
    @property
    def seconds(self) -> Mapping[str, float]: ...


class Workload(Protocol):
    """Code to compile and execute, with its inputs and expected values. A subclass inherits the defaults."""

    def compile(self, options: CompileOptions, store: CacheStore = get_or_compute_bytes) -> DeviceCode | None:
        """Return the device code, or None if it is not accessible. Stages run on first use; `store` caches them."""

    def execute(self, code: DeviceCode | None, options: CompileOptions, simulation: SimulationOptions) -> WorkloadRun:
        """Execute `code`, the result of `compile`. An incorrect result is reported in the run's `fault`."""

    def get_cache_key(self) -> Hashable:
        """Return a key that is equal for workloads that compile to the same code under the same options."""

    def export_case(self, writer: CaseWriter, options: CompileOptions) -> dict[str, Any]:
        """Add the workload's files to `writer`, its source first, and return the case keys that recreate it."""

    def instantiate(self, options: CompileOptions) -> Workload:
        """Return the workload with its template rendered."""
        return self

    def get_skip_reason(self, options: CompileOptions) -> str | None:
        """Return the reason that the toolchain in `options` cannot build this workload, or None if it can."""
        return None

    def get_fingerprint(self) -> str | None:
        """Return a hash of all the workload's inputs, or None if they cannot be enumerated."""
        return None

    def get_source_text(self) -> str:
        """Return the source text, which the test-case reducer minimizes."""
        return ""
