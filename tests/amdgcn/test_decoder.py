"""The roles, widths and modifiers that the simulator relies on, which the printed text does not show."""

import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.amdgcn.code_object import CodeObject
from harness.amdgcn.decoder import DecodeError, get_decoder
from harness.amdgcn.instruction import MCOperand, OperandKind, SpecialSgpr, SpecialSource
from harness.amdgcn.printer import format_instruction
from harness.amdgcn.target import find_target
from harness.errors import InputError
from tests.support.llvm import assemble_object, needs_llvm22

TARGET = find_target("gfx90a")
DECODER = get_decoder(TARGET)


def make_sgpr(index, dwords=1):
    return MCOperand(OperandKind.SGPR, index, dwords)


def make_vgpr(index, dwords=1):
    return MCOperand(OperandKind.VGPR, index, dwords)


def make_agpr(index, dwords=1):
    return MCOperand(OperandKind.AGPR, index, dwords)


def pack_dwords(*values):
    return struct.pack(f"<{len(values)}I", *values)


VCC = make_sgpr(SpecialSgpr.VCC, 2)
TWO = MCOperand(OperandKind.FLOAT, 0x4000000000000000)
EXAMPLES = {
    "s_mov_b64 flat_scratch, -3": (
        "sop1",
        {"dst": make_sgpr(SpecialSgpr.FLAT_SCRATCH, 2), "src0": MCOperand(OperandKind.INTEGER, -3, 2)},
        {},
    ),
    "s_mov_b64 s[2:3], src_shared_base": (
        "sop1",
        {"dst": make_sgpr(2, 2), "src0": MCOperand(OperandKind.SOURCE, SpecialSource.SHARED_BASE, 2)},
        {},
    ),
    "s_setpc_b64 s[30:31]": ("sop1", {"src0": make_sgpr(30, 2)}, {}),
    "s_lshl_b64 exec, s[2:3], m0": (
        "sop2",
        {"dst": make_sgpr(SpecialSgpr.EXEC, 2), "src0": make_sgpr(2, 2), "src1": make_sgpr(SpecialSgpr.M0)},
        {},
    ),
    "s_addk_i32 s1, -2": ("sopk", {"dst": make_sgpr(1)}, {"simm16": 0xFFFE}),
    "s_cmpk_eq_u32 s1, 7": ("sopk", {"src0": make_sgpr(1)}, {"simm16": 7}),
    "s_setreg_imm32_b32 1, 3": ("sopk", {"src0": MCOperand(OperandKind.LITERAL, 3)}, {"simm16": 1}),
    "s_waitcnt 0": ("sopp", {}, {}),
    "s_load_dwordx4 s[4:7], s[2:3], s9 offset:-8": (
        "smem",
        {"dst": make_sgpr(4, 4), "base": make_sgpr(2, 2), "soffset": make_sgpr(9)},
        {"offset": -8},
    ),
    "v_cndmask_b32 v0, 2.0, v1, vcc": (
        "vop2",
        {"dst": make_vgpr(0), "src0": TWO, "src1": make_vgpr(1), "src2": VCC},
        {},
    ),
    "v_addc_co_u32 v0, vcc, v1, v2, vcc": (
        "vop2",
        {"dst": make_vgpr(0), "carry": VCC, "src0": make_vgpr(1), "src1": make_vgpr(2), "src2": VCC},
        {},
    ),
    "v_madmk_f32 v0, v1, 3.0, v2": (
        "vop2",
        {
            "dst": make_vgpr(0),
            "src0": make_vgpr(1),
            "src1": MCOperand(OperandKind.LITERAL, 0x40400000),
            "src2": make_vgpr(2),
        },
        {},
    ),
    "v_fmac_f32 v0, -v1, |v2| mul:4": (
        "vop3",
        {"dst": make_vgpr(0), "src0": make_vgpr(1), "src1": make_vgpr(2)},
        {"neg": 1, "abs": 2, "omod": 2},
    ),
    "v_cmp_lt_f64 vcc, s[0:1], v[2:3]": ("vopc", {"dst": VCC, "src0": make_sgpr(0, 2), "src1": make_vgpr(2, 2)}, {}),
    "v_readlane_b32 s1, v2, s3": ("vop3", {"dst": make_sgpr(1), "src0": make_vgpr(2), "src1": make_sgpr(3)}, {}),
    "v_mad_u64_u32 v[0:1], s[2:3], v4, v5, v[6:7]": (
        "vop3",
        {
            "dst": make_vgpr(0, 2),
            "carry": make_sgpr(2, 2),
            "src0": make_vgpr(4),
            "src1": make_vgpr(5),
            "src2": make_vgpr(6, 2),
        },
        {},
    ),
    "v_add_i16 v0, v1, v2 op_sel:[0,1,1]": (
        "vop3",
        {"dst": make_vgpr(0), "src0": make_vgpr(1), "src1": make_vgpr(2)},
        {"op_sel": 0b1010},
    ),
    "v_pk_add_f32 v[0:1], v[2:3], s[4:5]": (
        "vop3p",
        {"dst": make_vgpr(0, 2), "src0": make_vgpr(2, 2), "src1": make_sgpr(4, 2)},
        {"op_sel_hi": 3},
    ),
    "v_accvgpr_read_b32 v1, a2": ("vop3p", {"dst": make_vgpr(1), "src0": make_agpr(2)}, {}),
    "v_accvgpr_write_b32 a1, v2": ("vop3p", {"dst": make_agpr(1), "src0": make_vgpr(2)}, {}),
    "v_mov_b32_sdwa v0, sext(s1) dst_sel:BYTE_0 dst_unused:UNUSED_PAD src0_sel:WORD_1": (
        "vop1",
        {"dst": make_vgpr(0), "src0": make_sgpr(1)},
        {"sext": 1, "dst_sel": 0, "dst_unused": 0, "src0_sel": 5},
    ),
    "v_mov_b32_dpp v0, v1 row_shr:1 row_mask:0xa bank_mask:0xf": (
        "vop1",
        {"dst": make_vgpr(0), "src0": make_vgpr(1)},
        {"dpp_ctrl": 0x111, "row_mask": 10, "bank_mask": 15, "bound_ctrl": 0},
    ),
    "ds_write2_b64 v1, a[2:3], a[4:5] offset1:3": (
        "ds",
        {"address": make_vgpr(1), "data": make_agpr(2, 2), "data1": make_agpr(4, 2)},
        {"offset1": 3},
    ),
    "flat_atomic_cmpswap v0, v[2:3], v[4:5] glc": (
        "flat",
        {"dst": make_vgpr(0), "address": make_vgpr(2, 2), "data": make_vgpr(4, 2)},
        {"glc": 1},
    ),
    "global_load_dword v0, v[2:3], off offset:-4": (
        "global",
        {"dst": make_vgpr(0), "address": make_vgpr(2, 2)},
        {"offset": -4},
    ),
    "global_store_dword v1, v2, s[4:5]": (
        "global",
        {"address": make_vgpr(1), "data": make_vgpr(2), "base": make_sgpr(4, 2)},
        {},
    ),
    "scratch_load_dword v0, off, s32": ("scratch", {"dst": make_vgpr(0), "base": make_sgpr(32)}, {}),
    "buffer_load_dword a1, off, s[0:3], s33": (
        "mubuf",
        {"dst": make_agpr(1), "base": make_sgpr(0, 4), "soffset": make_sgpr(33)},
        {},
    ),
    "buffer_atomic_cmpswap v[2:3], v1, s[0:3], s4 offen glc": (
        "mubuf",
        {
            "dst": make_vgpr(2),
            "data": make_vgpr(2, 2),
            "address": make_vgpr(1),
            "base": make_sgpr(0, 4),
            "soffset": make_sgpr(4),
        },
        {"offen": 1, "glc": 1},
    ),
}


