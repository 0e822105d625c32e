"""Runs many assembly snippets in one launch, each with separate register inputs and a separate memory window."""

import zlib

import numpy as np

from harness.amdgcn.target import TARGETS
from harness.core.options import DEFAULT_TARGET
from tests.support.dialects import filter_supported
from tests.support.kernels import assemble_kernel, run_code

LANES = np.arange(64)
FULL_EXEC = (1 << 64) - 1
PARTIAL_EXEC = 0xB7DE_0000_6DFB_9EF6
"""An EXEC mask without the first lane, one entire DPP row, and lanes at both ends of other rows."""
WINDOW_BYTES = 4096
STACK_BYTES = WINDOW_BYTES // len(LANES)
"""A private window is the lanes' stacks, one after another."""
WAIT_FOR_MEMORY = "s_waitcnt vmcnt(0) lgkmcnt(0)"
_FIRST_VGPR, _END_VGPR = 2, 18

_FLAT_SCRATCH_SETUP = """
  s_add_u32 s0, s0, s9
  s_addc_u32 s1, s1, 0
  s_add_u32 flat_scratch_lo, s6, s9
  s_addc_u32 flat_scratch_hi, s7, 0
"""
_LOAD_ARGUMENTS = f"""
  s_load_dwordx2 s[10:11], s[4:5], 0
  s_load_dwordx2 s[12:13], s[4:5], 8
  v_lshlrev_b32 v1, 6, v0
  s_mov_b32 s14, 0
  {WAIT_FOR_MEMORY}
  s_mov_b64 s[16:17], s[12:13]
  s_mov_b32 s18, {WINDOW_BYTES}
  s_mov_b32 s19, 0x20000
"""


def emit_prologue(target):
    """Points s[10:11] and s[12:13] at the two arguments, s[16:19] at the second too, and sets up the stack."""
    gpu = TARGETS[target]
    # From gfx10 on, a buffer resource selects its range check. This one checks byte offsets.
    raw_buffer = "s_mov_b32 s19, 0x31016000\n" if gpu.has_buffer_oob_select else ""
    return ("" if gpu.architected_flat_scratch else _FLAT_SCRATCH_SETUP) + _LOAD_ARGUMENTS + raw_buffer


_ADVANCE_WINDOW = f"""
  s_add_u32 s10, s10, {WINDOW_BYTES}
  s_addc_u32 s11, s11, 0
  s_add_u32 s12, s12, {WINDOW_BYTES}
  s_addc_u32 s13, s13, 0
  s_mov_b64 s[16:17], s[12:13]
  s_mov_b32 s18, {WINDOW_BYTES}
"""
_BASES = {"global": "s[12:13]", "lds": "src_shared_base", "private": "src_private_base"}
_FILL = {"lds": "ds_write_b128 v1, {}", "private": "scratch_store_dwordx4 off, {}, s14"}
_DRAIN = {"lds": "ds_read_b128 {}, v1", "private": "scratch_load_dwordx4 {}, off, s14"}


