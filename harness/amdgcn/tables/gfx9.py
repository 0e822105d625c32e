"""The bit fields of GFX9 and CDNA instructions."""

from harness.amdgcn.instruction import SpecialSgpr, SpecialSource
from harness.amdgcn.tables.layout import (
    FIRST_VGPR_CODE,
    Format,
    Generation,
    Modifier,
    Slot,
    define_flags,
    define_format,
    define_per_source,
    define_vgpr,
    make_mask,
)

_SDST = {"sdst": Slot("dst", 16, 7)}
_SSRC0 = {"ssrc0": Slot("src", 0, 8)}
_SSRC1 = {"ssrc1": Slot("src", 8, 8)}
_SIMM16 = Modifier("simm16", 0, 16)

SOP1 = define_format("sop1", 4, "101111101", make_mask(8, 8), _SDST | _SSRC0)
OTHER_SCALAR_ALU = (
    define_format("sopc", 4, "101111110", make_mask(16, 7), _SSRC0 | _SSRC1, (Modifier("gpr_idx", 8, 4),)),
    define_format("sopp", 4, "101111111", make_mask(16, 7), {}, (_SIMM16,)),
    define_format("sopk", 4, "1011", make_mask(23, 5), _SDST, (_SIMM16,)),
    define_format("sop2", 4, "10", make_mask(23, 7), _SDST | _SSRC0 | _SSRC1),
)

_SDWA_CODE, DPP_CODE = 0xF9, 0xFA  # As src0, these codes mean that another dword follows.
_SELECTS = range(7)
_SDWA = (
    Modifier("dst_sel", 40, 3, is_always_present=True, valid=_SELECTS),
    Modifier("dst_unused", 43, 2, is_always_present=True, valid=range(3)),
    Modifier("clamp", 45),
    Modifier("omod", 46, 2),
    Modifier("src0_sel", 48, 3, is_always_present=True, valid=_SELECTS),
    Modifier("src1_sel", 56, 3, is_always_present=True, valid=_SELECTS),
    *define_per_source("sext", 51, 59),
    *define_per_source("neg", 52, 60),
    *define_per_source("abs", 53, 61),
)

_ROW_BROADCASTS = range(0x150, 0x160)
DPP_WITHIN_ROWS = frozenset(range(0x130)) - {0x100, 0x110, 0x120} | {0x140, 0x141, *_ROW_BROADCASTS}
"""Quad permutations, shifts and rotations by other than 0, mirrors and broadcasts."""
_DPP_CONTROLS = DPP_WITHIN_ROWS | {*range(0x130, 0x140, 4), 0x142, 0x143}
DPP_SOURCE_MODIFIERS = (
    *define_per_source("neg", 52, 54),
    *define_per_source("sext", 52, 54),
    *define_per_source("abs", 53, 55),
)
_DPP = (
    Modifier("dpp_ctrl", 40, 9, is_always_present=True, valid=_DPP_CONTROLS, valid_for_64_bits=_ROW_BROADCASTS),
    Modifier("row_mask", 60, 4, is_always_present=True),
    Modifier("bank_mask", 56, 4, is_always_present=True),
    Modifier("bound_ctrl", 51, is_always_present=True),
    *DPP_SOURCE_MODIFIERS,
)


def _add_sdwa_and_dpp(base: Format) -> tuple[Format, ...]:
    """Return the SDWA and DPP formats that a special `src0` selects, followed by the 32-bit format `base`."""
    name, slots = base.name, dict(base.slots)
    extended_layout = base._replace(size=8, takes_literal=False)
    sdwa_slots = slots | {"src0": define_vgpr("src", 32, scalar_bit=make_mask(55))}
    if "vsrc1" in slots:
        sdwa_slots["vsrc1"] = slots["vsrc1"]._replace(scalar_bit=make_mask(63))
    if "vdst" not in slots:
        sdwa_slots["sdst"] = Slot("dst", 40, 7, explicit_bit=make_mask(47))
    sdwa = extended_layout._replace(name=f"{name}_sdwa", slots=sdwa_slots, modifiers=_SDWA, seeds=(0, 6 << 40))
    dpp_slots, dpp_seed = slots | {"src0": define_vgpr("src", 32)}, _ROW_BROADCASTS[0] << 40
    dpp = extended_layout._replace(name=f"{name}_dpp", slots=dpp_slots, modifiers=_DPP, seeds=(dpp_seed,))
    return sdwa.match_field(0, 9, _SDWA_CODE), dpp.match_field(0, 9, DPP_CODE), base


