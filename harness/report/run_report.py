"""The content that every report format shows: a run's failure groups and its changes from the baseline."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from harness.core.formatting import format_count
from harness.execution.result import VariantResult
from harness.report.baseline import align_baseline
from harness.report.causes import FailureGroup, group_failures
from harness.report.comparison import ResultChange, RunComparison, compare_results
from harness.report.grouping import group_by
from harness.report.results_file import FORMAT, RunResults
from harness.report.shared_axes import AxisValues

_MAX_LISTED_VARIANTS = 3


class ReportEntry(NamedTuple):
    text: str
    results: list[VariantResult]


class RunReport:
    def __init__(self, run: RunResults, baseline: RunResults | None = None) -> None:
        self.run = run
        self.baseline = baseline and align_baseline(baseline, run.results)

    @cached_property
    def comparison(self) -> RunComparison:
        if self.baseline is None:
            return RunComparison(new_failures=[result for result in self.run.results if result.failed])
        return compare_results(self.baseline.results, self.run.results)

    @property
    def regressed(self) -> bool:
        """Whether there is a new failure or no variant was executed. Without a baseline, every failure is new."""
        return bool(self.comparison.new_failures) or self.run.executed_nothing

    @property
    def headline(self) -> str:
        count = len(self.comparison.new_failures)
        if self.run.executed_nothing and not count:
            return "No variant was executed"
        noun = "new failure" if self.baseline else "failure"
        return f"{format_count(count, noun)} in {format_count(len(self.groups), 'group')}" if count else f"No {noun}s"

    @property
    def totals(self) -> str:
        return ", ".join(f"{count:,} {status}" for status, count in self.run.counts.items()) or "no variants"

    @cached_property
    def groups(self) -> list[FailureGroup]:
        baseline_by_id = {result.id: result for result in self.baseline.results} if self.baseline else {}
        return group_failures(self.comparison.new_failures, self._axes, baseline_by_id)

    @cached_property
    def sections(self) -> dict[str, list[ReportEntry]]:
        """The comparison's results other than new failures, by section heading."""
        if self.baseline is None:
            return {}
        comparison, axes = self.comparison, self._axes
        skips_by_reason = group_by(comparison.now_skipped, lambda result: result.error)
        skip_entries = (_summarize_by_case(group, axes, f": {reason}") for reason, group in skips_by_reason.items())
        failing_groups = group_failures(comparison.still_failing, axes, {})
        text_changes = [change for change in comparison.changes if isinstance(change.after, str)]
        numeric_changes = [change for change in comparison.changes if not isinstance(change.after, str)]
        sections = {
            "Fixed": _summarize_by_case(comparison.fixed, axes),
            "Vanished": _summarize_by_case(comparison.vanished, AxisValues(self.baseline.results)),
            "Now skipped": [*entries for entries in skip_entries],
            "Still failing": [ReportEntry(group.summary, group.results) for group in failing_groups],
            "Changed metadata and outcomes": list(self._summarize_text_changes(text_changes)),
            "Changed stack, registers and instructions": list(self._summarize_numeric_changes(numeric_changes)),
            "Added": _summarize_by_case(comparison.added, axes),
        }
        return {heading: entries for heading, entries in sections.items() if entries}

    @property
    def versions(self) -> list[str]:
        """The tool versions, each with the baseline's version if that differs."""
        versions, old_versions = _get_versions(self.run), _get_versions(self.baseline or self.run)
        changes = {name: version for name, version in old_versions.items() if version != versions.get(name)}
        suffixes = {name: f" (was {version})" for name, version in changes.items()}
        return [f"{name} {version}{suffixes.get(name, '')}" for name, version in versions.items()]

    def serialize_comparison(self) -> dict[str, Any]:
        lists = {name: results for name, results in vars(self.comparison).items() if name != "changes"}
        return {
            "format": FORMAT,
            **{name: [result.id for result in results] for name, results in lists.items()},
            "groups": [
                {"cause": group.cause, "shared": group.shared, "ids": [result.id for result in group.results]}
                | group.example.commands
                for group in self.groups
            ],
            "changes": [
                {"id": result.id, "subject": subject, "before": old_value, "after": new_value}
                for result, subject, old_value, new_value in self.comparison.changes
            ],
        }

    @cached_property
    def _axes(self) -> AxisValues:
        return AxisValues(self.run.results)

    def _summarize_text_changes(self, changes: Sequence[ResultChange]) -> Iterator[ReportEntry]:
        """`has_dyn_sized_stack` propagates to callers, so equal changes to the same variants share one entry."""
        groups = group_by(changes, lambda change: (change.result.case, *change[1:])).values()
        for cluster in group_by(groups, lambda group: (group[0][2:], *(change.result.id for change in group))).values():
            suffix = f", and likewise {format_count(len(cluster) - 1, 'other function')}" if len(cluster) > 1 else ""
            results = [change.result for change in cluster[0]]
            yield from _summarize_by_case(results, self._axes, f": {cluster[0][0]}{suffix}")

    def _summarize_numeric_changes(self, changes: Sequence[ResultChange]) -> Iterator[ReportEntry]:
        """Yield an entry per case, subject and direction, the largest relative change first."""
        sorted_changes = sorted(changes, key=lambda change: -abs(change.growth))
        for group in group_by(sorted_changes, lambda item: (item.result.case, item.subject, item.growth > 0)).values():
            largest_change, results = group[0], [change.result for change in group]
            label = largest_change.result.id if len(group) == 1 else _describe_subset(results, self._axes)
            suffix = "" if all(change[2:] == largest_change[2:] for change in group) else " at most"
            yield ReportEntry(f"{label}: {largest_change}{suffix}", results)


def _summarize_by_case(results: Sequence[VariantResult], axes: AxisValues, suffix: str = "") -> list[ReportEntry]:
    entries = []
    for group in group_by(results, lambda result: result.case).values():
        if len(group) <= _MAX_LISTED_VARIANTS:
            entries += [ReportEntry(result.id + suffix, [result]) for result in group]
        else:
            entries.append(ReportEntry(_describe_subset(group, axes) + suffix, group))
    return entries


def _describe_subset(results: Sequence[VariantResult], axes: AxisValues) -> str:
    shared_axes = axes.describe_shared(results)
    return f"{results[0].case}, {len(results):,} variants" + (f" ({shared_axes})" if shared_axes else "")


def _get_versions(run: RunResults) -> dict[str, str]:
    if len(run.toolchains) == 1:
        ((directory, version),) = run.toolchains.items()
        return run.tools | {"LLVM": f"{version} ({directory})"}
    return run.tools | {f"LLVM ({directory})": version for directory, version in run.toolchains.items()}
