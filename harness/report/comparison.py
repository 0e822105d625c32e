"""Compares the results of two runs by variant id."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from harness.core.formatting import format_scalar
from harness.execution.result import KERNEL_RESOURCES, Status, VariantResult


class ResultChange(NamedTuple):
    result: VariantResult
    subject: str
    before: int | str
    after: int | str

    @property
    def growth(self) -> float:
        """The relative change, or 0 if the values are not numeric."""
        if isinstance(self.before, str) or isinstance(self.after, str):
            return 0.0
        return (self.after - self.before) / (self.before or 1)

    def __str__(self) -> str:
        if isinstance(self.before, str) or isinstance(self.after, str):
            return f"{self.subject} {self.before} -> {self.after}"
        return f"{self.subject} {self.before:,} -> {self.after:,}" + (f" ({self.growth:+.1%})" if self.before else "")


@dataclass(frozen=True)
class RunComparison:
    new_failures: list[VariantResult] = field(default_factory=list)
    """The regressions: results that did not fail in the baseline, or failed differently."""
    still_failing: list[VariantResult] = field(default_factory=list)
    fixed: list[VariantResult] = field(default_factory=list)
    now_skipped: list[VariantResult] = field(default_factory=list)
    vanished: list[VariantResult] = field(default_factory=list)
    added: list[VariantResult] = field(default_factory=list)
    changes: list[ResultChange] = field(default_factory=list)


def compare_results(baseline: Sequence[VariantResult], results: Sequence[VariantResult]) -> RunComparison:
    comparison, baseline_by_id = RunComparison(), {result.id: result for result in baseline}
    for new_result in results:
        old_result = baseline_by_id.pop(new_result.id, None)
        if new_result.failed:
            is_known = old_result is not None and _is_same_failure(old_result, new_result)
            (comparison.still_failing if is_known else comparison.new_failures).append(new_result)
        elif old_result is None:
            comparison.added.append(new_result)
        elif new_result.status is old_result.status:
            if new_result.outcome is not old_result.outcome:
                change = ResultChange(new_result, "outcome", str(old_result.outcome), str(new_result.outcome))
                comparison.changes.append(change)
        elif new_result.status is Status.SKIPPED:
            comparison.now_skipped.append(new_result)
        elif new_result.status is Status.PASSED and old_result.status is not Status.SKIPPED:
            comparison.fixed.append(new_result)
        else:
            comparison.changes.append(ResultChange(new_result, "status", old_result.status, new_result.status))
        if old_result is not None:
            comparison.changes.extend(_find_changes(old_result, new_result))
    comparison.vanished.extend(baseline_by_id.values())
    return comparison


def _is_same_failure(old_result: VariantResult, new_result: VariantResult) -> bool:
    old_subjects = {check.subject for check in old_result.failed_checks}
    new_subjects = {check.subject for check in new_result.failed_checks}
    return old_result.failed and old_result.outcome is new_result.outcome and new_subjects <= old_subjects


def _find_changes(old_result: VariantResult, new_result: VariantResult) -> Iterator[ResultChange]:
    pairs: dict[str, tuple[int | str | None, int | str | None]] = {}
    if old_result.metadata and new_result.metadata:
        for name in sorted(set(old_result.dynamic_stacks) ^ set(new_result.dynamic_stacks)):
            was_dynamic = name in old_result.dynamic_stacks
            pairs[f"has_dyn_sized_stack of {name}"] = format_scalar(was_dynamic), format_scalar(not was_dynamic)
    if old_result.has_dyn_sized_stack != new_result.has_dyn_sized_stack:
        for name in sorted(old_result.has_dyn_sized_stack.keys() & new_result.has_dyn_sized_stack.keys()):
            old_stack, new_stack = old_result.has_dyn_sized_stack[name], new_result.has_dyn_sized_stack[name]
            values = format_scalar(old_stack), format_scalar(new_stack)
            pairs[f"has_dyn_sized_stack of {name}"] = values
    for kernel, resources in new_result.metadata.items():
        if (old_usage := old_result.metadata.get(kernel, {})) != resources:
            suffix = f" of {kernel}" if len(new_result.metadata) > 1 else ""
            pairs |= {name + suffix: (old_usage.get(key), resources.get(key)) for key, name in KERNEL_RESOURCES.items()}
    # A run that ends early at a fault is not comparable in cost with one that completes.
    if old_result.outcome is new_result.outcome:
        pairs["peak stack"] = old_result.peak_stack, new_result.peak_stack
        pairs["instructions"] = old_result.instructions, new_result.instructions
    for subject, (old_value, new_value) in pairs.items():
        if old_value != new_value and old_value is not None and new_value is not None:
            yield ResultChange(new_result, subject, old_value, new_value)
