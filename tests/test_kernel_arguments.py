"""Each type of parameter receives its argument, and an argument of another value kind or type is an input error."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import harness as api
from harness.compiler.device_code import open_device_code
from harness.core.options import CompileOptions, SimulationOptions
from harness.core.results import Launch
from harness.errors import InputError
from harness.workloads.arguments.layout import convert_to_lists
from harness.workloads.arguments.parser import parse_argument
from harness.workloads.kernel.launcher import execute_kernel
from tests.support.commands import run_harness, write_file

INPUTS = Path(__file__).parent / "inputs" / "verdicts"
ARGUMENT_TYPES = INPUTS / "kernel_argument_types.ll"

COPY_PADDED_STRUCT = """
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %s = alloca { i8, i32 }, addrspace(5)
  store i8 1, ptr addrspace(5) %s
  %v = getelementptr { i8, i32 }, ptr addrspace(5) %s, i32 0, i32 1
  store i32 2, ptr addrspace(5) %v
  call void @llvm.memcpy.p1.p5.i64(ptr addrspace(1) align 4 %out, ptr addrspace(5) align 4 %s, i64 8, i1 false)
  ret void
}
"""


def create_store_kernel(ir_type, prefix=""):
    return f"""{prefix}
    define amdgpu_kernel void @k(ptr addrspace(1) %out, {ir_type} %value) {{
      store {ir_type} %value, ptr addrspace(1) %out
      ret void
    }}"""


def execute_with_ir(ir, *specs, kernel=None, dynamic_lds=0):
    code = open_device_code(ir.encode(), CompileOptions())
    launch = Launch((1, 1, 1), (1, 1, 1), tuple(parse_argument(spec, Path()) for spec in specs), kernel, dynamic_lds)
    return execute_kernel(code.code_object, launch, SimulationOptions(), code.build.lowered.ir)


def launch_kernel(kernel, *specs, flags=()):
    arguments = [f"--arg={spec}" for spec in specs]
    return run_harness("launch", ARGUMENT_TYPES, "--groups=1", "--threads=1", f"--kernel={kernel}", *arguments, *flags)


@pytest.mark.parametrize(
    ("kernel", "specs", "expected"),
    [
        ("add", ["i32[1]", "i32[1]=splat(4)", "i32=3"], [[7], [4], 3]),
        ("vec", ["i32[2]", "<2 x i32>=1,2"], [[1, 2], [1, 2]]),
        ("vec4", ["<4 x i32>[1]", "<4 x i32>=iota"], [[[0, 1, 2, 3]], [0, 1, 2, 3]]),
        ("pad", ["i32[1]", "[8 x i32]=splat(1)", "i32=5"], [[5], [1] * 8, 5]),
        ("lds", ["i32[1]", "lds[4]"], [[7], 4]),
        ("bool", ["bf16[1]", "i1=true", "bf16=1.5"], [[1.5], 1, 1.5]),
        ("bool", ["bf16[1]=9", "i1=0", "bf16=-inf"], [[0], 0, "-inf"]),
        ("st", ["i32[1]", "{i32, f32, i64}=6,nan,8"], [[6], [6, "nan", 8]]),
    ],
)
def test_each_parameter_type_receives_its_argument(kernel, specs, expected):
    report = json.loads(launch_kernel(kernel, *specs, flags=["--json"]).output)
    assert (report["outcome"], report["args"]) == ("ok", expected)
    assert execute_with_ir(ARGUMENT_TYPES.read_text(), *specs, kernel=kernel).outcome == "ok"


def test_text_output_shows_each_type():
    assert "arg 0: bf16[2] = [1.5 0.0]\narg 1: i1 = 1\n" in launch_kernel("bool", "bf16[2]", "i1=1", "bf16=1.5").output
    output = launch_kernel("lds", "{i32, <2 x f16>}[1]", "lds[4]").output
    assert "arg 0: { i32, <2 x f16> }[1] = [{ 7, <0.0, 0.0> }]\narg 1: lds[4]\n" in output


@pytest.mark.parametrize(
    ("kernel", "specs", "message"),
    [
        ("vec", ["i32[2]", "i32[2]=1,2"], "by value, not the buffer i32[2]; write "),
        ("vec", ["i64=0", "<2 x i32>=1,2"], "is a buffer, not i64 by value; write i32[64] for a buffer, ptr=null"),
        ("vec", ["lds[8]", "<2 x i32>=1,2"], "argument 0 of kernel 'vec' is a buffer, not lds[8]"),
        ("vec", ["i32[2]", "null"], "by value, not the address 0x0"),
        ("vec", ["i32[2]", "i32=1"], "by value, not i32 by value"),
        ("lds", ["i32[1]", "i32=0"], "is an LDS pointer, not i32 by value; write lds[256]"),
        ("lds", ["i32[1]", "i32[1]"], "is an LDS pointer, not the buffer"),
        ("lds", ["i32[1]", "ptr=0x100000000"], "is an LDS pointer, not the address 0x100000000"),
        ("lds", ["i32[1]", "lds[65537]"], "at most 65,536 bytes of LDS"),
    ],
)
def test_mismatched_value_kind_is_a_usage_error(kernel, specs, message):
    result = launch_kernel(kernel, *specs)
    assert result.exit_code == 2 and message in result.output


@pytest.mark.parametrize(
    ("ir_type", "spec", "suggestion"),
    [
        ("i32", "f32=1", "i32=1"),
        ("float", "i32=1", "f32=1"),
        ("float", "u32=1", "f32=1"),
        ("bfloat", "f16=1", "bf16=1"),
        ("i1", "i8=2", "i1=1"),
        ("i24", "f32=1", "u32=1"),
        ("<2 x i32>", "i64=1", "<2 x i32>=1,2"),
        ("<2 x i32>", "<2 x f32>=1,2", "<2 x i32>=1,2"),
        ("%pair", "{i32, i8}=1,2", "{ i8, f32 }=1,2"),
        ("%pair", "{f32, f32}=1,2", "{ i8, f32 }=1,2"),
    ],
)
def test_mismatched_type_is_rejected_with_a_valid_suggestion(ir_type, spec, suggestion):
    ir = create_store_kernel(ir_type, "%pair = type { i8, float }")
    with pytest.raises(InputError, match="argument 1 of kernel 'k'") as raised:
        execute_with_ir(ir, "u8[8]", spec)
    assert str(raised.value).endswith(f"; write {suggestion}")
    assert execute_with_ir(ir, "u8[8]", suggestion).outcome == "ok"


@pytest.mark.parametrize(
    ("ir_type", "spec", "expected"),
    [
        ("float", "u32=0x7fc00001", 0x7FC00001),
        ("i32", "u32=7", 7),
        ("bfloat", "u16=0x3f80", 0x3F80),
        ("i1", "i8=1", 1),
        ("<2 x i32>", "u64=0x200000001", 0x200000001),
        ("<2 x i32>", "[8 x u8]=iota", 0x0706050403020100),
        ("<4 x i1>", "u8=0b0101", 5),
        ("{ i32, i8, [3 x i8] }", "{i32, i8}=1,2", 0x200000001),
        ("ptr addrspace(1)", "ptr=null", 0),
        ("ptr", "ptr=0x1234", 0x1234),
        ("{}", "{}=zeroinitializer", 0),
    ],
)
def test_bit_patterns_and_addresses_are_passed_unchanged(ir_type, spec, expected):
    execution = execute_with_ir(create_store_kernel(ir_type), "u64[1]", spec)
    assert (execution.outcome, execution.args[0].tolist()) == ("ok", [expected])


@pytest.mark.parametrize("ir_type", ["{ i8, <3 x float>, i16 }", "{ i8, <{ i8, i64 }>, [2 x { i16, double }], i1 }"])
def test_struct_layout_matches_the_backend(ir_type):
    execution = execute_with_ir(create_store_kernel(ir_type), f"{ir_type}[1]", f"{ir_type}=random(1)")
    assert execution.outcome == "ok" and convert_to_lists(execution.args[0]) == convert_to_lists(execution.args[1])


def test_lds_arguments_follow_static_and_dynamic_lds():
    ir = """
    @static = addrspace(3) global i32 poison
    define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(3) %a, ptr addrspace(3) align 256 %b) {
      store volatile i32 1, ptr addrspace(3) @static
      store volatile i64 2, ptr addrspace(3) %b
      store ptr addrspace(3) %a, ptr addrspace(1) %out
      %second = getelementptr i32, ptr addrspace(1) %out, i32 1
      store ptr addrspace(3) %b, ptr addrspace(1) %second
      ret void
    }"""
    execution = execute_with_ir(ir, "u32[2]", "lds[5]", "lds[8]", dynamic_lds=20)
    assert (execution.outcome, execution.args[0].tolist()) == ("ok", [32, 256])
    assert execute_with_ir(ir, "u32[2]", "lds[5]", "lds[4]").outcome == "memory-fault"


@pytest.mark.parametrize(
    ("buffer", "outcome"),
    [
        ("{i8, i32}[1]", "ok"),
        (np.zeros(1, np.dtype("i1, i4", align=True)), "ok"),
        ("{i16, i32}[1]", "uninitialized"),
        ("u8[8]", "uninitialized"),
    ],
)
def test_only_padding_may_stay_uninitialized(buffer, outcome):
    assert api.launch(COPY_PADDED_STRUCT, groups=1, threads=1, args=[buffer]).outcome == outcome


@pytest.mark.parametrize(("result", "exit_code"), [("[[1, 2]]", 0), ("splat(1, 2)", 0), ("[[1, 3]]", 1)])
def test_case_compares_struct_results(workdir, result, exit_code):
    write_file("copy.ll", COPY_PADDED_STRUCT)
    launch = 'launch: {groups: 1, threads: 1, args: ["{i8, i32}[1]"]}'
    case = write_file("case.yaml", f"source: copy.ll\n{launch}\nresult:\n  0: {result}\n")
    assert run_harness("run", case).exit_code == exit_code


def test_reproducer_preserves_struct_arguments(workdir):
    shutil.copy(ARGUMENT_TYPES, "types.ll")
    launch = 'launch: {groups: 1, threads: 1, kernel: st, args: ["{i32, bf16}[1]", "{i32, f32, i64}=6,nan,8"]}'
    write_file("case.yaml", f"source: types.ll\n{launch}\nresult: {{0: [[5, 0]]}}\n")
    run_harness("run", "case.yaml", "--repro", "out")
    rerun = run_harness("run", "out/case/case.yaml")
    assert rerun.exit_code == 1 and "[0] is { 6, 0.0 }, expected { 5, 0.0 }" in rerun.output


def test_positive_zero_fails_a_case_that_expects_negative_zero(workdir):
    result = run_harness("run", INPUTS / "negative_zero_result.yaml")
    assert result.exit_code == 1 and "[0] is 0.0, expected -0.0" in result.output


def test_openmp_i64_parameter_accepts_a_captured_double():
    ir = """
    @k_kernel_environment = protected addrspace(1) constant [48 x i8] zeroinitializer
    define amdgpu_kernel void @k(ptr %environment, ptr %out, i64 %captured) {
      store i64 %captured, ptr %out
      ret void
    }"""
    assert execute_with_ir(ir, "f64[1]", "f64=2.5").args[0].tolist() == [2.5]
    with pytest.raises(InputError, match="is i64 by value, not f64"):
        execute_with_ir(create_store_kernel("i64"), "f64[1]", "f64=2.5")
