"""The HSA library and the supervision of an application, through a C client that needs no libomptarget."""

import errno
import json
import os
import subprocess
from pathlib import Path

import pytest

from harness.host_api.host_clock import HostClock, ThreadTimes
from tests.support.commands import run_harness
from tests.support.llvm import LLVM22, needs_llvm22


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    executable = tmp_path_factory.mktemp("hsa") / "client"
    subprocess.run([LLVM22 / "clang", Path(__file__).with_name("hsa_client.c"), "-o", executable], check=True)
    return executable


def run_client(client, scenario, *options):
    return run_harness("exec", "--json", "--toolchain", LLVM22, client, *options, "--", scenario)


@needs_llvm22
@pytest.mark.parametrize("scenario", ["signals", "memory"])
def test_hsa_client_assertions_pass(client, scenario):
    report = json.loads(run_client(client, scenario).stdout)
    assert (report["stderr"], report["stdout"], report["exit_code"]) == ("", "finished\n", 0)


@needs_llvm22
@pytest.mark.parametrize("scenario", ["sleep", "spin", "wait", "poll", "close"])
def test_nonterminating_host_code_is_a_timeout(client, scenario):
    report = json.loads(run_client(client, scenario, "--host-timeout=0.3").stdout)
    assert report["outcome"] == "timeout"
    assert "0.3 s" in report["fault"]["message"]
    assert "--host-timeout" in report["fault"]["message"]


@needs_llvm22
def test_host_timeout_excludes_requests_while_another_thread_spins(client):
    report = json.loads(run_client(client, "requests", "--host-timeout=0.7").stdout)
    assert (report["stdout"], report["exit_code"]) == ("finished\n", 0)


@needs_llvm22
@pytest.mark.parametrize(
    ("scenario", "message"), [("kill", "killed by SIGKILL"), ("allocate", "out of memory"), ("fill", "SIGXFSZ")]
)
def test_machine_failure_is_an_error(client, scenario, message):
    result = run_client(client, scenario)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


@needs_llvm22
def test_output_on_a_full_disk_is_an_error(client, monkeypatch):
    def fail_allocation(*arguments):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "posix_fallocate", fail_allocation)
    result = run_client(client, "signals")
    assert (result.exit_code, "No space left on device" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("samples", "expected"),
    [
        pytest.param([(10, [(0, 0)])], 10, id="asleep"),
        pytest.param([(10, [(2, 8)])], 2, id="loaded-machine"),
        pytest.param([(10, [(3, 7)] * 4)], 3, id="threads-on-loaded-machine"),
        pytest.param([(1, [(50, 0)])], 1, id="spinning-during-a-kernel"),
        pytest.param([(4, [(0, 0)]), (10, [(1, 9)])], 1, id="run-queue-time-reported-late"),
        pytest.param([(1, [(1, 50)]), (4, [(1, 50)])], 4, id="earlier-run-queue-time-not-subtracted"),
    ],
)
def test_host_clock_excludes_run_queue_time(samples, expected):
    clock = HostClock()
    for wall_seconds, threads in samples:
        clock.record_sample(wall_seconds, {index: ThreadTimes(*times) for index, times in enumerate(threads)})
    assert clock.seconds == expected
