"""Operand and result modifiers: neg, abs, clamp, omod, op_sel and SDWA; also constants and indexed registers."""

from tests.isa.bits import extract_field
from tests.isa.operands import (
    UP,
    FloatMode,
    abs_float,
    add_exact,
    clamp_float,
    fma_exact,
    get_type,
    multiply_exact,
    negate_float,
)
from tests.isa.rig import CrossTargetSuite, InstructionCase, make_flag_result, make_table_test

FLOATS = ("f16", "f32", "f64")
SELECTORS = {f"BYTE_{n}": (8 * n, 8) for n in range(4)} | {"WORD_0": (0, 16), "WORD_1": (16, 16), "DWORD": (0, 32)}
INVERSE_TAU = {"f16": 0x3118, "f32": 0x3E22F983, "f64": 0x3FC45F306DC9C882}


def make_neg_abs_cases(dtype):
    half = 0 if dtype == "f16" else None
    yield InstructionCase(
        f"v_add_{dtype} {{d}}, -{{a}}, |{{b}}|", f"{dtype} " * 3, lambda a, b: add_exact(negate_float(a), abs_float(b))
    )
    text = f"v_fma_{dtype} {{d}}, |{{a}}|, -{{b}}, -|{{c}}|"
    yield InstructionCase(
        text,
        f"{dtype} " * 4,
        lambda a, b, c: fma_exact(abs_float(a), negate_float(b), negate_float(abs_float(c))),
        half=half,
    )
    yield InstructionCase(f"v_cmp_lt_{dtype} vcc, -|{{a}}|, {{b}}", f"{dtype} " * 3, lambda a, b: {"flag": -abs(a) < b})
    yield InstructionCase(
        f"v_mul_{dtype} {{d}}, {{a}}, neg(2.0)", f"{dtype} {dtype}", lambda a: multiply_exact(a, -2.0)
    )


def make_output_modifier_cases(dtype):
    float_type, text = get_type(dtype), f"v_add_{dtype} {{d}}, {{a}}, {{b}}"

    def apply_omod(a, b, mode, factor):
        value = float_type.round_value(add_exact(a, b), mode)
        if mode.ieee_mode or mode.get_denormal_mode(float_type.bits) & 2:
            return value
        return float_type.flush_denormal(float_type.round_value(multiply_exact(value, factor), mode)) or 0.0

    yield InstructionCase(text + " clamp", f"{dtype} " * 3, lambda a, b, mode: clamp_float(add_exact(a, b), mode))
    for omod, factor in (("mul:2", 2.0), ("mul:4", 4.0), ("div:2", 0.5)):
        yield InstructionCase(
            f"{text} {omod}", f"{dtype} " * 3, lambda a, b, mode, factor=factor: apply_omod(a, b, mode, factor)
        )
    yield InstructionCase(
        text + " clamp mul:2", f"{dtype} " * 3, lambda a, b, mode: clamp_float(apply_omod(a, b, mode, 2.0), mode)
    )


def make_op_sel_cases(selectors):
    x, y, z, half = selectors
    yield InstructionCase(
        f"v_mad_u16 {{d}}, {{a}}, {{b}}, {{c}} op_sel:{selectors}",
        "u16 u16x2 u16x2 u16x2",
        lambda a, b, c: a[x] * b[y] + c[z],
        half=half,
    )
    yield InstructionCase(
        f"v_fma_f16 {{d}}, -{{a}}, {{b}}, |{{c}}| op_sel:{selectors}",
        "f16 f16x2 f16x2 f16x2",
        lambda a, b, c: fma_exact(negate_float(a[x]), b[y], abs_float(c[z])),
        half=half,
    )
    text = f"v_sub_i16 {{d}}, {{a}}, {{b}} op_sel:{[x, y, half]}"
    yield InstructionCase(text, "i16 i16x2 i16x2", lambda a, b: a[x] - b[y], half=half or None)
    text = f"v_mad_i32_i16 {{d}}, {{a}}, {{b}}, {{c}} op_sel:{[x, y, 0, 0]}"
    yield InstructionCase(text, "i32 i16x2 i16x2 i32", lambda a, b, c: a[x] * b[y] + c)
    yield InstructionCase(
        f"v_pack_b32_f16 {{d}}, {{a}}, {{b}} op_sel:{[x, y, 0]}", "f16x2 " * 3, lambda a, b: [a[x], b[y]]
    )


