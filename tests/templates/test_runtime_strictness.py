"""Calls that fail with LLVM's device runtime also fail with the harness's."""

import re
from pathlib import Path

import numpy as np
import pytest

from harness.amdgcn.target import find_target
from harness.compiler.device_runtime import select_runtime_parts
from harness.core.results import Outcome
from harness.ir import Module
from harness.ir.analysis.openmp import ThreadContexts
from harness.workloads.reduction.workload import TemplateWorkload
from tests.support.kernels import run_ir
from tests.support.openmp import build_ir, launch_build

ONE_ITERATION = (Path(__file__).parents[1] / "inputs" / "verdicts" / "one_iteration_per_thread.ll").read_text()
LOOPS = {
    "distribute_for": ("i32, i32, i32, i32", "i32 6, i32 1, i32 0, i32 {chunk}", ["teams", "threads"]),
    "distribute": ("i32, i32", "i32 6, i32 {chunk}", ["teams"]),
    "for": ("i32, i32, i32", "i32 6, i32 1, i32 {chunk}", ["threads"]),
}
FORK = """
@k_kernel_environment = addrspace(1) constant { { i8, i8, i8, i32, i32, i32, i32, i32, i32 }, ptr, ptr } {
  { i8, i8, i8, i32, i32, i32, i32, i32, i32 }
  { i8 1, i8 NESTING, i8 MODE, i32 1, i32 256, i32 0, i32 0, i32 0, i32 0 },
  ptr null, ptr null }
define amdgpu_kernel void @k(ptr %launch, ptr %out) {
  %slot = alloca ptr, addrspace(5)
  %captures = addrspacecast ptr addrspace(5) %slot to ptr
  %role = call i32 @__kmpc_target_init(ptr addrspacecast (ptr addrspace(1) @k_kernel_environment to ptr), ptr %launch)
  %is_main = icmp eq i32 %role, -1
  br i1 %is_main, label %body, label %done
body:
  store ptr %out, ptr %captures
  call void @__kmpc_parallel_60(
    ptr null, i32 0, i32 IF, i32 -1, i32 -1, ptr @REGION, ptr null, ptr %captures, i64 1, i32 0)
  call void @__kmpc_target_deinit()
  br label %done
done:
  ret void
}
define internal void @count(ptr %thread, ptr %bound, ptr %out) {
  %before = atomicrmw add ptr %out, i32 1 monotonic
  ret void
}
define internal void @nest(ptr %thread, ptr %bound, ptr %out) {
  %slot = alloca ptr, addrspace(5)
  %captures = addrspacecast ptr addrspace(5) %slot to ptr
  store ptr %out, ptr %captures
  call void @__kmpc_parallel_60(
    ptr null, i32 0, i32 1, i32 -1, i32 -1, ptr @count, ptr null, ptr %captures, i64 1, i32 0)
  ret void
}
declare i32 @__kmpc_target_init(ptr, ptr)
declare void @__kmpc_target_deinit()
declare void @__kmpc_parallel_60(ptr, i32, i32, i32, i32, ptr, ptr, ptr, i64, i32)
"""


def run_loop(ir, **options):
    execution = run_ir(ir, np.full(6, -1, np.int32), **{"threads": 1, **options})
    assert execution.fault is None
    return [index for index in execution.args[0].tolist() if index >= 0]


def make_loop(construct, flag, chunk=0):
    types, arguments, _ = LOOPS[construct]
    ir = ONE_ITERATION.replace("distribute_for", construct).replace("i32, i32, i32, i32, i8)", f"{types}, i8)")
    return ir.replace("i32 6, i32 1, i32 0, i32 0, i8 1", f"{arguments.format(chunk=chunk)}, i8 {flag}")


def run_fork(mode=2, nesting=1, if_clause=1, region="count", extra_ir="", **options):
    values = {"MODE": mode, "NESTING": nesting, "IF": if_clause, "REGION": region}
    ir = re.sub("|".join(values), lambda name: str(values[name[0]]), FORK)
    return run_ir(ir + extra_ir, np.zeros(1, np.int32), threads=128, **options)


def get_count(execution):
    assert execution.fault is None
    return execution.args[0][0]


@pytest.mark.parametrize("chunk", [0, 1])
@pytest.mark.parametrize("construct", LOOPS)
def test_the_one_iteration_flag_stops_a_thread_after_its_first_iteration(construct, chunk):
    assert run_loop(make_loop(construct, 1, chunk)) == [0]
    assert run_loop(make_loop(construct, 0, chunk)) == list(range(6))


