"""Operand types for the instruction tests: their bits, their values, exact rounding, and samples of each."""

import math
import re
import struct
from fractions import Fraction
from functools import cache
from typing import NamedTuple

NEAREST, UP, DOWN, TO_ZERO = range(4)
INF, NAN = math.inf, math.nan
SIGNALLING = float("nan")
"""Distinguished from a quiet NaN by identity, because the host may quiet a real signalling NaN."""


class FloatMode(NamedTuple):
    """The MODE register, by the kernel descriptor's names. A denormal mode's bit 0 is for inputs, and 1 for results."""

    float_round_mode_32: int = NEAREST
    float_round_mode_16_64: int = NEAREST
    float_denorm_mode_32: int = 3
    float_denorm_mode_16_64: int = 3
    dx10_clamp: int = 1
    ieee_mode: int | None = 1
    """None on gfx12, which has no such mode."""

    def get_rounding(self, bits):
        return self.float_round_mode_32 if bits == 32 else self.float_round_mode_16_64

    def get_denormal_mode(self, bits):
        return self.float_denorm_mode_32 if bits == 32 else self.float_denorm_mode_16_64


DEFAULT_MODE = FloatMode()
MODES = [
    DEFAULT_MODE,
    FloatMode(UP, DOWN, 0, 3),
    FloatMode(DOWN, TO_ZERO, 1, 2),
    FloatMode(TO_ZERO, UP, 2, 1),
    FloatMode(0, 0, 3, 0),
]
"""Covers every rounding and denormal setting, with different settings for f32 and for f16 and f64."""


