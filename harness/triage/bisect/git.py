"""Classifies the current commit for `git bisect run`."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from harness.core.results import Outcome
from harness.execution.result import Status
from harness.execution.run_variant import run_variant
from harness.execution.variant import Variant
from harness.triage.bisect.evaluation import PointCache, create_dynamic_stack_predicate

GOOD, BAD, SKIP = 0, 1, 125
_INCONCLUSIVE_OUTCOMES = (Outcome.UNSUPPORTED, Outcome.HOST_FALLBACK, Outcome.COMPILER_TIMEOUT, Outcome.TIMEOUT)


class GitVerdict(NamedTuple):
    status: int
    reason: str


def combine_verdicts(verdicts: Iterable[GitVerdict]) -> GitVerdict:
    """Return the first bad verdict, or else the last skip, or else good."""
    overall_verdict = GitVerdict(GOOD, "every variant passes")
    for verdict in verdicts:
        if verdict.status == BAD:
            return verdict
        if verdict.status == SKIP:
            overall_verdict = verdict
    return overall_verdict


def classify_outcome(variant: Variant, bad_outcomes: Sequence[str]) -> GitVerdict:
    """A known bug is bad only if it reproduces. A failure outside a non-empty `bad_outcomes` is a skip."""
    result, bug = run_variant(variant), variant.expectation.bug
    failures = [f"{check.subject} is {check.actual}" for check in result.checks[1:] if not check.passed]
    reason = f"{variant.name or 'the case'}: {result.outcome}" + "".join(f", {failure}" for failure in failures)
    if result.outcome in bad_outcomes:
        return GitVerdict(BAD, reason)
    if result.status is Status.PASSED or (result.outcome is Outcome.OK and (bug or bad_outcomes)):
        return GitVerdict(GOOD, reason)
    return GitVerdict(SKIP if bad_outcomes or result.outcome in _INCONCLUSIVE_OUTCOMES else BAD, reason)


def classify_dynamic_stack(variant: Variant, patterns: Sequence[str]) -> GitVerdict:
    predicate = create_dynamic_stack_predicate(variant, patterns)
    value = predicate.evaluate_point(PointCache(variant).get_point(variant.compile))
    status = {"false": GOOD, "true": BAD}.get(value, SKIP)
    return GitVerdict(status, f"{variant.name or 'the case'}: {predicate} is {value}")
