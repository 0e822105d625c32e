"""The parameters of `reduction.c.j2` and `reduction.f90.j2`, and the run that they describe."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from harness.amdgcn.target import Target
from harness.core.options import CompileOptions
from harness.core.paths import TEMPLATES
from harness.workloads.application.source_file import SourceFile
from harness.workloads.application.workload import ApplicationWorkload
from harness.workloads.reduction.kernel_parameters import MAX_ITERATIONS, SentinelPosition, get_sentinel_index
from harness.workloads.reduction.variables import MAX_ELEMENTS, ReductionMember, ReductionVariable, ScalarType
lazy from harness.workloads.arguments.expected import ExpectedBuffer
lazy from harness.workloads.case_writer import CaseWriter
lazy from harness.workloads.reduction.buffers import create_buffers

_MAX_THREADS = 256
"""libomptarget limits a kernel to this many threads if its thread limit is unknown at compile time."""


@dataclass(frozen=True, kw_only=True)
class _ReductionApplication(ApplicationWorkload):
    """An application that reads its operands from stdin, and prints the result's bytes in hexadecimal."""

    expected: ExpectedBuffer
    params: dict[str, Any]

    def get_output_length(self) -> int:
        return 3 * self.expected.values.nbytes

    def compare_output(self, actual: str) -> str | None:
        difference = self.expected.describe_hexadecimal_difference(actual)
        return difference and f"the result {difference}"

    def export_case(self, writer: CaseWriter, options: CompileOptions) -> dict[str, Any]:
        """Only the template can recreate the input and the expected value, so the source is informational."""
        super().export_case(writer, options)
        return {"template": self.file.path.name, "params": self.params}


class ApplicationParameters(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True, extra="forbid")

    op: str
    type: str
    elements: int = Field(0, ge=0, le=MAX_ELEMENTS)
    """0 is a scalar."""
    across: Literal["parallel", "teams", "both"] = "both"

    iterations: int = Field(100, ge=0, le=MAX_ITERATIONS)
    teams: int = Field(1, ge=1, le=2**16)
    threads: int = Field(128, ge=1, le=_MAX_THREADS)
    extreme_at: SentinelPosition = -1

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if self.across == "parallel" and self.teams > 1:
            raise ValueError(f"teams: expected 1 when across is 'parallel', found {self.teams}")
        ReductionMember(self.op, self.type)
        return self

    def get_render_context(self) -> dict[str, Hashable]:
        return self.model_dump(include={"op", "type", "elements", "across"})

    def create_workload(self, template: str, source: bytes, target: Target) -> ApplicationWorkload:
        variable = ReductionVariable("total", (ReductionMember(self.op, self.type),), self.elements or 1, "value")
        sentinel_index = get_sentinel_index(self.extreme_at, self.iterations)
        initial_value, inputs, expected = create_buffers(variable, 0, self.iterations, sentinel_index)
        arguments = tuple(map(str, (self.iterations, self.teams, self.threads)))
        # Operands fill their type's width, so a signed sum or product has to wrap. The host's complex sums are atomic.
        file = SourceFile(TEMPLATES / template, source, TEMPLATES, ("-fwrapv", "-latomic"))
        stdin, params = initial_value.tobytes() + inputs.tobytes(), self.model_dump(exclude_unset=True)
        return _ReductionApplication(file, arguments, stdin=stdin, expected=expected, params=params)


class CReductionParameters(ApplicationParameters):
    op: Literal["add", "sub", "mul", "bit_and", "bit_or", "bit_xor", "and", "or", "min", "max"] = "add"
    type: ScalarType = "i32"


class FortranReductionParameters(ApplicationParameters):
    op: Literal["add", "mul", "bit_and", "bit_or", "bit_xor", "and", "or", "eqv", "neqv", "min", "max"] = "add"
    type: Literal["i8", "i16", "i32", "i64", "f32", "f64", "c32", "c64"] = "i32"

    @model_validator(mode="after")
    def _check_logical_type(self) -> Self:
        if self.op in ("and", "or") and not self.type.startswith("i"):
            raise ValueError(f"type: expected one of i8 to i64 for the logical operator '{self.op}', found {self.type}")
        return self