_VDST = {"vdst": define_vgpr("dst", 17)}
_VSRC1 = {"vsrc1": define_vgpr("src", 9)}
_VOP3_SLOTS = {"vdst": define_vgpr("dst", 0), **{f"src{n}": Slot("src", 32 + 9 * n, 9) for n in range(3)}}
_VOP3_SEEDS = tuple(sum(FIRST_VGPR_CODE << (32 + 9 * n) for n in range(count)) for count in range(4))

_SRC0 = {"src0": Slot("src", 0, 9)}
_SRC0_SEEDS = (0, FIRST_VGPR_CODE)

_VOP1_SLOTS = _VDST | {"sdst": Slot("dst", 17, 8)} | _SRC0
VOP1 = define_format("vop1", 4, "0111111", make_mask(9, 8), _VOP1_SLOTS, seeds=_SRC0_SEEDS)
VOPC = define_format("vopc", 4, "0111110", make_mask(17, 8), _VSRC1 | _SRC0, seeds=_SRC0_SEEDS)
VOP2 = define_format("vop2", 4, "0", make_mask(25, 6), _VDST | _VSRC1 | _SRC0, seeds=_SRC0_SEEDS)
VOP3P = define_format(
    "vop3p",
    8,
    "110100111",
    make_mask(16, 7),
    _VOP3_SLOTS,
    (
        *define_per_source("op_sel", 11, 12, 13),
        *define_per_source("op_sel_hi", 59, 60, 14, is_always_present=True),
        *define_per_source("neg_lo", 61, 62, 63),
        *define_per_source("neg_hi", 8, 9, 10),
        *define_per_source("neg", 61, 62, 63),
        *define_per_source("abs", 8, 9, 10),
        Modifier("clamp", 15),
    ),
    (*_VOP3_SEEDS, *(seed | make_mask(59, 2) | make_mask(14) for seed in _VOP3_SEEDS)),
)
VOP3 = define_format(
    "vop3",
    8,
    "110100",
    make_mask(16, 10),
    _VOP3_SLOTS | {"sdst": Slot("dst", 0, 8), "carry": Slot("carry", 8, 7)},
    (
        *define_per_source("abs", 8, 9, 10),
        *define_per_source("neg", 61, 62, 63),
        *define_per_source("sext", 61, 62, 63),
        *define_per_source("op_sel", 11, 12, 13, 14),
        Modifier("clamp", 15),
        Modifier("omod", 59, 2),
        Modifier("bitop3", 61, 3),
        Modifier("bitop3", 8, 3, position=3),
        Modifier("bitop3", 59, 2, position=6),
        *define_flags(fi=11, bound_ctrl=12),
    ),
    _VOP3_SEEDS,
)


def _define_scaled_mfma(opcode: int) -> Format:
    """`v_mfma_ld_scale_b32` and the MFMA that follows it decode as one instruction."""
    seed = _VOP3_SEEDS[2] | ((_VOP3_SEEDS[3] | make_mask(11)) << 64)
    layout = define_format("vop3p", 16, "110100111", 0, {}, seeds=(seed,))
    return layout.match_field(16, 7, 0x2C).match_field(80, 16, 0xD380 | opcode)._replace(name=f"mfma_scale_{opcode:x}")


