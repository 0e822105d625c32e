"""The simulator maps host memory on demand, and reports a shortage as a failure of the machine."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from harness.sim import prepare_engines
from tests.support.kernels import format_kernel_ir, make_zeros, run_ir

PRELUDE = """
import resource
resource.setrlimit(resource.RLIMIT_AS, (8 << 30, 8 << 30))
from harness.errors import MachineError
from harness.core.options import SimulationOptions
from harness.sim.runtime.device import Device
from tests.sim.test_progress import GRID_BARRIER
from tests.support.kernels import run_ir, make_zeros
"""
needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's RLIMIT_AS")


def run_within_8_gib(script):
    prepare_engines(["all"])
    command = [sys.executable, "-c", PRELUDE + script]
    result = subprocess.run(command, capture_output=True, text=True, check=False, cwd=Path(__file__).parents[2])
    assert result.returncode == 0, result.stderr
    return result.stdout


@needs_linux
def test_launches_run_within_8_gib_and_release_their_memory():
    script = """
for scratch in ("checked", "hardware", "hardware", "hardware"):
    print(run_ir(GRID_BARRIER, make_zeros(1), 2, groups=2, threads=1, scratch=scratch).outcome)
print(run_ir(GRID_BARRIER, make_zeros(1), 3000, opt=2, groups=3000, threads=1).outcome)
"""
    assert run_within_8_gib(script).split() == ["ok"] * 5


@needs_linux
def test_out_of_host_memory_is_a_machine_error():
    script = """
try:
    Device(SimulationOptions()).memory.allocate_buffer("buffer", 2 << 30)
except MachineError as error:
    print(error)
"""
    assert "out of host memory" in run_within_8_gib(script)


@pytest.mark.parametrize(("group_offset", "expected"), [(1, "ok"), (0, "race")])
def test_byte_stores_are_checked_in_every_block_of_a_large_buffer(group_offset, expected):
    body = f"""
      %lane_offset = mul i32 %t, 262144
      %group_offset = mul i32 %g, {group_offset}
      %offset = add i32 %lane_offset, %group_offset
      %byte = getelementptr i8, ptr addrspace(1) %out, i32 %offset
      %number = add i32 %g, 1
      %value = trunc i32 %number to i8
      store i8 %value, ptr addrspace(1) %byte"""
    run = run_ir(format_kernel_ir(body), make_zeros(64 * 262144, np.uint8), groups=2)
    assert run.outcome == expected
    if expected == "ok":
        assert run.args[0].reshape(64, -1)[:, :3].tolist() == [[1, 2, 0]] * 64


@pytest.mark.parametrize("checks", ["bounds", "all"])
def test_deep_recursion_returns_through_grown_frames(checks):
    function = """
    define i32 @sum(i32 %n) noinline {
      %done = icmp eq i32 %n, 0
      br i1 %done, label %base, label %recurse
    base:
      ret i32 0
    recurse:
      %m = sub i32 %n, 1
      %rest = call i32 @sum(i32 %m)
      %total = add i32 %rest, %n
      ret i32 %total
    }"""
    ir = format_kernel_ir(
        "%total = call i32 @sum(i32 300)\nstore i32 %total, ptr addrspace(1) %dest", declarations=function
    )
    run = run_ir(ir, make_zeros(128), groups=2, threads=128, stack=65536, checks=checks)
    assert (run.outcome, set(run.args[0].tolist())) == ("ok", {45150})
