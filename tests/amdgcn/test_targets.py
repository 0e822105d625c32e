"""Target-specific decoding: roles and modifiers, wait counters, wave sizes, and real compiler output."""

import pytest

from harness.amdgcn.code_object import CodeObject
from harness.amdgcn.decoder import DecodeError, get_decoder
from harness.amdgcn.instruction import MCOperand, OperandKind, SpecialSgpr
from harness.amdgcn.metadata import read_function_metadata
from harness.amdgcn.target import TARGETS, TRIPLE
from harness.amdgcn.wait_counters import get_wait_counts
from harness.errors import InputError
from harness.fuzz.program import GeneratorOptions, generate_kernel, render_device_ir
from harness.workloads.reduction.workload import TemplateWorkload
from tests.amdgcn.programs import compile_ir, link_objects
from tests.amdgcn.test_decoder import make_sgpr, make_vgpr
from tests.support.llvm import needs_llvm22, run_tool
from tests.support.objdump import assert_agrees_with_objdump, get_llvm_options

pytestmark = needs_llvm22
parametrize_targets = pytest.mark.parametrize("target", TARGETS.values(), ids=TARGETS)

LITERAL = MCOperand(OperandKind.LITERAL, 0x1234)
DPP = {"dpp_ctrl": 0x151, "row_mask": 15, "bank_mask": 15, "bound_ctrl": 0}
EXAMPLES = {
    "gfx942": {
        "scratch_load_dword v1, off, off offset:4 nt": ("scratch", {"dst": make_vgpr(1)}, {"offset": 4, "nt": 1}),
        "scratch_store_dword v1, v2, s3": (
            "scratch",
            {"address": make_vgpr(1), "data": make_vgpr(2), "base": make_sgpr(3)},
            {},
        ),
        "buffer_atomic_add v1, off, s[0:3], s4 sc0 sc1": (
            "mubuf",
            {"dst": make_vgpr(1), "data": make_vgpr(1), "base": make_sgpr(0, 4), "soffset": make_sgpr(4)},
            {"sc0": 1, "sc1": 1},
        ),
    },
    "gfx950": {
        "v_bitop3_b32 v0, v1, v2, v3 bitop3:0x9c": (
            "vop3",
            {"dst": make_vgpr(0), "src0": make_vgpr(1), "src1": make_vgpr(2), "src2": make_vgpr(3)},
            {"bitop3": 0x9C},
        ),
        "v_mfma_scale_f32_16x16x128_f8f6f4 v[0:3], v[4:11], v[12:19], v[20:23], v24, v25": ("vop3p", {}, {}),
    },
    "gfx1100": {
        "s_mov_b32 m0, null": ("sop1", {"dst": make_sgpr(SpecialSgpr.M0), "src0": make_sgpr(SpecialSgpr.NULL)}, {}),
        "s_load_b64 s[0:1], s[2:3], 8": ("smem", {"dst": make_sgpr(0, 2), "base": make_sgpr(2, 2)}, {"offset": 8}),
        "v_add_co_u32 v1, s3, v2, 0x1234": (
            "vop3",
            {"dst": make_vgpr(1), "carry": make_sgpr(3), "src0": make_vgpr(2), "src1": LITERAL},
            {},
        ),
        "v_cmpx_lt_f32_e64 v1, v2": ("vop3", {"src0": make_vgpr(1), "src1": make_vgpr(2)}, {}),
        "v_add_f16_e32 v1.h, v2.l, v3.h": (
            "vop2",
            {"dst": make_vgpr(1), "src0": make_vgpr(2), "src1": make_vgpr(3)},
            {"op_sel": 0b1010},
        ),
        "v_add_f16_e64 v200.l, v201.h, s3": (
            "vop3",
            {"dst": make_vgpr(200), "src0": make_vgpr(201), "src1": make_sgpr(3)},
            {"op_sel": 1},
        ),
        "v_cndmask_b16 v0.h, v1.l, v2.h, s3": (
            "vop3",
            {"dst": make_vgpr(0), "src0": make_vgpr(1), "src1": make_vgpr(2), "src2": make_sgpr(3)},
            {"op_sel": 0b1010},
        ),
        "v_cvt_f32_f16_e32 v200, v1.h": ("vop1", {"dst": make_vgpr(200), "src0": make_vgpr(1)}, {"op_sel": 1}),
        "v_mov_b32_dpp v0, v1 dpp8:[1,0,0,0,0,0,0,2] fi:1": (
            "vop1",
            {"dst": make_vgpr(0), "src0": make_vgpr(1)},
            {"dpp8": 2 << 21 | 1, "fi": 1},
        ),
        "v_add_f32_e64_dpp v0, -v1, v2 row_share:1": (
            "vop3",
            {"dst": make_vgpr(0), "src0": make_vgpr(1), "src1": make_vgpr(2)},
            {"neg": 1, **DPP},
        ),
        "v_permlane16_b32 v1, v2, s3, s4 op_sel:[0,1]": (
            "vop3",
            {"dst": make_vgpr(1), "src0": make_vgpr(2), "src1": make_sgpr(3), "src2": make_sgpr(4)},
            {"op_sel": 2},
        ),
        "global_atomic_add_u32 v[0:1], v2, off": ("global", {"address": make_vgpr(0, 2), "data": make_vgpr(2)}, {}),
        "s_code_end": ("sopp", {}, {}),
    },
    "gfx1100-wave64": {
        "v_add_co_u32 v1, null, v2, v3": (
            "vop3",
            {"dst": make_vgpr(1), "carry": make_sgpr(SpecialSgpr.NULL, 2), "src0": make_vgpr(2), "src1": make_vgpr(3)},
            {},
        ),
        "v_cmp_lt_f32 vcc, v1, v2": (
            "vopc",
            {"dst": make_sgpr(SpecialSgpr.VCC, 2), "src0": make_vgpr(1), "src1": make_vgpr(2)},
            {},
        ),
    },
    "gfx1201": {
        "global_atomic_add_u32 v1, v2, v3, s[4:5] th:TH_ATOMIC_RETURN scope:SCOPE_DEV": (
            "global",
            {"dst": make_vgpr(1), "address": make_vgpr(2), "data": make_vgpr(3), "base": make_sgpr(4, 2)},
            {"th": 1, "scope": 2},
        ),
        "scratch_load_b32 v1, off, s32 offset:-4": (
            "scratch",
            {"dst": make_vgpr(1), "base": make_sgpr(32)},
            {"offset": -4},
        ),
        "buffer_load_b32 v1, v2, s[4:7], null offen": (
            "mubuf",
            {"dst": make_vgpr(1), "address": make_vgpr(2), "base": make_sgpr(4, 4)},
            {"offen": 1},
        ),
        "s_barrier_signal -1": ("sop1", {"src0": MCOperand(OperandKind.INTEGER, -1)}, {}),
        "s_fmamk_f32 s0, s1, 0x1234, s2": (
            "sop2",
            {"dst": make_sgpr(0), "src0": make_sgpr(1), "src1": LITERAL, "src2": make_sgpr(2)},
            {},
        ),
    },
}
WAITS = {
    "gfx942": {"s_waitcnt vmcnt(33)": {"vmcnt": 33}, "s_nop 0": {}},
    "gfx1100": {
        "s_waitcnt vmcnt(2) lgkmcnt(17)": {"vmcnt": 2, "lgkmcnt": 17},
        "s_waitcnt_vscnt null, 0": {"vscnt": 0},
        ".long 0xbc010000 ; s_waitcnt_vscnt s1, 0, which the assembler rejects": {},
        "s_waitcnt_depctr 0": {},
    },
    "gfx1201": {
        "s_wait_kmcnt 0": {"kmcnt": 0},
        "s_wait_loadcnt 63": {},
        "s_wait_loadcnt_dscnt 0x102": {"loadcnt": 1, "dscnt": 2},
        "s_wait_storecnt_dscnt 0": {"storecnt": 0, "dscnt": 0},
        "s_wait_idle": {"loadcnt": 0, "storecnt": 0, "dscnt": 0, "kmcnt": 0},
    },
}
KERNEL = """
@value = addrspace(1) global i32 7
define amdgpu_kernel void @{name}(i32 %size) {{
  %array = alloca i32, i32 %size, addrspace(5)
  store volatile ptr addrspace(1) @value, ptr addrspace(5) %array
  ret void
}}
"""


