"""Formats the immediates that pack several fields: counters, hardware registers and lane patterns."""

from enum import IntEnum

from harness.amdgcn.instruction import MCInst
from harness.amdgcn.operand_codes import INLINE_INTEGERS
from harness.amdgcn.tables import load_table
from harness.amdgcn.target import Target
from harness.amdgcn.wait_counters import WaitCount, decode_waitcnt

_MESSAGES = {
    1: "INTERRUPT",
    2: "GS",
    3: "GS_DONE",
    4: "SAVEWAVE",
    5: "STALL_WAVE_GEN",
    6: "HALT_WAVES",
    7: "ORDERED_PS_DONE",
    8: "EARLY_PRIM_DEALLOC",
    9: "GS_ALLOC_REQ",
    10: "GET_DOORBELL",
    15: "SYSMSG",
}
_GS_OPERATIONS = {1: "GS_OP_CUT", 2: "GS_OP_EMIT", 3: "GS_OP_EMIT_CUT"}
_SYSTEM_OPERATIONS = {1: "SYSMSG_OP_ECC_ERR_INTERRUPT", 2: "SYSMSG_OP_REG_RD", 4: "SYSMSG_OP_TTRACE_PC"}
_DPP_ROW_CONTROLS = {0x10: "row_shl", 0x11: "row_shr", 0x12: "row_ror", 0x15: "row_share", 0x16: "row_xmask"}
_DEPENDENCY_COUNTERS = (
    ("hold_cnt", 7, 1),
    ("sa_sdst", 0, 1),
    ("va_vdst", 12, 15),
    ("va_sdst", 9, 7),
    ("va_ssrc", 8, 1),
    ("va_vcc", 1, 1),
    ("vm_vsrc", 2, 7),
)
_UNUSED_DEPENDENCY_BITS = 0x60
_DELAY_CAUSES = (
    "NO_DEP",
    *(f"VALU_DEP_{n}" for n in range(1, 5)),
    *(f"TRANS32_DEP_{n}" for n in range(1, 4)),
    "FMA_ACCUM_CYCLE_1",
    *(f"SALU_CYCLE_{n}" for n in range(1, 4)),
)
_DELAY_SKIPS = ("SAME", "NEXT", *(f"SKIP_{n}" for n in range(1, 5)))
_VERSIONS = {0: "GFX7", 4: "GFX10", 6: "GFX11", 9: "GFX12"}
_VERSION_FLAGS = {13: "W64", 14: "W32", 15: "MDP"}
_SCOPES = ("CU", "SE", "DEV", "SYS")
_TEMPORAL_HINTS = {
    "LOAD": ("RT", "NT", "HT", "LU", "NT_RT", "RT_NT", "NT_HT", None),
    "STORE": ("RT", "NT", "HT", "WB", "NT_RT", "RT_NT", "NT_HT", "NT_WB"),
    "ATOMIC": ("RT", "RETURN", "NT", "NT_RETURN", "CASCADE_RT", "CASCADE_RT", "CASCADE_NT", "CASCADE_NT"),
}
_DPP_SINGLE_CONTROLS = {
    0x130: "wave_shl:1",
    0x134: "wave_rol:1",
    0x138: "wave_shr:1",
    0x13C: "wave_ror:1",
    0x140: "row_mirror",
    0x141: "row_half_mirror",
    0x142: "row_bcast:15",
    0x143: "row_bcast:31",
}


class SwizzleMode(IntEnum):
    """The first `ds_swizzle_b32` offset of each mode. Lower offsets are bit masks."""

    QUAD = 0x8000
    ROTATE = 0xC000
    FFT = 0xE000


def format_immediate(value: int) -> str:
    return str(value) if value in INLINE_INTEGERS else hex(value)


def format_waitcnt(value: int, target: Target) -> str:
    return _format_counts(decode_waitcnt(value, target))


def format_depctr(value: int) -> str:
    if value & _UNUSED_DEPENDENCY_BITS:
        return hex(value)
    return _format_counts(
        [WaitCount(f"depctr_{name}", value >> shift & limit, limit) for name, shift, limit in _DEPENDENCY_COUNTERS]
    )


def _format_counts(counts: list[WaitCount]) -> str:
    active_counts = [count for count in counts if count.waits] or counts
    return " ".join(f"{count.counter}({count.outstanding})" for count in active_counts)


def format_delay_alu(value: int) -> str:
    fields = (
        ("instid0", value & 15, _DELAY_CAUSES),
        ("instskip", value >> 4 & 7, _DELAY_SKIPS),
        ("instid1", value >> 7 & 15, _DELAY_CAUSES),
    )
    parts = (
        f"{field}({names[index]})" if index < len(names) else f"{field}(/* invalid {field.rstrip('01')} value */)"
        for field, index, names in fields
        if index
    )
    return " | ".join(parts) or "0"