@pytest.mark.parametrize("assumed", [["teams"], ["threads"], ["teams", "threads"]], ids="+".join)
@pytest.mark.parametrize("construct", LOOPS)
def test_oversubscription_assumptions_imply_one_iteration(construct, assumed):
    constants = "".join(
        f"@__omp_rtl_assume_{level}_oversubscription = weak_odr addrspace(1) constant i32 {int(level in assumed)}\n"
        for level in ("teams", "threads")
    )
    is_implied = set(LOOPS[construct][2]) <= set(assumed)
    assert run_loop(make_loop(construct, 0) + constants) == ([0] if is_implied else list(range(6)))


def test_a_combined_loop_outside_a_team_starts_at_the_hardware_thread_id():
    ir = ONE_ITERATION.replace("i32 6, i32 1,", "i32 6, i32 3,")
    assert run_loop(ir, threads=3) == [0, 1, 2]


def test_execution_mode_6_is_spmd():
    ir = build_ir(ONE_ITERATION.encode()).lowered.ir
    assert "generic" not in select_runtime_parts(ir)
    assert not ThreadContexts(Module(ir)).on_main_thread
    assert get_count(run_fork(mode=6)) == 128


def test_every_thread_of_an_spmd_kernel_runs_a_region_whose_if_clause_is_false():
    assert get_count(run_fork(if_clause=0)) == 128
    assert get_count(run_fork(if_clause=0, mode=1)) == 1


def test_nested_region_traps_if_the_module_disables_nesting():
    assumption = "@__omp_rtl_assume_no_nested_parallelism = weak_odr hidden addrspace(1) constant i32 1\n"
    assert get_count(run_fork(region="nest")) == 128
    for execution in (run_fork(region="nest", nesting=0), run_fork(region="nest", extra_ir=assumption)):
        assert (execution.outcome, execution.fault.function) == (
            Outcome.TRAP,
            "__rt_fault_nested_parallelism_is_disabled",
        )


def test_a_generic_region_without_a_wrapper_traps_until_the_pass_adds_one():
    fault = run_fork(mode=1).fault
    assert (fault.outcome, fault.function) == (Outcome.TRAP, "__rt_fault_parallel_region_has_no_wrapper")
    assert get_count(run_fork(mode=1, passes=("add-region-wrappers",))) == 64


@pytest.mark.parametrize("llvm_major", [22, 23])
def test_a_teams_reduction_ignores_the_workers_of_a_generic_kernel(llvm_major):
    params = {"by": "value", "mode": "generic", "teams": 2, "threads": 128}
    instance = TemplateWorkload("reduction.ll.j2", params).render(find_target("gfx90a"), llvm_major)
    teams_call = re.search(
        r"(  %buffer = .*\n)?  %status = call .*team\w*_reduce_nowait[^=]*?_func\)\n", instance.get_source_text()
    )[0]
    # Each worker also calls the teams reduction, just before the reduction across its team.
    threads_call = "  %status = call i32 @__kmpc_nvptx_parallel_reduce"
    ir = instance.get_source_text().replace(threads_call, teams_call.replace("%status", "%ignored") + threads_call)
    execution = launch_build(build_ir(ir.encode(), hoist=True), instance.launch)
    assert (execution.fault, execution.args[0].tolist()) == (None, instance.expected[0].values.tolist())


def run_query(name):
    region = f"""
declare i32 @{name}()
define internal void @query(ptr %thread, ptr %bound, ptr %out) {{
  %value = call i32 @{name}()
  store atomic i32 %value, ptr %out monotonic, align 4
  ret void
}}
"""
    return run_fork(region="query", extra_ir=region)


@pytest.mark.parametrize("name", ["omp_get_max_teams", "omp_get_teams_thread_limit", "omp_get_supported_active_levels"])
def test_a_query_that_llvms_runtime_lacks_is_unsupported(name):
    fault = run_query(name).fault
    assert fault.outcome == Outcome.UNSUPPORTED
    assert name in fault.message


@pytest.mark.parametrize(
    ("name", "expected"), [("omp_get_default_device", -1), ("omp_get_initial_device", -1), ("omp_get_place_num", 0)]
)
def test_constant_queries_return_llvms_values(name, expected):
    assert get_count(run_query(name)) == expected


