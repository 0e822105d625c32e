"""A Markdown summary for a CI job's page. Its length is bounded for any number of variants."""

from collections import Counter
from collections.abc import Iterator

from harness.core.formatting import format_count
from harness.report.causes import FailureGroup
from harness.report.failure import describe_failed_checks
from harness.report.grouping import group_by
from harness.report.markdown_code import format_code_block, format_code_span
from harness.report.run_report import RunReport

_MAX_GROUPS = 10
_MAX_ENTRIES = 20
_MAX_CASES = 100
_MAX_BLOCK_LENGTH = 4000


def render_markdown_summary(report: RunReport) -> str:
    blocks = [f"## {report.headline}", f"{report.totals} in {report.run.seconds:.1f} s."]
    for group in report.groups[:_MAX_GROUPS]:
        blocks += _render_group(group)
    blocks += _describe_omitted(len(report.groups) - _MAX_GROUPS, "group")
    for heading, entries in report.sections.items():
        blocks += [f"### {heading}", "\n".join(f"- {format_code_span(entry.text)}" for entry in entries[:_MAX_ENTRIES])]
        blocks += _describe_omitted(len(entries) - _MAX_ENTRIES, "line")
    blocks += ["### Cases", *_render_case_table(report), ", ".join(map(format_code_span, report.versions))]
    return "\n\n".join(blocks) + "\n"


def _render_group(group: FailureGroup) -> Iterator[str]:
    example = group.example
    yield f"### {format_code_span(group.title)}"
    fields = {"Where": group.shared, "In": group.cases, "Outcomes": group.outcomes, "Example": example.id}
    yield "\n".join(f"- {label}: {format_code_span(text)}" for label, text in fields.items() if text)
    yield format_code_block(describe_failed_checks(example)[:_MAX_BLOCK_LENGTH], "text")
    yield format_code_block("\n".join(example.commands.values()), "sh")


def _render_case_table(report: RunReport) -> Iterator[str]:
    statuses = list(report.run.counts)
    cases = group_by(report.run.results, lambda result: result.case)
    rows = [["Case", *statuses], ["---", *["--:"] * len(statuses)]]
    for name in sorted(cases, key=lambda name: not any(result.failed for result in cases[name]))[:_MAX_CASES]:
        counts = Counter(result.status for result in cases[name])
        cells = (f"{counts[status]:,}" if counts[status] else "" for status in statuses)
        rows.append([format_code_span(name).replace("|", r"\|"), *cells])
    yield "\n".join(f"| {' | '.join(row)} |" for row in rows)
    yield from _describe_omitted(len(cases) - _MAX_CASES, "case")


def _describe_omitted(count: int, noun: str) -> list[str]:
    return [f"And {format_count(count, f'more {noun}')}."] if count > 0 else []
