"""The plugin in another project's pytest run."""

import json
import re
from pathlib import Path

import pytest

from tests.support.commands import ADD_CASE, run_harness, run_python, write_file

pytestmark = pytest.mark.usefixtures("workdir")


def run_pytest(*options):
    return run_python("-m", "pytest", "-p", "harness.plugin", "-p", "no:hypothesispytest", "-v", *options)


def test_plugin_runs_cases_with_project_tests_and_ignores_other_yaml():
    write_file("test_own.py", "def test_own():\n    assert 1 + 1 == 2\n")
    write_file("_config.yml", "source: .\ntemplate: page.html.j2\n")
    write_file("chart.yaml", "{{ not: yaml")
    write_file(
        "add.yaml",
        ADD_CASE,
        "matrix: {threads: [4, 5, 6]}\nexpect: {when: {threads: 5}, outcome: memory-fault, bug: link}\n",
    )
    output = run_pytest().stdout
    assert re.findall(r"^(\S+) (PASSED|XFAIL|FAILED|ERROR)", output, re.MULTILINE) == [
        ("add.yaml::threads=4", "PASSED"),
        ("add.yaml::threads=5", "XFAIL"),
        ("add.yaml::threads=6", "FAILED"),
        ("test_own.py::test_own", "PASSED"),
    ]
    assert "add.yaml:4: outcome: expected ok, seen memory-fault" in output


def test_invalid_case_is_a_collection_error():
    write_file("add.yaml", ADD_CASE, "matrix: [\n")
    process = run_pytest()
    assert process.returncode == 2
    assert "add.yaml:4: invalid YAML" in process.stdout


def test_variants_that_share_a_compile_share_a_worker():
    write_file("add.yaml", ADD_CASE, "matrix: {threads: [1, 2, 3, 4], opt: [0, 2]}\n")
    output = run_pytest("-n", "2", "--dist", "loadgroup").stdout
    assignments = re.findall(r"\[(gw\d)\].* PASSED add.yaml::threads=\d,opt=(\d)", output)
    assert len(assignments) == 8
    assert len(set(assignments)) == 2


@pytest.mark.parametrize(
    ("expression", "seeds"),
    [("seed=1", [1]), ("not seed=1", [0, 2]), ("SUITE/ADD and (seed=0 or seed:2])", [0, 2]), ("not yaml", [0, 1, 2])],
)
def test_keyword_expression_selects_the_same_variants_in_pytest_and_in_run(expression, seeds):
    write_file("suite/add.yaml", ADD_CASE.replace("add.ll", "../add.ll"), "matrix: {seed: [0, 1, 2]}\n")
    assert re.findall(r"seed=(\d) PASSED", run_pytest("-k", expression).stdout) == list(map(str, seeds))
    run_harness("run", "suite", "-k", expression, "--json", "out.json")
    results = json.loads(Path("out.json").read_text())["results"]
    assert [result["id"] for result in results] == [f"suite/add[seed={seed}]" for seed in seeds]


def test_run_does_not_import_pytest():
    imports = run_python(
        "-X", "importtime", "-m", "harness", "run", write_file("add.yaml", ADD_CASE), "-k", "add"
    ).stderr
    assert "harness.runner.discovery" in imports
    assert " _pytest" not in imports
