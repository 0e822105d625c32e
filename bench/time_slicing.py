"""
Times long commands by interleaving them.

A shared machine's speed drifts by half within minutes, so the commands run round-robin in one-second time slices,
each on all cores. A command's time is the sum of its slices.
"""

import os
import signal
import subprocess
import sys
from collections.abc import Mapping
from contextlib import ExitStack
from tempfile import TemporaryFile
from time import perf_counter

from bench.workspace import Command
from harness.core.processes import kill_process_group

_TIME_SLICE_SECONDS = 1


def time_interleaved(commands: Mapping[str, Command]) -> dict[str, float]:
    """Return each command's time in seconds, by name. Exits if a command fails."""
    times = dict.fromkeys(commands, 0.0)
    with ExitStack() as stack:
        log, running = stack.enter_context(TemporaryFile()), {}
        waiting = list(commands)
        while waiting:
            name, start = waiting.pop(0), perf_counter()
            if name not in running:
                running[name] = subprocess.Popen([*map(str, commands[name])], stdout=log, stderr=log, process_group=0)
                stack.callback(kill_process_group, running[name])
            status = _run_time_slice(running[name])
            times[name] += perf_counter() - start
            if status is None:
                waiting.append(name)
            elif status:
                log.seek(0)
                sys.exit(f"{log.read().decode()[-4000:]}{name} exited with status {status}")
    return times


def _run_time_slice(process: subprocess.Popen[bytes]) -> int | None:
    """Resume `process` for one time slice. Returns its exit status, or None if it has not exited."""
    os.killpg(process.pid, signal.SIGCONT)
    try:
        return process.wait(_TIME_SLICE_SECONDS)
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGSTOP)
        return None
