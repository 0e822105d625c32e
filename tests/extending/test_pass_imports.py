"""A pass file imports the modules in its directory, in isolation from other passes."""

import shutil
import sys
from pathlib import Path

import pytest

from tests.support.commands import run_harness, write_file

pytestmark = pytest.mark.usefixtures("workdir")

SYS_PATH_EDIT = "sys.path.insert(0, str(Path(__file__).parent))\n"


@pytest.fixture(params=["edits sys.path", "top-level import", "import in run", "package"])
def pass_directories(request, workdir):
    """`a` shifts by 1, which doubles, and `b` by 2."""
    shutil.copytree(Path(__file__).parents[1] / "inputs/verdicts/same_module_name", ".", dirs_exist_ok=True)
    for directory in map(Path, "ab"):
        source = (directory / "shift.py").read_text()
        if request.param != "edits sys.path":
            source = source.replace(SYS_PATH_EDIT, "")
        if request.param == "import in run":
            source = source.replace("import helper\n", "").replace("module):\n", "module):\n        import helper\n")
        if request.param == "package":
            write_file(directory / "helper/__init__.py", "from .amount import AMOUNT\n")
            (directory / "helper.py").rename(directory / "helper/amount.py")
        write_file(directory / "shift.py", source)
    return Path("b/helper/amount.py" if request.param == "package" else "b/helper.py")


def test_helper_modules_with_the_same_name_are_isolated_per_pass(pass_directories):
    search_path = list(sys.path)
    output = run_harness("run", "-j1", "a", "b").stdout
    assert "1 passed, 1 failed" in output
    assert "wrong-result in the case b/case" in output
    assert "helper" not in sys.modules
    assert sys.path == search_path


def test_edited_helper_module_takes_effect(pass_directories):
    assert run_harness("run", "b").exit_code == 1
    pass_directories.write_text("AMOUNT = 1\n")
    assert run_harness("run", "b").exit_code == 0


def test_reproducer_includes_the_helper_module(pass_directories):
    run_harness("run", "b", "--repro", "repro")
    shutil.rmtree("b")
    assert "[0] is 4, expected 2" in run_harness("run", "repro").stdout
