"""`harness bisect --git-bisect`, alone and under a real `git bisect run`."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness.core.paths import CASES
from tests.support.commands import ADD_CASE, ADD_IR, run_harness, write_file

SWAP_PASS = """\
# Revision {revision}
from harness.ir import Instruction
from harness.passes import Pass

class Swap(Pass):
    name = "swap"

    def run(self, module):
        block = module.definitions[1].blocks[0]
        block.instructions[0] = Instruction({text}, module.types)
"""
CORRECT, WRONG, UNBUILDABLE = '"%s = add i32 %b, %a"', '"%s = sub i32 %b, %a"', '"%s = add'


@pytest.fixture
def case(tmp_path):
    write_file(tmp_path / "add.ll", ADD_IR)
    return write_file(tmp_path / "add.yaml", ADD_CASE, "result: {0: [10, 11, 12, 13]}\npasses: [swap.py]\n")


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_git_bisect_run_finds_the_commit_that_broke_a_pass(case, tmp_path):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environment |= {"GIT_CONFIG_GLOBAL": os.devnull, "PYTHONPATH": str(Path(__file__).parents[2])}

    def run_git(*args):
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", *args]
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True).stdout

    run_git("init")
    # The unbuildable commit is in the middle, which git tests first.
    for revision, text in enumerate([CORRECT, CORRECT, CORRECT, UNBUILDABLE, CORRECT, WRONG, WRONG]):
        write_file(tmp_path / "swap.py", SWAP_PASS.format(revision=revision, text=text))
        run_git("add", ".")
        run_git("commit", "-m", f"revision {revision}")
    run_git("bisect", "start", "HEAD", "HEAD~6")
    output = run_git("bisect", "run", sys.executable, "-m", "harness", "bisect", case.name, "--git-bisect")
    assert "skip: " in output
    assert run_git("log", "-1", "--format=%s", "refs/bisect/bad") == "revision 5\n"
    assert "is the first bad commit" in output


@pytest.mark.parametrize(
    ("text", "options", "status"),
    [
        (CORRECT, [], 0),
        (WRONG, [], 1),
        (UNBUILDABLE, [], 125),
        ("1 / 0", [], 1),
        ("1 / 0", ["--bad", "wrong-result"], 125),
        (WRONG, ["--bad", "wrong-result"], 1),
        (WRONG, ["--on", "has_dyn_sized_stack"], 0),
        (CORRECT, ["--toolchain", "/no/such/bin"], 125),
        (CORRECT, ["--no-such-option"], 128),
    ],
)
def test_exit_status_classifies_commit(case, tmp_path, text, options, status):
    write_file(tmp_path / "swap.py", SWAP_PASS.format(revision=0, text=text))
    process = run_harness("bisect", case, "--git-bisect", *options)
    assert process.exit_code == status, process.output


@pytest.mark.parametrize(("opt", "status"), [(0, 0), (2, 1)])
def test_known_bug_is_bad_only_if_it_reproduces(opt, status):
    case = CASES / "compiler-bugs/select_stack_slot.yaml"
    assert run_harness("bisect", case, "-O", opt, "--git-bisect").exit_code == status
