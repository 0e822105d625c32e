"""Machine failures are errors, and a compile's timeout counts CPU time."""

import ctypes
import errno
import os
import signal
import sys
import tempfile
import time
from functools import partial

import pytest

from harness.compiler.build import Build
from harness.compiler.toolchain import find_toolchain
from harness.compiler.toolchain.child import ChildCrashError, run_in_child
from harness.compiler.toolchain.tools import ToolError, run_tool
from harness.core.cache import compute_uncached
from harness.core.options import CompileOptions
from harness.core.results import FaultError, Outcome
from harness.errors import MachineError
from tests.support.commands import run_python
from tests.support.llvm import LLVM22, needs_llvm22

# The object needs over 200 MB. The second build has the same cache key as the first.
OUT_OF_MEMORY_SCRIPT = """
import pathlib, resource, sys
from harness.compiler.build import Build
from harness.errors import MachineError
from harness.core.options import CompileOptions

ir = b"@g = addrspace(1) global {i8, [200000000 x i8]} {i8 1, [200000000 x i8] zeroinitializer}"
options = CompileOptions(toolchain=pathlib.Path(sys.argv[1]) if sys.argv[1] else None)
resource.setrlimit(resource.RLIMIT_AS, (340 << 20, 340 << 20))
Build(ir, options).optimized_ir
try:
    Build(ir, options).code
except MachineError as error:
    print(error)
"""


def run_shell(script, timeout=30, **options):
    return run_tool(["/bin/sh", "-c", script], timeout=timeout, **options)


@pytest.mark.parametrize("toolchain", ["", pytest.param(LLVM22, marks=needs_llvm22)], ids=["bundled", "llc"])
def test_out_of_memory_compile_is_an_error_and_is_not_cached(toolchain, tmp_path, monkeypatch):
    monkeypatch.setenv("HARNESS_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("LLVM_DISABLE_SYMBOLIZATION", "1")
    assert "out of memory" in run_python("-c", OUT_OF_MEMORY_SCRIPT, str(toolchain)).stdout
    assert list(tmp_path.glob("optimize/*.harness"))
    assert not list(tmp_path.glob("codegen/*.harness"))


@pytest.mark.parametrize(
    "message",
    [
        "LLVM ERROR: out of memory",
        "terminate called after throwing an instance of 'std::bad_alloc'",
        "LLVM ERROR: IO failure on output stream: No space left on device",
        "error: unable to open output file 'a.o': 'Disk quota exceeded'",
        "clang: error: unable to execute command: Killed",
        "clang: error: unable to execute command: posix_spawn failed: Resource temporarily unavailable",
        "LLVM ERROR: pthread_create failed: Resource temporarily unavailable",
        "ld.lld: error: failed to open a.out: Cannot allocate memory",
    ],
)
def test_resource_message_is_a_machine_error(message):
    with pytest.raises(MachineError) as failure:
        run_shell("cat >&2; exit 1", input=f"warning: first\n{message}\nStack dump:\n".encode())
    assert message in str(failure.value)


@pytest.mark.parametrize(
    "message",
    [
        "a.c:1:2: error: out of memory",
        '<stdin>:1:1: error: expected type\n@s = constant c"error: out of memory"\n^',
        '  call void @puts(), !note !{!"error: out of memory"}',
        "clang: error: unable to execute command: Segmentation fault",
    ],
)
def test_quoted_input_is_not_a_machine_error(message):
    with pytest.raises(ToolError):
        run_shell("cat >&2; exit 1", input=message.encode())


@pytest.mark.parametrize("script", ["kill -KILL $$", "sh -c 'kill -KILL $$'; exit $?", "kill -XFSZ $$", "./missing"])
def test_killed_or_unstartable_tool_is_a_machine_error(script):
    with pytest.raises(MachineError):
        run_shell(script)


def test_missing_tool_is_a_machine_error(tmp_path):
    with pytest.raises(MachineError, match="cannot run"):
        run_tool([tmp_path / "llc"], timeout=1)


def test_segmentation_fault_is_a_crash_with_its_signal():
    with pytest.raises(ChildCrashError) as failure:
        run_in_child(partial(ctypes.string_at, 1, 8), "", 10)
    assert (failure.value.fault.outcome, failure.value.status) == (Outcome.COMPILER_CRASH, -signal.SIGSEGV)


def raise_os_error(error_code, *_, **__):
    raise OSError(error_code, os.strerror(error_code))


def test_failed_fork_is_a_machine_error(monkeypatch):
    monkeypatch.setattr(os, "fork", partial(raise_os_error, errno.EAGAIN))
    with pytest.raises(MachineError, match="temporarily unavailable"):
        run_in_child(os.getpid, "", 10, isolated=True)


@needs_llvm22
def test_full_temporary_directory_is_a_machine_error(monkeypatch):
    ir = b"declare i32 @omp_get_team_num()\ndefine i32 @f() {\n %n = call i32 @omp_get_team_num()\n ret i32 %n\n}"
    for name in ("NamedTemporaryFile", "TemporaryDirectory"):
        monkeypatch.setattr(tempfile, name, partial(raise_os_error, errno.ENOSPC))
    with pytest.raises(MachineError, match="No space left"):
        _ = Build(ir, CompileOptions(toolchain=LLVM22), compute_uncached).code
    for toolchain in (None, LLVM22):
        with pytest.raises(MachineError, match="No space left"):
            find_toolchain(toolchain).run_filecheck("CHECK: a", "a")


def test_timeout_counts_the_cpu_time_of_descendants():
    with pytest.raises(FaultError, match=r"sh took over 0\.2 s of CPU time; --compile-timeout") as failure:
        run_shell("sh -c 'while :; do :; done' & wait", timeout=0.2)
    assert failure.value.fault.outcome is Outcome.COMPILER_TIMEOUT


def test_timeout_excludes_time_spent_waiting_for_a_cpu():
    """At the lowest priority, on one core with a busy process, the tool gets about 1.5% of the CPU."""
    set_affinity = f"import os, time; os.sched_setaffinity(0, [{min(os.sched_getaffinity(0))}])"
    busy_loop = "end = time.monotonic() + 1.5\nwhile time.monotonic() < end: pass"
    competitor = os.posix_spawn(
        sys.executable, [sys.executable, "-S", "-c", f"{set_affinity}; {busy_loop}"], os.environ
    )
    try:
        start = time.monotonic()
        run_tool([sys.executable, "-S", "-c", f"{set_affinity}; os.nice(19); {busy_loop}"], timeout=0.75)
        assert time.monotonic() - start > 1.5
    finally:
        os.waitpid(competitor, 0)


def test_blocked_child_times_out():
    with pytest.raises(FaultError, match=r"blocked for over 0\.2 s") as failure:
        run_in_child(partial(time.sleep, 60), "", 0.2)
    assert failure.value.fault.outcome is Outcome.COMPILER_TIMEOUT


def test_slow_reader_receives_all_input():
    assert int(run_shell("sleep 0.6; wc -c", input=bytes(1 << 20)).value) == 1 << 20
