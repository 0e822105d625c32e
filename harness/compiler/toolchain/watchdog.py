"""Limits a compiler's CPU time, so that a timeout does not depend on the machine's load."""

import os
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from harness.core.results import Fault, FaultError, Outcome
from harness.errors import MachineError

COMPILE_TIMEOUT_OPTION = "--compile-timeout"

_MAX_POLL_SECONDS = 0.25
_MIN_POLL_SECONDS = 0.005
_IO_WAIT_FACTOR = 10
"""An I/O wait longer than this multiple of the timeout is a machine failure."""
_TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")


class _ProcessStatus(NamedTuple):
    state: str
    parent_pid: int
    cpu_ticks: int
    """Includes the children that it has waited for."""


class Watchdog:
    """
    The caller waits for the process `pid` for `poll_seconds` at a time, and then calls `check_limits`.

    `timeout` limits the CPU time of the process and its descendants, and separately the time for which all are asleep.
    Waiting for a CPU counts toward neither. `option` is the command-line option that sets `timeout`.
    """

    def __init__(
        self, pid: int, timeout: float, program: str, stage: str, option: str | None, *, is_reused: bool = False
    ) -> None:
        self.poll_seconds = max(_MIN_POLL_SECONDS, min(_MAX_POLL_SECONDS, timeout / 4))
        self._pid, self._timeout, self._program, self._stage, self._option = pid, timeout, program, stage, option
        initial_status = _read_status(f"/proc/{pid}") if is_reused else None
        self._initial_ticks = initial_status.cpu_ticks if initial_status else 0
        self._blocked_seconds = self._io_wait_seconds = 0.0

    def check_limits(self) -> None:
        """Raise `FaultError` with `compiler-timeout` once a limit is exceeded."""
        processes = _read_process_tree(self._pid)
        tick_count = sum(status.cpu_ticks for status in processes.values()) - self._initial_ticks
        if tick_count / _TICKS_PER_SECOND > self._timeout:
            raise self._make_timeout_error(f"took over {self._timeout:g} s of CPU time")
        states = {state for pid in processes for state in _read_thread_states(pid)}
        if "R" in states:
            return
        if "D" in states:
            self._io_wait_seconds += self.poll_seconds
        else:
            self._blocked_seconds += self.poll_seconds
        if self._blocked_seconds > self._timeout:
            raise self._make_timeout_error(f"was blocked for over {self._timeout:g} s")
        if self._io_wait_seconds > _IO_WAIT_FACTOR * max(self._timeout, 1):
            raise MachineError(f"{self._program} waited {self._io_wait_seconds:.0f} s for I/O {self._stage}".rstrip())

    def _make_timeout_error(self, predicate: str) -> FaultError:
        message = f"{self._program} {predicate} {self._stage}".rstrip()
        hint = f"; {self._option} sets the limit" if self._option else ""
        return FaultError(Fault(Outcome.COMPILER_TIMEOUT, message + hint))


def _read_status(directory: str | Path) -> _ProcessStatus | None:
    """None if the process or thread has ended. proc_pid_stat(5) describes the fields."""
    with suppress(FileNotFoundError, ProcessLookupError, PermissionError):
        fields = Path(directory, "stat").read_bytes().rpartition(b")")[2].split()
        return _ProcessStatus(fields[0].decode(), int(fields[1]), sum(map(int, fields[11:15])))
    return None


def _read_process_tree(root_pid: int) -> dict[int, _ProcessStatus]:
    statuses, children = {}, defaultdict[int, list[int]](list)
    for directory in Path("/proc").glob("[0-9]*"):
        if status := _read_status(directory):
            pid = int(directory.name)
            statuses[pid] = status
            children[status.parent_pid].append(pid)
    pids = [root_pid]
    for pid in pids:
        pids += children.pop(pid, ())
    return {pid: statuses[pid] for pid in pids if pid in statuses}


def _read_thread_states(pid: int) -> set[str]:
    return {status.state for thread in Path(f"/proc/{pid}/task").glob("*") if (status := _read_status(thread))}
