"""Compiling with Debian's LLVM 19 and 22."""

import json
import shlex
import signal
from pathlib import Path

import pytest

from harness.compiler.build import Build
from harness.compiler.toolchain import find_toolchain
from harness.compiler.toolchain.interface import DirectiveError, create_crash_fault
from harness.core.options import BUNDLED_LLVM_MAJOR, CompileOptions
from harness.core.paths import CASES
from harness.core.results import FaultError, Outcome
from harness.errors import InputError
from tests.support.commands import ABORTING_IR, ADD_CASE, ADD_IR, INVALID_IR, run_harness, write_file
from tests.support.llvm import LLVM19, LLVM22, needs_llvm19, needs_llvm22, run_tool

pytestmark = [needs_llvm19, needs_llvm22, pytest.mark.usefixtures("workdir")]
parametrize_versions = pytest.mark.parametrize("llvm", [LLVM19, LLVM22], ids=["19", "22"])


def make_build(source=ADD_IR, llvm=LLVM22, **options):
    return Build(source.encode() if isinstance(source, str) else source, CompileOptions(toolchain=llvm, **options))


def run_cases(*args):
    process = run_harness("run", *args, "-j1", "--json", "out.json")
    assert process.exit_code == 0, process.output
    return json.loads(Path("out.json").read_text())["results"]


def test_the_default_version_is_the_bundled_one():
    assert find_toolchain().version[0] == BUNDLED_LLVM_MAJOR


@pytest.mark.parametrize(
    ("llvm", "fixed", "broken"),
    [
        (LLVM19, {"select_stack_slot"}, {"dynamic_alloca_base", "stack_pointer_leak", "dynamic_alloca_pointer"}),
        (LLVM22, {"dynamic_alloca_base", "stack_pointer_leak"}, {"select_stack_slot", "wave_sum_constant"}),
    ],
    ids=["19", "22"],
)
def test_known_compiler_bugs_reproduce_only_on_affected_versions(llvm, fixed, broken):
    results = run_cases(CASES / "compiler-bugs", CASES / "uniform-loads/false_uniform.yaml", "--toolchain", llvm)
    failing = {result["case"].partition("/")[2] for result in results if result["outcome"] != "ok"}
    assert broken <= failing
    assert not fixed & failing


@pytest.mark.parametrize(("llvm", "optimised"), [(LLVM19, "memory-fault"), (LLVM22, "ok")], ids=["19", "22"])
def test_headline_bug_reproduces_with_each_version(llvm, optimised):
    results = run_cases(CASES / "reduction/headline.yaml", "--set", "iterations=100", "--toolchain", llvm)
    assert [result["outcome"] for result in results] == ["memory-fault", "ok", optimised, "ok"]


@pytest.mark.parametrize(("llvm", "outcome"), [(LLVM19, "hazard"), (LLVM22, "ok")], ids=["19", "22"])
def test_missing_wait_state_after_sdwa_reproduces_only_on_19(llvm, outcome):
    case = CASES / "compiler-bugs/sdwa_high_word_then_add.yaml"
    assert [result["outcome"] for result in run_cases(case, "--target=gfx942", "--toolchain", llvm)] == [outcome]


def test_lowered_regions_and_random_programs_run_on_19():
    assert {
        result["outcome"] for result in run_cases(CASES / "lower-parallel/if_false.yaml", "--toolchain", LLVM19)
    } == {"ok"}
    assert "3 agreed" in run_harness("fuzz", "--count=3", "-O0", "-j1", "--toolchain", LLVM19).stdout


def test_an_axis_is_relative_to_its_case_and_each_variant_reruns(workdir):
    (workdir / "old").symlink_to(LLVM19)
    write_file("cases/version.ll.j2", ADD_IR.replace("i32 %n)\n", "i32 {{ llvm_major }})\n"))
    write_file(
        "cases/case.yaml",
        """
        template: version.ll.j2
        launch: {groups: 1, threads: 1, args: ["i32[1]", "i32=0"]}
        result: {0: [22]}
        matrix: {toolchain: [bundled, ../old]}
        expect: [{when: {llvm: 19}, outcome: wrong-result}]
        """,
    )
    results = run_cases("cases")
    assert [(result["id"], result["outcome"]) for result in results] == [
        ("cases/case[toolchain=bundled]", "ok"),
        ("cases/case[toolchain=../old]", "wrong-result"),
    ]
    for result in results:
        assert [rerun["id"] for rerun in run_cases(*shlex.split(result["rerun"])[2:])] == [result["id"]]
    assert [result["id"] for result in run_cases("cases", "--toolchain", "old")] == [results[1]["id"]]


def test_toolchain_option_overrides_the_case_and_determines_the_valid_passes():
    write_file("case.yaml", ADD_CASE, "toolchain: gone\npasses: [licm]\n")
    assert "case.yaml:3: the toolchain" in run_harness("run", "case.yaml").stderr
    assert "case.yaml:4: unknown pass 'licm'" in run_harness("run", "case.yaml", "--toolchain", "bundled").stderr
    assert [result["outcome"] for result in run_cases("case.yaml", "--toolchain", LLVM22)] == ["ok"]