def assemble_lines(lines, target):
    return run_tool("llvm-mc", f"-triple={TRIPLE}", *get_llvm_options(target), "-filetype=obj", input="\n".join(lines))


def encode_lines(lines, name):
    code_object = CodeObject(assemble_lines(lines, TARGETS[name]))
    return get_decoder(TARGETS[name]).split_instructions(code_object.read_bytes(0, code_object.sections[0].size))


def decode_lines(lines, name):
    return dict(zip(lines, map(get_decoder(TARGETS[name]).decode_instruction, encode_lines(lines, name)), strict=True))


@pytest.mark.parametrize("name", EXAMPLES)
def test_operands_and_modifiers_are_decoded_by_role(name):
    instructions = decode_lines(EXAMPLES[name], name)
    assert {
        text: (decoded.encoding, decoded.operands, decoded.modifiers) for text, decoded in instructions.items()
    } == EXAMPLES[name]


@pytest.mark.parametrize("name", ["gfx1100", "gfx1201"])
def test_vopd_components_decode_like_standalone_instructions(name):
    pairs = {
        "v_dual_mul_f32 v0, v1, v2 :: v_dual_cndmask_b32 v3, s4, v7": [
            "v_mul_f32 v0, v1, v2",
            "v_cndmask_b32 v3, s4, v7, vcc_lo",
        ],
        "v_dual_fmamk_f32 v1, v1, 0x1234, v2 :: v_dual_mov_b32 v4, 0x1234": [
            "v_fmamk_f32 v1, v1, 0x1234, v2",
            "v_mov_b32 v4, 0x1234",
        ],
    }
    for text, dual in decode_lines(pairs, name).items():
        components = decode_lines(pairs[text], name).values()
        assert (dual.encoding, dual.operands) == ("vopd", {})
        assert [(decoded.mnemonic, decoded.encoding, decoded.operands) for decoded in dual.halves] == [
            (decoded.mnemonic, decoded.encoding, decoded.operands) for decoded in components
        ]
    with pytest.raises(DecodeError, match=r"is not a gfx.*-wave64 instruction"):
        get_decoder(TARGETS[f"{name}-wave64"]).decode_instruction(encode_lines(pairs, name)[0])


