"""LLVM's release and acquire sequences order a hand-over, and each step of them is necessary."""

import re

import pytest

from harness.amdgcn.target import find_target
from harness.compiler.build import Build
from harness.core.options import CompileOptions
from tests.support.kernels import format_kernel_ir, make_zeros, run_code
from tests.support.llvm import needs_llvm22, run_tool

pytestmark = needs_llvm22

HAND_OVER = format_kernel_ir("""
      %flag = getelementptr i32, ptr addrspace(1) %out, i32 64
      %is_writer = icmp eq i32 %g, 0
      br i1 %is_writer, label %write, label %spin
    write:
      store i32 77, ptr addrspace(1) %dest
      store atomic i32 1, ptr addrspace(1) %flag syncscope("agent") release, align 4
      br label %end
    spin:
      %state = load atomic i32, ptr addrspace(1) %flag syncscope("agent") acquire, align 4
      %is_set = icmp ne i32 %state, 0
      br i1 %is_set, label %read, label %spin
    read:
      store i32 78, ptr addrspace(1) %dest
      br label %end
    end:""")
EXCHANGE = format_kernel_ir(
    """
      %slot = getelementptr i32, ptr addrspace(3) @slots, i32 %t
      store i32 %t, ptr addrspace(3) %slot
      fence syncscope("workgroup") release
      call void @llvm.amdgcn.s.barrier()
      fence syncscope("workgroup") acquire
      %peer = xor i32 %t, 64
      %peer_slot = getelementptr i32, ptr addrspace(3) @slots, i32 %peer
      %value = load i32, ptr addrspace(3) %peer_slot
      store i32 %value, ptr addrspace(1) %dest""",
    declarations="@slots = internal addrspace(3) global [128 x i32] poison",
)


def assert_edit_races(ir, target, pattern, replacement, reason, **launch):
    assembly = Build(ir.encode(), CompileOptions(target=target, opt=2)).assembly
    flags = [flag.replace("-mtriple", "-triple") for flag in find_target(target).llc_flags]
    control, mutant = (
        run_code(run_tool("llvm-mc", *flags, "-filetype=obj", "-o", "-", input=text), make_zeros(128), **launch)
        for text in (assembly, re.sub(pattern, replacement, assembly))
    )
    assert control.outcome == "ok"
    assert mutant.outcome == "race"
    assert reason in mutant.fault.message


@pytest.mark.parametrize(
    ("target", "pattern", "replacement", "reason"),
    [
        ("gfx90a", "buffer_wbinvl1_vol", "buffer_invl2", "no `buffer_wbinvl1_vol`"),
        ("gfx942", "buffer_wbl2 sc1", "", "no `buffer_wbl2 sc1`"),
        ("gfx942", r"(buffer_wbl2 sc1)\s+(s_waitcnt.*)", r"\2\n\1", "and wait for it"),
        ("gfx950", r"(global_store.*) sc1", r"\1", "less than agent scope"),
        ("gfx942", "buffer_inv sc1", "buffer_inv sc0", "no `buffer_inv`"),
        ("gfx1100", "buffer_gl0_inv", "", "and then `buffer_gl0_inv`"),
        ("gfx1100", r"(buffer_gl1_inv)\s+(buffer_gl0_inv)", r"\2\n\1", "and then `buffer_gl0_inv`"),
        ("gfx1100", "s_waitcnt_vscnt.*", "", "no wait for the writer's stores"),
        ("gfx1201", r"(global_store.*) scope:SCOPE_DEV", r"\1", "less than agent scope"),
        ("gfx1201", "global_inv scope:SCOPE_DEV", "global_inv scope:SCOPE_SE", "no `global_inv`"),
    ],
)
def test_incomplete_agent_scope_sequence_is_a_race(target, pattern, replacement, reason):
    assert_edit_races(HAND_OVER, target, pattern, replacement, reason, groups=2, threads=1)


@pytest.mark.parametrize("target", ["gfx90a", "gfx942", "gfx1100", "gfx1201"])
def test_barrier_does_not_order_an_lds_store_in_flight(target):
    pattern = r"(?s)(ds_(?:write|store)_b32.*?)(s_wait[^\n]*(?:lgkm|ds)cnt[^\n]*\n)(.*?s_barrier[^\n]*\n)"
    assert_edit_races(EXCHANGE, target, pattern, r"\1\3\2", "still in flight", threads=128)