class InstructionProbe:
    """
    `code` runs with EXEC at `active`, on v2 to v17 and on a window in `space`. Both are random, except for `inputs` and
    `memory`. v[20:21] is the flat address of the window plus v2, and s20 up are free. A wave of 32 has only the
    lower lanes.

    The test changes `v` and `memory`, which start as the inputs, into the expected outputs.
    """

    def __init__(self, code, inputs=(), space="global", active=FULL_EXEC, memory=None, target=DEFAULT_TARGET):
        self.code, self.space, self.target, self.wave_size = code, space, target, TARGETS[target].wave_size
        self.active = active % (1 << self.wave_size)
        self.lanes = [lane for lane in range(self.wave_size) if active >> lane & 1]
        rng = np.random.default_rng(zlib.crc32(code.encode()))
        self.v = rng.integers(1 << 32, size=(_END_VGPR, len(LANES)), dtype=np.uint32)
        for register, values in dict(inputs).items():
            self.v[register] = np.asarray(values).astype(np.uint32)
        self.memory = bytearray(rng.bytes(WINDOW_BYTES) if memory is None else memory)
        self.input_vgprs, self.input_memory = self.v.copy(), bytes(self.memory)

    def read_input(self, register, lane, size):
        """Returns `size` input bytes of `lane`, from consecutive VGPRs that start at `register`."""
        return self.input_vgprs[register:, lane].tobytes()[:size]

    def expect_lane(self, register, lane, data):
        self.v[register : register + len(data) // 4, lane] = np.frombuffer(data, np.uint32)

    def expect_active_lanes(self, register, values):
        self.v[register, self.lanes] = np.broadcast_to(values, LANES.shape)[self.lanes]

    def emit_assembly(self):
        fill = drain = ""
        if self.space != "global":
            fill = _emit_transfer("global_load_dwordx4 {}, v1, s[12:13]", 24) + _emit_transfer(_FILL[self.space], 24)
            drain = _emit_transfer(_DRAIN[self.space], 24) + _emit_transfer("global_store_dwordx4 v1, {}, s[12:13]", 24)
        if self.space == "lds" and self.wave_size == 32:
            fill, drain = (f"v_xor_b32 v1, {WINDOW_BYTES // 2}, v1\n{transfer}" * 2 for transfer in (fill, drain))
        upper_lanes = f"s_mov_b32 exec_hi, {self.active >> 32}" if self.wave_size == 64 else ""
        return f"""
          {fill}
          {_emit_transfer("global_load_dwordx4 {}, v1, s[10:11]", _FIRST_VGPR)}
          s_mov_b64 s[20:21], {_BASES[self.space]}
          v_mov_b32 v21, s21
          v_add_co_u32 v20, vcc, s20, v2
          v_addc_co_u32 v21, vcc, 0, v21, vcc
          s_mov_b32 exec_lo, {self.active & 0xFFFFFFFF}
          {upper_lanes}
          {self.code}
          {WAIT_FOR_MEMORY}
          s_mov_b64 exec, -1
          {_emit_transfer("global_store_dwordx4 v1, {}, s[10:11]", _FIRST_VGPR)}
          {drain}
          {_ADVANCE_WINDOW}
        """


def _emit_transfer(instruction, first):
    """Repeats the four-dword load or store `instruction` over the 16 VGPRs that start at `first`."""
    lines = [instruction.format(f"v[{first + n}:{first + n + 3}]") + f" offset:{4 * n}" for n in range(0, 16, 4)]
    return "\n".join([*lines, WAIT_FOR_MEMORY, ""])


def filter_supported_probes(probes):
    """Returns the probes whose instructions exist on their target."""
    probes = list(probes)
    return filter_supported(probes[0].target, probes, lambda probe: probe.code)


def check_probes(probes, **descriptor):
    """Runs `probes` with all checks and with bounds checks only, and asserts their expected outputs."""
    probes = list(probes)
    (target,), lanes = {probe.target for probe in probes}, probes[0].wave_size
    body = emit_prologue(target) + "".join(probe.emit_assembly() for probe in probes)
    code = assemble_kernel(body, buffers=2, lds=WINDOW_BYTES, stack=STACK_BYTES, target=target, **descriptor)
    vgpr_inputs = np.stack([probe.input_vgprs[_FIRST_VGPR:].T for probe in probes])
    memory = np.stack([np.frombuffer(probe.input_memory, np.uint8) for probe in probes])
    for checks in ("all", "bounds"):
        run = run_code(code, vgpr_inputs, memory, threads=lanes, checks=checks)
        assert run.fault is None, run.fault
        for probe, v, window in zip(probes, *run.args, strict=True):
            context = f"`{probe.code}` in {probe.space} memory, EXEC {probe.active:#x}, checks {checks}"
            for index, lane in np.argwhere(probe.v[_FIRST_VGPR:, :lanes] != v.T[:, :lanes]):
                actual, expected = v[lane, index], probe.v[_FIRST_VGPR + index, lane]
                raise AssertionError(
                    f"{context}: v{_FIRST_VGPR + index} of lane {lane} is {actual:#x}, expected {expected:#x}"
                )
            for offset in np.flatnonzero(window != np.frombuffer(probe.memory, np.uint8)):
                raise AssertionError(
                    f"{context}: byte {offset} is {window[offset]:#x}, expected {probe.memory[offset]:#x}"
                )


def run_snippet(code, size=WINDOW_BYTES, target=DEFAULT_TARGET, **options):
    """Runs `code`, which may fault, alone after the prologue. The second kernel argument has `size` bytes."""
    kernel = assemble_kernel(
        emit_prologue(target) + code, buffers=2, lds=WINDOW_BYTES, stack=STACK_BYTES, target=target
    )
    return run_code(kernel, np.zeros(WINDOW_BYTES // 4, np.uint32), np.zeros(size, np.uint8), **options)


def format_vgprs(first, size):
    """Returns the VGPR operand of `size` bytes that starts at v`first`."""
    return f"v{first}" if size <= 4 else f"v[{first}:{first + size // 4 - 1}]"