def make_sdwa_cases(name, other):
    start, width = SELECTORS[name]

    def subtract_fields(a, b, signed):
        return extract_field(a, start, width, signed) - extract_field(b, *SELECTORS[other], not signed)

    sources = f"src0_sel:{name} src1_sel:{other}"
    yield InstructionCase(
        f"v_sub_u32 {{d}}, sext({{a}}), {{b}} {sources}", "b32 " * 3, lambda a, b: subtract_fields(a, b, True)
    )
    yield InstructionCase(
        f"v_sub_u32 {{d}}, {{a}}, sext({{b}}) {sources}", "b32 " * 3, lambda a, b: subtract_fields(a, b, False)
    )
    text = f"v_cmp_lt_i32 vcc, sext({{a}}), {{b}} {sources}"
    yield InstructionCase(
        text,
        "b32 " * 3,
        lambda a, b: {
            "flag": get_type("i32").decode_value(extract_field(a, start, width, True))
            < get_type("i32").decode_value(extract_field(b, *SELECTORS[other], False))
        },
    )
    text = f"v_xor_b32 {{d}}, {{a}}, {{b}} dst_sel:{name} dst_unused:UNUSED_"
    yield InstructionCase(text + "PAD", "b32 " * 3, lambda a, b: extract_field(a ^ b, 0, width, False) << start)
    yield InstructionCase(text + "SEXT", "b32 " * 3, lambda a, b: extract_field(a ^ b, 0, width, True) << start)
    yield InstructionCase(
        text + "PRESERVE",
        "b32 " * 3,
        lambda a, b, d: d + (extract_field(a ^ b, 0, width, False) - extract_field(d, start, width, False) << start),
    )


SDWA = [
    *(
        case
        for names in zip(SELECTORS, [*SELECTORS][3:] + [*SELECTORS][:3], strict=True)
        for case in make_sdwa_cases(*names)
    ),
    InstructionCase(
        "v_add_f16 {d}, -{a}, |{b}| clamp dst_sel:WORD_1 dst_unused:UNUSED_PRESERVE src0_sel:WORD_1 src1_sel:WORD_0",
        "f16 f16x2 f16x2",
        lambda a, b, mode: clamp_float(add_exact(negate_float(a[1]), abs_float(b[0])), mode),
        half=1,
    ),
    InstructionCase("v_cvt_f32_f16 {d}, -{a} src0_sel:WORD_1", "f32 f16x2", lambda a: -a[1]),
    InstructionCase("v_cvt_f32_i32 {d}, sext({a}) src0_sel:BYTE_2", "f32 i8x4", lambda a: a[2]),
    InstructionCase(
        "v_cmp_ge_u16 vcc, {a}, {b} src0_sel:BYTE_1 src1_sel:DWORD", "b32 u8x4 u16", lambda a, b: {"flag": a[1] >= b}
    ),
    InstructionCase(
        "v_add_co_u32 {d}, vcc, {a}, {b} src0_sel:DWORD src1_sel:WORD_1",
        "u32 u32 u16x2",
        lambda a, b: make_flag_result(a + b[1], a + b[1] >= 2**32),
    ),
    InstructionCase(
        "v_add_u16 {d}, {a}, {b} clamp src0_sel:WORD_1", "u16 u16x2 u16", lambda a, b: min(a[1] + b, 0xFFFF)
    ),
    InstructionCase(
        "v_add_u32 {d}, s20, {a} src0_sel:BYTE_1", "u32 u32", lambda a: a + 0x56, "s_mov_b32 s20, 0x12345678"
    ),
]


