"""Launches, memory and faults, on kernels that LLVM compiles."""

import numpy as np
import pytest

from harness.errors import InputError
from harness.workloads.arguments.types import POINTER
from tests.amdgcn.programs import compile_benchmark
from tests.support.kernels import (
    assemble_kernel,
    format_kernel_ir,
    make_zeros,
    parametrize_opt_levels,
    run_code,
    run_ir,
)
from tests.support.llvm import needs_llvm22

parametrize_checks = pytest.mark.parametrize("checks", ["bounds", "all"])

STORE_ID = format_kernel_ir("store i32 %t, ptr addrspace(1) %dest")


@parametrize_opt_levels
@parametrize_checks
@pytest.mark.parametrize("threads", [1, 63, 64, 65, 1024])
def test_only_the_launched_threads_run(opt, checks, threads):
    run = run_ir(STORE_ID, make_zeros(1030), opt=opt, threads=threads, checks=checks)
    assert run.fault is None
    assert run.args[0].tolist() == [*range(threads), *[0] * (1030 - threads)]


@parametrize_opt_levels
def test_ids_and_sizes_are_correct_in_three_dimensions(opt):
    ir = format_kernel_ir("""
      %ty = call i32 @llvm.amdgcn.workitem.id.y()
      %tz = call i32 @llvm.amdgcn.workitem.id.z()
      %gy = call i32 @llvm.amdgcn.workgroup.id.y()
      %gz = call i32 @llvm.amdgcn.workgroup.id.z()
      %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
      %at.groups.y = getelementptr i8, ptr addrspace(4) %hidden, i32 4
      %groups.y = load i32, ptr addrspace(4) %at.groups.y
      %packet = call ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()
      %at.grid.z = getelementptr i8, ptr addrspace(4) %packet, i32 20
      %grid.z = load i32, ptr addrspace(4) %at.grid.z
      %value = mul i32 %groups.y, %grid.z
      %cell = getelementptr [3 x [2 x [7 x [3 x [5 x i32]]]]], ptr addrspace(1) %out,
          i32 %gz, i32 %gy, i32 %g, i32 %tz, i32 %ty, i32 %t
      %old = atomicrmw add ptr addrspace(1) %cell, i32 %value monotonic""")
    run = run_ir(ir, make_zeros(4 * 3 * 2 * 7 * 3 * 5), opt=opt, groups=(2, 3, 4), threads=(5, 3, 7))
    assert run.fault is None
    assert set(run.args[0].tolist()) == {3 * 4 * 7}


@parametrize_opt_levels
@parametrize_checks
def test_out_of_bounds_store_reports_the_lane_and_the_allocation(opt, checks):
    fault = run_ir(STORE_ID, make_zeros(70), opt=opt, threads=128, checks=checks).fault
    assert (fault.outcome, fault.function, fault.group, fault.wave, fault.lane) == ("memory-fault", "k", 0, 1, 6)
    assert (fault.space, fault.access) == ("global", "store")
    assert "0 bytes after argument 0 (280 bytes)" in fault.message
    assert [line for line in fault.listing if line.startswith("=>")] == [f"=> {fault.offset:#06x}  {fault.instruction}"]


@parametrize_opt_levels
def test_a_fault_in_a_callee_has_the_call_stack(opt):
    callees = """
    define void @inner(ptr %p) noinline { store volatile i32 1, ptr %p  ret void }
    define void @outer(ptr %p) noinline { call void @inner(ptr %p)  fence seq_cst  ret void }"""
    fault = run_ir(
        format_kernel_ir("call void @outer(ptr inttoptr (i64 4096 to ptr))", declarations=callees),
        make_zeros(1),
        opt=opt,
    ).fault
    assert [frame.partition("+")[0] for frame in fault.call_stack] == ["inner", "outer", "k"]
    assert fault.address == 4096


