"""The race check against a model: three waves execute the loads and stores of a random script, between barriers."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.amdgcn.target import find_target
from tests.sim.test_races import BARRIER
from tests.support.kernels import format_kernel_ir, make_zeros, run_ir

STEPS = 4
SCRIPT = "\n".join(
    f"""
      %row{n} = getelementptr [3 x [2 x i32]], ptr addrspace(1) %script, i32 {n}, i32 %wave
      %pair{n} = load <2 x i32>, ptr addrspace(1) %row{n}, align 4
      %kind{n} = extractelement <2 x i32> %pair{n}, i32 0
      %offset{n} = extractelement <2 x i32> %pair{n}, i32 1
      %stamp{n} = add i32 %wave, {1 + 3 * n}
      call void @access(ptr addrspace(1) %out, i32 %kind{n}, i32 %offset{n}, i32 %stamp{n})
      %bit{n} = and i32 %barriers, {1 << n}
      %waits{n} = icmp ne i32 %bit{n}, 0
      br i1 %waits{n}, label %barrier{n}, label %after{n}
    barrier{n}:
      {BARRIER}
      br label %after{n}
    after{n}:"""
    for n in range(STEPS)
)
SIZES = (1, 2, 4, 8)
KINDS = "".join(
    f"""
    kind{n}:
      %loaded{n} = load i{8 * size}, ptr addrspace(1) %at, align 1
      store volatile i{8 * size} %loaded{n}, ptr addrspace(5) %sink
      ret void
    kind{n + 4}:
      %value{n} = trunc i128 %bytes to i{8 * size}
      store i{8 * size} %value{n}, ptr addrspace(1) %at, align 1
      ret void"""
    for n, size in enumerate(SIZES)
)
ACCESS = f"""
    define void @access(ptr addrspace(1) %memory, i32 %kind, i32 %offset, i32 %stamp) noinline {{
      %sink = alloca i64, addrspace(5)
      %at = getelementptr i8, ptr addrspace(1) %memory, i32 %offset
      %wide = zext i32 %stamp to i128
      %bytes = mul i128 %wide, {0x0101010101010101}
      switch i32 %kind, label %none [{" ".join(f"i32 {n}, label %kind{n}" for n in range(8))}]
    none:
      ret void
    {KINDS}
    }}"""
SCRIPTED = format_kernel_ir(
    "%size = call i32 @llvm.amdgcn.wavefrontsize()\n%wave = udiv i32 %t, %size" + SCRIPT,
    ", ptr addrspace(1) %script, i32 %barriers",
    ACCESS,
)
accesses = st.tuples(st.integers(0, 11), st.integers(0, 40))
"""A kind and an offset. Kinds 0 to 3 load each of `SIZES`, 4 to 7 store them, and the rest do nothing."""


def has_conflict(first, second):
    spans = [set(range(offset, offset + SIZES[kind % 4])) if kind < 8 else set() for kind, offset in (first, second)]
    return bool(spans[0] & spans[1]) and max(first[0], second[0]) >= 4


@pytest.mark.parametrize("target", ["gfx90a", "gfx1201"])
@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.tuples(*[accesses] * 3), min_size=STEPS, max_size=STEPS), st.integers(0, 15), st.integers(0, 3))
def test_scripted_accesses_race_exactly_when_two_in_one_phase_conflict(target, script, barriers, seed):
    executed = [
        ((barriers & (1 << step) - 1).bit_count(), wave, access)
        for step, step_accesses in enumerate(script)
        for wave, access in enumerate(step_accesses)
    ]
    racy = any(a[0] == b[0] and a[1] != b[1] and has_conflict(a[2], b[2]) for a in executed for b in executed)
    launch = {"target": target, "opt": 2, "threads": 3 * find_target(target).wave_size, "seed": seed}
    run = run_ir(SCRIPTED, make_zeros(12), np.array(script, np.int32), barriers, **launch)
    assert run.outcome == ("race" if racy else "ok")
