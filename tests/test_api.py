from pathlib import Path

import numpy as np
import pytest

import harness
from harness import errors
from tests.support.commands import ADD_IR, INVALID_IR, run_python
from tests.support.manual import Page


def test_documented_example_runs():
    (example,) = Page("docs/python-api.md").get_blocks("python")
    namespace = {}
    exec(example, namespace)
    assert isinstance(namespace["run"].fault, harness.Fault)


@pytest.mark.parametrize("source", ["add.ll", Path("add.ll"), ADD_IR, ADD_IR.encode()], ids=type)
def test_strided_array_retains_its_shape_and_is_not_mutated(source, workdir):
    array = np.zeros((2, 4), np.int32)[:, ::2]
    run = harness.launch(source, groups=1, threads=(4, 1), args=[array, "i32=10"], opt="O2", kernel=None)
    assert (run.outcome, run.args[0].tolist()) == ("ok", [[10, 11], [12, 13]])
    assert run.instructions > 0 and not array.any()


def test_invalid_ir_is_an_outcome_rather_than_an_exception():
    assert harness.launch(INVALID_IR, groups=1, threads=1).outcome is harness.Outcome.INVALID_IR


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"args": ["i32[4]", 10]}, r"argument 1 is a Python int.*np\.int32"),
        ({"args": [np.zeros(4, ">i4"), np.int32(1)]}, "little-endian"),
        ({"args": [np.array([None]), np.int32(1)]}, "dtype object"),
        ({"args": [np.broadcast_to(np.int32(0), 2**29), np.int32(1)]}, "over the limit"),
        ({"args": np.zeros(2, np.int32)}, "must be a list"),
        ({"pases": "sroa"}, "did you mean 'passes'"),
    ],
)
def test_invalid_argument_or_option_raises_input_error(options, message):
    with pytest.raises(harness.InputError, match=message):
        harness.launch(ADD_IR, groups=1, threads=4, **options)


def test_cli_and_plugin_import_slow_dependencies_lazily():
    modules = run_python("-c", "import harness.cli, harness.plugin, sys; print(*sys.modules)").stdout.split()
    assert "harness.cli" in modules
    assert not {"numpy", "llvmlite", "pydantic", "jinja2", "yaml"}.intersection(modules)


def test_c_source_is_an_input_error():
    with pytest.raises(harness.InputError, match="source is C, C"):
        harness.launch("#include <stdio.h>\nint main() {}\n", groups=1, threads=1)


@pytest.mark.parametrize(("options", "wave_size"), [({}, 32), ({"target": "gfx90a"}, 64)])
def test_module_target_applies_unless_overridden(options, wave_size):
    source = Path(__file__).parent / "inputs" / "verdicts" / "target_cpu_attribute.ll"
    run = harness.launch(source, groups=1, threads=4, args=["i32[1]"], opt=2, **options)
    assert run.args[0].tolist() == [wave_size]


def test_machine_error_is_exported():
    assert harness.MachineError is errors.MachineError
