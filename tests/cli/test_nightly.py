import json
from pathlib import Path

import pytest

from tests.support.commands import ADD_CASE, run_harness, write_file

pytestmark = pytest.mark.usefixtures("workdir")


@pytest.mark.parametrize(
    ("arguments", "cases"),
    [
        (["."], ["quick"]),
        ([".", "--nightly"], ["quick", "slow"]),
        (["slow.yaml"], ["slow"]),
        ([".", "slow.yaml"], ["quick", "slow"]),
    ],
)
def test_nightly_case_runs_only_when_named_or_with_nightly_option(arguments, cases):
    write_file("quick.yaml", ADD_CASE)
    write_file("slow.yaml", ADD_CASE, "nightly: true\n")
    assert run_harness("run", *arguments, "--json", "out.json").exit_code == 0
    assert sorted(entry["case"] for entry in json.loads(Path("out.json").read_text())["results"]) == cases


def test_directory_with_only_nightly_cases_is_error_that_names_the_option():
    write_file("slow.yaml", ADD_CASE, "nightly: true\n")
    result = run_harness("run", ".")
    assert result.exit_code == 2
    assert "--nightly" in result.output
