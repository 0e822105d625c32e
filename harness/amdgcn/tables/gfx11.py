"""The bit fields of RDNA 3 instructions."""

from harness.amdgcn.instruction import SpecialSgpr, SpecialSource
from harness.amdgcn.tables import gfx9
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

NULL_CODE = 124
_DPP8, _DPP8_FETCHING_INACTIVE = 0xE9, 0xEA
_INLINE_ZEROES = sum(128 << (32 + 9 * source) for source in range(3))
"""An unused VOP3 source may encode the constant 0 as well as s0."""
_ROW_SHARE, _ROW_XMASKS = 0x150, range(0x160, 0x170)
_DPP_CONTROLS = gfx9.DPP_WITHIN_ROWS.union(_ROW_XMASKS)


def _add_dpp(base: Format) -> tuple[Format, ...]:
    """Return the DPP formats that a special `src0` selects, which have one more dword, followed by `base`."""
    src0, start = base.slots["src0"], 8 * base.size
    seeds = tuple(dict.fromkeys(seed & ~src0.mask for seed in base.seeds))
    dpp_layout = base._replace(
        size=base.size + 4,
        mask=base.mask | src0.mask,
        slots={**base.slots, "src0": define_vgpr("src", start)},
        takes_literal=False,
    )
    dpp16 = dpp_layout._replace(
        name=f"{base.name}_dpp",
        match=base.match | (gfx9.DPP_CODE << src0.shift),
        modifiers=(
            *(base.modifiers or gfx9.DPP_SOURCE_MODIFIERS),
            Modifier("dpp_ctrl", start + 8, 9, is_always_present=True, valid=_DPP_CONTROLS),
            Modifier("fi", start + 18),
            Modifier("bound_ctrl", start + 19, is_always_present=True),
            Modifier("bank_mask", start + 24, 4, is_always_present=True),
            Modifier("row_mask", start + 28, 4, is_always_present=True),
        ),
        seeds=tuple(seed | (_ROW_SHARE << (start + 8)) for seed in seeds),
    )
    dpp8 = dpp_layout._replace(
        name=f"{base.name}_dpp8",
        match=base.match | (_DPP8 << src0.shift),
        modifiers=(*base.modifiers, Modifier("dpp8", start + 8, 24, is_always_present=True)),
        seeds=seeds,
    )
    dpp8_fi = dpp8._replace(match=base.match | (_DPP8_FETCHING_INACTIVE << src0.shift), implied_modifier="fi")
    return dpp16, dpp8, dpp8_fi, base


_VOP3 = gfx9.VOP3._replace(
    match=0b110101 << 26,
    modifiers=(
        *(modifier for modifier in gfx9.VOP3.modifiers if modifier.name not in ("bitop3", "fi", "bound_ctrl")),
        *define_per_source("byte_sel", 12, 11),
        Modifier("byte_sel", 13, 2),
    ),
    takes_literal=True,
    ignored=_INLINE_ZEROES,
)
_VOP3P = gfx9.VOP3P._replace(match=0b110011000 << 23, takes_literal=True, ignored=_INLINE_ZEROES)
_VOPD = define_format(
    "vopd",
    8,
    "110010",
    make_mask(17, 9),
    {
        "vdstx": define_vgpr("dst", 56),
        "srcx0": Slot("src", 0, 9),
        "vsrcx1": define_vgpr("src", 9),
        "vdsty": Slot("dst", 49, 7, bias=FIRST_VGPR_CODE, scale=2, even_bit=make_mask(56)),
        "srcy0": Slot("src", 32, 9),
        "vsrcy1": define_vgpr("src", 41),
    },
    seeds=(make_mask(56),),
)._replace(takes_literal=True)

ALU = (
    gfx9.SOP1._replace(modifiers=(Modifier("message", 0, 8),), seeds=(0, 128)),
    *gfx9.OTHER_SCALAR_ALU,
    *(layout for base in (gfx9.VOP1, gfx9.VOPC, gfx9.VOP2, _VOP3P, _VOP3) for layout in _add_dpp(base)),
    _VOPD,
)
GRAPHICS = (
    define_format("vinterp", 8, "11001101", make_mask(16, 7), {}, seeds=gfx9.VOP3.seeds[-1:]),
    define_format("ldsdir", 4, "11001110", make_mask(20, 2), {}),
    define_format("exp", 8, "111110", 0, {}),
)
SMEM_SLOTS = {"sdata": Slot("data", 6, 7), "sbase": Slot("base", 0, 6, scale=2), "soffset": Slot("soffset", 57, 7)}
DS = define_format(
    "ds",
    8,
    "110110",
    make_mask(17, 9),
    {
        "vaddr": define_vgpr("address", 32),
        "gws_data": define_vgpr("data", 32),
        "data0": define_vgpr("data", 40),
        "data1": define_vgpr("data1", 48),
        "vdst": define_vgpr("dst", 56),
    },
    (Modifier("offset", 0, 16), Modifier("offset0", 0, 8), Modifier("offset1", 8, 8), Modifier("gds", 17)),
)


def _define_segment(name: str, segment_id: int, key_mask: int = 0) -> tuple[Format, Format]:
    layout = define_format(
        name,
        8,
        "110111",
        make_mask(18, 7) | make_mask(14) | key_mask,
        {"vaddr": define_vgpr("address", 32), "vdata": define_vgpr("data", 40), "vdst": define_vgpr("dst", 56)},
        (Modifier("offset", 0, 13, signed=bool(segment_id)), *define_flags(dlc=13, glc=14, slc=15)),
    )
    return layout.match_field(16, 2, segment_id).split_by_saddr(48, off=NULL_CODE)


_MIMG = define_format("mimg", 8, "111100", make_mask(18, 8), {}, seeds=(0x100, 0x300, 0xF00, 0x104, 0x118, 0x8F80))
_MEMORY = (
    define_format(
        "smem",
        8,
        "111101",
        make_mask(18, 8),
        SMEM_SLOTS,
        (Modifier("offset", 32, 21, signed=True), Modifier("probe", 6, 7), *define_flags(dlc=13, glc=14)),
    ),
    DS,
    _define_segment("flat", 0)[0],
    *_define_segment("scratch", 1, key_mask=make_mask(55)),
    *_define_segment("global", 2),
    define_format(
        "mubuf",
        8,
        "111000",
        make_mask(18, 8) | make_mask(14) | make_mask(53, 3),
        {
            "vaddr": define_vgpr("address", 32),
            "vdata": define_vgpr("data", 40),
            "srsrc": Slot("base", 48, 5, scale=4),
            "soffset": Slot("soffset", 56, 8),
        },
        (Modifier("offset", 0, 12), *define_flags(slc=12, dlc=13, glc=14, tfe=53, offen=54, idxen=55)),
    ),
    define_format("mtbuf", 8, "111010", make_mask(15, 4), {}),
    _MIMG.match_field(0, 1, 1)._replace(name="mimg_nsa", size=12),
    _MIMG,
)

GENERATION = Generation(
    formats=(*ALU, *_MEMORY, *GRAPHICS),
    scalar_registers={
        range(106): 0,
        range(106, 108): SpecialSgpr.VCC,
        range(108, 124): SpecialSgpr.TTMP0,
        range(NULL_CODE, 125): SpecialSgpr.NULL,
        range(125, 126): SpecialSgpr.M0,
        range(126, 128): SpecialSgpr.EXEC,
    },
    sources=frozenset(SpecialSource) - {SpecialSource.LDS_DIRECT},
)
