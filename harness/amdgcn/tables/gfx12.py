"""The bit fields of RDNA 4 instructions, which differ from RDNA 3's only in the memory formats."""

from harness.amdgcn.tables import gfx11
from harness.amdgcn.tables.layout import Format, Modifier, Slot, define_flags, define_format, define_vgpr, make_mask


def _define_offset(shift: int) -> tuple[Modifier, Modifier]:
    """The sign bit is a separate field, because a buffer offset is unsigned."""
    return Modifier("offset", shift, 23), Modifier("offset", shift + 23, position=23, signed=True)


_OPCODE = make_mask(14, 8)
_RETURNS = make_mask(52)
_CACHE_POLICY = (Modifier("scope", 50, 2), Modifier("th", 52, 3))
_MODIFIERS = (*_define_offset(72), *_CACHE_POLICY, *define_flags(nv=7, scale_offset=48))
_IMAGE_SEEDS = (1 << 22, 3 << 22, 15 << 22, 1 << 22 | 6, 15 << 22 | 16)


def _define_segment(name: str, prefix: str, key_mask: int = 0) -> tuple[Format, Format]:
    slots = {"vaddr": define_vgpr("address", 64), "vdata": define_vgpr("data", 55), "vdst": define_vgpr("dst", 32)}
    layout = define_format(name, 12, prefix, _OPCODE | _RETURNS | key_mask, slots, _MODIFIERS)
    return layout.split_by_saddr(0, off=gfx11.NULL_CODE)


_MEMORY = (
    define_format(
        "smem",
        8,
        "111101",
        make_mask(13, 6),
        gfx11.SMEM_SLOTS,
        (
            *_define_offset(32),
            Modifier("probe", 6, 5),
            Modifier("probe", 11, 2, position=5),
            Modifier("scope", 21, 2),
            Modifier("th", 23, 2),
            *define_flags(nv=20, scale_offset=56),
        ),
    ),
    gfx11.DS,
    _define_segment("flat", "11101100")[0],
    *_define_segment("scratch", "11101101", key_mask=make_mask(49)),
    *_define_segment("global", "11101110"),
    define_format("mtbuf", 12, "110001", make_mask(14, 4), {}).match_field(18, 4, 0b1000),
    define_format(
        "mubuf",
        12,
        "110001",
        _OPCODE | _RETURNS | make_mask(22) | make_mask(62, 2),
        {
            "vaddr": define_vgpr("address", 64),
            "vdata": define_vgpr("data", 32),
            "srsrc": Slot("base", 41, 7),
            "soffset": Slot("soffset", 0, 7),
        },
        (*_MODIFIERS, *define_flags(tfe=22, offen=62, idxen=63)),
        seeds=(make_mask(55),),
    ),
    define_format("mimg", 12, "110100", _OPCODE, {}, seeds=_IMAGE_SEEDS),
    define_format("mimg", 12, "111001", _OPCODE, {}, seeds=_IMAGE_SEEDS)._replace(name="mimg_sample"),
)

GENERATION = gfx11.GENERATION._replace(formats=(*gfx11.ALU, *_MEMORY, *gfx11.GRAPHICS))