class IntegerType:
    def __init__(self, bits, signed):
        self.bits, self.mask = bits, (1 << bits) - 1
        self.min_value = -(1 << bits - 1) if signed else 0
        self.max_value = self.min_value + self.mask
        half = 1 << bits // 2
        edges = (0, 1, 2, -1, -2, 8, bits - 1, bits, bits + 1, half - 1, half, -half, half // 2, -half // 2 - 1)
        self.edges = [edge & self.mask for edge in (*edges, self.mask >> 1, ~(self.mask >> 1), ~(self.mask >> 1) + 1)]

    def decode_value(self, raw, mode=DEFAULT_MODE):
        return (raw - self.min_value & self.mask) + self.min_value

    def encode_value(self, value, mode=DEFAULT_MODE):
        return value & self.mask

    def saturate_value(self, value):
        return max(self.min_value, min(self.max_value, value))

    def canonicalize_nan(self, raw):
        return raw

    def sample_bits(self, random):
        raw, shift = random.getrandbits(self.bits), random.randrange(self.bits)
        return random.choice((raw, raw, raw >> shift, raw << shift, ~(raw >> shift), 1 << shift, shift)) & self.mask


class FloatType:
    def __init__(self, bits, fraction=None):
        self.bits, self.mask, self.sign = bits, (1 << bits) - 1, 1 << bits - 1
        default_fraction, self.struct_format = {16: (10, "<e"), 32: (23, "<f"), 64: (52, "<d")}[bits]
        self.fraction = fraction or default_fraction
        self.bias = (1 << bits - self.fraction - 2) - 1
        self.normal, self.quiet = 1 << self.fraction, 1 << self.fraction - 1
        self.infinity, one = self.sign - self.normal, self.bias * self.normal
        both_signs = (0, self.normal - 1, one, self.infinity - 1, self.infinity)
        nans = (self.infinity + self.quiet + 5, self.sign + self.infinity + 1)
        finite_edges = (1, self.normal, one - 1, one - self.normal, self.encode_value(-2.5))
        self.edges = [*both_signs, *(edge + self.sign for edge in both_signs), *nans, *finite_edges]

    def decode_value(self, raw, mode=DEFAULT_MODE):
        magnitude = raw & self.sign - 1
        if magnitude > self.infinity:
            return NAN if raw & self.quiet else SIGNALLING
        if magnitude < self.normal and not mode.get_denormal_mode(self.bits) & 1:
            raw &= self.sign
        return struct.unpack(self.struct_format, (raw & self.mask).to_bytes(self.bits // 8, "little"))[0]

    def encode_value(self, value, mode=DEFAULT_MODE):
        """Rounds once, in integers. `Fraction(0)` is an exact cancellation, whose sign depends on the rounding."""
        rounding = mode.get_rounding(self.bits)
        if value != value:
            return self.infinity + (1 if value is SIGNALLING else self.quiet)
        if value == 0:
            return self.sign * (rounding == DOWN if isinstance(value, Fraction) else is_negative(value))
        negative = value < 0
        if abs(value) == INF:
            return self.sign * negative + self.infinity
        numerator, denominator = abs(value).as_integer_ratio()
        power = numerator.bit_length() - denominator.bit_length()
        power = max(power - (numerator << max(-power, 0) < denominator << max(power, 0)), 1 - self.bias)
        numerator, denominator = (
            numerator << max(self.fraction - power, 0),
            denominator << max(power - self.fraction, 0),
        )
        units, remainder = divmod(numerator, denominator)
        rounds_away = rounding == (DOWN if negative else UP)
        units += 2 * remainder + units % 2 > denominator if rounding == NEAREST else rounds_away and remainder > 0
        raw = min(
            (power + self.bias - 1) * self.normal + units, self.infinity - (rounding != NEAREST and not rounds_away)
        )
        return self.sign * negative + (raw if raw >= self.normal or mode.get_denormal_mode(self.bits) & 2 else 0)

    def round_value(self, value, mode=DEFAULT_MODE):
        return self.decode_value(self.encode_value(value, mode))

    def flush_denormal(self, value):
        return math.copysign(0, value) if abs(value) < 2.0 ** (1 - self.bias) else value

    def get_exponent(self, value):
        """Return the biased exponent field of `decode_value`."""
        return (self.encode_value(value) & self.infinity) >> self.fraction

    def canonicalize_nan(self, raw):
        """Return `encode_value` with a NaN's sign and payload normalised."""
        return self.encode_value(self.decode_value(raw)) if raw & self.sign - 1 > self.infinity else raw

    def sample_bits(self, random):
        sign, fraction_bits = random.choice((0, self.sign)), random.getrandbits(self.fraction)
        match random.randrange(8):
            case 0 | 1:
                return random.getrandbits(self.bits)
            case 2:
                return sign + random.choice((0, 0, 1, 2, 2 * self.bias)) * self.normal + fraction_bits
            case 3:
                return sign + self.encode_value(random.randrange(600) / random.choice((1, 2, 4)))
            case 4:
                return (
                    sign + random.randint(self.bias, min(2 * self.bias, self.bias + 34)) * self.normal + fraction_bits
                )
        return sign + (self.bias + random.randint(-4, 3)) * self.normal + fraction_bits


class PackedType:
    """A packed vector type, whose value is a list of elements, least significant first."""

    def __init__(self, element, count):
        self.element, self.bits = element, element.bits * count
        self.starts, self.mask = range(0, self.bits, element.bits), (1 << self.bits) - 1
        self.edges = [self._pack_elements([edge] * count) for edge in element.edges[::2]]

    def _pack_elements(self, parts):
        return sum(part << start for part, start in zip(parts, self.starts, strict=True))

    def decode_value(self, raw, mode=DEFAULT_MODE):
        return [self.element.decode_value(raw >> start, mode) for start in self.starts]

    def encode_value(self, values, mode=DEFAULT_MODE):
        return self._pack_elements([self.element.encode_value(element, mode) for element in values])

    def canonicalize_nan(self, raw):
        return self._pack_elements(
            [self.element.canonicalize_nan(raw >> start & self.element.mask) for start in self.starts]
        )

    def sample_bits(self, random):
        return self._pack_elements([sample_operand(self.element, random) for _ in self.starts])


def sample_operand(operand_type, random):
    return random.choice(operand_type.edges) if random.random() < 0.2 else operand_type.sample_bits(random)


class BFloatType(FloatType):
    """The upper half of an f32. No mode applies to it."""

    def __init__(self):
        super().__init__(16, 7)

    def decode_value(self, raw, mode=DEFAULT_MODE):
        return get_type("f32").decode_value((raw & self.mask) << 16)

    def encode_value(self, value, mode=DEFAULT_MODE):
        return super().encode_value(value)


@cache
def get_type(name):
    """Return the type for a `name` such as `i32`, `f16` or `u8x4`. `b` is unsigned."""
    letter, bits, count = re.fullmatch(r"(bf|[biuf])(\d+)(?:x(\d+))?", name).groups()
    element = (
        BFloatType()
        if letter == "bf"
        else FloatType(int(bits))
        if letter == "f"
        else IntegerType(int(bits), letter == "i")
    )
    return PackedType(element, int(count)) if count else element


def is_negative(value):
    return math.copysign(1, value) < 0


def multiply_exact(a, b):
    return Fraction(a) * Fraction(b) if a and b and math.isfinite(a) and math.isfinite(b) else a * b


def add_exact(a, b):
    """Return the unrounded sum. An operand that is a `Fraction` must be nonzero."""
    if special := [operand for operand in (a, b) if isinstance(operand, float) and not math.isfinite(operand)]:
        return sum(special) + 0.0
    if a == b == 0 and is_negative(a) == is_negative(b):
        return a
    return Fraction(a) + Fraction(b)


def fma_exact(a, b, c):
    return add_exact(multiply_exact(a, b), c)


def negate_float(value):
    return value if value != value else -value


def abs_float(value):
    return value if value != value else abs(value)


def clamp_float(value, mode):
    if value != value:
        return 0.0 if mode.dx10_clamp else value
    return 0.0 if value <= 0 else min(value, 1.0)


def select_extremum(choose, mode, a, b):
    """Return the ISA manual's `v_min` or `v_max` of `a` and `b`; `choose` is `min` or `max`."""
    if mode.ieee_mode and (a is SIGNALLING or b is SIGNALLING):
        return NAN
    if a != a and b != b and mode.ieee_mode is None:
        return NAN
    if a != a or b != b:
        return b if a != a else a
    return choose(a, b, key=lambda operand: (operand, not is_negative(operand)))
