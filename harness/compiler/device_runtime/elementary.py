"""
The elementary functions in double precision, from their Taylor series.

Where a rounding error would be magnified, a value is a `Pair` in double-double form: a high and a low part.
"""

from collections.abc import Iterable
from decimal import Context, Decimal
from fractions import Fraction
from math import factorial, inf, nan, pi, prod, sqrt

from harness.compiler.device_runtime.expression import Formula, FormulaOperand

type Pair = tuple[Formula, Formula]


def _split_into_doubles(exact: Fraction | Decimal, count: int = 2) -> tuple[float, ...]:
    nearest_double = float(exact)
    return (
        (nearest_double, *_split_into_doubles(Fraction(exact) - Fraction(nearest_double), count - 1)) if count else ()
    )


def _compute_arccotangent(x: int) -> Fraction:
    return sum((Fraction((-1) ** n, (2 * n + 1) * x ** (2 * n + 1)) for n in range(40)), Fraction())


_DECIMAL_CONTEXT = Context(prec=50)
_EXACT_LN2, _EXACT_LN10 = Fraction(_DECIMAL_CONTEXT.ln(2)), Fraction(_DECIMAL_CONTEXT.ln(10))
_LN2, _LN10, _LOG2_E, _LOG10_E = map(_split_into_doubles, (_EXACT_LN2, _EXACT_LN10, 1 / _EXACT_LN2, 1 / _EXACT_LN10))
_THIRD = _split_into_doubles(Fraction(1, 3))
_HALF_PI = _split_into_doubles(8 * _compute_arccotangent(5) - 2 * _compute_arccotangent(239), 3)  # Machin's formula.
_MAX_ANGLE = 2.0**45
_OVERFLOW_EXPONENT = 1100.0
"""Even 2 to this power overflows."""


def fma(a: Formula, b: FormulaOperand, c: FormulaOperand) -> Formula:
    return a.emit_call("llvm.fma", b, c)


def copysign(magnitude: FormulaOperand, sign: Formula) -> Formula:
    return sign.to_formula(magnitude).emit_call("llvm.copysign", sign)


def is_infinite(x: Formula) -> Formula:
    return abs(x).equals(inf)


def ldexp(x: Formula, exponent: Formula) -> Formula:
    return x.emit_call("llvm.ldexp", exponent.emit_call("llvm.fptosi.sat", result_type="i32"))


def frexp(x: Formula) -> Pair:
    parts = x.emit_call("llvm.frexp", result_type="{ double, i32 }")
    return parts.extract_field(0, "double"), parts.extract_field(1, "i32").emit_cast("sitofp", "double")


def _is_integer(x: Formula) -> Formula:
    return x.emit_call("llvm.trunc").equals(x)


def _sum_series(x: Formula, coefficients: Iterable[float]) -> Formula:
    *lower_terms, leading_term = coefficients
    total = x.to_formula(leading_term)
    for coefficient in reversed(lower_terms):
        total = fma(total, x, coefficient)
    return total


def _compute_two_sum(a: Formula, b: FormulaOperand) -> Pair:
    total = a + b
    b_virtual = total - a
    return total, (a - (total - b_virtual)) + (b - b_virtual)


def _add_pairs(a: Pair, b: Pair) -> Pair:
    high, low = _compute_two_sum(a[0], b[0])
    return _compute_two_sum(high, low + a[1] + b[1])


def _multiply_pairs(a: Pair, b: tuple[FormulaOperand, ...]) -> Pair:
    high = a[0] * b[0]
    return high, fma(a[0], b[0], -high) + (a[0] * b[1] + a[1] * b[0])


def _to_pair(x: Formula) -> Pair:
    return x, x.to_formula(0)


def _reduce_exponent(exponent: Pair) -> Pair:
    """Returns k and e^r - 1, where `exponent` is k ln 2 + r."""
    is_huge = abs(exponent[0]) > _OVERFLOW_EXPONENT
    high, low = is_huge.select(copysign(_OVERFLOW_EXPONENT, exponent[0]), exponent[0]), is_huge.select(0, exponent[1])
    k = (high * _LOG2_E[0]).emit_call("llvm.rint")
    r = fma(k, -_LN2[0], high) + fma(k, -_LN2[1], low)
    return k, fma(r * r, _sum_series(r, (1 / factorial(n) for n in range(2, 15))), r)


