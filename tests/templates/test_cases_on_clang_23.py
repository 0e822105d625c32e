"""The bundled cases pass with a toolchain that has only clang 23."""

import json
from pathlib import Path

import pytest

from harness.core.paths import CASES
from tests.support.commands import run_harness
from tests.support.llvm import CLANG23, needs_clang23

pytestmark = [needs_clang23, pytest.mark.usefixtures("workdir")]


def run_cases(*args):
    completed = run_harness("run", *args, "--toolchain", CLANG23, "-j1", "--json", "out.json")
    assert completed.exit_code == 0, completed.output
    return json.loads(Path("out.json").read_text())["results"]


def test_clang_23_reproduces_exactly_its_known_compiler_bugs():
    results = run_cases(CASES / "compiler-bugs")
    assert {result["case"].partition("/")[2] for result in results if result["outcome"] != "ok"} == {
        "byte_swap_halves",
        "dynamic_alloca_pointer",
        "half_product_sign",
        "packed_integer_add_of_negated_halves",
        "select_stack_slot",
        "uniform_half_pair",
        "uniform_half_sign",
        "vector_select_sum",
    }


@pytest.mark.parametrize("directory", ["lds-pointer-init", "lower-parallel", "stack-to-shared", "uniform-loads"])
def test_pass_cases_match_their_expectations(directory):
    assert {result["outcome"] for result in run_cases(CASES / directory)} > {"ok"}


@pytest.mark.parametrize("case", ["headline.yaml", "headline_hardware.yaml"])
def test_only_the_unhoisted_o0_build_of_the_headline_fails(case):
    results = run_cases(CASES / "reduction" / case, "--set", "iterations=100")
    assert [result["outcome"] != "ok" for result in results] == [True, False, False, False]
