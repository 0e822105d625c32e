"""Vector integer arithmetic, with carries and saturation."""

from tests.isa.operands import get_type
from tests.isa.rig import CrossTargetSuite, InstructionCase, make_flag_result, make_table_test

U32, DWORD_TYPES = get_type("u32"), "u32 u32 u32 u32"


def make_wrap_and_clamp_cases(name, types, exact, half=None):
    """`exact` takes every source, and may give a packed result's list."""
    result, *sources = types.split()
    roles = "abc"[: len(sources)]
    limit, text = (
        get_type(result.split("x")[0]).saturate_value,
        f"{name} {{d}}, " + ", ".join(f"{{{role}}}" for role in roles),
    )

    def saturate_result(value):
        return [*map(limit, value)] if isinstance(value, list) else limit(value)

    clamping_reference = (
        (lambda a, b: saturate_result(exact(a, b)))
        if roles == "ab"
        else lambda a, b, c: saturate_result(exact(a, b, c))
    )
    return InstructionCase(text, types, exact, half=half), InstructionCase(
        text + " clamp", types, clamping_reference, half=half
    )


def make_sum_cases():
    for dtype in ("u16", "i16", "u32", "i32"):
        types = f"{dtype} {dtype} {dtype}"
        yield from make_wrap_and_clamp_cases(f"v_add_{dtype}", types, lambda a, b: a + b)
        yield from make_wrap_and_clamp_cases(f"v_sub_{dtype}", types, lambda a, b: a - b)
        if dtype[0] == "u":
            yield from make_wrap_and_clamp_cases(f"v_subrev_{dtype}", types, lambda a, b: b - a)
    yield InstructionCase("v_add3_u32", DWORD_TYPES, lambda a, b, c: a + b + c)
    yield InstructionCase("v_xad_u32", DWORD_TYPES, lambda a, b, c: (a ^ b) + c)
    yield InstructionCase("v_lshl_add_u32", DWORD_TYPES, lambda a, b, c: a * 2 ** (b % 32) + c)
    yield InstructionCase("v_add_lshl_u32", DWORD_TYPES, lambda a, b, c: (a + b) * 2 ** (c % 32))


CARRIES = {
    "v_add_co_u32 {d}, vcc, {a}, {b}": lambda a, b, carry: a + b,
    "v_sub_co_u32 {d}, vcc, {a}, {b}": lambda a, b, carry: a - b,
    "v_subrev_co_u32 {d}, vcc, {a}, {b}": lambda a, b, carry: b - a,
    "v_addc_co_u32 {d}, vcc, {a}, {b}, vcc": lambda a, b, carry: a + b + carry,
    "v_subb_co_u32 {d}, vcc, {a}, {b}, vcc": lambda a, b, carry: a - b - carry,
    "v_subbrev_co_u32 {d}, vcc, {a}, {b}, vcc": lambda a, b, carry: b - a - carry,
}


def make_carry_cases(text, exact):
    def compute_expected(a, b, flag, limit=U32.decode_value):
        return make_flag_result(limit(exact(a, b, flag)), not 0 <= exact(a, b, flag) < 2**32)

    yield InstructionCase(text, "u32 u32 u32", compute_expected)
    yield InstructionCase(
        text + " clamp", "u32 u32 u32", lambda a, b, flag: compute_expected(a, b, flag, U32.saturate_value)
    )
    yield InstructionCase(
        text.replace("vcc", "s[20:21]"),
        "u32 u32 u32",
        compute_expected,
        "s_mov_b64 s[20:21], vcc",
        "s_mov_b64 vcc, s[20:21]",
    )


