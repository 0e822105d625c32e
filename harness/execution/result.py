"""A variant's result. Apart from its artifacts it is plain data, which `--json` writes."""

import glob
import json
import shlex
from dataclasses import dataclass, field, fields
from enum import StrEnum
from functools import cache
from typing import Any, Literal

from harness.core.results import Execution, Fault, Outcome
from harness.execution.variant import Variant
lazy from harness.compiler.device_code import DeviceCode
lazy from harness.workloads.base import WorkloadRun

type DynamicStack = bool | Literal["absent"] | None
"""A function's `has_dyn_sized_stack`: `absent` when LLVM did not emit the function, and None when it is unknown."""

KERNEL_RESOURCES = {
    "private_seg_size": "fixed stack",
    "num_vgpr": "VGPRs",
    "num_agpr": "AGPRs",
    "num_sgpr": "SGPRs",
    "lds_size": "LDS",
}
"""The kernel metadata fields that a result stores, with their labels in reports."""


class Status(StrEnum):
    PASSED = "passed"
    XFAILED = "xfailed"
    SKIPPED = "skipped"
    FAILED = "failed"
    ERROR = "error"
    """The variant has no verdict."""


class CheckKind(StrEnum):
    OUTCOME = "outcome"
    DYNAMIC_STACK = "has_dyn_sized_stack"
    OTHER = "other"


@dataclass(frozen=True)
class Check:
    """One expected value beside the actual value. An `alias` is the field's name in JSON."""

    subject: str
    expected: str
    actual: str = field(metadata={"alias": "seen"})
    passed: bool = field(metadata={"alias": "met"})
    line: int
    kind: CheckKind = CheckKind.OTHER
    function: str | None = None


@dataclass(frozen=True)
class Artifacts:
    """The parts of a result that are never saved with it."""

    code: DeviceCode | None = None
    run: WorkloadRun | None = None
    """None when the workload did not compile."""
    texts: dict[str, str] = field(default_factory=dict)
    """The compressed IR and assembly, by the hashes in `VariantResult.code`."""

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: object) -> dict[str, str]:
        return {"type": "none"}


@dataclass(frozen=True)
class VariantResult:
    """`docs/nightly.md` describes the fields."""

    id: str
    case: str
    file: str
    description: str
    axes: dict[str, str]
    expected: list[str]
    bug: str | None
    rerun: str
    passes: list[str] = field(default_factory=list)
    status: Status = Status.ERROR
    outcome: Outcome | None = None
    error: str | None = None
    bad_input: bool = False
    machine_error: bool = False
    checks: list[Check] = field(default_factory=list)
    fault: Fault | None = None
    has_dyn_sized_stack: dict[str, DynamicStack] = field(default_factory=dict)
    dynamic_stacks: list[str] = field(default_factory=list)
    metadata: dict[str, dict[str, int]] = field(default_factory=dict)
    instructions: int | None = None
    peak_stack: int | None = None
    device_runtime: str | None = None
    seconds: dict[str, float] = field(default_factory=dict)
    ir_hashes: list[str] = field(default_factory=list)
    code: dict[str, str] = field(default_factory=dict)
    fingerprint: str | None = None
    artifacts: Artifacts = field(default_factory=Artifacts, compare=False, repr=False)

    @classmethod
    def from_variant(cls, variant: Variant, **values: Any) -> VariantResult:
        case, expectation = variant.case, variant.expectation
        identity = variant.id, case.name, case.file, case.description, variant.id_axes
        expected = [outcome.value for outcome in expectation.outcomes]
        return cls(*identity, expected, expectation.bug, variant.rerun_command, list(variant.compile.passes), **values)

    @property
    def failed(self) -> bool:
        return self.status in (Status.FAILED, Status.ERROR)

    @property
    def failed_checks(self) -> list[Check]:
        return [check for check in self.checks if not check.passed]

    @property
    def execution(self) -> Execution | None:
        """The launch of a kernel workload."""
        return self.artifacts.run if isinstance(self.artifacts.run, Execution) else None

    @property
    def commands(self) -> dict[str, str]:
        """The next commands. `bisect` follows an outcome or `has_dyn_sized_stack`, and `reduce` needs a fault."""
        commands, arguments = {"rerun": self.rerun}, shlex.join(shlex.split(self.rerun)[2:])
        first_checks = {check.kind: check for check in reversed(self.failed_checks)}
        if self.fault or CheckKind.OUTCOME in first_checks:
            commands["bisect"] = f"harness bisect {arguments}"
        elif check := first_checks.get(CheckKind.DYNAMIC_STACK):
            function = shlex.quote(f"--function={glob.escape(str(check.function))}")
            commands["bisect"] = f"harness bisect {arguments} --on has_dyn_sized_stack {function}"
        if self.fault:
            commands["reduce"] = f"harness reduce {arguments} -o reduced"
        return commands

    def to_json(self) -> str:
        return json.dumps(
            self, default=lambda value: {key: getattr(value, name) for name, key in _get_keys(value.__class__)}
        )


@cache
def _get_keys(record_type: Any) -> list[tuple[str, str]]:
    """The name and the JSON key of each saved field."""
    return [(item.name, item.metadata.get("alias", item.name)) for item in fields(record_type) if item.compare]