def test_template_receives_the_toolchain_as_a_string():
    write_file("custom.ll.j2", ADD_IR, "{% if toolchain is not string %}broken{% endif %}")
    write_file("case.yaml", ADD_CASE.replace("source: add.ll", "template: custom.ll.j2"))
    assert [result["outcome"] for result in run_cases("case.yaml", "--toolchain", LLVM22)] == ["ok"]


def test_opt_pipeline_is_accepted_as_a_pass():
    passes = "--passes=cgscc(inline),hoist-allocas,function(gvn,instcombine<max-iterations=2>)"
    lowered = run_harness("lower", "add.ll", passes, "--toolchain", LLVM22).stdout
    assert "add i32" in lowered
    assert "@plus" not in lowered


def test_has_dyn_sized_stack_of_a_non_kernel_is_unknown_on_llvm_19():
    def get_has_dyn_sized_stack(llvm):
        return {name: result.has_dyn_sized_stack for name, result in make_build(ir, llvm).metadata.items()}

    ir = (CASES / "compiler-bugs/stack_pointer_leak.ll").read_text().replace("internal ", "")
    assert get_has_dyn_sized_stack(LLVM22) == {"combine": True, "k": True}
    assert get_has_dyn_sized_stack(LLVM19) == {"combine": None, "k": True}


def test_a_processor_that_the_toolchain_lacks_is_unsupported():
    assert make_build(target="gfx950").code
    with pytest.raises(FaultError, match=r"LLVM 19 .* does not support gfx950") as failure:
        _ = make_build(llvm=LLVM19, target="gfx950").code
    assert failure.value.fault.outcome is Outcome.UNSUPPORTED


def test_linking_preserves_unused_linkonce_input_functions():
    ir = "define linkonce_odr i32 @local() {\n %n = call i32 @omp_get_team_num()\n ret i32 %n\n}\n"
    linked = make_build(ir + "declare i32 @omp_get_team_num()\n").optimized_ir
    assert "define linkonce_odr i32 @local()" in linked
    assert "declare i32 @omp_get_team_num" not in linked
    assert "harness.keep" not in linked


def test_host_ir_and_bitcode_are_rejected():
    assert make_build(run_tool("llvm-as", input=ADD_IR.partition("\n")[2])).input_functions == ("add", "plus")
    host = ADD_IR.replace("amdgcn-amd-amdhsa", "x86_64-pc-linux-gnu")
    for source in (host, run_tool("llvm-as", input=host)):
        with pytest.raises(InputError, match="is for x86_64"):
            _ = make_build(source).code


@parametrize_versions
@pytest.mark.parametrize(
    ("ir", "outcome", "message"),
    [
        (INVALID_IR, Outcome.INVALID_IR, "line 2, column"),
        ("define void @f() {\n %a = add i32 %a, 1\n ret void\n}", Outcome.INVALID_IR, "Only PHI nodes"),
        (ABORTING_IR, Outcome.COMPILER_CRASH, "(?s)llc died of SIGABRT in the backend.*Cannot select"),
    ],
    ids=["syntax", "verifier", "crash"],
)
def test_compile_failure_maps_to_its_outcome(llvm, ir, outcome, message, monkeypatch):
    monkeypatch.setenv("LLVM_DISABLE_SYMBOLIZATION", "1")
    with pytest.raises(FaultError, match=message) as failure:
        _ = make_build(ir, llvm).code
    assert failure.value.fault.outcome is outcome


def test_option_is_passed_only_to_tools_that_accept_it():
    compiled = make_build(opt=2, llvm_args=("-debug-pass-manager", "-asm-verbose=false"))
    assert "; NumVgprs" in make_build(opt=2).assembly
    assert "; NumVgprs" not in compiled.assembly
    assert "Running pass" in compiled.messages["optimize"]


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("-global-isle", "no option '-global-isle'; did you mean -global-isel"),
        ("-global-isel=maybe", "'maybe' is invalid"),
        ("other.ll", "is not an option"),
        ("-o=elsewhere", "is set by the harness"),
        ("--load-pass-plugin=plugin.so", "would load code"),
    ],
)
def test_invalid_option_raises_input_error(argument, message):
    with pytest.raises(InputError, match=message):
        make_build(llvm_args=(argument,))


@parametrize_versions
def test_toolchain_filecheck_reports_mismatches_and_malformed_directives(llvm):
    check = find_toolchain(llvm).run_filecheck
    assert check("CHECK: v[[#%x,N:]]\nCHECK-NEXT: v[[#%x,N+1]]", "v9\nva\n") is None
    assert check("CHECK: a\nCHECK: c", "a\nb\n").line == 2
    assert check("CHECK-NOT: b", "a\nb\n") == (1, "a match\n  found at: b")
    for malformed in ("CHECK: {{(}}", "CHECK: [[NOWHERE]]"):
        with pytest.raises(DirectiveError) as failure:
            check(f"CHECK: a\n{malformed}", "a\nb\n")
        assert failure.value.line == 2


def test_a_backtrace_that_llvm_printed_twice_is_shown_once():
    frames = "".join(f"#{index} 0x{index:04x} llvm::frame{index}()\n".rjust(26) for index in range(12))
    fault = create_crash_fault("llc", -signal.SIGSEGV, "", f"Stack dump:\n{frames}{frames}error: the link failed")
    assert fault.message == f"llc died of SIGSEGV:\nStack dump:\n{frames}error: the link failed"
