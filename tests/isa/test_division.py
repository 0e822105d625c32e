"""The steps of division and of range reduction, one at a time. `test_sequences` runs them together."""

import math
from fractions import Fraction
from functools import cache

from tests.isa.operands import DOWN, INF, NAN, TO_ZERO, UP, FloatMode, fma_exact, get_type, is_negative
from tests.isa.rig import CrossTargetSuite, InstructionCase, make_table_test

SCALE_FACTOR = {"f32": Fraction(2**64), "f64": Fraction(2**128)}
HUGE_QUOTIENT = {"f32": 96, "f64": 768}
TINY_NUMERATOR = {"f32": 23, "f64": 53}


def multiply_by_factor(value, factor):
    return Fraction(value) * factor if isinstance(value, Fraction) or (value and math.isfinite(value)) else value * 1


def compute_div_scale(dtype, value, denominator, numerator):
    """Return the result of `v_div_scale`. A huge denominator is scaled down; the manual's scaling up would overflow."""
    float_type = get_type(dtype)
    up, down = multiply_by_factor(value, SCALE_FACTOR[dtype]), multiply_by_factor(value, 1 / SCALE_FACTOR[dtype])

    def is_tiny(dividend):
        finite = math.isfinite(dividend) and math.isfinite(denominator)
        return (
            finite
            and float_type.flush_denormal(float_type.round_value(Fraction(dividend) / Fraction(denominator))) == 0
        )

    if numerator == 0 or denominator == 0:
        return {"d": NAN, "flag": False}
    if float_type.get_exponent(numerator) - float_type.get_exponent(denominator) >= HUGE_QUOTIENT[dtype]:
        return {"d": up if value == denominator else value, "flag": True}
    if float_type.flush_denormal(denominator) == 0:
        return {"d": up, "flag": False}
    if is_tiny(1.0):
        return {"d": down if value == denominator or not is_tiny(numerator) else value, "flag": is_tiny(numerator)}
    if is_tiny(numerator):
        return {"d": up if value == numerator else value, "flag": True}
    return {"d": up if float_type.get_exponent(numerator) <= TINY_NUMERATOR[dtype] else value, "flag": False}


def make_fixup_reference(dtype):
    float_type = get_type(dtype)

    def compute_expected(a, b, c):
        sign = -1.0 if is_negative(b) != is_negative(c) else 1.0
        if b != b or c != c or b == c == 0 or abs(b) == abs(c) == INF:
            return NAN
        if b == 0 or abs(c) == INF:
            return sign * INF
        if (
            abs(b) == INF
            or c == 0
            or float_type.get_exponent(c) - float_type.get_exponent(b) < {"f16": -99, "f32": -150, "f64": -1075}[dtype]
        ):
            return sign * 0.0
        if a != a:
            return a if dtype == "f16" else sign * INF
        return sign * abs(a)

    return compute_expected


def make_division_cases(dtype):
    def compute_div_fmas(a, b, c, flag):
        factor = (
            1
            if not flag
            else SCALE_FACTOR[dtype]
            if get_type(dtype).get_exponent(c) > get_type(dtype).bias
            else 1 / SCALE_FACTOR[dtype]
        )
        return multiply_by_factor(fma_exact(a, b, c), factor)

    text = f"v_div_scale_{dtype} {{d}}, vcc, "
    yield InstructionCase(text + "{a}, {a}, {b}", f"{dtype} " * 3, lambda a, b: compute_div_scale(dtype, a, a, b))
    yield InstructionCase(text + "{b}, {a}, {b}", f"{dtype} " * 3, lambda a, b: compute_div_scale(dtype, b, a, b))
    yield InstructionCase(f"v_div_fixup_{dtype}", f"{dtype} " * 4, make_fixup_reference(dtype))
    yield InstructionCase(
        f"v_div_fixup_{dtype} {{d}}, {{c}}, {{a}}, {{b}}",
        f"{dtype} " * 4,
        lambda a, b, c: make_fixup_reference(dtype)(c, a, b),
    )
    yield InstructionCase(f"v_div_fmas_{dtype}", f"{dtype} " * 4, compute_div_fmas, flushes_inputs=False)
    yield InstructionCase(
        f"v_div_fixup_{dtype} {{d}}, {{a}}, -2.0, 4.0",
        f"{dtype} " * 2,
        lambda a: make_fixup_reference(dtype)(a, -2.0, 4.0),
    )
    yield InstructionCase(
        f"v_div_fmas_{dtype}",
        f"{dtype} " * 4,
        lambda a, b, c: {"d": compute_div_fmas(a, b, c, False), "flag": False},
        "v_cmp_ne_u32 vcc, v0, v0",
        flushes_inputs=False,
    )
    # An odd a is halfway between two denormals once it is scaled down, and b is too small to affect the unscaled sum.
    tie = {"f32": -150 + 64, "f64": -1075 + 128}[dtype]
    x, y = ("v20", "v22") if dtype == "f32" else ("v[20:21]", "v[22:23]")
    before = "".join(
        f"v_bfe_i32 v24, {{{role}}}, 0, 4\nv_mov_b32 v25, {power}\n"
        f"v_cvt_{dtype}_i32 {register}, v24\nv_ldexp_{dtype} {register}, {register}, v25\n"
        for role, register, power in (("a", y, tie), ("b", x, tie - get_type(dtype).bits))
    )
    yield InstructionCase(
        f"v_div_fmas_{dtype} {{d}}, {x}, 1.0, {y}",
        f"{dtype} i4 i4",
        lambda a, b, flag: compute_div_fmas(b * 2.0 ** (tie - get_type(dtype).bits), 1.0, a * 2.0**tie, flag),
        before,
    )


