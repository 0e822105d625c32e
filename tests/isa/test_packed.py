"""Packed and mixed-precision arithmetic, with every choice of halves."""

import random
from fractions import Fraction

from tests.isa.operands import (
    DOWN,
    UP,
    FloatMode,
    abs_float,
    add_exact,
    clamp_float,
    fma_exact,
    get_type,
    multiply_exact,
    negate_float,
    select_extremum,
)
from tests.isa.rig import CrossTargetSuite, InstructionCase, make_table_test

F32 = get_type("f32")
INTEGER_OPERATIONS = {
    "add": (("u16", "i16"), 2, lambda mode, a, b: a + b),
    "sub": (("u16", "i16"), 2, lambda mode, a, b: a - b),
    "mad": (("u16", "i16"), 3, lambda mode, a, b, c: a * b + c),
    "mul_lo": (("u16",), 2, lambda mode, a, b: a * b),
    "min": (("u16", "i16"), 2, lambda mode, a, b: min(a, b)),
    "max": (("u16", "i16"), 2, lambda mode, a, b: max(a, b)),
    "lshlrev": (("b16",), 2, lambda mode, a, b: b * 2 ** (a % 16)),
    "lshrrev": (("b16",), 2, lambda mode, a, b: b // 2 ** (a % 16)),
    "ashrrev": (("i16",), 2, lambda mode, a, b: b // 2 ** (a % 16)),
}
FLOAT_OPERATIONS = {
    "add": (("f16", "f32"), 2, lambda mode, a, b: add_exact(a, b)),
    "mul": (("f16", "f32"), 2, lambda mode, a, b: multiply_exact(a, b)),
    "fma": (("f16", "f32"), 3, lambda mode, a, b, c: fma_exact(a, b, c)),
    "min": (("f16",), 2, lambda mode, a, b: select_extremum(min, mode, a, b)),
    "max": (("f16",), 2, lambda mode, a, b: select_extremum(max, mode, a, b)),
}


def format_modifiers(modifiers):
    return "".join(f" {name}:{bits}" for name, bits in modifiers.items())


def make_packed_case(name, dtype, count, exact, clamp=False, **modifiers):
    defaults = {"op_sel": [0] * count, "op_sel_hi": [1] * count, "neg_lo": [0] * count, "neg_hi": [0] * count}
    bits = defaults | modifiers

    def compute_expected(a, b, c, mode):
        halves = []
        for selectors, signs in ((bits["op_sel"], bits["neg_lo"]), (bits["op_sel_hi"], bits["neg_hi"])):
            chosen = zip((a, b, c), selectors, signs, strict=False)
            value = exact(
                mode,
                *(negate_float(source[selector]) if sign else source[selector] for source, selector, sign in chosen),
            )
            halves.append(
                value
                if not clamp
                else clamp_float(value, mode)
                if dtype[0] == "f"
                else get_type(dtype).saturate_value(value)
            )
        return halves

    text = f"v_pk_{name}_{dtype} " + ", ".join(["{d}", "{a}", "{b}", "{c}"][: count + 1])
    return InstructionCase(text + format_modifiers(modifiers) + " clamp" * clamp, f"{dtype}x2 " * 4, compute_expected)


def make_packed_cases(table):
    rng = random.Random(0)
    for name, (types, count, exact) in table.items():
        for dtype in types:
            names = ("op_sel", "op_sel_hi", "neg_lo", "neg_hi")[: 4 if dtype[0] == "f" else 2]
            chosen = {modifier: [rng.getrandbits(1) for _ in range(count)] for modifier in names}
            yield make_packed_case(name, dtype, count, exact, **chosen)
            yield make_packed_case(
                name, dtype, count, exact, **{modifier: [1 - bit for bit in bits] for modifier, bits in chosen.items()}
            )
            if dtype[0] == "f" or name in ("add", "sub", "mad"):
                yield make_packed_case(name, dtype, count, exact, clamp=True)


def make_mix_case(name, narrow, upper, clamp=False):
    """The f16 forms round the f32 result."""

    def compute_expected(a, b, c, mode):
        x, y, z = (
            source[up] if is_narrow else source for source, is_narrow, up in zip((a, b, c), narrow, upper, strict=True)
        )
        value = F32.round_value(fma_exact(negate_float(x), abs_float(y), negate_float(abs_float(z))), mode)
        return clamp_float(value, mode) if clamp else value

    types = " ".join([name[-3:], *("f16x2" if source else "f32" for source in narrow)])
    text = f"v_fma_{name} {{d}}, -{{a}}, |{{b}}|, -|{{c}}|" + format_modifiers({"op_sel": upper, "op_sel_hi": narrow})
    return InstructionCase(
        text + " clamp" * clamp, types, compute_expected, half={"mixlo_f16": 0, "mixhi_f16": 1}.get(name)
    )


def compute_dot2(a, b, c):
    value = add_exact(multiply_exact(a[0], b[0]), multiply_exact(a[1], b[1]))
    return F32.flush_denormal(
        F32.round_value(add_exact(0.0 if value == 0 and isinstance(value, Fraction) else value, F32.flush_denormal(c)))
    )


DOT, MOVE = "v_dot2_f32_f16 {d}, {a}, {b}, {c}", "v_pk_mov_b32 {d}, {a}, {b}"
HALVES, DOT_TYPES = "f16x2 " * 3, "f32 f16x2 f16x2 f32"
ROUNDING = {
    "floats": [
        *make_packed_cases(FLOAT_OPERATIONS),
        InstructionCase("v_pk_fmac_f16", HALVES, lambda a, b, d: [*map(fma_exact, a, b, d, strict=False)]),
    ],
    "mixed": [
        make_mix_case(name, *choice)
        for name in ("mix_f32", "mixlo_f16", "mixhi_f16")
        for choice in (([0, 0, 0], [0, 0, 0]), ([1, 0, 1], [1, 0, 0]), ([1, 1, 1], [0, 1, 1], True))
    ],
}
TABLES = {
    "integers": [*make_packed_cases(INTEGER_OPERATIONS)],
    "moves": [
        InstructionCase(f"{MOVE} op_sel:[{x},{y}]", "b32x2 " * 3, lambda a, b, x=x, y=y: [a[x], b[y]])
        for x in (0, 1)
        for y in (0, 1)
    ],
    "dots": [
        InstructionCase(DOT, DOT_TYPES, compute_dot2),
        InstructionCase(DOT + " clamp", DOT_TYPES, lambda a, b, c, mode: clamp_float(compute_dot2(a, b, c), mode)),
        InstructionCase(
            DOT + " neg_lo:[1,0,1] neg_hi:[0,1,1]",
            DOT_TYPES,
            lambda a, b, c: compute_dot2([negate_float(a[0]), a[1]], [b[0], negate_float(b[1])], negate_float(c)),
        ),
        InstructionCase("v_dot2c_f32_f16", "f32 f16x2 f16x2", lambda a, b, d: compute_dot2(a, b, d)),
    ],
    "constants": [
        InstructionCase("v_dot2c_f32_f16 {d}, 2.0, {a}", "f32 f16x2", lambda a, d: compute_dot2([2.0, 0.0], a, d)),
        InstructionCase(
            "v_pk_fmac_f16 {d}, 2.0, {a}", HALVES, lambda a, d: [*map(fma_exact, [2.0, 0.0], a, d, strict=False)]
        ),
        InstructionCase(
            "v_pk_mul_f16 {d}, {a}, 0.5 op_sel_hi:[1,0]",
            HALVES,
            lambda a: [multiply_exact(element, 0.5) for element in a],
        ),
        InstructionCase("v_pk_add_f16 {d}, {a}, 1.0", HALVES, lambda a: [add_exact(a[0], 1.0), add_exact(a[1], 0.0)]),
        InstructionCase(
            "v_pk_mul_f32 {d}, {a}, 4.0 op_sel_hi:[1,0]",
            "f32x2 f32x2",
            lambda a: [multiply_exact(element, 4.0) for element in a],
        ),
        InstructionCase("v_pk_add_u16 {d}, {a}, 5", "u16x2 u16x2", lambda a: [a[0] + 5, a[1]]),
        InstructionCase("v_pk_add_u16 {d}, {a}, -5", "u16x2 u16x2", lambda a: [a[0] - 5, a[1] - 1]),
        InstructionCase("v_pk_add_u16 {d}, {a}, 1.0", "u16x2 u16x2", lambda a: [a[0], a[1] + 0x3F80]),
        InstructionCase(
            "v_fma_mix_f32 {d}, {a}, 2.0, 0.5 op_sel_hi:[0,1,0]", "f32 f32", lambda a: fma_exact(a, 2.0, 0.5)
        ),
    ],
    "destination overlaps sources": [
        InstructionCase(
            "v_pk_add_f32 {d}, {d}, {a} op_sel:[1,0] op_sel_hi:[0,1]",
            "f32x2 f32x2",
            lambda a, d: [*map(add_exact, d[::-1], a, strict=False)],
        ),
        InstructionCase("v_pk_mov_b32 {d}, {d}, {d} op_sel:[1,0]", "b32x2", lambda d: d[::-1]),
    ],
}
SUITES = [CrossTargetSuite(TABLES | ROUNDING)]
test_other_targets_match_reference = SUITES[0].make_test()
test_packed_opcodes_match_reference = make_table_test(TABLES)
test_packed_and_mixed_floats_round_correctly = make_table_test(ROUNDING, [FloatMode(), FloatMode(UP, DOWN, 0, 3)])
