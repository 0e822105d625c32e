"""Matches a baseline's variants with a run's, when the two used different toolchains."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

from harness.execution.result import VariantResult
from harness.report.grouping import group_by
from harness.report.results_file import RunResults


def align_baseline(baseline: RunResults, results: Sequence[VariantResult]) -> RunResults:
    """
    Replace the id of a baseline result with that of the one in `results` that differs only in `toolchain`.

    The match must be unique on both sides. Version 0.1.0 stored a command-line toolchain in the ids.
    """
    old_groups, new_groups = group_by(baseline.results, _get_match_key), group_by(results, _get_match_key)
    aligned_by_id = {
        group[0].id: replace(group[0], id=new_groups[key][0].id, axes=new_groups[key][0].axes)
        for key, group in old_groups.items()
        if len(group) == len(new_groups.get(key, ())) == 1 and group[0].axes != new_groups[key][0].axes
    }
    return replace(baseline, results=[aligned_by_id.get(result.id, result) for result in baseline.results])


def _get_match_key(result: VariantResult) -> Hashable:
    return result.case, frozenset(axis for axis in result.axes.items() if axis[0] != "toolchain")
