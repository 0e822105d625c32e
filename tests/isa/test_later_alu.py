"""The ALU instructions that gfx90a lacks, or that changed after it."""

import itertools

from tests.isa.operands import (
    DOWN,
    NAN,
    UP,
    FloatMode,
    add_exact,
    fma_exact,
    get_type,
    is_negative,
    multiply_exact,
    negate_float,
    select_extremum,
)
from tests.isa.rig import CrossTargetSuite, InstructionCase, make_flag_result, make_table_test
from tests.isa.test_compare import FLOAT_PREDICATES, INTEGER_PREDICATES, classify_float, compare_values
from tests.isa.test_convert import make_float_conversion, make_integer_converter, pack_toward_zero
from tests.isa.test_floating import (
    make_approximation_case,
    make_decomposition_cases,
    make_min_max_cases,
    multiply_legacy,
)
from tests.isa.test_integer import make_wrap_and_clamp_cases
from tests.isa.test_packed import compute_dot2, make_packed_case
from tests.isa.test_scalar_alu import EXEC_LOGIC, make_nonzero_result

DWORD_TYPES = "b32 " * 4


def select_ieee_extremum(choose, *values):
    """Return IEEE 754-2019's minimum or maximum of `values`; `choose` is `min` or `max`."""
    return (
        NAN if any(element != element for element in values) else choose(values, key=lambda x: (x, not is_negative(x)))
    )


def make_bitop3_case(table, bits):
    def compute_expected(a, b, c):
        entries = (4 * (a >> n & 1) + 2 * (b >> n & 1) + (c >> n & 1) for n in range(bits))
        return sum((table >> entry & 1) << n for n, entry in enumerate(entries))

    text = f"v_bitop3_b{bits} {{d}}, {{a}}, {{b}}, {{c}} bitop3:{table}"
    return InstructionCase(text, f"b{bits} " * 4, compute_expected, half=0 if bits == 16 else None)


def make_fma_literal_cases(prefix, dtype):
    k = get_type(dtype).encode_value(3.25)
    yield InstructionCase(
        f"{prefix}_fmamk_{dtype} {{d}}, {{a}}, {k}, {{b}}", f"{dtype} " * 3, lambda a, b: fma_exact(a, 3.25, b)
    )
    yield InstructionCase(
        f"{prefix}_fmaak_{dtype} {{d}}, {{a}}, {{b}}, {k}", f"{dtype} " * 3, lambda a, b: fma_exact(a, b, 3.25)
    )


