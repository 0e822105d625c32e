"""Vector floating-point arithmetic. The mode register's rounding and flushing wrap these; see `semantics.modifiers`."""

import math
from collections.abc import Callable

from harness.sim.codegen.floats import F16, F32, F64, Float
from harness.sim.codegen.opcodes import F, define_alias, vector
from harness.sim.codegen.values import I16, I32, U16, U32, Bool, select, select_first
from harness.sim.semantics import mode_bits
from harness.sim.semantics.arithmetic import join_halves

FLOATS = (F16, F32, F64)
_MAX_SCALE_EXPONENT = 10_000


def round_to_odd(value: F64) -> F32:
    """Rounding the result again, to a narrower type, is equivalent to rounding `value` once."""
    nearest_value = F32(value)
    truncated_bits = nearest_value.bit_pattern - nearest_value.get_uint_type()(abs(F64(nearest_value)) > abs(value))
    return select((F64(nearest_value) != value) & ~value.is_nan, truncated_bits | 1, nearest_value.bit_pattern).bitcast(
        F32
    )


def narrow_float(value_type: type[F], value: Float) -> F:
    """Converts `value` with a single rounding. Not every host converts f64 to f16, so that goes through f32."""
    return value_type(round_to_odd(value) if value_type.bits == 16 and isinstance(value, F64) else value)


@vector("v_add_{t}", *FLOATS)
def v_add(a: F, b: F) -> F:
    return a + b


@vector("v_sub_{t}", F16, F32)
def v_sub(a: F, b: F) -> F:
    return a - b


@vector("v_mul_{t}", *FLOATS)
def v_mul(a: F, b: F) -> F:
    return a * b


@vector("v_fma_{t}", *FLOATS)
def v_fma(a: F, b: F, c: F) -> F:
    if isinstance(a, F16):
        return narrow_float(type(c), F64(a) * F64(b) + F64(c))
    return a.call_intrinsic("fma", b, c)


@vector("v_mad_{t}", F16, F32)
def v_mad(a: F, b: F, c: F) -> F:
    """Rounds twice, and has no denormals in any mode."""
    return ((a.flush_denormal() * b.flush_denormal()).flush_denormal() + c.flush_denormal()).flush_denormal()


@vector("v_mul_legacy_f32")
def v_mul_legacy_f32(a: F32, b: F32) -> F32:
    return select((a != 0) & (b != 0), a * b, 0)


@vector("v_mad_legacy_f32")
def v_mad_legacy_f32(a: F32, b: F32, c: F32) -> F32:
    product = v_mul_legacy_f32(a.flush_denormal(), b.flush_denormal()).flush_denormal()
    return (product + c.flush_denormal()).flush_denormal()


@vector("v_fma_legacy_f32")
def v_fma_legacy_f32(a: F32, b: F32, c: F32) -> F32:
    return select((a != 0) & (b != 0), v_fma(a, b, c), c + 0)


define_alias("v_subrev_{t}", "v_sub_{t}", F16, F32, reads="src1 src0")
define_alias("v_fmac_{t}", "v_fma_{t}", *FLOATS, reads="src0 src1 dst")
define_alias("v_mac_{t}", "v_mad_{t}", F16, F32, reads="src0 src1 dst")
define_alias("v_madmk_{t}", "v_mad_{t}", F16, F32)
define_alias("v_madak_{t}", "v_mad_{t}", F16, F32)
define_alias("v_fmamk_{t}", "v_fma_{t}", F16, F32)
define_alias("v_fmaak_{t}", "v_fma_{t}", F16, F32)
define_alias("v_fmac_legacy_f32", "v_fma_legacy_f32", reads="src0 src1 dst")
define_alias("v_mad_legacy_f16", "v_mad_f16")
define_alias("v_fma_legacy_f16", "v_fma_f16")


def _select_number(a: F, b: F, first: Bool, mode: U32) -> F:
    """Returns `a` if `first`, else `b`. A number takes precedence over a NaN, except a signalling one in IEEE mode."""
    ieee = mode.get_bit(mode_bits.IEEE)
    return select_first(
        (ieee & a.is_signalling, a.quiet_nan()),
        (ieee & b.is_signalling, b.quiet_nan()),
        (a.is_nan, select(b.is_nan & mode.get_bit(mode_bits.ALWAYS_QUIET), a.quiet_nan(), b)),
        (b.is_nan | first, a),
        otherwise=b,
    )


def is_below(a: F, b: F) -> Bool:
    return (a < b) | (a == b) & a.is_negative


@vector("v_min_{t}", *FLOATS, reads="src0 src1 mode")
def v_min(a: F, b: F, mode: U32) -> F:
    return _select_number(a, b, is_below(a, b), mode)


@vector("v_max_{t}", *FLOATS, reads="src0 src1 mode")
def v_max(a: F, b: F, mode: U32) -> F:
    return _select_number(a, b, ~is_below(a, b), mode)


@vector("v_min3_{t}", F16, F32, reads="src0 src1 src2 mode")
def v_min3(a: F, b: F, c: F, mode: U32) -> F:
    return v_min(v_min(a, b, mode), c, mode)


@vector("v_max3_{t}", F16, F32, reads="src0 src1 src2 mode")
def v_max3(a: F, b: F, c: F, mode: U32) -> F:
    return v_max(v_max(a, b, mode), c, mode)


