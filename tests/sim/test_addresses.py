"""Edge cases of addressing, which compares the halves of an address and has a fast path for a uniform stack offset."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.amdgcn.code_object import CodeObject
from harness.core.options import SimulationOptions
from harness.sim.runtime.device import Device
from harness.sim.runtime.dispatch import DispatchPacket, pad_kernargs
from tests.support.kernels import assemble_kernel
from tests.support.llvm import needs_llvm22
from tests.support.probes import (
    LANES,
    PARTIAL_EXEC,
    STACK_BYTES,
    WAIT_FOR_MEMORY,
    WINDOW_BYTES,
    InstructionProbe,
    check_probes,
    run_snippet,
)

pytestmark = needs_llvm22

CARRY = 0x3000_0000_0000
"""An address whose lower half is 0."""
SIZE, IMMEDIATE = 512, -16
DATA = np.random.default_rng(0).integers(256, size=SIZE, dtype=np.uint8)
FAR = 1 << 31
LOADS = {
    "global": "global_load_dword v4, v[2:3], off offset:{}",
    "flat": "flat_load_b32 v4, v[2:3] offset:{}",
    # The scalar base is `FAR` below the buffer.
    "scalar base": "v_subrev_nc_u32 v2, s16, v2\nglobal_load_dword v4, v2, s[16:17] offset:{}",
}


@pytest.fixture(scope="module", params=["bounds", "all"])
def device(request):
    return Device(SimulationOptions(checks=request.param))


@pytest.fixture(scope="module", params=LOADS)
def gather(request, device):
    """A function that loads a dword per lane at `offsets` of a buffer at `start`, and returns the fault and data."""
    body = f"""
      s_load_dwordx4 s[12:15], s[4:5], 0
      s_load_dwordx2 s[16:17], s[4:5], 16
      v_lshlrev_b32 v1, 3, v0
      {WAIT_FOR_MEMORY}
      global_load_dwordx2 v[2:3], v1, s[12:13]
      {WAIT_FOR_MEMORY}
      {LOADS[request.param].format(IMMEDIATE)}
      {WAIT_FOR_MEMORY}
      v_lshlrev_b32 v1, 2, v0
      global_store_dword v1, v4, s[14:15]"""
    code = CodeObject(assemble_kernel(body, buffers=3, target="gfx1201-wave64"))
    loaded_code, memory = device.load_code(code), device.memory

    def run_gather(start, offsets):
        data = memory.upload_buffer("data", DATA, address=start)
        addresses = memory.upload_buffer("addresses", (start + np.array(offsets, np.int64) - IMMEDIATE).tobytes())
        results = memory.upload_buffer("results", bytes(4 * len(LANES)))
        pointers = np.array([addresses.address, results.address, start - FAR], np.uint64)
        kernargs = memory.upload_buffer("arguments", pad_kernargs(pointers.tobytes()))
        fault = device.run_dispatch(
            loaded_code, DispatchPacket(code.kernels["k"], (1, 1, 1), (len(LANES), 1, 1), kernargs, 0, 0)
        ).fault
        loaded = memory.get_view(results).tobytes()
        for allocation in (data, addresses, results, kernargs):
            memory.free_buffer(allocation)
        return fault, loaded

    run_gather.has_wide_addresses = request.param != "scalar base"
    return run_gather


starts = st.sampled_from([CARRY - offset for offset in (-4, 0, 1, 4, 16, 100, 256, SIZE - 4, SIZE, SIZE + 16)])
contiguous = st.integers(0, SIZE - 256).map(lambda first: (first + 4 * LANES).tolist())
scattered = st.randoms(use_true_random=True).map(lambda random: [random.randrange(SIZE - 3) for _ in LANES])
quick_settings = settings(derandomize=True, deadline=None, max_examples=40)


@quick_settings
@given(starts, contiguous | scattered)
def test_a_buffer_may_span_a_carry_into_the_upper_half(gather, start, offsets):
    assert gather(start, offsets) == (None, b"".join(DATA[offset : offset + 4].tobytes() for offset in offsets))


@quick_settings
@given(starts, contiguous | scattered, st.integers(0, 63), st.sampled_from([-1, -4, SIZE - 3, SIZE, 1 << 32, -1 << 32]))
def test_out_of_bounds_lane_faults_even_if_its_lower_half_is_in_range(gather, start, offsets, lane, invalid_offset):
    if not gather.has_wide_addresses:
        invalid_offset = min(max(invalid_offset, -FAR + 1), FAR + IMMEDIATE - 1)
    fault, _ = gather(start, [*offsets[:lane], invalid_offset, *offsets[lane + 1 :]])
    assert (fault.outcome, fault.lane, fault.address) == ("memory-fault", lane, start + invalid_offset)


def format_flat_address(base, offset):
    return f"s_mov_b64 s[20:21], {base}\nv_mov_b32 v21, s21\nv_mov_b32 v20, {offset}\n"


@pytest.mark.parametrize("checks", ["bounds", "all"])
@pytest.mark.parametrize(("base", "size"), [("src_shared_base", WINDOW_BYTES), ("src_private_base", STACK_BYTES)])
def test_a_negative_immediate_is_added_within_the_aperture(checks, base, size):
    def get_outcome(offset):
        code = format_flat_address(base, offset) + "flat_store_b32 v[20:21], v20 offset:-8"
        return run_snippet(code, target="gfx1201-wave64", checks=checks).outcome

    assert [get_outcome(offset) for offset in (8, size + 4)] == ["ok"] * 2
    assert [get_outcome(offset) for offset in (4, 7, size + 5, size + 8)] == ["memory-fault"] * 4


def build_stack_load(offsets, active):
    probe = InstructionProbe("flat_load_dwordx2 v[4:5], v[20:21] offset:4", {2: offsets}, "private", active)
    for lane in probe.lanes:
        probe.expect_lane(4, lane, probe.memory[lane * STACK_BYTES + offsets[lane] + 4 :][:8])
    return probe


def test_flat_stack_load_handles_uniform_and_divergent_offsets():
    layouts = [np.full(len(LANES), offset) for offset in (8, 9, STACK_BYTES - 12)]
    layouts += [np.where(lane == LANES, 16, 8) for lane in (0, 1, 20, 47, 63)]
    check_probes(build_stack_load(offsets, active) for offsets in layouts for active in (PARTIAL_EXEC, (1 << 64) - 1))


def test_flat_load_distinguishes_lds_from_stack_at_the_same_offset():
    code = f"""
      {format_flat_address("src_private_base", 8)}
      v_mov_b32 v24, 222
      ds_write_b32 v20, v24
      s_mov_b64 s[20:21], src_shared_base
      v_writelane_b32 v21, s21, 50
      flat_load_dword v4, v[20:21]"""
    probe = InstructionProbe(code, space="private")
    probe.expect_active_lanes(
        4, np.where(LANES == 50, 222, np.frombuffer(probe.memory, np.uint32)[2 :: STACK_BYTES // 4])
    )
    check_probes([probe])


@pytest.mark.parametrize("atomic", ["flat_atomic_add v[20:21], v4", "buffer_atomic_add v4, off, s[0:3], 0 offset:8"])
def test_atomic_at_a_uniform_stack_offset_updates_every_lane(atomic):
    probe = InstructionProbe(atomic, {2: np.full(len(LANES), 8)}, "private", PARTIAL_EXEC)
    np.frombuffer(probe.memory, np.uint32)[2 :: STACK_BYTES // 4][probe.lanes] += probe.v[4, probe.lanes]
    check_probes([probe])
