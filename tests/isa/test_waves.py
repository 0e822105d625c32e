"""Initial wave state, wave32 lane masks, wait counters, and gfx12's split barrier."""

import numpy as np
import pytest

from tests.support.kernels import assemble_kernel, make_zeros, run_code
from tests.support.llvm import needs_llvm22
from tests.support.probes import LANES, PARTIAL_EXEC, WAIT_FOR_MEMORY, InstructionProbe, check_probes, run_snippet

pytestmark = needs_llvm22

MASK_WRITERS = [
    "v_cmp_le_u32 {}, 1, v2",
    "v_add_co_u32 v22, {}, -1, v2",
    "v_sub_co_u32 v22, {}, 0, v2",
    "v_mad_u64_u32 v[22:23], {}, v2, 1, -1",
]
"""Each sets the bit of a lane whose v2 is not 0."""


def build_mask_probe(instruction, mask, neighbour, target):
    code = f"s_mov_b32 {neighbour}, 0x5a5a\n{instruction.format(mask)}\nv_mov_b32 v4, {mask}\nv_mov_b32 v5, {neighbour}"
    probe = InstructionProbe(code, {2: LANES % 3}, active=PARTIAL_EXEC, target=target)
    probe.expect_active_lanes(4, sum(1 << lane for lane in probe.lanes if lane % 3))
    probe.expect_active_lanes(5, 0x5A5A)
    return probe


@pytest.mark.parametrize("target", ["gfx1100", "gfx1201"])
def test_wave32_mask_write_preserves_next_register(target):
    register_pairs = [("vcc_lo", "vcc_hi"), ("s20", "s21"), ("s21", "s22"), ("vcc_hi", "vcc_lo")]
    check_probes(
        build_mask_probe(instruction, *pair, target) for instruction in MASK_WRITERS for pair in register_pairs
    )


