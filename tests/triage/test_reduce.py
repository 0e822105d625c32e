"""`harness reduce` preserves the failure and a passing control, and leaves no temporary files."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from harness.core.cache import ENGINE_NAMESPACE, get_cache_directory
from harness.core.paths import CASES
from harness.sim import prepare_engines
from tests.support.commands import ABORTING_IR, ADD_CASE, ADD_IR, run_harness, write_file
from tests.support.llvm import LLVM22, needs_llvm22
from tests.support.processes import restore_sigint

HEADLINE = CASES / "reduction/headline.yaml", "-O0", "--passes=none", "--set=iterations=65"
BUGS = CASES / "compiler-bugs"

SUBTRACTING_PASS = """\
from dataclasses import dataclass

from harness.ir import Instruction
from harness.passes import Pass


@dataclass(frozen=True)
class Subtract(Pass):
    name = "subtract"

    def run(self, module):
        for function in module.definitions:
            for block in function.blocks:
                texts = [instruction.text.replace("= add", "= sub") for instruction in block.instructions]
                block.instructions = list(map(Instruction, texts))
"""


pytestmark = pytest.mark.usefixtures("workdir")


def run_reduce(*arguments):
    process = run_harness("reduce", *arguments, "-o", "out")
    assert process.exit_code == 0, process.output
    return process.output


def run_reproducer(*options):
    run_harness("run", "out/case.yaml", "--json", "run.json", *options)
    return json.loads(Path("run.json").read_text())["results"][0]


def read_reduced_ir():
    return Path("out/repro.ll").read_text()


def test_headline_case_reduces_to_at_most_30_lines():
    assert "iterations=1" in run_reduce(*HEADLINE, "-j1")
    assert len(read_reduced_ir().splitlines()) <= 30
    failure = run_reproducer()
    assert (failure["status"], failure["outcome"]) == ("failed", "memory-fault")
    assert (failure["fault"]["space"], failure["fault"]["access"]) == ("private", "store")
    assert run_reproducer("--passes=hoist-allocas")["status"] == "passed"


def test_wrong_result_uses_control_values_and_temporary_cache(tmp_path, monkeypatch):
    prepare_engines(["all"])
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache" / ENGINE_NAMESPACE).symlink_to(get_cache_directory() / ENGINE_NAMESPACE)
    monkeypatch.setenv("HARNESS_CACHE_DIR", str(tmp_path / "cache"))
    test_count = int(re.search(r"in (\d+) tests", run_reduce(BUGS / "select_stack_slot.yaml", "-O2", "-j2"))[1])
    assert 0 < len(list(tmp_path.glob("cache/codegen/*.harness"))) < test_count / 3
    assert (run_reproducer()["outcome"], run_reproducer("-O0")["outcome"]) == ("wrong-result", "ok")
    assert "select i1" in read_reduced_ir() and not re.search("undef|poison|null", read_reduced_ir())


def test_pass_list_reduces_to_faulty_pass_and_its_file_is_copied():
    write_file("input/add.ll", ADD_IR)
    write_file("input/subtract.py", SUBTRACTING_PASS)
    passes = "passes: [hoist-allocas, subtract.py, dce]\n"
    run_reduce(write_file("input/a.yaml", ADD_CASE, "result: {0: [10, 11, 12, 13]}\n", passes))
    shutil.rmtree("input")
    case = yaml.safe_load(Path("out/case.yaml").read_text())
    assert (case["passes"], case["launch"]["threads"]) == (["subtract.py"], 1)
    assert (run_reproducer()["outcome"], run_reproducer("--passes=none")["outcome"]) == ("wrong-result", "ok")
    assert not Path("out/test.ll").exists()


def test_crash_message_is_preserved_when_input_has_two_crashes():
    two_crashes = ABORTING_IR.replace(
        "  ret",
        "  %w = call i32 @llvm.nvvm.read.ptx.sreg.ntid.y()\n  store volatile i32 %w, ptr addrspace(1) %out\n  ret",
    )
    write_file("add.ll", two_crashes, "declare i32 @llvm.nvvm.read.ptx.sreg.ntid.y()\n")
    case = write_file("a.yaml", ADD_CASE)
    (intrinsic,) = set(re.findall(r"Cannot select: intrinsic %(\S+)", run_harness("run", case).output))
    run_reduce(case)
    assert intrinsic in run_reproducer()["fault"]["message"]
    assert read_reduced_ir().count("call ") == 1


def test_semantics_are_preserved_without_control():
    assert "No control was found" in run_reduce(BUGS / "half_product_sign.yaml", "-O2")
    assert yaml.safe_load(Path("out/case.yaml").read_text())["result"] == {0: [0x8000]}
    assert "fmul float %a, %b" in read_reduced_ir() and run_reproducer()["outcome"] == "wrong-result"


@needs_llvm22
def test_llvm_reduce_of_toolchain_is_run():
    options = "-O2", "--no-middle-end", "--toolchain", LLVM22, "--control", "opt=0"
    assert "llvm-reduce also ran." in run_reduce(BUGS / "wave_sum_constant.yaml", *options)
    assert (run_reproducer()["outcome"], run_reproducer("-O0")["outcome"]) == ("wrong-result", "ok")


def test_sigint_writes_smallest_candidate_and_removes_temporary_files(tmp_path):
    temporary_directory = tmp_path / "scratch"
    temporary_directory.mkdir()
    command = [sys.executable, "-m", "harness", "reduce", *HEADLINE, "-o", "out"]
    environment = os.environ | {"TMPDIR": str(temporary_directory)}
    options = {"env": environment, "process_group": 0, "preexec_fn": restore_sigint}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options) as process:
        assert next(line for line in process.stderr if "lines after" in line).split()[3:5] == ["1", "test:"]
        os.killpg(process.pid, signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 1
    assert "interrupted" in Path("out/report.md").read_text()
    assert run_reproducer()["outcome"] == "memory-fault"
    assert not list(temporary_directory.iterdir())


def test_worker_death_writes_smallest_candidate():
    command = [sys.executable, "-m", "harness", "reduce", *HEADLINE, "-j1", "-o", "out"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert any("lines after" in line for line in process.stderr)
        for child in Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split():
            os.kill(int(child), signal.SIGKILL)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 1
    assert "A worker died" in Path("out/report.md").read_text()
    assert run_reproducer()["outcome"] == "memory-fault"


def test_failing_variant_is_preferred_to_expected_fault():
    rule = "expect: {when: {threads: 5}, outcome: memory-fault}"
    case = write_file("a.yaml", ADD_CASE, "result: {0: [0, 0, 0, 0]}\nmatrix: {threads: [5, 4]}\n", rule)
    assert "the first that fails: threads=4" in run_reduce(case, "-j1")
    assert run_reproducer()["outcome"] == "wrong-result"


@pytest.mark.parametrize(
    ("options", "error_message"),
    [
        (["-O0"], "the outcome is ok"),
        (["-O2", "--control", "opt=3"], "the control must run without a fault"),
        (["-O2", "--control", "otp=0"], "--control: unknown key 'otp'"),
        (["-O2", "--control", "opt"], "--control: expected KEY=VALUE"),
        (["-O2", "--control", "opt=0", "--control", "opt=1"], "--control: 'opt' is set twice"),
        (["-O2"], "case.yaml is not an unmodified reproducer file"),
    ],
)
def test_invalid_input_is_rejected_before_output_is_written(options, error_message):
    user_file = write_file("out/case.yaml", "user data")
    process = run_harness("reduce", BUGS / "select_stack_slot.yaml", *options, "-o", "out")
    assert process.exit_code == 2 and error_message in process.output
    assert list(user_file.parent.iterdir()) == [user_file] and user_file.read_text() == "user data"