@needs_llvm22
@pytest.mark.parametrize("text", EXAMPLES)
def test_operands_and_modifiers_are_decoded_by_role(text):
    code_object = CodeObject(assemble_object(text))
    [raw] = DECODER.split_instructions(code_object.read_bytes(0, code_object.sections[0].size))
    instruction = DECODER.decode_instruction(raw)

    assert instruction.mnemonic == text.split()[0].removesuffix("_sdwa").removesuffix("_dpp")
    assert instruction.mnemonic in DECODER.mnemonics
    assert instruction.size == len(raw)
    assert (instruction.encoding, instruction.operands, instruction.modifiers) == EXAMPLES[text]


@pytest.mark.parametrize(
    ("raw", "reason"),
    [
        (pack_dwords(0xFFFFFFFF), "FFFFFFFF is not a gfx90a instruction"),
        (pack_dwords(0xBE8000D1), "s_mov_b32: operand code 209 is reserved"),
        (pack_dwords(0xBE800101), "s_mov_b64: operand code 1 is reserved, misaligned"),
        (pack_dwords(0x7E001F01), "v_cvt_f32_f64: operand code 257 is reserved, misaligned"),
        (pack_dwords(0xD2850100, 0x00020501), "v_mul_lo_u32: bit 8 belongs to no field"),
        (pack_dwords(0x7E0002F9, 0x00070601), "v_mov_b32: src0_sel 0x7 is reserved"),
        (pack_dwords(0xBE8000FF), "expected 8 bytes, got 4"),
    ],
)
def test_invalid_encoding_raises_decode_error_with_reason(raw, reason):
    with pytest.raises(DecodeError, match=reason):
        DECODER.decode_instruction(raw)


def test_unprinted_cache_policy_bits_decode_as_modifiers():
    instruction = DECODER.decode_instruction(pack_dwords(0xE0A0C000, 0))
    assert (instruction.mnemonic, instruction.modifiers) == ("buffer_wbl2", {"glc": 1, "scc": 1})


def test_unknown_vop3_opcode_consumes_one_dword():
    unknown_vop3, endpgm = pack_dwords(0xD37F0000), pack_dwords(0xBF810000)
    assert DECODER.split_instructions(unknown_vop3 + endpgm) == [unknown_vop3, endpgm]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.binary(max_size=64))
def test_arbitrary_bytes_decode_or_raise_decode_error(code):
    encodings = DECODER.split_instructions(code)
    assert b"".join(encodings) == code
    for raw in encodings:
        try:
            instruction = DECODER.decode_instruction(raw)
        except DecodeError:
            continue
        assert instruction.size == len(raw)
        assert format_instruction(instruction, TARGET).startswith(instruction.mnemonic)


def test_unknown_target_error_lists_supported_targets():
    with pytest.raises(InputError, match=r"unknown target 'gfx1'.*gfx90a"):
        find_target("gfx1")
