"""`promote-kernel-args`, `annotate-uniform`, and the check of marks in `harness inspect`."""

import json

import numpy as np
import pytest

from harness.compiler.build import Build
from harness.core.options import CompileOptions
from harness.core.paths import CASES
from harness.ir import Module
from harness.ir.analysis.uniform_marks import find_false_uniforms
from tests.support.commands import run_harness
from tests.support.kernels import make_zeros, run_ir

COPY = CASES / "uniform-loads/copy.ll"
FAULTY = "promote-kernel-args,annotate-uniform<faulty>"
LOAD = "%p = getelementptr i32, ptr addrspace(1) %in, i32 %i\n%v = load i32, ptr addrspace(1) %p\n"


def lower_body(body, spec="annotate-uniform", header="amdgpu_kernel void @k(ptr addrspace(1) %in, i32 %n)"):
    ir = f"declare void @unknown()\ndefine {header} {{\nentry:\n%t = call i32 @llvm.amdgcn.workitem.id.x()\n{body}\n"
    return Build(f"{ir}ret void\n}}".encode(), CompileOptions(passes=(spec,))).lowered.ir


def build_diamond(condition):
    branch = f"%c = icmp eq i32 {condition}, 0\nbr i1 %c, label %a, label %b\na:\nbr label %b\n"
    return f"{branch}b:\n%i = phi i32 [ 0, %entry ], [ 1, %a ]\n{LOAD}"


def build_loop(bound, inside, after=""):
    latch = f"%j = add i32 %i, 1\n%c = icmp ult i32 %j, {bound}\nbr i1 %c, label %a, label %b\nb:\n"
    return f"br label %a\na:\n%i = phi i32 [ 0, %entry ], [ %j, %a ]\n{inside}{latch}{after}"


@pytest.mark.parametrize(
    ("body", "is_uniform", "is_unclobbered"),
    [
        (f"%i = add i32 %n, 1\n{LOAD}", True, True),
        (f"%i = add i32 %n, %t\n{LOAD}", False, False),
        (f"%i = call i32 @llvm.amdgcn.readfirstlane(i32 %t)\n{LOAD}", True, True),
        (f"%i = atomicrmw add ptr addrspace(1) %in, i32 1 monotonic\n{LOAD}", False, False),
        (f"%s = alloca i32, addrspace(5)\n%i = load i32, ptr addrspace(5) %s\n{LOAD}", False, False),
        (build_diamond("%n"), True, True),
        (build_diamond("%t"), False, False),
        (build_loop("%t", LOAD), True, True),
        (build_loop("%n", "", LOAD), True, True),
        (build_loop("%t", "", LOAD), False, False),
        (build_loop("%t", LOAD, "%late = load i32, ptr addrspace(1) %p"), False, True),
        (build_loop("%n", f"{LOAD}store i32 0, ptr addrspace(1) %in\n"), True, False),
        (f"call void @unknown()\n%i = add i32 %n, 1\n{LOAD}", True, False),
        (f"fence acquire\n%i = add i32 %n, 1\n{LOAD}", True, False),
        (f"%i = add i32 %n, 1\n{LOAD.replace('load', 'load volatile')}", False, False),
    ],
)
def test_uniform_and_noclobber_marks_follow_divergence_and_writes(body, is_uniform, is_unclobbered):
    values = Module(ir := lower_body(body)).definitions[0].definitions()
    assert ("!amdgpu.uniform" in values["%p"].text, "noclobber" in values["%v"].text) == (is_uniform, is_unclobbered)
    assert find_false_uniforms(ir) == []


def test_non_kernel_parameter_is_uniform_only_with_inreg():
    assert "amdgpu.uniform" not in lower_body(LOAD, header="void @f(ptr addrspace(1) inreg %in, i32 %i)")
    marked = lower_body(LOAD, header="void @f(ptr addrspace(1) inreg %in, i32 inreg %i)")
    assert ("amdgpu.uniform" in marked, "noclobber" in marked) == (True, False)


@pytest.mark.parametrize("body", [build_diamond("%t"), build_loop("%t", LOAD, "%late = load i32, ptr addrspace(1) %p")])
def test_static_check_detects_control_dependence(body):
    (violation,) = find_false_uniforms(lower_body(body, "annotate-uniform<faulty>"))
    assert (violation.value, violation.cause) == ("%p", "a branch on the call to llvm.amdgcn.workitem.id.x")


def test_the_faulty_form_gives_every_lane_the_first_lanes_value():
    execution = run_ir(
        COPY.read_text(), np.arange(5, 69, dtype=np.uint32), make_zeros(64), passes=tuple(FAULTY.split(","))
    )
    assert execution.args[1].tolist() == [5 * 6] * 64


def test_inspect_reports_a_false_mark_in_the_file_or_from_a_pass():
    result = run_harness("inspect", CASES / "uniform-loads/false_uniform.ll", "--json")
    violation = {"function": "k", "block": "%0", "value": "%from", "cause": "the call to llvm.amdgcn.workitem.id.x"}
    assert (result.exit_code, json.loads(result.stdout)["false_uniform"]) == (1, [violation])
    result = run_harness("inspect", COPY, "--passes", FAULTY)
    assert result.exit_code == 1
    assert "error: k: %from.global in block %0 is marked amdgpu.uniform, but depends on the call" in result.stdout
    result = run_harness("inspect", COPY, "--json", "--passes", "promote-kernel-args,annotate-uniform")
    assert (result.exit_code, json.loads(result.stdout)["false_uniform"]) == (0, [])


def test_promotion_retypes_accesses_and_casts_back_for_other_uses():
    body = """
    %q = getelementptr inbounds i8, ptr %p, i32 %t
    store ptr %q, ptr %q
    %x = cmpxchg ptr %p, ptr %p, ptr null monotonic monotonic
    %many = getelementptr i8, ptr %p, <2 x i32> zeroinitializer
    """
    ir = lower_body(
        body, "promote-kernel-args", "amdgpu_kernel void @k(ptr noalias %p, ptr byref(i32) %r, ptr %unused)"
    )
    assert "@k(ptr addrspace(1) noalias %p.global, ptr byref(i32) %r, ptr addrspace(1) %unused.global)" in ir
    assert "store ptr %q, ptr addrspace(1) %q.global" in ir
    assert "cmpxchg ptr addrspace(1) %p.global, ptr %p," in ir
    assert "%unused =" not in ir
