"""Parallel, sharded and interrupted runs give the same results as one serial run."""

import json
import os
import random
import resource
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.core.cache import get_cache_directory
from harness.runner.shards import select_shard
from tests.support.commands import ADD_CASE, run_harness, run_python, write_file
from tests.support.results import read_without_timings

pytestmark = pytest.mark.usefixtures("workdir")

RUN = ["run", "case.yaml", "--json", "out.json"]
JOURNAL = Path("out.json.partial")
GATEWAY = """
from execnet.gateway_base import get_execmodel
from execnet.script import socketserver
import sys
sys.path[:0] = sys.argv[1:]
socketserver.execmodel = get_execmodel("thread")
listener = socketserver.bind_and_listen(("127.0.0.1", 0), socketserver.execmodel)
print("port", listener.getsockname()[1], flush=True)
socketserver.startserver(listener, loop=True)
"""
KILLING_PASS = """\
import os, pathlib, signal
from dataclasses import dataclass
from harness.passes import Pass

@dataclass(frozen=True)
class Killer(Pass):
    name = "killer"

    def run(self, module):
        for token in pathlib.Path(__file__).parent.glob("kill-token*"):
            token.unlink()
            os.kill(os.getpid(), signal.SIGKILL)
"""


def run_serially(matrix="opt: [0, 1, 2, 3], threads: [4, 5], seed: [0, 1]"):
    write_file("case.yaml", ADD_CASE, f"matrix: {{{matrix}}}")
    assert run_harness("run", "case.yaml", "-j1", "--json", "serial.json").exit_code == 1
    return read_without_timings("serial.json")


@contextmanager
def start_python(*arguments, **options):
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def start_gateway(*path):
    with start_python("-c", GATEWAY, *map(str, path), cwd="/") as server:
        yield f"--tx=socket=127.0.0.1:{next(line for line in server.stdout if line.startswith('port')).split()[1]}"


def count_reused_results(*options):
    return int(run_harness(*RUN, "--resume", *options).stderr.partition("Resuming: ")[2].split()[0])


def test_workers_gateways_and_shards_match_a_serial_run():
    expected = run_serially()
    assert expected["code"] and all(result["metadata"]["add"]["num_vgpr"] for result in expected["results"])
    assert run_harness(*RUN, "-j2").exit_code == 1
    assert read_without_timings("out.json") == expected

    with start_gateway() as gateway_a, start_gateway() as gateway_b:
        for gateways in ([gateway_a, gateway_b], [gateway_a]):
            Path("out.json").unlink()
            assert run_harness(*RUN, *gateways).exit_code == 1
            assert read_without_timings("out.json") == expected

    for index in (1, 2, 3):
        process = run_harness(
            "run", "case.yaml", f"--shard={index}/3", f"--json={index}.json", "--baseline=serial.json"
        )
        assert process.exit_code == 0 and "Vanished" not in process.stdout
    levels = [
        {result["axes"]["opt"] for result in read_without_timings(f"{index}.json")["results"]} for index in (1, 2, 3)
    ]
    assert sorted(map(len, levels)) == [1, 1, 2]
    assert run_harness("merge", "3.json", "1.json", "2.json", "--json", "merged.json").exit_code == 1
    assert read_without_timings("merged.json") == expected
    assert run_harness("merge", "3.json", "1.json", "2.json", "--baseline", "serial.json").exit_code == 0


