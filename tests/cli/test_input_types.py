"""No input is misread: file types, letter case, symlinks, a module's own target, and reports named like inputs."""

import gzip
import json
import shutil
import sys
from pathlib import Path

import pytest

from harness.compiler.build import Build
from harness.core.options import CompileOptions
from tests.support.commands import ADD_CASE, ADD_IR, INVALID_IR, run_harness, run_python, write_file

pytestmark = pytest.mark.usefixtures("workdir")

INPUTS = Path(__file__).parents[1] / "inputs/verdicts"
LAUNCH = ["--groups", "1", "--threads", "4", "--arg", "i32[4]", "--arg", "i32=10"]
ADD_RESULT = "result: {0: [10, 11, 12, 13]}\n"
WAVE_SIZE_CASE = """\
source: target_cpu_attribute.ll
opt: 2
launch: {groups: 1, threads: 4, args: ["i32[1]"]}
"""
WRONG_FILES = {
    "prog.c": (b"int main(void) { return 0; }\n", "is C, C++ or Fortran source"),
    "PROG.F90": (b"end\n", "is C, C++ or Fortran source"),
    "misnamed.ll": (b"#include <stdio.h>\n", "is C, C++ or Fortran source"),
    "kernel.hip": (b"__global__ void k() {}\n", "is HIP, CUDA or OpenCL source"),
    "llc_output.ll": (b'\t.amdgcn_target "amdgcn-amd-amdhsa--gfx90a"\n', "is assembly"),
    "stage.mir": (b"--- |\n  define void @f() { ret void }\n...\n", "is machine IR"),
    "case.yaml": (ADD_CASE.encode(), "is a YAML case file"),
    "results.json": (b'{"format": 1}', "is a JSON file"),
    "add.ll.gz": (gzip.compress(ADD_IR.encode()), "is an archive or a compressed file"),
    "bundle.co": (b"__CLANG_OFFLOAD_BUNDLE__\0", "is an offload bundle"),
    "a.out": (Path(sys.executable).read_bytes()[:4096], "is a host executable or object"),
    "empty.ll": (b"\n", "is empty"),
}


@pytest.mark.parametrize("name", WRONG_FILES)
def test_wrong_file_type_is_usage_error_that_names_the_type(name):
    data, message = WRONG_FILES[name]
    Path(name).write_bytes(data)
    for command in (["launch", name, *LAUNCH], ["lower", name]):
        result = run_harness(*command)
        assert result.exit_code == 2
        assert f"{name} {message}" in result.stderr


def test_wrong_file_type_as_source_names_the_line_of_the_case():
    write_file("k.s", ".globl k\n")
    result = run_harness("run", write_file("case.yaml", ADD_CASE.replace("add.ll", "k.s")))
    assert result.exit_code == 2
    assert "case.yaml:1: k.s is assembly" in result.stderr


@pytest.mark.parametrize("name", ["ADD.LL", "add.s", "add.txt", "add"])
def test_ir_is_recognized_under_any_name(name):
    write_file(name, ADD_IR)
    assert json.loads(run_harness("launch", name, *LAUNCH, "--json").stdout)["args"][0] == [10, 11, 12, 13]


def test_malformed_ir_remains_invalid_ir():
    assert run_harness("launch", write_file("bad.ll", INVALID_IR), *LAUNCH).stdout.startswith("invalid-ir")


def test_pytest_collects_uppercase_extensions():
    write_file("ADD.LL", ADD_IR)
    write_file("ADD.YAML", ADD_CASE.replace("add.ll", "ADD.LL"), ADD_RESULT)
    assert "1 passed" in run_python("-m", "pytest", "-p", "harness.plugin", "-p", "no:hypothesispytest").stdout


def test_symlinked_case_finds_the_files_beside_its_target():
    write_file("real$HOME/kernel.ll", ADD_IR)
    target = write_file("real$HOME/case.yaml", ADD_CASE.replace("add.ll", "kernel.ll"), ADD_RESULT)
    Path("suite").mkdir()
    Path("suite/link.yaml").symlink_to(target)
    assert run_harness("run", "suite").stdout.splitlines()[-1].startswith("1 passed")
    assert run_harness("list", "suite", "--variants").stdout == "suite/link\n"

    write_file("suite/kernel.ll", ADD_IR.replace("= add i32", "= sub i32"))
    assert "wrong-result" in run_harness("run", "suite").stdout


@pytest.mark.parametrize("option", ["--json", "--html", "--junit", "--markdown"])
@pytest.mark.parametrize("name", ["add.ll", "input.dat", "link.txt", "header.h"])
def test_report_never_overwrites_an_input(option, name):
    Path("input.dat").write_bytes(bytes(16))
    Path("link.txt").symlink_to("add.ll")
    write_file("header.h", "#define N 4\n")
    write_file("case.yaml", ADD_CASE.replace("i32[4]", "i32[4]=@input.dat"))
    contents = Path(name).read_bytes()
    result = run_harness("run", "case.yaml", option, name)
    assert result.exit_code == 2
    assert f"{option} would overwrite the input file {name}" in result.stderr
    assert Path(name).read_bytes() == contents


@pytest.mark.parametrize(("options", "wave_size"), [([], 32), (["--target", "gfx90a"], 64)])
def test_module_target_applies_unless_target_is_specified(options, wave_size):
    module = shutil.copy(INPUTS / "target_cpu_attribute.ll", ".")
    result = run_harness("launch", module, "-O2", "--groups", 1, "--threads", 4, "--arg", "i32[1]", "--json", *options)
    assert json.loads(result.stdout)["args"] == [[wave_size]]

    write_file("case.yaml", WAVE_SIZE_CASE, f"result: {{0: [{wave_size}]}}\n")
    assert run_harness("run", "case.yaml", *options).exit_code == 0


def test_rule_sees_the_module_target():
    shutil.copy(INPUTS / "target_cpu_attribute.ll", ".")
    write_file(
        "case.yaml", WAVE_SIZE_CASE, "result: {0: [64]}\nexpect: {when: {target: gfx1100}, outcome: wrong-result}"
    )
    assert run_harness("run", "case.yaml").exit_code == 0


def test_reproducer_keeps_a_target_that_overrides_the_module_target():
    shutil.copy(INPUTS / "target_cpu_attribute.ll", ".")
    write_file("case.yaml", WAVE_SIZE_CASE, "result: {0: [32]}\n")
    assert run_harness("run", "case.yaml", "--target", "gfx90a", "--repro", "repro").exit_code == 1
    assert "is 64, expected 32" in run_harness("run", "repro").stdout


def test_explicit_default_target_is_rejected_for_another_targets_code_object():
    Path("add.o").write_bytes(Build(ADD_IR.encode(), CompileOptions(target="gfx942")).code)
    assert run_harness("launch", "add.o", *LAUNCH).exit_code == 0
    assert "is for gfx942, but target is gfx90a" in run_harness("launch", "add.o", *LAUNCH, "--target", "gfx90a").stderr
