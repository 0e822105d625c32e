"""A kind of workload that is defined in one module runs through the pipeline, with no change to the harness."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

from harness.compiler.device_code import open_device_code
from harness.core.cache import get_or_compute_bytes
from harness.core.results import Fault, Launch, Outcome
from harness.execution.recording import record_variant
from harness.execution.result import Status
from harness.execution.run_variant import run_variant
from harness.execution.variant import Variant
from harness.workloads.base import Workload
from harness.workloads.kernel.launcher import execute_kernel

KERNEL = """
define amdgpu_kernel void @evaluate(ptr addrspace(1) %out, i32 %x) {{
  %value = {instruction}
  store i32 %value, ptr addrspace(1) %out
  ret void
}}
"""


@dataclass(frozen=True)
class InstructionWorkload(Workload):
    """Evaluates one IR instruction with `%x` set to 6."""

    instruction: str
    expected: int
    skip_reason: str | None = None

    def compile(self, options, store=get_or_compute_bytes):
        return open_device_code(KERNEL.format(instruction=self.instruction).encode(), options, store)

    def execute(self, code, options, simulation):
        launch = Launch((1, 1, 1), (1, 1, 1), (np.zeros(1, np.int32), np.int32(6)))
        execution = execute_kernel(code.code_object, launch, simulation)
        if execution.fault or (actual := execution.args[0].item()) == self.expected:
            return execution
        return replace(execution, fault=Fault(Outcome.WRONG_RESULT, f"expected {self.expected}, got {actual}"))

    def get_cache_key(self):
        return self.instruction

    def get_skip_reason(self, options):
        return self.skip_reason


@pytest.mark.parametrize("run", [run_variant, record_variant])
@pytest.mark.parametrize(
    ("instruction", "status", "outcome"),
    [
        ("mul i32 %x, 7", Status.PASSED, Outcome.OK),
        ("add i32 %x, 7", Status.FAILED, Outcome.WRONG_RESULT),
        ("add i32 %value, 7", Status.FAILED, Outcome.INVALID_IR),
    ],
)
def test_new_workload_is_compiled_executed_and_evaluated(run, instruction, status, outcome):
    result = run(Variant(InstructionWorkload(instruction, expected=42)))
    assert (result.status, result.outcome) == (status, outcome), result.error


def test_recorded_failure_has_the_fault_metadata_and_code():
    result = record_variant(Variant(InstructionWorkload("add i32 %x, 7", expected=42)), with_code=True)
    assert result.fault.message == "expected 42, got 13"
    assert result.instructions > 0
    assert list(result.metadata) == ["evaluate"]
    assert "Assembly" in result.code


def test_new_workload_skip_reason_is_recorded():
    result = record_variant(Variant(InstructionWorkload("mul i32 %x, 7", expected=42, skip_reason="no assembler")))
    assert (result.status, result.error) == (Status.SKIPPED, "no assembler")
