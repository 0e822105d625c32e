"""Measures the time that an application's host code takes, for `host_timeout`."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class ThreadTimes(NamedTuple):
    cpu_seconds: float = 0.0
    run_queue_seconds: float = 0.0
    """Runnable, but waiting for a core."""


def read_thread_times(pid: int) -> dict[int, ThreadTimes]:
    """Return the times by thread id. Empty without Linux scheduler statistics; `HostClock` then counts wall time."""
    times = {}
    for path in Path(f"/proc/{pid}/task").glob("*/schedstat"):
        with suppress(OSError):  # The thread has exited.
            cpu, run_queue, _ = map(int, path.read_bytes().split())
            times[int(path.parent.name)] = ThreadTimes(cpu / 1e9, run_queue / 1e9)
    return times


class HostClock:
    """
    Counts the time in which the application computes or sleeps.

    Time during an HSA call is excluded, even if other threads spin meanwhile, and so is time spent waiting for a core.
    """

    def __init__(self) -> None:
        self._threads: Mapping[int, ThreadTimes] = {}
        self._wall_seconds = self._cpu_seconds = self._blocked_seconds = 0.0

    @property
    def seconds(self) -> float:
        return self._cpu_seconds + self._blocked_seconds

    def record_sample(self, wall_seconds: float, threads: Mapping[int, ThreadTimes]) -> None:
        """Both arguments are cumulative totals. `wall_seconds` covers only the time between HSA calls."""
        elapsed_seconds = wall_seconds - self._wall_seconds
        pairs = [(times, self._threads.get(thread_id, ThreadTimes())) for thread_id, times in threads.items()]
        # With enough idle cores, the busiest thread would determine the wall time.
        max_cpu = max((new_times.cpu_seconds - old_times.cpu_seconds for new_times, old_times in pairs), default=0.0)
        cpu = min(elapsed_seconds, max_cpu)
        queued_seconds = sum(
            new_times.run_queue_seconds - old_times.run_queue_seconds for new_times, old_times in pairs
        )
        self._cpu_seconds += cpu
        # Linux reports a wait for a core only once it is over, so it may have to cancel an earlier interval.
        self._blocked_seconds = max(0.0, self._blocked_seconds + elapsed_seconds - cpu - queued_seconds)
        self._wall_seconds, self._threads = wall_seconds, threads
