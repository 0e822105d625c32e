"""`harness run --repro`: self-contained directories, and lit tests that fail only with a faulty compiler."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.core.paths import CASES
from harness.core.results import Launch
from harness.workloads.arguments.parser import parse_argument
from harness.workloads.case_writer import CaseWriter
from tests.support.commands import ABORTING_IR, ADD_CASE, ADD_IR, run_harness, write_file
from tests.support.llvm import LLVM19, LLVM22, needs_llvm19, needs_llvm22, run_tool

pytestmark = pytest.mark.usefixtures("workdir")


def create_reproducer(case, *options):
    assert run_harness("run", case, "--repro", "out", "-j1", *options).exit_code == 1
    (directory,) = Path("out").iterdir()
    return directory.rename("moved").absolute()


def create_known_bug_reproducer(name, *options):
    case = yaml.safe_load((CASES / f"{name}.yaml").read_text())
    if "source" in case:
        case["source"] = str((CASES / name).parent / case["source"])
    excluded_keys = ("expect", "bug")
    return create_reproducer(
        write_file("a.yaml", yaml.safe_dump({key: value for key, value in case.items() if key not in excluded_keys})),
        *options,
    )


def run_lit(directory, *path_prefix):
    path = os.pathsep.join(map(str, [*path_prefix, LLVM22, os.environ["PATH"]]))
    return subprocess.run([LLVM22 / "lit", "-v", directory], env={"PATH": path}, capture_output=True, text=True).stdout


@needs_llvm22
def test_headline_lit_test_is_self_contained_and_passes_with_inserted_shift():
    directory = create_known_bug_reproducer("reduction/headline", "-O0", "--passes=none", "--set=iterations=65")
    assert "memory-fault" in run_harness("run", directory / "case.yaml").output
    assert run_harness("run", directory / "case.yaml", "--passes=hoist-allocas").exit_code == 0
    (marked_line,) = (line for line in (directory / "repro.s").read_text().splitlines() if "<==" in line)
    assert marked_line.split(";")[0].strip() in (directory / "report.md").read_text()
    assert not re.search("^declare .*@__kmpc", (directory / "test.ll").read_text(), re.MULTILINE)
    assert "CHECK: expected string not found" in run_lit(directory)

    assembly = run_tool("llc", "-O0", "-mcpu=gfx90a", "-o", "-", directory / "test.ll").decode()
    fixed_assembly = re.sub(r"s_mov_b32 (s\d+), s32\n", r"\g<0>\ts_lshr_b32 \1, \1, 6\n", assembly)
    run_tool("FileCheck", directory / "test.ll", input=fixed_assembly)


@needs_llvm22
@needs_llvm19
def test_clobbered_scc_lit_test_fails_on_llvm_22_and_passes_on_19():
    directory = create_known_bug_reproducer("compiler-bugs/select_stack_slot")
    assert re.search(r"s_lshr_b32 .* <==", (directory / "repro.s").read_text())
    assert "CHECK-NOT: excluded string found" in run_lit(directory)
    assert "PASS: reproducer" in run_lit(directory, LLVM19)


@needs_llvm22
@needs_llvm19
def test_stack_leak_lit_test_fails_on_llvm_19_and_passes_on_22():
    directory = create_known_bug_reproducer(
        "compiler-bugs/stack_pointer_leak", "-O2", "--stack=4096", "--toolchain", LLVM19
    )
    assert "CHECK-NOT: excluded string found" in run_lit(directory, LLVM19)
    assert "PASS: reproducer" in run_lit(directory)


@needs_llvm22
def test_wrong_constant_lit_test_fails_at_o2_and_passes_at_o0():
    directory = create_known_bug_reproducer("compiler-bugs/wave_sum_constant")
    assert "CHECK-NOT: excluded string found" in run_lit(directory)
    test = directory / "test.ll"
    test.write_text(test.read_text().replace("O2", "O0"))
    assert "PASS: reproducer" in run_lit(directory)


@needs_llvm22
def test_crash_lit_test_fails_and_ignores_directives_in_string_constants():
    write_file("add.ll", ABORTING_IR, '@s = addrspace(1) constant [25 x i8] c"RUN: touch ran CHECK: ```"\n')
    directory = create_reproducer(write_file("a.yaml", ADD_CASE))
    assert "Cannot select" in run_lit(directory)
    assert "\n````llvm\n" in (directory / "report.md").read_text()
    test = directory / "test.ll"
    test.write_text(test.read_text().replace("nvvm.read.ptx.sreg.tid.x", "amdgcn.workitem.id.x"))
    assert "PASS: reproducer" in run_lit(directory)
    assert not list(Path().rglob("ran"))


@needs_llvm22
def test_assertion_lit_test_is_unsupported_without_assertions():
    directory = create_known_bug_reproducer("compiler-bugs/wide_constant_compare", "-O2")
    assert "UNSUPPORTED: reproducer" in run_lit(directory)
    asserting_llc = write_file("asserting/llc", "#!/bin/sh\necho Optimized build with assertions.\nexit 1\n")
    asserting_llc.chmod(0o700)
    assert "FAIL: reproducer" in run_lit(directory, asserting_llc.parent)


def test_fault_without_assembly_pattern_has_no_lit_test():
    directory = create_known_bug_reproducer("compiler-bugs/half_product_sign", "-O2")
    assert not (directory / "test.ll").exists()
    assert "There is no lit test" in (directory / "report.md").read_text()


def test_failed_dynamic_stack_rule_also_fails_in_reproducer():
    write_file("input/add.ll", ADD_IR)
    directory = create_reproducer(write_file("input/a.yaml", ADD_CASE, "expect: {has_dyn_sized_stack: {add: true}}\n"))
    shutil.rmtree("input")
    assert "has_dyn_sized_stack of add: expected true" in run_harness("run", directory / "case.yaml").output


def test_only_unmodified_generated_files_are_replaced():
    write_file("add.ll", ADD_IR)
    command = "run", write_file("a.yaml", ADD_CASE, "result: {0: iota}\n"), "--repro", "out"
    notes = write_file("out/a/notes.txt", "user data")
    assert [run_harness(*command).exit_code for _ in range(2)] == [1, 1]
    report = write_file("out/a/report.md", "edited")
    rejection = run_harness(*command)
    assert rejection.exit_code == 2 and "report.md is not an unmodified reproducer file" in rejection.output
    assert (notes.read_text(), report.read_text()) == ("user data", "edited")


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(["i1", "u8", "f2", "f4", "f8"]), st.binary(min_size=16, max_size=16), st.booleans())
def test_written_arguments_round_trip_bit_exactly(tmp_path_factory, dtype, data, scalar):
    directory, writer, values = tmp_path_factory.mktemp("data"), CaseWriter("x"), np.frombuffer(data, dtype)
    argument = values[0] if scalar else values
    (text,) = writer.format_launch(Launch((1, 1, 1), (1, 1, 1), (argument,)))["args"]
    for name, contents in writer.files.items():
        (directory / name).write_bytes(contents)
    assert parse_argument(text, directory).tobytes() == argument.tobytes()
