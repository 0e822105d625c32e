"""Conversions. One to an integer rounds toward zero, saturates, and converts a NaN to 0."""

from harness.sim.codegen.floats import F16, F32, F64
from harness.sim.codegen.opcodes import F, N, T, define_alias, format_name, vector
from harness.sim.codegen.values import I16, I32, U8, U16, U32, Int, NativeValue, select
from harness.sim.semantics.arithmetic import join_halves, saturate_value
from harness.sim.semantics.floating import v_pack_b32_f16
from harness.sim.semantics.modifiers import flush_value


def _define_conversion(result: type[NativeValue], *value_types: type[NativeValue]) -> None:
    def v_cvt(a: T) -> NativeValue:
        # Not every host converts between f16 and integers; f32 represents every 16-bit value of either exactly.
        return result(F32(a) if 16 in (a.bits, result.bits) else a)

    v_cvt.__annotations__["return"] = result
    vector(format_name("v_cvt_{t}", result) + "_{t}", *value_types)(v_cvt)


_define_conversion(F16, U16, I16, F32)
_define_conversion(F32, U32, I32, F16, F64)
_define_conversion(F64, U32, I32, F32)
_define_conversion(U16, F16)
_define_conversion(I16, F16)
_define_conversion(U32, F32, F64)
_define_conversion(I32, F32, F64)


@vector("v_cvt_u32_u16", U16)
@vector("v_cvt_i32_i16", I16)
def v_cvt_u32_u16(a: N) -> U32:
    return U32(a)


def _define_byte_conversion(index: int) -> None:
    @vector(f"v_cvt_f32_ubyte{index}")
    def v_cvt_f32_ubyte(a: U32) -> F32:
        return F32(I32(a.extract_bits(8 * index, 8)))


for _index in range(4):
    _define_byte_conversion(_index)


@vector("v_cvt_flr_i32_f32")
def v_cvt_flr_i32_f32(a: F32) -> I32:
    return I32(a.call_intrinsic("floor"))


@vector("v_cvt_rpi_i32_f32")
def v_cvt_rpi_i32_f32(a: F32) -> I32:
    return I32((F64(a) + 0.5).call_intrinsic("floor"))


@vector("v_cvt_off_f32_i4")
def v_cvt_off_f32_i4(a: I32) -> F32:
    return F32(a << 28 >> 28) / 16


def _round_toward_zero(a: F32) -> F16:
    nearest_value = F16(a)
    return select(abs(F32(nearest_value)) > abs(a), (nearest_value.bit_pattern - 1).bitcast(F16), nearest_value)


@vector("v_cvt_pkrtz_f16_f32", reads="src0 src1 mode")
def v_cvt_pkrtz_f16_f32(a: F32, b: F32, mode: U32) -> U32:
    return v_pack_b32_f16(*(flush_value(_round_toward_zero(value), U32(1), mode) for value in (a, b)))


@vector("v_cvt_pk_f16_f32", reads="src0 src1 mode")
def v_cvt_pk_f16_f32(a: F32, b: F32, mode: U32) -> U32:
    return v_pack_b32_f16(*(flush_value(F16(value), U32(1), mode) for value in (a, b)))


@vector("v_cvt_pk_u16_f32")
def v_cvt_pk_u16_f32(a: F32, b: F32) -> U32:
    return v_cvt_pk_u16_u32(U32(a), U32(b))


@vector("v_cvt_pk_i16_f32")
def v_cvt_pk_i16_f32(a: F32, b: F32) -> U32:
    return v_cvt_pk_u16_u32(I32(a), I32(b))


@vector("v_cvt_pk_u16_u32", U32)
@vector("v_cvt_pk_i16_i32", I32)
def v_cvt_pk_u16_u32(a: N, b: N) -> U32:
    value_type: type[Int] = I16 if a.signed else U16
    return join_halves(saturate_value(value_type, a), saturate_value(value_type, b))


@vector("v_cvt_pk_u8_f32")
def v_cvt_pk_u8_f32(a: F32, index: U32, packed: U32) -> U32:
    byte = U32(saturate_value(U8, I32(a.call_intrinsic("roundeven"))))
    return (packed & ~(U32(0xFF) << (index << 3))) | (byte << (index << 3))


define_alias("v_cvt_pkaccum_u8_f32", "v_cvt_pk_u8_f32", reads="src0 src1 dst")


@vector("v_sat_pk_u8_i16")
def v_sat_pk_u8_i16(a: U32) -> U16:
    return U16(saturate_value(U8, I16(a))) | U16(saturate_value(U8, I16(a >> 16))) << 8


def _define_normalization(value_type: type[Int]) -> None:
    def normalize_value(a: F) -> Int:
        scaled_value = I32((F64(a) * value_type.max_value).call_intrinsic("roundeven"))
        return scaled_value.max(-value_type.max_value if value_type.signed else 0).min(value_type.max_value)

    @vector(format_name("v_cvt_pknorm_{t}", value_type) + "_{t}", F16, F32)
    def v_cvt_pknorm(a: F, b: F) -> U32:
        return join_halves(normalize_value(a), normalize_value(b))

    @vector(format_name("v_cvt_norm_{t}_f16", value_type))
    def v_cvt_norm(a: F16) -> U16:
        return U16(normalize_value(a))


_define_normalization(U16)
_define_normalization(I16)
