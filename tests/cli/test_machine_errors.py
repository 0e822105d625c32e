"""A failure of the machine is an error with status 2, or 125 for git, and never a verdict."""

import json
from pathlib import Path

import pytest

from tests.support.commands import ADD_CASE, run_harness, write_file

pytestmark = pytest.mark.usefixtures("workdir")

FAILING_PASS = """\
import errno
from harness.passes import Pass

class Fail(Pass):
    name = "fail"

    def run(self, module):
        raise {error}
"""
LOOP_IR = """\
define amdgpu_kernel void @count(ptr addrspace(1) %out, i32 %limit) {
entry:
  br label %loop
loop:
  %index = phi i32 [ 0, %entry ], [ %next, %loop ]
  %next = add i32 %index, 1
  %done = icmp eq i32 %next, 100000
  br i1 %done, label %exit, label %loop
exit:
  ret void
}
"""
ERRORS = {
    "MemoryError()": "out of memory",
    "OSError(errno.ENOSPC, 'No space left on device')": "No space left on device",
    "OSError(errno.EMFILE, 'Too many open files')": "Too many open files",
}


@pytest.mark.parametrize("error", ERRORS)
def test_exhausted_resource_is_an_error_in_every_command(error):
    write_file("fail.py", FAILING_PASS.format(error=error))
    write_file("case.yaml", ADD_CASE, "passes: [fail.py]\n")
    for command in (["run", "case.yaml"], ["lower", "add.ll", "--passes", "fail.py"], ["bisect", "case.yaml"]):
        result = run_harness(*command)
        assert result.exit_code == 2
        assert ERRORS[error] in result.stderr
    assert run_harness("bisect", "case.yaml", "--git-bisect").exit_code == 125


def test_machine_error_ends_one_variant_and_no_baseline_excuses_it():
    write_file("fail.py", FAILING_PASS.format(error="MemoryError()"))
    write_file("case.yaml", ADD_CASE, "matrix: {passes: [[fail.py], []]}\n")
    assert run_harness("run", "case.yaml", "--json", "last.json").exit_code == 2
    results = json.loads(Path("last.json").read_text())["results"]
    assert [(result["status"], result["machine_error"]) for result in results] == [("error", True), ("passed", False)]
    assert run_harness("run", "case.yaml", "--baseline", "last.json").exit_code == 2


@pytest.mark.parametrize(
    ("limit", "outcome"), [(["--budget", "2"], "timeout"), (["--compile-timeout", "1e-6"], "compiler-timeout")]
)
def test_exceeded_limit_marks_no_commit_bad_unless_it_is_named(limit, outcome, tmp_path):
    # A unique name keeps the compile out of the cache.
    write_file("add.ll", LOOP_IR.replace("@count", f"@count_{tmp_path.stat().st_mtime_ns}"))
    write_file("case.yaml", ADD_CASE)
    assert run_harness("bisect", "case.yaml", "--git-bisect", *limit).exit_code == 125
    assert run_harness("bisect", "case.yaml", "--git-bisect", *limit, "--bad", outcome).exit_code == 1
