"""The operands must expose a dropped or repeated lane, and every evaluation order must give the expected value."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.amdgcn.target import find_target
from harness.workloads.reduction.kernel_parameters import ReductionParameters

INTEGERS = ["i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64"]
REALS = ["f16", "f32", "f64"]
COMPLEX = {"c32": np.complex64, "c64": np.complex128}
UFUNCS = {
    "add": np.add,
    "sub": np.add,
    "mul": np.multiply,
    "bit_and": np.bitwise_and,
    "bit_or": np.bitwise_or,
    "bit_xor": np.bitwise_xor,
    "and": np.logical_and,
    "or": np.logical_or,
    "eqv": np.equal,
    "neqv": np.not_equal,
    "min": np.minimum,
    "max": np.maximum,
}
ARITHMETIC = [(op, type) for op in ("add", "sub", "mul") for type in [*INTEGERS, *REALS, *COMPLEX]]
PAIRS = [
    *ARITHMETIC,
    *((op, type) for op in ("and", "or", "min", "max") for type in INTEGERS + REALS),
    *((op, type) for op in ("bit_and", "bit_or", "bit_xor", "eqv", "neqv") for type in INTEGERS),
]
FULLY_OBSERVABLE_PAIRS = [pair for pair in PAIRS if pair[0] in ("add", "sub", "mul", "bit_xor") and pair[1] != "f16"]
every_pair = pytest.mark.parametrize(("op", "type"), PAIRS)
quick = settings(max_examples=8, derandomize=True, deadline=None)


def create_arguments(**params):
    workload = ReductionParameters(**params).create_workload("reduction.ll.j2", b"", find_target("gfx90a"))
    return workload.launch.args, workload.expected


def generate_operands(op, type="i32", **params):
    """Returns the inputs followed by the initial value, and the expected result."""
    (initial, inputs, _), expected = create_arguments(op=op, type=type, **params)
    values = np.concatenate([-inputs if op == "sub" else inputs, initial])
    return values.view(COMPLEX.get(type, values.dtype)), expected[0]


def fold_values(op, values):
    """Reduces `values` sequentially, rounding each step to their type."""
    if op in ("and", "or", "eqv", "neqv"):
        return UFUNCS[op].accumulate(values != 0)[-1:].astype(values.dtype)
    return UFUNCS[op].accumulate(values, dtype=values.dtype)[-1:].view(values.real.dtype)


@every_pair
@quick
@given(st.integers(0, 3000), st.sampled_from(["initial", "nowhere", 0, -1]), st.integers(0, 99))
def test_every_order_gives_the_expected_value(op, type, iterations, position, seed):
    values, expected = generate_operands(op, type, iterations=iterations, extreme_at=position)
    assert expected.describe_difference(fold_values(op, np.random.default_rng(seed).permutation(values))) is None


@every_pair
@quick
@given(st.integers(1, 3000) | st.just(100_000), st.integers(-3000, 3000) | st.just("initial"))
def test_dropping_the_sentinel_changes_the_result(op, type, iterations, position):
    values, expected = generate_operands(op, type, iterations=iterations, extreme_at=position)
    assert expected.describe_difference(
        fold_values(op, np.delete(values, -1 if position == "initial" else position % iterations))
    )


@pytest.mark.parametrize(
    ("op", "type", "iterations"),
    [
        *((*pair, iterations) for pair in FULLY_OBSERVABLE_PAIRS for iterations in (1, 130, 100_000)),
        *((op, type, 2**20) for op in ("add", "mul") for type in ("f32", "c32")),
        *[("add", "f16", 2046), ("mul", "f16", 63), ("eqv", "i8", 130), ("neqv", "i64", 130)],
    ],
)
def test_dropping_or_repeating_any_operand_changes_the_result(op, type, iterations):
    values, expected = generate_operands(op, type, iterations=iterations, extreme_at="nowhere")
    assert expected.describe_difference(fold_values(op, values)) is None
    smallest_index = int(np.abs(values).argmin())
    for index in range(len(values)) if iterations < 1000 else [smallest_index]:
        assert expected.describe_difference(fold_values(op, np.delete(values, index)))
        assert expected.describe_difference(fold_values(op, np.append(values, values[index])))


@pytest.mark.parametrize("op", ["add", "mul"])
@pytest.mark.parametrize("type", ["i32", "i64", "f16", "f32", "f64", *COMPLEX])
def test_dropping_a_wave_changes_the_result(op, type):
    values, expected = generate_operands(op, type, iterations=100_000, extreme_at=0)
    assert expected.describe_difference(fold_values(op, values[64:]))


@pytest.mark.parametrize("op", ["min", "max"])
def test_min_max_detects_a_spurious_zero_and_wrong_signedness(op):
    values, expected = generate_operands(op, extreme_at=2)
    assert expected.describe_difference(fold_values(op, np.append(values, np.int32(0))))
    for type, reinterpreted_type in [("i32", np.uint32), ("u8", np.int8)]:
        values, expected = generate_operands(op, type, extreme_at=3)
        assert expected.describe_difference(fold_values(op, values.view(reinterpreted_type)).view(values.dtype))


@pytest.mark.parametrize(
    ("op", "wrong_identity"),
    [("and", 0), ("or", 1), ("bit_and", 2**32 - 1), ("bit_or", 1), ("min", 2**63 - 2), ("max", 0)],
)
def test_wrong_identity_changes_the_result_without_a_sentinel(op, wrong_identity):
    values, expected = generate_operands(op, "i64", extreme_at="nowhere")
    assert expected.describe_difference(fold_values(op, np.append(values, wrong_identity)))


def test_elements_and_variables_have_independent_operands():
    (first, first_inputs, second, second_inputs, _), expected = create_arguments(elements=3, others="add:i32[3]")
    for initial, inputs, index in [(first, first_inputs, 0), (second, second_inputs, 2)]:
        assert expected[index].describe_difference(initial + inputs.reshape(-1, 3).sum(axis=0, dtype=np.int32)) is None
    assert len({*expected[0].values, *expected[2].values}) == 6


def test_struct_comparison_checks_members_and_ignores_padding():
    _, expected = create_arguments(type="i8", members=["max:f64", "bit_xor:i16"])
    compared_offsets = []
    for offset in range(24):
        actual = expected[0].values.copy()
        actual[offset] ^= 1
        if expected[0].describe_difference(actual):
            compared_offsets.append(offset)
    assert compared_offsets == [0, *range(8, 18)]
