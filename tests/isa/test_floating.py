"""Floating-point arithmetic, against exact fractions that are rounded once."""

import math
from fractions import Fraction

import numpy as np

from tests.isa.operands import (
    DOWN,
    MODES,
    NAN,
    FloatMode,
    add_exact,
    fma_exact,
    get_type,
    multiply_exact,
    negate_float,
    select_extremum,
)
from tests.isa.rig import CrossTargetSuite, InstructionCase, make_table_test

FLOATS = ("f16", "f32", "f64")


def make_mad_reference(dtype, multiply=multiply_exact):
    """`v_mad` rounds the product, and flushes every denormal."""
    float_type = get_type(dtype)

    def compute_expected(a, b, c, mode):
        part = float_type.flush_denormal(
            float_type.round_value(multiply(float_type.flush_denormal(a), float_type.flush_denormal(b)), mode)
        )
        return float_type.flush_denormal(float_type.round_value(add_exact(part, float_type.flush_denormal(c)), mode))

    return compute_expected


def multiply_legacy(a, b):
    return 0.0 if a == 0 or b == 0 else multiply_exact(a, b)


def compute_ldexp(a, b):
    return a if a == 0 else a + 0.0 if not math.isfinite(a) else Fraction(a) * Fraction(2) ** max(-2200, min(2200, b))


def make_rounding_cases(dtype):
    binary, ternary, half = f"{dtype} " * 3, f"{dtype} " * 4, 0 if dtype == "f16" else None
    yield InstructionCase(f"v_add_{dtype}", binary, lambda a, b: add_exact(a, b))
    yield InstructionCase(f"v_mul_{dtype}", binary, lambda a, b: multiply_exact(a, b))
    yield InstructionCase(f"v_fma_{dtype}", ternary, fma_exact, half=half)
    yield InstructionCase(f"v_ldexp_{dtype}", f"{dtype} {dtype} {'i16' if dtype == 'f16' else 'i32'}", compute_ldexp)
    narrow = {"f16": "i6", "f32": "i9", "f64": "i12"}[dtype]
    extend = f"v_bfe_i32 v20, {{b}}, 0, {get_type(narrow).bits}"
    yield InstructionCase(f"v_ldexp_{dtype} {{d}}, {{a}}, v20", f"{dtype} {dtype} {narrow}", compute_ldexp, extend)
    if dtype != "f16":
        yield InstructionCase(f"v_fmac_{dtype}", binary, lambda a, b, d: fma_exact(a, b, d))
    if dtype != "f64":
        mad, k = make_mad_reference(dtype), get_type(dtype).encode_value(3.25)
        yield InstructionCase(f"v_sub_{dtype}", binary, lambda a, b: add_exact(a, negate_float(b)))
        yield InstructionCase(f"v_subrev_{dtype}", binary, lambda a, b: add_exact(b, negate_float(a)))
        yield InstructionCase(f"v_mad_{dtype}", ternary, mad, half=half)
        yield InstructionCase(f"v_mac_{dtype}", binary, lambda a, b, d, mode: mad(a, b, d, mode), half=half)
        yield InstructionCase(
            f"v_madmk_{dtype} {{d}}, {{a}}, {k}, {{b}}", binary, lambda a, b, mode: mad(a, 3.25, b, mode), half=half
        )
        yield InstructionCase(
            f"v_madak_{dtype} {{d}}, {{a}}, {{b}}, {k}", binary, lambda a, b, mode: mad(a, b, 3.25, mode), half=half
        )
        yield InstructionCase(
            f"v_mad_legacy_{dtype}", ternary, mad if dtype == "f16" else make_mad_reference(dtype, multiply_legacy)
        )
    if dtype == "f16":
        yield InstructionCase("v_fma_legacy_f16", ternary, fma_exact)
        # Many of these products lie halfway between two values, and the addend is too small to change an f32 sum.
        for text, addend in (("1", 1), ("neg(1)", 0x8001)):
            yield InstructionCase(
                f"v_fma_legacy_f16 {{d}}, {{a}}, s20, {text}",
                "f16 f16",
                lambda a, mode, addend=addend: fma_exact(a, 1.5, get_type(dtype).decode_value(addend, mode)),
                before="s_mov_b32 s20, 0x3e00",
            )
    if dtype == "f32":
        yield InstructionCase("v_mul_legacy_f32", binary, multiply_legacy)


