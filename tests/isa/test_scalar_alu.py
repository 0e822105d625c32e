"""The scalar ALU, with SCC."""

import operator

from tests.isa.bits import count_leading_bits, extract_field, find_lowest_digit, format_binary, reverse_bits
from tests.isa.operands import get_type
from tests.isa.rig import CrossTargetSuite, InstructionCase, make_flag_result, make_table_test

I32 = get_type("i32")
LOGIC = {
    "and": lambda a, b: a & b,
    "or": lambda a, b: a | b,
    "xor": lambda a, b: a ^ b,
    "andn2": lambda a, b: a & ~b,
    "orn2": lambda a, b: a | ~b,
    "nand": lambda a, b: ~a | ~b,
    "nor": lambda a, b: ~a & ~b,
    "xnor": lambda a, b: a ^ ~b,
}
EXEC_LOGIC = LOGIC | {"andn1": lambda a, b: b & ~a, "orn1": lambda a, b: b | ~a}
PREDICATES = {name: getattr(operator, name) for name in ("eq", "lt", "le", "gt", "ge")} | {"lg": operator.ne}
IMMEDIATES = (0, 2, 0x7FFF, 0x8000, 0xFFFF)


def make_nonzero_result(value, bits=32):
    return make_flag_result(value, value % 2**bits != 0)


def make_carry_result(value):
    return make_flag_result(value, not 0 <= value < 2**32)


def make_overflow_result(value):
    return make_flag_result(value, not -(2**31) <= value < 2**31)


def get_active_quads(value, bits):
    return [format_binary(value, bits)[start : start + 4] != "0000" for start in range(0, bits, 4)]


