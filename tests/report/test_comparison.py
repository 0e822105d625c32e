import json
import shlex
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.core.results import Outcome
from harness.execution.result import Check, CheckKind, Status
from harness.report.results_file import RunResults
from harness.report.run_report import RunReport
from tests.support.commands import ADD_CASE, run_harness, write_file
from tests.support.results import make_failed_result, make_passed_result, make_result_matrix, write_results

pytestmark = pytest.mark.usefixtures("workdir")

PASS = """\
from dataclasses import dataclass
from harness.passes import Pass

@dataclass(frozen=True)
class Tidy(Pass):
    name = "tidy"

    def run(self, module):
        for function in module.functions:
            for instruction in function.iter_instructions():
                instruction.text = instruction.text.replace(OLD, NEW)
"""
OK = make_passed_result()
FAULTED = make_failed_result(OK)
SKIPPED = replace(OK, status=Status.SKIPPED, outcome=None, error="no flang", instructions=None, peak_stack=None)
KNOWN_BUG = replace(FAULTED, status=Status.XFAILED, bug="link", checks=[])


def run_compare(old_results, new_results, *options):
    return run_harness("compare", write_results("a.json", old_results), write_results("b.json", new_results), *options)


def test_failures_from_one_changed_pass_form_one_group():
    passes = "matrix: {opt: [0, 2], passes: [[], [tidy.py]]}\n"
    write_file("sum.yaml", ADD_CASE, "result: {0: [10, 11, 12, 13]}\n", passes)
    write_file("store.ll", Path("add.ll").read_text().replace("%out, i32 %t", "%out, i32 %v"))
    write_file("store.yaml", ADD_CASE.replace("add.ll", "store.ll").replace("i32=10", "i32=0"), "passes: [tidy.py]")
    write_file("known.yaml", ADD_CASE, "result: {0: [0, 0, 0, 0]}")
    command = ["run", ".", "-j1", "--json", "last.json"]
    write_file("tidy.py", "OLD, NEW = '', ''\n", PASS)
    assert run_harness(*command).exit_code == 1
    assert run_harness(*command, "--baseline", "last.json").exit_code == 0

    write_file("tidy.py", "OLD, NEW = 'add i32 %a, %b', 'add i32 %a, 1'\n", PASS)
    output = run_harness(*command, "--baseline", "last.json")
    assert output.exit_code == 1
    assert "3 new failures in 1 group" in output.stdout
    assert "3 variants: the output of tidy.py changed" in output.stdout
    assert "2 wrong-result, 1 memory-fault" in output.stdout
    (bisect_command,) = (line for line in output.stdout.splitlines() if line.startswith("bisect: harness bisect "))
    assert run_harness("run", *shlex.split(bisect_command)[3:]).exit_code == 1

    second_run = run_harness(*command, "--baseline", "last.json")
    assert second_run.exit_code == 0
    assert "Still failing" in second_run.stdout


@pytest.mark.parametrize(
    ("old_results", "new_results", "json_key", "heading"),
    [
        ([OK], [FAULTED], "new_failures", "NEW FAILURE"),
        ([], [FAULTED], "new_failures", "NEW FAILURE"),
        ([SKIPPED], [FAULTED], "new_failures", "NEW FAILURE"),
        ([KNOWN_BUG], [FAULTED], "new_failures", "NEW FAILURE"),
        ([FAULTED], [make_failed_result(OK, Outcome.HANG)], "new_failures", "NEW FAILURE"),
        (
            [FAULTED],
            [replace(FAULTED, checks=[Check("peak_stack", "<8", "9", False, 1)])],
            "new_failures",
            "peak_stack",
        ),
        ([OK], [replace(SKIPPED, status=Status.ERROR, bad_input=True)], "new_failures", "no flang"),
        ([FAULTED], [FAULTED], "still_failing", "Still failing"),
        ([FAULTED], [OK], "fixed", "Fixed\n  case"),
        ([KNOWN_BUG], [OK], "fixed", "Fixed\n  case"),
        ([OK], [SKIPPED], "now_skipped", "Now skipped\n  case: no flang"),
        ([FAULTED], [SKIPPED], "now_skipped", "Now skipped"),
        ([OK], [], "vanished", "Vanished\n  case"),
        ([], [OK], "added", "Added\n  case"),
        ([OK], [KNOWN_BUG], "changes", "case: status passed -> xfailed"),
        ([SKIPPED], [OK], "changes", "case: status skipped -> passed"),
    ],
)
def test_status_change_is_listed_and_only_a_regression_exits_1(old_results, new_results, json_key, heading):
    other_result = replace(OK, id="other", case="other")  # A run that executes nothing always fails.
    old_results, new_results = [*old_results, other_result], [*new_results, other_result]
    output = run_compare(old_results, new_results)
    assert heading in output.stdout
    assert output.exit_code == (json_key == "new_failures")
    document = json.loads(run_compare(old_results, new_results, "--json").stdout)
    assert {key for key, value in document.items() if value} - {"format", "groups"} == {json_key}