@pytest.mark.parametrize("name", WAITS)
def test_wait_instructions_decode_to_counter_thresholds(name):
    instructions = decode_lines(WAITS[name], name)
    assert {text: get_wait_counts(decoded, TARGETS[name]) for text, decoded in instructions.items()} == WAITS[name]


@pytest.mark.parametrize("name", ["gfx942", "gfx1100", "gfx1201"])
def test_packed_immediates_agree_with_objdump(name):
    lines = [f"s_sendmsg {value}" for value in range(300)]
    lines += [f"s_getreg_b32 s0, {0xF800 + register}" for register in range(64)]
    if TARGETS[name].has_gfx11_insts:
        lines += [
            f"{mnemonic} {value}" for mnemonic in ("s_waitcnt", "s_waitcnt_depctr") for value in range(0, 1 << 16, 257)
        ]
        lines += [f"s_version {flags << 13 | version}" for flags in range(8) for version in range(12)]
        lines += [f"s_delay_alu {value}" for value in range(0, 2048, 7)]
    assert assert_agrees_with_objdump(assemble_lines(lines, TARGETS[name])) == len(lines)


@parametrize_targets
def test_code_object_target_is_identified(target):
    relocatable = compile_ir(KERNEL.format(name="k"), target=target)
    for code_object in map(CodeObject, (relocatable, link_objects(relocatable))):
        kernel = code_object.kernels["k"]
        assert code_object.target == target
        assert (kernel.entry, kernel.wave_size) == (code_object.symbols["k"].offset, target.wave_size)
        assert code_object.undefined_symbols == []
        assert read_function_metadata(code_object)["k"].has_dyn_sized_stack


def test_mixed_wave_sizes_raise_input_error():
    kernel = "define amdgpu_kernel void @{}() {{ ret void }}"
    wave32 = compile_ir(kernel.format("narrow"), target=TARGETS["gfx1100"])
    wave64 = compile_ir(kernel.format("wide"), target=TARGETS["gfx1100-wave64"])
    with pytest.raises(InputError, match="mixes wave sizes: kernel 'narrow' is wave32 and 'wide' is wave64"):
        CodeObject(link_objects(wave32, wave64))


@parametrize_targets
@pytest.mark.parametrize("opt", ["-O0", "-O2"])
def test_compiled_code_agrees_with_objdump(target, opt):
    """Together, the two wave sizes cover true16 enabled and disabled at each optimisation level."""
    true16 = "+" if (opt == "-O0") == (target.wave_size == 32) else "-"
    options = [opt, f"-mattr={true16}real-true16"] if target.has_true16 else [opt]
    programs = render_device_ir([generate_kernel(seed, GeneratorOptions(30)) for seed in range(2)])
    for ir in (programs, TemplateWorkload("reduction.ll.j2", {"type": "f32"}).render(target).get_source_text()):
        assert assert_agrees_with_objdump(compile_ir(ir, *options, target=target)) > 100
