"""Moves between lanes and between indexed registers. A lane map is written as the list of lanes that are read."""

from functools import cache
from itertools import product

import numpy as np
import pytest

from harness.amdgcn.target import TARGETS
from tests.support.llvm import needs_llvm22
from tests.support.probes import (
    FULL_EXEC,
    LANES,
    PARTIAL_EXEC,
    WAIT_FOR_MEMORY,
    InstructionProbe,
    check_probes,
    filter_supported_probes,
    run_snippet,
)

pytestmark = needs_llvm22

WAVE = list(range(64))


def repeat_lane_map(pattern):
    """Repeat the lane map `pattern` across the wave. None means no source lane."""
    starts = range(0, 64, len(pattern))
    return [None if lane is None else start + lane for start in starts for lane in pattern]


def rotate_lanes(size, amount):
    return repeat_lane_map([*range(amount, size), *range(amount)])


DPP = {
    **{
        f"quad_perm:{quad}": repeat_lane_map(quad)
        for quad in ([0, 1, 2, 3], [3, 0, 0, 2], [1, 3, 2, 0], [0] * 4, [3] * 4)
    },
    **{f"row_shl:{n}": repeat_lane_map([*range(n, 16), *[None] * n]) for n in range(1, 16)},
    **{f"row_shr:{n}": repeat_lane_map([*[None] * n, *range(16 - n)]) for n in range(1, 16)},
    **{f"row_ror:{n}": rotate_lanes(16, 16 - n) for n in range(1, 16)},
    **{f"row_newbcast:{n}": repeat_lane_map([n] * 16) for n in range(16)},
    "wave_shl:1": [*WAVE[1:], None],
    "wave_shr:1": [None, *WAVE[:-1]],
    "wave_rol:1": [*WAVE[1:], 0],
    "wave_ror:1": [63, *WAVE[:-1]],
    "row_mirror": repeat_lane_map(WAVE[15::-1]),
    "row_half_mirror": repeat_lane_map(WAVE[7::-1]),
    "row_bcast:15": [None] * 16 + [15] * 16 + [31] * 16 + [47] * 16,
    "row_bcast:31": [None] * 32 + [31] * 32,
}
XMASKS = {f"row_xmask:{n}": repeat_lane_map([lane ^ n for lane in range(16)]) for n in (0, 1, 6, 15)}
SWIZZLES = {
    "swizzle(QUAD_PERM,2,0,3,3)": repeat_lane_map([2, 0, 3, 3]),
    "swizzle(QUAD_PERM,0,0,0,0)": repeat_lane_map([0] * 4),
    "swizzle(BROADCAST,8,5)": repeat_lane_map([5] * 8),
    "swizzle(BROADCAST,32,18)": repeat_lane_map([18] * 32),
    "swizzle(SWAP,16)": rotate_lanes(32, 16),
    "swizzle(SWAP,1)": repeat_lane_map([1, 0]),
    "swizzle(REVERSE,32)": repeat_lane_map(WAVE[31::-1]),
    'swizzle(BITMASK_PERM,"pp1i0")': repeat_lane_map([6, 6, 4, 4, 6, 6, 4, 4]),
    "0xc000": WAVE,
    "0xc020": rotate_lanes(32, 1),
    "0xc2a0": rotate_lanes(32, 21),
    "0xc420": rotate_lanes(32, 31),
    "0xc058": rotate_lanes(8, 2),
    "0xc021": repeat_lane_map([lane if lane % 2 == 0 else (lane + 2) % 32 for lane in range(32)]),
    "0xe000": repeat_lane_map([low + high for low in (0, 2, 1, 3) for high in (0, 16, 8, 24, 4, 20, 12, 28)]),
    "0xe010": repeat_lane_map([low + high for low in (0, 1, 16, 17) for high in (0, 8, 4, 12, 2, 10, 6, 14)]),
    "0xe01f": WAVE,
}  # fmt: skip
SCALAR_MOVES = list(product(("s_movrels", "s_movreld"), (1, 2)))


def get_dpp_sources(probe, control, row_mask, bank_mask, zero_fill, fetch_inactive=False):
    """Yield each written lane with its source lane, or with None if it reads 0."""
    for lane in probe.lanes:
        source = (DPP.get(control) or XMASKS[control])[lane]
        source = source if fetch_inactive or source in probe.lanes else None
        if row_mask & 1 << lane // 16 and bank_mask & 1 << lane % 16 // 4 and (zero_fill or source is not None):
            yield lane, source


