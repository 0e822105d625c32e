"""Resource symbols and code objects of each LLVM version that has resource symbols."""

import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from harness.amdgcn.code_object import CodeObject
from harness.amdgcn.metadata import FunctionMetadata, parse_assembly, read_function_metadata
from harness.amdgcn.resource_table import generate_table_ir
from tests.support.kernels import run_code
from tests.support.llvm import CLANG23, LLVM22, needs_clang23, needs_llvm22

RESOURCE_SYMBOLS = (Path(__file__).parents[1] / "inputs/verdicts/resource_symbols.ll").read_text()
LINKAGES = {"ext": "external", "int": "internal", "priv": "private", "k": "external"}
STORE_THROUGH_CALL = """
@value = addrspace(1) global i32 7
define void @copy(ptr addrspace(1) %out) noinline {
  %value = load i32, ptr addrspace(1) @value
  store i32 %value, ptr addrspace(1) %out
  ret void
}
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  call void @copy(ptr addrspace(1) %out)
  ret void
}
"""
TOOLCHAINS = {20: CLANG23.parents[1] / "llvm-20/bin", 21: CLANG23.parents[1] / "llvm-21/bin", 22: LLVM22, 23: CLANG23}


@pytest.fixture(params=TOOLCHAINS)
def llvm_major(request):
    if not (TOOLCHAINS[request.param] / "clang").exists():
        pytest.skip(f"needs clang {request.param} in {TOOLCHAINS[request.param]}")
    return request.param


def run_backend(llvm_major, ir, *flags, action="-emit-obj", cpu="gfx90a"):
    command = [TOOLCHAINS[llvm_major] / "clang", "-cc1", "-triple", "amdgcn-amd-amdhsa", "-target-cpu", cpu]
    command += ["-x", "ir", "-disable-llvm-passes", action, *flags, "-o", "-", "-"]
    return subprocess.run(command, input=ir.encode(), capture_output=True, check=True).stdout


def drop_reasons(metadata):
    return {name: replace(function, reason=None) for name, function in metadata.items()}


def test_table_and_assembly_agree_for_every_linkage(llvm_major):
    code = CodeObject(run_backend(llvm_major, RESOURCE_SYMBOLS + generate_table_ir(LINKAGES, llvm_major)))
    from_table = read_function_metadata(code)
    from_assembly = parse_assembly(run_backend(llvm_major, RESOURCE_SYMBOLS, action="-S").decode())
    assert {name: function.has_dyn_sized_stack for name, function in from_table.items()} == dict.fromkeys(
        LINKAGES, True
    )
    assert all(function.num_vgpr > 0 for function in from_table.values())
    assert drop_reasons(from_table) == drop_reasons(from_assembly)
    assert "it calls priv, which" in from_assembly["k"].reason


@needs_clang23
def test_undefined_resource_symbol_is_unknown():
    metadata = read_function_metadata(CodeObject(run_backend(23, RESOURCE_SYMBOLS + generate_table_ir(LINKAGES, 22))))
    assert metadata["ext"] == FunctionMetadata()
    assert (metadata["k"].has_dyn_sized_stack, metadata["k"].has_recursion) == (True, None)
    assert metadata["k"].num_vgpr > 0


@needs_clang23
def test_version_4_without_symbols_has_unknown_dynamic_stack():
    flag = '!llvm.module.flags = !{!0}\n!0 = !{i32 1, !"amdhsa_code_object_version", i32 400}\n'
    assert read_function_metadata(CodeObject(run_backend(23, RESOURCE_SYMBOLS + flag)))["k"].has_dyn_sized_stack is None


@pytest.mark.parametrize("cpu", ["gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201"])
def test_code_object_runs(llvm_major, cpu):
    run = run_code(run_backend(llvm_major, STORE_THROUGH_CALL, cpu=cpu), np.zeros(1, np.int32), threads=1)
    assert (run.outcome, run.args[0].tolist()) == ("ok", [7])


@needs_llvm22
@pytest.mark.parametrize(
    ("features", "expected"),
    [
        ([], ""),
        (["+xnack"], ":xnack+"),
        (["-sramecc"], ":sramecc-"),
        (["+xnack", "-sramecc"], ":sramecc-:xnack+"),
        (["-xnack", "+sramecc"], ":sramecc+:xnack-"),
    ],
)
def test_target_features_come_from_the_header(features, expected):
    code = run_backend(22, STORE_THROUGH_CALL, *(flag for name in features for flag in ("-target-feature", name)))
    assert CodeObject(code).target_features == expected
    run = run_code(code, np.zeros(1, np.int32), threads=1)
    assert (run.outcome, run.args[0].tolist()) == ("ok", [7])
