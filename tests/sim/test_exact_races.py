"""Races in code that the harness compiled, where the IR says which accesses are atomic, and races within a wave."""

from pathlib import Path

import numpy as np
import pytest

from harness.amdgcn.access_table import AccessKind
from harness.compiler.device_code import open_device_code
from harness.core.options import CompileOptions, SimulationOptions
from harness.core.results import Launch
from harness.workloads.application.source_file import SourceFile
from harness.workloads.application.workload import ApplicationWorkload
from harness.workloads.kernel.workload import KernelWorkload
from tests.support.kernels import assemble_kernel, make_zeros, run_code
from tests.support.llvm import LLVM22, needs_llvm22

POINTER = "ptr addrspace(1) %p"
ATOMIC_STORE = f"store atomic i32 %value, {POINTER} monotonic, align 4"
PLAIN_STORE = f"store i32 %value, {POINTER}"
OUTPUT = "\nstore i32 %x, ptr addrspace(1) %out"
ATOMIC_LOAD = f"%x = load atomic i32, {POINTER} monotonic, align 4{OUTPUT}"


def format_kernel(group_0, group_1=""):
    return f"""
define amdgpu_kernel void @k({POINTER}, ptr addrspace(1) %out) {{
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %value = add i32 %group, 1
  switch i32 %group, label %other [ i32 0, label %zero ]
zero:
  {group_0}
  ret void
other:
  {group_1}
  ret void
}}""".encode()


def run_ir(ir, threads=1, opt=2, is_foreign=False):
    launch = Launch((2, 1, 1), (threads, 1, 1), (np.zeros(40, np.int32), np.zeros(1, np.int32)))
    options = CompileOptions(opt=opt)
    if is_foreign:
        ir, options = open_device_code(ir, options).code_object.data, CompileOptions()
    workload = KernelWorkload(ir, launch)
    return workload.execute(workload.compile(options), options, SimulationOptions())


@pytest.mark.parametrize("opt", [0, 2])
@pytest.mark.parametrize(
    ("group_0", "group_1", "outcome"),
    [
        (ATOMIC_STORE, ATOMIC_STORE, "ok"),
        (ATOMIC_STORE, f"atomicrmw add {POINTER}, i32 1 monotonic", "ok"),
        (ATOMIC_STORE, ATOMIC_LOAD, "ok"),
        (ATOMIC_STORE, PLAIN_STORE, "race"),
        (ATOMIC_LOAD, PLAIN_STORE, "race"),
        (ATOMIC_STORE, f"%x = load volatile i32, {POINTER}{OUTPUT}", "race"),
        (PLAIN_STORE, f"%x = load volatile i32, {POINTER}", "ok"),
        (
            f"atomicrmw add {POINTER}, i8 1 monotonic",
            f"%q = getelementptr i8, {POINTER}, i32 1\nstore i8 1, ptr addrspace(1) %q",
            "ok",
        ),
    ],
)
def test_conflict_is_a_race_unless_both_accesses_are_atomic(group_0, group_1, outcome, opt):
    assert run_ir(format_kernel(group_0, group_1), opt=opt).outcome == outcome


def test_race_in_precompiled_code_reports_inferred_atomicity():
    ir = format_kernel(PLAIN_STORE, ATOMIC_STORE)
    assert "inferred" in run_ir(ir, is_foreign=True).fault.message
    assert "only the later access is atomic" in run_ir(ir).fault.message


def test_access_kind_table_omits_function_with_different_machine_code():
    code, other_code = (open_device_code(format_kernel(body), CompileOptions()) for body in (ATOMIC_STORE, ATOMIC_LOAD))
    for code_object, is_known in ((code.code_object, True), (other_code.code_object, False)):
        table = code.build.classify_accesses(code_object)
        assert (AccessKind.ATOMIC in map(table.find_kind, range(code_object.size))) == is_known


@pytest.mark.parametrize(
    ("body", "outcome"),
    [
        (f"%x = load i32, {POINTER}\n%y = add i32 %x, 1\nstore i32 %y, {POINTER}", "race"),
        (f"%x = load i8, {POINTER}\n%y = add i8 %x, 1\nstore i8 %y, {POINTER}", "race"),
        (f"%x = load double, {POINTER}\n%y = fadd double %x, 1.0\nstore double %y, {POINTER}", "race"),
        (f"%x = load i32, {POINTER}\n{PLAIN_STORE}{OUTPUT}", "ok"),
        (f"store atomic i32 %lane, {POINTER} monotonic, align 4", "ok"),
        (f"%q = getelementptr i16, {POINTER}, i32 %lane\nstore i32 1, ptr addrspace(1) %q, align 2", "race"),
        (f"%q = getelementptr i16, {POINTER}, i32 %lane\nstore i32 65537, ptr addrspace(1) %q, align 2", "ok"),
    ],
)
def test_lanes_of_one_store(body, outcome):
    assert run_ir(format_kernel(body), threads=64).outcome == outcome


@needs_llvm22
@pytest.mark.parametrize(("stored_register", "outcome"), [("v4", "race"), ("v1", "ok")])
def test_copy_of_a_racing_load_is_not_a_use(stored_register, outcome):
    body = f"""
      s_load_dwordx2 s[10:11], s[4:5], 0
      v_mov_b32 v1, 0
      v_mov_b32 v2, 1
      s_waitcnt lgkmcnt(0)
      global_load_dword v3, v1, s[10:11]
      s_waitcnt vmcnt(0)
      v_mov_b32 v4, v3
      global_store_dword v1, v2, s[10:11]
      s_cmp_eq_u32 s8, 0
      s_cbranch_scc1 1f
      global_store_dword v1, {stored_register}, s[10:11] offset:4
      1:"""
    assert run_code(assemble_kernel(body), make_zeros(2), groups=2).outcome == outcome


@needs_llvm22
@pytest.mark.parametrize("opt", [0, 2])
@pytest.mark.parametrize(
    ("name", "outcome"), [("lost_update_in_one_wave.c", "race"), ("atomic_write_last_wins.c", None)]
)
def test_application_uses_the_atomicity_of_its_ir(name, outcome, opt):
    path, options = Path(__file__).parents[1] / "inputs/checks" / name, CompileOptions(opt=opt, toolchain=LLVM22)
    workload = ApplicationWorkload(SourceFile(path, path.read_bytes(), path.parent), stdin=b"")
    fault = workload.execute(workload.compile(options), options, SimulationOptions()).fault
    assert (fault and fault.outcome) == outcome
