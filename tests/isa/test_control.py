"""Branches, calls, barriers, traps, clocks and the MODE register."""

from functools import cache
from itertools import product

import numpy as np
import pytest

from harness.amdgcn.target import TARGETS
from tests.support.llvm import needs_llvm22
from tests.support.probes import (
    LANES,
    WAIT_FOR_MEMORY,
    InstructionProbe,
    check_probes,
    filter_supported_probes,
    run_snippet,
)

pytestmark = needs_llvm22

BRANCHES = {
    "s_branch": lambda scc, vcc, active: True,
    "s_cbranch_scc0": lambda scc, vcc, active: not scc,
    "s_cbranch_scc1": lambda scc, vcc, active: scc,
    "s_cbranch_vccz": lambda scc, vcc, active: not vcc,
    "s_cbranch_vccnz": lambda scc, vcc, active: vcc,
    "s_cbranch_execz": lambda scc, vcc, active: not active,
    "s_cbranch_execnz": lambda scc, vcc, active: active,
}
ADDRESS_OF_1 = "s_getpc_b64 s[22:23]\n0: s_add_u32 s22, s22, 1f - 0b\ns_addc_u32 s23, s23, 0\n"
MODE = "HW_REG_MODE"
# Each program, with the value that it is expected to write to s20.
PROGRAMS = [
    ("s_mov_b32 s20, 0\ns_mov_b32 s21, 10\n1: s_add_u32 s20, s20, s21\ns_sub_u32 s21, s21, 1\n"
     "s_cmp_lg_u32 s21, 0\ns_cbranch_scc1 1b", 55),
    ("s_getpc_b64 s[22:23]\ns_mov_b32 s20, 0x12345\ns_getpc_b64 s[24:25]\ns_sub_u32 s20, s24, s22", 12),
    (f"s_mov_b32 s20, 1\n{ADDRESS_OF_1}s_setpc_b64 s[22:23]\ns_mov_b32 s20, 50\n1: s_add_u32 s20, s20, 2", 3),
    (f"{ADDRESS_OF_1}s_swappc_b64 s[22:23], s[22:23]\ns_add_u32 s20, s20, 1\ns_branch 2f\n"
     "1: s_mov_b32 s20, 40\ns_setpc_b64 s[22:23]\n2:", 41),
    ("s_call_b64 s[30:31], 1f\ns_add_u32 s20, s20, 1\ns_branch 2f\n1: s_mov_b32 s20, 20\ns_setpc_b64 s[30:31]\n2:", 21),
    ("s_branch 2f\n1: s_cselect_b32 s20, 8, 9\ns_setpc_b64 s[30:31]\n2: s_cmp_eq_u32 0, 0\ns_call_b64 s[30:31], 1b", 8),
    # The descriptor preserves denormals, and rounds to nearest.
    (f"s_getreg_b32 s20, hwreg({MODE}, 0, 8)", 0xF0),
    (f"s_getreg_b32 s20, hwreg({MODE}, 3, 4)", 0b1110),
    (f"s_setreg_imm32_b32 hwreg({MODE}, 2, 3), 0xfa\ns_getreg_b32 s20, hwreg({MODE}, 0, 8)", 0xE8),
    (f"s_mov_b32 s20, 0x1c\ns_setreg_b32 hwreg({MODE}, 1, 4), s20\ns_getreg_b32 s20, hwreg({MODE}, 0, 8)", 0xF8),
    ("s_mov_b32 s20, 9\ns_getreg_b32 s20, hwreg(HW_REG_SHADER_CYCLES_HI)", 0),
    (f"s_round_mode 6\ns_getreg_b32 s20, hwreg({MODE}, 0, 8)", 0xF6),
    (f"s_denorm_mode 9\ns_getreg_b32 s20, hwreg({MODE}, 0, 8)", 0x96),
]  # fmt: skip
NO_OPS = [
    *(
        "s_nop 3",
        "s_sleep 2",
        "s_setprio 1",
        "s_wakeup",
        "s_icache_inv",
        "s_barrier",
        "s_trap 3",
        "v_nop",
        WAIT_FOR_MEMORY,
    ),
    *("s_clause 1", "s_delay_alu 1", "s_set_inst_prefetch_distance 1", "v_pipeflush", "s_waitcnt_depctr 0xfffe"),
    *("s_incperflevel 1", "s_decperflevel 1", "s_wait_idle", "s_wait_event 0"),
    *(f"s_wait_{name}cnt 0" for name in ("bvh", "exp", "sample", "loadcnt_ds", "storecnt_ds")),
    *(f"s_waitcnt_{name}cnt null, 0" for name in ("vm", "vs", "exp", "lgkm")),
]
CLOCKS = [
    *("s_memtime {pair}", "s_memrealtime {pair}"),
    "s_sendmsg_rtn_b64 {pair}, sendmsg(MSG_RTN_GET_REALTIME)",
    "s_sendmsg_rtn_b32 {low}, sendmsg(MSG_RTN_GET_REALTIME)",
    "s_getreg_b32 {low}, hwreg(HW_REG_SHADER_CYCLES)",
    "s_getreg_b32 {low}, hwreg(HW_REG_SHADER_CYCLES_LO)",
]


def build_s20_probe(code, value, **probe_options):
    probe = InstructionProbe(f"{code}\ns_mov_b64 exec, -1\nv_mov_b32 v4, s20", **probe_options)
    probe.v[4] = value
    return probe


