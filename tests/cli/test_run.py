import json
import os
import shlex
from itertools import product
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.report.grouping import merge_points
from tests.support.commands import ABORTING_IR, ADD_CASE, INVALID_IR, run_harness, run_python, write_file

pytestmark = pytest.mark.usefixtures("workdir")

CORRECT_RESULT = "result: {0: [10, 11, 12, 13]}\n"
WRONG_RESULT = "result: {0: [10, 11, 12, 99]}\n"
OVERRUN = 'source: add.ll\nlaunch: {groups: 1, threads: 5, args: ["i32[4]", "i32=10"]}\n'


def read_results(path="out.json"):
    return [(entry["id"], entry["status"], entry["outcome"]) for entry in json.loads(Path(path).read_text())["results"]]


def run_case(*parts):
    write_file("case.yaml", *parts)
    return run_harness("run", "case.yaml", "--json", "out.json")


@pytest.mark.parametrize(
    ("case", "status", "outcome"),
    [
        (ADD_CASE, "passed", "ok"),
        (ADD_CASE + CORRECT_RESULT, "passed", "ok"),
        (ADD_CASE + WRONG_RESULT, "failed", "wrong-result"),
        (OVERRUN, "failed", "memory-fault"),
        (OVERRUN + "expect: {outcome: [trap, memory-fault], function: 'a*'}", "passed", "memory-fault"),
        (OVERRUN + "expect: {outcome: memory-fault, function: plus}", "failed", "memory-fault"),
        (ADD_CASE + WRONG_RESULT + "expect: {outcome: wrong-result, bug: link}", "xfailed", "wrong-result"),
        (ADD_CASE + WRONG_RESULT + "bug: link\nexpect: {outcome: wrong-result}", "xfailed", "wrong-result"),
        (ADD_CASE + CORRECT_RESULT + "expect: {outcome: wrong-result, bug: link}", "failed", "ok"),
        (OVERRUN + "expect: {outcome: wrong-result, bug: link}", "failed", "memory-fault"),
        (
            OVERRUN + "expect: {outcome: memory-fault, bug: link, has_dyn_sized_stack: {add: true}}",
            "failed",
            "memory-fault",
        ),
        (ADD_CASE + "expect: {has_dyn_sized_stack: {plus: true}}", "failed", "ok"),
        (ADD_CASE + "expect: [has_dyn_sized_stack: {plus: true}, has_dyn_sized_stack: {'*': false}]", "passed", "ok"),
        (ADD_CASE + "opt: 3\nexpect: {has_dyn_sized_stack: {plus: false}}", "passed", "ok"),
        (ADD_CASE + "opt: 3\nexpect: {has_dyn_sized_stack: {plus: true}}", "failed", "ok"),
    ],
)
def test_status_follows_outcome_and_expectation(case, status, outcome):
    process = run_case(case)
    assert read_results() == [("case", status, outcome)]
    assert process.exit_code == (status == "failed")


def test_failure_shows_the_line_the_fault_and_a_command_that_reruns_it():
    write_file("my case.yaml", ADD_CASE, "matrix: {threads: [4, 5]}\nexpect:\n  - outcome: ok\n")
    output = run_harness("run", "my case.yaml").stdout
    assert "my case.yaml:5: outcome: expected ok, seen memory-fault" in output
    for part in (
        "add+0x",
        "global_store_dword",
        "group 0, wave 0, lane 4",
        "global store at 0x",
        "call stack",
        "listing",
    ):
        assert part in output
    (rerun,) = (line.removeprefix("rerun: harness") for line in output.splitlines() if line.startswith("rerun:"))
    assert run_harness(*shlex.split(rerun), "--json", "out.json").exit_code == 1
    assert read_results() == [("my case[threads=5]", "failed", "memory-fault")]


def test_an_expected_fault_is_shown():
    output = run_case(OVERRUN, "description: One [bold] lane too many.\nexpect: {outcome: memory-fault}").stdout
    assert "One [bold] lane too many." in output
    assert "memory-fault in add" in output


