"""`harness bisect` over passes and axes."""

import json

import pytest

from harness.core.cache import get_cache_directory
from harness.core.paths import CASES
from tests.support.commands import ABORTING_IR, ADD_CASE, ADD_IR, run_harness, write_file
from tests.support.llvm import LLVM19, LLVM22, needs_llvm19, needs_llvm22

SELECT_CASE = CASES / "compiler-bugs/select_stack_slot.yaml"
EXPECTED_SUMS = "result: {0: [10, 11, 12, 13]}\n"

REWRITE_PASS = """\
from dataclasses import dataclass
from harness.ir import Instruction
from harness.passes import Pass

@dataclass(frozen=True)
class Rewrite(Pass):
    name = "rewrite"
    old: str = "add"
    new: str = "add"

    def run(self, module):
        for block in (block for function in module.definitions for block in function.blocks):
            for index, instruction in enumerate(block.instructions):
                if instruction.opcode == self.old:
                    text = instruction.text.replace(self.old, self.new)
                    block.instructions[index] = Instruction(text, module.types)
"""


def run_bisect(*args, status=0):
    process = run_harness("bisect", *args, "--json")
    assert process.exit_code == status, process.output
    return json.loads(process.stdout)


@pytest.fixture
def add_case(tmp_path):
    write_file(tmp_path / "add.ll", ADD_IR)
    write_file(tmp_path / "rewrite.py", REWRITE_PASS)
    return lambda *parts: write_file(tmp_path / "add.yaml", ADD_CASE, *parts)


def test_simplifycfg_clears_dynamic_stack_of_headline_combiner():
    result = run_bisect(CASES / "reduction/headline.yaml", "--set", "opt=3", "--samples", 0)
    assert (result["pass"], result["stage"], result["direction"]) == ("simplifycfg", "middle-end", "hides")
    assert (result["on"], result["before"], result["after"]) == ("has_dyn_sized_stack", "true", "false")
    assert "reduction_func" in result["function"]
    assert "\n-omp.reduction.nonatomic.body:" in result["diff"]


@pytest.mark.parametrize("toolchain", ["bundled", pytest.param(LLVM22, marks=needs_llvm22)])
def test_select_miscompile_is_traced_to_shift_that_clobbers_scc(toolchain):
    result = run_bisect(SELECT_CASE, "--toolchain", toolchain)
    assert (result["pass"], result["function"], result["stage"]) == ("si-fold-operands", "pick", "codegen")
    assert (result["before"], result["after"], result["confirmed"]) == ("ok", "wrong-result", True)
    assert any(line.startswith("+") and "S_CSELECT_B32" in line for line in result["diff"].splitlines())
    required_pass = result["required_pass"]
    assert required_pass["pass"] == "prologepilog"
    assert "overwriting SCC" in required_pass["what"]
    assert any(line.startswith(">") and "S_LSHR_B32" in line for line in required_pass["listing"])


def test_wrong_fold_reports_ir_and_machine_code_diffs_without_writing_disk_cache():
    def list_cache_entries():
        return {
            file
            for namespace in ("optimize", "codegen")
            for file in (get_cache_directory() / namespace).glob("*.harness")
        }

    case, old_entries = CASES / "compiler-bugs/wave_sum_constant.yaml", list_cache_entries()
    text = run_harness("bisect", case, "-O2").stdout
    assert text.startswith("early-cse breaks the case: ok before it, wrong-result after it.")
    assert "+  store i32 3, " in text
    assert "+v_mov_b32_e32 v1, 3" in text
    # Other workers also write to the cache, so only entries with a bisect log count.
    assert not any(b"BISECT" in file.read_bytes() for file in list_cache_entries() - old_entries)


def test_faulty_pass_is_identified_among_five_passes(add_case):
    passes = 'passes: [hoist-allocas, annotate-uniform, "rewrite.py<new=sub>", promote-kernel-args, dce]\n'
    result = run_bisect(add_case(EXPECTED_SUMS, passes))
    assert (result["pass"], result["function"], result["stage"], result["step"]) == ("rewrite", "plus", "passes", 3)
    assert "+  %s = sub i32 %a, %b" in result["diff"]
    assert result["other_flips"] == []


def test_additional_transitions_are_reported(add_case):
    passes = 'passes: ["rewrite.py<new=sub>", "rewrite.py<old=sub>", "rewrite.py<new=mul>"]\n'
    process = run_harness("bisect", add_case(EXPECTED_SUMS, passes))
    assert "step 1 of 3" in process.stdout
    assert "changes more than once" in process.stdout
    assert "wrong-result to ok at rewrite" in process.stdout


def test_pass_that_produces_invalid_ir_is_identified(add_case):
    result = run_bisect(add_case('passes: [hoist-allocas, "rewrite.py<new=fadd>"]\n'))
    assert (result["pass"], result["after"]) == ("rewrite", "invalid-ir")