def make_threshold_cases(dtype):
    """Yield cases whose denominator and numerator are powers of two near the threshold of a scaling rule."""
    float_type = get_type(dtype)
    x, y = ("v20", "v22") if dtype == "f32" else ("v[20:21]", "v[22:23]")
    huge, min_exponent = HUGE_QUOTIENT[dtype], 1 - float_type.bias
    centres = [
        (0, huge),
        (0, TINY_NUMERATOR[dtype] - float_type.bias),
        (min_exponent, -50),
        (float_type.bias - 3, 0),
        (float_type.bias - 3, 50),
    ]
    centres += [(60, 60 + min_exponent), (60, 60 + min_exponent - float_type.fraction), (-huge // 2, huge // 2)]
    # If no lane is near a threshold, the simulator takes a fast path.
    centres += [
        (0, 0),
        (-float_type.bias // 4 + 6, float_type.bias // 4 - 5),
        (-float_type.bias // 4, float_type.bias // 4),
    ]
    for centre in centres:
        before = "".join(
            f"v_bfe_i32 v24, {{{role}}}, 0, 3\nv_add_u32 v24, {power}, v24\nv_ldexp_{dtype} {register}, 1.0, v24\n"
            for role, register, power in zip("ab", (x, y), centre, strict=True)
        )

        def bind_powers(compute_expected, centre=centre):
            return lambda a, b: compute_expected(2.0 ** (centre[0] + a), 2.0 ** (centre[1] + b))

        for text, compute_expected in {
            f"v_div_scale_{dtype} {{d}}, vcc, {x}, {x}, {y}": lambda denominator, numerator: compute_div_scale(
                dtype, denominator, denominator, numerator
            ),
            f"v_div_scale_{dtype} {{d}}, vcc, {y}, {x}, {y}": lambda denominator, numerator: compute_div_scale(
                dtype, numerator, denominator, numerator
            ),
            f"v_div_fixup_{dtype} {{d}}, 2.0, {x}, {y}": lambda denominator, numerator: make_fixup_reference(dtype)(
                2.0, denominator, numerator
            ),
            f"v_div_fixup_{dtype} {{d}}, -2.0, -{x}, {y}": lambda denominator, numerator: make_fixup_reference(dtype)(
                -2.0, -denominator, numerator
            ),
            f"v_div_fixup_{dtype} {{d}}, -2.0, -{x}, -{y}": lambda denominator, numerator: make_fixup_reference(dtype)(
                -2.0, -denominator, -numerator
            ),
        }.items():
            yield InstructionCase(text, f"{dtype} i3 i3", bind_powers(compute_expected), before)


@cache
def compute_two_over_pi():
    """Return the first 1,201 bits of 2/pi, computed by the Gauss-Legendre iteration."""
    one = 1 << 1400
    a, b, t = one, math.isqrt(one * one // 2), one // 4
    for step in range(11):
        a, b, t = (a + b) // 2, math.isqrt(a * b), t - 2**step * ((a - b) // 2) ** 2 // one
    return (8 * t * one << 1201) // (a + b) ** 2


def compute_trig_segment(a, b):
    exponent = get_type("f64").get_exponent(a)
    shift = b % 32 * 53 + max(exponent - 1077, 0)
    window = (compute_two_over_pi() << shift + 53 >> 1201) % 2**53
    return window * Fraction(2) ** (128 * (exponent >= 1968) - 53 - shift)


def make_trig_preop_case(exponent):
    """The formula of `v_trig_preop_f64` changes at two exponents."""
    before = f"v_mov_b32 v20, 0\nv_mov_b32 v21, {exponent << 20}"
    return InstructionCase(
        "v_trig_preop_f64 {d}, v[20:21], {a}",
        "f64 u32",
        lambda a: compute_trig_segment(2.0 ** (exponent - 1023), a),
        before,
    )


TABLES = {
    "f32": [*make_division_cases("f32"), *make_threshold_cases("f32")],
    "f64": [*make_division_cases("f64"), *make_threshold_cases("f64")],
    "f16": [
        InstructionCase("v_div_fixup_f16", "f16 " * 4, make_fixup_reference("f16"), half=0),
        InstructionCase("v_div_fixup_legacy_f16", "f16 " * 4, make_fixup_reference("f16")),
    ],
    "range reduction": [
        InstructionCase("v_trig_preop_f64", "f64 f64 u32", compute_trig_segment),
        *map(make_trig_preop_case, (1077, 1078, 1967, 1968)),
    ],
}
SUITES = [CrossTargetSuite(TABLES)]
test_other_targets_match_reference = SUITES[0].make_test()
test_division_steps_match_reference = make_table_test(TABLES)
test_fmas_rounds_once_and_never_flushes_its_inputs = make_table_test(
    {dtype: [case for case in TABLES[dtype] if "fmas" in case.mnemonic] for dtype in SCALE_FACTOR},
    [FloatMode(0, 0, 0, 0), FloatMode(UP, DOWN), FloatMode(TO_ZERO, UP)],
)
