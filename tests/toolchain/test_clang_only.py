"""A toolchain that has `clang` but neither `opt` nor `llc`."""

import re
from dataclasses import replace

import pytest

from harness.compiler.build import Build
from harness.compiler.pass_manager import find_skip_reason
from harness.compiler.toolchain import find_toolchain
from harness.core.options import CompileOptions
from harness.core.results import FaultError, Outcome
from harness.errors import InputError
from harness.workloads.reduction.workload import TemplateWorkload
from tests.support.commands import ABORTING_IR, ADD_CASE, ADD_IR, INVALID_IR, run_harness, write_file
from tests.support.llvm import CLANG23, LLVM22, needs_clang23, needs_llvm22, run_tool

pytestmark = [needs_clang23, needs_llvm22]


def make_build(source=ADD_IR, **options):
    return Build(source.encode() if isinstance(source, str) else source, CompileOptions(toolchain=CLANG23, **options))


@pytest.mark.parametrize(("opt", "target"), [(0, "gfx90a"), (1, "gfx942"), (3, "gfx1100-wave64")])
def test_assembly_equals_that_of_opt_and_llc(opt, target, tmp_path):
    (tmp_path / "clang").symlink_to(LLVM22 / "clang")
    options = CompileOptions(opt, target=target, toolchain=LLVM22)
    ir = TemplateWorkload("reduction.ll.j2", {"iterations": 100}).instantiate(options).data
    builds = Build(ir, replace(options, toolchain=tmp_path)), Build(ir, options)
    # Comments name IR blocks, whose numeric suffixes depend on the order in which the runtime is linked.
    actual, expected = (re.sub(r";.*", "", build.assembly) for build in builds)
    assert actual == expected


@pytest.mark.parametrize(
    ("ir", "outcome", "message"),
    [
        (INVALID_IR, Outcome.INVALID_IR, "line 2, column"),
        ("define void @f() {\n %a = add i32 %a, 1\n ret void\n}", Outcome.INVALID_IR, "Only PHI nodes"),
        (ABORTING_IR, Outcome.COMPILER_CRASH, "(?s)clang .* in the backend.*(Cannot select|intrinsic)"),
    ],
    ids=["syntax", "verifier", "crash"],
)
def test_compile_failure_maps_to_its_outcome(ir, outcome, message, monkeypatch):
    monkeypatch.setenv("LLVM_DISABLE_SYMBOLIZATION", "1")
    with pytest.raises(FaultError, match=message) as failure:
        _ = make_build(ir).code
    assert failure.value.fault.outcome is outcome


def test_default_alignment_comes_from_the_amdgpu_layout():
    ir = 'target datalayout = "e-i64:32"\ndefine i64 @f(ptr %p) {\n %v = load i64, ptr %p\n ret i64 %v\n}'
    assert "load i64, ptr %p, align 8" in make_build(ir).lowered.ir


def test_host_bitcode_is_rejected():
    bitcode = run_tool("llvm-as", input=ADD_IR.replace("amdgcn-amd-amdhsa", "x86_64-pc-linux-gnu"))
    with pytest.raises(InputError, match="is for x86_64"):
        _ = make_build(bitcode).code


def test_llvm_args_are_checked_and_applied():
    with pytest.raises(InputError, match="no option '-global-isle'; did you mean -global-isel"):
        make_build(llvm_args=("-global-isle",))
    build = make_build(opt=2, llvm_args=("-opt-bisect-limit=1",))
    assert build.code
    assert "NOT running pass (2)" in build.messages["optimize"]
    assert "NOT running pass (2)" in build.messages["codegen"]


def test_an_llvm_pass_is_a_skip_reason_and_an_error():
    toolchain = find_toolchain(CLANG23)
    assert find_skip_reason(["hoist-allocas"], toolchain) is None
    assert "'sroa' is not a harness pass" in find_skip_reason(["hoist-allocas", "sroa"], toolchain)
    assert find_skip_reason(["sroa"], find_toolchain(LLVM22)) is None
    with pytest.raises(InputError, match="has no opt"):
        _ = make_build(passes=("sroa",)).lowered


@pytest.mark.usefixtures("workdir")
@pytest.mark.parametrize("passes", ["hoist-alloca", "sroa,hoist_allocas<x=1>"])
def test_misspelt_harness_pass_is_rejected(passes):
    assert find_skip_reason(passes.split(","), find_toolchain(CLANG23)) is None
    result = run_harness(
        "run", write_file("case.yaml", ADD_CASE, f"passes: [{passes}]\n"), "-j1", "--toolchain", CLANG23
    )
    assert result.exit_code == 2
    assert "Did you mean 'hoist-allocas'?" in result.stderr


def test_llvm_pass_names_are_not_mistaken_for_harness_passes():
    names = re.findall(r"(?m)^  ([\w-]+)", run_tool("opt", "--print-passes").decode())
    assert "lower-atomic" in names
    toolchain = find_toolchain(CLANG23)
    assert [name for name in names if not find_skip_reason([name], toolchain)] == []


def test_doctor_checks_the_front_end_and_notes_an_untested_version(monkeypatch):
    monkeypatch.setattr("harness.cli.doctor_checks.TARGETS", ["gfx90a"])
    monkeypatch.setattr("harness.cli.doctor_checks.NEWEST_TESTED_MAJOR", 22)
    result = run_harness("doctor", "--toolchain", CLANG23)
    assert result.exit_code == 0, result.output
    assert "clang gives the expected sum, 499500" in result.output
    assert "LLVM 23 is newer than 22" in result.output
    assert "has no opt" in result.output
