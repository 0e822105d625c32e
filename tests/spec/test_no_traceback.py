"""Malformed cases and arguments raise only InputError, and valid ones are accepted."""

import os
from contextlib import suppress

import pytest
import yaml
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from harness.errors import InputError
from harness.spec.case import Case, parse_overrides
from harness.spec.json_schema import build_case_schema
from harness.workloads.arguments.parser import parse_argument
from harness.workloads.reduction.workload import get_parameter_defaults
from tests.support.commands import ADD_CASE, ADD_IR

SEED = int(os.environ.get("HARNESS_TEST_SEED", "0"))
SETTINGS = settings(max_examples=int(os.environ.get("HARNESS_TEST_EXAMPLES", "250")), deadline=None, database=None)

KEYS = sorted(
    {*build_case_schema()["definitions"], *get_parameter_defaults("reduction.ll.j2"), "include", "exclude", "llvm"}
)
TOKENS = [
    *("", " ", "\0", "~nobody-here", "x" * 5000, "9" * 5000, "add.ll", "a.c", "..", "iota", "@", "@\0", "@add.ll"),
    *("O2", "1e999999", "0x", ">1", ">", "8x8", "nan", "ok", "trap", "sroa", "hoist-allocas<", "'", "i32[4]", "a.py"),
    *("{{", "{{ opt }}", "{{ groups }}", "{{ [1, [2]] }}", "CHECK: a", "num_vgpr", ".x", "add:i32", "\u00b2", "\ud800"),
]
scalars = st.sampled_from([None, True, -1, 0, 1, 3, 2**70, 0.5, float("nan"), float("inf")]) | st.sampled_from(TOKENS)
keys = st.sampled_from(KEYS) | scalars
values = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=2), max_leaves=4
)
KEY_PATHS = [(), ("launch",), ("params",), ("matrix",), ("matrix", "include"), ("matrix", "exclude"), ("result",)]
KEY_PATHS += [("expect",), ("expect", "when"), ("expect", "metadata", "add"), ("expect", "check_ir")]
BASE_CASES = [ADD_CASE, "template: reduction.ll.j2\n", "source: a.c\n"]


@pytest.fixture(scope="module")
def case_directory(tmp_path_factory):
    case_directory = tmp_path_factory.mktemp("cases")
    (case_directory / "add.ll").write_text(ADD_IR)
    (case_directory / "a.c").write_text("int main() {}")
    return case_directory


def check_error_type(parse, strategies, valid_arguments):
    """`parse` must accept `valid_arguments`, and may raise only InputError for arguments from `strategies`."""
    parse(*valid_arguments)

    @seed(SEED)
    @SETTINGS
    @given(st.tuples(*strategies))
    def check_example(arguments):
        with suppress(InputError):
            parse(*arguments)

    check_example()


def load_case(directory, data, overrides=()):
    (directory / "case.yaml").write_bytes(data)
    variants = Case(directory / "case.yaml").list_variants(parse_overrides(overrides))
    assert variants or overrides
    assert all(isinstance(hash(variant.compile_key), int) for variant in variants)
    return variants


def test_arbitrary_value_at_any_key_raises_only_input_error(case_directory):
    def load_with_value(base_case, key_path, key, value):
        section = case = yaml.safe_load(base_case) | {"expect": {"outcome": "ok"}}
        for parent_key in key_path:
            section = section.setdefault(parent_key, {})
        section[key] = value
        load_case(case_directory, yaml.dump(case, sort_keys=False).encode())

    strategies = st.sampled_from(BASE_CASES), st.sampled_from(KEY_PATHS), keys, values
    check_error_type(load_with_value, strategies, (ADD_CASE, ("matrix",), "opt", [0, "O2"]))


def test_mutated_yaml_raises_only_input_error(case_directory):
    data = (ADD_CASE + "matrix: {opt: &a [0, 1]}\nexpect:\n  - when: {opt: *a}\n    outcome: ok\n").encode()

    def load_mutated(offset, removed_count, inserted):
        load_case(case_directory, data[:offset] + inserted + data[offset + removed_count :])

    insertions = st.text("[]{}:,&*!|>-?#'\" \t\n<01e._", max_size=5).map(str.encode) | st.binary(max_size=3)
    check_error_type(load_mutated, (st.integers(0, 150), st.integers(0, 5), insertions), (0, 0, b"#\n"))


def test_arbitrary_override_raises_only_input_error(case_directory):
    def load_with_override(base_case, key, value):
        load_case(case_directory, base_case.encode(), [f"{key}={value}"])

    check_error_type(load_with_override, map(st.sampled_from, (BASE_CASES, KEYS, TOKENS)), (ADD_CASE, "opt", "O2"))


@pytest.mark.parametrize("base_case", BASE_CASES)
def test_base_case_loads_with_a_valid_override(case_directory, base_case):
    (variant,) = load_case(case_directory, base_case.encode(), ["opt=O1"])
    assert variant.compile.opt == 1


def test_arbitrary_argument_raises_only_input_error(case_directory):
    def parse_spec(element_type, length, fill):
        assert parse_argument(f"{element_type}{length}={fill}", case_directory).dtype.kind == element_type[0]

    strategies = (
        st.sampled_from(["i8", "u64", "f16", "f64", "x", ""]),
        st.sampled_from(["", "[0]", "[1]", "[2]", "[300]"]) | scalars.map("[{}]".format),
        st.lists(scalars.map(str) | st.text("01-+.e_x ", max_size=4), max_size=2).map(",".join),
    )
    check_error_type(parse_spec, strategies, ("i8", "[2]", "1,-1"))
