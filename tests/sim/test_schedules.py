"""Seeds, progress and hangs."""

import pytest

from harness.amdgcn.target import find_target
from tests.support.kernels import format_kernel_ir, make_zeros, run_ir

FETCH_AND_ADD = format_kernel_ir(
    """
      %ticket = atomicrmw add ptr addrspace(1) %next, i32 1 monotonic
      %base = mul i32 %g, 256
      %at = getelementptr i32, ptr addrspace(1) %dest, i32 %base
      store i32 %ticket, ptr addrspace(1) %at""",
    ", ptr addrspace(1) %next",
)


def get_arrival_order(seed, checks="all"):
    run = run_ir(FETCH_AND_ADD, make_zeros(1024), make_zeros(1), groups=4, threads=256, seed=seed, checks=checks)
    assert sorted(run.args[0]) == list(range(1024))
    return tuple(run.args[0][::64] // 64)


def test_seed_determines_the_wave_order():
    assert get_arrival_order(0) == tuple(range(16))
    orders = [get_arrival_order(seed) for seed in range(1, 6)]
    assert len(set(orders)) == 5
    assert orders == [get_arrival_order(seed, "bounds") for seed in range(1, 6)]


def build_flag_and_barrier_kernel(before, after):
    """Wave 1 waits for a flag, which wave 0 sets to `before` ahead of a barrier and to `after` behind it."""
    body = f"""
      %wave_size = call i32 @llvm.amdgcn.wavefrontsize()
      %waits = icmp uge i32 %t, %wave_size
      br i1 %waits, label %wait, label %early
    wait:
      %seen = load atomic i32, ptr addrspace(1) %out monotonic, align 4
      %ready = icmp ne i32 %seen, 0
      br i1 %ready, label %meet, label %wait
    early:
      store atomic i32 {before}, ptr addrspace(1) %out monotonic, align 4
      br label %meet
    meet:
      call void @llvm.amdgcn.s.barrier()
      store atomic i32 {after}, ptr addrspace(1) %out monotonic, align 4"""
    return format_kernel_ir(body)


@pytest.mark.parametrize("checks", ["bounds", "all"])
@pytest.mark.parametrize("seed", [0, 1])
def test_a_barrier_that_can_never_complete_is_a_hang(build, checks, seed):
    launch = build | {"threads": 2 * find_target(build["target"]).wave_size, "checks": checks, "seed": seed}
    assert run_ir(build_flag_and_barrier_kernel(1, 1), make_zeros(1), **launch).fault is None
    run = run_ir(build_flag_and_barrier_kernel(0, 1), make_zeros(1), **launch)
    assert run.outcome == "hang"
    assert run.instructions < 50_000_000
    cause, *waves = run.fault.message.splitlines()
    assert cause.startswith("a barrier can never complete")
    assert [line.partition(" at k+")[0] for line in waves] == [
        "group 0 wave 1: running",
        "group 0 wave 0: waiting at the barrier",
    ]


def test_long_loop_with_a_counter_in_memory_is_not_a_hang(build):
    body = """
      br label %loop
    loop:
      %old = atomicrmw add ptr addrspace(1) %out, i32 1 monotonic
      %high = lshr i32 %old, 20
      %more = icmp eq i32 %high, 0
      br i1 %more, label %loop, label %done
    done:"""
    run = run_ir(format_kernel_ir(body), make_zeros(1), **build, threads=1, checks="bounds")
    assert (run.fault, run.args[0][0]) == (None, 2**20 + 1)


def test_first_group_can_wait_for_the_last_group():
    body = """
      %old = atomicrmw add ptr addrspace(1) %out, i32 1 monotonic
      br label %wait
    wait:
      %seen = load atomic i32, ptr addrspace(1) %out monotonic, align 4
      %all = icmp eq i32 %seen, 20
      br i1 %all, label %done, label %wait
    done:"""
    assert run_ir(format_kernel_ir(body), make_zeros(1), groups=20, threads=1).fault is None
