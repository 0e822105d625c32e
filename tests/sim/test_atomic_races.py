"""The race check's fast paths for atomics must neither lose nor add a happens-before edge."""

import pytest

from tests.support.kernels import assemble_kernel, make_zeros, run_code
from tests.support.llvm import needs_llvm22

pytestmark = needs_llvm22

DATA, FLAG, COUNTER, COPY = 0, 4, 8, 12
WAIT = "s_waitcnt vmcnt(0) lgkmcnt(0)"
ACQUIRE = "buffer_wbinvl1_vol"
READ_DATA = f"""
  global_load_dword v3, v1, s[10:11] offset:{DATA}
  {WAIT}
  global_store_dword v1, v3, s[10:11] offset:{COPY}"""
START = f"s_load_dwordx2 s[10:11], s[4:5], 0\nv_mov_b32 v1, 0\nv_mov_b32 v2, 1\n{WAIT}\n"
parametrize_lanes = pytest.mark.parametrize("lanes", [1, 2, 64])


def format_store(offset):
    return f"global_store_dword v1, v2, s[10:11] offset:{offset}\n{WAIT}"


def format_atomic_add(offset, lanes=64, returns=False):
    operands = f"v1, v2, s[10:11] offset:{offset}"
    atomic = f"global_atomic_add v3, {operands} glc" if returns else f"global_atomic_add {operands}"
    return f"s_lshr_b64 exec, -1, {64 - lanes}\n{atomic}\ns_mov_b64 exec, -1\n{WAIT}"


def run_groups_in_order(*groups):
    """Returns the outcome when group n runs the lines `groups[n]`. With no seed, each ends before the next starts."""
    body = START
    for group_id, lines in enumerate(groups):
        body += "\n".join([f"s_cmp_eq_u32 s8, {group_id}", "s_cbranch_scc0 1f", *lines, "s_endpgm", "1:\n"])
    return run_code(assemble_kernel(body), make_zeros(4), groups=len(groups)).outcome


PUBLISH = [format_store(DATA), format_atomic_add(FLAG)]


def format_consumer(offset):
    return [format_atomic_add(offset, returns=True), ACQUIRE, READ_DATA]


@parametrize_lanes
@pytest.mark.parametrize(("fence", "outcome"), [(ACQUIRE, "ok"), ("", "race")])
def test_earlier_atomic_does_not_replace_the_acquire_fence(lanes, fence, outcome):
    assert (
        run_groups_in_order(
            PUBLISH, [format_atomic_add(COUNTER, lanes), format_atomic_add(FLAG, returns=True), fence, READ_DATA]
        )
        == outcome
    )


@parametrize_lanes
@pytest.mark.parametrize(("watched", "outcome"), [(FLAG, "ok"), (COUNTER, "race")])
def test_release_does_not_propagate_to_another_address(lanes, watched, outcome):
    assert (
        run_groups_in_order(
            PUBLISH, [format_atomic_add(FLAG, lanes), format_atomic_add(COUNTER)], format_consumer(watched)
        )
        == outcome
    )


@parametrize_lanes
@pytest.mark.parametrize(
    "offsets",
    [(FLAG, FLAG, FLAG), (FLAG, COUNTER, FLAG), (COUNTER, FLAG, COUNTER, FLAG), (FLAG, COUNTER, COUNTER, FLAG)],
)
def test_release_sequence_continues_through_atomics_on_its_address(lanes, offsets):
    assert (
        run_groups_in_order(PUBLISH, [format_atomic_add(offset, lanes) for offset in offsets], format_consumer(FLAG))
        == "ok"
    )


def test_store_between_chained_atomics_races_with_a_later_atomic():
    assert (
        run_groups_in_order([format_atomic_add(COUNTER), format_atomic_add(COUNTER)], [format_atomic_add(COUNTER)])
        == "ok"
    )
    assert (
        run_groups_in_order(
            [format_atomic_add(COUNTER), format_store(FLAG), format_atomic_add(FLAG)], [format_atomic_add(FLAG)]
        )
        == "race"
    )


def run_two_waves(first, second, target="gfx90a"):
    body = f"""
      v_readfirstlane_b32 s20, v0
      s_cmp_eq_u32 s20, 0
      s_cbranch_scc0 1f
      {first}
      s_endpgm
    1:
      {second}"""
    return run_code(assemble_kernel(START + body, lds=8, target=target), make_zeros(4), threads=128).outcome


LDS_STORE, LDS_ADD = "ds_write_b32 v1, v2\n", "ds_add_u32 v1, v2\n"


def test_a_store_of_another_wave_between_a_waves_atomics_races():
    """`s_sleep` yields to the other wave."""
    unrelated_add = "ds_add_u32 v1, v2 offset:4\n"
    assert run_two_waves(f"{unrelated_add}s_barrier\n{LDS_ADD}", f"{LDS_STORE}{WAIT}\ns_barrier") == "ok"
    assert run_two_waves(f"{unrelated_add}s_sleep 1\n{LDS_ADD}", LDS_STORE) == "race"


def test_a_split_barrier_orders_an_atomic_only_after_its_wait():
    signal, wait = "s_barrier_signal -1\n", "s_barrier_wait -1\n"
    storing = LDS_STORE + "s_wait_dscnt 0\n" + signal + wait
    assert run_two_waves(storing, signal + wait + LDS_ADD, "gfx1201-wave64") == "ok"
    assert run_two_waves(storing, signal + LDS_ADD + wait, "gfx1201-wave64") == "race"