def make_ashr_pk_case(dtype, half):
    return InstructionCase(
        f"v_ashr_pk_{dtype}_i32 {{d}}, {{a}}, {{b}}, {{c}} op_sel:[0,0,0,{half}]",
        f"{dtype}x2 i32 i32 u5",
        lambda a, b, c: [get_type(dtype).saturate_value(element // 2**c) for element in (a, b)],
        half=half,
    )


def make_ieee_min_max_cases(name, choose, other_name, other):
    for dtype in ("f16", "f32", "f64"):
        yield InstructionCase(f"v_{name}_{dtype}", f"{dtype} " * 3, lambda a, b: select_ieee_extremum(choose, a, b))
    for dtype in ("f16", "f32"):
        yield InstructionCase(f"s_{name}_{dtype}", f"{dtype} " * 3, lambda a, b: select_ieee_extremum(choose, a, b))
        yield InstructionCase(
            f"v_{name}3_{dtype}", f"{dtype} " * 4, lambda a, b, c: select_ieee_extremum(choose, a, b, c)
        )
        yield InstructionCase(
            f"v_{name}{other_name}_{dtype}",
            f"{dtype} " * 4,
            lambda a, b, c: select_ieee_extremum(other, select_ieee_extremum(choose, a, b), c),
        )
    yield make_packed_case(name, "f16", 2, lambda mode, a, b: select_ieee_extremum(choose, a, b), op_sel=[1, 0])


def make_chained_min_max_cases(name, first, second):
    for dtype in ("u32", "i32"):
        yield InstructionCase(f"v_{name}_{dtype}", f"{dtype} " * 4, lambda a, b, c: second(first(a, b), c))
    for dtype in ("f16", "f32"):
        yield InstructionCase(
            f"v_{name}_{dtype}",
            f"{dtype} " * 4,
            lambda a, b, c, mode: select_extremum(second, mode, select_extremum(first, mode, a, b), c),
        )


def make_mixed_sign_dot_cases(bits, signs):
    count = 32 // bits
    types = "i32 " + "".join(f"{'ui'[sign]}{bits}x{count} " for sign in signs) + "i32"
    name = f"v_dot{count}_i32_iu{bits}"
    for case in make_wrap_and_clamp_cases(name, types, lambda a, b, c: sum(map(int.__mul__, a, b, strict=False)) + c):
        yield case._replace(text=case.text.replace("{c}", f"{{c}} neg_lo:{[*signs, 0]}"))


def make_cmpx_cases(dtype):
    """From gfx10 on, `v_cmpx_*` does not write VCC."""
    for truth_table, name in enumerate(FLOAT_PREDICATES if dtype[0] == "f" else INTEGER_PREDICATES):
        if dtype not in ("u16", "i16") or name not in ("f", "t"):
            text = f"v_cmpx_{name}_{dtype} {{a}}, {{b}}"
            yield InstructionCase(
                text,
                f"b32 {dtype} {dtype}",
                lambda a, b, truth_table=truth_table: {"active": truth_table & compare_values(a, b)},
            )
    if dtype[0] == "f":
        yield InstructionCase(
            f"v_cmpx_class_{dtype} {{a}}, {{b}}",
            f"b32 {dtype} b32",
            lambda a, b: {"active": b >> classify_float(a, dtype) & 1},
        )


def make_wave32_exec_cases(name, combine):
    exec_setup = {"before": "s_mov_b32 exec_lo, {b}", "after": "s_mov_b32 {b}, exec_lo"}

    def compute_result(a, b):
        return make_nonzero_result(combine(a, b)) | {"b": combine(a, b)}

    yield InstructionCase(
        f"s_{name}_saveexec_b32 {{d}}, {{a}}", "b32 " * 3, lambda a, b: compute_result(a, b) | {"d": b}, **exec_setup
    )
    if name.startswith("andn"):
        yield InstructionCase(f"s_{name}_wrexec_b32 {{d}}, {{a}}", "b32 " * 3, compute_result, **exec_setup)


def make_true16_cases(x, y, half, encoding):
    d, a, b = (f"{{{role}}}.{'lh'[selector]}" for role, selector in zip("dab", (half, x, y), strict=True))
    yield InstructionCase(f"v_mov_b16{encoding} {d}, {a}", "b16 b16x2", lambda a: a[x], half=half)
    yield InstructionCase(f"v_not_b16{encoding} {d}, {a}", "b16 b16x2", lambda a: ~a[x], half=half)
    yield InstructionCase(
        f"v_sub_f16{encoding} {d}, {a}, {b}",
        "f16 f16x2 f16x2",
        lambda a, b: add_exact(a[x], negate_float(b[y])),
        half=half,
    )
    yield InstructionCase(
        f"v_fmac_f16{encoding} {d}, {a}, {b}",
        "f16x2 " * 3,
        lambda a, b, d: replace_half(d, fma_exact(a[x], b[y], d[half])),
    )
    yield InstructionCase(f"v_cvt_f16_f32{encoding} {d}, {{a}}", "f16 f32", lambda a: a * 1, half=half)
    yield InstructionCase(f"v_cvt_f32_f16{encoding} {{d}}, {a}", "f32 f16x2", lambda a: a[x] * 1)
    yield InstructionCase(f"v_cvt_i32_i16{encoding} {{d}}, {a}", "i32 i16x2", lambda a: a[x])
    yield InstructionCase(f"v_cvt_u32_u16{encoding} {{d}}, {a}", "u32 u16x2", lambda a: a[x])
    yield InstructionCase(
        f"v_cmp_lt_i16{encoding} vcc, {a}, {b}", "b32 i16x2 i16x2", lambda a, b: {"flag": a[x] < b[y]}
    )
    yield InstructionCase(
        f"v_ldexp_f16{encoding} {d}, 1.0, {b}", "f16 b32 i16x2", lambda b: 2.0 ** max(-99, min(99, b[y])), half=half
    )
    yield InstructionCase(f"v_lshlrev_b16 {d}, {a}, {b}", "b16 b16x2 b16x2", lambda a, b: b[y] << a[x] % 16, half=half)
    yield InstructionCase(f"v_and_b16 {d}, {a}, {b}", "b16 b16x2 b16x2", lambda a, b: a[x] & b[y], half=half)
    yield InstructionCase(f"v_or_b16 {d}, {a}, {b}", "b16 b16x2 b16x2", lambda a, b: a[x] | b[y], half=half)
    yield InstructionCase(f"v_xor_b16 {d}, {a}, {b}", "b16 b16x2 b16x2", lambda a, b: a[x] ^ b[y], half=half)
    yield InstructionCase(
        f"v_cndmask_b16 {d}, {a}, {b}, vcc", "b16 b16x2 b16x2", lambda a, b, flag: (a[x], b[y])[flag], half=half
    )
    yield InstructionCase(
        f"v_swap_b16 {d}, {a}",
        "b16x2 b16x2",
        lambda a, d: {"d": replace_half(d, a[x]), "a": replace_half(a, d[half], x)},
    )

    def replace_half(old, value, position=half):
        return [value if index == position else element for index, element in enumerate(old)]


def make_vopd_case(first, second):
    """Each half overwrites the register that the other reads."""
    (x, x_reference), (y, y_reference) = first, second
    text = f"v_dual_{x.format(d='v4', a='v5', b='v8')} :: v_dual_{y.format(d='v5', a='v4', b='v9')}"
    return InstructionCase(
        text,
        "f32x2 f32x2",
        lambda d, a, flag, mode: [x_reference(d[1], a[0], d[0], flag, mode), y_reference(d[0], a[1], d[1], flag, mode)],
    )


DUAL = {
    "add_f32 {d}, {a}, {b}": lambda a, b, d, flag, mode: add_exact(a, b),
    "sub_f32 {d}, {a}, {b}": lambda a, b, d, flag, mode: add_exact(a, negate_float(b)),
    "subrev_f32 {d}, {a}, {b}": lambda a, b, d, flag, mode: add_exact(b, negate_float(a)),
    "mul_f32 {d}, {a}, {b}": lambda a, b, d, flag, mode: multiply_exact(a, b),
    "mul_dx9_zero_f32 {d}, {a}, {b}": lambda a, b, d, flag, mode: multiply_legacy(a, b),
    "fmac_f32 {d}, {a}, {b}": lambda a, b, d, flag, mode: fma_exact(a, b, d),
    "fmaak_f32 {d}, {a}, {b}, 3.25": lambda a, b, d, flag, mode: fma_exact(a, b, 3.25),
    "min_f32 {d}, {a}, {b}": lambda a, b, d, flag, mode: select_extremum(min, mode, a, b),
    "fmamk_f32 {d}, {a}, 3.25, {b}": lambda a, b, d, flag, mode: fma_exact(a, 3.25, b),
    "max_f32 {d}, {a}, {b}": lambda a, b, d, flag, mode: select_extremum(max, mode, a, b),
    "mov_b32 {d}, {a}": lambda a, b, d, flag, mode: a,
    "cndmask_b32 {d}, {a}, {b}": lambda a, b, d, flag, mode: b if flag else a,
}
DUAL_INTEGERS = {"add_nc_u32": int.__add__, "lshlrev_b32": lambda a, b: b << a % 32, "and_b32": int.__and__}


def make_vopd_cases():
    choices = [*DUAL.items()]
    yield from map(make_vopd_case, choices, choices[1:] + choices[:1], strict=False)
    for name, compute_expected in DUAL_INTEGERS.items():
        text = f"v_dual_mov_b32 v4, v5 :: v_dual_{name} v5, v4, v9"
        yield InstructionCase(
            text, "b32x2 b32x2", lambda d, a, compute_expected=compute_expected: [d[1], compute_expected(d[0], a[1])]
        )
    yield InstructionCase(
        "v_dual_dot2acc_f32_f16 v4, v8, v12 :: v_dual_mov_b32 v21, v9",
        "f32 f16x2 f16x2",
        lambda a, b, d: compute_dot2(a, b, d),
    )


def convert_to_scalar(case, prefix="s_"):
    return case._replace(text=case.text.replace("v_", prefix, 1))


def make_scalar_float_cases(dtype):
    binary = f"{dtype} " * 3
    yield InstructionCase(f"s_add_{dtype}", binary, lambda a, b: add_exact(a, b))
    yield InstructionCase(f"s_sub_{dtype}", binary, lambda a, b: add_exact(a, negate_float(b)))
    yield InstructionCase(f"s_mul_{dtype}", binary, lambda a, b: multiply_exact(a, b))
    yield InstructionCase(f"s_fmac_{dtype}", binary, lambda a, b, d: fma_exact(a, b, d))
    yield InstructionCase(f"s_min_num_{dtype}", binary, lambda a, b, mode: select_extremum(min, mode, a, b))
    yield InstructionCase(f"s_max_num_{dtype}", binary, lambda a, b, mode: select_extremum(max, mode, a, b))
    yield from map(convert_to_scalar, [*make_decomposition_cases(dtype)][:4])


def make_scalar_comparison_case(dtype, truth_table):
    text = f"s_cmp_{FLOAT_PREDICATES[truth_table]}_{dtype} {{a}}, {{b}}"
    return InstructionCase(text, f"b32 {dtype} {dtype}", lambda a, b: {"flag": truth_table & compare_values(a, b)})


def fma_legacy(a, b, c):
    return add_exact(0.0, c) if a == 0 or b == 0 else fma_exact(a, b, c)


GFX950 = {
    "integers": [
        InstructionCase("v_mov_b64", "b64 b64", lambda a: a),
        InstructionCase(
            "v_lshl_add_u64 {d}, {a}, v20, {c}", "u64 u64 u2 u64", lambda a, b, c: a * 2**b + c, "v_and_b32 v20, 3, {b}"
        ),
        InstructionCase("v_lshl_add_u64 {d}, {a}, 4, {b}", "u64 u64 u64", lambda a, b: a * 16 + b),
        InstructionCase("v_prng_b32", "b32 b32", lambda a: 2 * a ^ (0x1_0000_00C5 if a >= 2**31 else 0)),
        *(make_bitop3_case(table, bits) for table in (0x1B, 0xCA, 0x74) for bits in (16, 32)),
        *(make_ashr_pk_case(dtype, half) for dtype in ("i8", "u8") for half in (0, 1)),
    ],
    "floats": [
        *make_fma_literal_cases("v", "f32"),
        InstructionCase("v_minimum3_f32", "f32 " * 4, lambda a, b, c: select_ieee_extremum(min, a, b, c)),
        InstructionCase("v_maximum3_f32", "f32 " * 4, lambda a, b, c: select_ieee_extremum(max, a, b, c)),
        make_packed_case(
            "minimum3", "f16", 3, lambda mode, *values: select_ieee_extremum(min, *values), op_sel=[0, 1, 0]
        ),
        make_packed_case(
            "maximum3", "f16", 3, lambda mode, *values: select_ieee_extremum(max, *values), neg_hi=[0, 0, 1]
        ),
    ],
}
GFX11 = {
    "integers": [
        InstructionCase("v_xor3_b32", DWORD_TYPES, lambda a, b, c: a ^ b ^ c),
        InstructionCase("s_pack_hl_b32_b16", "u16x2 " * 3, lambda a, b: [a[1], b[0]]),
        *(
            case
            for bits in (4, 8)
            for signs in itertools.product((0, 1), repeat=2)
            for case in make_mixed_sign_dot_cases(bits, signs)
        ),
        *(case for arguments in EXEC_LOGIC.items() for case in make_wave32_exec_cases(*arguments)),
        InstructionCase("v_mad_u64_u32 {d}, null, {a}, {b}, {c}", "u64 u32 u32 u64", lambda a, b, c: a * b + c),
        InstructionCase("v_mad_i64_i32 {d}, null, {a}, {b}, {c}", "i64 i32 i32 i64", lambda a, b, c: a * b + c),
        InstructionCase(
            "v_add_co_u32 {d}, vcc, 0x12345, {a}", "u32 u32", lambda a: make_flag_result(a + 0x12345, a + 0x12345 >> 32)
        ),
    ],
    "floats": [
        *make_fma_literal_cases("v", "f16"),
        *make_chained_min_max_cases("minmax", min, max),
        *make_chained_min_max_cases("maxmin", max, min),
        InstructionCase("v_fmac_f16", "f16 " * 3, lambda a, b, d: fma_exact(a, b, d)),
        InstructionCase("v_fma_dx9_zero_f32", "f32 " * 4, fma_legacy),
        InstructionCase("v_fmac_dx9_zero_f32", "f32 " * 3, lambda a, b, d: fma_legacy(a, b, d)),
        InstructionCase(
            "v_cvt_pk_i16_f32", "i16x2 f32 f32", lambda a, b: [*map(make_integer_converter("i16"), (a, b))]
        ),
        InstructionCase(
            "v_cvt_pk_u16_f32", "u16x2 f32 f32", lambda a, b: [*map(make_integer_converter("u16"), (a, b))]
        ),
    ],
    "dual": [*make_vopd_cases()],
}
CMPX = {"all": [case for letter in "uif" for bits in (16, 32, 64) for case in make_cmpx_cases(f"{letter}{bits}")]}
TRUE16 = {
    "all": [
        case
        for arguments in ((1, 0, 0, "_e32"), (0, 1, 1, "_e32"), (1, 1, 0, "_e64"), (0, 0, 1, "_e64"))
        for case in make_true16_cases(*arguments)
    ]
}
SCALAR_ROUNDING = {
    "scalar floats": [
        *(case for dtype in ("f16", "f32") for case in make_scalar_float_cases(dtype)),
        *make_fma_literal_cases("s", "f32"),
        *(
            convert_to_scalar(make_float_conversion(*arguments))
            for arguments in (("f16", "f32"), ("f32", "f16"), ("f32", "i32"), ("f32", "u32"))
        ),
    ]
}
GFX12 = {
    "scalars": [
        InstructionCase("s_add_nc_u64", "u64 " * 3, lambda a, b: a + b),
        InstructionCase("s_sub_nc_u64", "u64 " * 3, lambda a, b: a - b),
        InstructionCase("s_mul_u64", "u64 " * 3, lambda a, b: a * b),
        InstructionCase("s_cvt_hi_f32_f16", "f32 f16x2", lambda a: a[1] * 1),
        InstructionCase("s_cvt_pk_rtz_f16_f32", "f16x2 f32 f32", pack_toward_zero),
        *(
            InstructionCase(f"s_cvt_{dtype}_f32", f"{dtype} f32", make_integer_converter(dtype))
            for dtype in ("i32", "u32")
        ),
        InstructionCase("s_add_f32", "f32 " * 3, lambda a, b: add_exact(a, b), before="s_mov_b64 exec, 0"),
        *(make_scalar_comparison_case(dtype, truth_table) for dtype in ("f16", "f32") for truth_table in range(1, 15)),
        *(
            make_approximation_case(f"v_s_{name}_{dtype}", name, dtype)
            for name in ("exp", "log", "rcp", "rsq", "sqrt")
            for dtype in ("f16", "f32")
        ),
    ],
    "extremes": [
        *make_ieee_min_max_cases("minimum", min, "maximum", max),
        *make_ieee_min_max_cases("maximum", max, "minimum", min),
        *(case for dtype in ("f16", "f32", "f64") for case in make_min_max_cases(dtype)),
    ],
}
RDNA = ["gfx1100", "gfx1100-wave64", "gfx1201", "gfx1201-wave64"]
SUITES = [
    CrossTargetSuite(GFX950, "gfx950", ["gfx942", "gfx950", *RDNA]),
    CrossTargetSuite(GFX11, "gfx1100", RDNA),
    CrossTargetSuite(TRUE16, "gfx1100", RDNA),
    CrossTargetSuite(GFX12 | SCALAR_ROUNDING, "gfx1201", RDNA[2:]),
    CrossTargetSuite(CMPX, None, RDNA),
]
test_gfx950_opcodes_match_reference = make_table_test(GFX950, primary_target="gfx950")
test_gfx11_opcodes_match_reference = make_table_test(GFX11, primary_target="gfx1100")
test_true16_operands_select_register_halves = make_table_test(TRUE16, primary_target="gfx1100")
test_gfx12_opcodes_match_reference = make_table_test(GFX12, primary_target="gfx1201")
test_scalar_floats_round_correctly = make_table_test(
    SCALAR_ROUNDING, [FloatMode(), FloatMode(UP, DOWN, 0, 3)], "gfx1201"
)
(
    test_gfx950_opcodes_match_on_other_targets,
    test_gfx11_opcodes_match_on_other_targets,
    test_true16_operands_match_on_other_targets,
    test_gfx12_opcodes_match_on_other_targets,
    test_cmpx_writes_only_exec,
) = (suite.make_test() for suite in SUITES)
