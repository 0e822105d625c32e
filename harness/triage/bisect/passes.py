"""Searches the case's passes and LLVM's pipeline for the pass at which a predicate changes."""

import glob
from dataclasses import replace

from harness.core.options import CompileOptions
from harness.core.results import FaultError
from harness.errors import InputError
from harness.execution.stack_faults import list_stack_functions
from harness.passes import find_pass
from harness.triage.bisect.diff import diff_modules
from harness.triage.bisect.evaluation import BisectPredicate, PointCache
from harness.triage.bisect.explain import diff_machine_code, enable_mir_dumps, explain_transition, find_fault_origin
from harness.triage.bisect.results import BisectResult, CulpritPass
from harness.triage.bisect.search import SearchHints, Transition, TransitionSearch, find_transition_to_final
from harness.triage.bisect.steps import NO_LIMIT, StepSequence, set_bisect_limits


class PassBisection:
    def __init__(self, points: PointCache, sample_count: int) -> None:
        if any(argument.lstrip("-").startswith("opt-bisect") for argument in points.variant.compile.llvm_args):
            raise InputError(f"llvm_args: bisect sets -opt-bisect-limit itself, got {points.variant.compile.llvm_args}")
        self._points, self._sample_count = points, sample_count
        self._options = points.variant.compile
        self._steps = StepSequence(points)
        self._full_options = set_bisect_limits(self._options, NO_LIMIT, NO_LIMIT)

    def evaluate_pipeline(self, predicate: BisectPredicate) -> str:
        return self._evaluate_options(predicate, self._full_options)

    def evaluate_without_passes(self, predicate: BisectPredicate) -> str:
        return self._evaluate_options(predicate, set_bisect_limits(replace(self._options, passes=()), 0, 0))

    def depends_on_passes(self, predicate: BisectPredicate) -> bool:
        return self.evaluate_without_passes(predicate) != self.evaluate_pipeline(predicate)

    def find_culprits(self, predicate: BisectPredicate) -> BisectResult:
        value = self.evaluate_pipeline(predicate)
        # A case's pass may only add a false attribute that LLVM later exploits, so LLVM's pipeline runs in full.
        candidates = [self._search_case_passes(predicate, self._full_options), self._search_llvm_passes(predicate)]
        if not any(candidates):
            candidates = [self._search_case_passes(predicate, set_bisect_limits(self._options, 0, 0))]
        culprits = [culprit for culprit in candidates if culprit]
        culprits.sort(key=lambda culprit: (culprit.transition.after != value, culprit.direction == "changes"))
        if culprits or predicate.patterns:
            return BisectResult(predicate, value, culprits)
        fault = self._points.get_point(self._full_options).fault
        suspect = find_fault_origin(self._points.get_point(enable_mir_dumps(self._full_options, fault)))
        return BisectResult(predicate, value, [], fault, suspect)

    def _evaluate_options(self, predicate: BisectPredicate, options: CompileOptions) -> str:
        return predicate.evaluate_point(self._points.get_point(options))

    def _search_case_passes(self, predicate: BisectPredicate, options: CompileOptions) -> CulpritPass | None:
        specs = options.passes
        prefixes = [replace(options, passes=specs[:count]) for count in range(len(specs) + 1)]
        search = TransitionSearch(lambda count: self._evaluate_options(predicate, prefixes[count]))
        for count in range(len(specs) + 1):
            search.evaluate_position(count)
        if not (transition := find_transition_to_final(search.transitions)):
            return None
        cache = PointCache(self._points.variant)
        low_point, high_point = (cache.get_point(prefixes[transition.low]), cache.get_point(prefixes[transition.high]))
        names = [ir_pass.name if (ir_pass := find_pass(spec)) else spec for spec in specs]
        is_confirmed = predicate.confirm_transition(transition, low_point, high_point)
        culprit = CulpritPass(predicate, names[transition.low], "passes", None, transition, len(specs), is_confirmed)
        culprit.fault = None if predicate.patterns else high_point.fault or low_point.fault
        changes = (change for change in search.transitions if change != transition)
        culprit.other_transitions = [_describe_transition(change, f"at {names[change.low]}") for change in changes]
        try:
            old_ir, new_ir = low_point.build.lowered.ir, high_point.build.lowered.ir
        except FaultError:
            return culprit
        changed_names, culprit.diff = diff_modules(old_ir, new_ir, culprit.is_tracked_function)
        culprit.function = next(iter(changed_names), None)
        culprit.code_diff = diff_machine_code(low_point, high_point, culprit.function)
        return culprit

    def _search_llvm_passes(self, predicate: BisectPredicate) -> CulpritPass | None:
        steps = self._steps
        search = TransitionSearch(lambda position: predicate.evaluate_point(steps.get_point(position)))
        search.evaluate_position(0)
        search.evaluate_position(steps.count)
        search.evaluate_position(steps.optimize_step_count)
        hints = self._create_hints(predicate, search)
        if not (transition := search.narrow_transition(find_transition_to_final, self._sample_count, hints)):
            return None
        culprit = explain_transition(self._points, steps, predicate, transition)
        for change in search.transitions:
            if change != transition:
                culprit.other_transitions.append(_describe_transition(change, self._describe_position(change)))
        return culprit

    def _create_hints(self, predicate: BisectPredicate, search: TransitionSearch) -> SearchHints:
        steps = self._steps
        if predicate.patterns:
            # has_dyn_sized_stack usually changes in one of the first passes that run on the function.
            return SearchHints(steps.find_function_steps(predicate.patterns), prefer_early=True)
        transition = find_transition_to_final(search.transitions)
        if not transition or steps.get_phase(transition.high) != "optimize":
            return SearchHints()
        # A fault usually appears or disappears in a pass on its function, or on the caller that inlines it.
        faults = filter(None, (steps.get_point(position).fault for position in (transition.low, transition.high)))
        functions = [name for fault in faults for name in list_stack_functions(fault)[:2]]
        return SearchHints(steps.find_function_steps([glob.escape(name) for name in functions]))

    def _describe_position(self, transition: Transition) -> str:
        if transition.high - transition.low == 1 and (entry := self._steps.get_entry(transition.high)):
            return f"at step {transition.high}, {entry.name}"
        return f"between steps {transition.low} and {transition.high}"


def _describe_transition(transition: Transition, position: str) -> str:
    return f"{transition.before} to {transition.after} {position}"
