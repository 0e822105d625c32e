"""Lets pytest run the cases in a checkout, installed or not, and defines the shared fixtures."""

import pytest

lazy from tests.support.commands import ADD_IR

pytest_plugins = ["harness.plugin"]


def pytest_addoption(parser):
    parser.addoption("--every-build", action="store_true", help="Run the checks' tests on every target at both levels.")


def pytest_ignore_collect(collection_path, config):
    """These cases need a toolchain. tests/applications/test_source_cases.py runs them with one."""
    needs_toolchain = collection_path in (config.rootpath / "cases/programs", config.rootpath / "cases/front-ends")
    return (needs_toolchain and config.args_source is config.ArgsSource.TESTPATHS) or None


@pytest.fixture
def workdir(tmp_path, monkeypatch):
    """A working directory that contains `add.ll`."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "add.ll").write_text(ADD_IR)
    return tmp_path
