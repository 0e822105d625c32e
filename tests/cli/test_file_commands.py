"""`launch`, `inspect` and `lower`."""

import json

import pytest

from harness.compiler.build import Build
from harness.core.options import CompileOptions
from harness.core.paths import CASES
from tests.support.commands import ABORTING_IR, ADD_IR, INVALID_IR, run_harness, run_python, write_file
from tests.support.llvm import needs_llvm22, run_tool

pytestmark = pytest.mark.usefixtures("workdir")

DYNAMIC = CASES / "compiler-bugs" / "dynamic_alloca_pointer.ll"
ADD = ["--groups", "1", "--arg", "i32[4]", "--arg", "i32=10"]


def launch_add_kernel(file, *options, threads=4):
    result = run_harness("launch", file, *ADD, "--threads", threads, "--json", *options)
    return result.exit_code, json.loads(result.stdout)


def inspect_functions(file, *options):
    return json.loads(run_harness("inspect", file, "--json", *options).stdout)["functions"]


def test_launch_reports_the_final_arguments():
    status, report = launch_add_kernel("add.ll", "-O2")
    assert (status, report["outcome"], report["fault"]) == (0, "ok", None)
    assert report["args"] == [[10, 11, 12, 13], 10]
    assert 0 < report["instructions"] < launch_add_kernel("add.ll", "-O0")[1]["instructions"]
    assert report["seconds"]["simulate"] > 0
    assert "i32[4] = [10 11 12 13]" in run_harness("launch", "add.ll", *ADD, "--threads", 4).stdout


def test_launch_locates_a_fault():
    status, report = launch_add_kernel("add.ll", threads=5)
    fault = report["fault"]
    assert (status, report["outcome"]) == (1, "memory-fault")
    assert (fault["function"], fault["group"], fault["wave"], fault["lane"]) == ("add", 0, 0, 4)
    assert fault["instruction"].startswith("global_store_dword")
    assert fault["address"] % 64 == 16


@pytest.mark.parametrize(("text", "outcome"), [(INVALID_IR, "invalid-ir"), (ABORTING_IR, "compiler-crash")])
def test_a_compiler_failure_is_an_outcome(text, outcome):
    status, report = launch_add_kernel(write_file("bad.ll", text))
    assert (status, report["outcome"]) == (1, outcome)
    result = run_harness("inspect", "bad.ll")
    assert (result.exit_code, result.stderr.partition(":")[0]) == (1, outcome)


def test_launch_writes_non_finite_floats_as_json_strings():
    write_file("idle.ll", "define amdgpu_kernel void @k(ptr addrspace(1) %p) {\n  ret void\n}\n")
    result = run_harness("launch", "idle.ll", "--groups", 1, "--threads", 1, "--arg", "f32[3]=1.5,nan,-inf", "--json")
    assert json.loads(result.stdout)["args"] == [[1.5, "nan", "-inf"]]


def test_launch_accepts_code_object_and_rejects_compile_options(workdir):
    (workdir / "add.o").write_bytes(Build(ADD_IR.encode(), CompileOptions()).code)
    assert launch_add_kernel("add.o")[1]["args"][0] == [10, 11, 12, 13]
    rejection = run_harness("launch", "add.o", *ADD, "--threads", 4, "-O2")
    assert rejection.exit_code == 2
    assert "already compiled" in rejection.stderr


@needs_llvm22
def test_launch_accepts_bitcode_and_a_linked_code_object():
    run_tool("llvm-as", "add.ll", "-o", "add.bc")
    run_tool("llc", "-mcpu=gfx90a", "-filetype=obj", "add.bc", "-o", "add.o")
    run_tool("ld.lld", "-shared", "add.o", "-o", "add.hsaco")
    for file in ("add.bc", "add.hsaco"):
        assert launch_add_kernel(file)[1]["args"][0] == [10, 11, 12, 13]
        assert inspect_functions(file)["add"]["has_dyn_sized_stack"] is False
    # An object from llc says nothing about a local function.
    assert inspect_functions("add.o")["plus"]["has_dyn_sized_stack"] is None


def test_inspect_names_the_alloca_that_makes_the_stack_dynamic():
    kernel = inspect_functions(DYNAMIC)["k"]
    assert kernel["has_dyn_sized_stack"] is True
    assert "%slot" in kernel["reason"]
    assert "%slot" in run_harness("inspect", DYNAMIC).stdout
    assert inspect_functions(DYNAMIC, "--passes", "hoist-allocas")["k"]["has_dyn_sized_stack"] is False


def test_inspect_accepts_assembly():
    write_file("k.s", Build(DYNAMIC.read_bytes(), CompileOptions()).assembly)
    assert inspect_functions("k.s")["k"]["has_dyn_sized_stack"] is True


def test_lower_prints_ir_that_no_longer_needs_the_pass():
    output_ir = run_harness("lower", DYNAMIC, "--passes", "hoist-allocas").stdout
    assert output_ir.index("%slot = alloca") < output_ir.index("body:")
    assert inspect_functions(write_file("lowered.ll", output_ir))["k"]["has_dyn_sized_stack"] is False


def test_help_loads_no_slow_library():
    imports = run_python("-X", "importtime", "-m", "harness", "--help").stderr
    module_names = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "click" in module_names
    assert not module_names & {"numpy", "pytest", "llvmlite", "pydantic", "yaml", "rich", "jinja2"}