def make_min_max_cases(dtype):
    def make_ternary_reference(choose):
        return lambda a, b, c, mode: select_extremum(choose, mode, select_extremum(choose, mode, a, b), c)

    def compute_median(a, b, c, mode):
        if a != a or b != b or c != c:
            return make_ternary_reference(min)(a, b, c, mode)
        return sorted((a, b, c), key=lambda operand: (operand, math.copysign(1, operand)))[1]

    yield InstructionCase(f"v_min_{dtype}", f"{dtype} " * 3, lambda a, b, mode: select_extremum(min, mode, a, b))
    yield InstructionCase(f"v_max_{dtype}", f"{dtype} " * 3, lambda a, b, mode: select_extremum(max, mode, a, b))
    if dtype != "f64":
        for name, compute_expected in (
            ("min3", make_ternary_reference(min)),
            ("max3", make_ternary_reference(max)),
            ("med3", compute_median),
        ):
            yield InstructionCase(f"v_{name}_{dtype}", f"{dtype} " * 4, compute_expected)


def make_decomposition_cases(dtype):
    def make_integral_reference(to_integer):
        return lambda a: math.copysign(to_integer(a), a) if math.isfinite(a) else a + 0.0

    below_one = get_type(dtype).decode_value(get_type(dtype).encode_value(1.0) - 1)
    for name, to_integer in {"trunc": math.trunc, "floor": math.floor, "ceil": math.ceil, "rndne": round}.items():
        yield InstructionCase(f"v_{name}_{dtype}", f"{dtype} {dtype}", make_integral_reference(to_integer))
    yield InstructionCase(
        f"v_fract_{dtype}", f"{dtype} {dtype}", lambda a: min(Fraction(a) % 1, below_one) if math.isfinite(a) else NAN
    )
    yield InstructionCase(
        f"v_frexp_mant_{dtype}", f"{dtype} {dtype}", lambda a: math.frexp(a)[0] if math.isfinite(a) else a
    )
    integer = "i16" if dtype == "f16" else "i32"
    yield InstructionCase(f"v_frexp_exp_{integer}_{dtype}", f"{integer} {dtype}", lambda a: math.frexp(a)[1])


def make_trig_reference(function, zeros):
    """Return a reference that applies `function` to an angle in revolutions, in extended precision."""

    def compute_expected(revolutions):
        if not math.isfinite(revolutions):
            return NAN
        reduced = math.remainder(revolutions, 1)
        return (
            0.0
            if revolutions and abs(reduced) in zeros
            else function(np.longdouble(reduced) * 8 * np.arctan(np.longdouble(1)))
        )

    return compute_expected


APPROXIMATED_FUNCTIONS = {
    "rcp": np.reciprocal,
    "sqrt": np.sqrt,
    "rsq": lambda x: 1 / np.sqrt(x),
    "exp": np.exp2,
    "log": np.log2,
    "sin": make_trig_reference(np.sin, (0, 0.5)),
    "cos": make_trig_reference(np.cos, (0.25,)),
}


def make_approximation_case(mnemonic, name, dtype):
    """The manual specifies that the f32 opcodes flush denormals, except sine and cosine."""
    flush = get_type(dtype).flush_denormal if dtype == "f32" and name not in ("sin", "cos") else float

    def compute_expected(a):
        with np.errstate(all="ignore"):
            return flush(get_type(dtype).round_value(float(APPROXIMATED_FUNCTIONS[name](np.float64(flush(a))))))

    return InstructionCase(mnemonic, f"{dtype} {dtype}", compute_expected)


ROUNDING = {dtype: [*make_rounding_cases(dtype)] for dtype in FLOATS}
MIN_MAX = {"all": [case for dtype in FLOATS for case in make_min_max_cases(dtype)]}
DECOMPOSITIONS = {"parts": [case for dtype in FLOATS for case in make_decomposition_cases(dtype)]}
APPROXIMATIONS = {
    "bounded": [
        make_approximation_case("v_rcp_iflag_f32", "rcp", "f32"),
        *(
            make_approximation_case(f"v_{name}_{dtype}", name, dtype)
            for name in APPROXIMATED_FUNCTIONS
            for dtype in ("f16", "f32")
        ),
        *(make_approximation_case(f"v_{name}_f64", name, "f64") for name in ("rcp", "sqrt", "rsq")),
    ]
}
FLUSHING = FloatMode(float_denorm_mode_32=0, float_denorm_mode_16_64=0)
SUITES = [CrossTargetSuite(ROUNDING | MIN_MAX | DECOMPOSITIONS | APPROXIMATIONS)]
test_other_targets_match_reference = SUITES[0].make_test()
test_arithmetic_rounds_correctly_in_every_mode = make_table_test(ROUNDING, MODES)
test_min_max_and_median_match_reference = make_table_test(MIN_MAX, [FloatMode(), FloatMode(ieee_mode=0), FLUSHING])
test_integral_and_frexp_opcodes_match_reference = make_table_test(
    DECOMPOSITIONS, [FloatMode(), FLUSHING, FloatMode(DOWN, DOWN)]
)
test_transcendental_opcodes_match_reference = make_table_test(APPROXIMATIONS, [FloatMode(), FLUSHING])
