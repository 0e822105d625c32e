"""A self-contained HTML page. It embeds the results as JSON, and `page.js` renders them on demand."""

import base64
import hashlib
import json
from pathlib import Path
from typing import Any

from harness.core.formatting import format_scalar
from harness.execution.result import KERNEL_RESOURCES, Status, VariantResult
from harness.report.failure import describe_failed_checks
from harness.report.grouping import group_by
from harness.report.run_report import RunReport

_DIRECTORY = Path(__file__).parent


class _StringTable(dict[str, int]):
    """Interns strings as indexes, so that the page stores a string once for all variants."""

    def __missing__(self, text: str) -> int:
        return self.setdefault(text, len(self))


def render_html_page(report: RunReport) -> str:
    style, script, page = ((_DIRECTORY / f"page.{suffix}").read_text("utf-8") for suffix in ("css", "js", "html"))
    # Escape `<` so that the data cannot close its script element.
    data = json.dumps(_build_page_data(report), separators=(",", ":")).replace("<", r"\u003c")
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return page.format(style=style, script=script, script_hash=script_hash, data=data)


def _build_page_data(report: RunReport) -> dict[str, Any]:
    run, comparison = report.run, report.comparison
    indexes = {result.id: index for index, result in enumerate(run.results)}
    texts = _StringTable()
    variants = [_serialize_variant(result, texts) for result in run.results]
    if report.baseline:
        results_by_label = {
            "changed": [change.result for change in comparison.changes],
            "added": comparison.added,
            "now skipped": comparison.now_skipped,
            "fixed": comparison.fixed,
            "still failing": comparison.still_failing,
            "new failure": comparison.new_failures,
        }
        for label, results in results_by_label.items():
            for result in results:
                variants[indexes[result.id]]["label"] = label
        for change in comparison.changes:
            variants[indexes[change.result.id]].setdefault("changes", []).append(texts[str(change)])

    def get_indexes(results: list[VariantResult]) -> list[int | str]:
        """Return indexes into `variants`, or the id of a result that is only in the baseline."""
        return [indexes.get(result.id, result.id) for result in results]

    return {
        "headline": report.headline,
        "regressed": report.regressed,
        "compared": report.baseline is not None,
        "counts": run.counts,
        "about": [run.started.replace("T", " ").replace("+00:00", " UTC"), f"{run.seconds:,.1f} s", *report.versions],
        "groups": [
            {
                "title": group.title,
                "fields": {"Where": group.shared, "In": group.cases, "Outcomes": group.outcomes},
                "example": indexes[group.example.id],
                "variants": get_indexes(group.results),
            }
            for group in report.groups
        ],
        "sections": {
            heading: [{"text": entry.text, "variants": get_indexes(entry.results)} for entry in entries]
            for heading, entries in report.sections.items()
        },
        "cases": [
            {"name": name, "description": results[0].description, "variants": get_indexes(results)}
            for name, results in group_by(run.results, lambda result: result.case).items()
        ],
        "variants": variants,
        "texts": list(texts),
        "code": run.code,
    }


def _format_resources(usage: dict[str, int]) -> str:
    return ", ".join(f"{name} {usage[key]:,}" for key, name in KERNEL_RESOURCES.items() if key in usage)


def _serialize_variant(result: VariantResult, texts: _StringTable) -> dict[str, Any]:
    dynamic_stacks = dict.fromkeys(result.dynamic_stacks, True) | result.has_dyn_sized_stack
    fields = {
        "Expected": " or ".join(result.expected),
        "Known bug": result.bug,
        "Instructions": result.instructions and f"{result.instructions:,}",
        "Peak stack": result.peak_stack and f"{result.peak_stack:,} bytes",
        "Kernels": "\n".join(f"{kernel}: {_format_resources(usage)}" for kernel, usage in result.metadata.items()),
        "Dynamic stack": "\n".join(f"{name}: {format_scalar(value)}" for name, value in dynamic_stacks.items()),
        "Time": ", ".join(f"{stage} {duration:.3f} s" for stage, duration in result.seconds.items()),
    }
    variant: dict[str, Any] = {
        "id": result.id,
        "axes": result.axes,
        "status": result.status,
        "outcome": result.outcome,
        "fields": {label: texts[text] for label, text in fields.items() if text},
        "commands": result.commands,
    }
    if result.fault or result.status is not Status.PASSED:
        function = result.fault and result.fault.function
        variant |= {"error": texts[describe_failed_checks(result)], "function": function, "code": result.code}
    return variant
