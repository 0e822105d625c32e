"""Behaviour of the files in docs/extending.md that its console examples do not cover."""

import sys
from pathlib import Path

import pytest

from harness.passes.loader import get_entry_points
from tests.support.commands import run_harness, write_file
from tests.support.manual import Page

GUIDE = Page("docs/extending.md")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    GUIDE.write_files(tmp_path)


def test_passes_option_is_relative_to_cwd_and_set_to_the_case_directory(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path.parent)
    for option in (f"--passes={tmp_path.name}/mul_to_shift.py<amount=2>", "--set=passes=mul_to_shift.py<amount=2>"):
        result = run_harness("run", tmp_path / "shift.yaml", option)
        assert (result.exit_code, "1 passed" in result.stdout) == (0, True), result.output


def test_entry_point_pass_loads_and_reflects_edits_to_its_module(monkeypatch, tmp_path, request):
    (entry,) = (text.splitlines()[1].replace('"', "") for text in GUIDE.get_blocks("toml"))
    write_file("mine-1.dist-info/METADATA", "Name: mine\nVersion: 1\n")
    write_file("mine-1.dist-info/entry_points.txt", f"[harness.passes]\n{entry}\nbroken = missing_module:Pass\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    get_entry_points.cache_clear()
    request.addfinalizer(get_entry_points.cache_clear)
    for opcode in ("shl", "lshr"):
        write_file("mul_to_shift.py", Path("mul_to_shift.py").read_text().replace("= shl", f"= {opcode}"))
        assert f"{opcode} i32 %x, 3" in run_harness("lower", "double.ll", "--passes=mul-to-shift<amount=3>").stdout
        del sys.modules["mul_to_shift"]
    assert "cannot load the pass broken" in run_harness("lower", "double.ll", "--passes=broken").stderr
