"""bf16, and the two 8-bit formats. Conversions to them round to nearest even in every mode."""

from itertools import product
from typing import NamedTuple

from harness.sim.codegen.floats import BF16, F16, F32, F64
from harness.sim.codegen.opcodes import ON_DEMAND_UNITS, define_alias, vector
from harness.sim.codegen.values import I32, U16, U32, U64, select, select_first
from harness.sim.semantics.atomics import define_atomic
from harness.sim.semantics.floating import narrow_float, round_to_odd
from harness.sim.semantics.mixed import compute_half_dot

ON_DEMAND_UNITS.add(__name__)


def _round_right_shift(bits: U32, bit_count: int) -> U32:
    return bits + ((1 << bit_count - 1) - 1) + bits.extract_bits(bit_count, 1) >> bit_count


def _convert_to_bfloat(a: F32) -> U32:
    return select(a.is_nan, a.quiet_nan().bitcast(U32) >> 16, _round_right_shift(a.bitcast(U32), 16))


@vector("v_cvt_f32_bf16")
def v_cvt_f32_bf16(a: BF16) -> F32:
    return (U32(a) << 16).bitcast(F32)


@vector("v_cvt_pk_bf16_f32")
def v_cvt_pk_bf16_f32(a: F32, b: F32) -> U32:
    return _convert_to_bfloat(a) | _convert_to_bfloat(b) << 16


def _unpack_bfloat(packed: U32, index: int) -> F32:
    return v_cvt_f32_bf16(BF16(packed >> 16 * index))


@define_atomic("pk_add_bf16", U32)
def atomic_pk_add_bf16(old: U32, data: U32) -> U32:
    return v_cvt_pk_bf16_f32(*(_unpack_bfloat(old, index) + _unpack_bfloat(data, index) for index in range(2)))


def _compute_bfloat_dot(a: U32, b: U32, c: F32) -> F64:
    left, right = ([F64(_unpack_bfloat(pair, index).flush_denormal()) for index in range(2)] for pair in (a, b))
    low, high = left[0] * right[0], left[1] * right[1]
    return low + high + F64(c.flush_denormal())


@vector("v_dot2_f32_bf16")
def v_dot2_f32_bf16(a: U32, b: U32, c: F32) -> F32:
    return F32(_compute_bfloat_dot(a, b, c)).flush_denormal()


define_alias("v_dot2c_f32_bf16", "v_dot2_f32_bf16", reads="src0 src1 dst")


@vector("v_dot2_bf16_bf16")
def v_dot2_bf16_bf16(a: U32, b: U32, c: BF16) -> U16:
    result = _convert_to_bfloat(round_to_odd(_compute_bfloat_dot(a, b, v_cvt_f32_bf16(c))))
    return U16(_unpack_bfloat(result, 0).flush_denormal().bitcast(U32) >> 16)


@vector("v_dot2_f16_f16")
def v_dot2_f16_f16(a: U32, b: U32, c: F16) -> F16:
    return narrow_float(F16, compute_half_dot(a, b) + F64(c))


_SIGN = 0x80
_NAN, _INFINITY = float("nan"), float("inf")


class _Float8Format(NamedTuple):
    fraction_bits: int
    bias: int
    max_code: int
    """The code of the largest finite value."""
    has_infinity: bool = False

    @property
    def is_fnuz(self) -> bool:
        """Every code is finite, and the only NaN has the encoding of -0."""
        return self.max_code == _SIGN - 1

    @property
    def rebias(self) -> int:
        return F32.bias - self.bias << self.fraction_bits

    @property
    def min_denormal(self) -> float:
        return 2.0 ** (1 - self.bias - self.fraction_bits)

    def decode_byte(self, byte: U32) -> F32:
        code = byte & _SIGN - 1
        is_nan = byte & 0xFF == _SIGN if self.is_fnuz else code > self.max_code + self.has_infinity
        magnitude = select_first(
            (is_nan, F32(_NAN)),
            (code > self.max_code, F32(_INFINITY)),
            (code >> self.fraction_bits == 0, F32(I32(code)) * self.min_denormal),
            otherwise=(code + self.rebias << F32.fraction_bits - self.fraction_bits).bitcast(F32),
        )
        return magnitude.apply_sign(byte.get_bit(7))

    def encode_float(self, a: F32) -> U32:
        """An overflow becomes infinity, or NaN in a format with no infinity."""
        code = select(
            abs(a) < 2.0 ** (1 - self.bias),
            U32((abs(a) / self.min_denormal).call_intrinsic("roundeven")),
            _round_right_shift(abs(a).bitcast(U32), F32.fraction_bits - self.fraction_bits) - self.rebias,
        )
        sign = U32(a.is_negative) << 7
        if self.is_fnuz:
            return select_first((code > self.max_code, U32(_SIGN)), (code == 0, U32(0)), otherwise=sign | code)
        return sign | select(a.is_nan, U32(_SIGN - 1), code.min(self.max_code + 1))


_OCP = {"fp8": _Float8Format(3, 7, 0x7E), "bf8": _Float8Format(2, 15, 0x7B, has_infinity=True)}
_FNUZ = {"fp8": _Float8Format(3, 8, 0x7F), "bf8": _Float8Format(2, 16, 0x7F)}


def _define_conversions(name: str, suffix: str, float_format: _Float8Format) -> None:
    @vector(f"v_cvt_f32_{name}{suffix}")
    def widen_byte(a: U32) -> F32:
        return float_format.decode_byte(a)

    @vector(f"v_cvt_pk_f32_{name}{suffix}")
    def widen_pair(a: U16) -> U64:
        return U64.from_halves(*(float_format.decode_byte(U32(a) >> start).bitcast(U32) for start in (0, 8)))

    @vector(f"v_cvt_pk_{name}_f32{suffix}")
    def narrow_pair(a: F32, b: F32) -> U16:
        return U16(float_format.encode_float(a) | float_format.encode_float(b) << 8)


def _define_dot(first: str, second: str) -> None:
    @vector(f"v_dot4_f32_{first}_{second}")
    def v_dot4(a: U32, b: U32, c: F32) -> F32:
        total = F64(c)
        for start in range(0, 32, 8):
            total += F64(_OCP[first].decode_byte(a >> start) * _OCP[second].decode_byte(b >> start))
        return F32(total)


for _name in _OCP:
    _define_conversions(_name, "", _OCP[_name])
    _define_conversions(_name, ".fnuz", _FNUZ[_name])
for _names in product(_OCP, repeat=2):
    _define_dot(*_names)
