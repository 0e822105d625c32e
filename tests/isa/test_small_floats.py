"""bf16 and the 8-bit floats. An 8-bit value is found by searching a list of all of them."""

import itertools
import math
from bisect import bisect_left
from fractions import Fraction
from functools import cache, reduce

from tests.isa.operands import (
    DOWN,
    INF,
    NAN,
    UP,
    FloatMode,
    add_exact,
    get_type,
    is_negative,
    multiply_exact,
    negate_float,
)
from tests.isa.rig import CrossTargetSuite, InstructionCase, make_table_test

F32, BF16 = get_type("f32"), get_type("bf16")
# The fraction width, the bias, and the values of the codes above the largest finite number.
OCP = {"fp8": (3, 7, (NAN,)), "bf8": (2, 15, (INF, NAN, NAN, NAN))}
FNUZ = {"fp8": (3, 8, ()), "bf8": (2, 16, ())}


@cache
def list_magnitudes(float_format):
    """Return the magnitudes of the codes 0 to 128, treating none as special."""
    steps, bias = 2 ** float_format[0], float_format[1]
    return [(code % steps / steps + (code >= steps)) * 2.0 ** (max(code // steps, 1) - bias) for code in range(129)]


def decode_float8(float_format, byte):
    special = float_format[2]
    if byte == 0x80 and not special:
        return NAN
    return math.copysign([*list_magnitudes(float_format)[: 128 - len(special)], *special][byte % 128], 0x7F - byte)


def encode_float8(float_format, value):
    special, magnitudes = float_format[2], list_magnitudes(float_format)
    above = min(max(bisect_left(magnitudes, abs(value)), 1), 128)
    middle = (magnitudes[above - 1] + magnitudes[above]) / 2
    code = above - 1 if abs(value) < middle or (abs(value) == middle and above % 2) else above
    if not special:
        return 0x80 if code == 128 or value != value else code and code + 0x80 * is_negative(value)
    # The manual does not specify a NaN's sign. The samples' quiet NaNs have both.
    return (0x7F if value != value else min(code, 128 - len(special))) + 0x80 * is_negative(value)


def encode_f32_bits(float_format, *dwords):
    return [
        encode_float8(float_format, math.copysign(F32.decode_value(element), 2**31 - 1 - element)) for element in dwords
    ]


def make_conversion_cases(name, float_format, format_byte, format_pair, results):
    for n in range(4):
        yield InstructionCase(
            f"v_cvt_f32_{name} {{d}}, {format_byte(n)}", "f32 u8x4", lambda a, n=n: decode_float8(float_format, a[n])
        )
    for n in range(2):
        yield InstructionCase(
            f"v_cvt_pk_f32_{name} {{d}}, {format_pair(n)}",
            "f32x2 u8x4",
            lambda a, n=n: [decode_float8(float_format, element) for element in a[2 * n : 2 * n + 2]],
        )
        text = f"v_cvt_pk_{name}_f32 " + results[n]
        yield InstructionCase(
            text.format(a="{a}", b="{b}", d="{d}"),
            "u8x2 b32 b32",
            lambda a, b: encode_f32_bits(float_format, a, b),
            half=n,
        )
    # Few bits, so that many are ties, from below the smallest denormal to beyond the largest number.
    before = "v_and_b32 v20, 0x87f80000, {a}\nv_or_b32 v20, 0x40000000, v20\nv_and_b32 v21, 0x87f80000, {b}\n"
    yield InstructionCase(
        f"v_cvt_pk_{name}_f32 " + results[0].format(a="v20", b="v21", d="{d}"),
        "u8x2 b32 b32",
        lambda a, b: encode_f32_bits(float_format, a & 0x87F80000 | 0x40000000, (b & 0x87F80000) + 0x36000000),
        before + "v_add_u32 v21, 0x36000000, v21",
        half=0,
    )


def make_gfx9_cases(formats):
    results = ("{d}, {a}, {b}", "{d}, {a}, {b} op_sel:[0,0,1]")
    syntax = ("{{a}} src0_sel:BYTE_{}".format, "{{a}} src0_sel:WORD_{}".format, results)
    return [
        case for name, float_format in formats.items() for case in make_conversion_cases(name, float_format, *syntax)
    ]


def make_gfx12_cases():
    syntax = ("{{a}} byte_sel:{}".format, ("{a}.l", "{a}.h").__getitem__, ("{d}.l, {a}, {b}", "{d}.h, {a}, {b}"))
    return [case for name, float_format in OCP.items() for case in make_conversion_cases(name, float_format, *syntax)]


def sum_in_f64(*terms):
    def add_f64(a, b):
        return get_type("f64").round_value(add_exact(a, b))

    return reduce(add_f64, (float(element) if isinstance(element, Fraction) else element for element in terms))


def make_float8_dot_case(first, second):
    def compute_expected(a, b, c):
        return sum_in_f64(
            c, *(decode_float8(OCP[first], x) * decode_float8(OCP[second], y) for x, y in zip(a, b, strict=True))
        )

    return InstructionCase(f"v_dot4_f32_{first}_{second}", "f32 u8x4 u8x4 f32", compute_expected)


def compute_bf16_dot(result, a, b, c):
    products = (multiply_exact(F32.flush_denormal(x), F32.flush_denormal(y)) for x, y in zip(a, b, strict=True))
    return F32.flush_denormal(result.round_value(sum_in_f64(*products, F32.flush_denormal(c))))


def compute_f16_dot(a, b, c):
    return get_type("f16").round_value(sum_in_f64(*map(multiply_exact, a, b, strict=False), c))


PAIRS = "bf16x2 bf16x2"
DOTS = [
    InstructionCase("v_dot2_f32_bf16", f"f32 {PAIRS} f32", lambda a, b, c: compute_bf16_dot(F32, a, b, c)),
    InstructionCase(
        "v_dot2_f32_bf16 {d}, {a}, 2.0, {b} neg_lo:[1,0,0]",
        "f32 bf16x2 f32",
        lambda a, b: compute_bf16_dot(F32, [negate_float(a[0]), a[1]], [2.0, 0.0], b),
    ),
]
GFX950 = {
    "ocp": make_gfx9_cases(OCP),
    "bf16": [
        InstructionCase("v_cvt_f32_bf16", "f32 bf16", lambda a: a),
        InstructionCase("v_cvt_f32_bf16 {d}, {a} src0_sel:WORD_1", "f32 bf16x2", lambda a: a[1]),
        InstructionCase("v_cvt_f32_bf16 {d}, -4.0", "f32", lambda: -4.0),
        InstructionCase("v_cvt_pk_bf16_f32", "bf16x2 f32 f32", lambda a, b: [a * 1, b * 1]),
        InstructionCase(
            "v_cvt_pk_f16_f32",
            "f16x2 f32 f32",
            lambda a, b: [get_type("f16").round_value(element * 1) for element in (a, b)],
        ),
        InstructionCase("v_dot2c_f32_bf16", f"f32 {PAIRS}", lambda a, b, d: compute_bf16_dot(F32, a, b, d)),
        *DOTS,
    ],
}
GFX11 = {
    "dots": [
        *DOTS,
        InstructionCase(
            "v_dot2_bf16_bf16 {d}.h, {a}, {b}, {c}.l",
            f"bf16 {PAIRS} bf16",
            lambda a, b, c: compute_bf16_dot(BF16, a, b, c),
            half=1,
        ),
        InstructionCase(
            "v_dot2_f16_f16 {d}.l, {a}, {b}, -{c}.h",
            "f16 " + "f16x2 " * 3,
            lambda a, b, c: compute_f16_dot(a, b, -c[1]),
        ),
    ]
}
DUAL = {
    "dual": [
        InstructionCase(
            "v_dual_dot2acc_f32_bf16 v4, v8, v12 :: v_dual_mov_b32 v21, v9",
            f"f32 {PAIRS}",
            lambda a, b, d: compute_bf16_dot(F32, a, b, d),
        )
    ]
}
GFX12 = {
    "ocp": make_gfx12_cases(),
    "dots": [make_float8_dot_case(*names) for names in itertools.product(OCP, repeat=2)],
}
FNUZ_TABLES = {"fnuz": make_gfx9_cases(FNUZ)}
SUITES = [
    CrossTargetSuite(FNUZ_TABLES, "gfx942", ["gfx942"]),
    CrossTargetSuite(GFX950, "gfx950", ["gfx950"]),
    CrossTargetSuite(GFX11 | DUAL, "gfx1100", ["gfx1100", "gfx1100-wave64", "gfx1201", "gfx1201-wave64"]),
    CrossTargetSuite(GFX12, "gfx1201", ["gfx1201", "gfx1201-wave64"]),
]
test_gfx942_fnuz_conversions_match_reference = make_table_test(FNUZ_TABLES, primary_target="gfx942")
test_gfx950_ocp_and_bf16_opcodes_match_reference = make_table_test(GFX950, primary_target="gfx950")
test_gfx11_dot_products_match_reference = make_table_test(GFX11 | DUAL, primary_target="gfx1100")
test_gfx12_float8_opcodes_match_reference = make_table_test(GFX12, primary_target="gfx1201")
test_packing_ignores_the_rounding_mode = make_table_test(
    {"all": [case for cases in GFX950.values() for case in cases if case.mnemonic.endswith("_f32")]},
    [FloatMode(UP, DOWN)],
    "gfx950",
)
test_gfx11_dot_products_match_on_other_targets, test_gfx12_float8_opcodes_match_on_other_targets = (
    suite.make_test() for suite in SUITES[2:]
)
