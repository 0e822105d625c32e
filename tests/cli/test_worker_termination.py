"""No command's workers outlive it."""

import subprocess
import sys
from pathlib import Path

import pytest

from harness.core.paths import CASES
from harness.sim import prepare_engines
from tests.support.processes import has_ended, wait_until


@pytest.mark.parametrize(
    "command",
    [["fuzz", "--count", "100000"], ["reduce", CASES / "reduction/headline.yaml", "-O0", "--passes=none"]],
    ids=["fuzz", "reduce"],
)
def test_sigkill_of_the_command_terminates_its_workers(tmp_path, monkeypatch, command):
    prepare_engines(["all"])
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    workers = set()
    with subprocess.Popen([sys.executable, "-m", "harness", *command, "-j2", "-o", tmp_path / "out"]) as process:

        def has_a_busy_worker():
            workers.update(list_children(process.pid))
            return any(map(list_children, workers))

        try:
            wait_until(has_a_busy_worker)
        finally:
            process.kill()
    wait_until(lambda: all(map(has_ended, workers)))


def list_children(pid):
    try:
        return Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except FileNotFoundError, ProcessLookupError:
        return []
