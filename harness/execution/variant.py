"""One workload with its options and its expectation. Variants are immutable: use `dataclasses.replace`."""

import shlex
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from harness.compiler.pass_manager import find_skip_reason
from harness.compiler.toolchain import find_toolchain
from harness.core.options import CompileOptions, SimulationOptions
from harness.execution.expectation import Expectation
from harness.workloads.base import Workload
lazy from harness.workloads.kernel.workload import KernelWorkload


class CaseInfo(NamedTuple):
    path: Path | None = None
    """None for a variant that no case file defines."""
    name: str = ""
    file: str = ""
    """`path` as reports show it."""
    description: str = ""
    nightly: bool = False


@dataclass(frozen=True)
class Variant:
    workload: Workload
    compile: CompileOptions = field(default_factory=CompileOptions)
    simulation: SimulationOptions = field(default_factory=SimulationOptions)
    expectation: Expectation = field(default_factory=Expectation)
    case: CaseInfo = field(default_factory=CaseInfo)
    axes: tuple[tuple[str, str], ...] = ()
    """The variant's matrix values, in the syntax of `--set`."""
    toolchain_in_matrix: bool = False
    """Whether the toolchain is a value of the case's matrix, rather than of the command line."""

    @property
    def id_axes(self) -> dict[str, str]:
        """The id omits a toolchain from the command line, so that the results of two builds of LLVM compare."""
        return {key: value for key, value in self.axes if key != "toolchain" or self.toolchain_in_matrix}

    @property
    def name(self) -> str:
        return ",".join(f"{key}={value}" for key, value in self.id_axes.items())

    @property
    def id(self) -> str:
        return f"{self.case.name}[{self.name}]" if self.name else self.case.name

    @property
    def rerun_command(self) -> str:
        file = f"./{self.case.file}" if self.case.file.startswith("-") else self.case.file
        overrides = (token for key, value in self.axes for token in ("--set", f"{key}={value}"))
        return shlex.join(["harness", "run", file, *overrides])

    @property
    def kernel(self) -> KernelWorkload | None:
        """The workload, if it is a single launch, whose IR and arguments can be edited."""
        return self.workload if isinstance(self.workload, KernelWorkload) else None

    @property
    def compile_key(self) -> Hashable:
        """Equal for variants that share a compile."""
        return self.workload.get_cache_key(), self.compile

    def instantiate(self) -> Variant:
        """The variant with its template rendered."""
        return replace(self, workload=self.workload.instantiate(self.compile))

    def get_skip_reason(self) -> str | None:
        """What the toolchain lacks for this variant, if anything."""
        toolchain = find_toolchain(self.compile.toolchain)
        reason = toolchain.get_target_skip_reason(self.compile.target) or self.workload.get_skip_reason(self.compile)
        return reason or find_skip_reason(self.compile.passes, toolchain)
