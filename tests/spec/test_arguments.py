from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.errors import InputError
from harness.workloads.arguments.expected import ExpectedBuffer
from harness.workloads.arguments.layout import convert_to_lists, get_bytes
from harness.workloads.arguments.parser import parse_argument, parse_elements
from harness.workloads.arguments.types import describe_type


@pytest.mark.parametrize(
    ("spec", "type_name", "value"),
    [
        ("i32=5", "i32", 5),
        ("i8=-128", "i8", -128),
        ("u64=18446744073709551615", "u64", 2**64 - 1),
        ("u32=0xff", "u32", 255),
        ("i64=1e5", "i64", 100_000),
        ("i32=100_000", "i32", 100_000),
        ("f64=-inf", "f64", -np.inf),
        ("i32[3]", "i32[3]", [0, 0, 0]),
        ("f32[3]=1, 2.5,3", "f32[3]", [1, 2.5, 3]),
        ("u16[4]=iota", "u16[4]", [0, 1, 2, 3]),
        ("u16[2]=@data.bin", "u16[2]", [0x0201, 0x0403]),
    ],
)
def test_spec_parses_to_its_type_and_value(spec, type_name, value, tmp_path):
    (tmp_path / "data.bin").write_bytes(bytes([1, 2, 3, 4]))
    argument = parse_argument(spec, tmp_path)
    assert (describe_type(argument), argument.tolist()) == (type_name, value)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("i32", "write a scalar as i32=5"),
        ("i33=1", "unknown type 'i33'"),
        ("i32=1.5", "not an integer"),
        ("u8=256", "expected 0 to 255"),
        ("f16=1e9", "too large for f16"),
        ("i32[3]=1,2", "expected 3 values, found 2"),
        ("i32[1e15]", "over the limit of 1,024 MiB"),
        ("i32[2]=@data.bin", "has 4 bytes, but the buffer has 8"),
        ("i32[2]=@absent.bin", "cannot read"),
        ("i32[3]=7", r"expected 3 values, found 1; splat\(7\)"),
        ("i1=2", "expected 0 to 1"),
        ("bf16=3.4e38", "too large for bf16"),
        ("f16[70000]=iota", "too large for f16"),
        ("f32=0x10", "8 hexadecimal digits"),
        ("<2 x i32>=1", "expected 2 values, found 1"),
        ("<2 x i32=1,2", "missing '>' in the type"),
        ("<4 x i1>=1,0,1,0", "bit-packed"),
        ("{i8, i32}[2]={1,2,3},{4}", "expected 2 values, found 3"),
        ("{i8, i32}={1,2", "missing '}' in the values"),
        ("{i8, i32}=300,1", "expected -128 to 127"),
        ("i32[2]=1,,2", "unexpected ','"),
        ("{i8, i64}[100000000]", "over the limit of 1,024 MiB"),
        ("[9999999999 x i32]=iota", "over the limit of 1,048,576"),
        ("{" * 99 + "i8" + "}" * 99 + "=1", "limit of 32 levels"),
        ("{}[4]", "has size 0"),
        ("lds=4", r"write lds\[256\]"),
        ("i32[2]=random(1,2)", "SEED, LOW, HIGH"),
        ("i32[2]=random(1,5,4)", "LOW <= HIGH"),
        ("f32[2]=random(1,0,inf)", "finite range"),
        ("f16[2]=random(1,0,65600)", "too large for f16"),
    ],
)
def test_invalid_spec_raises_a_specific_input_error(spec, message, tmp_path):
    (tmp_path / "data.bin").write_bytes(bytes(4))
    with pytest.raises(InputError, match=message):
        parse_argument(spec, tmp_path)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(-(2**63), 2**63 - 1), min_size=1, max_size=8))
def test_i64_values_parse_exactly(values):
    assert parse_argument(f"i64[{len(values)}]={','.join(map(str, values))}", Path()).tolist() == values


def test_difference_lists_the_mismatched_elements():
    expected = ExpectedBuffer(np.array([11, 22], np.int32))
    assert expected.describe_difference(np.array([11, 22], np.int32)) is None
    assert expected.describe_difference(np.array([22, 22], np.int32)) == "[0] is 22, expected 11"


def test_large_integers_are_not_compared_as_floats():
    assert ExpectedBuffer(np.array([2**60], np.int64)).describe_difference(np.array([2**60 + 1], np.int64))


@pytest.mark.parametrize(
    ("expected", "actual", "matches"),
    [(1, 1.05, True), (1, 1.2, False), (1, np.nan, False), (np.nan, np.nan, True), (np.inf, -np.inf, False)],
)
def test_floats_match_within_the_tolerance(expected, actual, matches):
    assert (ExpectedBuffer(np.array([expected], float), 0.1).describe_difference(np.array([actual])) is None) == matches