def test_changed_metadata_and_resource_counts_are_listed():
    old_results = replace(OK, metadata={"k": {"private_seg_size": 64, "num_vgpr": 10, "num_sgpr": 8}})
    resources = {"private_seg_size": 32, "num_vgpr": 12, "num_sgpr": 8}
    new_results = replace(OK, metadata={"k": resources}, dynamic_stacks=["k"], instructions=150, peak_stack=20)
    output = run_compare([old_results], [new_results])
    assert output.exit_code == 0
    assert {line.removeprefix("  case: ") for line in output.stdout.splitlines() if line.startswith("  ")} == {
        "has_dyn_sized_stack of k false -> true",
        "fixed stack 64 -> 32 (-50.0%)",
        "VGPRs 10 -> 12 (+20.0%)",
        "peak stack 16 -> 20 (+25.0%)",
        "instructions 100 -> 150 (+50.0%)",
    }


@pytest.mark.parametrize(
    ("fails", "shared"),
    [
        (lambda opt, passes, n: opt == 0 and "hoist" not in passes and n > 64, "opt=0, no hoist-allocas, n above 64"),
        (lambda opt, passes, n: "hoist" in passes and n < 65, "with hoist-allocas, n below 65"),
        (lambda opt, passes, n: n == 64, "n=64"),
        (lambda opt, passes, n: n != 64, "n not 64"),
        (lambda opt, passes, n: True, ""),
    ],
)
def test_group_lists_its_shared_axis_values(fails, shared):
    results = make_result_matrix(
        opt=[0, 3], passes=["none", "dce", "hoist-allocas", "dce,hoist-allocas"], n=[2, 64, 65, 100]
    )
    run = [
        make_failed_result(result)
        if fails(int(result.axes["opt"]), result.axes["passes"], int(result.axes["n"]))
        else result
        for result in results
    ]
    assert [group.shared for group in RunReport(RunResults(run)).groups] == [shared]


def test_failures_group_by_signature_with_numbers_masked():
    a, b, c, d = make_result_matrix(n=range(4))
    crashes = [
        make_failed_result(result, Outcome.COMPILER_CRASH, f"cannot select %{result.axes['n']}") for result in (a, b)
    ]
    groups = RunReport(RunResults([make_failed_result(c), make_failed_result(d, function="g"), *crashes])).groups
    assert [[result.axes["n"] for result in group.results] for group in groups] == [["0", "1"], ["2"], ["3"]]


def test_case_and_bug_names_that_differ_in_a_number_form_separate_groups():
    wrong_results = [
        make_failed_result(make_passed_result(f"pr-{number}"), Outcome.WRONG_RESULT, function=None) for number in (1, 2)
    ]
    unexpected_pass = replace(
        OK, status=Status.FAILED, checks=[Check("outcome", "trap", "ok", False, 1, CheckKind.OUTCOME)]
    )
    report = RunReport(
        RunResults([*wrong_results, replace(unexpected_pass, bug="pull/1"), replace(unexpected_pass, bug="pull/2")])
    )
    assert [group.cause for group in report.groups] == [
        "wrong-result in the case pr-1",
        "wrong-result in the case pr-2",
        "the known bug pull/1 did not reproduce",
        "the known bug pull/2 did not reproduce",
    ]
    assert "  1 variant: wrong-result in the case pr-1\n" in run_compare(wrong_results, wrong_results).stdout


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.tuples(*[st.sampled_from([None, OK, FAULTED, SKIPPED, KNOWN_BUG])] * 2)))
def test_report_includes_every_changed_or_failing_variant(pairs):
    def build_run(side):
        return RunResults([replace(pair[side], id=str(index)) for index, pair in enumerate(pairs) if pair[side]])

    report = RunReport(build_run(1), build_run(0))
    parts = [*report.groups, *(entry for entries in report.sections.values() for entry in entries)]
    reported_ids = {result.id for part in parts for result in part.results}
    assert reported_ids == {str(index) for index, (old, new) in enumerate(pairs) if old != new or new == FAULTED}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"format": 99, "results": 7}', "has format 99, and this harness reads only format 1"),
        ('{"format": 1, "results": [', "is not a results file"),
        ("[]", "it has no 'format'"),
        ('{"format": 1, "results": [{"id": "a"}]}', "is malformed: results.0.case"),
    ],
)
@pytest.mark.parametrize(
    "command",
    ["compare old.json old.json", "merge old.json", "run . --baseline old.json", "run . --resume --json old.json"],
)
def test_malformed_results_file_is_rejected_and_not_modified(command, text, message):
    write_file("case.yaml", ADD_CASE)
    old = write_file("old.json", text)
    output = run_harness(*command.split())
    assert output.exit_code == 2
    assert message in output.stderr
    assert old.read_text() == text
