"""Vector moves, logic, shifts and bit fields."""

from tests.isa.bits import count_leading_bits, extract_field, find_lowest_digit, format_binary, reverse_bits
from tests.isa.rig import CrossTargetSuite, InstructionCase, make_table_test

UNARY, BINARY, TERNARY = "b32 b32", "b32 b32 b32", "b32 b32 b32 b32"


def permute_bytes(a, b, c):
    source = b + a
    choices = [*source, *(255 * (source[index] >= 128) for index in (1, 3, 5, 7)), 0, 255]
    return [choices[min(selector, 13)] for selector in c]


def make_shift_cases(width):
    yield InstructionCase(f"v_lshlrev_b{width}", f"b{width} u32 b{width}", lambda a, b: b * 2 ** (a % width))
    yield InstructionCase(f"v_lshrrev_b{width}", f"b{width} u32 b{width}", lambda a, b: b // 2 ** (a % width))
    yield InstructionCase(f"v_ashrrev_i{width}", f"i{width} u32 i{width}", lambda a, b: b // 2 ** (a % width))


TO_A7, FROM_A9 = "v_accvgpr_write_b32 a7, {a}", "v_accvgpr_read_b32 {d}, a9"
TABLES = {
    "logic": [
        InstructionCase("v_mov_b32", UNARY, lambda a: a),
        InstructionCase("v_swap_b32", UNARY, lambda a, d: {"d": a, "a": d}),
        InstructionCase("v_accvgpr_write_b32 a9, {a}", UNARY, lambda a: a, after=FROM_A9),
        InstructionCase("v_accvgpr_read_b32 {d}, a7", UNARY, lambda a: a, before=TO_A7),
        InstructionCase("v_accvgpr_mov_b32 a9, a7", UNARY, lambda a: a, TO_A7, FROM_A9),
        InstructionCase("v_cndmask_b32 {d}, {a}, {b}, vcc", BINARY, lambda a, b, flag: b if flag else a),
        InstructionCase(
            "v_cndmask_b32 {d}, {a}, {b}, s[20:21]",
            BINARY,
            lambda a, b, flag: a if flag else b,
            "s_not_b64 s[20:21], vcc",
        ),
        InstructionCase("v_not_b32", UNARY, lambda a: ~a),
        InstructionCase("v_and_b32", BINARY, lambda a, b: a & b),
        InstructionCase("v_or_b32", BINARY, lambda a, b: a | b),
        InstructionCase("v_xor_b32", BINARY, lambda a, b: a ^ b),
        InstructionCase("v_xnor_b32", BINARY, lambda a, b: a ^ ~b),
        InstructionCase("v_or3_b32", TERNARY, lambda a, b, c: a | b | c),
        InstructionCase("v_and_or_b32", TERNARY, lambda a, b, c: (a & b) | c),
        InstructionCase("v_lshl_or_b32", TERNARY, lambda a, b, c: a * 2 ** (b % 32) | c),
        InstructionCase("v_bfi_b32", TERNARY, lambda a, b, c: c ^ (a & (b ^ c))),
    ],
    "fields": [
        *(case for width in (16, 32, 64) for case in make_shift_cases(width)),
        InstructionCase("v_alignbit_b32", TERNARY, lambda a, b, c: (a * 2**32 + b) // 2 ** (c % 32)),
        InstructionCase("v_alignbyte_b32", TERNARY, lambda a, b, c: (a * 2**32 + b) // 256 ** (c % 4)),
        InstructionCase("v_bfe_u32", TERNARY, lambda a, b, c: extract_field(a, b % 32, c % 32, signed=False)),
        InstructionCase("v_bfe_i32", "i32 i32 u32 u32", lambda a, b, c: extract_field(a, b % 32, c % 32, signed=True)),
        InstructionCase("v_bfm_b32", BINARY, lambda a, b: (2 ** (a % 32) - 1) * 2 ** (b % 32)),
        InstructionCase("v_bfrev_b32", UNARY, lambda a: reverse_bits(a, 32)),
        InstructionCase("v_bcnt_u32_b32", BINARY, lambda a, b: format_binary(a, 32).count("1") + b),
        InstructionCase("v_ffbl_b32", UNARY, lambda a: find_lowest_digit("1", a, 32)),
        InstructionCase("v_ffbh_u32", UNARY, lambda a: count_leading_bits(a, 32)),
        InstructionCase("v_ffbh_i32", "i32 i32", lambda a: count_leading_bits(a, 32)),
        InstructionCase("v_mbcnt_lo_u32_b32", BINARY, lambda a, b, lane: (a % 2**lane).bit_count() + b),
        InstructionCase("v_mbcnt_hi_u32_b32", BINARY, lambda a, b, lane: (a * 2**32 % 2**lane).bit_count() + b),
        InstructionCase("v_perm_b32", "u8x4 " * 4, permute_bytes),
        InstructionCase(
            "v_perm_b32 {d}, {a}, {b}, v20",
            "u8x4 " * 4,
            lambda a, b, c: permute_bytes(a, b, [selector % 16 for selector in c]),
            before="v_and_b32 v20, 0x0f0f0f0f, {c}",
        ),
    ],
}
SUITES = [CrossTargetSuite(TABLES)]
test_other_targets_match_reference = SUITES[0].make_test()
test_bitwise_opcodes_match_reference = make_table_test(TABLES)
