"""The interestingness test: a candidate must have the same failure signature, and its controls no fault."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from harness.core.results import Fault, FaultError, Outcome
from harness.errors import InputError
from harness.execution.run_variant import run_variant
from harness.execution.signature import get_signature
from harness.execution.variant import Variant
from harness.triage.reduce.candidate import Candidate
from harness.triage.repro.control import Control
from harness.workloads.arguments.expected import ExpectedBuffer
from harness.workloads.kernel.workload import KernelWorkload

_UNDEFINED = re.compile(r"(?<![\w.%@\"-])(?:undef|poison|null|unreachable)\b")


@dataclass(frozen=True)
class InterestingResult:
    """The result for a candidate that reproduces the failure."""

    expected: dict[int, ExpectedBuffer] | None
    """The control's values, if the candidate's expected values no longer apply."""
    undefined_counts: tuple[int, ...]
    """The number of `undef`, `poison`, `null` and `unreachable` tokens in the input IR and in each optimized IR."""

    def is_as_defined_as(self, reference: InterestingResult) -> bool:
        return all(
            count <= limit for count, limit in zip(self.undefined_counts, reference.undefined_counts, strict=False)
        )


@dataclass(frozen=True)
class InterestingnessTest:
    fault: Fault
    controls: tuple[Control, ...]
    """The first supplies the expected values, and the others must produce the same."""

    def evaluate_candidate(self, candidate: Candidate) -> InterestingResult | None:
        """Return None if `candidate` does not reproduce the failure."""
        with suppress(InputError):  # An edit may leave a launch that does not match the kernel's parameters.
            return self._evaluate_variant(candidate.variant, candidate.semantics_changed)
        return None

    def _evaluate_variant(self, variant: Variant, semantics_changed: bool) -> InterestingResult | None:
        result = run_variant(_replace_expected(variant, {}) if semantics_changed else variant)
        needs_values = semantics_changed and self.fault.outcome is Outcome.WRONG_RESULT
        if needs_values:
            signature_matches = result.fault is None  # The values are compared with the control's below.
        else:
            signature_matches = result.fault is not None and get_signature(result.fault) == get_signature(self.fault)
        if not signature_matches:
            return None
        expected: dict[int, ExpectedBuffer] | None = None
        if semantics_changed:
            assert variant.kernel
            if (expected := self._compute_expected(variant, variant.kernel)) is None:
                return None
            variant = _replace_expected(variant, expected)
            actual_args = result.execution.args if result.execution else ()
            if needs_values and not any(
                values.describe_difference(actual_args[index]) for index, values in expected.items()
            ):
                return None
        remaining_controls = self.controls[1:] if semantics_changed else self.controls
        if not all(control.runs_without_fault(variant) for control in remaining_controls):
            return None
        return InterestingResult(expected, self._count_undefined(variant))

    def _compute_expected(self, variant: Variant, kernel: KernelWorkload) -> dict[int, ExpectedBuffer] | None:
        if not self.controls:
            return {}
        control_result = run_variant(self.controls[0].derive_variant(_replace_expected(variant, {})))
        if control_result.fault or not control_result.execution:
            return None
        return {
            index: ExpectedBuffer(np.asarray(control_result.execution.args[index]), float(np.max(values.tolerance)))
            for index, values in kernel.expected.items()
        }

    def _count_undefined(self, variant: Variant) -> tuple[int, ...]:
        """Count tokens before and after the optimiser, which folds undefined behaviour to them and may delete them."""
        if not (kernel := variant.kernel) or not self.controls:
            return ()
        counts = [len(_UNDEFINED.findall(kernel.data.decode(errors="replace")))]
        for options in (variant.compile, *(control.derive_variant(variant).compile for control in self.controls)):
            with suppress(FaultError):
                if build := kernel.compile(options).build:
                    counts.append(len(_UNDEFINED.findall(build.optimized_ir)))
        return tuple(counts)


def _replace_expected(variant: Variant, expected: dict[int, ExpectedBuffer]) -> Variant:
    assert variant.kernel
    return replace(variant, workload=replace(variant.kernel, expected=expected))
