"""The device runtime, called by clang's code and by the reduction template."""

import re

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from harness.amdgcn.target import find_target
from harness.compiler.device_runtime import needs_runtime
from harness.core.results import Launch, Outcome
from harness.workloads.reduction.workload import TemplateWorkload
from tests.support.llvm import needs_llvm22
from tests.support.openmp import build_ir, compile_device_ir, launch_build

GFX90A = find_target("gfx90a")


def run_construct(construct, teams, threads, *args, clauses="", index="int", opt=0, **options):
    ir = compile_device_ir("clang", "spmd_constructs.c", f"-D{construct}", f"-DCLAUSES={clauses}", f"-DINDEX={index}")
    return launch_build(build_ir(ir, opt), Launch((teams, 1, 1), (threads, 1, 1), args), **options)


def get_results(execution):
    assert execution.fault is None
    return [argument.tolist() for argument in execution.args]


def assert_unsupported(execution, feature):
    assert (execution.outcome, execution.fault.function) == (Outcome.UNSUPPORTED, f"__rt_unsupported_{feature}")


def test_needs_runtime_is_true_only_for_runtime_functions():
    assert all(needs_runtime([name]) for name in ["__kmpc_barrier", "omp_get_team_num", "_FortranAAssign"])
    assert not needs_runtime(["llvm.trap", "compute"])


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(0, 3000), st.integers(1, 12), st.integers(1, 200), st.integers(0, 5))
@example(iterations=3000, teams=2, threads=1024, seed=0)
def test_any_geometry_and_schedule_reduces_every_iteration_once(iterations, teams, threads, seed):
    params = {"slots": 5, "thread_limit": 1024, "iterations": iterations, "teams": teams, "threads": threads}
    instance = TemplateWorkload("reduction.ll.j2", params).render(GFX90A)
    execution = launch_build(build_ir(instance.get_source_text().encode(), hoist=True), instance.launch, seed=seed)
    assert get_results(execution)[0] == instance.expected[0].values.tolist()


@pytest.mark.parametrize(
    ("original", "replacement"),
    [
        ("i8 0, i8 9, i8 0, i8 0 }", "i8 0, i8 27, i8 0, i8 0 }"),
        ("i8 0, i8 9, i8 0, i8 0 }", "i8 2, i8 9, i8 0, i8 0 }"),
    ],
    ids=["from a real", "from another rank"],
)
def test_fortran_assignment_with_mismatched_type_or_rank_is_unsupported(original, replacement):
    instance = TemplateWorkload("reduction.ll.j2", {}).render(GFX90A)
    build = build_ir(instance.get_source_text().replace(original, replacement).encode(), hoist=True)
    assert_unsupported(launch_build(build, instance.launch), "fortran_assignment")


@needs_llvm22
@pytest.mark.parametrize(
    ("clauses", "index", "opt"),
    [("", "int", 0), ("", "long", 3), ("dist_schedule(static) schedule(static)", "unsigned", 0)],
)
@pytest.mark.parametrize(("teams", "threads"), [(1, 256), (3, 100), (7, 1)])
def test_clang_teams_reduction_computes_the_expected_sum(clauses, index, opt, teams, threads):
    execution = run_construct("TEAMS_SUM", teams, threads, np.array([5]), clauses=clauses, index=index, opt=opt)
    assert get_results(execution) == [[5 + sum(i * i for i in range(1000))]]


