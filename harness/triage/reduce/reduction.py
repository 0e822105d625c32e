"""Drives one reduction: finds the fault and its control, runs the sound reduction passes and summarizes them."""

from collections.abc import Iterator, Mapping
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from harness.compiler.toolchain import find_toolchain
from harness.core.cache import use_temporary_cache
from harness.core.formatting import format_count
from harness.core.process_pool import ProcessPool
from harness.core.results import FaultError, Outcome
from harness.errors import InputError
from harness.execution.expectation import Expectation
from harness.execution.run_variant import run_variant
from harness.execution.signature import STATIC_OUTCOMES
from harness.execution.variant import Variant
from harness.ir import Module
from harness.ir.printing import print_minimal_ir
from harness.report.failure import describe_fault
from harness.sim import prepare_engines
from harness.spec.case import Case
from harness.spec.settings import format_value
from harness.triage.reduce import body_edits, kernel_edits, module_edits, settings
from harness.triage.reduce.candidate import Candidate
from harness.triage.reduce.interestingness import InterestingnessTest
from harness.triage.reduce.llvm_reduce import list_extra_passes, run_llvm_reduce
from harness.triage.reduce.module_edits import replace_ir
from harness.triage.reduce.search import CandidateSearch, ProgressCallback
from harness.triage.repro.control import Control, find_control

_MIN_BUDGET = 1_000_000
_DEFAULT_FACTOR = 20
_BUDGET_FACTORS: dict[Outcome | None, int] = {Outcome.HANG: 2, Outcome.TIMEOUT: 0}
"""A candidate's instruction budget, as a multiple of a run's count. Detecting a hang also takes instructions."""
_CHUNK_FACTOR = 4


