"""Builds and runs a variant at each point of a bisection, caching in memory instead of on disk."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from harness.compiler.device_code import DeviceCode
from harness.core.cache import get_or_compute_bytes, hash_key
from harness.core.options import CompileOptions
from harness.core.results import Fault, FaultError, Outcome
from harness.errors import InputError
from harness.execution.evaluate import filter_names
from harness.execution.expectation import Expectation
from harness.execution.run_variant import run_variant
from harness.execution.variant import Variant
from harness.triage.bisect.log import strip_bisect_log
from harness.triage.bisect.search import Transition

DYNAMIC_STACK_KEY = "has_dyn_sized_stack"


class PointCache:
    """The points of one variant. They share each compile stage with equal input, and each run of equal code."""

    def __init__(self, variant: Variant) -> None:
        self.variant = variant.instantiate()
        self.faults_by_code: dict[bytes, Fault | None] = {}
        self._stages: dict[str, bytes] = {}
        self._points_by_options: dict[CompileOptions, BisectionPoint] = {}

    def get_point(self, options: CompileOptions) -> BisectionPoint:
        if options not in self._points_by_options:
            self._points_by_options[options] = BisectionPoint(self, self._compile_code(options))
        return self._points_by_options[options]

    def derive_for_variant(self, variant: Variant) -> PointCache:
        """Return a cache for `variant` that shares this cache's compile stages."""
        cache = PointCache(variant)
        cache._stages = self._stages
        return cache

    def _compile_code(self, options: CompileOptions) -> DeviceCode:
        code = self.variant.workload.compile(options, self._get_or_compute)
        if not code or not code.build:
            raise InputError(f"{self.variant.id}: the source is a compiled code object, so it has no passes to bisect")
        return code

    def _get_or_compute(self, namespace: str, key: Iterable[str | bytes], compute: Callable[[], bytes]) -> bytes:
        if namespace == "runtime" or (namespace == "parse" and self.variant.kernel):
            return get_or_compute_bytes(namespace, key, compute)
        if (stage_key := hash_key([namespace, *key])) not in self._stages:
            self._stages[stage_key] = compute()
        return self._stages[stage_key]


class BisectionPoint:
    """The variant under one set of compile options. It is compiled and run lazily."""

    def __init__(self, points: PointCache, code: DeviceCode) -> None:
        assert code.build
        self._points, self.code, self.build = points, code, code.build

    @cached_property
    def compile_fault(self) -> Fault | None:
        try:
            _ = self.code.code_object
        except FaultError as error:
            return replace(error.fault, message=strip_bisect_log(error.fault.message))
        return None

    @property
    def fault(self) -> Fault | None:
        if self.compile_fault:
            return self.compile_fault
        points, code = self._points, self.build.code
        if code not in points.faults_by_code:
            variant = replace(points.variant, compile=self.build.options, expectation=Expectation())
            points.faults_by_code[code] = run_variant(variant, self.code).fault
        return points.faults_by_code[code]


@dataclass(frozen=True)
class BisectPredicate:
    """The bisected value: the outcome or, with `patterns`, whether a matching function has a dynamic stack."""

    patterns: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return DYNAMIC_STACK_KEY if self.patterns else "outcome"

    @property
    def good_value(self) -> str:
        return "false" if self.patterns else Outcome.OK.value

    def __str__(self) -> str:
        return f"{DYNAMIC_STACK_KEY} of {', '.join(self.patterns)}" if self.patterns else "the outcome"

    def evaluate_point(self, point: BisectionPoint) -> str:
        """Return the predicate's value at `point`. If the build does not compile, the value is its outcome."""
        if not self.patterns or point.compile_fault:
            return (point.fault.outcome if point.fault else Outcome.OK).value
        build = point.build
        for pattern in self.patterns:
            if not filter_names(build.input_functions, pattern) and not filter_names(build.metadata, pattern):
                raise InputError(f"'{pattern}' matches none of the functions: {', '.join(build.input_functions)}")
        names = [name for pattern in self.patterns for name in filter_names(build.metadata, pattern)]
        values = [build.metadata[name].has_dyn_sized_stack for name in names]
        if values and all(value is None for value in values):
            raise InputError(f"this LLVM reports {DYNAMIC_STACK_KEY} only for kernels; select one with --function")
        return str(any(values)).lower()

    def confirm_transition(self, transition: Transition, low_point: BisectionPoint, high_point: BisectionPoint) -> bool:
        """Return whether the rebuilt points `low_point` and `high_point` reproduce the values of `transition`."""
        states = self.evaluate_point(low_point), self.evaluate_point(high_point)
        return states == (transition.before, transition.after)


def create_dynamic_stack_predicate(variant: Variant, patterns: Iterable[str] = ()) -> BisectPredicate:
    """`patterns` defaults to the function patterns in the variant's rules, or else to all functions."""
    return BisectPredicate(tuple(dict.fromkeys(patterns or variant.expectation.dynamic_stack_patterns)) or ("*",))