def test_merge_rejects_incomplete_or_mismatched_shards():
    run_serially("threads: [4, 5]")
    for name, options in {"a": "1/2", "b": "2/2", "third": "2/3", "other": "2/2 -k threads=4"}.items():
        run_harness("run", "case.yaml", "--json", name, "--shard", *options.split())
    write_file("newer", Path("b").read_text().replace('"bundled": "', '"bundled": "1'))
    for files, message in {
        "a": "shard 2/2 is missing",
        "a b a": "shard 1/2 is repeated",
        "a third": "different numbers of shards",
        "a other": "different selections",
        "a newer": "different versions of LLVM",
        "serial.json": "is not a shard",
    }.items():
        process = run_harness("merge", *files.split(), "--json", "merged.json")
        assert (process.exit_code, message in process.stderr, Path("merged.json").exists()) == (2, True, False), files
    assert read_without_timings("b")["results"] == []
    assert run_harness("merge", "a", "b").exit_code == 1


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.integers(0, 9)), st.integers(1, 5))
def test_shards_partition_variants_without_splitting_a_compile(compile_keys, count):
    compiles = [
        [variant_index for variant_index, compile_key in enumerate(compile_keys) if compile_key == key]
        for key in set(compile_keys)
    ]
    ids = [f"v{variant_index}" for variant_index in range(len(compile_keys))]
    shards = [select_shard(ids, compiles, index + 1, count).positions for index in range(count)]
    assert sorted(variant_index for shard in shards for variant_index in shard) == list(range(len(ids)))
    assert all(any(set(group) <= set(shard) for shard in shards) for group in compiles)
    assert max(map(len, shards)) - min(map(len, shards)) <= max(map(len, compiles), default=0)


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_killed_run_resumes(jobs):
    expected = run_serially(f"opt: [0, 2], threads: [4, 5], seed: {list(range(100))}")
    old_text = write_file("out.json", '{"format": 1, "results": []}').read_text()
    kill_after_lines = random.Random(jobs).randrange(2, 40)
    with start_python("-m", "harness", *RUN, f"-j{jobs}") as process:
        while not JOURNAL.exists() or JOURNAL.read_bytes().count(b"\n") <= kill_after_lines:
            assert process.poll() is None
            time.sleep(0.002)
        process.send_signal(signal.SIGSTOP)
        assert "another run is writing out.json" in run_harness(*RUN).stderr
    assert Path("out.json").read_text() == old_text
    JOURNAL.write_bytes(JOURNAL.read_bytes()[:-20])
    assert kill_after_lines - 1 <= count_reused_results("-j1") < len(expected["results"])
    assert read_without_timings("out.json") == expected
    assert not JOURNAL.exists()


@pytest.mark.parametrize(
    ("file", "old", "new", "options"),
    [
        ("case.yaml", "i32=10", "i32=11", []),
        ("case.yaml", "outcome: ok", "outcome: trap", []),
        ("add.ll", "add i32", "sub i32", []),
        ("data.bin", "abcd", "abce", []),
        ("case.yaml", "", "", ["--stack=2048"]),
        ("case.yaml", "", "", ["-O1"]),
    ],
)
def test_resume_reruns_a_variant_whose_input_changed(file, old, new, options):
    write_file("data.bin", "abcd" * 4)
    write_file("case.yaml", ADD_CASE.replace("i32[4]", "i32[4]=@data.bin"), "expect: {outcome: ok}")
    assert [count_reused_results(), count_reused_results()] == [0, 1]
    write_file(file, Path(file).read_text().replace(old, new))
    assert count_reused_results(*options) == 0


def test_resume_reruns_variants_with_another_llvm_or_a_user_pass(monkeypatch):
    write_file("case.yaml", ADD_CASE, "matrix: {passes: [[], [killer.py]]}")
    write_file("killer.py", KILLING_PASS)
    assert [count_reused_results(), count_reused_results()] == [0, 1]
    monkeypatch.setattr(
        "harness.compiler.toolchain.bundled.BundledToolchain.identity", property(lambda self: "rebuilt")
    )
    assert count_reused_results() == 0


def test_variant_is_retried_until_three_workers_die():
    write_file("killer.py", KILLING_PASS)
    expected = run_serially("passes: [[], [killer.py]], threads: [4, 5]")
    write_file("kill-token", "")
    # Use a new process: workers forked from this one would inherit the serial run's build and never run the pass.
    process = run_python("-m", "harness", *RUN, "-j2")
    assert "died" in process.stderr and not Path("kill-token").exists()
    assert read_without_timings("out.json") == expected

    for index in range(3):
        write_file(f"kill-token{index}", "")
    assert run_python("-m", "harness", *RUN, "-j2").returncode == 2
    results = read_without_timings("out.json")["results"]
    assert results.pop(2)["error"] == "a worker died on this variant 3 times"
    assert results == [expected["results"][index] for index in (0, 1, 3)]


def test_incompatible_or_dead_gateway_is_reported(tmp_path):
    write_file("case.yaml", ADD_CASE, "passes: [killer.py]")
    write_file("killer.py", KILLING_PASS)
    write_file("site/amdgcn_harness-9.dist-info/METADATA", "Name: amdgcn-harness\nVersion: 9\n")
    with start_gateway(tmp_path / "site") as option:
        assert "has harness 9, and this machine 0" in run_harness(*RUN, option).stderr
    write_file("kill-token", "")
    with start_gateway() as option:
        process = run_harness(*RUN, option)
    assert (process.exit_code, "every worker has died" in process.stderr) == (2, True)
    assert "cannot start the worker nonsense" in run_harness(*RUN, "--tx=nonsense").stderr