class TestCaseReducer:
    """`control` maps case keys to values; if empty, a control is detected. Raises InputError if `variant` is `ok`."""

    def __init__(self, variant: Variant, control: Mapping[str, Any]) -> None:
        assert variant.case.path
        self._case, self._original = Case(variant.case.path), variant
        variant = replace(variant.instantiate(), expectation=Expectation())
        result = run_variant(variant)
        if result.fault is None:
            raise InputError(f"{variant.id}: the outcome is ok, expected a fault; select a failing variant with --set")
        self.control = _create_control(variant, control) if control else find_control(variant)
        self.interestingness = InterestingnessTest(result.fault, _add_unoptimized_control(self.control, variant))
        runs = [result, *(run_variant(control.derive_variant(variant)) for control in self.interestingness.controls)]
        if self.control:
            # An edit can make a loop infinite.
            budgets = [_BUDGET_FACTORS.get(run.outcome, _DEFAULT_FACTOR) * (run.instructions or 0) for run in runs]
            budget = min(max(_MIN_BUDGET, *budgets), variant.simulation.budget)
            variant = replace(variant, simulation=replace(variant.simulation, budget=budget))
        self._may_change_semantics = bool(self.control) or result.outcome in STATIC_OUTCOMES
        self.start = Candidate(variant, self._case.get_parameters(self._original))
        self._search: CandidateSearch | None = None
        self._notes: list[str] = []
        self.interrupted = False

    @property
    def best(self) -> Candidate:
        return self._search.best if self._search else self.start

    @property
    def test_count(self) -> int:
        return self._search.test_count if self._search else 0

    @property
    def variant(self) -> Variant:
        """The best candidate's variant, with the original simulation options unless the fault is a timeout."""
        if self.interestingness.fault.outcome is Outcome.TIMEOUT:
            return self.best.variant
        return replace(self.best.variant, simulation=self._original.simulation)

    def reduce_variant(self, jobs: int, on_progress: ProgressCallback) -> None:
        """Run all reduction passes. Ctrl-C or the death of a worker stops them and sets `interrupted`."""
        try:
            with self.open_search(jobs, on_progress) as search:
                self._reduce_settings(search)
                if self.normalize_ir(search):
                    self._reduce_ir(search)
                    self._run_llvm_reduce(search)
        except KeyboardInterrupt:
            self.interrupted = True
        except BrokenExecutor:
            self._notes.append("A worker died, possibly because it ran out of memory.")
            self.interrupted = True

    @contextmanager
    def open_search(self, jobs: int, on_progress: ProgressCallback) -> Iterator[CandidateSearch]:
        prepare_engines(["all", self.start.variant.simulation.checks])
        with use_temporary_cache(), ProcessPool(jobs) as pool:
            self._search = CandidateSearch(self.interestingness, self.start, pool, jobs, on_progress)
            yield self._search

    def format_notes(self) -> list[str]:
        """Summarize the reduction for the terminal and the report. The notes contain no user-supplied text."""
        unit = "IR" if self.start.variant.kernel else "source"
        line_count, test_count = format_count(self.best.line_count, "line"), format_count(self.test_count, "test")
        notes = [f"Reduced from {self.start.line_count:,} to {line_count} of {unit} in {test_count}."]
        if self.best.semantics_changed and self.control and self.best.kernel.expected:
            notes.append("The expected values come from the control.")
        if self.best.semantics_changed and not self.control:
            notes.append("No control ran, so the launch may have unrelated faults once the code compiles and runs.")
        notes += self._notes
        if self.interrupted:
            notes.append("The reduction was interrupted; this is the smallest candidate found.")
        return notes

    def format_changed_parameters(self) -> list[str]:
        baseline, new_parameters = self.start.parameters, self.best.parameters
        return [f"{key}={format_value(key, value)}" for key, value in new_parameters.items() if value != baseline[key]]

    def _reduce_settings(self, search: CandidateSearch) -> None:
        search.run_pass("passes", settings.propose_option_removals)
        if self._may_change_semantics or self._case.has_bundled_template:
            for _ in _iterate_to_fixed_point(search):
                for name in self.start.parameters:
                    search.run_pass("parameters", partial(settings.propose_values, self._case, self._original, name))

    def normalize_ir(self, search: CandidateSearch) -> bool:
        """Replace the best candidate's source with normalized textual IR. Returns False if there is no IR to edit."""
        best_candidate = search.best
        if not (kernel := best_candidate.variant.kernel):
            self._notes.append("Only the parameters and passes of an offload application are reduced.")
            return False
        with suppress(FaultError):
            if build := kernel.compile(best_candidate.variant.compile).build:
                ir = print_minimal_ir(Module(build.run_passes(0).ir))
                if search.replace_best(best_candidate.replace_workload(data=ir.encode(), preserves_semantics=True)):
                    return True
        self._notes.append("The source does not round-trip through LLVM as IR, so it is not reduced.")
        return False

    def _reduce_ir(self, search: CandidateSearch) -> None:
        if not self._may_change_semantics:
            self._notes.append("No control was found, so only semantics-preserving edits were made. See --control.")
        for _ in _iterate_to_fixed_point(search):
            for size in _generate_chunk_sizes(len(Module(search.best.text).items) // 2):
                search.run_pass("unused code", partial(module_edits.propose_unused_item_removals, size))
            if self._may_change_semantics:
                self._run_semantic_edits(search)
            search.run_pass("arguments", kernel_edits.propose_argument_removals)
            search.run_pass("attributes", module_edits.propose_annotation_removals)
            search.run_pass("passes", settings.propose_option_removals)
        search.run_pass("names", module_edits.propose_value_names)

    def _run_semantic_edits(self, search: CandidateSearch) -> None:
        for size in _generate_chunk_sizes(len(Module(search.best.text).definitions)):
            search.run_pass("functions", partial(body_edits.propose_empty_bodies, size))
        search.run_pass("kernel", kernel_edits.propose_new_kernels)
        search.run_pass("branches", body_edits.propose_branch_edits)
        for size in _generate_chunk_sizes(search.best.line_count // 2):
            search.run_pass("instructions", partial(body_edits.propose_instruction_removals, size))
            search.run_pass("kernel", kernel_edits.propose_new_kernels)
        search.run_pass("operands", body_edits.propose_operand_forwarding)
        search.run_pass("LLVM's passes", module_edits.propose_cleanup_passes)
        search.run_pass("attributes", module_edits.propose_attribute_removals)
        search.run_pass("launch", settings.propose_smaller_launches)

    def _run_llvm_reduce(self, search: CandidateSearch) -> None:
        directory = search.best.variant.compile.toolchain
        if not (self._may_change_semantics and directory and find_toolchain(directory).has_tool("llvm-reduce")):
            return
        tool, start = find_toolchain(directory).get_tool_path("llvm-reduce"), search.best
        search.pass_name = "llvm-reduce"
        options = [f"--delta-passes={','.join(list_extra_passes(tool))}", "--max-pass-iterations=1"]
        reduced_ir = run_llvm_reduce(tool, start.text, lambda ir: search.is_interesting(replace_ir(start, ir)), options)
        self._notes.append(f"The toolchain's llvm-reduce {'also ran' if reduced_ir else 'ran, but failed'}.")
        if search.best is not start:
            self._reduce_ir(search)


def _iterate_to_fixed_point(search: CandidateSearch) -> Iterator[None]:
    baseline = None
    while search.best is not baseline:
        baseline = search.best
        yield


def _generate_chunk_sizes(count: int) -> Iterator[int]:
    """Yield decreasing sizes down to 1, dividing by `_CHUNK_FACTOR` while they are large and then by 2."""
    while (count := count // (2 if count < _CHUNK_FACTOR**2 else _CHUNK_FACTOR)) > 1:
        yield count
    yield 1


def _create_control(variant: Variant, values: Mapping[str, Any]) -> Control:
    control = Control(values, variant.compile.passes)
    if fault := run_variant(control.derive_variant(variant)).fault:
        raise InputError(f"--control: the control must run without a fault, got:\n{describe_fault(fault)}")
    return control


def _add_unoptimized_control(control: Control | None, variant: Variant) -> tuple[Control, ...]:
    """Add an -O0 control if it passes: the checks cannot detect undefined behaviour that the middle end folds away."""
    if control is None or not control.derive_variant(variant).compile.optimizes:
        return (control,) if control else ()
    unoptimized_control = replace(control, settings={**control.settings, "opt": 0, "codegen_opt": None})
    return (control, unoptimized_control) if unoptimized_control.runs_without_fault(variant) else (control,)