def make_product_cases(dtype):
    def multiply_add(a, b, c):
        return a * b + c

    yield InstructionCase(f"v_mul_hi_{dtype}32", f"{dtype}32 {dtype}32 {dtype}32", lambda a, b: a * b // 2**32)
    yield InstructionCase(
        f"v_mul_hi_{dtype}32_{dtype}24", f"{dtype}32 {dtype}24 {dtype}24", lambda a, b: a * b // 2**32
    )
    yield from make_wrap_and_clamp_cases(
        f"v_mul_{dtype}32_{dtype}24", f"{dtype}32 {dtype}24 {dtype}24", lambda a, b: a * b
    )
    for n in (16, 24):
        yield from make_wrap_and_clamp_cases(
            f"v_mad_{dtype}32_{dtype}{n}", f"{dtype}32 {dtype}{n} {dtype}{n} {dtype}32", multiply_add
        )
    yield from make_wrap_and_clamp_cases(f"v_mad_{dtype}16", f"{dtype}16 " * 4, multiply_add, half=0)
    yield from make_wrap_and_clamp_cases(f"v_mad_legacy_{dtype}16", f"{dtype}16 " * 4, multiply_add)
    yield InstructionCase(
        f"v_mad_{dtype}64_{dtype}32 {{d}}, vcc, {{a}}, {{b}}, {{c}}",
        f"{dtype}64 {dtype}32 {dtype}32 {dtype}64",
        lambda a, b, c: make_flag_result(a * b + c, a * b + c >> 64 & 1),
    )


def make_min_max_cases(dtype):
    yield InstructionCase(f"v_min_{dtype}", f"{dtype} " * 3, lambda a, b: min(a, b))
    yield InstructionCase(f"v_max_{dtype}", f"{dtype} " * 3, lambda a, b: max(a, b))
    for rank, name in enumerate(("min3", "med3", "max3")):
        yield InstructionCase(f"v_{name}_{dtype}", f"{dtype} " * 4, lambda a, b, c, rank=rank: sorted((a, b, c))[rank])


def sum_absolute_differences(a, b, masked=False):
    return sum(abs(x - y) for x, y in zip(a, b, strict=True) if y or not masked)


def make_sliding_sad_reference(masked):
    return lambda a, b, c: [sum_absolute_differences(a[start : start + 4], b, masked) + c[start] for start in range(4)]


def make_sad_cases():
    octets = "u32 u8x4 u8x4 u32"
    yield from make_wrap_and_clamp_cases("v_sad_u8", octets, lambda a, b, c: sum_absolute_differences(a, b) + c)
    yield from make_wrap_and_clamp_cases(
        "v_sad_hi_u8", octets, lambda a, b, c: sum_absolute_differences(a, b) * 65536 + c
    )
    yield from make_wrap_and_clamp_cases(
        "v_msad_u8", octets, lambda a, b, c: sum_absolute_differences(a, b, masked=True) + c
    )
    yield from make_wrap_and_clamp_cases(
        "v_sad_u16", "u32 u16x2 u16x2 u32", lambda a, b, c: sum_absolute_differences(a, b) + c
    )
    yield from make_wrap_and_clamp_cases("v_sad_u32", DWORD_TYPES, lambda a, b, c: abs(a - b) + c)
    yield from make_wrap_and_clamp_cases("v_qsad_pk_u16_u8", "u16x4 u8x8 u8x4 u16x4", make_sliding_sad_reference(False))
    yield from make_wrap_and_clamp_cases("v_mqsad_pk_u16_u8", "u16x4 u8x8 u8x4 u16x4", make_sliding_sad_reference(True))
    yield from make_wrap_and_clamp_cases("v_mqsad_u32_u8", "u32x4 u8x8 u8x4 u32x4", make_sliding_sad_reference(True))
    yield InstructionCase("v_lerp_u8", "u8x4 " * 4, lambda a, b, c: [(a[n] + b[n] + c[n] % 2) // 2 for n in range(4)])


def make_dot_cases(dtype, bits):
    def compute_dot(a, b, c):
        return sum(x * y for x, y in zip(a, b, strict=True)) + c

    count = 32 // bits
    types = f"{dtype}32 {dtype}{bits}x{count} {dtype}{bits}x{count}"
    yield from make_wrap_and_clamp_cases(f"v_dot{count}_{dtype}32_{dtype}{bits}", f"{types} {dtype}32", compute_dot)
    if dtype == "i":
        yield InstructionCase(f"v_dot{count}c_i32_i{bits}", types, lambda a, b, d: compute_dot(a, b, d))


TABLES = {
    "sums": [*make_sum_cases(), *(case for entry in CARRIES.items() for case in make_carry_cases(*entry))],
    "products": [
        *make_product_cases("u"),
        *make_product_cases("i"),
        *(InstructionCase(f"v_mul_lo_{dtype}", f"{dtype} " * 3, lambda a, b: a * b) for dtype in ("u16", "u32")),
    ],
    "extremes": [case for dtype in ("u16", "i16", "u32", "i32") for case in make_min_max_cases(dtype)],
    "distances": [*make_sad_cases()],
    "dots": [case for dtype in "ui" for bits in (4, 8, 16) for case in make_dot_cases(dtype, bits)],
}
SUITES = [CrossTargetSuite(TABLES)]
test_other_targets_match_reference = SUITES[0].make_test()
test_integer_arithmetic_matches_reference = make_table_test(TABLES)
