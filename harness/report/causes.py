"""Groups failures that have one cause."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple

from harness.core.formatting import format_count
from harness.execution.result import CheckKind, VariantResult
from harness.execution.signature import get_diagnostic, get_signature, mask_incidentals
from harness.report.grouping import group_by
from harness.report.shared_axes import AxisValues, get_pass_name

_MAX_TITLE_LENGTH = 160
_MAX_LISTED_CASES = 4


@dataclass(frozen=True)
class FailureGroup:
    cause: str
    cause_name: str | None
    shared: str
    """The axis values that distinguish these variants from the rest of their cases."""
    results: list[VariantResult]

    @property
    def example(self) -> VariantResult:
        """The fastest result to bisect: the lowest instruction count, among those with a fault if there are any."""
        return min(self.results, key=lambda result: (result.fault is None, result.instructions or 0))

    @property
    def title(self) -> str:
        return f"{format_count(len(self.results), 'variant')}: {self.cause}"

    @property
    def summary(self) -> str:
        location = "" if self.cause_name == self.cases else f", in {self.cases}"
        return f"{self.title}{location} ({self.shared})" if self.shared else self.title + location

    @property
    def cases(self) -> str:
        names = list(dict.fromkeys(result.case for result in self.results))
        omitted_count = len(names) - _MAX_LISTED_CASES
        return ", ".join(names[:_MAX_LISTED_CASES]) + (f" and {omitted_count} more" if omitted_count > 0 else "")

    @property
    def outcomes(self) -> str:
        counts = Counter(result.outcome or result.status for result in self.results)
        return ", ".join(f"{count:,} {outcome}" for outcome, count in counts.most_common())


def group_failures(
    failures: Iterable[VariantResult], axes: AxisValues, baseline: Mapping[str, VariantResult]
) -> list[FailureGroup]:
    """Return the groups, largest first. A pass whose output changed takes precedence over the failure signature."""

    def find_cause(result: VariantResult) -> _FailureCause:
        changed_pass = _find_changed_pass(baseline[result.id], result) if result.id in baseline else None
        if changed_pass:
            return _FailureCause(f"the output of {changed_pass} changed", changed_pass)
        return _classify_failure(result)

    cause_groups = group_by(failures, lambda result: find_cause(result).key).values()
    groups = [FailureGroup(*find_cause(group[0])[:2], axes.describe_shared(group), group) for group in cause_groups]
    return sorted(groups, key=lambda group: -len(group.results))


def describe_signature(result: VariantResult) -> str:
    return _classify_failure(result).text


class _FailureCause(NamedTuple):
    text: str
    name: str | None = None
    """The case, bug or pass that `text` names. `key` masks the numbers in `text`, but not those in `name`."""
    is_message: bool = False
    """Only a message has value and register names to mask. A function may have the same form of name."""

    @property
    def key(self) -> tuple[str, str | None]:
        return mask_incidentals(self.text) if self.is_message else re.sub(r"\b\d+\b", "#", self.text), self.name


def _classify_failure(result: VariantResult) -> _FailureCause:
    failed_checks, fault = result.failed_checks, result.fault
    if not failed_checks:
        return _FailureCause((result.error or "").strip().rpartition("\n")[2][:_MAX_TITLE_LENGTH], is_message=True)
    if failed_checks[0].kind is not CheckKind.OUTCOME:
        return _FailureCause(f"{failed_checks[0].subject} does not match the expectation")
    if fault is None and result.bug:
        return _FailureCause(f"the known bug {result.bug} did not reproduce", result.bug)
    if fault is None:
        return _FailureCause(f"ok, but expected {failed_checks[0].expected}")
    if get_signature(fault).diagnostic:
        return _FailureCause(f"{fault.outcome}: {get_diagnostic(fault)[:_MAX_TITLE_LENGTH]}", is_message=True)
    if fault.function:
        return _FailureCause(f"{fault.outcome} in {fault.function}")
    return _FailureCause(f"{fault.outcome} in the case {result.case}", result.case)


def _find_changed_pass(old_result: VariantResult, new_result: VariantResult) -> str | None:
    """Return the first pass with the same input IR in `old_result` and `new_result`, but different output."""
    names = [get_pass_name(spec) for spec in new_result.passes]
    if not new_result.ir_hashes or names != [get_pass_name(spec) for spec in old_result.passes]:
        return None
    stages = zip_longest([None, *names], old_result.ir_hashes, new_result.ir_hashes)
    return next((name for name, old_hash, new_hash in stages if old_hash != new_hash), None)
