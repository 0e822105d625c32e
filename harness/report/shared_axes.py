"""Describes the axis values that distinguish a subset of variants: "opt=0, no hoist-allocas, iterations above 64"."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePath

from harness.core.pass_specs import split_passes, strip_pass_options
from harness.execution.result import VariantResult
from harness.report.grouping import group_by


def get_pass_name(spec: str) -> str:
    """Return `spec` without its options or its directory, which differs between machines."""
    return PurePath(strip_pass_options(spec)).name


class AxisValues:
    def __init__(self, results: Iterable[VariantResult]) -> None:
        self._cases = group_by(results, lambda result: result.case)

    def describe_shared(self, results: Sequence[VariantResult]) -> str:
        """Return clauses that are true of all `results`. Each excludes a variant that the earlier clauses do not."""
        if len(results) == 1:
            return ""  # The id already has the axis values.
        cases = dict.fromkeys(result.case for result in results)
        case_results = [result for case in cases for result in self._cases[case]]
        clauses: list[str] = []
        for axis in results[0].axes:
            if not all(axis in result.axes for result in results):
                continue
            subset, domain = _list_values(results, axis), _list_values(case_results, axis)
            if len(subset) < len(domain):
                pass_clauses = list(_describe_passes(subset, domain)) if axis == "passes" else None
                value_clause = _describe_range(axis, subset, domain) or _describe_values(axis, subset, domain)
                clauses += pass_clauses or [value_clause]
                case_results = [result for result in case_results if result.axes.get(axis, subset[0]) in subset]
        return ", ".join(clauses)


def _list_values(results: Iterable[VariantResult], axis: str) -> list[str]:
    return list({result.axes[axis]: None for result in results if axis in result.axes})


def _describe_passes(subset: Sequence[str], domain: Sequence[str]) -> Iterator[str]:
    pipelines = {value: () if value == "none" else split_passes(value) for value in domain}
    for spec in dict.fromkeys(spec for specs in pipelines.values() for spec in specs):
        values_with_pass = {value for value in domain if spec in pipelines[value]}
        if values_with_pass.isdisjoint(subset):
            # `with a` makes `no b` redundant if no variant runs both passes.
            common_specs = set.intersection(*(set(pipelines[value]) for value in subset))
            if any(common_specs.issubset(pipelines[value]) for value in values_with_pass):
                yield f"no {spec}"
        elif values_with_pass.issuperset(subset) and len(values_with_pass) < len(domain):
            yield f"with {spec}"


def _describe_range(axis: str, subset: Sequence[str], domain: Sequence[str]) -> str | None:
    if len(subset) < 2 or not all(value.isdecimal() for value in domain):
        return None
    members, non_members = [int(value) for value in subset], [int(value) for value in domain if value not in subset]
    if min(members) > max(non_members):
        return f"{axis} above {max(non_members)}"
    return f"{axis} below {min(non_members)}" if max(members) < min(non_members) else None


def _describe_values(axis: str, subset: Sequence[str], domain: Sequence[str]) -> str:
    complement = [value for value in domain if value not in subset]
    if len(subset) > 2 * len(complement):
        return f"{axis} not {' or '.join(complement)}"
    return f"{axis}={' or '.join(subset)}"
