import re

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.core.options import CompileOptions
from harness.errors import InputError
from harness.spec import matrix
from harness.spec.case import Case, parse_overrides
from tests.support.commands import ADD_CASE, write_file

pytestmark = pytest.mark.usefixtures("workdir")


def load_variants(text, *overrides):
    return Case(write_file("case.yaml", ADD_CASE, text)).list_variants(parse_overrides(overrides))


def list_variant_names(text, *overrides):
    return [variant.name for variant in load_variants(text, *overrides)]


def test_ids_list_the_axes_in_file_order():
    assert list_variant_names("matrix: {passes: [[], [hoist-allocas]], opt: [O0, 3]}") == [
        "passes=none,opt=0",
        "passes=none,opt=3",
        "passes=hoist-allocas,opt=0",
        "passes=hoist-allocas,opt=3",
    ]


@pytest.mark.parametrize("condition", ["gfx942", "[gfx942, gfx950]", "'!=gfx90a'"])
def test_rule_matches_a_target_set_only_by_an_override(condition):
    text = f"expect: {{when: {{target: {condition}}}, outcome: trap}}"
    assert [load_variants(text, *overrides)[0].expectation.outcomes for overrides in ([], ["target=gfx942"])] == [
        ("ok",),
        ("trap",),
    ]


def test_include_follows_github_actions():
    combinations = matrix.expand_axes({"a": [1, 2], "b": [1, 2]})
    entries = [{"c": 1}, {"c": 2, "b": 1}, {"a": 1, "d": 1}, {"a": 3}, {"a": 3, "b": 1}]
    assert matrix.apply_includes(combinations, entries) == [
        {"a": 1, "b": 1, "c": 2, "d": 1},
        {"a": 1, "b": 2, "c": 1, "d": 1},
        {"a": 2, "b": 1, "c": 2},
        {"a": 2, "b": 2, "c": 1},
        {"a": 3},
        {"a": 3, "b": 1},
    ]


def test_include_restores_an_excluded_combination():
    text = "matrix: {opt: [0, 1], stack: [8, 16], exclude: {opt: 1}, include: {opt: 1, stack: 16}}"
    assert list_variant_names(text) == ["opt=0,stack=8", "opt=0,stack=16", "opt=1,stack=16"]


def test_include_without_axes_defines_the_variants():
    assert list_variant_names("matrix: {include: [{opt: 1}, {stack: 8}]}") == ["opt=1", "stack=8"]


def test_case_accepts_bom_crlf_and_shorthand_values(workdir):
    text = ADD_CASE + "opt: -O2\npasses: hoist-allocas\nstack: 1e5\nbudget: 100_000\nmatrix:\n  threads: 2\n"
    path = workdir / "größe 1.yml"
    path.write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    (variant,) = Case(path).list_variants()
    assert variant.compile == CompileOptions(opt=2, passes=("hoist-allocas",))
    assert (variant.simulation.stack, variant.simulation.budget) == (100_000, 100_000)
    assert variant.workload.launch.threads == (2, 1, 1)


@pytest.mark.parametrize(
    ("overrides", "selected"),
    [
        (["opt=O3"], ["opt=3,stack=8"]),
        (["opt=2"], ["opt=2,stack=8", "opt=2,stack=16"]),
        (["opt=3", "stack=16"], []),
        (["opt=3", "scratch=checked"], ["opt=3,stack=8"]),
        (["opt=3", "scratch=hardware"], ["opt=3,stack=8,scratch=hardware"]),
        (["iterations=5"], []),
    ],
)
def test_override_filters_by_an_existing_value_and_otherwise_replaces_it(overrides, selected):
    assert (
        list_variant_names("matrix: {opt: [0, 3], stack: [8, 16], exclude: {opt: 3, stack: 16}}", *overrides)
        == selected
    )


@pytest.mark.parametrize("assignments", [["opt"], ["=1"], ["opt=1", "opt=2"]])
def test_invalid_override_error_names_the_option(assignments):
    with pytest.raises(InputError, match=r"^--control: "):
        parse_overrides(assignments, "--control")


def test_axis_values_as_overrides_select_exactly_their_variant():
    text = """
        matrix:
          passes: [[], [hoist-allocas, hoist-allocas]]
          llvm_args: [[], [-global-isel, -verify-machineinstrs]]
          threads: [4, 2x2]
          middle_end: [true, false]
    """
    all_variants = load_variants(text)
    assert len(all_variants) == 16
    for variant in all_variants:
        assert list_variant_names(text, *(f"{key}={value}" for key, value in variant.axes)) == [variant.name]


def test_later_rules_override_and_a_new_outcome_clears_the_bug():
    text = """
        matrix: {stack: [1, 2, 3, 4]}
        expect:
          - {when: {stack: ">1"}, outcome: trap, function: f, bug: link}
          - {when: {stack: [3, 4]}, outcome: [hang, race]}
          - {when: {stack: ">=4, <5"}, function: g}
    """
    expectations = [variant.expectation for variant in load_variants(text)]
    actual = [(expectation.outcomes, expectation.function, expectation.bug) for expectation in expectations]
    assert actual == [
        (("ok",), None, None),
        (("trap",), "f", "link"),
        (("hang", "race"), None, None),
        (("hang", "race"), "g", None),
    ]


