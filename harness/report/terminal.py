"""The terminal report: a table for each case, the changes, the failures by cause, and the totals."""

import shutil
import sys
import textwrap
from collections.abc import Sequence
from itertools import starmap

import click

from harness.core.formatting import format_count, format_scalar
from harness.execution.result import Status, VariantResult
from harness.report.columns import TableCell, format_table
from harness.report.failure import describe_failure
from harness.report.grouping import group_by, merge_points
from harness.report.run_report import RunReport

_STATUS_CELLS: dict[Status, TableCell] = {
    Status.PASSED: ("pass", "green"),
    Status.XFAILED: ("xfail", "yellow"),
    Status.FAILED: ("FAIL", "red"),
    Status.ERROR: ("ERROR", "red"),
    Status.SKIPPED: ("skip", "yellow"),
}
_COLORS = {status: color for status, (_, color) in _STATUS_CELLS.items()}
_MAX_GROUPS = 10
_MAX_ENTRIES = 20
_LOG_WIDTH = 120
_MAX_VALUE_LIST_LENGTH = 20
_NO_VALUE = "-"


def print_matrices(results: Sequence[VariantResult]) -> None:
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else _LOG_WIDTH
    for case in group_by(results, lambda result: result.case).values():
        click.secho(case[0].case, bold=True)
        for line in [*_wrap_text(case[0].description, width), *format_table(_build_table(case), width)]:
            click.echo(line)
        for line in (line for note in _list_footnotes(case) for line in _wrap_text(note, width)):
            click.secho(line, dim=True)
        click.echo()


def print_report(report: RunReport) -> None:
    """Print the failures last, so that they stay visible in a terminal."""
    for heading, entries in reversed(report.sections.items()):
        click.secho(heading, bold=True)
        for entry in entries[:_MAX_ENTRIES]:
            click.echo(f"  {entry.text}")
        if (omitted_count := len(entries) - _MAX_ENTRIES) > 0:
            click.echo(f"  and {omitted_count:,} more, which --html lists")
        click.echo()

    # The caller prints input errors, once for each cause.
    groups = [group for group in report.groups if report.baseline or not group.example.bad_input]
    for group in groups[:_MAX_GROUPS]:
        click.secho(f"{'NEW ' if report.baseline else ''}FAILURE, {group.title}", fg="red", bold=True)
        fields = {"where": group.shared, "in": group.cases, "outcomes": group.outcomes}
        for label, text in {**fields, "example": group.example.id}.items():
            if text and (label == "example" or len(group.results) > 1):
                click.echo(f"  {label:<9}{text}")
        click.echo(describe_failure(group.example) + "\n")
    if (omitted_count := len(groups) - _MAX_GROUPS) > 0:
        click.echo(f"{format_count(omitted_count, 'more group')} failed. --html shows them all.\n")

    if report.baseline:
        click.secho(", ".join(report.versions), dim=True)
    if report.baseline or (report.run.executed_nothing and not report.groups):
        click.secho(report.headline, fg="red" if report.regressed else "green", bold=True)
    totals = [click.style(f"{count} {status}", fg=_COLORS[status]) for status, count in report.run.counts.items()]
    click.echo(f"{', '.join(totals) or 'no variants'} in {report.run.seconds:.1f} s")


def _wrap_text(text: str, width: int) -> list[str]:
    return [f"  {line}" for line in textwrap.wrap(text, width - 2, break_long_words=False, break_on_hyphens=False)]


def _build_table(case: Sequence[VariantResult]) -> list[list[TableCell]]:
    axes = list(dict.fromkeys(key for result in case for key in result.axes))
    values = [list(dict.fromkeys(result.axes.get(axis, _NO_VALUE) for result in case)) for axis in axes]
    stack_headings = ["dyn stack"] if any(result.has_dyn_sized_stack for result in case) else []
    rows = {}
    groups = group_by(case, lambda result: (result.status, _format_stack(result), (*result.expected,), result.outcome))
    for (status, dynamic_stack, expected, outcome), results in groups.items():
        for block in merge_points([tuple(result.axes.get(axis, _NO_VALUE) for axis in axes) for result in results]):
            columns = list(zip(block, values, strict=True))
            texts = [*starmap(_format_cell, columns), *(dynamic_stack for _ in stack_headings)]
            rows[tuple(domain.index(subset[0]) for subset, domain in columns)] = [
                _STATUS_CELLS[status],
                *((text, None) for text in [*texts, " or ".join(expected)]),
                (outcome or _NO_VALUE, None if status is Status.PASSED else _COLORS[status]),
            ]
    headings: list[TableCell] = [(text, "cyan") for text in ["", *axes, *stack_headings, "expected", "seen"]]
    return [headings, *(rows[sort_key] for sort_key in sorted(rows))]


def _format_cell(subset: Sequence[str], domain: Sequence[str]) -> str:
    value_list = ", ".join(subset)
    is_long = len(subset) == len(domain) > 2 and len(value_list) > _MAX_VALUE_LIST_LENGTH
    return f"all {len(domain)}" if is_long else value_list


def _format_stack(result: VariantResult) -> str:
    return ", ".join(sorted({format_scalar(value) for value in result.has_dyn_sized_stack.values()})) or _NO_VALUE


def _list_footnotes(case: Sequence[VariantResult]) -> list[str]:
    """Return an example of each expected fault, which a passing status would hide, then the skips and known bugs."""
    successes = [result for result in case if result.status in (Status.PASSED, Status.XFAILED)]
    faults = {(fault.outcome, fault.function): fault for result in reversed(successes) if (fault := result.fault)}
    notes = [
        f"{fault.outcome}{f' in {fault.function}' if fault.function else ''}: " + fault.message.partition("\n")[0]
        for fault in reversed(faults.values())
    ]
    notes += dict.fromkeys(f"skipped: {result.error}" for result in case if result.status is Status.SKIPPED)
    return notes + [f"known bug: {bug}" for bug in dict.fromkeys(result.bug for result in successes) if bug]