@vector("v_med3_{t}", F16, F32, reads="src0 src1 src2 mode")
def v_med3(a: F, b: F, c: F, mode: U32) -> F:
    low, high = select(is_below(a, b), a, b), select(is_below(a, b), b, a)
    median = select_first((is_below(c, low), low), (is_below(high, c), high), otherwise=c)
    return select(a.is_nan | b.is_nan | c.is_nan, v_min3(a, b, c, mode), median)


def _define_rounding(name: str, function: str) -> None:
    @vector(f"v_{name}_{{t}}", *FLOATS)
    def round_to_integral(a: F) -> F:
        return a.call_intrinsic(function)


for _name, _function in {"trunc": "trunc", "floor": "floor", "ceil": "ceil", "rndne": "roundeven"}.items():
    _define_rounding(_name, _function)


@vector("v_fract_{t}", *FLOATS)
def v_fract(a: F) -> F:
    fraction = a - a.call_intrinsic("floor")
    return select(fraction >= 1, type(a)(1 - 2.0 ** -(a.fraction_bits + 1)), fraction)


def _normalize_denormal(a: F) -> tuple[F, I32]:
    """Returns `a`, scaled to a normal value if it is denormal, and its original exponent."""
    shift = a.fraction_bits + 1
    scaled_value = select(a.is_zero_or_denormal, a * 2.0**shift, a)
    return scaled_value, scaled_value.exponent - a.bias + 1 - select(a.is_zero_or_denormal, I32(shift), 0)


@vector("v_frexp_mant_{t}", *FLOATS)
def v_frexp_mant(a: F) -> F:
    sign_and_fraction = _normalize_denormal(a)[0].bit_pattern & (a.sign_bit | (1 << a.fraction_bits) - 1)
    return select(a.is_finite & (a != 0), (sign_and_fraction | a.bias - 1 << a.fraction_bits).bitcast(type(a)), a)


@vector("v_frexp_exp_i32_{t}", F32, F64)
def v_frexp_exp_i32(a: F) -> I32:
    return select(a.is_finite & (a != 0), _normalize_denormal(a)[1], 0)


@vector("v_frexp_exp_i16_f16")
def v_frexp_exp_i16_f16(a: F16) -> I16:
    return I16(v_frexp_exp_i32(a))


@vector("v_ldexp_{t}", F32, F64)
def v_ldexp(a: F, power: I32) -> F:
    """The mantissa is scaled by half of the exponent exactly, so only the second product rounds."""
    total = v_frexp_exp_i32(a) + power.max(-_MAX_SCALE_EXPONENT).min(_MAX_SCALE_EXPONENT)
    total = total.max(-a.bias - a.fraction_bits - 4).min(a.bias + 4)
    return v_frexp_mant(a) * a.make_power_of_two(total >> 1) * a.make_power_of_two(total - (total >> 1))


@vector("v_ldexp_f16")
def v_ldexp_f16(a: F16, power: I16) -> F16:
    return F16(F32(a) * F32.make_power_of_two(I32(power).max(-64).min(64)))


@vector("v_pack_b32_f16")
def v_pack_b32_f16(low: F16, high: F16) -> U32:
    return join_halves(low.bitcast(U16), high.bitcast(U16))


def unpack_half(packed: U32, index: int) -> F16:
    return U16(packed >> 16 * index).bitcast(F16)


def _compute_sine(revolutions: F64) -> F64:
    """Reduces `revolutions` to a quarter of the period first, so that the zeros are exact."""
    fraction = select(revolutions == 0, revolutions, revolutions - revolutions.call_intrinsic("roundeven"))
    angle = select(abs(fraction) > 0.25, F64(0.5).apply_sign(fraction.is_negative) - fraction, fraction)
    return (angle * math.tau).call_intrinsic("sin")


def _compute_cosine(revolutions: F64) -> F64:
    return _compute_sine(-abs(revolutions - revolutions.call_intrinsic("roundeven")) + 0.25)


def _define_estimate(name: str, exact: Callable[[F64], F64], *types: type[Float], f32_denormals: bool = False) -> None:
    """The manual gives only an error bound for these opcodes. Rounds the double-precision result of `exact`."""

    def flush_f32(value: F) -> F:
        return value.flush_denormal() if value.bits == 32 and not f32_denormals else value

    @vector(f"v_{name}_{{t}}", *types)
    def compute_approximation(a: F) -> F:
        return flush_f32(narrow_float(type(a), exact(F64(flush_f32(a)))))


_define_estimate("rcp", lambda x: 1 / x, *FLOATS)
_define_estimate("sqrt", lambda x: x.call_intrinsic("sqrt"), *FLOATS)
_define_estimate("rsq", lambda x: 1 / x.call_intrinsic("sqrt"), *FLOATS)
_define_estimate("exp", lambda x: x.call_intrinsic("exp2"), F16, F32)
_define_estimate("log", lambda x: x.call_intrinsic("log2"), F16, F32)
_define_estimate("sin", _compute_sine, F16, F32, f32_denormals=True)
_define_estimate("cos", _compute_cosine, F16, F32, f32_denormals=True)
define_alias("v_rcp_iflag_f32", "v_rcp_f32")
