"""The calling convention check. Each test injects a fault into the assembly that LLVM generates."""

import pytest

from tests.sim.fault_injection import run_edited
from tests.support.kernels import assemble_kernel, make_zeros, parametrize_opt_levels, run_code
from tests.support.llvm import needs_llvm22

pytestmark = needs_llvm22


def run_with_clobber(build, clobber):
    return run_edited(build, "s_setpc_b64", f"{clobber}\ns_setpc_b64")


def get_violation_message(build, clobber):
    run = run_with_clobber(build, clobber)
    assert (run.outcome, run.fault.function, len(run.fault.call_stack)) == ("abi-violation", "callee", 2)
    return run.fault.message


@pytest.mark.parametrize(
    ("clobber", "message"),
    [
        ("s_add_u32 s32, s32, 0x400", "s32, the stack pointer, changed from"),
        ("s_xor_b32 s33, s33, 0x400", "s33, the frame pointer"),
        ("s_mov_b32 exec_lo, 1", "exec_lo"),
        ("s_mov_b32 s50, 77", "s50, which is callee-saved, changed from 0x0 to 0x4d"),
        ("v_writelane_b32 v56, 9, 31", "v56"),
    ],
)
def test_clobbered_callee_saved_register_is_an_abi_violation(build, clobber, message):
    assert message in get_violation_message(build, clobber)


@parametrize_opt_levels
@pytest.mark.parametrize(
    ("clobber", "message"),
    [("s_mov_b32 exec_hi, 0", "exec_hi"), ("v_writelane_b32 v56, 9, 33", "v56"), ("v_accvgpr_write_b32 a40, 9", "a40")],
)
def test_clobbered_upper_lane_or_agpr_is_an_abi_violation(opt, clobber, message):
    assert message in get_violation_message({"target": "gfx90a", "opt": opt}, clobber)


def test_callee_may_clobber_caller_saved_registers(build):
    run = run_with_clobber(build, "s_mov_b32 s20, 77\nv_mov_b32 v20, 9")
    assert (run.fault, run.args[0].tolist()) == (None, list(range(5, 69)))


@pytest.mark.parametrize(("used", "outcome"), [("v40", "abi-violation"), ("v1", "ok")])
def test_local_callee_clobber_is_a_violation_only_if_the_caller_uses_it(used, outcome):
    code = assemble_kernel(
        f"""s_load_dwordx2 s[10:11], s[4:5], 0
        v_mov_b32 v40, 1
        v_mov_b32 v1, 0
        s_getpc_b64 s[12:13]
        s_add_u32 s12, s12, local@rel32@lo+4
        s_addc_u32 s13, s13, local@rel32@hi+12
        s_swappc_b64 s[30:31], s[12:13]
        s_waitcnt lgkmcnt(0)
        global_store_dword v1, {used}, s[10:11]""",
        functions=".type local,@function\nlocal:\nv_mov_b32 v40, 2\ns_setpc_b64 s[30:31]",
    )
    assert run_code(code, make_zeros(1)).outcome == outcome
