"""Loads and stores of every width, in every addressing mode."""

from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
import pytest

from harness.amdgcn.target import TARGETS
from tests.support.llvm import needs_llvm22
from tests.support.probes import (
    FULL_EXEC,
    LANES,
    PARTIAL_EXEC,
    STACK_BYTES,
    WAIT_FOR_MEMORY,
    WINDOW_BYTES,
    InstructionProbe,
    check_probes,
    filter_supported_probes,
    format_vgprs,
    run_snippet,
)

pytestmark = needs_llvm22


class AccessWidth(NamedTuple):
    name: str
    lds_name: str
    size: int
    signed: bool = False
    half: int | None = None
    """The half of the register that a d16 form uses."""


DWORD_WIDTHS = [("dword", "b32", 4), ("dwordx2", "b64", 8), ("dwordx3", "b96", 12), ("dwordx4", "b128", 16)]
LOADS = [
    *(AccessWidth(f"load_{name}", f"read_{lds_name}", size) for name, lds_name, size in DWORD_WIDTHS),
    AccessWidth("load_ubyte", "read_u8", 1),
    AccessWidth("load_sbyte", "read_i8", 1, signed=True),
    AccessWidth("load_ushort", "read_u16", 2),
    AccessWidth("load_sshort", "read_i16", 2, signed=True),
    *(
        AccessWidth(f"load_{name}{suffix}", f"read_{lds_name}{suffix}", size, name == "sbyte", half)
        for name, lds_name, size in (("ubyte", "u8", 1), ("sbyte", "i8", 1), ("short", "u16", 2))
        for half, suffix in enumerate(("_d16", "_d16_hi"))
    ),
]
STORES = [
    *(AccessWidth(f"store_{name}", f"write_{lds_name}", size) for name, lds_name, size in DWORD_WIDTHS),
    AccessWidth("store_byte", "write_b8", 1),
    AccessWidth("store_short", "write_b16", 2),
    AccessWidth("store_byte_d16_hi", "write_b8_d16_hi", 1, half=1),
    AccessWidth("store_short_d16_hi", "write_b16_d16_hi", 2, half=1),
]


class AddressingMode(NamedTuple):
    family: str
    space: str
    address: str
    suffix: str
    added_offset: int
    """The offset that the instruction adds to v2."""
    setup: str = ""
    uniform: bool = False
    """The address has no VGPR, so `added_offset` is the entire offset."""


FORMS = {
    "global": AddressingMode("global", "global", "v[20:21]", ", off offset:-8", -8),
    "global-saddr": AddressingMode("global", "global", "v2", ", s[12:13] offset:12 glc slc", 12),
    "flat-global": AddressingMode("flat", "global", "v[20:21]", " offset:12", 12),
    "flat-lds": AddressingMode("flat", "lds", "v[20:21]", " offset:12", 12),
    "flat-private": AddressingMode("flat", "private", "v[20:21]", " offset:12", 12),
    "lds": AddressingMode("ds", "lds", "v2", " offset:12", 12),
    "scratch": AddressingMode("scratch", "private", "v2", ", off offset:-8", -8),
    "scratch-saddr": AddressingMode(
        "scratch", "private", "off", ", s20 offset:12", 32, "s_mov_b32 s20, 20", uniform=True
    ),
    "buffer": AddressingMode("buffer", "global", "v2", ", s[16:19], 8 offen offset:4", 12),
    # On the stack, `soffset` counts the bytes of all 64 lanes.
    "stack": AddressingMode("buffer", "private", "v2", ", s[0:3], s20 offen offset:4", 12, "s_mov_b32 s20, 8 * 64"),
    "spill": AddressingMode(
        "buffer", "private", "off", ", s[0:3], s20 offset:12", 20, "s_mov_b32 s20, 8 * 64", uniform=True
    ),
    "odd-spill": AddressingMode("buffer", "private", "off", ", s[0:3], 0 offset:23", 23, uniform=True),
}
SHUFFLED = (LANES * 37 + 11) % 64
PAIRED = list(product(("", "st64"), (4, 8)))
SCALAR_WIDTHS = {"dword": 1, "dwordx2": 2, "dwordx4": 4, "dwordx8": 8, "dwordx16": 16}
CACHE_CONTROL = [
    *("buffer_wbinvl1", "buffer_wbinvl1_vol", "buffer_invl2", "buffer_wbl2", "ds_nop"),
    *("s_dcache_inv", "s_dcache_inv_vol", "s_dcache_wb", "s_dcache_wb_vol"),
    *("buffer_inv", "buffer_gl0_inv", "buffer_gl1_inv", "s_gl1_inv", "global_inv", "global_wb", "global_wbinv"),
    *("s_prefetch_data s[12:13], 8, null, 1", "s_prefetch_inst s[12:13], 8, null, 1"),
    *("s_prefetch_data_pc_rel 8, null, 1", "s_prefetch_inst_pc_rel 8, null, 1"),
    "s_buffer_prefetch_data s[16:19], 8, null, 1",
]