def make_bitwise_cases(n):
    unary, binary, shift, count = f"b{n} b{n}", f"b{n} b{n} b{n}", f"b{n} b{n} u32", f"i32 b{n}"
    yield InstructionCase(f"s_mov_b{n}", unary, lambda a: a)
    yield InstructionCase(f"s_cmov_b{n}", unary, lambda a, d, flag: a if flag else d)
    yield InstructionCase(f"s_cselect_b{n}", binary, lambda a, b, flag: a if flag else b)
    yield InstructionCase(f"s_not_b{n}", unary, lambda a: make_nonzero_result(~a, n))
    for name, combine in LOGIC.items():
        yield InstructionCase(
            f"s_{name}_b{n}", binary, lambda a, b, combine=combine: make_nonzero_result(combine(a, b), n)
        )
    yield InstructionCase(f"s_lshl_b{n}", shift, lambda a, b: make_nonzero_result(a * 2 ** (b % n), n))
    yield InstructionCase(f"s_lshr_b{n}", shift, lambda a, b: make_nonzero_result(a // 2 ** (b % n), n))
    yield InstructionCase(f"s_ashr_i{n}", f"i{n} i{n} u32", lambda a, b: make_nonzero_result(a // 2 ** (b % n), n))
    yield InstructionCase(f"s_bfm_b{n}", f"b{n} u32 u32", lambda a, b: (2 ** (a % n) - 1) * 2 ** (b % n))
    for dtype in "ui":
        yield InstructionCase(
            f"s_bfe_{dtype}{n}",
            f"{dtype}{n} {dtype}{n} u16x2",
            lambda a, b, dtype=dtype: make_nonzero_result(extract_field(a, b[0] % n, b[1] % 128, dtype == "i"), n),
        )
    yield InstructionCase(f"s_brev_b{n}", unary, lambda a: reverse_bits(a, n))
    for digit in "01":
        yield InstructionCase(
            f"s_bcnt{digit}_i32_b{n}",
            count,
            lambda a, digit=digit: make_nonzero_result(format_binary(a, n).count(digit)),
        )
        yield InstructionCase(f"s_ff{digit}_i32_b{n}", count, lambda a, digit=digit: find_lowest_digit(digit, a, n))
        yield InstructionCase(
            f"s_bitcmp{digit}_b{n} {{a}}, {{b}}",
            shift,
            lambda a, b, digit=digit: {"flag": format_binary(a, n)[-1 - b % n] == digit},
        )
    yield InstructionCase(f"s_flbit_i32_b{n}", count, lambda a: count_leading_bits(a, n))
    yield InstructionCase("s_flbit_i32" + "_i64" * (n == 64), f"i32 i{n}", lambda a: count_leading_bits(a, n))
    yield InstructionCase(f"s_bitset0_b{n}", f"b{n} u32", lambda d, a: d & ~(2 ** (a % n)))
    yield InstructionCase(f"s_bitset1_b{n}", f"b{n} u32", lambda d, a: d | 2 ** (a % n))
    yield InstructionCase(
        f"s_wqm_b{n}",
        unary,
        lambda a: make_nonzero_result(int("".join("0f"[is_active] for is_active in get_active_quads(a, n)), 16), n),
    )
    yield InstructionCase(
        f"s_quadmask_b{n}",
        unary,
        lambda a: make_nonzero_result(int("".join("01"[is_active] for is_active in get_active_quads(a, n)), 2)),
    )


def make_arithmetic_cases():
    unsigned, signed = "u32 u32 u32", "i32 i32 i32"
    yield InstructionCase("s_add_u32", unsigned, lambda a, b: make_carry_result(a + b))
    yield InstructionCase("s_sub_u32", unsigned, lambda a, b: make_carry_result(a - b))
    yield InstructionCase("s_addc_u32", unsigned, lambda a, b, flag: make_carry_result(a + b + flag))
    yield InstructionCase("s_subb_u32", unsigned, lambda a, b, flag: make_carry_result(a - b - flag))
    yield InstructionCase("s_add_i32", signed, lambda a, b: make_overflow_result(a + b))
    yield InstructionCase("s_sub_i32", signed, lambda a, b: make_overflow_result(a - b))
    yield InstructionCase("s_mul_i32", signed, lambda a, b: a * b)
    yield InstructionCase("s_absdiff_i32", signed, lambda a, b: make_nonzero_result(abs(I32.decode_value(a - b))))
    yield InstructionCase("s_abs_i32", "i32 i32", lambda a: make_nonzero_result(abs(a)))
    for n in (1, 2, 3, 4):
        yield InstructionCase(f"s_lshl{n}_add_u32", unsigned, lambda a, b, n=n: make_carry_result(a * 2**n + b))
    for dtype, types in (("u32", unsigned), ("i32", signed)):
        yield InstructionCase(f"s_mul_hi_{dtype}", types, lambda a, b: a * b // 2**32)
        yield InstructionCase(f"s_min_{dtype}", types, lambda a, b: make_flag_result(min(a, b), a < b))
        yield InstructionCase(f"s_max_{dtype}", types, lambda a, b: make_flag_result(max(a, b), a > b))
    for dtype in ("i8", "i16"):
        yield InstructionCase(f"s_sext_i32_{dtype}", f"i32 {dtype}", lambda a: a)
    for name, low, high in (("ll", 0, 0), ("lh", 0, 1), ("hh", 1, 1)):
        yield InstructionCase(
            f"s_pack_{name}_b32_b16", "u16x2 u16x2 u16x2", lambda a, b, low=low, high=high: [a[low], b[high]]
        )
    yield InstructionCase(
        "s_bitreplicate_b64_b32", "b64 b32", lambda a: int("".join(digit * 2 for digit in format_binary(a, 32)), 2)
    )


def make_sopk_cases(raw):
    k = get_type("i16").decode_value(raw)
    yield InstructionCase(f"s_movk_i32 {{d}}, {raw}", "i32", lambda: k)
    yield InstructionCase(f"s_cmovk_i32 {{d}}, {raw}", "i32", lambda d, flag: k if flag else d)
    yield InstructionCase(f"s_addk_i32 {{d}}, {raw}", "i32", lambda d: make_overflow_result(d + k))
    yield InstructionCase(f"s_mulk_i32 {{d}}, {raw}", "i32", lambda d: d * k)


def make_comparison_cases(name, predicate):
    for dtype in ("u32", "i32", "u64")[: 3 if name in ("eq", "lg") else 2]:
        yield InstructionCase(
            f"s_cmp_{name}_{dtype} {{a}}, {{b}}", f"{dtype} {dtype} {dtype}", lambda a, b: {"flag": predicate(a, b)}
        )
    for dtype, k in (("u32", 0xFFFF), ("i32", -1)):
        yield InstructionCase(
            f"s_cmpk_{name}_{dtype} {{a}}, 0xffff", f"{dtype} {dtype}", lambda a, k=k: {"flag": predicate(a, k)}
        )


def make_exec_cases(name, combine):
    """Operand b supplies EXEC before the instruction, and receives it afterwards."""
    setup = {"before": "s_mov_b64 exec, {b}", "after": "s_mov_b64 {b}, exec"}

    def compute_result(a, b):
        return make_nonzero_result(combine(a, b), 64) | {"b": combine(a, b)}

    yield InstructionCase(
        f"s_{name}_saveexec_b64 {{d}}, {{a}}", "b64 b64 b64", lambda a, b: compute_result(a, b) | {"d": b}, **setup
    )
    if name.startswith("andn"):
        yield InstructionCase(f"s_{name}_wrexec_b64 {{d}}, {{a}}", "b64 b64 b64", compute_result, **setup)


def make_mode_register_cases(start, width):
    """MODE is initialised from the low ten bits of operand a."""
    hwreg, all_fields = f"hwreg(HW_REG_MODE, {start}, {width})", "hwreg(HW_REG_MODE, 0, 10)"
    setup = {"before": f"s_setreg_b32 {all_fields}, {{a}}", "after": "s_getreg_b32 {d}, hwreg(HW_REG_MODE)"}

    def replace_field(old, new):
        return old % 1024 + (new % 2**width - extract_field(old, start, width, False)) * 2**start

    yield InstructionCase(
        f"s_getreg_b32 {{d}}, {hwreg}", "b32 b32", lambda a: extract_field(a, start, width, False), setup["before"]
    )
    yield InstructionCase(f"s_setreg_b32 {hwreg}, {{b}}", "b32 b32 b32", lambda a, b: replace_field(a, b), **setup)
    yield InstructionCase(f"s_setreg_imm32_b32 {hwreg}, 0xf35", "b32 b32", lambda a: replace_field(a, 0xF35), **setup)


TABLES = {
    "32 bits": [*make_bitwise_cases(32)],
    "64 bits": [*make_bitwise_cases(64)],
    "arithmetic": [*make_arithmetic_cases(), *(case for raw in IMMEDIATES for case in make_sopk_cases(raw))],
    "comparisons": [case for arguments in PREDICATES.items() for case in make_comparison_cases(*arguments)],
    "exec": [case for arguments in EXEC_LOGIC.items() for case in make_exec_cases(*arguments)],
    "mode": [case for arguments in ((0, 4), (4, 2), (3, 7), (9, 1)) for case in make_mode_register_cases(*arguments)],
}
SUITES = [CrossTargetSuite(TABLES)]
test_other_targets_match_reference = SUITES[0].make_test()
test_scalar_alu_matches_reference = make_table_test(TABLES)
