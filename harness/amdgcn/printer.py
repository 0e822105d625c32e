"""Prints an instruction as llvm-objdump does."""

from harness.amdgcn import immediates
from harness.amdgcn.instruction import OP_SEL_BITS, MCInst, MCOperand, OperandKind, SpecialSgpr, SpecialSource
from harness.amdgcn.operand_codes import INLINE_FLOATS, INLINE_INTEGERS, INVERSE_TWO_PI, encode_float, sign_extend
from harness.amdgcn.target import Target

_REGISTER_FILES = {OperandKind.SGPR: "s", OperandKind.VGPR: "v", OperandKind.AGPR: "a"}
_CONSTANT_KINDS = (OperandKind.INTEGER, OperandKind.FLOAT, OperandKind.LITERAL)
_NULL = MCOperand(OperandKind.SGPR, SpecialSgpr.NULL)
_HEX_IMMEDIATES = ("s_clause", "s_set_inst_prefetch_distance", "s_round_mode", "s_ttracedata_imm", "s_wait_")
_SDWA_SELECTS = ("BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD")
_DST_UNUSED = ("UNUSED_PAD", "UNUSED_SEXT", "UNUSED_PRESERVE")
_OUTPUT_MODIFIERS = ("", "mul:2", "mul:4", "div:2")
_MODIFIER_ORDER: tuple[str, ...] = (
    *("idxen", "offen", "offset", "offset0", "offset1", "gds", "glc", "slc", "dlc", "scc", "sc0", "nt", "sc1"),
    *("scale_offset", "th", "scope", "nv", "lds", "tfe"),
    *("bitop3", "op_sel", "op_sel_hi", "neg_lo", "neg_hi", "byte_sel", "clamp", "omod"),
    *("dst_sel", "dst_unused", "src0_sel", "src1_sel", "dpp_ctrl", "row_mask", "bank_mask", "bound_ctrl"),
    *("dpp8", "fi"),
)
_SPECIAL_MODIFIER_ORDERS = {
    "buffer_store_lds_dword": ("offset", "lds", "glc", "slc", "scc", "sc0", "nt", "sc1"),
    "buffer_wbl2": ("sc0", "nt", "sc1"),
}

_F16_CONSTANTS = {encode_float("e", value): value for value in INLINE_FLOATS}
_F32_CONSTANTS = {encode_float("f", value): value for value in INLINE_FLOATS}
_16_BIT_CONSTANTS = {"f16": _F16_CONSTANTS, "bf16": {single >> 16: value for single, value in _F32_CONSTANTS.items()}}
_F64_CONSTANTS = {encode_float("d", value): value for value in INLINE_FLOATS}


def format_instruction(instruction: MCInst, target: Target) -> str:
    """Return the assembly text. An instruction whose operands are not decoded, such as an MFMA, is its mnemonic."""
    if instruction.halves:
        return " :: ".join(format_instruction(half, target).replace("v_", "v_dual_", 1) for half in instruction.halves)
    operands = [_format_modified_operand(instruction, role, style) for role, style in instruction.syntax.operands]
    order = _SPECIAL_MODIFIER_ORDERS.get(instruction.mnemonic, _MODIFIER_ORDER)
    parts = [
        instruction.mnemonic + instruction.syntax.suffix,
        ", ".join(_insert_immediates(instruction, operands, target)),
        *(_format_modifier(instruction, name, target) for name in order if name in instruction.syntax.modifiers),
    ]
    return " ".join(filter(None, parts))


def _format_modified_operand(instruction: MCInst, role: str, style: str) -> str:
    if role == "off":
        return role
    operand = instruction.operands.get(role, _NULL)
    text = _format_operand(operand, style)
    if operand.kind is OperandKind.VGPR and role in instruction.syntax.half_registers:
        text += ".h" if instruction.modifiers.get("op_sel", 0) >> OP_SEL_BITS[role] & 1 else ".l"
    if not role.startswith("src"):
        return text
    neg, abs_bit, sext = (instruction.modifiers.get(name, 0) >> int(role[3]) & 1 for name in ("neg", "abs", "sext"))
    if abs_bit:
        text = f"|{text}|"
    if neg:
        is_constant = operand.kind in _CONSTANT_KINDS and not text.startswith(("|", "lit"))
        text = f"neg({text})" if is_constant else f"-{text}"
    return f"sext({text})" if sext else text


