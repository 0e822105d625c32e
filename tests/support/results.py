"""Builds results for the report tests, and reads results files."""

import json
from dataclasses import replace
from itertools import product
from pathlib import Path

from harness.core.results import Fault, Outcome
from harness.execution.result import Check, CheckKind, Status, VariantResult
from harness.execution.variant import CaseInfo, Variant
from harness.report.results_file import RunResults
from harness.workloads.reduction.workload import TemplateWorkload
from tests.support.commands import write_file

MARKUP = "<img src=x onerror=\"document.title='hit'\"></script><!-- ]]> & ``` `a` | *b* [c](d) \x1b"


def make_passed_result(case="case", description="", **axes):
    info = CaseInfo(None, case, f"{case}.yaml", description)
    variant = Variant(TemplateWorkload("", {}), case=info, axes=tuple((key, str(value)) for key, value in axes.items()))
    return VariantResult.from_variant(
        variant, status=Status.PASSED, outcome=Outcome.OK, instructions=100, peak_stack=16
    )


def make_failed_result(result, outcome=Outcome.MEMORY_FAULT, message="out of bounds", function="f"):
    checks, fault = [Check("outcome", "ok", outcome, False, 1, CheckKind.OUTCOME)], Fault(outcome, message, function)
    return replace(result, status=Status.FAILED, outcome=outcome, checks=checks, fault=fault)


def make_result_matrix(case="case", **axes):
    return [make_passed_result(case, **dict(zip(axes, values, strict=True))) for values in product(*axes.values())]


def write_results(name, results):
    return write_file(name, RunResults(list(results)).to_json())


def read_without_timings(path):
    """Return the parsed results file at `path`, with its timestamp and durations set to None."""
    document = json.loads(Path(path).read_text())
    results = [result | {"seconds": None} for result in document["results"]]
    return document | {"started": None, "seconds": None, "results": results}
