"""The parts of the device runtime that are linked only on demand."""

import numpy as np
import pytest

from harness.core.results import Outcome
from tests.support.kernels import run_ir
from tests.support.llvm import needs_llvm22
from tests.support.openmp import compile_device_ir

OPTIMIZABLE = ("-O1", "-Xclang", "-disable-llvm-passes")
LEVELS = pytest.mark.parametrize("opt", [0, 3])


def launch_construct(construct, out, opt=0, **options):
    ir = compile_device_ir("clang", "library_constructs.c", f"-D{construct}", *OPTIMIZABLE).decode()
    return run_ir(ir, out, opt=opt, seed=1 + opt, **options)


def get_output(construct, size, opt=0, **options):
    execution = launch_construct(construct, np.zeros(size, int), opt, **options)
    assert execution.fault is None
    return execution.args[0]


@needs_llvm22
@LEVELS
def test_dispatched_loops_run_each_iteration_once_in_chunks(opt):
    out = get_output("SCHEDULES", 901, opt, threads=70)
    dynamic, guided, runtime = out[:900].reshape(3, 300)
    assert dynamic.tolist() == np.repeat(dynamic[::7], 7)[:300].tolist()
    assert len(set(guided[:4])) == 1
    assert all(row.min() >= 1 and row.max() <= 70 and len(set(row)) > 1 for row in (dynamic, guided, runtime))
    in_order = 0
    for iteration in range(300):
        in_order = in_order * 3 % 1009 + iteration
    assert out[900] == in_order


@needs_llvm22
@LEVELS
def test_critical_single_masked_and_wide_atomics_count_every_update(opt):
    out = get_output("EXCLUSION", 6, opt, groups=3, threads=70)
    assert (out[:4].tolist(), out[4:].view(complex)[0]) == ([210, 3, 195, 0], 15 + 30j)


@needs_llvm22
def test_lock_contention_within_a_wave_is_unsupported():
    fault = launch_construct("CONTENDED", np.zeros(1, int)).fault
    assert (fault.outcome, fault.function) == (Outcome.UNSUPPORTED, "__rt_unsupported_lock_contended_within_a_wave")


@needs_llvm22
def test_lock_routines_trap_as_in_llvms_runtime():
    fault = launch_construct("LOCK", np.zeros(1, int)).fault
    assert (fault.outcome, fault.function) == (Outcome.TRAP, "__rt_fault_lock_routines_trap_on_amdgpu")


@needs_llvm22
def test_malloc_returns_disjoint_blocks_and_double_free_traps():
    assert get_output("HEAP", 2, groups=3, threads=70)[0] == 9 * sum(thread * (1 + thread % 9) for thread in range(70))
    assert launch_construct("HEAP", np.array([0, 1]), threads=1).fault.function.endswith("memory_that_is_not_allocated")


@needs_llvm22
def test_tasks_execute_with_shared_and_firstprivate_variables():
    assert get_output("TASKS", 8, threads=8).tolist() == [3 * thread for thread in range(8)]


@needs_llvm22
def test_task_reductions_are_undefined_as_in_llvms_runtime():
    fault = launch_construct("TASK_REDUCTION", np.zeros(1, int)).fault
    assert fault.outcome == Outcome.UNSUPPORTED
    assert "__kmpc_taskred_init" in fault.message


@needs_llvm22
@LEVELS
def test_environment_queries_return_the_expected_values(opt):
    assert get_output("QUERIES", 10, opt, threads=256).tolist() == [192, 64, 0, 64, 1, -1, 5, 0, 1, 1]


@needs_llvm22
def test_fortran_assigns_between_sections_that_overlap():
    a = np.arange(24, dtype=np.int32).reshape(6, 4)
    execution = run_ir(compile_device_ir("flang", "assignments.f90").decode(), a, passes=("hoist-allocas",))
    a[0:2] = a[2:5:2, ::-1]
    a[2:6, 1:] = a[1:5, :3].copy()
    a[4:, 0:3:2] = 77
    assert (execution.fault, execution.args[0].tolist()) == (None, a.tolist())


CHUNKED_LOOP = """
%Configuration = type { i8, i8, i8, i32, i32, i32, i32, i32, i32 }
%Environment = type { %Configuration, ptr, ptr }
@k_kernel_environment = addrspace(1) constant %Environment {
  %Configuration { i8 0, i8 0, i8 2, i32 1, i32 64, i32 0, i32 0, i32 0, i32 0 }, ptr null, ptr null }

define amdgpu_kernel void @k(ptr %launch, ptr %out, i32 %block, i32 %chunk) {
  %captures = alloca [3 x ptr], addrspace(5)
  %generic = addrspacecast ptr addrspace(5) %captures to ptr
  %role = call i32 @__kmpc_target_init(ptr addrspacecast (ptr addrspace(1) @k_kernel_environment to ptr), ptr %launch)
  %a = insertvalue { ptr, i32, i32, i32 } zeroinitializer, ptr %out, 0
  %b = insertvalue { ptr, i32, i32, i32 } %a, i32 %block, 1
  %c = insertvalue { ptr, i32, i32, i32 } %b, i32 %chunk, 2
  store { ptr, i32, i32, i32 } %c, ptr %generic
  call void @__kmpc_parallel_60(
    ptr null, i32 0, i32 1, i32 -1, i32 -1, ptr @region, ptr null, ptr %generic, i64 2, i32 0)
  ret void
}
define internal void @region(ptr %thread, ptr %bound, ptr %out, ptr %sizes) {
  %both = ptrtoint ptr %sizes to i64
  %high = lshr i64 %both, 32
  %block = trunc i64 %both to i32
  %chunk = trunc i64 %high to i32
  call void @__kmpc_distribute_for_static_loop_4u(
    ptr null, ptr @body, ptr %out, i32 100, i32 5, i32 %block, i32 %chunk, i8 0)
  ret void
}
define internal void @body(i32 %index, ptr %out) {
  %team = call i32 @omp_get_team_num()
  %thread = call i32 @omp_get_thread_num()
  %tens = mul i32 %team, 10
  %owner = add i32 %tens, %thread
  %at = getelementptr i32, ptr %out, i32 %index
  %before = atomicrmw add ptr %at, i32 %owner monotonic
  ret void
}
declare i32 @__kmpc_target_init(ptr, ptr)
declare void @__kmpc_parallel_60(ptr, i32, i32, i32, i32, ptr, ptr, ptr, i64, i32)
declare void @__kmpc_distribute_for_static_loop_4u(ptr, ptr, ptr, i32, i32, i32, i32, i8)
declare i32 @omp_get_team_num()
declare i32 @omp_get_thread_num()
"""


@pytest.mark.parametrize(("block", "chunk"), [(0, 0), (5, 1), (17, 0), (0, 3), (17, 3), (2**20, 2**10)])
def test_combined_loops_use_llvms_index_arithmetic(block, chunk):
    execution = run_ir(CHUNKED_LOOP, np.zeros(100, np.int32), block, chunk, groups=3, threads=5)
    block, chunk = block or 5, chunk or 1
    expected = np.zeros(100, int)
    for team, thread in np.ndindex(3, 5):
        length = np.clip(block - thread * chunk, 0, chunk)
        step = 15 if (block, chunk) == (5, 1) else 3 * block + length
        for first in range(team * block + thread, 100, step):
            expected[first : first + length] += 10 * team + thread
    assert (execution.fault, execution.args[0].tolist()) == (None, expected.tolist())