def test_concurrent_runs_and_corrupt_cache_entries_give_equal_results(tmp_path):
    expected = run_serially()
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache/engine").symlink_to(get_cache_directory() / "engine")  # Building one takes seconds.
    environment = os.environ | {"HARNESS_CACHE_DIR": str(tmp_path / "cache")}
    command = ["-m", "harness", "run", "case.yaml", "-j1", "--json"]
    with ExitStack() as stack:
        runs = [stack.enter_context(start_python(*command, name, env=environment)) for name in "ab"]
        assert [run.communicate() and run.returncode for run in runs] == [1, 1]
    entries = [file for file in tmp_path.glob("cache/*/**/*") if "engine" not in file.parts and file.is_file()]
    assert entries
    for index, entry in enumerate(entries):
        data = entry.read_bytes()
        entry.write_bytes(data[: len(data) // 2] if index % 2 else data[:-9] + b"corrupt!!")
    run_python(*command, "c", env=environment)
    assert [read_without_timings(name) for name in "abc"] == [expected] * 3


@pytest.mark.parametrize("failing_file", ["out.json.partial", "out.json", "cache"])
def test_full_disk_reports_one_error_and_preserves_previous_results(failing_file):
    expected = run_serially()
    old_text = write_file("out.json", Path("serial.json").read_text()).read_text()
    if failing_file == "cache":
        write_file("case.yaml", ADD_CASE.replace("add.ll", "new.ll"))
        write_file("new.ll", Path("add.ll").read_text().replace("plus", f"plus{time.time_ns()}"))

    def limit_file_size():
        max_bytes = 200 if failing_file == "cache" else 5000
        resource.setrlimit(resource.RLIMIT_FSIZE, (max_bytes, max_bytes))

    process = run_python(
        "-m", "harness", *RUN, "-j1", *["--resume"] * (failing_file == "out.json"), preexec_fn=limit_file_size
    )
    assert process.returncode == 2, process.stderr
    error = process.stderr.splitlines()[-1]
    assert error.startswith("error: ") and failing_file in error and "File too large" in error
    assert Path("out.json").read_text() == old_text
    assert not list(Path().glob(".out.json*"))
    if failing_file != "cache":
        count_reused_results()
        assert read_without_timings("out.json") == expected


def test_results_written_to_a_pipe_include_tool_versions():
    write_file("case.yaml", ADD_CASE)
    stderr = run_python("-m", "harness", "run", "case.yaml", "--json", "/dev/stderr").stderr
    document = json.loads(stderr[stderr.index('{"format"') :])
    assert document["tools"].keys() == {"harness", "build", "llvmlite"}
    assert document["toolchains"]["bundled"].startswith("22.")
    assert document["results"][0]["instructions"] > 0


@pytest.mark.parametrize(
    ("options", "message"),
    [("--shard 0/2", "I from 1 to N"), ("--resume", "needs the --json"), ("--json a --html a", "named twice")],
)
def test_invalid_run_options_exit_2(options, message):
    write_file("case.yaml", ADD_CASE)
    process = run_harness("run", "case.yaml", *options.split())
    assert (process.exit_code, message in process.stderr) == (2, True)


@pytest.mark.parametrize("option", ["--json", "--html", "--junit", "--markdown"])
def test_report_option_does_not_overwrite_a_case_file(option):
    gateway_a, gateway_b = write_file("a.yaml", ADD_CASE), write_file("b.yaml", ADD_CASE)
    process = run_harness("run", option, gateway_a, gateway_b)
    assert (process.exit_code, gateway_a.read_text()) == (2, ADD_CASE)
    assert f"{option} takes the name of a file to write" in process.stderr


@pytest.mark.parametrize("options", [[], ["--baseline=1.json"]])
def test_merge_reports_the_same_input_errors_as_run(options):
    write_file("case.yaml", ADD_CASE.replace(', "i32=10"', ""))
    run = run_harness("run", "case.yaml", "--shard=1/1", "--json=1.json")
    merge_run = run_harness("merge", "1.json", *options)
    assert merge_run.exit_code == 2
    assert merge_run.stderr == run.stderr and "takes 2 arguments" in run.stderr
