"""Each command on the targets other than the default."""

import json
from pathlib import Path

import pytest
import yaml

from harness.amdgcn.target import TARGETS
from harness.core.options import DEFAULT_TARGET, CompileOptions
from harness.core.paths import CASES
from harness.workloads.application.build import ApplicationBuild
from harness.workloads.application.source_file import SourceFile
from tests.support.commands import run_harness, write_file
from tests.support.llvm import LLVM22, needs_llvm22

pytestmark = pytest.mark.usefixtures("workdir")
parametrize_other_targets = pytest.mark.parametrize("target", sorted(TARGETS.keys() - {DEFAULT_TARGET}))

COUNT_LANES_IR = """\
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %low = call i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 0)
  %lane = call i32 @llvm.amdgcn.mbcnt.hi(i32 -1, i32 %low)
  %element = getelementptr i32, ptr addrspace(1) %out, i32 %t
  store i32 %lane, ptr addrspace(1) %element
  ret void
}
"""

LAST_LANE_SOURCE = r"""
#include <omp.h>
#include <stdio.h>
static unsigned lane(void) {
#ifdef __AMDGCN__
  return __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0));
#else
  return 0;
#endif
}
int main(void) {
  unsigned last = 1, limit = 64; // A constant would cap the launch, the main thread's wave included.
#pragma omp target teams num_teams(1) thread_limit(limit) map(tofrom: last)
  {
    last = 0;
#pragma omp parallel
    if (omp_get_thread_num() == 63) last = lane();
  }
  printf("%u\n", last);
}
"""


def run_json_command(*args):
    process = run_harness(*args, "--json")
    assert process.exit_code == 0, process.output
    return json.loads(process.stdout)


@parametrize_other_targets
def test_launch_forms_waves_of_the_targets_size(target):
    options = "--target", target, "--groups", 1, "--threads", 100, "--arg", "i32[100]"
    (lanes,) = run_json_command("launch", write_file("lanes.ll", COUNT_LANES_IR), *options)["args"]
    assert lanes == [thread % TARGETS[target].wave_size for thread in range(100)]


@needs_llvm22
@parametrize_other_targets
@pytest.mark.parametrize(
    ("application", "options", "expected_output"),
    [("two_reductions.c", [], []), ("array_sum.f90", ["--passes=hoist-allocas"], ["8256"])],
    ids=["c", "fortran"],
)
def test_exec_runs_an_offload_application(target, application, options, expected_output):
    result = run_json_command(
        "exec", CASES / "programs" / application, "--target", target, "--toolchain", LLVM22, *options
    )
    assert (result["outcome"], result["launches"], result["stdout"].split()) == ("ok", 1, expected_output)


@needs_llvm22
@pytest.mark.parametrize(("target", "wave_size"), [("gfx1100", 32), ("gfx1100-wave64", 64)])
def test_wave_size_is_detected_from_a_linked_executable(workdir, target, wave_size):
    source = write_file("lanes.c", LAST_LANE_SOURCE)
    options = CompileOptions(target=target, toolchain=LLVM22)
    executable = workdir / "lanes"
    build = ApplicationBuild(SourceFile(source, source.read_bytes(), workdir), options)
    executable.write_bytes(build.executable)
    executable.chmod(0o700)
    result = run_json_command("exec", executable, "--toolchain", LLVM22)
    assert int(result["stdout"]) == wave_size - 1
    # libomptarget adds one wave for the main thread, of the size that the agent reports.
    assert result["kernels"][0]["threads"] == [64 + wave_size, 1, 1]


@pytest.mark.parametrize(("target", "threshold"), [("gfx942", 193), ("gfx1100", 129)])
def test_bisect_finds_the_headline_bugs_threshold(target, threshold):
    case = CASES / "reduction/headline_hardware.yaml"
    result = run_json_command("bisect", case, "-O0", "--passes=none", "--target", target, "--axis", "iterations")
    assert (result["previous"], result["value"]) == (threshold - 1, threshold)
    assert (result["before"], result["after"], result["confirmed"]) == ("ok", "wrong-result", True)


def test_bisect_reports_the_culprit_pass():
    result = run_json_command("bisect", CASES / "compiler-bugs/select_stack_slot.yaml", "-O2", "--target", "gfx1201")
    assert (result["pass"], result["function"], result["after"]) == ("si-fold-operands", "pick", "wrong-result")


def test_reduce_preserves_the_target_that_reproduces_the_failure():
    case = CASES / "compiler-bugs/dynamic_alloca_base.yaml"
    process = run_harness("reduce", case, "-O0", "--target", "gfx1201-wave64", "-j1", "-o", "out")
    assert process.exit_code == 0, process.output
    assert yaml.safe_load(Path("out/case.yaml").read_text())["target"] == "gfx1201-wave64"
    assert run_harness("run", "out/case.yaml", "--json", "run.json").exit_code == 1
    (result,) = json.loads(Path("run.json").read_text())["results"]
    assert (result["outcome"], result["fault"]["space"]) == ("memory-fault", "private")
    assert run_harness("run", "out/case.yaml", "--passes=hoist-allocas").exit_code == 0