def build_branch_probe(name, scc, vcc, active, target):
    """In wave32, only the low half of VCC is tested."""
    mask_modulus = 1 << TARGETS[target].wave_size
    setup = f"s_mov_b32 vcc_lo, {vcc % (1 << 32)}\ns_mov_b32 vcc_hi, {vcc >> 32}\ns_cmp_eq_u32 {scc}, 1"
    code = f"{setup}\ns_mov_b32 s20, 1\n{name} 1f\ns_mov_b32 s20, 0x1000\n1: s_add_u32 s20, s20, 1"
    return build_s20_probe(
        code,
        2 if BRANCHES[name](scc, vcc % mask_modulus, active % mask_modulus) else 0x1001,
        active=active,
        target=target,
    )


@cache
def build_opcode_probes(target):
    masks = (0, 1, 1 << 63)
    return [
        *(build_branch_probe(*arguments, target) for arguments in product(BRANCHES, (0, 1), masks, masks)),
        *(build_s20_probe(*arguments, target=target) for arguments in PROGRAMS),
        *(build_s20_probe(f"s_mov_b32 s20, 5\n{instruction}", 5, target=target) for instruction in NO_OPS),
        *(build_clock_probe(read, iterations, target) for iterations in (3, 10000) for read in CLOCKS),
        InstructionProbe("s_endpgm\ns_trap 2", target=target),  # Must be last, because it ends the kernel.
    ]


def build_clock_probe(read, iterations, target):
    """The clock advances by one for each instruction."""
    loop = f"s_mov_b32 s21, {iterations}\n1: s_sub_u32 s21, s21, 1\ns_cmp_lg_u32 s21, 0\ns_cbranch_scc1 1b"
    before, after = (read.format(low=f"s{first}", pair=f"s[{first}:{first + 1}]") for first in (22, 24))
    code = f"{before}\n{loop}\n{after}\n{WAIT_FOR_MEMORY}\ns_sub_u32 s20, s24, s22"
    return build_s20_probe(code, 3 * iterations + 2, target=target)


@pytest.mark.parametrize("target", TARGETS)
def test_every_opcode_matches_reference(target):
    check_probes(filter_supported_probes(build_opcode_probes(target)))


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("seed", [0, 1])
def test_barrier_orders_lds_writes_before_reads(seed, target):
    code = f"""
      v_lshlrev_b32 v2, 2, v0
      ds_write_b32 v2, v0
      {WAIT_FOR_MEMORY}
      s_barrier
      v_xor_b32 v3, 4 * 64, v2
      ds_read_b32 v4, v3
      {WAIT_FOR_MEMORY}
      global_store_dword v2, v4, s[10:11]
      s_endpgm
      s_trap 2
    """
    run = run_snippet(code, target=target, threads=128, seed=seed)
    assert run.fault is None
    assert list(run.args[0][:128]) == list(np.concatenate([LANES + 64, LANES]))


def test_instructions_are_counted_across_jumps_and_pauses():
    code = "s_branch 1f\ns_nop 0\n1: s_sleep 1\ns_barrier\ns_call_b64 s[30:31], 2f\ns_endpgm\n2: s_setpc_b64 s[30:31]"
    assert run_snippet(code).instructions - run_snippet("").instructions == 5


def test_fault_call_stack_lists_active_calls():
    code = "s_call_b64 s[30:31], 1f\ns_call_b64 s[30:31], 2f\n1: s_setpc_b64 s[30:31]\n2: s_trap 2"
    fault = run_snippet(code).fault
    assert fault.call_stack == (f"k+{fault.offset:#x}", f"k+{fault.offset - 8:#x}")


def format_relative_jump(distance):
    return f"s_getpc_b64 s[22:23]\ns_add_u32 s22, s22, {distance}\ns_setpc_b64 s[22:23]\ns_mov_b32 s20, 0x12345"


@pytest.mark.parametrize(
    ("code", "outcome", "message"),
    [
        ("s_trap 2", "trap", "trap 2"),
        ("s_setpc_b64 s[12:13]", "memory-fault", "no instruction starts"),
        (format_relative_jump(9), "memory-fault", "no instruction starts"),
        (format_relative_jump(12), "memory-fault", "no instruction starts"),
        (format_relative_jump(1 << 30), "memory-fault", "no instruction starts"),
        ("s_call_b64 s[30:31], -30000", "memory-fault", "no instruction starts"),
        ("s_branch 30000", "memory-fault", "left the code"),
        ("s_branch -30000", "memory-fault", "left the code"),
        ("s_branch 1\ns_mov_b32 s20, 0x12345", "memory-fault", "left the code"),
        ("s_setpc_b64 s[50:51]", "uninitialized", "a branch"),
        ("s_cbranch_vccz 0", "uninitialized", "a branch"),
        ("1: s_call_b64 s[30:31], 1b", "unsupported", "calls nested"),
        ("1: s_branch 1b", "timeout", "--budget"),
        ("s_getreg_b32 s20, hwreg(HW_REG_HW_ID)", "unsupported", "hardware register 4"),
        ("s_sethalt 1", "unsupported", "s_sethalt"),
    ],
)
def test_invalid_control_flow_reports_outcome_and_message(code, outcome, message):
    fault = run_snippet(code, budget=100_000).fault
    assert fault.outcome == outcome
    assert message in fault.message
