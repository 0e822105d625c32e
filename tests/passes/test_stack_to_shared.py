"""Tests `stack-to-shared` by its IR and by execution. The runtime traps on a leak or an invalid free."""

import re

import numpy as np
import pytest

from harness.compiler.build import Build
from harness.core.options import CompileOptions
from harness.core.paths import CASES
from harness.core.results import Outcome
from harness.core.templating import CaseTemplates
from tests.support.kernels import run_ir
from tests.support.llvm import needs_llvm22
from tests.support.openmp import APPLICATIONS, compile_device_ir

PASS = ("stack-to-shared",)
CALLEE = CaseTemplates(CASES / "stack-to-shared").render_file("callee.ll.j2", {"llvm_major": 22})
TARGET = CaseTemplates(CASES / "stack-to-shared").render_file("target_local.ll.j2", {"llvm_major": 22})
SUM = "  %sum = alloca i32, addrspace(5)\n"
SUM_CAST = "  %sum.generic = addrspacecast ptr addrspace(5) %sum to ptr\n"
CLEAR_SUM = "  store i32 0, ptr addrspace(5) %sum\n"


def apply_edits(ir, *replacements):
    for old, new in replacements:
        assert old in ir
        ir = ir.replace(old, new)
    return ir


def lower_ir(ir):
    return Build(ir.encode(), CompileOptions(passes=PASS)).lowered


def find_moved_slots(ir):
    def find_slots(text):
        return set(re.findall(r"%(\S+) = alloca", text))

    once = lower_ir(ir).ir
    assert lower_ir(once).ir == once
    return find_slots(ir) - find_slots(once)


def compute_sums(ir, argument, size, **options):
    execution = run_ir(ir, np.zeros(size, np.int32), argument, threads=192, passes=PASS, **options)
    assert execution.fault is None
    return execution.args[0].tolist()


def test_private_originals_per_thread_slots_and_capture_array_are_not_moved():
    assert find_moved_slots(TARGET) == {"sum", "step", "fields"}


def test_firstprivate_original_is_moved():
    firstprivate = apply_edits(TARGET, ("%value = load i32, ptr %step", "%value = load i32, ptr %mold"))
    assert find_moved_slots(firstprivate) == {"sum", "original", "fields"}
    assert compute_sums(firstprivate, 3, 1) == [7 * 128]


def test_spmd_kernel_slots_are_not_moved():
    assert find_moved_slots(apply_edits(CALLEE, ("i8 1, i8 1, i8 1", "i8 0, i8 1, i8 2"))) == set()


def test_slots_of_region_only_callee_are_not_moved():
    assert find_moved_slots(CALLEE) == {"sum", "limit", "fields"}
    assert find_moved_slots(apply_edits(CALLEE, ("call i32 @triangle(i32 %n)", "add i32 %n, 0"))) == set()


def test_slot_shared_through_global_variable_is_moved():
    ir = apply_edits(
        TARGET,
        ("store ptr %sum.generic, ptr addrspace(5) %fields", "store ptr %sum.generic, ptr addrspace(1) @where"),
        ("%sum = load ptr, ptr %fields", "%sum = load ptr, ptr addrspace(1) @where"),
    )
    assert compute_sums(ir + "@where = internal addrspace(1) global ptr null", 3, 1) == [384]


def test_slot_passed_to_external_callee_is_moved():
    ir = apply_edits(TARGET, (CLEAR_SUM, CLEAR_SUM + "call void @external(ptr %original.generic)\n"))
    assert "original" in find_moved_slots(ir + "declare void @external(ptr)")


LATE = [(SUM, ""), (SUM_CAST, "")]
SLOT_VARIANTS = {
    "outside the entry block": [*LATE, (CLEAR_SUM, SUM + SUM_CAST + CLEAR_SUM)],
    "variable size": [*LATE, (CLEAR_SUM, "%sum = alloca i32, i32 %n, addrspace(5)\n" + SUM_CAST + CLEAR_SUM)],
    "in a loop": [
        *LATE,
        (
            CLEAR_SUM,
            "br label %loop\nloop:\n%count = phi i32 [0, %fork], [%next, %loop]\n"
            f"{SUM}{SUM_CAST}{CLEAR_SUM}%next = add i32 %count, 1\n%again = icmp ult i32 %next, 3\n"
            "br i1 %again, label %loop, label %after\nafter:\n",
        ),
    ],
    "over-aligned": [
        (SUM, "%sum = alloca i32, align 256, addrspace(5)\n"),
        (
            CLEAR_SUM,
            "%bits = ptrtoint ptr %sum.generic to i32\n%low = and i32 %bits, 255\nstore i32 %low, ptr %sum.generic\n",
        ),
    ],
    "intrinsics": [
        (
            CLEAR_SUM,
            "call void @llvm.lifetime.start.p5(ptr addrspace(5) %sum)\n"
            "call void @llvm.memset.p5.i32(ptr addrspace(5) align 4 %sum, i8 0, i32 4, i1 false)\n",
        )
    ],
}


@pytest.mark.parametrize("variant", SLOT_VARIANTS)
def test_moved_slot_is_freed_on_every_exit(variant):
    ir = apply_edits(CALLEE, *SLOT_VARIANTS[variant])
    assert "sum" in find_moved_slots(ir)
    assert compute_sums(ir, 128, 2, seed=1) == [8256, 43680]


def test_slot_needing_private_pointer_is_not_moved_and_gets_remark():
    ir = apply_edits(
        CALLEE, (CLEAR_SUM, CLEAR_SUM + "%same = select i1 true, ptr addrspace(5) %sum, ptr addrspace(5) %sum\n")
    )
    assert find_moved_slots(ir) == {"limit", "fields"}
    assert [remark.message for remark in lower_ir(ir).remarks] == [
        "%sum stays private: a select needs its address as a private pointer"
    ]


@pytest.mark.parametrize(("opt", "seed"), [(0, 0), (0, 1), (3, 2)])
def test_fault_without_pass_reports_cross_thread_private_pointer(opt, seed):
    execution = run_ir(CALLEE, np.zeros(2, np.int32), 128, threads=192, opt=opt, seed=seed)
    assert "a private pointer crossed threads: wave 2 stored" in execution.fault.message


def test_unrelated_fault_does_not_report_private_pointer():
    execution = run_ir(CALLEE, np.zeros(1, np.int32), 128, threads=192, passes=PASS)
    assert execution.outcome is Outcome.MEMORY_FAULT
    assert "crossed" not in execution.fault.message


@needs_llvm22
def test_flang_callee_runs_correctly_with_wrappers_and_pass():
    ir = compile_device_ir("flang", APPLICATIONS / "callee_local_shared.f90").decode()
    wrappers = ("add-region-wrappers",)
    assert run_ir(ir, np.zeros(1, np.int32), threads=256, passes=PASS).outcome is Outcome.TRAP
    assert "crossed threads" in run_ir(ir, np.zeros(1, np.int32), threads=256, passes=wrappers).fault.message
    execution = run_ir(ir, np.zeros(1, np.int32), threads=256, passes=wrappers + PASS)
    assert (execution.fault, execution.args[0].tolist()) == (None, [8256])