def make_constant_cases():
    for dtype in FLOATS:
        values_by_text = {
            str(signed_value): signed_value for size in (0.5, 1.0, 2.0, 4.0) for signed_value in (size, -size)
        }
        values_by_text |= {
            hex(INVERSE_TAU[dtype]): get_type(dtype).decode_value(INVERSE_TAU[dtype]),
            "3": get_type(dtype).decode_value(3),
            "3.25": 3.25,
        }
        for text, value in values_by_text.items():
            yield InstructionCase(
                f"v_ceil_{dtype} {{d}}, {text}", dtype, lambda value=value: -(-value // 1) or value * 0
            )
            if text != "3.25":
                yield InstructionCase(
                    f"v_mul_{dtype} {{d}}, {text}, {{a}}",
                    f"{dtype} {dtype}",
                    lambda a, value=value: multiply_exact(a, value),
                )
    for constant in (-16, 64, 65, 0x7FFF):
        yield InstructionCase(
            f"v_add_u16 {{d}}, {constant}, {{a}}", "u16 u16", lambda a, constant=constant: a + constant
        )
        yield InstructionCase(
            f"v_add_u32 {{d}}, {constant}, {{a}}", "u32 u32", lambda a, constant=constant: a + constant
        )
        yield InstructionCase(
            f"s_xor_b64 {{d}}, {constant}, {{a}}",
            "b64 b64",
            lambda a, n=constant: make_flag_result(a ^ n, (a ^ n) % 2**64),
        )
    yield InstructionCase("v_mov_b32 {d}, -4.0", "b32", lambda: 0xC0800000)
    yield InstructionCase("s_mov_b64 {d}, 1.0", "b64", lambda: 0x3FF << 52)
    yield InstructionCase("v_lshrrev_b64 {d}, {a}, -2", "b64 u32", lambda a: 2**64 - 2 >> a % 64)
    # A literal is extended as the operand's type is.
    yield InstructionCase("s_mov_b64 {d}, 0x80000001", "b64", lambda: 0x80000001)
    yield InstructionCase("v_cmp_lt_u64 vcc, 0x80000001, {a}", "b32 u64", lambda a: {"flag": a > 0x80000001})
    yield InstructionCase("v_cmp_lt_i64 vcc, 0x80000001, {a}", "b32 i64", lambda a: {"flag": a > -0x7FFFFFFF})
    yield InstructionCase(
        "v_add_f64 {d}, s[20:21], {a}", "f64 f64", lambda a: add_exact(a, 0.5), "s_mov_b64 s[20:21], 0.5"
    )
    yield InstructionCase("s_mov_b32 {d}, src_scc", "b32", lambda flag: flag)


def make_indexed_cases(index):
    def replace_elements(old, new, position=index):
        return [*old[:position], *new, *old[position + len(new) :]]

    on, off = f"s_mov_b32 s20, {index}\ns_set_gpr_idx_on s20, gpr_idx", "s_set_gpr_idx_off"
    vector_types = "b32x4 b32x4"
    yield InstructionCase(
        "v_mov_b32 {d0}, {a0}", vector_types, lambda a, d: replace_elements(d, [a[index]], 0), on + "(SRC0)", off
    )
    yield InstructionCase(
        "v_mov_b32 {d0}, {a0}", vector_types, lambda a, d: replace_elements(d, a[:1]), on + "(DST)", off
    )
    yield InstructionCase(
        "v_mov_b32 {d0}, {a0}", vector_types, lambda a, d: replace_elements(d, [a[index]]), on + "(SRC0,DST)", off
    )
    yield InstructionCase("v_mov_b32 {d0}, 7", vector_types, lambda d: replace_elements(d, [7]), on + "(SRC0,DST)", off)
    select = f"s_mov_b32 m0, {index}"
    yield InstructionCase(
        "s_movrels_b32 {d0}, {a0}", vector_types, lambda a, d: replace_elements(d, [a[index]], 0), select
    )
    yield InstructionCase("s_movreld_b32 {d0}, {a0}", vector_types, lambda a, d: replace_elements(d, a[:1]), select)
    if index % 2 == 0:
        yield InstructionCase("s_movrels_b64 {d}, s[36:37]", "b32x2 b32x4", lambda a: a[index : index + 2], select)
        yield InstructionCase("s_movreld_b64 s[32:33], {a}", "b32x4 b32x2", lambda a, d: replace_elements(d, a), select)


IN_M0 = {"before": "s_mov_b32 m0, {b}", "after": "s_set_gpr_idx_off\ns_mov_b32 {d}, m0"}
TABLES = {
    "signs": [
        *(case for dtype in FLOATS for case in make_neg_abs_cases(dtype)),
        InstructionCase(
            "v_cndmask_b32 {d}, -{a}, |{b}|, vcc", "b32 " * 3, lambda a, b, flag: b % 2**31 if flag else a ^ 2**31
        ),
        InstructionCase("v_cvt_f64_f32 {d}, -{a}", "f64 f32", lambda a: -a),
        InstructionCase("v_cvt_f32_f64 {d}, |{a}|", "f32 f64", lambda a: abs(a)),
    ],
    "op_sel": [
        case for selectors in ([1, 0, 0, 1], [0, 1, 0, 0], [0, 0, 1, 1]) for case in make_op_sel_cases(selectors)
    ],
    "sdwa": SDWA,
    "constants": [*make_constant_cases()],
    "indexed": [
        *(case for index in range(4) for case in make_indexed_cases(index)),
        InstructionCase(
            "s_set_gpr_idx_on {a}, gpr_idx(SRC0,DST)",
            "b32 " * 3,
            lambda a, b: b & 0xFFFF0F00 | 0x9000 | a % 256,
            **IN_M0,
        ),
        InstructionCase(
            "s_set_gpr_idx_on {a}, gpr_idx(SRC1,SRC2)",
            "b32 " * 3,
            lambda a, b: b & 0xFFFF0F00 | 0x6000 | a % 256,
            **IN_M0,
        ),
        InstructionCase("s_set_gpr_idx_idx {a}", "b32 " * 3, lambda a, b: b - b % 256 + a % 256, **IN_M0),
        InstructionCase(
            "s_set_gpr_idx_off ",
            "b32 b32",
            lambda a: a,
            "s_set_gpr_idx_on 1, gpr_idx(DST)",
            "v_mov_b32 v20, {a}\nv_readfirstlane_b32 {d}, v20",
        ),
    ],
    "mode changes": [
        InstructionCase(
            "v_add_f32",
            "f32 " * 3,
            lambda a, b: get_type("f32").round_value(
                add_exact(*map(get_type("f32").flush_denormal, (a, b))), FloatMode(UP, 0, 0)
            ),
            before="s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 6), 1",
            after="s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 6), 0x30",
        ),
        InstructionCase("v_add_f32", "f32 " * 3, lambda a, b: add_exact(a, b)),
    ],
}
OUTPUTS = {"outputs": [case for dtype in FLOATS for case in make_output_modifier_cases(dtype)]}
SUITES = [CrossTargetSuite(TABLES | OUTPUTS)]
test_other_targets_match_reference = SUITES[0].make_test()
test_modifiers_and_constants_match_reference = make_table_test(TABLES)
test_clamp_and_omod_respect_float_mode = make_table_test(
    OUTPUTS, [FloatMode(), FloatMode(0, 0, 0, 3, 0, 0), FloatMode(0, 0, 3, 1, 1, 0), FloatMode(0, 0, 0, 0, 0, 1)]
)
