"""Later generations rename many opcodes. Each has one canonical mnemonic, which is gfx9's if it exists."""

import re
from functools import cache

from harness.amdgcn.instruction import MCInst

_RENAMED = [
    (re.compile(pattern), replacement)
    for pattern, replacement in {
        # Both ALUs.
        r"_(and|or)_not0_": r"_\1n1_",
        r"_(and|or)_not1_": r"_\1n2_",
        r"_num_": "_",
        r"_dx9_zero_": "_legacy_",
        r"_cvt_pk_(rtz|norm)_": r"_cvt_pk\1_",
        # The scalar ALU.
        r"^s_add_co_ci_": "s_addc_",
        r"^s_sub_co_ci_": "s_subb_",
        r"^s_(addk?|sub)_(?:co|nc)_": r"s_\1_",
        r"^s_ctz_": "s_ff1_",
        r"^s_clz_i32_u": "s_flbit_i32_b",
        r"^s_cls_": "s_flbit_",
        # The vector ALU.
        r"^v_(add|sub|subrev)_nc_": r"v_\1_",
        r"^v_add_co_ci_": "v_addc_co_",
        r"^v_sub(rev|)_co_ci_": r"v_subb\1_co_",
        r"^v_mad_co_": "v_mad_",
        r"^v_clz_i32_u32": "v_ffbh_u32",
        r"^v_cls_i32": "v_ffbh_i32",
        r"^v_ctz_i32_b32": "v_ffbl_b32",
        r"^v_cvt_nearest_": "v_cvt_rpi_",
        r"^v_cvt_floor_": "v_cvt_flr_",
        r"^(v_cmpx?)_t_f": r"\1_tru_f",
        r"^v_dot2acc_": "v_dot2c_",
        # Memory.
        r"_(load|store)_(d16(?:_hi)?)_(\w+)": r"_\1_\3_\2",
        r"^ds_load": "ds_read",
        r"^ds_storexchg": "ds_wrxchg",
        r"^ds_store": "ds_write",
        r"_2addr_stride64": "2st64",
        r"_2addr": "2",
        r"_csub_": "_sub_clamp_",
    }.items()
]


@cache
def _get_canonical_mnemonic(mnemonic: str) -> str:
    for pattern, replacement in _RENAMED:
        mnemonic = pattern.sub(replacement, mnemonic)
    return mnemonic


def canonicalize_mnemonic(instruction: MCInst) -> MCInst:
    halves = tuple(map(canonicalize_mnemonic, instruction.halves))
    return instruction._replace(mnemonic=_get_canonical_mnemonic(instruction.mnemonic), halves=halves)
