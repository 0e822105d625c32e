"""The device runtime and the launcher follow the ABI of the module, whichever toolchain compiles it."""

import re
import subprocess
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.amdgcn.code_object import CodeObject
from harness.amdgcn.target import find_target
from harness.compiler.build import Build
from harness.compiler.device_runtime.abi import read_signatures
from harness.core.options import CompileOptions, SimulationOptions
from harness.core.results import FaultError, Launch, Outcome
from harness.workloads.kernel.launcher import execute_kernel
from harness.workloads.reduction.workload import TemplateWorkload
from tests.support.commands import run_harness
from tests.support.llvm import CLANG23, LLVM19, LLVM22, needs_clang23, needs_llvm19, needs_llvm22
from tests.support.openmp import PROGRAMS, build_ir, launch_build

VERDICTS = Path(__file__).parents[1] / "inputs" / "verdicts"
GFX90A = find_target("gfx90a")
FRONT_ENDS = [
    pytest.param(LLVM19, 19, marks=needs_llvm19, id="19"),
    pytest.param(LLVM22, 22, marks=needs_llvm22, id="22"),
    pytest.param(CLANG23, 23, marks=needs_clang23, id="23"),
]


@cache
def emit_device_ir(toolchain, source, *flags):
    device_only = ["-fopenmp", "--offload-arch=gfx90a", "-nogpulib", "-nogpuinc", "--offload-device-only"]
    command = [toolchain / "clang", "--no-default-config", *device_only, "-S", "-emit-llvm", *flags, source, "-o", "-"]
    return subprocess.run(command, capture_output=True, check=True, text=True).stdout


def launch_ir(ir, groups, threads, *args, **compile_options):
    build = Build(ir.encode(), CompileOptions(**compile_options))
    return launch_build(build, Launch((groups, 1, 1), (threads, 1, 1), args))


def get_result(execution):
    assert execution.fault is None
    return execution.args[0].tolist()


@pytest.mark.parametrize(("front_end", "major"), FRONT_ENDS)
def test_the_bundled_llvm_runs_each_front_ends_kernels(front_end, major):
    ir = emit_device_ir(front_end, VERDICTS / "launch_environment_last.c")
    arguments = np.zeros(4, np.int32), np.arange(4, dtype=np.int32)
    assert get_result(launch_ir(ir, 1, 256, *arguments, opt=2)) == [1, 2, 3, 4]
    ir = emit_device_ir(front_end, VERDICTS / "teams_reduction.c")
    assert get_result(launch_ir(ir, 4, 256, np.zeros(1, np.int64), opt=2)) == [499500]


@needs_clang23
@pytest.mark.parametrize("opt", [0, 2])
def test_teams_reduction_is_correct_with_clang_23_as_front_end_and_backend(opt):
    ir = emit_device_ir(CLANG23, VERDICTS / "teams_reduction.c")
    for groups, threads in [(1, 256), (4, 256), (70, 5)]:
        execution = launch_ir(ir, groups, threads, np.zeros(1, np.int64), opt=opt, toolchain=CLANG23)
        assert get_result(execution) == [499500]


@needs_clang23
@pytest.mark.parametrize("opt", [0, 2])
def test_clang_23_reduces_across_teams_in_generic_mode(opt):
    ir = emit_device_ir(
        CLANG23, PROGRAMS / "generic_constructs.c", "-DTEAMS_SUM", "-O1", "-Xclang", "-disable-llvm-passes"
    )
    execution = launch_ir(ir, 9, 192, np.array([5]), opt=opt, toolchain=CLANG23)
    assert get_result(execution) == [5 + sum(sum(range(101 + team)) for team in range(9))]


@needs_clang23
def test_indirect_call_lookup_returns_a_device_pointer_unchanged():
    ir = emit_device_ir(CLANG23, PROGRAMS / "indirect_call.c")
    assert "@__llvm_omp_indirect_call_lookup" in ir
    results = [get_result(launch_ir(ir, 1, 64, np.array([selector, 10]), opt=0)) for selector in (0, 1)]
    assert results == [[0, 20], [1, 11]]


@needs_llvm22
def test_an_indirect_call_translates_a_host_pointer():
    program = PROGRAMS / "indirect_host_pointer.c"
    completed = run_harness("exec", program, "-O2", "--toolchain", LLVM22, "--device-runtime", "harness")
    assert completed.exit_code == 0, completed.output