def build_dpp_probe(control, active, row_mask, bank_mask, zero_fill, fetch_inactive=False, target="gfx90a"):
    """The destination is also a source, so that a premature write would corrupt other lanes."""
    modifiers = (
        f"{control} row_mask:{row_mask} bank_mask:{bank_mask}" + " bound_ctrl:1" * zero_fill + " fi:1" * fetch_inactive
    )
    probe = InstructionProbe(f"v_sub_u32_dpp v4, v4, v5 {modifiers}", active=active, target=target)
    for lane, source in get_dpp_sources(probe, control, row_mask, bank_mask, zero_fill, fetch_inactive):
        moved = 0 if source is None else int(probe.input_vgprs[4, source])
        probe.v[4, lane] = (moved - int(probe.input_vgprs[5, lane])) % (1 << 32)
    return probe


@pytest.mark.parametrize("active", [FULL_EXEC, PARTIAL_EXEC])
def test_every_dpp_control_selects_expected_lanes(active):
    masks = [(15, 15, False), (15, 15, True), (0b1010, 0b0111, False), (0b0101, 0b1001, True)]
    check_probes(build_dpp_probe(control, active, *arguments) for control in DPP for arguments in masks)


def test_dpp_moves_both_halves_of_a_double_before_its_modifiers():
    values = LANES * 1.37 + 1e10 / 3
    low, high = values.view(np.uint32).reshape(-1, 2).T
    code = "v_floor_f64_dpp v[6:7], -v[4:5] row_newbcast:3 row_mask:0xb bank_mask:0xe"
    probe = InstructionProbe(code, {4: low, 5: high}, active=PARTIAL_EXEC)
    for lane, source in get_dpp_sources(probe, "row_newbcast:3", 0xB, 0xE, False):
        probe.expect_lane(6, lane, np.floor(-values[source]).tobytes())
    check_probes([probe])


def test_dpp_scan_computes_prefix_sums():
    steps = [f"row_shr:{n} row_mask:0xf" for n in (1, 2, 4, 8)] + [
        "row_bcast:15 row_mask:0xa",
        "row_bcast:31 row_mask:0xc",
    ]
    probe = InstructionProbe("".join(f"s_nop 1\nv_add_u32_dpp v4, v4, v4 {step} bank_mask:0xf\n" for step in steps))
    probe.expect_active_lanes(4, np.cumsum(probe.v[4], dtype=np.uint32))
    check_probes([probe])


def expect_gather(probe, sources, fetch_inactive=False):
    readable = WAVE if fetch_inactive else probe.lanes
    probe.expect_active_lanes(4, [probe.input_vgprs[4, source] if source in readable else 0 for source in sources])
    return probe


def test_swizzle_patterns_select_expected_lanes():
    check_probes(
        expect_gather(InstructionProbe(f"ds_swizzle_b32 v4, v4 offset:{pattern}", active=active), sources)
        for (pattern, sources), active in product(SWIZZLES.items(), (FULL_EXEC, PARTIAL_EXEC))
    )


def build_permute_probes(active, offset, target):
    """The upper bits of the random addresses are ignored. On gfx11, a wave64 permutes within each half."""
    permute_width = 32 if target.startswith("gfx11") else TARGETS[target].wave_size

    def get_addressed_lanes(probe):
        return [
            lane // permute_width * permute_width + (int(probe.input_vgprs[3, lane]) + offset) // 4 % permute_width
            for lane in WAVE
        ]

    for name in ("ds_bpermute_b32", "ds_bpermute_fi_b32"):
        backward = InstructionProbe(f"{name} v4, v3, v4 offset:{offset}", active=active, target=target)
        yield expect_gather(backward, get_addressed_lanes(backward), "_fi_" in name)
    forward, received = (
        InstructionProbe(f"ds_permute_b32 v4, v3, v4 offset:{offset}", active=active, target=target),
        [0] * 64,
    )
    for lane in forward.lanes:
        received[get_addressed_lanes(forward)[lane]] = forward.v[4, lane]
    forward.expect_active_lanes(4, received)
    yield forward


def build_dpp8_probes(active, fetch_inactive, target):
    pattern = [7, 0, 0, 5, 3, 6, 1, 2]
    for name in ("v_mov_b32_dpp", "v_mov_b32_e64_dpp"):
        code = f"{name} v4, v4 dpp8:{pattern}" + " fi:1" * fetch_inactive
        yield expect_gather(
            InstructionProbe(code, active=active, target=target), repeat_lane_map(pattern), fetch_inactive
        )


