"""The steps of correctly rounded division. Their special cases are computed only if a lane needs them."""

from harness.sim.codegen.floats import F16, F32, F64, Float
from harness.sim.codegen.flow import emit_slow_path
from harness.sim.codegen.opcodes import F, define_alias, vector
from harness.sim.codegen.values import Bool, select, select_first

_TINY_NUMERATOR_EXPONENT = {32: 23, 64: 53}


def _get_scale_exponent(value: Float) -> int:
    """Returns the power of two by which a division is scaled away from overflow and underflow."""
    return 2 * value.bits


def _is_extreme(a: F) -> Bool:
    """Whether the magnitude of `a` may need a special case."""
    return ~((abs(a) > 2.0 ** -(a.bias // 4)) & (abs(a) < 2.0 ** (a.bias // 4)))


@vector("v_div_scale_{t}", F32, F64)
def v_div_scale(a: F, denominator: F, numerator: F) -> tuple[F, Bool]:
    """`a` is one of the other two. The flag is set if only one of them is scaled, so that the quotient is too."""
    is_special = _is_extreme(denominator) | _is_extreme(numerator)
    return emit_slow_path(is_special, lambda: _scale_operand(a, denominator, numerator), (a, Bool(False)))


def _scale_operand(a: F, denominator: F, numerator: F) -> tuple[F, Bool]:
    upscaled_a, downscaled_a = a * 2.0 ** _get_scale_exponent(a), a * 2.0 ** -_get_scale_exponent(a)
    is_denominator, is_numerator = a == denominator, a == numerator
    huge_quotient = numerator.exponent - denominator.exponent >= 3 * (a.bias + 1) // 4
    huge_denominator = denominator.is_finite & (1 / denominator).is_zero_or_denormal
    tiny_quotient = (numerator / denominator).is_zero_or_denormal & denominator.is_finite
    has_zero = (numerator == 0) | (denominator == 0)
    scaled_value = select_first(
        (has_zero, type(a)(float("nan"))),
        (huge_quotient, select(is_denominator, upscaled_a, a)),
        (denominator.is_zero_or_denormal, upscaled_a),
        (huge_denominator & tiny_quotient, select(is_denominator, downscaled_a, a)),
        (huge_denominator, downscaled_a),
        (tiny_quotient, select(is_numerator, upscaled_a, a)),
        (numerator.exponent <= _TINY_NUMERATOR_EXPONENT[a.bits], upscaled_a),
        otherwise=a,
    )
    return scaled_value, ~has_zero & (huge_quotient | ~denominator.is_zero_or_denormal & tiny_quotient)


@vector("v_div_fmas_{t}", F32, F64, reads="src0 src1 src2 vcc")
def v_div_fmas(a: F, b: F, c: F, scaled: Bool) -> F:
    """A fused multiply-add that undoes `v_div_scale` before it rounds."""
    total = a.call_intrinsic("fma", b, c)
    (result,) = emit_slow_path(scaled, lambda: (_unscale_result(a, b, c, total, scaled),), (total,))
    return result


def _unscale_result(a: F, b: F, c: F, total: F, scaled: Bool) -> F:
    value_type, factor = type(a), 2.0 ** _get_scale_exponent(a)
    # Scaling down may round a second time. On a tie, the error of the first rounding decides the direction.
    half_unit = a.smallest_normal * factor * 2.0 ** -(a.fraction_bits + 1)
    is_tie, error = abs(total - total / factor * factor) == half_unit, a.call_intrinsic("fma", b, c - total)
    adjustment = value_type(half_unit / 2).apply_sign(error.is_negative)
    downscaled_sum = select(is_tie & (error != 0), total + adjustment, total) / factor
    # A product that is about to overflow is scaled first. Beside it, only the sign of c matters.
    large_factor, small_factor = select(abs(a) > abs(b), a, b), select(abs(a) > abs(b), b, a)
    downscaled_sum = select(
        total.exponent >= 2 * a.bias, (large_factor / factor).call_intrinsic("fma", small_factor, c), downscaled_sum
    )
    return select_first((~scaled, total), (c.exponent > a.bias, total * factor), otherwise=downscaled_sum)


@vector("v_div_fixup_{t}", F16, F32, F64)
def v_div_fixup(quotient: F, denominator: F, numerator: F) -> F:
    is_negative = denominator.is_negative ^ numerator.is_negative
    is_special = _is_extreme(denominator) | _is_extreme(numerator) | quotient.is_nan
    signed_quotient = quotient.apply_sign(is_negative)
    operands = quotient, denominator, numerator, is_negative
    (result,) = emit_slow_path(is_special, lambda: (_fix_special_cases(*operands),), (signed_quotient,))
    return result


def _fix_special_cases(quotient: F, denominator: F, numerator: F, negative: Bool) -> F:
    value_type = type(quotient)
    infinity, zero = value_type(float("inf")).apply_sign(negative), value_type(0).apply_sign(negative)
    has_underflow = numerator.exponent - denominator.exponent < -(value_type.bias + value_type.fraction_bits)
    # An f16 quotient is computed in f32, where it can neither underflow nor overflow.
    range_cases = [] if value_type.bits == 16 else [(has_underflow, zero), (quotient.is_nan, infinity)]
    return select_first(
        (numerator.is_nan, numerator.quiet_nan()),
        (denominator.is_nan, denominator.quiet_nan()),
        (
            (denominator == 0) & (numerator == 0) | denominator.is_infinite & numerator.is_infinite,
            -value_type(float("nan")),
        ),
        ((denominator == 0) | numerator.is_infinite, infinity),
        (denominator.is_infinite | (numerator == 0), zero),
        *range_cases,
        otherwise=quotient.apply_sign(negative),
    )


define_alias("v_div_fixup_legacy_f16", "v_div_fixup_f16")
