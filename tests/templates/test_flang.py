"""The headline bug in IR from flang, linked with the harness's device runtime."""

import re

import numpy as np
import pytest

from harness.core.results import Launch, Outcome
from tests.support.llvm import LLVM22
from tests.support.openmp import APPLICATIONS, build_ir, compile_device_ir, launch_build

pytestmark = pytest.mark.skipif(not (LLVM22 / "flang").exists(), reason=f"needs Debian's flang-22 in {LLVM22}")

CORRECT_BUILDS = [(0, True), (3, False), (3, True)]


def build_array_sum(opt, hoist):
    return build_ir(compile_device_ir("flang", APPLICATIONS / "array_sum.f90"), opt, hoist)


def create_launch(threads):
    return Launch((1, 1, 1), (threads, 1, 1), (np.zeros(1, np.int32), np.zeros(1, np.int32)))


def get_combiner_metadata(build):
    return [metadata for name, metadata in build.metadata.items() if "reduction_func" in name]


def test_the_unhoisted_build_has_a_dynamic_stack_and_faults():
    build = build_array_sum(0, hoist=False)
    assert [combiner.has_dyn_sized_stack for combiner in get_combiner_metadata(build)] == [True, True]
    assert all("omp.reduction.nonatomic.body" in combiner.reason for combiner in get_combiner_metadata(build))
    fault = launch_build(build, create_launch(128)).fault
    assert (fault.outcome, fault.space) == (Outcome.MEMORY_FAULT, "private")


def test_hoisting_clears_has_dyn_sized_stack():
    assert [combiner.has_dyn_sized_stack for combiner in get_combiner_metadata(build_array_sum(0, hoist=True))] == [
        False,
        False,
    ]


@pytest.mark.parametrize("scratch", ["checked", "hardware"])
@pytest.mark.parametrize(("opt", "hoist"), CORRECT_BUILDS)
def test_hoisted_or_optimized_builds_compute_the_expected_sum(opt, hoist, scratch):
    build = build_array_sum(opt, hoist)
    assert not any(combiner.has_dyn_sized_stack for combiner in get_combiner_metadata(build))
    execution = launch_build(build, create_launch(128), scratch=scratch)
    assert execution.fault is None
    assert execution.args[0].tolist() == [8256]


@pytest.mark.parametrize(("threads", "is_correct"), [(64, True), (128, False)])
def test_unhoisted_build_fails_with_two_waves_in_hardware_scratch_mode(threads, is_correct):
    # What the overflow corrupts depends on the order of waves; in launch order it is a loop's bound, hence the budget.
    execution = launch_build(
        build_array_sum(0, hoist=False), create_launch(threads), scratch="hardware", checks="bounds", budget=5_000_000
    )
    assert execution.outcome != Outcome.UNSUPPORTED
    assert (execution.fault is None and execution.args[0].tolist() == [8256]) == is_correct


def test_flang_stores_a_dangling_stack_pointer_in_a_partial_wave():
    ir = compile_device_ir("flang", APPLICATIONS / "array_sum.f90").decode()
    assert launch_build(build_ir(ir.encode(), hoist=True), create_launch(100)).outcome == Outcome.UNINITIALIZED

    pointer_copy = r"store ptr (%\d+), ptr (%\d+), align 8\n(?=  br label %ifcont)"
    data_copy = r"%to = load ptr, ptr \2\n  %data = load i32, ptr \1\n  store i32 %data, ptr %to\n"
    repaired, shuffle_functions = re.subn(pointer_copy, data_copy, ir)
    execution = launch_build(build_ir(repaired.encode(), hoist=True), create_launch(100))
    assert (shuffle_functions, execution.fault, execution.args[0].tolist()) == (2, None, [8256])