@pytest.mark.parametrize(
    ("spec", "hexadecimal"),
    [
        ("i1=true", "01"),
        ("i1[3]=iota", "00 01 00"),
        ("bf16=1.5", "c03f"),
        ("bfloat=-0", "0080"),
        ("bf16[2]=1.00390625,1.01171875", "803f 823f"),  # Ties go to even.
        ("bf16=1.0039062500001", "813f"),  # Rounding to f32 first would make this a tie.
        ("bf16=1e-40", "0100"),
        ("f32=0xffc00001", "0100c0ff"),
        ("<3 x i16>=1,2,3", "0100 0200 0300 0000"),
        ("{i8, i32}=1,2", "01000000 02000000"),
        ("byref({ i32, i8 })={1, 2}", "01000000 02000000"),
        ("<{i8, i32}>=1,2", "01 02000000"),
        ("{i8, <{i16, i16}>}=1,{2,3}", "01 0200 0300"),
        ("{i8, <2 x half>}=1,<1,2>", "01000000 003c 0040"),
        ("{i8, [2 x i16]}=iota", "0000 0100 0200"),
        ("{i8, ptr}=1,null", "0100000000000000 0000000000000000"),
        ("[2 x i16]=zeroinitializer", "0000 0000"),
        ("i16[3]=splat(-2)", "feff feff feff"),
        ("{i8, i16}[2]=splat(7)", "0700 0700 0700 0700"),
        ("{i8, i16}[2]=splat(1, 2)", "0100 0200 0100 0200"),
        ("{i8, i16}[2]=[{1, 2}, {3, 4}]", "0100 0200 0300 0400"),
        ("[2 x i8][2]=1,2,3,4", "01 02 03 04"),
    ],
)
def test_spec_has_the_amdgpu_layout(spec, hexadecimal):
    assert get_bytes(parse_argument(spec, Path())).tobytes() == bytes.fromhex(hexadecimal)


def test_random_data_is_the_splitmix64_stream():
    outputs = [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F]
    assert parse_argument("u64[3]=random(0)", Path()).tolist() == outputs
    assert parse_argument("i32[3]=random(0, -5, 4)", Path()).tolist() == [output % 10 - 5 for output in outputs]
    assert convert_to_lists(parse_argument("{u8, f64}=random", Path())) == [[0xAF, (outputs[1] >> 11) / 2**53]]
    assert parse_argument("u64[3]=random(1)", Path()).tolist() != outputs


@pytest.mark.parametrize("type_name", ["i8", "i64", "f16", "bf16", "f64"])
def test_random_data_spans_its_bounds(type_name):
    values = convert_to_lists(parse_argument(f"{type_name}[500]=random(3, -2, 6)", Path()))
    assert -2 <= min(values) < -1 and 5 < max(values) <= 6


def test_generated_data_continues_across_chunks():
    values = parse_argument("<2 x u32>[70000]=iota", Path())
    assert (values.view(np.uint32) == np.arange(140_000)).all()


@pytest.mark.parametrize(
    ("expected", "actual", "tolerance", "matches"),
    [
        (-0.0, 0.0, 0, False),
        (0.0, -0.0, 0, False),
        (-0.0, -0.0, 0, True),
        (-0.0, 0.0, 1e-9, True),
        (np.nan, -np.nan, 0, True),
        (complex(1, -0.0), complex(1, 0.0), 0, False),
        (complex(-0.0, 1), complex(0.0, 1), 0, False),
        (complex(-0.0, 1), complex(-0.0, 1), 0, True),
    ],
)
def test_sign_of_zero_is_compared_without_tolerance(expected, actual, tolerance, matches):
    assert (ExpectedBuffer(np.array([expected]), tolerance).describe_difference(np.array([actual])) is None) == matches


def test_struct_members_are_compared_by_type_and_padding_is_ignored():
    dtype = parse_argument("{i8, bf16, f32}[1]", Path()).dtype
    expected = ExpectedBuffer(parse_elements([[1, 2, 3]], dtype, 1, Path()), 1.5)
    actual = parse_elements("1, 3, 4", dtype, 1, Path())
    get_bytes(actual)[0, 1] = 0xFF
    assert expected.describe_difference(actual) is None
    difference = expected.describe_difference(parse_elements("2, 2, 3", dtype, 1, Path()))
    assert difference == "[0] is { 2, 2.0, 3.0 }, expected { 1, 2.0, 3.0 } within 1.5"