@pytest.mark.parametrize(("front_end", "major"), FRONT_ENDS)
def test_the_reduction_template_makes_the_runtime_calls_of_each_front_end(front_end, major):
    def describe_abi(ir):
        # The template has flang's form of a loop, which differs from clang's.
        signatures = {name: signature for name, signature in read_signatures(ir).items() if "_static_" not in name}
        signatures.pop("@__kmpc_get_hardware_num_threads_in_block", None)  # clang's chunk size for `distribute`
        called = {name: signature for name, signature in signatures.items() if re.search(rf"call .*{name}\(", ir)}
        parameters = re.findall(r"%[\w.]+", re.search(r"amdgpu_kernel void .*", ir)[0])
        launch_index = parameters.index(re.search(r"call i32 @__kmpc_target_init\(.*(%\w+)\)", ir)[1])
        callbacks = re.findall(
            r"@_omp_reduction_([a-z_]+)", re.search(r"call .*team\w*_reduce_nowait.*?= icmp", ir, re.S)[0]
        )
        return called, re.search(r"ConfigurationEnvironmentTy = (.*)", ir)[1], launch_index == 0, callbacks

    template = (
        TemplateWorkload("reduction.ll.j2", {"type": "i64", "by": "value"}).render(GFX90A, major).get_source_text()
    )
    assert describe_abi(template) == describe_abi(emit_device_ir(front_end, VERDICTS / "teams_reduction.c"))


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.integers(0, 2000), st.integers(1, 80), st.integers(1, 200), st.integers(0, 5))
def test_llvm_23s_teams_reduction_is_correct_for_any_geometry(iterations, teams, threads, seed):
    params = {"iterations": iterations, "teams": teams, "threads": threads}
    instance = TemplateWorkload("reduction.ll.j2", params).render(GFX90A, 23)
    execution = launch_build(build_ir(instance.get_source_text().encode(), hoist=True), instance.launch, seed=seed)
    assert get_result(execution) == instance.expected[0].values.tolist()


def test_the_loops_of_llvm_21_take_no_flag_with_a_newer_toolchain():
    instance = TemplateWorkload("reduction.ll.j2", {"iterations": 500, "threads": 64}).render(GFX90A, 21)
    execution = launch_build(build_ir(instance.get_source_text().encode(), hoist=True), instance.launch)
    assert get_result(execution) == instance.expected[0].values.tolist()


ONE_ITERATION = (VERDICTS / "one_iteration_per_thread.ll").read_text()


@pytest.mark.parametrize(
    ("replacements", "message"),
    [
        ({"i32, i32 }": "i32, i32, i32 }", "i32 0 }": "i32 0, i32 0 }"}, "has the unknown type"),
        ({"ptr %e, ptr %p": "ptr %p, ptr %e"}, "is parameter 1"),
        ({"i32, i8)": "i32, i8, i32)", "i8 1)": "i8 1, i32 0)"}, "is declared as"),
    ],
)
def test_an_unknown_abi_is_unsupported(replacements, message):
    ir = ONE_ITERATION
    for old, new in replacements.items():
        ir = ir.replace(old, new)
    with pytest.raises(FaultError, match=message) as raised:
        launch_ir(ir, 1, 1, np.zeros(6, np.int32))
    assert raised.value.fault.outcome == Outcome.UNSUPPORTED


@pytest.mark.parametrize(("size", "parameters"), [(56, "ptr %a, ptr %b"), (48, "ptr %a, ptr %dyn_ptr")])
def test_a_code_object_with_an_unknown_abi_is_unsupported(size, parameters):
    ir = f"""
    @k_kernel_environment = addrspace(1) constant [{size} x i8] zeroinitializer
    define amdgpu_kernel void @k({parameters}) {{ ret void }}
    """
    code = CodeObject(Build(ir.encode(), CompileOptions()).code)
    with pytest.raises(FaultError, match="unknown OpenMP device runtime ABI") as raised:
        execute_kernel(code, Launch((1, 1, 1), (1, 1, 1), (np.zeros(1),)), SimulationOptions())
    assert raised.value.fault.outcome == Outcome.UNSUPPORTED


@needs_llvm22
@pytest.mark.parametrize("opt", [0, 2])
def test_teams_reduction_is_correct_in_code_object_version_4(opt):
    ir = emit_device_ir(LLVM22, VERDICTS / "teams_reduction.c", "-mcode-object-version=4")
    assert get_result(launch_ir(ir, 3, 100, np.zeros(1, np.int64), opt=opt)) == [499500]


def test_code_object_version_4_from_a_backend_option_alone_is_unsupported():
    fault = launch_ir(ONE_ITERATION, 1, 1, np.zeros(6, np.int32), llvm_args=("-amdhsa-code-object-version=4",)).fault
    assert (fault.outcome, fault.function) == (
        Outcome.UNSUPPORTED,
        "__rt_unsupported_code_object_version_4_without_module_flag",
    )
