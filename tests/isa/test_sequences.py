"""The sequences that LLVM expands IR into, end to end, against exact arithmetic."""

import math
import random
from fractions import Fraction
from itertools import product

import numpy as np
import pytest

from harness.amdgcn.target import TARGETS, TRIPLE
from harness.compiler.build import Build
from harness.core.options import CompileOptions
from tests.isa.operands import DEFAULT_MODE, INF, NAN, FloatMode, get_type, is_negative, sample_operand
from tests.support.kernels import run_code

THREADS, GROUPS = 256, 8
IR_TYPES = {"f16": "half", "f32": "float", "f64": "double"}
KERNEL = """
target triple = "{triple}"
define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %as, ptr addrspace(1) %bs) {attributes} {{
  %thread = call i32 @llvm.amdgcn.workitem.id.x()
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  %first = mul i32 %group, {threads}
  %index = add i32 %first, %thread
  %pa = getelementptr {source}, ptr addrspace(1) %as, i32 %index
  %pb = getelementptr {source}, ptr addrspace(1) %bs, i32 %index
  %pd = getelementptr {result}, ptr addrspace(1) %out, i32 %index
  %a = load {source}, ptr addrspace(1) %pa
  %b = load {source}, ptr addrspace(1) %pb
  %d = {operation}
  store {result} %d, ptr addrspace(1) %pd
  ret void
}}
"""


def divide_exact(a, b):
    if a != a or b != b or a == b == 0 or abs(a) == abs(b) == INF:
        return NAN
    if a and b and math.isfinite(a) and math.isfinite(b):
        return Fraction(a) / Fraction(b)
    return (-1.0 if is_negative(a) != is_negative(b) else 1.0) * (0.0 if a == 0 or abs(b) == INF else INF)


def compute_sqrt(a, b):
    """A double has enough precision that double rounding does not change the result."""
    return math.sqrt(a) if a >= 0 else NAN


def make_fptoi_reference(dtype):
    return lambda a, b: math.trunc(a) if get_type(dtype).min_value <= a <= get_type(dtype).max_value else None


def make_div_reference(dtype):
    return lambda a, b: None if b == 0 or (a, b) == (get_type(dtype).min_value, -1) else int(Fraction(a, b))


def make_rem_reference(dtype):
    return lambda a, b: None if (quotient := make_div_reference(dtype)(a, b)) is None else a - b * quotient


def list_sequences():
    """Yield each operation, its result and source types, and a reference that returns None for poison or UB."""
    for dtype in IR_TYPES:
        yield "fdiv {source} %a, %b", dtype, dtype, divide_exact
        yield "call {source} @llvm.sqrt({source} %a)", dtype, dtype, compute_sqrt
        for integer, letter in (("i64", "s"), ("u64", "u")):
            yield f"fpto{letter}i {{source}} %a to i64", integer, dtype, make_fptoi_reference(integer)
            yield f"{letter}itofp i64 %a to {{result}}", dtype, integer, lambda a, b: a
    yield "fptrunc double %a to half", "f16", "f64", lambda a, b: a * 1
    for (prefix, letter), bits in product((("i", "s"), ("u", "u")), (8, 16, 32, 64)):
        dtype = f"{prefix}{bits}"
        yield f"{letter}div {{source}} %a, %b", dtype, dtype, make_div_reference(dtype)
        yield f"{letter}rem {{source}} %a, %b", dtype, dtype, make_rem_reference(dtype)


def check_sequence(operation, result, source, reference, target, mode=DEFAULT_MODE, attributes=""):
    ir_types = {role: IR_TYPES.get(dtype, "i" + dtype[1:]) for role, dtype in (("result", result), ("source", source))}
    text = KERNEL.format(
        triple=TRIPLE, threads=THREADS, attributes=attributes, operation=operation.format(**ir_types), **ir_types
    )
    rng, result, source = random.Random(0), get_type(result), get_type(source)
    pairs = list(product(source.edges, repeat=2))
    while len(pairs) < THREADS * GROUPS:
        pairs.append((sample_operand(source, rng), sample_operand(source, rng)))
    code = Build(text.encode(), CompileOptions(opt=2, target=target)).code
    inputs = np.array(pairs, f"u{source.bits // 8}").T
    run = run_code(code, np.zeros(len(pairs), f"u{result.bits // 8}"), *inputs, groups=GROUPS, threads=THREADS)
    assert run.fault is None, run.fault
    for (a, b), actual in zip(pairs, run.args[0].tolist(), strict=True):
        if (value := reference(source.decode_value(a, mode), source.decode_value(b, mode))) is not None:
            assert hex(result.canonicalize_nan(actual)) == hex(result.encode_value(value, mode)), f"on {a:#x}, {b:#x}"


def format_sequence_id(sequence):
    return "-".join((sequence[0].split()[0], *sequence[1:3]))


@pytest.mark.parametrize("sequence", [*list_sequences()], ids=format_sequence_id)
def test_expansion_matches_exact_arithmetic(sequence):
    check_sequence(*sequence, "gfx90a")


@pytest.mark.parametrize("target", ["gfx950", "gfx1100", "gfx1201-wave64"])
@pytest.mark.parametrize(
    "sequence",
    [sequence for sequence in list_sequences() if sequence[3] in (divide_exact, compute_sqrt)],
    ids=format_sequence_id,
)
def test_fdiv_and_sqrt_round_correctly_on_newer_targets(sequence, target):
    check_sequence(*sequence, target)


@pytest.mark.parametrize("target", TARGETS)
def test_fdiv_that_toggles_denormal_mode_rounds_correctly(target):
    attributes = '"denormal-fp-math-f32"="preserve-sign,preserve-sign"'
    check_sequence(
        "fdiv float %a, %b", "f32", "f32", divide_exact, target, FloatMode(float_denorm_mode_32=0), attributes
    )
