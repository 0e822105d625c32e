"""`--trace`, and source lines in faults."""

import json
import re

import pytest

from tests.support.commands import run_harness
from tests.support.kernels import format_kernel_ir
from tests.support.llvm import needs_llvm22, run_tool

TRIPLED = format_kernel_ir(
    "%v = call i32 @triple(i32 %t)\nstore i32 %v, ptr addrspace(1) %dest",
    declarations="define i32 @triple(i32 %x) noinline {\n%y = mul i32 %x, 3\nret i32 %y\n}",
)


@pytest.fixture
def launch(tmp_path):
    (file := tmp_path / "k.ll").write_text(TRIPLED)
    return lambda *flags: run_harness("launch", file, "--groups=1", "--threads=128", "--arg=i32[128]", "--json", *flags)


@pytest.mark.parametrize("checks", ["all", "bounds"])
def test_a_trace_has_a_line_for_each_instruction_executed(launch, checks):
    plain_run, traced_run = launch("--checks", checks), launch("--trace", "--checks", checks)
    report = json.loads(traced_run.stdout)
    assert report["args"] == json.loads(plain_run.stdout)["args"]
    lines = [line for line in traced_run.stderr.splitlines() if line.startswith("g0 w")]
    assert len(lines) == report["instructions"] == json.loads(plain_run.stdout)["instructions"]
    assert re.search(r"w1 +triple\+.* v0\[0-63\]=0xc0,0xc3,0xc6,0xc9,\.\.\.", traced_run.stderr)
    assert re.search(r"global_store_dword .* at\[0-63\]=0x\w+100,", traced_run.stderr)


def test_filters_narrow_the_trace(launch):
    lines = launch("-O2", "--trace-function=tri*", "--trace-wave=1", "--trace-lane=2").stderr.splitlines()
    assert {tuple(line.partition("+")[0].split()) for line in lines} == {("g0", "w1", "triple")}
    assert [line.split()[-1] for line in lines if "=" in line] == [f"v0[2]={66 * 3:#x}"]


@pytest.mark.parametrize("flag", ["--trace-function=nothing", "--trace-wave=2", "--trace-lane=64"])
def test_trace_filter_that_matches_nothing_is_rejected(launch, flag):
    result = launch(flag)
    assert result.exit_code == 2
    assert flag.partition("=")[0] in result.stderr


@needs_llvm22
@pytest.mark.parametrize("opt", ["-O0", "-O2"])
def test_a_fault_shows_its_source_line_and_the_instructions_around_it(tmp_path, opt):
    (source := tmp_path / "stray.cl").write_text("kernel void k(global int *out) {\n\n  out[9] = 1;\n}\n")
    flags = "-cl-no-stdinc -target amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib -g -c"
    run_tool("clang", *flags.split(), opt, source, "-o", tmp_path / "k.o")
    result = run_harness("launch", tmp_path / "k.o", "--groups=1", "--threads=1", "--arg=i32[9]", "--json")
    fault = json.loads(result.stdout)["fault"]
    assert fault["source"].endswith("stray.cl:3")
    assert [line[:2] for line in fault["listing"]].count("=>") == 1
    assert len(fault["listing"]) > 3