@parametrize_opt_levels
@parametrize_checks
def test_one_flat_access_addresses_all_three_spaces(opt, checks):
    ir = format_kernel_ir(
        """
      %slot = alloca i32, addrspace(5)
      %cell = getelementptr i32, ptr addrspace(3) @shared, i32 %t
      %private = addrspacecast ptr addrspace(5) %slot to ptr
      %local = addrspacecast ptr addrspace(3) %cell to ptr
      %global = addrspacecast ptr addrspace(1) %dest to ptr
      store i32 100, ptr addrspace(5) %slot
      store i32 200, ptr addrspace(3) %cell
      store i32 300, ptr addrspace(1) %dest
      %which = urem i32 %t, 3
      %is0 = icmp eq i32 %which, 0
      %is1 = icmp eq i32 %which, 1
      %other = select i1 %is1, ptr %local, ptr %global
      %any = select i1 %is0, ptr %private, ptr %other
      %old = load volatile i32, ptr %any
      %new = add i32 %old, %t
      store volatile i32 %new, ptr %any
      %back = load volatile i32, ptr %any
      store i32 %back, ptr addrspace(1) %dest""",
        declarations="@shared = addrspace(3) global [128 x i32] poison",
    )
    run = run_ir(ir, make_zeros(128), opt=opt, threads=128, checks=checks)
    assert run.fault is None
    assert run.args[0].tolist() == [100 * (t % 3 + 1) + t for t in range(128)]


@parametrize_opt_levels
def test_lds_has_exact_bounds(opt):
    ir = format_kernel_ir(
        "%cell = getelementptr i32, ptr addrspace(3) @shared, i32 %t  store volatile i32 1, ptr addrspace(3) %cell",
        declarations="@shared = addrspace(3) global [10 x i32] poison",
    )
    fault = run_ir(ir, make_zeros(1), opt=opt).fault
    assert (fault.outcome, fault.space, fault.address, fault.lane) == ("memory-fault", "lds", 40, 10)


OUT_OF_BOUNDS_PRIVATE = format_kernel_ir(
    """
      %slot = alloca i32, addrspace(5)
      store volatile i32 %t, ptr addrspace(5) %slot
      call void @llvm.amdgcn.s.barrier()
      %first = icmp ult i32 %t, 64
      %distance = select i1 %first, i32 %bytes, i32 0
      %stray = getelementptr i8, ptr addrspace(5) %slot, i32 %distance
      %seen = load volatile i32, ptr addrspace(5) %stray
      store i32 %seen, ptr addrspace(1) %dest""",
    ", i32 %bytes",
)


def test_checked_scratch_faults_outside_the_lanes_reservation():
    fault = run_ir(OUT_OF_BOUNDS_PRIVATE, make_zeros(128), 16, opt=2, threads=128).fault
    assert (fault.outcome, fault.space, fault.wave, fault.lane) == ("memory-fault", "private", 0, 0)


def test_out_of_bounds_hardware_scratch_load_reads_the_next_wave():
    run = run_ir(OUT_OF_BOUNDS_PRIVATE, make_zeros(128), 16, opt=2, threads=128, scratch="hardware")
    assert run.args[0].tolist() == [*range(64, 128)] * 2


@parametrize_opt_levels
def test_constants_cannot_be_written(opt):
    ir = format_kernel_ir("store volatile i32 1, ptr addrspace(1) @c", declarations="@c = addrspace(1) constant i32 7")
    fault = run_ir(ir, make_zeros(1), opt=opt).fault
    assert fault.outcome == "memory-fault"
    assert "read-only" in fault.message


@parametrize_opt_levels
def test_exhausted_budget_is_a_timeout(opt):
    ir = format_kernel_ir("""br label %loop
    loop:
      %n = atomicrmw add ptr addrspace(1) %out, i32 2 monotonic
      %done = icmp eq i32 %n, 1
      br i1 %done, label %end, label %loop
    end:""")
    run = run_ir(ir, make_zeros(1), opt=opt, budget=100_000)
    assert run.outcome == "timeout"
    assert "budget of 100,000 instructions" in run.fault.message and "--budget" in run.fault.message
    assert 100_000 <= run.instructions < 200_000


