import pytest

from tests.support.commands import ADD_CASE, run_harness, write_file

pytestmark = pytest.mark.usefixtures("workdir")

LAUNCH = ["launch", "add.ll", "--groups", "1", "--threads", "4"]
ARGS = ["--arg", "i32[4]", "--arg", "i32=1"]


def assert_one_message(result, *parts):
    assert result.exit_code == 2
    (message,) = result.output.strip().splitlines()
    for part in parts:
        assert part in message


@pytest.mark.parametrize(
    ("case", "parts"),
    [
        ("source: [add.ll\n", ["case.yaml:2", "invalid YAML"]),
        ("", ["case.yaml:1", "expected a mapping"]),
        (ADD_CASE.replace("source", "sorce"), ["case.yaml:1", "did you mean 'source'"]),
        (ADD_CASE + "passes: hoist\n", ["case.yaml:3", "unknown pass 'hoist'", "hoist-allocas"]),
        (ADD_CASE + "target: gfx1\n", ["case.yaml:3", "unknown target 'gfx1'", "gfx90a"]),
        (ADD_CASE.replace("add.ll", "gone.ll"), ["case.yaml:1", "cannot read gone.ll"]),
        ("template: gone.ll.j2\n", ["case.yaml:1", "gone.ll.j2"]),
        ("template: reduction.ll.j2\nparams: {op: divide}\n", ["case.yaml:2", "divide"]),
        ("source: add.ll\n", ["'launch' needs 'groups' and 'threads'"]),
        (ADD_CASE.replace(', "i32=10"', "") + "matrix: {opt: [0, 1]}", ["case.yaml", "2 arguments"]),
        (ADD_CASE + "expect:\n  has_dyn_sized_stack: {sub: false}", ["case.yaml:4", "'sub' matches no function"]),
        (ADD_CASE + "expect:\n  outcome: trap\n  function: sub", ["case.yaml:5", "'sub' matches no function"]),
    ],
)
def test_bad_case_gives_one_error_with_its_line(case, parts):
    write_file("case.yaml", case)
    assert_one_message(run_harness("run", "case.yaml"), *parts)


@pytest.mark.parametrize(
    ("command", "part"),
    [
        (["run", "gone.yaml"], "cannot read gone.yaml"),
        (["run", "add.ll"], "not a .yaml"),
        (["run", "empty"], "found no case files"),
        (["run", "case.yaml", "-k", "nothing"], "no variant matches -k"),
        (["run", "case.yaml", "-k", "a and"], "-k"),
        (["run", "case.yaml", "--set", "opt"], "KEY=VALUE"),
        (["run", "case.yaml", "--set", "otp=1"], "unknown key 'otp'"),
        (["run", "case.yaml", "--set", "opt=9"], "out of range"),
        (["run", "case.yaml", "--json", "add.ll/out.json"], "cannot write"),
        (["launch", "gone.ll", "--groups", "1", "--threads", "1"], "cannot read gone.ll"),
        ([*LAUNCH, "--arg", "i32[4]"], "2 arguments"),
        ([*LAUNCH, *ARGS, "--passes", "hoist"], "unknown pass 'hoist'"),
        ([*LAUNCH, *ARGS, "--target", "gfx1"], "unknown target 'gfx1'"),
        ([*LAUNCH, *ARGS, "--kernel", "sub"], "sub"),
        ([*LAUNCH, *ARGS, "--scratch", "hardwear"], "did you mean 'hardware'"),
        ([*LAUNCH, "--arg", "int[4]"], "unknown type 'int'"),
        (["inspect", "gone.s"], "cannot read gone.s"),
        (["inspect", "empty"], "cannot read empty"),
        (["lower", "add.ll", "--passes", "hoist"], "unknown pass 'hoist'"),
    ],
)
def test_bad_command_line_gives_one_error(command, part, workdir):
    write_file("case.yaml", ADD_CASE)
    (workdir / "empty").mkdir()
    assert_one_message(run_harness(*command), part)