_VECTOR_ALU = (
    *(layout for base in (VOP1, VOPC, VOP2) for layout in _add_sdwa_and_dpp(base)),
    _define_scaled_mfma(0x2D),
    _define_scaled_mfma(0x2E),
    VOP3P,
    VOP3,
)

_FLAT = define_format(
    "flat",
    8,
    "110111",
    make_mask(18, 7) | make_mask(16) | make_mask(13),
    {
        "vaddr": define_vgpr("address", 32),
        "vdata": define_vgpr("data", 40, agpr_bit=make_mask(55)),
        "vdst": define_vgpr("dst", 56, agpr_bit=make_mask(55)),
    },
    define_flags(glc=16, slc=17, scc=25, lds=13, sc0=16, nt=17, sc1=25),
)


def _define_segment(name: str, segment_id: int) -> Format:
    offset = Modifier("offset", 0, 13, signed=True) if segment_id else Modifier("offset", 0, 12)
    layout = _FLAT._replace(name=name, encoding=name, modifiers=(offset, *_FLAT.modifiers))
    return layout.match_field(14, 2, segment_id)


_MUBUF_FLAGS = define_flags(offen=12, idxen=13, glc=14, scc=15, lds=16, slc=17, sc0=14, sc1=15, nt=17)
_MEMORY = (
    define_format(
        "smem",
        8,
        "110000",
        make_mask(16, 10) | make_mask(14),
        {
            "sdata": Slot("data", 6, 7),
            "sbase": Slot("base", 0, 6, scale=2),
            "offset": Slot("soffset", 32, 7),
            "soffset": Slot("soffset", 57, 7),
        },
        (Modifier("offset", 32, 21, signed=True), Modifier("probe", 6, 7), Modifier("glc", 16)),
    ),
    define_format(
        "ds",
        8,
        "110110",
        make_mask(16, 9),
        {
            "vaddr": define_vgpr("address", 32),
            "gws_data": define_vgpr("data", 32, agpr_bit=make_mask(25)),
            "data0": define_vgpr("data", 40, agpr_bit=make_mask(25)),
            "data1": define_vgpr("data1", 48, agpr_bit=make_mask(25)),
            "vdst": define_vgpr("dst", 56, agpr_bit=make_mask(25)),
        },
        (Modifier("offset", 0, 16), Modifier("offset0", 0, 8), Modifier("offset1", 8, 8), Modifier("gds", 16)),
    ),
    _define_segment("flat", 0),
    *_define_segment("scratch", 1).split_by_saddr(48, off=0x7F),
    *_define_segment("global", 2).split_by_saddr(48, off=0x7F),
    define_format(
        "mubuf",
        8,
        "111000",
        make_mask(18, 7) | make_mask(16) | make_mask(12, 3),
        {
            "vaddr": define_vgpr("address", 32),
            "vdata": define_vgpr("data", 40, agpr_bit=make_mask(55)),
            "srsrc": Slot("base", 48, 5, scale=4),
            "soffset": Slot("soffset", 56, 8),
        },
        (Modifier("offset", 0, 12), *_MUBUF_FLAGS),
    ),
    define_format("mtbuf", 8, "111010", make_mask(15, 4), {}),
    define_format("mimg", 8, "111100", make_mask(18, 7), {}, seeds=(0x1100, 0x1300, 0x1F00)),
)

GENERATION = Generation(
    formats=(SOP1, *OTHER_SCALAR_ALU, *_VECTOR_ALU, *_MEMORY),
    scalar_registers={
        range(102): 0,
        range(102, 104): SpecialSgpr.FLAT_SCRATCH,
        range(104, 106): SpecialSgpr.XNACK_MASK,
        range(106, 108): SpecialSgpr.VCC,
        range(108, 124): SpecialSgpr.TTMP0,
        range(124, 125): SpecialSgpr.M0,
        range(126, 128): SpecialSgpr.EXEC,
    },
    sources=frozenset(SpecialSource) - {SpecialSource.LDS_DIRECT},
)
