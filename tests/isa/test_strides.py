"""Strided, non-contiguous lane addresses must not take the fast path for contiguous dwords."""

import numpy as np
import pytest

from harness.amdgcn.target import TARGETS
from tests.support.kernels import assemble_kernel, make_zeros, run_code
from tests.support.llvm import needs_llvm22
from tests.support.probes import LANES, InstructionProbe, check_probes

STRIDES = range(10)
LOAD = """
  v_mul_u32_u24 v1, {stride}, v0
  global_load_dword v2, v1, s[12:13]
  s_waitcnt vmcnt(0)
  global_store_dword v3, v2, s[14:15] offset:{offset}
"""


@needs_llvm22
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("checks", ["bounds", "all"])
def test_strided_loads_read_expected_bytes(checks, target):
    start = "s_load_dwordx4 s[12:15], s[4:5], 0\nv_lshlrev_b32 v3, 2, v0\ns_waitcnt lgkmcnt(0)"
    body = start + "".join(LOAD.format(stride=stride, offset=256 * stride) for stride in STRIDES)
    data = np.random.default_rng(0).integers(256, size=1024, dtype=np.uint8)
    run = run_code(assemble_kernel(body, buffers=2, target=target), data, make_zeros((len(STRIDES), 64)), checks=checks)
    assert run.fault is None
    expected = [[int.from_bytes(data[lane * stride :][:4], "little") for lane in range(64)] for stride in STRIDES]
    assert run.args[1].tolist() == expected


@needs_llvm22
def test_contiguous_offsets_in_two_allocations_load_correctly():
    code = """
      s_mov_b64 exec, 0xffffff
      v_mov_b32 v21, s11
      v_add_co_u32 v20, vcc, s10, v2
      v_addc_co_u32 v21, vcc, 0, v21, vcc
      s_mov_b64 exec, -1
      global_load_dword v4, v[20:21], off
    """
    probe = InstructionProbe(code, {2: LANES * 4})
    first, second = probe.input_vgprs[2:].T.ravel(), np.frombuffer(probe.input_memory, np.uint32)
    probe.expect_active_lanes(4, [*first[:24], *second[24:64]])
    check_probes([probe])
