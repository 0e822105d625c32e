"""Missing wait states and breaches of the kernel descriptor."""

import pytest

from harness.core.fault_kinds import FaultKind
from harness.core.results import Outcome
from tests.support.kernels import assemble_kernel, make_zeros, run_code
from tests.support.llvm import needs_llvm22

pytestmark = needs_llvm22
_WRITE, _DPP = "v_mov_b32 v1, 1", "v_mov_b32_dpp v2, v1 quad_perm:[1,0,3,2]"


def run_assembly(body, **options):
    return run_code(assemble_kernel(body, insert_waits=False, **options), make_zeros(4), threads=4).fault


@pytest.mark.parametrize(
    ("target", "producer", "consumer", "state_count"),
    [
        ("gfx90a", _WRITE, _DPP, 2),
        ("gfx90a", "v_readfirstlane_b32 s20, v0", "v_readlane_b32 s21, v0, s20", 4),
        ("gfx90a", "v_cmp_eq_u32 vcc, 0, v0", "v_div_fmas_f32 v1, v0, v0, v0", 4),
        ("gfx942", "v_cmp_eq_u32 vcc, 0, v0", "v_cndmask_b32 v1, 0, v0, vcc", 2),
        ("gfx942", "v_rcp_f32 v1, v0", "v_add_f32 v2, v1, v1", 1),
    ],
)
def test_rule_requires_exact_state_count(target, producer, consumer, state_count):
    padding = "s_nop 0\n" * (state_count - 1)
    fault = run_assembly(f"{producer}\n{padding}{consumer}", target=target)
    assert fault.outcome is Outcome.HAZARD
    assert f"required: {state_count}, found: {state_count - 1}" in fault.message
    assert run_assembly(f"{producer}\ns_nop {state_count - 1}\n{consumer}", target=target) is None


@pytest.mark.parametrize(("value", "is_hazard"), [(0, True), (1, False)])
def test_only_executed_path_is_reported(value, is_hazard):
    fault = run_assembly(f"s_cmp_eq_u32 0, {value}\n{_WRITE}\ns_cbranch_scc1 1f\ns_nop 0\n1:\n{_DPP}")
    assert (fault and fault.outcome) == (Outcome.HAZARD if is_hazard else None)


def test_transcendental_result_needs_dependency_wait():
    body = "v_rcp_f32 v1, v0\n{}\nv_add_f32 v2, v1, v1"
    assert run_assembly(body.format("s_nop 7"), target="gfx1100").outcome is Outcome.HAZARD
    assert run_assembly(body.format("s_waitcnt_depctr 0xfff"), target="gfx1100") is None


@pytest.mark.parametrize(
    ("consumer", "is_hazard"),
    [("v_sqrt_f16 v2.l, v1.l", False), ("v_sqrt_f16 v2.l, v1.h", True), ("v_mov_b32 v2, v1", True)],
)
def test_transcendental_result_in_high_half_affects_only_its_readers(consumer, is_hazard):
    body = f"v_mov_b32 v1, 0\nv_sqrt_f16 v1.h, v0.l\n{consumer}"
    fault = run_assembly(body, target="gfx1100")
    assert (fault and fault.outcome) == (Outcome.HAZARD if is_hazard else None)


def test_register_beyond_allocation_is_reported():
    descriptor = {"next_free_vgpr": 8, "accum_offset": 8}
    assert run_assembly("v_mov_b32 v8, 0", **descriptor).kind is FaultKind.REGISTER_ALLOCATION
    assert run_assembly("v_mov_b32 v7, 0", **descriptor) is None


def test_scratch_must_be_enabled():
    fault = run_assembly("scratch_store_dword off, v0, off", target="gfx942", stack=4, enable_private_segment=0)
    assert fault.kind is FaultKind.SCRATCH_NOT_ENABLED