def _compute_exp(exponent: Pair, binary_exponent: float = 0) -> Formula:
    k, expm1_value = _reduce_exponent(exponent)
    return ldexp(expm1_value + 1, k + binary_exponent)


def exp(x: Formula) -> Formula:
    return _compute_exp(_to_pair(x))


def exp2(x: Formula) -> Formula:
    return _compute_exp(_multiply_pairs(_to_pair(x), _LN2))


def exp10(x: Formula) -> Formula:
    return _compute_exp(_multiply_pairs(_to_pair(x), _LN10))


def expm1(x: Formula) -> Formula:
    k, expm1_value = _reduce_exponent(_to_pair(x))
    scale = ldexp(x.to_formula(1), k)
    return copysign((k > 60).select(ldexp(expm1_value + 1, k), fma(scale, expm1_value, scale - 1)), x)


def _compute_log(x: Formula) -> Pair:
    """Returns ln x for a positive, finite x = m 2^k, using ln m = 2 atanh s."""
    fraction, exponent = frexp(x)
    is_small = fraction < sqrt(0.5)
    m, k = is_small.select(fraction * 2, fraction), is_small.select(exponent - 1, exponent)
    numerator, denominator = m - 1, _compute_two_sum(m, 1)
    quotient = numerator / denominator[0]
    s = quotient, (fma(-quotient, denominator[0], numerator) - quotient * denominator[1]) / denominator[0]
    square = _multiply_pairs(s, s)
    higher_terms = square[0] * _sum_series(square[0], (1 / n for n in range(5, 29, 2)))
    one_third = x.to_formula(_THIRD[0]), x.to_formula(_THIRD[1])
    tail = _multiply_pairs(_multiply_pairs(square, s), _add_pairs(_to_pair(higher_terms), one_third))
    half = _add_pairs(s, tail)
    return _add_pairs(_multiply_pairs(_to_pair(k), _LN2), (half[0] * 2, half[1] * 2))


def _finalize_log(x: Formula, logarithm: Pair) -> Formula:
    return (x > 0).select(x.equals(inf).select(inf, logarithm[0] + logarithm[1]), x.equals(0).select(-inf, nan))


def log(x: Formula) -> Formula:
    return _finalize_log(x, _compute_log(x))


def log2(x: Formula) -> Formula:
    return _finalize_log(x, _multiply_pairs(_compute_log(x), _LOG2_E))


def log10(x: Formula) -> Formula:
    return _finalize_log(x, _multiply_pairs(_compute_log(x), _LOG10_E))


def log1p(x: Formula) -> Formula:
    high, low = _compute_two_sum(x, 1)
    return x.equals(0).select(x, _finalize_log(high, _add_pairs(_compute_log(high), _to_pair(low / high))))


def _compute_pow(base: Formula, exponent: tuple[FormulaOperand, ...]) -> Formula:
    return _compute_exp(_multiply_pairs(_compute_log(base), exponent))


def pow(x: Formula, y: Formula) -> Formula:
    base = abs(x)
    is_limit = base.equals(0) | is_infinite(x) | is_infinite(y)
    has_overflow = ((base > 1) & (y > 0)) | ((base < 1) & (y < 0))
    magnitude = base.equals(1).select(1, is_limit.select(has_overflow.select(inf, 0), _compute_pow(base, (y, 0))))
    signed_power = (_is_integer(y) & ~_is_integer(y * 0.5)).select(copysign(magnitude, x), magnitude)
    is_undefined = x.is_unordered_with(y) | ((x < 0) & ~is_infinite(x) & ~_is_integer(y))
    return (y.equals(0) | x.equals(1)).select(1, is_undefined.select(nan, signed_power))


def cbrt(x: Formula) -> Formula:
    return (x.equals(0) | is_infinite(x)).select(x, copysign(_compute_pow(abs(x), _THIRD), x))


def hypot(x: Formula, y: Formula) -> Formula:
    _, exponent = frexp(abs(x).emit_call("llvm.maxnum", abs(y)))
    a, b = ldexp(x, -exponent), ldexp(y, -exponent)
    return (is_infinite(x) | is_infinite(y)).select(inf, ldexp(fma(a, a, b * b).emit_call("llvm.sqrt"), exponent))