def test_compiler_failures_are_outcomes_and_other_variants_still_run():
    for name, text in {"abort": ABORTING_IR, "invalid": INVALID_IR}.items():
        write_file(f"{name}.ll", text)
        write_file(f"{name}.yaml", ADD_CASE.replace("add.ll", f"{name}.ll"))
    write_file("right.yml", ADD_CASE, CORRECT_RESULT)
    assert run_harness("run", ".", "--json", "out.json").exit_code == 1
    assert read_results() == [
        ("abort", "failed", "compiler-crash"),
        ("invalid", "failed", "invalid-ir"),
        ("right.yml", "passed", "ok"),
    ]


@pytest.mark.parametrize(
    ("options", "ids"),
    [
        (["--set", "opt=2"], ["opt=2,threads=1", "opt=2,threads=2"]),
        (["-O2", "--set", "threads=1"], ["opt=2,threads=1"]),
        (["-O2", "--passes", "none", "--set", "threads=1"], ["opt=2,threads=1"]),
        (["-k", "opt=0 and not threads=1"], ["opt=0,threads=2"]),
        (["-k", "case[opt=2,threads=1]"], ["opt=2,threads=1"]),
    ],
)
def test_overrides_and_keyword_select_variants(options, ids):
    write_file("case.yaml", ADD_CASE, "matrix: {opt: [0, 2], threads: [1, 2]}")
    assert run_harness("run", "case.yaml", "--json", "out.json", *options).exit_code == 0
    assert [entry[0] for entry in read_results()] == [f"case[{name}]" for name in ids]


def test_workers_give_the_same_results_and_ignore_pytest_configuration():
    write_file("case.yaml", ADD_CASE, "matrix: {opt: [0, 2], threads: [4, 5]}")
    write_file("conftest.py", "raise RuntimeError('loaded')")
    write_file("test_other.py", "raise RuntimeError('collected')")
    write_file("pytest.ini", "[pytest]\naddopts = --no-such-option")
    environment = os.environ | {"PYTEST_ADDOPTS": "-x", "PYTEST_PLUGINS": "absent"}
    for jobs in (1, 2):
        options = ["-j", jobs, "--json", f"{jobs}.json", "--junit", f"{jobs}.xml"]
        process = run_python("-m", "harness", "run", ".", *options, env=environment)
        assert process.returncode == 1, process.stderr
        suite = ElementTree.parse(f"{jobs}.xml").find("testsuite")
        assert (suite.get("tests"), suite.get("failures")) == ("4", "2")
    assert read_results("1.json") == read_results("2.json")
    assert [entry[2] for entry in read_results("2.json")] == ["ok", "memory-fault"] * 2


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(*[st.sampled_from("abc")] * 3), unique=True))
def test_table_rows_cover_each_variant_once(points):
    assert sorted(point for block in merge_points(points) for point in product(*block)) == sorted(points)


def test_a_failure_without_a_fault_offers_only_applicable_commands():
    def list_commands(rule):
        write_file("case.yaml", ADD_CASE, f"expect: {rule}")
        lines = (line.partition(": harness ") for line in run_harness("run", "case.yaml").stdout.splitlines())
        return {name: shlex.split(command) for name, _, command in lines if command}

    assert list(list_commands("{peak_stack: 12345}")) == ["rerun"]
    commands = list_commands("{has_dyn_sized_stack: {plus: true}}")
    assert list(commands) == ["rerun", "bisect"]
    assert "has_dyn_sized_stack of plus: it is false" in run_harness(*commands["bisect"]).stdout


def test_discovery_ignores_hidden_files_and_rejects_broken_symlinks():
    write_file("case.yaml", ADD_CASE)
    write_file(".pre-commit-config.yaml", "repos: []")
    Path(".#case.yaml").symlink_to("an editor's lock")
    assert run_harness("run", ".").exit_code == 0
    Path("linked.yaml").symlink_to("moved.yaml")
    process = run_harness("run", ".")
    assert (process.exit_code, "cannot read linked.yaml" in process.stderr) == (2, True)
