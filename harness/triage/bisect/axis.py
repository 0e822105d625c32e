"""Finds the value of an integer key, or the toolchain, at which a predicate changes."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from harness.core.results import Fault, Outcome
from harness.errors import InputError
from harness.execution.variant import Variant
from harness.spec.case import Case
from harness.triage.bisect.evaluation import BisectionPoint, BisectPredicate, PointCache
from harness.triage.bisect.search import Transition, TransitionSearch, get_first_transition

_MAX_DOUBLINGS = 6


@dataclass
class Threshold:
    key: str
    predicate: BisectPredicate
    values: dict[str, str]
    """The predicate's value at each evaluated axis value, in axis order."""
    skipped: dict[str, str] = field(default_factory=dict)
    """The reason for each axis value that could not be evaluated."""
    previous: str | None = None
    value: str | None = None
    """The first axis value at which the predicate differs from its value at `previous`, or None."""
    confirmed: bool = False
    fault: Fault | None = None
    other_transitions: list[str] = field(default_factory=list)


class AxisBisection:
    def __init__(self, case: Case, variant: Variant, key: str, predicate: BisectPredicate) -> None:
        self._case, self._variant, self._key, self._predicate = case, variant, key, predicate
        self._points = PointCache(variant)

    def bisect_integers(self, values: Sequence[str], sample_count: int, *, widen: bool) -> Threshold:
        """With `widen`, also evaluate 1 and doublings of the maximum while `values` show no transition."""
        if not all(value.removeprefix("-").isdecimal() for value in values):
            raise InputError(f"--axis {self._key}: expected integers or toolchains, got {', '.join(values)}")
        search = TransitionSearch(lambda integer: self._predicate.evaluate_point(self._get_point(str(integer))))
        for value in values:
            search.evaluate_position(int(value))
        maximum = max([1, *search.values])
        for integer in (1, *(maximum << shift for shift in range(1, _MAX_DOUBLINGS + 1))) if widen else ():
            if not search.transitions and self._is_valid_value(integer):
                search.evaluate_position(integer)
        return self._create_threshold(search, search.narrow_transition(get_first_transition, sample_count), str)

    def bisect_toolchains(self, paths: Sequence[str]) -> Threshold:
        """Evaluate every toolchain in `paths`, because there are few and any may be unusable."""
        if len(paths) < 2:
            raise InputError(f"--axis toolchain: expected two or more builds in the case or --values, got {len(paths)}")
        search = TransitionSearch(lambda index: self._predicate.evaluate_point(self._get_point(paths[index])))
        skip_reasons = {}
        for index, path in enumerate(paths):
            try:
                if search.evaluate_position(index) == Outcome.UNSUPPORTED:
                    del search.values[index]
                    fault = self._get_point(path).fault
                    skip_reasons[path] = f"unsupported: {fault and fault.message}"
            except InputError as error:
                skip_reasons[path] = str(error)
        if not search.values:
            raise InputError("\n  ".join(["--axis toolchain: no build is usable:", *skip_reasons.values()]))
        regressions = [change for change in search.transitions if change.before == self._predicate.good_value]
        transition = get_first_transition(regressions or search.transitions)
        return replace(self._create_threshold(search, transition, paths.__getitem__), skipped=skip_reasons)

    def _is_valid_value(self, value: int) -> bool:
        with suppress(InputError):
            self._case.override_variant(self._variant, self._key, value)
            return True
        return False

    def _get_point(self, value: str, points: PointCache | None = None) -> BisectionPoint:
        axis_value = int(value) if self._key != "toolchain" else value
        variant = self._case.override_variant(self._variant, self._key, axis_value)
        return (points or self._points).derive_for_variant(variant).get_point(variant.compile)

    def _create_threshold(
        self, search: TransitionSearch, transition: Transition | None, get_value: Callable[[int], str]
    ) -> Threshold:
        values = {get_value(position): value for position, value in sorted(search.values.items())}
        if transition is None:
            return Threshold(self._key, self._predicate, values)
        new_points = PointCache(self._points.variant)
        old_value, value = get_value(transition.low), get_value(transition.high)
        low_point, high_point = self._get_point(old_value, new_points), self._get_point(value, new_points)
        is_confirmed = self._predicate.confirm_transition(transition, low_point, high_point)
        fault = None if self._predicate.patterns else high_point.fault or low_point.fault
        changes = [
            f"{change.before} to {change.after} between {get_value(change.low)} and {get_value(change.high)}"
            for change in search.transitions
            if change != transition
        ]
        return Threshold(self._key, self._predicate, values, {}, old_value, value, is_confirmed, fault, changes)