def test_llvm_trap_gives_the_trap_outcome():
    assert run_ir(format_kernel_ir("call void @llvm.trap()"), make_zeros(1)).outcome == "trap"


def test_call_through_an_invalid_pointer_faults():
    fault = run_ir(format_kernel_ir("call void %f()", ", ptr %f"), make_zeros(1), np.void((64,), POINTER)).fault
    assert (fault.outcome, fault.address) == ("memory-fault", 64)


def test_call_to_an_undefined_symbol_reports_its_name():
    fault = run_ir(
        format_kernel_ir("call void @missing()", declarations="declare void @missing()"), make_zeros(1)
    ).fault
    assert fault.outcome == "unsupported"
    assert "missing" in fault.message


@pytest.mark.parametrize(
    ("args", "launch", "message"),
    [
        ((), {}, "takes 1 argument"),
        ((5,), {}, "is a buffer, not i32 by value"),
        ((make_zeros(1),), {"threads": 1025}, "at most 1,024 threads"),
        ((make_zeros(1),), {"kernel": "other"}, "the kernels are: k"),
    ],
)
def test_invalid_launch_raises_input_error(args, launch, message):
    with pytest.raises(InputError, match=message):
        run_ir(STORE_ID, *args, **launch)


@needs_llvm22
def test_instructions_are_counted_for_each_wave():
    loop = "s_mov_b32 s10, 7\n again: s_nop 0\n s_sub_u32 s10, s10, 1\n s_cmp_lg_u32 s10, 0\n s_cbranch_scc1 again"
    assert run_code(assemble_kernel(loop), make_zeros(1), groups=3, threads=65).instructions == 3 * 2 * (1 + 7 * 4 + 1)


@needs_llvm22
@pytest.mark.parametrize(
    ("instruction", "named"),
    [
        ("v_mfma_f32_4x4x1f32 a[0:3], v0, v0, a[0:3]", "v_mfma_f32_4x4x1f32"),
        ("v_min3_u16 v1, v0, v0, v0 clamp", "v_min3_u16 with clamp"),
        ("buffer_load_dword off, s[0:3], 0 lds", "buffer_load_dword"),
        ("s_getreg_b32 s10, hwreg(HW_REG_HW_ID)", "hardware register 4"),
    ],
)
def test_unmodelled_instruction_is_unsupported_only_if_executed(instruction, named):
    fault = run_code(assemble_kernel(instruction), make_zeros(1)).fault
    assert fault.outcome == "unsupported"
    assert named in fault.message
    assert run_code(assemble_kernel(f"s_branch over\n {instruction}\n over:"), make_zeros(1)).fault is None


@needs_llvm22
@parametrize_opt_levels
@parametrize_checks
def test_benchmark_kernels_compute_the_expected_results(opt, checks):
    code, data = compile_benchmark(f"-O{opt}"), np.random.default_rng(1).integers(0, 1 << 32, 4096, "u4")
    summed = run_code(code, data, make_zeros(4), 4096, 1024, kernel="sum", groups=4, threads=256, checks=checks)
    assert summed.fault is None
    assert summed.args[1].tolist() == data.reshape(4, 4, 256).sum((0, 2), dtype="u4").tolist()
    mixed = data[:512].copy()
    for step in range(20):
        mixed ^= mixed << 13
        mixed ^= mixed >> 17
        mixed ^= mixed << 5
        mixed = mixed * np.uint32(2654435761) + np.uint32(step)
    run = run_code(code, data, make_zeros(512), 20, 0, kernel="alu", groups=2, threads=256, checks=checks)
    assert run.fault is None
    assert run.args[1].tolist() == mixed.tolist()