@pytest.mark.parametrize(
    ("versions", "applies"), [("22", True), ("'>=20'", True), ("'<=22'", True), ("'>22'", False), ("[19, 23]", False)]
)
def test_llvm_condition_compares_the_toolchain_version(versions, applies):
    (variant,) = load_variants(f"expect: {{when: {{llvm: {versions}}}, outcome: trap}}")
    assert (variant.expectation.outcomes == ("trap",)) == applies


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("matrix: {opt: [0, 2}\n", "3: invalid YAML"),
        ("opt: 1\nopt: 2\n", "4: invalid YAML: duplicate key 'opt', first defined on line 3"),
        ("\nmatirx: {}\n", "4: unknown key 'matirx'; did you mean 'matrix'?"),
        ("matrix:\n  opt: 0\n  pases: [[]]\n", "5: unknown axis 'pases'; did you mean 'passes'?"),
        ("matrix:\n  opt:\n    - 0\n    - 7\n", "6: opt: 7 is out of range"),
        ("matrix:\n  opt: []\n", "4: axis 'opt' has no values"),
        ("matrix:\n  opt: [0]\n  exclude:\n    - opt: 1\n", "6: this 'exclude' matches no combination"),
        ("matrix: [1]\n", "3: matrix: expected a mapping"),
        ("expect:\n  - outcome: ok\n  - outcom: ok\n", "5: unknown key 'outcom'; did you mean 'outcome'?"),
        ("expect:\n  when: {}\n  outcome: memory_fault\n", "5: unknown outcome 'memory_fault'; did you mean 'memory-"),
        ("expect:\n  - outcome: ok\n    when: {opts: 0}\n", "5: unknown 'when' key 'opts'; did you mean 'opt'?"),
        ("expect:\n  - outcome: ok\n    when: {opt: 1}\n", "5: this 'when' matches no variant"),
        ("target: gfx942\nexpect: {outcome: ok, when: {target: gfx950}}\n", "4: this 'when' matches no variant"),
        ("expect: {outcome: ok, when: {target: '!=gfx90'}}\n", "3: target: unknown target 'gfx90'"),
        ("expect:\n  - when: {opt: 0}\n", "4: this rule has no expectation"),
        ("expect:\n  - bug: link\n", "4: 'bug' needs an 'outcome' other than ok"),
        ("expect:\n  - function: f\n", "4: 'function' needs an 'outcome' other than ok"),
        ("bug: link\n", "3: 'bug' needs a rule"),
        ("result:\n  2: [1]\n", "4: there is no argument 2"),
        ("result:\n  1: 10\n", "4: argument 1 is a scalar"),
        ("result:\n  0: [1, 2]\n", "4: result for argument 0, i32[4]: expected 4 values, found 2"),
        ("params: {op: add}\n", "3: unknown key 'op'"),
        ("template: reduction.ll.j2\n", "1: a case needs either 'template' or 'source'"),
        ("opt: !!python/object/apply:os.getcwd []\n", "3: invalid YAML"),
    ],
)
def test_invalid_case_is_rejected_with_its_line(text, message):
    with pytest.raises(InputError, match="^" + re.escape(f"case.yaml:{message}")):
        load_variants(text)


def test_variants_that_differ_only_in_iterations_share_a_compile():
    case = Case(write_file("case.yaml", "template: reduction.ll.j2\nmatrix: {opt: [0, 3], iterations: [2, 100]}"))
    keys = [variant.compile_key for variant in case.list_variants()]
    assert keys[0] == keys[1] != keys[2] == keys[3]


_TOKENS = [
    "matrix",
    "expect",
    "when",
    "outcome",
    "opt",
    "passes",
    "include",
    "exclude",
    "params",
    "result",
    "threads",
    "llvm",
    "bug",
    "op",
    "ok",
    ">1",
]
_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 70) | st.floats() | st.sampled_from(_TOKENS),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from([*_TOKENS, 0]), inner, max_size=3),
    max_leaves=6,
)


@pytest.mark.parametrize("prefix", [ADD_CASE, "template: reduction.ll.j2\n"], ids=["source", "template"])
def test_generated_document_loads_or_is_rejected_with_its_line(prefix):
    @settings(derandomize=True, deadline=None, max_examples=150, database=None)
    @given(st.dictionaries(st.sampled_from(["matrix", "expect", "params", "result", "opt"]), _VALUES, min_size=1))
    def check_document(document):
        try:
            assert Case(write_file("case.yaml", prefix, yaml.safe_dump(document))).list_variants()
        except InputError as error:
            assert re.match(r"case\.yaml:\d+: ", str(error))

    check_document()


def test_equal_values_of_different_type_or_sign_are_distinct_variants():
    literals = ["0.0", "-0.0", "0", "false", '"0"', '"0x3F80"', '"1.000000e+00"', '"a #b"', "[0.0]", "[-0.0]"]
    expected_texts = ["0.0", "-0.0", "0", "False", "0", "0x3F80", "1.000000e+00", "a #b", "(0.0,)", "(-0.0,)"]
    write_file("t.ll.j2", "{{ x }}")
    text = f"template: t.ll.j2\nlaunch: {{groups: 1, threads: 1}}\nmatrix: {{x: [{', '.join(literals)}]}}\n"
    case = Case(write_file("case.yaml", text, "expect: {when: {x: -0.0}, outcome: trap}"))
    variants = case.list_variants()
    assert [variant.name for variant in variants] == [f"x={value}" for value in literals]
    assert [variant.name for variant in variants if "trap" in variant.expectation.outcomes] == ["x=-0.0"]
    for variant, expected in zip(variants, expected_texts, strict=True):
        assert [match.workload.data.decode() for match in case.list_variants(parse_overrides([variant.name]))] == [
            expected
        ]