def format_version(value: int) -> str:
    if value & 0x1F00:
        return hex(value)
    text = f"UC_VERSION_{_VERSIONS[value & 255]}" if value & 255 in _VERSIONS else str(value & 255)
    for flag in (flag for bit, flag in _VERSION_FLAGS.items() if value >> bit & 1):
        left_operand = f"({text})" if "|" in text else text
        text = f"{left_operand}|UC_VERSION_{flag}_BIT"
    return text


def format_scope(value: int) -> str:
    return f"SCOPE_{_SCOPES[value]}"


def format_temporal_hint(instruction: MCInst) -> str:
    value, scope = instruction.modifiers["th"], _SCOPES[instruction.modifiers.get("scope", 0)]
    access = "ATOMIC" if "_atomic_" in instruction.mnemonic else "STORE" if "_store" in instruction.mnemonic else "LOAD"
    name = _TEMPORAL_HINTS[access][value]
    if name in ("LU", "WB") and scope == "SYS":
        name = "BYPASS"
    if name is None or (name.startswith("CASCADE") and scope in ("CU", "SE")):
        return f"{'TH_ATOMIC_' if name else ''}{value:#x}"
    return f"TH_{access}_{name}"


def format_hwreg(value: int, target: Target) -> str:
    register_id, offset, width = value & 63, value >> 6 & 31, (value >> 11) + 1
    name = load_table(target)["hardware_registers"].get(str(register_id), register_id)
    return f"hwreg({name})" if (offset, width) == (0, 32) else f"hwreg({name}, {offset}, {width})"


def format_sendmsg(value: int, target: Target) -> str:
    if target.has_gfx11_insts:
        name = load_table(target)["messages"].get(str(value & 255))
        if name:
            return f"sendmsg({name})"
        return f"sendmsg({value}, 0, 0)" if value < 256 else str(value)
    message_id, operation, stream = value & 15, value >> 4 & 7, value >> 8 & 3
    name = _MESSAGES.get(message_id)
    if name in ("GS", "GS_DONE") and operation in _GS_OPERATIONS:
        return f"sendmsg(MSG_{name}, {_GS_OPERATIONS[operation]}, {stream})"
    if name == "SYSMSG" and operation in _SYSTEM_OPERATIONS and not stream:
        return f"sendmsg(MSG_SYSMSG, {_SYSTEM_OPERATIONS[operation]})"
    if name and name not in ("GS", "SYSMSG") and not operation and not stream:
        return "sendmsg(MSG_GS_DONE, GS_OP_NOP)" if name == "GS_DONE" else f"sendmsg(MSG_{name})"
    return f"sendmsg({message_id}, {operation}, {stream})" if value & ~0x37F == 0 else str(value)


def format_gpr_idx(value: int) -> str:
    if value > 15:
        return hex(value)
    return f"gpr_idx({','.join(name for bit, name in enumerate(('SRC0', 'SRC1', 'SRC2', 'DST')) if value >> bit & 1)})"


def format_dpp8(value: int) -> str:
    return f"[{','.join(str(value >> shift & 7) for shift in range(0, 24, 3))}]"


def format_dpp_ctrl(value: int, target: Target) -> str:
    if value >> 4 == 0x15 and not target.has_dpp_row_share:
        return f"row_newbcast:{value & 15}"
    if value < 0x100:
        return f"quad_perm:[{_format_quad_perm(value)}]"
    return _DPP_SINGLE_CONTROLS.get(value) or f"{_DPP_ROW_CONTROLS[value >> 4]}:{value & 15}"


def format_swizzle(value: int) -> str:
    if value >= SwizzleMode.FFT:
        return f"swizzle(FFT,{value & 31})"
    if value >= SwizzleMode.ROTATE:
        return f"swizzle(ROTATE,{value >> 10 & 1},{value >> 5 & 31})"
    if value >= SwizzleMode.QUAD:
        return f"swizzle(QUAD_PERM,{_format_quad_perm(value)})" if value - SwizzleMode.QUAD <= 0xFF else str(value)
    and_mask, or_mask, xor_mask = value & 31, value >> 5 & 31, value >> 10
    if and_mask == 31 and not or_mask and xor_mask.bit_count() == 1:
        return f"swizzle(SWAP,{xor_mask})"
    if and_mask == 31 and not or_mask and xor_mask and (xor_mask + 1).bit_count() == 1:
        return f"swizzle(REVERSE,{xor_mask + 1})"
    group_size = 32 - and_mask
    if group_size > 1 and group_size.bit_count() == 1 and or_mask < group_size and not xor_mask:
        return f"swizzle(BROADCAST,{group_size},{or_mask})"
    zero_result, one_result = or_mask ^ xor_mask, (and_mask | or_mask) ^ xor_mask
    pattern = "".join("0pi1"[(zero_result >> bit & 1) << 1 | one_result >> bit & 1] for bit in reversed(range(5)))
    return f'swizzle(BITMASK_PERM,"{pattern}")'


def _format_quad_perm(value: int) -> str:
    return ",".join(str(value >> shift & 3) for shift in range(0, 8, 2))