def get_mnemonic(form, width):
    return f"{form.family}_{width.lds_name if form.family == 'ds' else width.name}"


def list_address_layouts(form, size):
    """Return pairs of lane offsets and EXEC: contiguous, scattered, and misaligned in some lanes."""
    if form.uniform:
        return [(np.full(64, form.added_offset), PARTIAL_EXEC)]
    private = form.space == "private"
    contiguous = np.full(64, STACK_BYTES - size) if private else WINDOW_BYTES - size * (64 - LANES)
    scattered = 16 + LANES % 5 * 4 + (0 if private else SHUFFLED * 64)
    return [(contiguous, PARTIAL_EXEC), (scattered, FULL_EXEC), (scattered + LANES % 7 // 2, PARTIAL_EXEC)]


def allows_sram_ecc(probe):
    return TARGETS[probe.target].supports_sramecc_and_xnack


def expect_load(probe, width, lane, data):
    loaded = int.from_bytes(data, "little", signed=width.signed)
    if width.half is None:
        probe.expect_lane(4, lane, loaded.to_bytes(max(width.size, 4), "little", signed=width.signed))
    else:
        register = bytearray(4 if allows_sram_ecc(probe) else probe.read_input(4, lane, 4))
        register[2 * width.half : 2 * width.half + 2] = loaded.to_bytes(2, "little", signed=width.signed)
        probe.expect_lane(4, lane, register)


def expect_transfer(probe, width, addresses):
    """An address of None is out of the buffer's range."""
    if width in LOADS and width.half is not None and allows_sram_ecc(probe):  # The other half is undefined.
        probe.code += f"\n{WAIT_FOR_MEMORY}\nv_and_b32 v4, {0xFFFF << 16 * width.half}, v4"
    for lane in probe.lanes:
        span = slice(0, 0) if addresses[lane] is None else slice(addresses[lane], addresses[lane] + width.size)
        if width in LOADS:
            expect_load(probe, width, lane, probe.memory[span])
        elif addresses[lane] is not None:
            probe.memory[span] = probe.read_input(4, lane, 16)[2 * (width.half or 0) :][: width.size]
    return probe


def build_transfer_probe(form, width, offsets, active, target="gfx90a"):
    operands = [format_vgprs(4, width.size), form.address]
    if width in STORES and form.family != "buffer":
        operands.reverse()
    code = f"{form.setup}\n{get_mnemonic(form, width)} {', '.join(operands)}{form.suffix}"
    probe = InstructionProbe(code, {2: offsets - form.added_offset}, form.space, active, target=target)
    return expect_transfer(probe, width, offsets + (LANES * STACK_BYTES if form.space == "private" else 0))


@pytest.mark.parametrize("name", FORMS)
def test_loads_and_stores_of_every_width_match_reference(name):
    form = FORMS[name]
    check_probes(
        build_transfer_probe(form, width, *layout)
        for width in LOADS + STORES
        for layout in list_address_layouts(form, width.size)
    )


def test_zero_exec_suppresses_loads_and_stores():
    check_probes(
        build_transfer_probe(form, width, LANES << 24, 0) for form in FORMS.values() for width in (LOADS[0], STORES[0])
    )


def build_ds_pair_probes(stride_suffix, size, target):
    unit, offsets = size * (64 if stride_suffix else 1), SHUFFLED * 8
    first, second = (3, 1) if stride_suffix else (255, 2)
    suffix = f"offset0:{first} offset1:{second}"
    # The result overwrites the address.
    read = InstructionProbe(
        f"ds_read2{stride_suffix}_b{8 * size} {format_vgprs(2, 2 * size)}, v2 {suffix}",
        {2: offsets},
        "lds",
        PARTIAL_EXEC,
        target=target,
    )
    data = f"{format_vgprs(4, size)}, {format_vgprs(8, size)}"
    write = InstructionProbe(
        f"ds_write2{stride_suffix}_b{8 * size} v2, {data} {suffix}", {2: offsets}, "lds", PARTIAL_EXEC, target=target
    )
    for lane, (half, count) in product(read.lanes, enumerate((first, second))):
        start = offsets[lane] + count * unit
        read.expect_lane(2 + half * size // 4, lane, read.memory[start : start + size])
        write.memory[start : start + size] = write.read_input(4 + 4 * half, lane, size)
    return read, write


def test_flat_load_resolves_address_space_per_lane():
    code = f"""
      v_mov_b32 v24, 0
      v_mov_b32 v25, 111
      ds_write_b32 v24, v25 offset:8
      v_mov_b32 v25, 222
      scratch_store_dword v24, v25, off offset:8
      {WAIT_FOR_MEMORY}
    """
    for index, base in enumerate(("s[12:13]", "src_shared_base", "s[10:11]", "src_private_base")):
        code += f"""
          s_mov_b64 s[20:21], {base}
          s_mov_b32 exec_lo, {0x11111111 << index}
          s_mov_b32 exec_hi, exec_lo
          v_mov_b32 v20, s20
          v_mov_b32 v21, s21
        """
    probe = InstructionProbe(code + "s_mov_b64 exec, -1\nflat_load_dword v5, v[20:21] offset:8")
    in_window = int.from_bytes(probe.memory[8:12], "little")
    probe.expect_active_lanes(5, np.array([in_window, 111, probe.v[4, 0], 222])[LANES % 4])
    check_probes([probe])


def build_range_check_probes(width):
    """`soffset` is added to the address, but is excluded from the range check."""
    start = f"buffer_{width.name} {format_vgprs(4, width.size)}"
    raw = InstructionProbe(
        f"s_mov_b32 s18, 40 * 16 + 16\n{start}, v2, s[16:19], 32 offen offset:16",
        {2: SHUFFLED * 16},
        active=PARTIAL_EXEC,
    )
    yield expect_transfer(raw, width, [48 + 16 * index if index < 40 else None for index in SHUFFLED])
    structured = f"s_or_b32 s17, s17, 48 << 16\ns_mov_b32 s18, 40\n{start}"
    indexed = InstructionProbe(f"{structured}, v2, s[16:19], 8 idxen offset:4", {2: SHUFFLED})
    yield expect_transfer(indexed, width, [12 + 48 * index if index < 40 else None for index in SHUFFLED])
    indexed_with_offset = InstructionProbe(
        f"{structured}, v[2:3], s[16:19], 8 idxen offen offset:4", {2: SHUFFLED, 3: LANES % 4 * 4}
    )
    addresses = [12 + 48 * index + lane % 4 * 4 if index < 40 else None for lane, index in enumerate(SHUFFLED)]
    yield expect_transfer(indexed_with_offset, width, addresses)
    immediate_only = InstructionProbe(
        f"s_mov_b32 s18, {20 + width.size}\n{start}, off, s[16:19], 8 offset:20", active=1 << 40
    )
    yield expect_transfer(immediate_only, width, [28] * 64)


def test_buffer_range_check_drops_out_of_range_accesses():
    check_probes(probe for width in LOADS + STORES for probe in build_range_check_probes(width))


def build_scalar_load_probe(instruction, dwords, suffix, offset, setup="", in_range=16, target="gfx90a"):
    destination = "s48" if dwords == 1 else f"s[48:{47 + dwords}]"
    before = "".join(f"s_mov_b32 s{48 + index}, 7\n" for index in range(16))
    after = "".join(f"v_mov_b32 v{2 + index}, s{48 + index}\n" for index in range(16))
    probe = InstructionProbe(
        f"{before}{setup}\n{instruction} {destination}, {suffix}\n{WAIT_FOR_MEMORY}\n{after}", target=target
    )
    window = np.frombuffer(probe.input_memory, np.uint32)[offset // 4 :]
    for index in range(16):
        probe.expect_active_lanes(2 + index, 7 if index >= dwords else window[index] if index < in_range else 0)
    return probe


def test_scalar_loads_apply_every_offset_form():
    offset_base = "s_add_u32 s22, s12, 100\ns_addc_u32 s23, s13, 0"
    check_probes(
        probe
        for width, dwords in SCALAR_WIDTHS.items()
        for probe in (
            build_scalar_load_probe(f"s_load_{width}", dwords, "s[12:13], 0x24 glc", 36),
            build_scalar_load_probe(f"s_load_{width}", dwords, "s[22:23], -8", 92, offset_base),
            build_scalar_load_probe(f"s_load_{width}", dwords, "s[12:13], s20", 40, "s_mov_b32 s20, 43"),
            build_scalar_load_probe(f"s_load_{width}", dwords, "s[12:13], s20 offset:8", 48, "s_mov_b32 s20, 40"),
        )
    )


def test_scalar_buffer_loads_check_each_dword():
    check_probes(
        build_scalar_load_probe(
            f"s_buffer_load_{width}", dwords, "s[16:19], s20 offset:8", 48, f"s_mov_b32 s20, 40\n{limit}", count
        )
        for width, dwords in SCALAR_WIDTHS.items()
        for limit, count in (("", 16), ("s_mov_b32 s18, 60", 3), ("s_mov_b32 s18, 48", 0), ("s_mov_b32 s18, 4", 0))
    )


def build_subdword_load_probe(name, size, target):
    code = f"s_mov_b32 s20, 4\n{name} s48, s[12:13], s20 offset:{40 - size}\n{WAIT_FOR_MEMORY}\nv_mov_b32 v4, s48"
    probe = InstructionProbe(
        code, active=PARTIAL_EXEC, memory=bytes(range(128, 256)) * (WINDOW_BYTES // 128), target=target
    )
    expected = int.from_bytes(probe.memory[44 - size : 44], "little", signed="_i" in name)
    probe.expect_active_lanes(4, expected % (1 << 32))
    return probe


@cache
def build_opcode_probes(target):
    """Each opcode gets one address layout. Buffer instructions access the stack only on gfx90a."""
    forms = [form for form in FORMS.values() if target == "gfx90a" or form[:2] != ("buffer", "private")]
    probes = [InstructionProbe(name, space="lds", target=target) for name in CACHE_CONTROL]
    for index, (form, width) in enumerate(product(forms, LOADS + STORES)):
        choices = list_address_layouts(form, width.size)
        probes.append(build_transfer_probe(form, width, *choices[(index + len(target)) % len(choices)], target))
    probes += [probe for stride_suffix, size in PAIRED for probe in build_ds_pair_probes(stride_suffix, size, target)]
    for (width, dwords), (operation, base) in product(
        (SCALAR_WIDTHS | {"b96": 3}).items(), (("load", "s[12:13]"), ("buffer_load", "s[16:19]"))
    ):
        suffix, setup = f"{base}, s20 offset:8", "s_mov_b32 s20, 40"
        probes.append(build_scalar_load_probe(f"s_{operation}_{width}", dwords, suffix, 48, setup, target=target))
    probes += [build_subdword_load_probe(f"s_load_{sign}{8 * size}", size, target) for sign in "ui" for size in (1, 2)]
    return probes


@pytest.mark.parametrize("target", TARGETS)
def test_every_opcode_matches_reference(target):
    check_probes(filter_supported_probes(build_opcode_probes(target)))


def format_address_setup(offset, base="s[12:13]"):
    """The code sets v2 to `offset` in lane 5 and to 0 in the others, v[20:21] to `base` + v2, and v0 to 7."""
    return f"""
      v_mov_b32 v0, 7
      v_mov_b32 v2, 0
      s_mov_b32 s20, {offset}
      v_writelane_b32 v2, s20, 5
      s_mov_b64 s[20:21], {base}
      v_mov_b32 v21, s21
      v_add_co_u32 v20, vcc, s20, v2
      v_addc_co_u32 v21, vcc, 0, v21, vcc
    """


EDGES = [
    ("global_load_dwordx2 v[4:5], v[20:21], off offset:4", "s[12:13]", "global", WINDOW_BYTES - 12),
    ("global_store_short v2, v0, s[12:13]", "s[12:13]", "global", WINDOW_BYTES - 2),
    ("flat_load_ubyte v4, v[20:21]", "s[12:13]", "global", WINDOW_BYTES - 1),
    ("flat_store_dword v[20:21], v0 offset:8", "src_shared_base", "lds", WINDOW_BYTES - 12),
    ("flat_store_dword v[20:21], v0 offset:8", "src_private_base", "private", STACK_BYTES - 12),
    ("ds_read_b128 v[4:7], v2 offset:16", "0", "lds", WINDOW_BYTES - 32),
    ("scratch_load_dwordx3 v[4:6], v2, off", "0", "private", STACK_BYTES - 12),
    ("buffer_store_byte v0, v2, s[0:3], 0 offen offset:3", "0", "private", STACK_BYTES - 4),
]


@pytest.mark.parametrize(("instruction", "base", "space", "last"), EDGES)
def test_access_faults_one_byte_past_the_end(instruction, base, space, last):
    assert run_snippet(format_address_setup(last, base) + instruction).fault is None
    fault = run_snippet(format_address_setup(last + 1, base) + instruction).fault
    access = "store" if "store" in instruction else "load"
    assert (fault.outcome, fault.space, fault.access, fault.lane) == ("memory-fault", space, access, 5)


@pytest.mark.parametrize(
    ("code", "size", "outcome"),
    [
        (f"buffer_store_dword v0, off, s[0:3], 0 offset:{STACK_BYTES}", WINDOW_BYTES, "memory-fault"),
        # The scalar part of a stack address must be a multiple of 256 bytes.
        *((f"s_mov_b32 s20, {1 << bit}\nbuffer_store_dword v0, off, s[0:3], s20", WINDOW_BYTES, "memory-fault")
          for bit in range(8)),
        ("s_mov_b32 s20, 256\nbuffer_store_dword v0, off, s[0:3], s20", WINDOW_BYTES, "ok"),
        ("s_add_u32 s1, s1, 1\nbuffer_store_dword v0, off, s[0:3], 0", WINDOW_BYTES, "memory-fault"),
        ("global_load_dword v4, v1, s[12:13] offset:-4", WINDOW_BYTES, "memory-fault"),
        ("v_mov_b32 v2, 0\nglobal_store_dword v2, v0, s[4:5]", WINDOW_BYTES, "memory-fault"),
        ("v_mov_b32 v2, 0\nglobal_load_dword v4, v2, s[4:5]", WINDOW_BYTES, "ok"),
        # The aperture is chosen before the offset is added.
        (format_address_setup(0, "src_shared_base")
         + "v_add_co_u32 v20, vcc, -4, v20\nv_addc_co_u32 v21, vcc, -1, v21, vcc\n"
         "flat_load_dword v4, v[20:21] offset:4", WINDOW_BYTES, "memory-fault"),
        # A scalar load may be widened as far as its alignment.
        ("s_load_dword s20, s[12:13], 4", 5, "ok"),
        ("s_load_dword s20, s[12:13], 4", 4, "memory-fault"),
        ("s_load_dwordx4 s[20:23], s[12:13], 16", 20, "ok"),
        ("s_load_dwordx4 s[20:23], s[12:13], 4", 16, "memory-fault"),
        ("s_load_dwordx4 s[20:23], s[12:13], 8", 20, "memory-fault"),
        ("s_load_dwordx2 s[20:21], s[12:13], 16", 20, "memory-fault"),
        ("s_load_dwordx8 s[20:27], s[12:13], 0", 16, "memory-fault"),
        # A resource may specify a size larger than the allocation.
        ("buffer_load_dword v4, off, s[16:19], 0 offset:16", 16, "memory-fault"),
        ("s_buffer_load_dword s20, s[16:19], 16", 16, "memory-fault"),
        ("s_mov_b32 s18, 16\ns_buffer_load_dwordx8 s[20:27], s[16:19], 0", 16, "ok"),
        ("s_mov_b32 s18, 16\ns_buffer_load_dword s20, s[16:19], 64", 16, "ok"),
        ("s_bitset1_b32 s17, 16\ns_buffer_load_dword s20, s[16:19], 0", WINDOW_BYTES, "unsupported"),
        ("s_mov_b32 s18, 6\ns_buffer_load_dword s20, s[16:19], 4", WINDOW_BYTES, "unsupported"),
        ("s_mov_b32 s18, 7\nbuffer_load_dword v4, off, s[16:19], 0 offset:4", WINDOW_BYTES, "unsupported"),
        ("s_bitset1_b32 s17, 31\nbuffer_load_dword v4, off, s[16:19], 0", WINDOW_BYTES, "unsupported"),
        ("s_bitset1_b32 s19, 23\nbuffer_load_dword v4, off, s[16:19], 0", WINDOW_BYTES, "unsupported"),
        ("s_bitset1_b32 s1, 16\nbuffer_load_dword v4, off, s[0:3], 0", WINDOW_BYTES, "unsupported"),
        ("buffer_load_dword v4, v0, s[0:3], 0 idxen", WINDOW_BYTES, "unsupported"),
        ("buffer_load_format_x v4, off, s[16:19], 0", WINDOW_BYTES, "unsupported"),
        ("buffer_load_dword off, s[16:19], 0 lds", WINDOW_BYTES, "unsupported"),
        ("s_store_dword s10, s[12:13], 0", WINDOW_BYTES, "unsupported"),
    ],
)  # fmt: skip
def test_boundary_and_unsupported_accesses_report_expected_outcome(code, size, outcome):
    assert run_snippet(code, size).outcome == outcome


@pytest.mark.parametrize(
    ("code", "peak_stack"),
    [
        ("buffer_store_dwordx2 v[0:1], off, s[0:3], 0 offset:24", 32),
        (format_address_setup(41) + "scratch_store_short v2, v0, off", 43),
    ],
)
def test_peak_stack_is_the_end_of_the_highest_access(code, peak_stack):
    assert run_snippet(code).peak_stack == peak_stack


@pytest.mark.parametrize(
    ("load", "source"),
    [
        ("ds_read_b32 v4, v1", "LDS"),
        ("ds_read_u8 v4, v1 offset:1", "LDS"),
        ("ds_write_b8 v1, v0\nds_read_u16 v4, v1", "LDS"),
        ("buffer_load_dword v4, off, s[0:3], 0", "private memory"),
        (f"ds_write_b32 v1, v9\n{WAIT_FOR_MEMORY}\nds_read_b32 v4, v1", "v9"),
        (f"ds_write_b8 v1, v9\n{WAIT_FOR_MEMORY}\nds_read_u8 v4, v1", "v9"),
    ],
)
def test_undefined_origin_propagates_through_memory(load, source):
    fault = run_snippet(f"{load}\n{WAIT_FOR_MEMORY}\nglobal_store_dword v1, v4, s[10:11]").fault
    assert fault.outcome == "uninitialized"
    assert f"from {source}" in fault.message