def build_permlane16_probe(cross, varying, fetch_inactive, zero_fill, target):
    """A lane whose source is inactive is unchanged, or is set to 0 if `zero_fill`."""
    selectors = "v3" if varying else "s20, s21"
    code = f"v_permlane{'x' * cross}16{'_var' * varying}_b32 v4, v4, {selectors} op_sel:[{fetch_inactive},{zero_fill}]"
    probe = InstructionProbe(
        f"s_mov_b32 s20, 0x3c0f7712\ns_mov_b32 s21, 0x98e45abd\n{code}", active=PARTIAL_EXEC | 6 << 16, target=target
    )
    for lane in probe.lanes:
        column = probe.input_vgprs[3, lane] % 16 if varying else int("2177f0c3dba54e89"[lane % 16], 16)
        source = ((1, 0, 3, 2) if cross else (0, 1, 2, 3))[lane // 16] * 16 + column
        if fetch_inactive or source in probe.lanes:
            probe.v[4, lane] = probe.input_vgprs[4, source]
        elif zero_fill:
            probe.v[4, lane] = 0
    return probe


def build_row_swap_probes(target):
    """`v_permlane64_b32` does nothing in a wave of 32."""
    halves = InstructionProbe("v_permlane64_b32 v4, v4", active=PARTIAL_EXEC, target=target)
    yield expect_gather(halves, rotate_lanes(64, 32) if halves.wave_size == 64 else WAVE, fetch_inactive=True)
    for size in (16, 32):
        swap = InstructionProbe(f"v_permlane{size}_swap_b32 v4, v5", target=target)
        first, second = (swap.v[register].reshape(-1, 2, size) for register in (4, 5))
        first[:, 1], second[:, 0] = second[:, 0].copy(), first[:, 1].copy()
        yield swap


def build_single_lane_probes(active, target):
    """These opcodes ignore EXEC, except `v_readfirstlane_b32`."""
    export_code = "s_mov_b64 exec, -1\nv_mov_b32 v5, s21"
    size = TARGETS[target].wave_size
    for selector, lane in (("0", 0), (size - 1, size - 1), ("s20", 37 % size)):
        read = InstructionProbe(
            f"s_mov_b32 s20, 64 + 37\nv_readlane_b32 s21, v4, {selector}\n{export_code}", active=active, target=target
        )
        read.v[5] = read.v[4, lane]
        write = InstructionProbe(
            f"s_mov_b32 s20, 64 + 37\nv_writelane_b32 v4, -7, {selector}", active=active, target=target
        )
        write.v[4, lane] = (1 << 32) - 7
        yield from (read, write)
    first = InstructionProbe(f"v_readfirstlane_b32 s21, v4\n{export_code}", active=active, target=target)
    first.v[5] = first.v[4, min(first.lanes, default=0)]
    ranks = InstructionProbe(
        "v_mbcnt_lo_u32_b32 v5, exec_lo, 3\nv_mbcnt_hi_u32_b32 v5, exec_hi, v5", active=active, target=target
    )
    ranks.v[5, ranks.lanes] = 3 + np.arange(len(ranks.lanes))
    yield from (first, ranks)


def build_movrel_probes(target):
    for name, m0, moves in (
        ("v_movrels_b32", 3, {4: 11}),
        ("v_movreld_b32", 3, {7: 8}),
        ("v_movrelsd_b32", 3, {7: 11}),
    ):
        probe = InstructionProbe(f"s_mov_b32 m0, {m0}\n{name} v4, v8", active=PARTIAL_EXEC, target=target)
        for destination, source in moves.items():
            probe.expect_active_lanes(destination, probe.input_vgprs[source])
        yield probe


def build_gpr_index_probe(mode, body, moves, index=3):
    code = (
        f"s_mov_b32 s21, 99\ns_mov_b32 s20, {index}\ns_set_gpr_idx_on s20, gpr_idx({mode})\n{body}\ns_set_gpr_idx_off"
    )
    probe = InstructionProbe(f"s_mov_b32 m0, -1\n{code}\nv_mov_b32 v3, v2", active=PARTIAL_EXEC)
    for destination, source in {**moves, 3: 2}.items():
        probe.expect_active_lanes(destination, 99 if source is None else probe.input_vgprs[source])
    return probe


def test_gpr_index_mode_offsets_selected_operands():
    check_probes(
        [
            build_gpr_index_probe("SRC0", "v_mov_b32 v4, v8", {4: 11}),
            build_gpr_index_probe("DST", "v_mov_b32 v4, v8", {7: 8}),
            build_gpr_index_probe("SRC0,DST", "v_mov_b32 v4, v8", {7: 11}, index=0x703),
            build_gpr_index_probe("SRC1,SRC2", "v_mov_b32 v4, v8", {4: 8}),
            build_gpr_index_probe("SRC0,DST", "v_mov_b32 v4, s21", {7: None}),
            build_gpr_index_probe("SRC0", "s_set_gpr_idx_idx 0x104\nv_mov_b32 v4, v8", {4: 12}),
            build_gpr_index_probe("DST", "v_mov_b32 v4, v8", {}, index=255),
        ]
    )


def test_gpr_index_mode_preserves_other_m0_bits():
    code = "s_mov_b32 m0, 0x12345678\ns_mov_b32 s20, 0xabcd\ns_set_gpr_idx_on s20, gpr_idx(SRC0,DST)\ns_set_gpr_idx_off"
    probe = InstructionProbe(f"{code}\nv_mov_b32 v4, m0")
    probe.expect_active_lanes(4, 0x123496CD)
    check_probes([probe])


def build_scalar_movrel_probe(name, dwords, target):
    operands = "s40, s44" if dwords == 1 else "s[40:41], s[44:45]"
    before = "".join(f"s_mov_b32 s{40 + index}, {index}\n" for index in range(12))
    after = "".join(f"v_mov_b32 v{2 + index}, s{40 + index}\n" for index in range(12))
    probe, register_file = (
        InstructionProbe(f"{before}s_mov_b32 m0, 6\ns_nop 0\n{name}_b{32 * dwords} {operands}\n{after}", target=target),
        WAVE[:12],
    )
    destination, source = (0, 10) if name == "s_movrels" else (6, 4)
    register_file[destination : destination + dwords] = register_file[source : source + dwords]
    probe.v[2:14] = np.array(register_file)[:, None]
    return probe


@cache
def build_opcode_probes(target):
    controls = [*DPP][::5] + [*DPP][-8:] + [*XMASKS]
    masks = [(15, 15, False, False), (0b0111, 0b1011, True, False), (15, 0b1110, False, True)]
    swizzle = InstructionProbe("ds_swizzle_b32 v4, v4 offset:swizzle(REVERSE,32)", active=PARTIAL_EXEC, target=target)
    return [
        *(
            build_dpp_probe(control, PARTIAL_EXEC | 6 << 16, *arguments, target)
            for control in controls
            for arguments in masks
        ),
        *(
            probe
            for arguments in product((FULL_EXEC, PARTIAL_EXEC), (False, True))
            for probe in build_dpp8_probes(*arguments, target)
        ),
        *(build_permlane16_probe(*arguments, target) for arguments in product((0, 1), repeat=4)),
        *build_row_swap_probes(target),
        expect_gather(swizzle, SWIZZLES["swizzle(REVERSE,32)"]),
        *(
            probe
            for arguments in product((FULL_EXEC, PARTIAL_EXEC), (0, 22))
            for probe in build_permute_probes(*arguments, target)
        ),
        *(
            probe
            for active in (FULL_EXEC, PARTIAL_EXEC, 1 << 63, 0)
            for probe in build_single_lane_probes(active, target)
        ),
        *build_movrel_probes(target),
        *(build_scalar_movrel_probe(*arguments, target) for arguments in SCALAR_MOVES),
    ]


@pytest.mark.parametrize("target", TARGETS)
def test_every_opcode_matches_reference(target):
    check_probes(filter_supported_probes(build_opcode_probes(target)))


def format_indexed_read(index):
    return f"v_mov_b32 v255, 1\ns_set_gpr_idx_on {index}, gpr_idx(SRC0)\nv_mov_b32 v4, v250\ns_set_gpr_idx_off"


@pytest.mark.parametrize(
    ("code", "origin"),
    [
        (format_indexed_read(5), None),
        (format_indexed_read(6), "out of range"),
        *(
            (
                f"s_mov_b32 m0, {index}\ns_movreld_b32 s20, s10\ns_movrels_b32 s21, s20\nv_mov_b32 v4, s21",
                "out of range",
            )
            for index in (86, 1 << 20, 1 << 30, -1)
        ),
        ("v_mov_b32_dpp v4, v9 row_mirror", "from v9"),
        ("v_mov_b32_dpp v4, v0 row_shr:1 bound_ctrl:1", None),
        ("v_mov_b32_dpp v4, v0 row_shr:1", "from v4"),
        ("ds_permute_b32 v4, v1, v9", "from v9"),
        ("ds_permute_b32 v4, v1, v0", None),
        ("ds_bpermute_b32 v4, v9, v0", "a lane index"),
        ("v_readlane_b32 s20, v0, s50\nv_mov_b32 v4, 0", "a lane index"),
        ("v_writelane_b32 v9, 1, 7\nv_readlane_b32 s20, v9, 7\nv_mov_b32 v4, s20", None),
        ("v_writelane_b32 v9, 1, 7\nv_readlane_b32 s20, v9, 8\nv_mov_b32 v4, s20", "from v9"),
    ],
)
def test_definedness_propagates_through_lane_and_indexed_moves(code, origin):
    fault = run_snippet(f"{code}\n{WAIT_FOR_MEMORY}\nglobal_store_dword v1, v4, s[10:11]").fault
    assert (fault and fault.outcome) == (origin and "uninitialized")
    assert origin is None or origin in fault.message