def _format_operand(operand: MCOperand, style: str) -> str:
    kind, value, dword_count = operand
    match kind:
        case OperandKind.INTEGER:
            return str(value)
        case OperandKind.FLOAT:
            return _format_float(_F64_CONSTANTS[value], style)
        case OperandKind.LITERAL:
            return _format_literal(value, style)
        case OperandKind.SOURCE:
            return f"src_{SpecialSource(value).name.lower()}"
        case OperandKind.SGPR if SpecialSgpr.TTMP0 <= value < SpecialSgpr.M0:
            return _format_registers("ttmp", value - SpecialSgpr.TTMP0, dword_count)
        case OperandKind.SGPR if value >= SpecialSgpr.VCC:
            return _format_special_register(value, dword_count)
    return _format_registers(_REGISTER_FILES[kind], value, dword_count)


def _format_registers(file: str, first: int, dwords: int) -> str:
    return f"{file}{first}" if dwords == 1 else f"{file}[{first}:{first + dwords - 1}]"


def _format_special_register(index: int, dwords: int) -> str:
    if index in (SpecialSgpr.M0, SpecialSgpr.NULL) or dwords == 2:
        return SpecialSgpr(index).name.lower()
    return f"{SpecialSgpr(index & ~1).name.lower()}_{'hi' if index & 1 else 'lo'}"


def _format_float(value: float, style: str) -> str:
    if style == "i16":
        return hex(encode_float("e", value))
    return "0.15915494" if value == INVERSE_TWO_PI and style not in ("f64", "i64") else str(value)


def _format_literal(value: int, style: str) -> str:
    """A literal `value` that has an inline encoding is marked `lit`, or printed as that inline constant."""
    signed_value = sign_extend(value, 32)
    low_bits = value & 0xFFFF
    match style:
        case "b32" | "i16":
            is_inlinable = signed_value in INLINE_INTEGERS or value in _F32_CONSTANTS
        case "f16" | "bf16":
            is_inlinable = sign_extend(low_bits, 16) in INLINE_INTEGERS or low_bits in _16_BIT_CONSTANTS[style]
        case "v2f16" | "v2bf16":
            is_inlinable = signed_value in INLINE_INTEGERS or value in _16_BIT_CONSTANTS[style.removeprefix("v2")]
        case "i64":
            is_inlinable = value in INLINE_INTEGERS
        case "f64" if not value:
            return "0"
        case "f64" if value << 32 in _F64_CONSTANTS:
            return _format_float(_F64_CONSTANTS[value << 32], style)
        case "imm32" if signed_value in INLINE_INTEGERS:
            return str(signed_value)
        case "imm32" if value in _F32_CONSTANTS:
            return _format_float(_F32_CONSTANTS[value], style)
        case _:
            is_inlinable = False
    return f"lit({value:#x})" if is_inlinable else hex(low_bits if style in ("i16", "f16", "bf16") else value)


def _insert_immediates(instruction: MCInst, operands: list[str], target: Target) -> list[str]:
    """Return `operands` with the immediate fields that the assembly syntax lists among them."""
    mnemonic, modifiers, fields = instruction.mnemonic, instruction.modifiers, instruction.syntax.modifiers
    if "simm16" in fields:
        text = _format_simm16(instruction, modifiers.get("simm16", 0), target)
        return [text, *operands] if mnemonic.startswith("s_setreg") else [*operands, text]
    if "gpr_idx" in fields:
        return [*operands, immediates.format_gpr_idx(modifiers.get("gpr_idx", 0))]
    if "message" in fields:
        return [*operands, immediates.format_sendmsg(modifiers.get("message", 0), target)]
    if instruction.encoding != "smem":
        return operands
    probe, offset = immediates.format_immediate(modifiers.get("probe", 0)), modifiers.get("offset", 0)
    if "_prefetch_" in mnemonic:
        return [*operands[:-1], hex(offset), operands[-1], probe]
    if "probe" in fields:
        operands = [probe, *operands]
    if "offset" in fields and "soffset" not in instruction.operands and (offset or target.prints_zero_smem_offset):
        return [*(operands[:-1] if target.has_null_sgpr else operands), hex(offset)]
    return operands


