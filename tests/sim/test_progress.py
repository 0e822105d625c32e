"""`hang` needs a proof, and as many groups become resident as on the GPU."""

from pathlib import Path

import pytest

from tests.support.kernels import assemble_kernel, format_kernel_ir, make_zeros, run_code, run_ir
from tests.support.llvm import needs_llvm22

GRID_BARRIER = (Path(__file__).parents[1] / "inputs/verdicts/grid_barrier_full_gpu.ll").read_text()


@pytest.mark.parametrize(
    ("target", "groups", "options"),
    [
        ("gfx90a", 3000, {}),
        ("gfx90a", 3000, {"seed": 1}),
        ("gfx90a", 3520, {"checks": "bounds"}),
        ("gfx942", 9728, {"checks": "bounds"}),
    ],
)
def test_grid_barrier_completes_if_the_grid_fits_the_gpu(target, groups, options):
    run = run_ir(GRID_BARRIER, make_zeros(1), groups, opt=2, target=target, groups=groups, threads=1, **options)
    assert (run.outcome, run.args[0][0]) == ("ok", groups)


def test_grid_barrier_hangs_if_the_grid_exceeds_the_gpu():
    run = run_ir(GRID_BARRIER, make_zeros(1), 3521, opt=2, groups=3521, threads=1, checks="bounds", budget=400_000_000)
    assert run.outcome == "hang"
    assert "the GPU is full" in run.fault.message


def test_stall_at_the_simulator_residency_limit_is_unsupported():
    stack = "entry:\n%slot = alloca [100000 x i8], addrspace(5)\nstore volatile i8 0, ptr addrspace(5) %slot"
    ir = GRID_BARRIER.replace("entry:", stack)
    run = run_ir(ir, make_zeros(1), 100, middle_end=False, groups=100, threads=1, checks="bounds")
    assert run.outcome == "unsupported"
    assert "a GPU may keep up to 100 resident" in run.fault.message


@pytest.mark.parametrize(("groups", "threads", "seed"), [(1, 1, 0), (1, 1024, 1), (100, 256, 0), (100_000, 64, 1)])
def test_infinite_loop_is_a_hang_before_instruction_budget_is_exhausted(groups, threads, seed):
    ir = format_kernel_ir("br label %loop\nloop:\ncall void @llvm.sideeffect()\nbr label %loop\nend:")
    assert run_ir(ir, make_zeros(1), groups=groups, threads=threads, seed=seed, budget=100_000_000).outcome == "hang"


@needs_llvm22
def test_polling_the_clock_is_not_a_hang():
    body = """
    1:
      s_memtime s[20:21]
      s_waitcnt lgkmcnt(0)
      s_lshr_b64 s[20:21], s[20:21], 24
      s_cbranch_scc0 1b"""
    run = run_code(assemble_kernel(body), make_zeros(1))
    assert run.outcome == "ok"
    assert run.instructions > 1 << 24
