"""Selects the single variant that `bisect` or `reduce` operates on."""

import sys
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

from harness.core.results import Outcome
from harness.core.values import describe_unknown_name
from harness.errors import InputError
from harness.execution.result import Status
from harness.execution.run_variant import run_variant
from harness.execution.variant import Variant
from harness.spec.case import Case


class Preference(NamedTuple):
    """A criterion that selects one of several variants."""

    description: str
    """Completes the message "the first that ..."."""
    matches: Callable[[Variant], bool]


def select_variant(case_path: Path, overrides: Mapping[str, object]) -> Variant:
    """Select a variant that faults, preferring an unexpected fault. `overrides` holds the parsed `--set` values."""

    def has_fault(variant: Variant) -> bool:
        return run_variant(variant).outcome not in (Outcome.OK, Outcome.UNSUPPORTED)

    def fails_with_fault(variant: Variant) -> bool:
        result = run_variant(variant)
        return result.status is not Status.PASSED and result.outcome not in (Outcome.OK, Outcome.UNSUPPORTED)

    preferences = [Preference("fails", fails_with_fault), Preference("has a fault", has_fault)]
    variants = list_runnable_variants(Case(case_path), overrides)
    return choose_variant(variants, preferences, partial(print, file=sys.stderr))


def list_runnable_variants(case: Case, overrides: Mapping[str, object]) -> list[Variant]:
    """Return the variants that match `overrides` and are not skipped. Raises InputError if there are none."""
    for key in overrides:
        if key not in case.keys:
            raise InputError(f"--set: {describe_unknown_name('key', key, case.keys)}")
    if not (variants := case.list_variants(overrides)):
        raise InputError(f"--set: no variant of {case.info.name} matches {dict(overrides)}; remove an override")
    if not (runnable_variants := [variant for variant in variants if not variant.get_skip_reason()]):
        raise InputError(str(variants[0].get_skip_reason()))
    return runnable_variants


def choose_variant(variants: list[Variant], preferences: list[Preference], log: Callable[[str], object]) -> Variant:
    if len(variants) == 1:
        return variants[0]
    for description, matches in preferences:
        if chosen_variant := next(filter(matches, variants), None):
            log(f"Of {len(variants)} variants, selecting the first that {description}: {chosen_variant.name}")
            return chosen_variant
    values: dict[str, dict[str, None]] = {}
    for variant in variants:
        for key, value in variant.axes:
            values.setdefault(key, {})[value] = None
    open_axes = [f"  --set {key}={' | '.join(choices)}" for key, choices in values.items() if len(choices) > 1]
    no_match = "".join(f", and none {description}" for description, _ in preferences[-1:])
    raise InputError("\n".join([f"{len(variants)} variants remain{no_match}. Select one with:", *open_axes]))
