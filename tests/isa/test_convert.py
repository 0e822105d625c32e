"""Conversions."""

import math
from fractions import Fraction

from tests.isa.operands import MODES, TO_ZERO, get_type
from tests.isa.rig import CrossTargetSuite, InstructionCase, make_table_test

TO_FLOAT = {"f16": ("u16", "i16", "f32"), "f32": ("u32", "i32", "f16", "f64"), "f64": ("u32", "i32", "f32")}
TO_INTEGER = {"u16": ("f16",), "i16": ("f16",), "u32": ("f32", "f64"), "i32": ("f32", "f64")}


def make_integer_converter(dtype, to_integer=math.trunc):
    return lambda a: 0 if a != a else get_type(dtype).saturate_value(to_integer(a) if math.isfinite(a) else a)


def make_float_conversion(result, source):
    def compute_expected(a, mode):
        # Between two float types, the rounding is that of f16 and f64.
        mode = mode._replace(float_round_mode_32=mode.float_round_mode_16_64) if source[0] == "f" else mode
        return get_type(result).round_value(a * 1, mode)

    return InstructionCase(f"v_cvt_{result}_{source}", f"{result} {source}", compute_expected)


def normalize_value(dtype, value):
    return (
        0
        if value != value
        else round(Fraction(max(-1 if dtype == "i16" else 0, min(1, value))) * get_type(dtype).max_value)
    )


def make_normalization_cases(dtype):
    yield InstructionCase(f"v_cvt_norm_{dtype}_f16", f"{dtype} f16", lambda a: normalize_value(dtype, a))
    for source in ("f16", "f32"):
        yield InstructionCase(
            f"v_cvt_pknorm_{dtype}_{source}",
            f"{dtype}x2 {source} {source}",
            lambda a, b: [normalize_value(dtype, a), normalize_value(dtype, b)],
        )
    wide = dtype[0] + "32"
    yield InstructionCase(
        f"v_cvt_pk_{dtype}_{wide}",
        f"{dtype}x2 {wide} {wide}",
        lambda a, b: [*map(get_type(dtype).saturate_value, (a, b))],
    )


def insert_byte(value, index, packed_bytes):
    return [
        make_integer_converter("u8", round)(value) if byte_index == index % 4 else old
        for byte_index, old in enumerate(packed_bytes)
    ]


def pack_toward_zero(a, b, mode):
    return [get_type("f16").round_value(source * 1, mode._replace(float_round_mode_16_64=TO_ZERO)) for source in (a, b)]


ROUNDING = {
    "to floats": [
        *(make_float_conversion(result, source) for result, sources in TO_FLOAT.items() for source in sources),
        InstructionCase("v_cvt_pkrtz_f16_f32", "f16x2 f32 f32", pack_toward_zero),
    ],
    "to integers": [
        *(
            InstructionCase(f"v_cvt_{dtype}_{source}", f"{dtype} {source}", make_integer_converter(dtype))
            for dtype, sources in TO_INTEGER.items()
            for source in sources
        ),
        InstructionCase("v_cvt_flr_i32_f32", "i32 f32", make_integer_converter("i32", math.floor)),
        InstructionCase(
            "v_cvt_rpi_i32_f32",
            "i32 f32",
            make_integer_converter("i32", lambda a: math.floor(Fraction(a) + Fraction(1, 2))),
        ),
    ],
}
PACKING = {
    "packing": [
        *(InstructionCase(f"v_cvt_f32_ubyte{n}", "f32 u8x4", lambda a, n=n: a[n]) for n in range(4)),
        InstructionCase("v_cvt_off_f32_i4", "f32 i4", lambda a: a / 16),
        InstructionCase("v_cvt_pk_u8_f32", "u8x4 f32 u32 u8x4", lambda a, b, c: insert_byte(a, b, c)),
        InstructionCase("v_cvt_pkaccum_u8_f32", "u8x4 f32 u32", lambda a, b, d: insert_byte(a, b, d)),
        InstructionCase("v_sat_pk_u8_i16", "u8x2 i16x2", lambda a: [*map(get_type("u8").saturate_value, a)]),
        InstructionCase("v_pack_b32_f16", "f16x2 f16 f16", lambda a, b: [a, b]),
        *make_normalization_cases("u16"),
        *make_normalization_cases("i16"),
    ]
}
SUITES = [CrossTargetSuite(ROUNDING | PACKING)]
test_other_targets_match_reference = SUITES[0].make_test()
test_conversions_round_correctly_in_every_mode = make_table_test(ROUNDING, MODES)
test_packing_conversions_match_reference = make_table_test(PACKING)