def _compute_sine(x: Formula, quadrant_offset: float) -> Formula:
    x = x.emit_call("__rt_require_reducible", (abs(x) > _MAX_ANGLE) & ~is_infinite(x))
    k = (x * (2 / pi)).emit_call("llvm.rint")
    r, low = _add_pairs(_to_pair(fma(k, -_HALF_PI[0], x)), _multiply_pairs(_to_pair(-k), _HALF_PI[1:]))
    square = r * r
    sine = r + fma(r * square, _sum_series(square, ((-1) ** n / factorial(2 * n + 1) for n in range(1, 10))), low)
    cosine = 1 + fma(square, _sum_series(square, ((-1) ** n / factorial(2 * n) for n in range(1, 10))), -r * low)
    period_count = (k + quadrant_offset) * 0.25
    value = _is_integer(period_count * 2).select(sine, cosine)
    return (period_count - period_count.emit_call("llvm.floor") < 0.5).select(value, -value)


def sin(x: Formula) -> Formula:
    return x.equals(0).select(x, _compute_sine(x, 0))


def cos(x: Formula) -> Formula:
    return _compute_sine(x, 1)


def tan(x: Formula) -> Formula:
    return sin(x) / cos(x)


def atan2(y: Formula, x: Formula) -> Formula:
    abs_y, abs_x = abs(y), abs(x)
    is_above_diagonal = abs_y > abs_x
    ratio = is_above_diagonal.select(abs_x, abs_y) / is_above_diagonal.select(abs_y, abs_x)
    ratio = abs_y.equals(0).select(0, abs_y.equals(abs_x).select(1, ratio))
    needs_reduction = ratio > 0.5
    t = needs_reduction.select((ratio - 1) / (ratio + 1), ratio)
    angle = fma(t * t * t, _sum_series(t * t, ((-1) ** n / (2 * n + 1) for n in range(1, 27))), t)
    angle = needs_reduction.select(angle + _HALF_PI[1] / 2 + _HALF_PI[0] / 2, angle)
    angle = is_above_diagonal.select(_HALF_PI[1] - angle + _HALF_PI[0], angle)
    angle = (copysign(1, x) < 0).select(2 * _HALF_PI[1] - angle + 2 * _HALF_PI[0], angle)
    return x.is_unordered_with(y).select(nan, copysign(angle, y))


def atan(x: Formula) -> Formula:
    return atan2(x, x.to_formula(1))


def asin(x: Formula) -> Formula:
    return atan2(x, fma(-x, x, 1).emit_call("llvm.sqrt"))


def acos(x: Formula) -> Formula:
    return atan2(fma(-x, x, 1).emit_call("llvm.sqrt"), x)


def sinh(x: Formula) -> Formula:
    u = expm1(abs(x))
    return copysign((abs(x) > 30).select(_compute_exp(_to_pair(abs(x)), -1), (u + u / (u + 1)) * 0.5), x)


def cosh(x: Formula) -> Formula:
    half = _compute_exp(_to_pair(abs(x)), -1)
    return half + 0.25 / half


def tanh(x: Formula) -> Formula:
    expm1_value = expm1(abs(x) * 2)
    return copysign((abs(x) > 30).select(1, expm1_value / (expm1_value + 2)), x)


def asinh(x: Formula) -> Formula:
    magnitude = abs(x)
    small_result = log1p(magnitude + x * x / (1 + fma(x, x, 1).emit_call("llvm.sqrt")))
    return copysign((magnitude > 1e9).select(log(magnitude) + _LN2[0], small_result), x)


def acosh(x: Formula) -> Formula:
    small_result = log1p((x - 1) + fma(x, x, -1).emit_call("llvm.sqrt"))
    return (x < 1).select(nan, (x > 1e9).select(log(x) + _LN2[0], small_result))


def atanh(x: Formula) -> Formula:
    return copysign(log1p(abs(x) * 2 / (1 - abs(x))) * 0.5, x)


def erf(x: Formula) -> Formula:
    abs_x, square = abs(x), x * x
    gaussian = exp(-square) * (2 / sqrt(pi))
    series = abs_x * gaussian * _sum_series(square, (2**n / prod(range(1, 2 * n + 2, 2)) for n in range(28)))
    # The complement's continued fraction p / q, with one division.
    p, q = abs_x, x.to_formula(1)
    for n in range(80, 0, -1):
        p, q = fma(abs_x, p, q * (n / 2)), p
    return copysign((abs_x > 6).select(1, (abs_x < 1.5).select(series, 1 - gaussian * q / p * 0.5)), x)