def _format_simm16(instruction: MCInst, value: int, target: Target) -> str:
    mnemonic = instruction.mnemonic
    if mnemonic == "s_waitcnt":
        return immediates.format_waitcnt(value, target)
    if mnemonic.startswith(("s_getreg", "s_setreg")):
        return immediates.format_hwreg(value, target)
    if mnemonic.startswith("s_sendmsg"):
        return immediates.format_sendmsg(value, target)
    if mnemonic == "s_set_gpr_idx_mode":
        return immediates.format_gpr_idx(value)
    if mnemonic in ("s_waitcnt_depctr", "s_wait_alu"):
        return immediates.format_depctr(value)
    if mnemonic == "s_delay_alu":
        return immediates.format_delay_alu(value)
    if mnemonic == "s_version":
        return immediates.format_version(value)
    if mnemonic.startswith(_HEX_IMMEDIATES):
        return hex(value)
    if mnemonic == "s_endpgm":
        return str(value or "")
    if "branch" in mnemonic or mnemonic.startswith(("s_call_", "s_subvector_")):
        return str(value)
    return hex(value) if instruction.encoding == "sopk" else immediates.format_immediate(value)


def _format_modifier(instruction: MCInst, name: str, target: Target) -> str:
    value = instruction.modifiers.get(name, 0)
    match name:
        case "offset" if instruction.encoding == "smem":
            is_printed = "soffset" in instruction.operands and "_prefetch_" not in instruction.mnemonic
            return f"offset:{value:#x}" if is_printed and (value or target.prints_zero_smem_offset) else ""
        case "op_sel_hi":
            flags = _format_source_bits(instruction, value)
            default = "0" if "_mix" in instruction.mnemonic else "1"
            return "" if set(flags) == {default} else f"{name}:[{','.join(flags)}]"
        case "dst_sel" | "src0_sel" | "src1_sel":
            return f"{name}:{_SDWA_SELECTS[value]}"
        case "dst_unused":
            return f"{name}:{_DST_UNUSED[value]}"
        case "dpp_ctrl":
            return immediates.format_dpp_ctrl(value, target)
        case "row_mask" | "bank_mask":
            return f"{name}:{value:#x}"
        case "dpp8":
            return f"{name}:{immediates.format_dpp8(value)}"
        case _ if not value:
            return ""
        case "th":
            return f"{name}:{immediates.format_temporal_hint(instruction)}"
        case "scope":
            return f"{name}:{immediates.format_scope(value)}"
        case "op_sel" if not instruction.syntax.op_sel_count:
            return ""
        case "op_sel":
            entries = list(range(instruction.syntax.op_sel_count))
            if f"src{entries[-1]}" not in instruction.operands:
                entries[-1] = OP_SEL_BITS["dst"]
            return f"{name}:[{','.join(str(value >> bit & 1) for bit in entries)}]"
        case "offset" if instruction.mnemonic == "ds_swizzle_b32":
            return f"offset:{immediates.format_swizzle(value)}"
        case "offset" | "offset0" | "offset1" | "bound_ctrl" | "fi" | "byte_sel":
            return f"{name}:{value}"
        case "neg_lo" | "neg_hi":
            return f"{name}:[{','.join(_format_source_bits(instruction, value))}]"
        case "bitop3":
            return f"{name}:{value if value <= 10 else hex(value)}"
        case "omod":
            return _OUTPUT_MODIFIERS[value]
    return name


def _format_source_bits(instruction: MCInst, value: int) -> list[str]:
    return [str((value >> source) & 1) for source in range(3) if f"src{source}" in instruction.operands]
