"""A register may not be used before a wait covers its load."""

import re

import pytest

from tests.sim.fault_injection import run_edited
from tests.support.kernels import assemble_kernel, make_zeros, run_code
from tests.support.llvm import needs_llvm22

pytestmark = needs_llvm22

FLAT_LOAD = "v_pk_mov_b32 v[6:7], s[10:11], s[10:11] op_sel:[0,1]; flat_load_dword v2, v[6:7]"


@pytest.mark.parametrize(
    ("wait", "load"),
    [
        (r"(vmcnt\(|s_wait_loadcnt 0x)\d+|s_wait_loadcnt_dscnt 0x\w+", "(global|buffer|scratch)_load"),
        (r"(lgkmcnt\(|s_wait_kmcnt 0x)\d+", "s_load"),
    ],
    ids=["vector", "scalar"],
)
def test_missing_waitcnt_is_an_abi_violation(build, wait, load):
    run = run_edited(build, wait, lambda found: f"{found[1]}14" if found[1] else "s_wait_dscnt 0x0")
    assert run.outcome == "abi-violation"
    assert re.search(rf"is used before an s_waitcnt covers its load, `{load}", run.fault.message)


@pytest.mark.parametrize(
    ("loads", "wait", "use", "early"),
    [
        ("global_load_dword v2, v1, s[10:11]; global_load_dword v3, v1, s[10:11]", "vmcnt(1)", "v4, v2", None),
        ("global_load_dword v2, v1, s[10:11]; global_load_dword v3, v1, s[10:11]", "vmcnt(1)", "v4, v3", "v3"),
        ("global_load_dword v2, v1, s[10:11]; global_store_dword v1, v1, s[10:11]", "vmcnt(1)", "v4, v2", None),
        ("global_load_dwordx2 v[2:3], v1, s[10:11]", "lgkmcnt(0)", "v3, 0", "v3"),
        ("ds_read_b32 v2, v1; ds_read_b32 v3, v1", "lgkmcnt(1)", "v4, v2", None),
        ("ds_bpermute_b32 v2, v1, v0", "vmcnt(0)", "v4, v2", "v2"),
        ("s_load_dword s12, s[4:5], 0; s_load_dword s13, s[4:5], 0", "lgkmcnt(1)", "v4, s12", "s12"),
        (FLAT_LOAD, "vmcnt(0)", "v4, v2", None),
        (FLAT_LOAD, "lgkmcnt(0)", "v4, v2", "v2"),
    ],
)
def test_a_wait_covers_the_loads_that_must_have_completed(loads, wait, use, early):
    body = f"s_load_dwordx2 s[10:11], s[4:5], 0; v_mov_b32 v1, 0; s_waitcnt lgkmcnt(0); {loads}; s_waitcnt {wait}"
    fault = run_code(assemble_kernel(f"{body}; v_mov_b32 {use}".replace(";", "\n"), lds=4), make_zeros(2)).fault
    assert (fault and fault.message.split()[0]) == early


LOAD, LDS_READ = "global_load_dword v2, v1, s[10:11]", "ds_read_b32 v2, v1"
OTHER_FLAT_LOAD = FLAT_LOAD.replace("v2", "v3")


@pytest.mark.parametrize(
    ("target", "instructions", "register"),
    [
        ("gfx90a", f"{LOAD}; {LOAD}", None),
        ("gfx1100", f"{LOAD}; {LOAD}", None),
        ("gfx1201", f"{LOAD}; {LOAD}", "v2"),
        ("gfx90a", f"{LOAD}; {LDS_READ}", "v2"),
        ("gfx90a", f"{LDS_READ}; {LDS_READ}", None),
        ("gfx90a", "s_load_dword s12, s[4:5], 0; s_load_dword s12, s[4:5], 4", "s12"),
        ("gfx90a", f"{LDS_READ}; {OTHER_FLAT_LOAD}; s_waitcnt lgkmcnt(1); v_mov_b32 v4, v2", "v2"),
        ("gfx90a", f"{LDS_READ}; {OTHER_FLAT_LOAD}; s_waitcnt lgkmcnt(0); v_mov_b32 v4, v2", None),
        ("gfx950", f"{LDS_READ}; {'ds_read_b32 v3, v1;' * 14} v_mov_b32 v4, v2", "v2"),
        ("gfx950", f"{LDS_READ}; {'ds_read_b32 v3, v1;' * 15} v_mov_b32 v4, v2", None),
        ("gfx1100", f"{LOAD}; buffer_gl0_inv; s_waitcnt vmcnt(1); v_mov_b32 v4, v2", "v2"),
    ],
)
def test_counters_follow_the_targets_completion_order(target, instructions, register):
    body = f"s_load_dwordx2 s[10:11], s[4:5], 0; v_mov_b32 v1, 0; s_waitcnt lgkmcnt(0); {instructions}"
    fault = run_code(assemble_kernel(body.replace(";", "\n"), lds=4, target=target), make_zeros(2)).fault
    assert (fault and fault.register) == register
    assert (fault is None) == (register is None)
