"""Mock toolchain directories: invalid ones, rebuilt ones, and ones with tools that fail or block."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from harness.compiler.toolchain import find_toolchain
from harness.compiler.toolchain.identity import compute_toolchain_identity
from harness.core.results import FaultError, Outcome
from tests.support.commands import ADD_CASE, run_harness, run_python, write_file
from tests.support.llvm import LLVM22, needs_llvm22, run_tool
from tests.support.processes import has_ended, restore_sigint, wait_until

pytestmark = pytest.mark.usefixtures("workdir")

VERSION_OUTPUT = "LLVM version 23.0.0git\n  Registered Targets:\n    amdgcn - AMD GCN GPUs"


def write_tool_script(name, text):
    path = write_file(f"llvm/bin/{name}", f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


@pytest.mark.parametrize(
    ("llc", "directory", "message"),
    [
        ("", "gone", "gone is not a directory"),
        ("", "llvm", "has no llc; did you mean"),
        ("echo hello", "llvm/bin", "printed no LLVM version"),
        ("echo no libLLVM >&2; exit 127", "llvm/bin", "llc exited with status 127: it cannot start: no libLLVM"),
        ("echo bad >&2; exit 3", "llvm/bin", "is unusable: llc exited with status 3:\nbad"),
        (f"echo '{VERSION_OUTPUT.replace('23.0.0git', '18.1.8')}'", "llvm/bin", "18.1.8; expected version 19 or later"),
        (f"echo '{VERSION_OUTPUT.replace('amdgcn', 'x86')}'", "llvm/bin", "has no AMDGPU backend"),
        (f"echo '{VERSION_OUTPUT}'", "llvm/bin", "has no opt"),
    ],
    ids=["missing", "prefix", "other", "unloadable", "broken", "old", "no-backend", "no-opt"],
)
def test_invalid_directory_is_rejected_with_the_cause(llc, directory, message):
    write_tool_script("llc", llc)
    result = run_harness("inspect", "add.ll", "--toolchain", directory)
    assert result.exit_code == 2
    assert message in result.stderr


@needs_llvm22
def test_rebuilt_shared_library_invalidates_the_cache(workdir):
    """This `opt` gets one more pass from a shared library. Its rebuild preserves the size and the modification time."""

    def build_library(name):
        write_file("pass.c", f'char pass[32] = "-passes={name}";')
        run_tool("clang", "-shared", "-fPIC", "-fuse-ld=lld", "pass.c", "-o", "built.so")
        shutil.copyfile("built.so", library)
        os.utime(library, (1, 1))
        return library.stat().st_size

    def lower_ir():
        return run_python("-m", "harness", "lower", "add.ll", "--toolchain", directory).stdout

    directory, library = workdir / "bin", workdir / "libpass.so"
    directory.mkdir()
    (directory / "llc").symlink_to(LLVM22 / "llc")
    size = build_library("verify")
    write_file(
        "opt.c",
        "extern char pass[]; int execv(const char *, char **);"
        f'int main(int count, char **argv) {{ char *all[16] = {{"{LLVM22}/opt", pass}};'
        "for (int i = 1; i < count; i++) all[i + 1] = argv[i]; return execv(all[0], all); }",
    )
    run_tool("clang", "-fuse-ld=lld", "opt.c", "-L.", "-lpass", "-Wl,-rpath,$ORIGIN/..", "-o", directory / "opt")
    assert "@plus" in lower_ir()
    assert build_library("inline") == size
    after = lower_ir()
    assert "@add" in after
    assert "@plus" not in after


@needs_llvm22
def test_toolchain_identity_changes_only_when_a_tool_changes(workdir):
    directory = workdir / "bin"
    directory.mkdir()
    (directory / "llc").symlink_to(LLVM22 / "llc")
    shutil.copy("/bin/true", directory / "flang")
    before = compute_toolchain_identity(directory)
    shutil.copy("/bin/true", directory / "llvm-nm")
    assert compute_toolchain_identity(directory) == before
    shutil.copy("/bin/false", directory / "flang")
    assert (rebuilt := compute_toolchain_identity(directory)) != before
    write_file("bin/flang.cfg", "-O1")
    assert compute_toolchain_identity(directory) != rebuilt


@needs_llvm22
def test_wrapper_script_disables_cache_reuse_across_runs():
    def lower_ir(pass_name):
        write_file("flags", f"-passes={pass_name}")
        return run_python("-m", "harness", "lower", "add.ll", "--toolchain", "llvm/bin").stdout

    write_tool_script("llc", f'exec {LLVM22}/llc "$@"')
    write_tool_script("opt", f'exec {LLVM22}/opt $(cat flags) "$@"')
    assert "@plus" in lower_ir("verify")
    inlined = lower_ir("inline")
    assert "@add" in inlined
    assert "@plus" not in inlined


@needs_llvm22
def test_a_directory_name_may_contain_a_dollar(workdir):
    directory = workdir / "$HOME-${PATH}" / "bin"
    directory.mkdir(parents=True)
    for tool in ("opt", "llc"):
        (directory / tool).symlink_to(LLVM22 / tool)
    write_file("case.yaml", ADD_CASE)
    result = run_harness("run", "case.yaml", "-j1", "--toolchain", directory)
    assert result.exit_code == 0, result.output
    assert "1 passed" in result.output


def test_a_toolchain_that_lists_only_amdgpu_is_accepted(workdir):
    write_tool_script("llc", "echo 'LLVM version 24.0.0git\n  Registered Targets:\n    amdgpu - AMDGPU gfx6+'")
    assert find_toolchain(workdir / "llvm/bin").version == (24, 0, 0)


def test_timeout_kills_the_descendants_of_the_tool(workdir):
    write_tool_script("llc", f"echo '{VERSION_OUTPUT}'")
    driver = write_tool_script("clang", "sleep 600 & echo $! > pid; wait")
    with pytest.raises(FaultError, match="clang was blocked for over 1 s; --compile-timeout") as failure:
        find_toolchain(workdir / "llvm/bin").run_command([driver], timeout=1)
    assert failure.value.fault.outcome is Outcome.COMPILER_TIMEOUT
    wait_until(lambda: has_ended(int(Path("pid").read_text())))


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL])
def test_a_tool_does_not_outlive_the_harness(signal_number):
    write_tool_script("llc", "echo $$ > started; mv started pid; exec sleep 600")
    command = [sys.executable, "-m", "harness", "lower", "add.ll", "--toolchain", "llvm/bin"]
    with subprocess.Popen(command, preexec_fn=restore_sigint) as process:
        wait_until(Path("pid").exists)
        process.send_signal(signal_number)
    wait_until(lambda: has_ended(int(Path("pid").read_text())))
