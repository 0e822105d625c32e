"""Formats a bisection's result as text and as JSON."""

import textwrap
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from harness.core.formatting import format_count
from harness.core.results import Fault
from harness.report.failure import describe_fault
from harness.triage.bisect.axis import Threshold
from harness.triage.bisect.mir import SuspectInstruction
from harness.triage.bisect.results import BisectResult, CulpritPass

_MAX_DIFF_LINES = 60
_STAGE_NAMES = {"passes": "the case's passes", "middle-end": "the middle end", "codegen": "codegen"}
_CONFIRMED = "  Both sides were rebuilt and rerun, with the same results."
_NOT_CONFIRMED = "  NOT CONFIRMED: a rebuilt side gave a different result, so the build or the run is nondeterministic."


def describe_result(result: BisectResult) -> str:
    if not result.culprits:
        headline = f"No skippable pass changes {result.predicate}: it is {result.value} in every tested build."
        if result.value != result.predicate.good_value:
            headline += "\nThe cause is in the input, or in a pass that always runs."
        return _join_paragraphs(headline, _format_fault(result.fault), _format_suspect(result.suspect))
    main_culprit, *other_culprits = result.culprits
    # Each headline comes before any diff, which can be long.
    headlines = [_format_headline(main_culprit), *(f"Also: {_format_headline(culprit)}" for culprit in other_culprits)]
    return _join_paragraphs(*headlines, *map(_format_details, result.culprits))


def serialize_result(result: BisectResult) -> dict[str, Any]:
    if result.culprits:
        main_culprit, *other_culprits = map(_serialize_culprit, result.culprits)
        return {**main_culprit, "also": other_culprits}
    return {
        **dict.fromkeys(("pass", "function", "stage")),
        "on": result.predicate.name,
        "before": result.value,
        "after": result.value,
        "fault": result.fault and asdict(result.fault),
        "required_pass": _serialize_suspect(result.suspect),
        "also": [],
    }


def describe_threshold(threshold: Threshold) -> str:
    test_lines = _format_block(
        "Tested:", [f"{value}: {actual}" for value, actual in threshold.values.items()], limit=None
    )
    skips = _format_block("Skipped:", [f"{value}: {reason}" for value, reason in threshold.skipped.items()])
    if threshold.value is None or threshold.previous is None:
        return _join_paragraphs(f"No tested value of {threshold.key} changes {threshold.predicate}.", test_lines, skips)
    old_outcome, new_outcome = threshold.values[threshold.previous], threshold.values[threshold.value]
    change = f"changes {threshold.predicate}, from {old_outcome} at {threshold.previous} to {new_outcome}"
    lines = [f"{threshold.key}={threshold.value} {change}.", *_format_confirmation(threshold)]
    return _join_paragraphs("\n".join(lines), test_lines, skips, _format_fault(threshold.fault))


def serialize_threshold(threshold: Threshold) -> dict[str, Any]:
    def parse_axis_value(value: str | None) -> int | str | None:
        return value if value is None or threshold.key == "toolchain" else int(value)

    return {
        "axis": threshold.key,
        "value": parse_axis_value(threshold.value),
        "previous": parse_axis_value(threshold.previous),
        "on": threshold.predicate.name,
        "before": threshold.previous and threshold.values[threshold.previous],
        "after": threshold.value and threshold.values[threshold.value],
        "confirmed": threshold.confirmed,
        "other_flips": threshold.other_transitions,
        "tested": threshold.values,
        "skipped": threshold.skipped,
        "fault": threshold.fault and asdict(threshold.fault),
    }


def _serialize_culprit(culprit: CulpritPass) -> dict[str, Any]:
    return {
        "pass": culprit.name,
        "function": culprit.function,
        "stage": culprit.stage,
        "step": culprit.transition.high,
        "steps": culprit.step_count,
        "on": culprit.predicate.name,
        "direction": culprit.direction,
        "before": culprit.transition.before,
        "after": culprit.transition.after,
        "confirmed": culprit.confirmed,
        "other_flips": culprit.other_transitions,
        "fault": culprit.fault and asdict(culprit.fault),
        "diff": "\n".join(culprit.diff),
        "code_diff": "\n".join(culprit.code_diff),
        "required_pass": _serialize_suspect(culprit.suspect),
    }


def _serialize_suspect(suspect: SuspectInstruction | None) -> dict[str, Any] | None:
    if suspect is None:
        return None
    return {
        "pass": suspect.pass_name,
        "function": suspect.function,
        "what": suspect.description,
        "listing": suspect.listing,
    }


def _format_headline(culprit: CulpritPass) -> str:
    effects = {"breaks": "breaks the case", "hides": "hides the fault"}
    if culprit.predicate.patterns:
        effects = {"breaks": f"sets {culprit.predicate}", "hides": f"clears {culprit.predicate}"}
    effect = effects.get(culprit.direction, f"changes {culprit.predicate}")
    lines = [
        f"{culprit.name} {effect}: {culprit.transition.before} before it, {culprit.transition.after} after it.",
        f"  function  {culprit.function or 'the entire module'}",
        f"  stage     {_STAGE_NAMES[culprit.stage]}, step {culprit.transition.high} of {culprit.step_count}",
    ]
    if culprit.direction == "changes":
        lines.append("  The transition is not between good and bad, so the cause may be another pass.")
    if culprit.suspect:
        lines.append(f"  required  {culprit.suspect.pass_name} {culprit.suspect.description}")
    return "\n".join([*lines, *_format_confirmation(culprit)])


def _format_confirmation(result: CulpritPass | Threshold) -> list[str]:
    lines = [_CONFIRMED if result.confirmed else _NOT_CONFIRMED]
    if result.other_transitions:
        lines.append("  The value changes more than once. Other transitions:")
    return lines + [f"    {transition}" for transition in result.other_transitions]


def _format_details(culprit: CulpritPass) -> str:
    return _join_paragraphs(
        _format_block(f"Across {culprit.name}:", culprit.diff),
        _format_fault(culprit.fault),
        _format_suspect(culprit.suspect),
        _format_block(f"The machine code of {culprit.function}, without and with {culprit.name}:", culprit.code_diff),
    )


def _format_suspect(suspect: SuspectInstruction | None) -> str:
    if suspect is None:
        return ""
    return _format_block(f"In {suspect.function}, {suspect.pass_name} {suspect.description}:", suspect.listing)


def _format_fault(fault: Fault | None) -> str:
    return describe_fault(fault) if fault else ""


def _format_block(title: str, lines: Sequence[str], limit: int | None = _MAX_DIFF_LINES) -> str:
    visible_lines = list(lines[:limit])
    if len(lines) > len(visible_lines):
        visible_lines.append(f"... {format_count(len(lines) - len(visible_lines), 'more line')}; --json prints all")
    return f"{title}\n" + textwrap.indent("\n".join(visible_lines), "  ") if lines else ""


def _join_paragraphs(*paragraphs: str) -> str:
    return "\n\n".join(filter(None, paragraphs))
