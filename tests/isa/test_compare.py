"""Vector comparisons, to VCC and to EXEC."""

import math

from tests.isa.operands import SIGNALLING, FloatMode, get_type, is_negative
from tests.isa.rig import CrossTargetSuite, InstructionCase, make_table_test

# A predicate's index is a truth table: bit 0 is less, 1 equal, 2 greater and 3 unordered.
INTEGER_PREDICATES = ("f", "lt", "eq", "le", "gt", "ne", "ge", "t")
FLOAT_PREDICATES = ("f", "lt", "eq", "le", "gt", "lg", "ge", "o", "u", "nge", "nlg", "ngt", "nle", "neq", "nlt", "tru")


def compare_values(a, b):
    return 1 if a < b else 2 if a == b else 4 if a > b else 8


def classify_float(value, dtype):
    if value != value:
        return 0 if value is SIGNALLING else 1
    magnitude_class = (
        0 if value == 0 else 1 if get_type(dtype).flush_denormal(value) == 0 else 2 if math.isfinite(value) else 3
    )
    return (5, 4, 3, 2)[magnitude_class] if is_negative(value) else (6, 7, 8, 9)[magnitude_class]


def make_cmp_and_cmpx_cases(name, types, predicate, **options):
    yield InstructionCase(f"v_cmp_{name} vcc, {{a}}, {{b}}", types, lambda a, b: {"flag": predicate(a, b)}, **options)
    text = f"v_cmpx_{name} vcc, {{a}}, {{b}}"
    yield InstructionCase(text, types, lambda a, b: dict.fromkeys(("flag", "active"), predicate(a, b)), **options)


def make_class_cases(dtype):
    return make_cmp_and_cmpx_cases(
        f"class_{dtype}", f"b32 {dtype} b32", lambda a, b: b >> classify_float(a, dtype) & 1, flushes_inputs=False
    )


def make_comparison_cases(dtype):
    for truth_table, name in enumerate(FLOAT_PREDICATES if dtype[0] == "f" else INTEGER_PREDICATES):
        yield from make_cmp_and_cmpx_cases(
            f"{name}_{dtype}",
            f"b32 {dtype} {dtype}",
            lambda a, b, truth_table=truth_table: truth_table & compare_values(a, b),
        )
    if dtype[0] == "f":
        yield from make_class_cases(dtype)
    text, after = f"v_cmp_lt_{dtype} s[20:21], {{a}}, {{b}}", "s_mov_b64 vcc, s[20:21]"
    yield InstructionCase(text, f"b32 {dtype} {dtype}", lambda a, b: {"flag": a < b}, after=after)


TABLES = {letter + str(bits): [*make_comparison_cases(letter + str(bits))] for letter in "uif" for bits in (16, 32, 64)}
FLUSHED = [
    case
    for dtype in ("f16", "f32", "f64")
    for case in TABLES[dtype]
    if case.mnemonic.startswith(("v_cmp_eq", "v_cmp_cl"))
]
SUITES = [CrossTargetSuite(TABLES)]
test_other_targets_match_reference = SUITES[0].make_test()
test_comparisons_match_reference = make_table_test(TABLES)
test_denormal_flushing_affects_comparisons_but_not_class_tests = make_table_test(
    {"floats": FLUSHED}, [FloatMode(float_denorm_mode_32=0, float_denorm_mode_16_64=0)]
)