def test_pass_that_hides_fault_is_identified():
    case = CASES / "compiler-bugs/dynamic_alloca_pointer.yaml"
    result = run_bisect(case, "-O0", "--passes", "hoist-allocas", "--on", "outcome")
    assert (result["pass"], result["direction"], result["before"]) == ("hoist-allocas", "hides", "memory-fault")


def test_tracked_function_is_reported_first_among_changed_functions():
    result = run_bisect(CASES / "reduction/headline.yaml", "-O0", "--passes=hoist-allocas", "--set=iterations=64")
    assert result["pass"] == "hoist-allocas" and "reduction_func" in result["function"]
    assert result["function"] in result["diff"].splitlines()[0]


def test_pass_independent_fault_is_traced_to_pass_that_created_instruction(add_case):
    result = run_bisect(add_case(), "--set", "threads=5", status=1)
    assert (result["pass"], result["after"]) == (None, "memory-fault")
    assert result["required_pass"]["pass"] == "amdgpu-isel"
    assert "GLOBAL_STORE_DWORD" in result["required_pass"]["listing"][-1]


def test_crash_in_every_build_has_no_culprit_pass(add_case, tmp_path):
    write_file(tmp_path / "add.ll", ABORTING_IR)
    result = run_bisect(add_case(), "-O1", status=1)
    assert (result["pass"], result["after"]) == (None, "compiler-crash")


@needs_llvm19
def test_llvm_19_pass_class_name_is_converted_to_opt_argument(add_case, tmp_path):
    write_file(
        tmp_path / "add.ll",
        """\
        define amdgpu_kernel void @add(ptr addrspace(1) %out, i32 %n) {
          br label %late
        late:
          %slot = alloca i32, addrspace(5)
          store volatile i32 %n, ptr addrspace(5) %slot
          ret void
        }
        """,
    )
    result = run_bisect(add_case(), "-O1", "--toolchain", LLVM19, "--on", "has_dyn_sized_stack", "--samples", 0)
    assert (result["pass"], result["function"]) == ("simplifycfg", "add")
    assert "-late:" in result["diff"]


@needs_llvm22
def test_faulty_pass_is_identified_in_offload_application(tmp_path):
    write_file(
        tmp_path / "sum.c",
        """\
        int main(void) {
          int sum = 0;
        #pragma omp target map(tofrom : sum)
          {
            sum = 1;
        #ifdef __AMDGCN__
            sum += 1;
        #endif
          }
          return sum != 2;
        }
        """,
    )
    write_file(tmp_path / "rewrite.py", REWRITE_PASS)
    case = write_file(tmp_path / "sum.yaml", 'source: sum.c\npasses: ["rewrite.py<new=sub>"]\n')
    result = run_bisect(case, "--toolchain", LLVM22, "--samples", 0)
    assert (result["pass"], result["before"], result["after"]) == ("rewrite", "ok", "wrong-result")


def test_reduction_fault_threshold_is_65_iterations_with_hardware_scratch():
    case = CASES / "reduction/headline_hardware.yaml"
    result = run_bisect(case, "-O0", "--axis", "iterations", "--values", "1,200")
    assert (result["previous"], result["value"], result["before"], result["confirmed"]) == (64, 65, "ok", True)


def test_axis_search_extends_beyond_case_values(add_case):
    result = run_bisect(add_case(), "--axis", "threads")
    assert (result["value"], result["after"]) == (5, "memory-fault")


@needs_llvm19
def test_toolchain_search_skips_missing_toolchain(tmp_path):
    result = run_bisect(SELECT_CASE, "-O2", "--axis", "toolchain", "--values", f"{LLVM19},{tmp_path},bundled")
    assert (result["previous"], result["value"]) == (str(LLVM19), "bundled")
    assert list(result["skipped"]) == [str(tmp_path)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--set", "opts=1"], "opts"),
        (["--axis", "size"], "--axis"),
        (["--axis", "target"], "expected integers"),
        (["--axis", "toolchain"], "two or more builds"),
        (["--values", "1,2"], "--values requires --axis"),
        (["--on", "has_dyn_sized_stack", "--function", "nothing*"], "matches none of the functions"),
        (["--llvm-args", "-opt-bisect-limit=3"], "sets -opt-bisect-limit itself"),
    ],
)
def test_invalid_option_exits_2_with_error_message(add_case, options, message):
    process = run_harness("bisect", add_case(), *options)
    assert (process.exit_code, message in process.stderr) == (2, True), process.output


def test_ambiguous_passing_variants_require_set_option(add_case):
    process = run_harness("bisect", add_case("matrix: {threads: [2, 4]}\n"))
    assert (process.exit_code, "--set threads=2 | 4" in process.stderr) == (2, True), process.output
