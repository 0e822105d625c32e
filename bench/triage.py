"""`harness bisect`, and `harness reduce` against `llvm-reduce` with one worker and the same interestingness test."""

import json
import sys
import time
from collections.abc import Iterator
from functools import partial

from bench.workspace import HARNESS, LLVM, MarkdownTable, Workspace, format_seconds, measure_minimums
from harness.core.paths import CASES
from harness.triage.reduce.llvm_reduce import run_llvm_reduce
from harness.triage.reduce.module_edits import replace_ir
from harness.triage.reduce.reduction import TestCaseReducer
from harness.triage.selection import select_variant

_VARIANTS = {
    "compiler-bugs/select_stack_slot": {"opt": 2},
    "reduction/headline": {"opt": 0, "passes": [], "iterations": 65},
}
_EXPECTED_CULPRITS = {
    "reduction/headline -O3 --set=passes=none --set=iterations=65": "simplifycfg",
    "reduction/headline -O3 --set=passes=none --set=iterations=65 --on=outcome": "licm",
    "compiler-bugs/select_stack_slot -O2": "si-fold-operands",
}


def generate_tables(workspace: Workspace) -> Iterator[MarkdownTable]:
    yield MarkdownTable("Bisecting", ("Case", "Time", "Time / `harness run` time"), _time_bisections(workspace))
    columns = (f"{tool}: {column}" for tool in ("harness", "llvm-reduce") for column in ("lines", "tests", "seconds"))
    yield MarkdownTable("Reducing", ("Case", "Input lines", *columns), _time_reductions())


def _time_bisections(workspace: Workspace) -> Iterator[tuple[str, ...]]:
    for text, culprit in _EXPECTED_CULPRITS.items():
        name, *options = text.split()
        case = CASES / f"{name}.yaml"
        (bisect,) = measure_minimums(3, partial(workspace.run_uncached, *HARNESS, "bisect", case, *options, "--json"))
        if json.loads(bisect.output)["pass"] != culprit:
            sys.exit(f"bisecting {text} did not find {culprit}")
        overrides = [option for option in options if not option.startswith("--on")]
        (run,) = measure_minimums(3, partial(workspace.run_uncached, *HARNESS, "run", case, *overrides))
        yield f"`{text}`", format_seconds(bisect.seconds), f"{bisect.seconds / run.seconds:.1f}"


def _reduce_with_harness(reducer: TestCaseReducer) -> None:
    reducer.reduce_variant(1, lambda search: None)
    if reducer.interrupted:
        raise KeyboardInterrupt


def _reduce_with_llvm_reduce(reducer: TestCaseReducer) -> None:
    with reducer.open_search(1, lambda search: None) as search:
        reducer.normalize_ir(search)
        start = search.best
        run_llvm_reduce(LLVM / "llvm-reduce", start.text, lambda ir: search.is_interesting(replace_ir(start, ir)))


def _time_reductions() -> Iterator[tuple[str, ...]]:
    for name, overrides in _VARIANTS.items():
        variant, figures = select_variant(CASES / f"{name}.yaml", overrides), []
        for reduce in (_reduce_with_harness, _reduce_with_llvm_reduce):
            reducer, start = TestCaseReducer(variant, {}), time.perf_counter()
            reduce(reducer)
            figures += [str(reducer.best.line_count), str(reducer.test_count), f"{time.perf_counter() - start:.1f}"]
        yield name, str(reducer.start.line_count), *figures
