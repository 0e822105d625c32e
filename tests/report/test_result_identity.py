"""Results compare across toolchains and releases, and a run that executes nothing is never a success."""

import json
import shutil
from pathlib import Path

import pytest

from harness.core.paths import CASES
from tests.support.commands import ADD_CASE, run_harness, run_python, write_file
from tests.support.llvm import LLVM19, LLVM22, needs_llvm19, needs_llvm22

pytestmark = pytest.mark.usefixtures("workdir")

STORED_RESULTS = Path(__file__).parents[1] / "inputs/results"
"""Written by version 0.1.0."""
HEADLINE = CASES / "reduction/headline.yaml"
NO_DIFFERENCES = {name: [] for name in ("new_failures", "still_failing", "fixed", "now_skipped", "vanished", "added")}


def read_results(name):
    return json.loads(Path(name).read_text())["results"]


def compare_files(old_file, new_file):
    return json.loads(run_harness("compare", old_file, new_file, "--json").stdout)


def write_skipped_case():
    write_file("prog.c", "int main(void) { return 0; }\n")
    return write_file("skipped.yaml", "source: prog.c\nexpect: {outcome: ok}\n")


@needs_llvm19
@needs_llvm22
def test_id_omits_the_command_line_toolchain_and_rerun_includes_it():
    write_file("case.yaml", ADD_CASE, "matrix: {opt: [0, 2]}")
    for name, toolchain in (("old.json", LLVM19), ("new.json", LLVM22)):
        run_harness("run", "case.yaml", "--toolchain", toolchain, "--json", name)
        assert [result["id"] for result in read_results(name)] == ["case[opt=0]", "case[opt=2]"]
        assert all(str(toolchain) in result["rerun"] for result in read_results(name))
    assert compare_files("old.json", "new.json").items() >= NO_DIFFERENCES.items()
    assert "(was 19." in run_harness("compare", "old.json", "new.json").stdout


@needs_llvm19
@needs_llvm22
def test_id_includes_a_toolchain_from_the_matrix():
    write_file("case.yaml", ADD_CASE, f"matrix: {{toolchain: [bundled, {LLVM22}]}}")
    ids = ["case[toolchain=bundled]", f"case[toolchain={LLVM22}]"]
    assert run_harness("list", "case.yaml", "--variants").stdout.split() == ids
    assert run_harness("list", "case.yaml", "--variants", "--set", f"toolchain={LLVM22}").stdout.split() == ids[1:]
    assert run_harness("list", "case.yaml", "--variants", "--set", f"toolchain={LLVM19}").stdout.split() == ["case"]


def test_stored_results_compare_by_id():
    run_harness("run", HEADLINE, "--json", "now.json")
    assert compare_files(STORED_RESULTS / "bundled.json", "now.json").items() >= NO_DIFFERENCES.items()


@needs_llvm22
def test_stored_results_with_a_toolchain_compare_by_id():
    stored_file = STORED_RESULTS / "toolchain.json"
    assert all("toolchain=" in result["id"] for result in read_results(stored_file))
    run_harness("run", HEADLINE, CASES / "programs/half_reduction.yaml", "--toolchain", LLVM22, "--json", "now.json")
    for old_file, new_file in ((stored_file, "now.json"), ("now.json", stored_file)):
        comparison = compare_files(old_file, new_file)
        assert comparison.items() >= NO_DIFFERENCES.items()
        assert not [change for change in comparison["changes"] if "has_dyn_sized_stack" in change["subject"]]


def test_run_with_only_skips_fails():
    result = run_harness("run", write_skipped_case(), "--json", "out.json")
    assert result.exit_code == 1
    assert "No variant was executed" in result.stdout
    assert run_harness("compare", "out.json", "out.json").exit_code == 1


def test_pytest_session_with_only_skipped_variants_fails():
    write_skipped_case()
    command = ["-m", "pytest", "-p", "harness.plugin", "-p", "no:hypothesispytest"]
    assert run_python(*command).returncode == 1
    write_file("add.yaml", ADD_CASE)
    assert run_python(*command).returncode == 0


@pytest.mark.parametrize("options", [[], ["--baseline", "last.json"]])
def test_run_that_executes_nothing_preserves_previous_results(options):
    assert run_harness("run", write_file("add.yaml", ADD_CASE), "--json", "last.json").exit_code == 0
    shutil.copy("last.json", "copy.json")
    write_file("bad_launch.yaml", ADD_CASE.replace(', "i32=10"', ""))
    for case, exit_code in ((write_skipped_case(), 1), ("bad_launch.yaml", 2)):
        assert run_harness("run", case, "--json", "last.json", *options).exit_code == exit_code
        assert Path("last.json").read_bytes() == Path("copy.json").read_bytes()


def test_shard_with_only_skips_passes_but_the_merge_fails():
    write_skipped_case()
    for index in (1, 2):
        assert run_harness("run", "skipped.yaml", "--shard", f"{index}/2", "--json", f"{index}.json").exit_code == 0
    assert run_harness("merge", "1.json", "2.json").exit_code == 1