@pytest.mark.parametrize("target", ["gfx1100", "gfx1201"])
def test_wave32_mask_read_ignores_undefined_next_register(target):
    probe = InstructionProbe(
        "s_mov_b32 s61, 0xf0f0f0f0\nv_cndmask_b32 v4, 3, 7, s61\nv_add_co_ci_u32 v5, null, 1, 1, s61", target=target
    )
    probe.expect_active_lanes(4, 3 + (LANES & 4))
    probe.expect_active_lanes(5, 2 + (LANES & 4) // 4)
    check_probes([probe])


LOAD, SECOND_LOAD = "global_load_b32 v4, v1, s[12:13]", "global_load_b32 v5, v1, s[12:13]"
LDS, SCALAR = "ds_load_b32 v4, v1", "s_load_b32 s20, s[12:13], 0"
STORE = "global_store_b32 v1, v0, s[10:11]"
CLOCK = "s_sendmsg_rtn_b32 s20, sendmsg(MSG_RTN_GET_REALTIME)"


@pytest.mark.parametrize(
    ("target", "issue", "sufficient_wait", "insufficient_wait"),
    [
        ("gfx1201", LOAD, "s_wait_loadcnt 0", "s_wait_dscnt 0; s_wait_kmcnt 0; s_wait_storecnt 0; s_wait_alu 0"),
        ("gfx1201", f"{LOAD}; {SECOND_LOAD}", "s_wait_loadcnt 1", "s_wait_loadcnt 2"),
        ("gfx1201", f"{LOAD}; {STORE}", "s_wait_loadcnt 0", "s_wait_loadcnt 1"),
        ("gfx1201", LOAD, "s_wait_loadcnt_dscnt 0x001", "s_wait_loadcnt_dscnt 0x100"),
        ("gfx1201", LDS, "s_wait_dscnt 0", "s_wait_kmcnt 0; s_wait_loadcnt 0"),
        ("gfx1201", LDS, "s_wait_storecnt_dscnt 0x100", "s_wait_storecnt_dscnt 0x001"),
        ("gfx1201", f"{LDS}; {SCALAR}", "s_wait_dscnt 0; s_wait_kmcnt 0", "s_wait_dscnt 1; s_wait_kmcnt 0"),
        ("gfx1201", SCALAR, "s_wait_kmcnt 0", "s_wait_loadcnt_dscnt 0"),
        ("gfx1201", f"{SCALAR}; s_load_b32 s21, s[12:13], 4", "s_wait_kmcnt 0", "s_wait_kmcnt 1"),
        ("gfx1201", "s_load_u8 s20, s[12:13], 0", "s_wait_kmcnt 0", "s_wait_loadcnt 0"),
        ("gfx1201", CLOCK, "s_wait_kmcnt 0", "s_wait_dscnt 0"),
        ("gfx1100", f"{LOAD}; {STORE}", "s_waitcnt vmcnt(0)", "s_waitcnt vmcnt(1); s_waitcnt_vscnt null, 0"),
        ("gfx1100", LDS, "s_waitcnt lgkmcnt(0)", "s_waitcnt vmcnt(0)"),
        (
            "gfx942",
            f"global_load_dword v4, v1, s[12:13]; {STORE.replace('b32', 'dword')}",
            "s_waitcnt vmcnt(1)",
            "s_waitcnt vmcnt(2)",
        ),
    ],
)
def test_load_requires_wait_on_matching_counter(target, issue, sufficient_wait, insufficient_wait):
    def get_outcome(wait):
        code = f"s_mov_b32 s20, 0; v_mov_b32 v4, 0; {issue}; {wait}; v_add_u32 v6, s20, v4"
        return run_snippet(code.replace(";", "\n"), target=target, threads=32).outcome

    assert (get_outcome(sufficient_wait), get_outcome(insufficient_wait)) == ("ok", "abi-violation")


BARRIER_SIGNAL, BARRIER_WAIT = "s_barrier_signal -1", "s_barrier_wait -1"
WRITE = f"v_lshlrev_b32 v2, 2, v0\nv_xor_b32 v3, 4 * 64, v2\nds_store_b32 v2, v0\n{WAIT_FOR_MEMORY}"
READ = f"ds_load_b32 v4, v3\n{WAIT_FOR_MEMORY}\nglobal_store_b32 v2, v4, s[10:11]"
FIRST_WAVE_SKIPS = "v_readfirstlane_b32 s20, v0\ns_cmp_eq_u32 s20, 0\ns_cbranch_scc1 1f"


@pytest.mark.parametrize("target", ["gfx1201", "gfx1201-wave64"])
@pytest.mark.parametrize(
    ("steps", "outcome"),
    [
        ([WRITE, BARRIER_SIGNAL, "s_sleep 1", BARRIER_WAIT, READ], "ok"),
        (
            [
                BARRIER_SIGNAL,
                BARRIER_WAIT,
                WRITE,
                BARRIER_SIGNAL,
                BARRIER_WAIT,
                READ,
                BARRIER_SIGNAL,
                BARRIER_WAIT,
                WRITE,
            ],
            "ok",
        ),
        ([BARRIER_SIGNAL, WRITE, BARRIER_WAIT, "ds_store_b32 v3, v0"], "race"),
        ([WRITE, BARRIER_SIGNAL, "ds_store_b32 v3, v0", BARRIER_WAIT], "race"),
        ([BARRIER_WAIT], "hang"),
        ([BARRIER_SIGNAL, BARRIER_WAIT, BARRIER_WAIT], "hang"),
        ([FIRST_WAVE_SKIPS, BARRIER_SIGNAL, "1:", BARRIER_WAIT], "hang"),
        (["s_barrier_signal 1"], "unsupported"),
    ],
)
def test_split_barrier_sequences_report_expected_outcome(steps, outcome, target):
    run = run_snippet("\n".join(steps), target=target, threads=128)
    assert run.outcome == outcome, run.fault
    if outcome == "ok":
        assert list(run.args[0][:128]) == [thread ^ 64 for thread in range(128)]


@pytest.mark.parametrize("target", ["gfx942", "gfx950"])
def test_preloaded_kernargs_follow_other_user_sgprs(target):
    """The first 256 bytes are for firmware that does not preload, and are skipped."""
    body = "s_trap 2\n.p2align 8\nv_lshlrev_b32 v1, 2, v0\nv_mov_b32 v2, s8\nglobal_store_dword v1, v2, s[6:7]"
    preload = {"user_sgpr_kernarg_preload_length": 2, "user_sgpr_kernarg_preload_offset": 2}
    code = assemble_kernel(body, buffers=2, target=target, **preload)
    run = run_code(code, make_zeros(64) + 9, make_zeros(64) + 9)
    assert run.fault is None, run.fault
    assert (set(run.args[0]), set(run.args[1])) == ({9}, {0})


@pytest.mark.parametrize(("target", "size"), [("gfx1201", 32), ("gfx1201-wave64", 64)])
def test_gfx12_initializes_ttmp_with_group_and_wave_ids(target, size):
    body = f"""
      s_load_b64 s[10:11], s[4:5], 0
      s_and_b32 s21, ttmp7, 0xffff
      s_lshr_b32 s22, ttmp7, 16
      s_bfe_u32 s23, ttmp8, 0x50019
      v_mov_b32 v4, ttmp9
      v_mov_b32 v5, s21
      v_mov_b32 v6, s22
      v_mov_b32 v7, s23
      v_mad_u32_u24 v1, v6, 3, v5
      v_mad_u32_u24 v1, v1, 2, v4
      v_mad_u32_u24 v1, v1, 128, v0
      v_lshlrev_b32 v1, 4, v1
      {WAIT_FOR_MEMORY}
      global_store_b128 v1, v[4:7], s[10:11]
    """
    code = assemble_kernel(body, target=target, system_sgpr_workgroup_id_y=1, system_sgpr_workgroup_id_z=1)
    run = run_code(code, make_zeros((4, 3, 2, 128, 4)), groups=(2, 3, 4), threads=128)
    assert run.fault is None, run.fault
    z, y, x, thread = np.indices((4, 3, 2, 128))
    assert np.array_equal(run.args[0].reshape(4, 3, 2, 128, 4), np.stack([x, y, z, thread // size], axis=-1))


@pytest.mark.parametrize(
    "code",
    [
        "s_movrelsd_2_b32 s20, s10",
        "s_or_saveexec_b64 s[20:21], -1",
        "s_sendmsg_rtn_b32 s20, sendmsg(MSG_RTN_GET_DOORBELL)",
        "s_setreg_b32 hwreg(29), s10",
        "v_cvt_sr_fp8_f32 v4, v0, v0",
        "v_dot2_f16_f16 v4, -v0, v0, v0",
    ],
)
def test_unmodelled_instructions_are_unsupported(code):
    assert run_snippet(code, target="gfx1201").outcome == "unsupported"
