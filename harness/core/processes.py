"""Process utilities, which ensure that no child process outlives the harness."""

import ctypes
import os
import signal
import subprocess
from contextlib import suppress
from typing import Any, BinaryIO

_PR_SET_PDEATHSIG = 1
_MFD_CLOEXEC = 1
# Looked up here, because the dynamic loader is not safe to call between fork and exec.
_libc = ctypes.CDLL(None, use_errno=True)
_prctl = _libc.prctl


def set_parent_death_signal() -> None:
    """A `preexec_fn`: the kernel sends the child SIGKILL when the thread that started it exits."""
    _prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))


def kill_process_group(process: subprocess.Popen[Any]) -> None:
    """Kill the process group whose leader is `process`, and wait for `process`."""
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def open_memory_file() -> BinaryIO:
    """Open an unbuffered file that needs no disk space. Portable builds of Python lack `os.memfd_create`."""
    if (descriptor := _libc.memfd_create(b"harness", _MFD_CLOEXEC)) < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return os.fdopen(descriptor, "r+b", buffering=0)


def count_usable_cores() -> int:
    return os.process_cpu_count() or 1
