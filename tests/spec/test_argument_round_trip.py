"""Arguments and results that `CaseWriter` formats are parsed back bit for bit."""

import pickle
from pathlib import Path

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.core.results import Launch
from harness.spec.yaml_reader import read_yaml
from harness.workloads.arguments.layout import get_bytes
from harness.workloads.arguments.parser import parse_argument, parse_elements
from harness.workloads.arguments.types import describe_type, format_type, parse_type
from harness.workloads.case_writer import CaseWriter, format_case

SEEDED = settings(max_examples=150, derandomize=True, deadline=None, database=None)
COUNTS = st.integers(1, 3)
VECTOR_ELEMENTS = st.sampled_from(["i8", "u16", "i32", "u64", "f16", "bf16", "f32", "f64", "ptr"])


def create_aggregates(members):
    member_lists = st.lists(members, min_size=1, max_size=3).map(", ".join)
    return (
        st.builds("[{} x {}]".format, COUNTS, members)
        | member_lists.map("{{ {} }}".format)
        | member_lists.map("<{{ {} }}>".format)
    )


TYPES = st.recursive(
    VECTOR_ELEMENTS | st.just("i1") | st.builds("<{} x {}>".format, COUNTS, VECTOR_ELEMENTS),
    create_aggregates,
    max_leaves=5,
)


@SEEDED
@given(TYPES)
def test_type_round_trips(text):
    assert format_type(pickle.loads(pickle.dumps(parse_type(text)))) == text


@SEEDED
@given(TYPES, st.sampled_from([None, 1, 2, 6]), st.sampled_from(["random(5)", "iota", "splat(0)", None]), st.randoms())
def test_argument_and_result_round_trip(tmp_path_factory, type_name, length, fill, random):
    """A `length` of None is a by-value argument, and a `fill` of None is arbitrary bytes, NaNs and padding included."""
    dtype, count = parse_type(type_name), length or 1
    if fill:
        elements = parse_elements(fill, dtype, count, Path())
    else:
        elements = np.frombuffer(bytes(random.choices([0, 1, 0x80, 0x3C, 0xFF], k=count * dtype.itemsize)), dtype)
    argument, writer = elements if length else elements[0], CaseWriter("case")
    sections = writer.format_launch(Launch((1, 1, 1), (1, 1, 1), (argument,))) | {
        "result": writer.format_result({0: elements})
    }
    _, case = read_yaml(format_case(sections))
    directory = tmp_path_factory.mktemp("data") if writer.files else Path()
    for name, data in writer.files.items():
        (directory / name).write_bytes(data)

    (spec,) = case["args"]
    parsed_argument = parse_argument(spec, directory)
    assert "{{" not in spec, "a case would read it as Jinja"
    assert (describe_type(parsed_argument), get_bytes(parsed_argument).tobytes()) == (
        describe_type(argument),
        elements.tobytes(),
    )
    assert np.asarray(parsed_argument).tobytes() == elements.tobytes(), "fingerprints hash these bytes"
    assert parse_elements(case["result"][0], dtype, count, directory).tobytes() == elements.tobytes()


def test_pointer_and_nan_scalar_specs_round_trip():
    specs = ["lds[48]", "ptr=null", "ptr=0x1000", "f32=0xffc00001", "bf16=0x7fc1", "f64=-0.0"]
    launch = Launch((1, 1, 1), (1, 1, 1), tuple(parse_argument(spec, Path()) for spec in specs))
    assert CaseWriter("case").format_launch(launch)["args"] == specs
