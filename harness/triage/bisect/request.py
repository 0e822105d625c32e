"""Selects the variant, the predicate and the search for a case and the command's options."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from harness.core.results import Outcome
from harness.core.values import describe_unknown_name
from harness.errors import InputError
from harness.execution.variant import Variant
from harness.spec.case import Case
from harness.triage.bisect import git
from harness.triage.bisect.axis import AxisBisection, Threshold
from harness.triage.bisect.evaluation import BisectPredicate, PointCache, create_dynamic_stack_predicate
from harness.triage.bisect.passes import PassBisection
from harness.triage.bisect.results import BisectResult
from harness.triage.selection import Preference, choose_variant, list_runnable_variants


@dataclass(frozen=True)
class BisectRequest:
    case_path: Path
    overrides: Mapping[str, object]
    on: str | None
    """The value of `--on`. None selects the predicate from the case."""
    functions: tuple[str, ...]
    sample_count: int
    log: Callable[[str], object]

    @property
    def on_dynamic_stack(self) -> bool:
        return self.on == "has_dyn_sized_stack"

    def bisect_passes(self) -> BisectResult:
        variants = list_runnable_variants(Case(self.case_path), self.overrides)

        @cache
        def get_bisection(index: int) -> PassBisection:
            return PassBisection(PointCache(variants[index]), self.sample_count)

        def is_bad(variant: Variant) -> bool:
            predicate = self._create_predicate(variant)
            value = get_bisection(variants.index(variant)).evaluate_pipeline(predicate)
            return value not in (predicate.good_value, Outcome.UNSUPPORTED)

        def depends_on_passes(variant: Variant) -> bool:
            return get_bisection(variants.index(variant)).depends_on_passes(self._create_predicate(variant))

        # Checking the expectation first avoids compiling the variants that are expected to pass.
        def is_broken_by_passes(variant: Variant) -> bool:
            expects_failure = Outcome.OK not in variant.expectation.outcomes
            return expects_failure and is_bad(variant) and depends_on_passes(variant)

        preferences = [
            Preference("its passes break", is_broken_by_passes),
            Preference("behaves differently without its passes", depends_on_passes),
            Preference("has a dynamic stack" if self.on_dynamic_stack else "fails", is_bad),
        ]
        choice = choose_variant(variants, preferences, self.log)
        bisection = get_bisection(variants.index(choice))
        return bisection.find_culprits(self._infer_predicate(choice, bisection) or self._create_predicate(choice))

    def bisect_axis(self, key: str, values: Sequence[str]) -> Threshold:
        case = Case(self.case_path)
        if key not in case.keys:
            raise InputError(f"--axis: {describe_unknown_name('key', key, case.keys)}")
        # Each toolchain is evaluated separately, so an unusable one must not prevent the case from loading.
        overrides = self._add_toolchain_override(case, values) if key == "toolchain" else self.overrides
        # Variants that differ only in `key` share one search.
        originals = {_remove_axis(variant, key).axes: variant for variant in list_runnable_variants(case, overrides)}

        @cache
        def find_threshold(axes: tuple[tuple[str, str], ...]) -> Threshold:
            variant = originals[axes]
            bisection = AxisBisection(case, variant, key, self._create_predicate(variant))
            if key == "toolchain":
                return bisection.bisect_toolchains(values or case.list_axis_values(key))
            axis_texts = [*case.list_axis_values(key), dict(variant.axes).get(key, "null")]
            defaults = [text for text in axis_texts if text != "null"]
            if not (values or defaults):
                raise InputError(f"--axis {key}: the case has no value; specify a range, such as --values 1,1024")
            return bisection.bisect_integers(values or defaults, self.sample_count, widen=not values)

        preference = Preference(f"changes with {key}", lambda variant: find_threshold(variant.axes).value is not None)
        variants = [_remove_axis(variant, key) for variant in originals.values()]
        return find_threshold(choose_variant(variants, [preference], self.log).axes)

    def evaluate_commit(self, bad_outcomes: Sequence[str]) -> git.GitVerdict:
        variants = list_runnable_variants(Case(self.case_path), self.overrides)
        if self.on_dynamic_stack:
            return git.combine_verdicts(git.classify_dynamic_stack(variant, self.functions) for variant in variants)
        return git.combine_verdicts(git.classify_outcome(variant, bad_outcomes) for variant in variants)

    def _infer_predicate(self, variant: Variant, bisection: PassBisection) -> BisectPredicate | None:
        """Return the dynamic stack predicate if the rules specify it, and the passes both clear it and hide a fault."""
        outcome, predicate = BisectPredicate(), create_dynamic_stack_predicate(variant)
        if self.on or not variant.expectation.dynamic_stack_patterns:
            return None
        if bisection.evaluate_pipeline(outcome) != outcome.good_value or not bisection.depends_on_passes(outcome):
            return None
        if bisection.evaluate_without_passes(predicate) != "true" or bisection.evaluate_pipeline(predicate) != "false":
            return None
        self.log(
            f"The case is ok, and {bisection.evaluate_without_passes(outcome)} with every pass skipped. Bisecting on "
            f"{predicate}, which its rules specify. The fault may persist after it is cleared; see --on outcome."
        )
        return predicate

    def _add_toolchain_override(self, case: Case, values: Sequence[str]) -> Mapping[str, object]:
        """Add the last toolchain that loads to the overrides, since the latest build is the most likely to fail."""
        for directory in reversed(values or case.list_axis_values("toolchain")):
            overrides = {**self.overrides, "toolchain": directory}
            with suppress(InputError):
                list_runnable_variants(case, overrides)
                return overrides
        return self.overrides

    def _create_predicate(self, variant: Variant) -> BisectPredicate:
        return create_dynamic_stack_predicate(variant, self.functions) if self.on_dynamic_stack else BisectPredicate()


def _remove_axis(variant: Variant, key: str) -> Variant:
    return replace(variant, axes=tuple(axis for axis in variant.axes if axis[0] != key))
