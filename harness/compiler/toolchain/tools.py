"""Runs an LLVM tool, and converts its failure to a fault."""

import errno
import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.compiler.toolchain.interface import Output, create_crash_fault
from harness.compiler.toolchain.machine_failures import check_machine_failure, convert_os_errors
from harness.compiler.toolchain.watchdog import COMPILE_TIMEOUT_OPTION, Watchdog
from harness.core.processes import kill_process_group, set_parent_death_signal
from harness.core.results import Fault, FaultError, Outcome
from harness.errors import InputError, MachineError

_NOT_EXECUTABLE_ERRNOS = (errno.ENOENT, errno.EACCES, errno.ENOEXEC, errno.ENOTDIR)
_VERIFIER = re.compile(r"Broken (module|function) found|module is broken|input module cannot be verified")


class ToolError(FaultError):
    """A tool crashed or exited with a nonzero status."""

    def __init__(self, fault: Fault, status: int, messages: str) -> None:
        super().__init__(fault)
        self.status = status
        """Negative for a signal."""
        self.messages = messages

    @property
    def is_rejection(self) -> bool:
        """Whether the tool rejected its input rather than crashed. A driver exits with 1 either way."""
        return self.status == 1 and not re.search(r"PLEASE submit a bug report|LLVM ERROR|due to signal", self.messages)


def start_process(
    command: Sequence[str | Path], environment: Mapping[str, str] | None = None, **options: Any
) -> subprocess.Popen[bytes]:
    """Start a child that dies with the harness. `environment` extends `os.environ`, and `options` go to `Popen`."""
    try:
        variables = {**os.environ, **(environment or {})}
        return subprocess.Popen(command, env=variables, preexec_fn=set_parent_death_signal, **options)
    except OSError as error:
        error_type = InputError if error.errno in _NOT_EXECUTABLE_ERRNOS else MachineError
        raise error_type(f"cannot run {command[0]}: {error.strerror}") from None


def run_tool(
    command: Sequence[str | Path],
    *,
    input: bytes = b"",
    cwd: Path | None = None,
    timeout: float,
    environment: Mapping[str, str] | None = None,
    stage: str = "",
) -> Output[bytes]:
    """
    `environment` extends `os.environ`. `stage` ends the sentence "opt crashed ...". `timeout` is in CPU seconds.

    Raises `ToolError` with `compiler-crash` or `invalid-ir`, `FaultError` with `compiler-timeout`, or `MachineError`.
    """
    name = Path(command[0]).name
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    try:
        process = start_process(command, environment, cwd=cwd, process_group=0, **pipes)
    except InputError as error:  # The harness chose this program, so it is not the user's input.
        raise MachineError(str(error)) from None
    with convert_os_errors(f"run {name}"), process:
        try:
            watchdog = Watchdog(process.pid, timeout, name, stage, COMPILE_TIMEOUT_OPTION)
            output, stderr = _collect_output(process, input, watchdog)
        except BaseException:
            kill_process_group(process)
            raise
    status, messages = process.returncode, stderr.decode(errors="replace")
    if status == 0:
        return Output(output, messages)
    check_machine_failure(name, status, stage, messages)
    fault = create_crash_fault(name, status, stage, messages)
    if _VERIFIER.search(messages):
        fault = replace(fault, outcome=Outcome.INVALID_IR)
    raise ToolError(fault, status, messages)


def _collect_output(process: subprocess.Popen[bytes], input: bytes | None, watchdog: Watchdog) -> tuple[bytes, bytes]:
    while True:
        try:
            return process.communicate(input, watchdog.poll_seconds)
        except subprocess.TimeoutExpired:
            input = None  # `Popen` retains what it has not sent.
        watchdog.check_limits()