@needs_llvm22
@pytest.mark.parametrize("index", ["int", "unsigned long"])
@pytest.mark.parametrize("threads", [7, 128])
@pytest.mark.parametrize("chunk", [None, 3])
def test_static_schedules_assign_each_iteration_to_the_expected_thread(index, threads, chunk):
    clauses = f"schedule(static, {chunk})" if chunk else "schedule(static)"
    execution = run_construct("OWNERS", 1, threads, np.array([0]), np.zeros(100, int), clauses=clauses, index=index)
    if chunk:
        owners = [iteration // chunk % threads for iteration in range(100)]
    else:
        owners = [thread for thread, iterations in enumerate(np.array_split(range(100), threads)) for _ in iterations]
    assert get_results(execution) == [[99], [1 + owner for owner in owners]]


@needs_llvm22
@pytest.mark.parametrize(("clauses", "members"), [("", 70), ("num_threads(omp_get_num_teams())", 2)])
def test_queries_return_team_state_in_outer_and_nested_regions(clauses, members):
    execution = run_construct("QUERIES", 2, 70, np.zeros(2 * members * 4, int), clauses=clauses)
    team = [value for thread in range(members) for value in (2, 210, members, thread == 0)]
    assert get_results(execution) == [team * 2]


@needs_llvm22
@pytest.mark.parametrize("opt", [0, 3])
def test_barrier_synchronizes_a_team_smaller_than_the_group(opt):
    for seed, members in enumerate([1, 2, 64, 70, 199, 200]):
        count = np.int64(members)
        execution = run_construct("NEIGHBOURS", 1, 200, count, np.zeros(201, int), count, opt=opt, seed=seed)
        rotated = [(thread + 1) % members for thread in range(members)]
        assert get_results(execution)[1] == [sum(rotated), *rotated, *[0] * (200 - members)]


OPTIMIZABLE = ("-O1", "-Xclang", "-disable-llvm-passes")
BUILDS = pytest.mark.parametrize(("opt", "flags"), [(0, ()), (3, OPTIMIZABLE)], ids=["O0", "O3"])


def build_generic_kernel(construct, opt=0, flags=(), clauses=""):
    return build_ir(
        compile_device_ir("clang", "generic_constructs.c", f"-D{construct}", f"-DCLAUSES={clauses}", *flags), opt
    )


def read_configuration(build):
    """Returns the kernel environment's state machine flag and execution mode."""
    return tuple(map(int, re.search(r"EnvironmentTy \{ i8 (\d), i8 \d, i8 (\d)", build.optimized_ir).groups()))


@needs_llvm22
@BUILDS
@pytest.mark.parametrize(("clauses", "teams"), [("", [192, 128, 1, 1]), ("num_threads(70)", [64, 64, 1, 1])])
def test_generic_mode_rounds_teams_down_to_full_waves(opt, flags, clauses, teams):
    build = build_generic_kernel("REGIONS", opt, flags, clauses)
    assert read_configuration(build) == (opt == 0, 1)
    for seed, (threads, team) in enumerate(zip([256, 200, 100, 1], teams, strict=True)):
        execution = launch_build(build, Launch((3, 1, 1), (threads, 1, 1), (np.zeros(12, int),)), seed=seed)
        assert get_results(execution) == [[45150, 3 * team, 30 * team**2, 10] * 3]


@needs_llvm22
@BUILDS
def test_generic_mode_teams_reduction_computes_the_expected_sum(opt, flags):
    for seed in range(3):
        launch = Launch((9, 1, 1), (192, 1, 1), (np.array([5]),))
        execution = launch_build(build_generic_kernel("TEAMS_SUM", opt, flags), launch, seed=seed)
        assert get_results(execution) == [[5 + sum(sum(range(101 + team)) for team in range(9))]]


@needs_llvm22
@pytest.mark.parametrize(("opt", "flags", "mode", "team"), [(0, (), 1, 64), (3, OPTIMIZABLE, 3, 128)])
def test_openmp_opt_can_turn_a_generic_kernel_into_spmd(opt, flags, mode, team):
    build = build_ir(compile_device_ir("clang", "spmd_constructs.c", "-DGENERIC", *flags), opt)
    assert read_configuration(build)[1] == mode
    execution = launch_build(build, Launch((1, 1, 1), (128, 1, 1), (np.zeros(128, int),)), seed=1)
    assert get_results(execution) == [[2] + [1] * (team - 1) + [0] * (128 - team)]


@needs_llvm22
@pytest.mark.parametrize(
    ("misuse", "fault"),
    [
        (1, "free_shared_is_not_of_the_newest_allocation"),
        (2, "free_shared_has_the_wrong_size"),
        (3, "shared_memory_leaked"),
    ],
)
def test_misuse_of_shared_memory_traps(misuse, fault):
    valid, invalid = (
        launch_build(build_generic_kernel("MISUSE"), Launch((1, 1, 1), (128, 1, 1), (np.array([selector]),)))
        for selector in (0, misuse)
    )
    assert (valid.outcome, invalid.outcome, invalid.fault.function) == (Outcome.OK, Outcome.TRAP, f"__rt_fault_{fault}")
