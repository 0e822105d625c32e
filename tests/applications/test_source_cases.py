"""The bundled cases and templates that need a front end."""

import json
import re

import pytest

from harness.amdgcn.target import find_target
from harness.core.paths import CASES
from harness.ir.module import Module
from harness.workloads.reduction.workload import TemplateWorkload
from tests.support.commands import run_harness
from tests.support.llvm import LLVM19, LLVM22, needs_llvm19, needs_llvm22, run_tool
from tests.support.openmp import compile_device_ir

GFX90A = find_target("gfx90a")
QUICK_CASES = [CASES / "front-ends/c.yaml", CASES / "front-ends/fortran.yaml"]


def run_and_summarize(*arguments):
    result = run_harness("run", "-j1", *arguments)
    assert result.exit_code == 0, result.output
    return result.stdout.splitlines()[-1].partition(" in ")[0]


@needs_llvm22
def test_bundled_application_cases_match_their_expectations():
    # test_exec.py builds array_sum.f90 in each of its configurations.
    assert run_and_summarize(CASES / "programs", "--toolchain", LLVM22, "-k", "not array_sum") == "8 passed, 8 xfailed"


@needs_llvm22
def test_front_end_reduction_cases_match_their_expectations():
    assert run_and_summarize(*QUICK_CASES, "--toolchain", LLVM22) == "8 passed, 2 xfailed"


def test_front_end_cases_are_skipped_without_a_toolchain():
    result = run_harness("run", "-j1", *QUICK_CASES)
    assert (result.exit_code, "10 skipped" in result.stdout) == (1, True)


@needs_llvm19
def test_harness_runtime_links_with_llvm_19():
    assert run_and_summarize(QUICK_CASES[0], "--toolchain", LLVM19, "--set", "elements=0") == "3 passed"


@pytest.mark.parametrize(
    ("template", "params", "message"),
    [
        ("reduction.c.j2", {"op": "eqv"}, "op: expected"),
        ("reduction.c.j2", {"op": "min", "type": "c32"}, "c32 has no operator 'min'"),
        ("reduction.f90.j2", {"type": "u8"}, "type: expected"),
        ("reduction.f90.j2", {"op": "and", "type": "f32"}, "for the logical operator"),
        ("reduction.f90.j2", {"across": "parallel", "teams": 2}, "expected 1 when across is"),
    ],
)
def test_parameter_unsupported_by_the_language_is_an_input_error(tmp_path, template, params, message):
    (tmp_path / "case.yaml").write_text(f"template: {template}\nparams: {json.dumps(params)}")
    result = run_harness("run", tmp_path)
    assert (result.exit_code, message in result.output) == (2, True)


@pytest.mark.parametrize("output", ["", "00", "not hexadecimal", "00000000", "0000000000000000"])
def test_malformed_or_incorrect_output_is_a_mismatch(output):
    assert TemplateWorkload("reduction.c.j2", {}).render(GFX90A).expected.describe_hexadecimal_difference(output)


def list_runtime_calls(ir):
    """Return each function's role and its runtime calls, in call order."""
    functions = []
    for function in Module(run_tool("opt", "-S", input=ir).decode()).definitions:
        role = re.search(r"_omp_reduction_\w+|reduction_func|omp_par|$", function.name)[0] or "kernel"
        callees = (instruction.callee or "" for instruction in function.iter_instructions())
        calls = [name for name in callees if re.match(r"@(__kmpc_|omp_|_FortranA)", name)]
        # OMPIRBuilder queries the thread id once for each use.
        calls = [
            name
            for name, previous in zip(calls, [None, *calls], strict=False)
            if name != previous or "thread_id" not in name
        ]
        functions.append((role, calls))
    return sorted(functions)


@needs_llvm22
@pytest.mark.parametrize("across", ["parallel", "teams", "both"])
@pytest.mark.parametrize(("by", "elements"), [("value", 0), ("reference", 1)])
def test_ir_template_matches_flang_functions_and_runtime_calls(tmp_path, across, by, elements):
    source = tmp_path / "reduction.f90"
    source.write_bytes(
        TemplateWorkload("reduction.f90.j2", {"across": across, "elements": elements}).render(GFX90A).file.text
    )
    template_ir = (
        TemplateWorkload("reduction.ll.j2", {"across": across, "by": by})
        .render(GFX90A, llvm_major=22)
        .get_source_text()
    )
    assert list_runtime_calls(template_ir) == list_runtime_calls(compile_device_ir("flang", source))