DISPATCH = """
define internal void @dispatch(ptr %thread, ptr %bound, ptr %out) {{
entry:
  %slot = alloca [4 x i32], addrspace(5)
  %is_last = addrspacecast ptr addrspace(5) %slot to ptr
  %lower = getelementptr i32, ptr %is_last, i32 1
  %upper = getelementptr i32, ptr %is_last, i32 2
  %step = getelementptr i32, ptr %is_last, i32 3
  %passed = load i32, ptr %thread
  %queried = call i32 @__kmpc_global_thread_num(ptr null)
  call void @__kmpc_dispatch_init_4(ptr null, i32 {thread_id}, i32 {schedule}, i32 0, i32 199, i32 1, i32 1)
  br label %next
next:
  %status = call i32 @__kmpc_dispatch_next_4(ptr null, i32 0, ptr %is_last, ptr %lower, ptr %upper, ptr %step)
  %has_chunk = icmp ne i32 %status, 0
  br i1 %has_chunk, label %chunk, label %done
chunk:
  %first = load i32, ptr %lower
  %last = load i32, ptr %upper
  %span = sub i32 %last, %first
  %length = add i32 %span, 1
  %before = atomicrmw add ptr %out, i32 %length monotonic
  br label %next
done:
  call void @__kmpc_dispatch_deinit(ptr null, i32 0)
  ret void
}}
declare i32 @__kmpc_global_thread_num(ptr)
declare void @__kmpc_dispatch_init_4(ptr, i32, i32, i32, i32, i32, i32)
declare i32 @__kmpc_dispatch_next_4(ptr, i32, ptr, ptr, ptr, ptr)
declare void @__kmpc_dispatch_deinit(ptr, i32)
"""
SCHEDULES = {"dynamic": 35, "runtime": 37, "auto": 38, "ordered": 67}


def run_dispatch(schedule, thread_id, **options):
    region = DISPATCH.format(schedule=SCHEDULES[schedule], thread_id=thread_id)
    return run_fork(region="dispatch", extra_ir=region, **options)


@pytest.mark.parametrize(
    ("schedule", "expected"), [("dynamic", 200), ("runtime", 2 * 128), ("auto", 2 * 128), ("ordered", 200 * 128)]
)
def test_the_global_thread_id_selects_the_chunks_of_a_static_dispatch(schedule, expected):
    assert get_count(run_dispatch(schedule, "%passed")) == 200
    assert get_count(run_dispatch(schedule, 0)) == expected


def test_a_dispatch_thread_id_outside_the_team_traps():
    for execution in (run_dispatch("runtime", 128), run_dispatch("dynamic", "%passed", mode=1, if_clause=0)):
        assert execution.fault.function == "__rt_fault_dispatch_thread_id_is_outside_the_team"
    assert get_count(run_dispatch("dynamic", "%queried", mode=1, if_clause=0)) == 200


def test_only_thread_0_runs_a_dispatched_loop_in_a_serial_spmd_region():
    assert get_count(run_dispatch("dynamic", "%passed", if_clause=0)) == 200


@pytest.mark.parametrize("construct", ["distribute", "for"])
def test_a_chunked_loop_that_llvms_runtime_never_runs_traps(construct):
    fault = run_ir(make_loop(construct, 0, chunk=2), np.zeros(6, np.int32), threads=1).fault
    assert (fault.outcome, fault.function) == (Outcome.TRAP, "__rt_fault_chunked_loop_runs_no_iterations")


def test_a_chunked_combined_loop_skips_iterations():
    assert run_loop(make_loop("distribute_for", 0, chunk=2)) == [0, 2, 4]
    assert run_loop(make_loop("distribute_for", 1, chunk=2)) == [0]


def test_target_init_returns_their_ids_to_the_other_lanes_of_the_main_wave():
    ir = ONE_ITERATION.replace("i8 0, i8 0, i8 6", "i8 1, i8 0, i8 1")
    body = """ %thread = call i32 @llvm.amdgcn.workitem.id.x()
 %address = getelementptr i32, ptr %p, i32 %thread
 store i32 %r, ptr %address
"""
    ir = re.sub(r" call void @__kmpc_distribute_for.*\n.*deinit\(\)\n", body, ir)
    execution = run_ir(ir, np.zeros(64, np.int32), threads=64)
    assert (execution.fault, execution.args[0].tolist()) == (None, [-1, *range(1, 64)])


@pytest.mark.parametrize("across", ["parallel", "teams", "both"])
@pytest.mark.parametrize("threads", [37, 129, 192])
def test_an_optimized_generic_reduction_is_correct_below_its_thread_limit(across, threads):
    params = {"by": "value", "mode": "generic", "across": across, "threads": threads, "thread_limit": 1024}
    instance = TemplateWorkload("reduction.ll.j2", params).render(find_target("gfx90a"))
    execution = launch_build(build_ir(instance.get_source_text().encode(), 3, hoist=True), instance.launch)
    assert (execution.fault, execution.args[0].tolist()) == (None, instance.expected[0].values.tolist())
