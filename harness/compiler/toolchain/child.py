"""
Runs calls into LLVM in a forked child, because LLVM reports many errors by aborting or exiting.

A child serves one call after another: a new one would spend a third of a small compile faulting LLVM's pages in.
"""

import atexit
import faulthandler
import gc
import os
import resource
import signal
import threading
import time
import traceback
import warnings
from collections.abc import Callable
from multiprocessing.connection import Connection, Pipe
from typing import NoReturn

from harness.compiler.toolchain.interface import Output, create_crash_fault
from harness.compiler.toolchain.machine_failures import EXTERNAL_SIGNALS, check_machine_failure, convert_os_errors
from harness.compiler.toolchain.watchdog import Watchdog
from harness.core.processes import open_memory_file
from harness.core.results import Fault, FaultError
from harness.errors import InputError, MachineError

_PARENT_CHECK_SECONDS = 0.1
_OUT_OF_RESOURCES_STATUS = os.EX_OSERR
_THREAD_STACK_BYTES = 256 << 10


class ChildCrashError(FaultError):
    """The child exited during a call, for a reason other than a machine failure."""

    def __init__(self, fault: Fault, status: int) -> None:
        super().__init__(fault)
        self.status = status
        """Negative for a signal."""


class _ChildProcess:
    def __init__(self) -> None:
        self._log = open_memory_file()  # A full disk must not lose the message that explains a crash.
        self._connection, child_connection = Pipe()
        parent_pid = os.getpid()
        # The child uses no lock that a thread of NumPy or of a test runner could hold.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            self._pid = os.fork()
        if self._pid == 0:
            _serve_calls(child_connection, self._log.fileno(), parent_pid)
        child_connection.close()
        self._status: int | None = None

    def is_alive(self) -> bool:
        """An idle child sends nothing, so a readable connection means end of file."""
        return self._status is None and not self._connection.poll()

    def call_function[T](
        self, function: Callable[[], T], program: str, stage: str, timeout: float, timeout_option: str | None
    ) -> Output[T]:
        watchdog = Watchdog(self._pid, timeout, program, stage, timeout_option, is_reused=True)
        try:
            self._connection.send(function)
            while not self._connection.poll(watchdog.poll_seconds):
                watchdog.check_limits()
            value, error = self._connection.recv()
        except EOFError, OSError:  # OSError includes end of file in the middle of a message.
            status, messages = self._wait_for_exit(), self._take_messages()
            if status == _OUT_OF_RESOURCES_STATUS:
                raise MachineError(f"{program} ran out of memory or threads {stage}".rstrip()) from None
            check_machine_failure(program, status, stage, messages)
            raise ChildCrashError(create_crash_fault(program, status, stage, messages), status) from None
        if error:
            raise error
        return Output(value, self._take_messages())

    def stop_process(self) -> None:
        if self._status is None:
            os.kill(self._pid, signal.SIGKILL)
            self._wait_for_exit()
        self._connection.close()
        self._log.close()

    def _wait_for_exit(self) -> int:
        self._status = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
        return self._status

    def _take_messages(self) -> str:
        self._log.seek(0)
        text = self._log.read().decode(errors="replace")
        self._log.seek(0)
        self._log.truncate()
        return text


_idle_children: list[_ChildProcess] = []
os.register_at_fork(after_in_child=_idle_children.clear)


@atexit.register
def _stop_idle_children() -> None:
    while _idle_children:
        _idle_children.pop().stop_process()


def run_in_child[T](
    function: Callable[[], T],
    stage: str,
    timeout: float,
    *,
    isolated: bool = False,
    program: str = "LLVM",
    timeout_option: str | None = None,
) -> Output[T]:
    """
    Call the picklable `function` in a child. `program` and `stage` form messages such as "LLVM crashed in the backend".

    `timeout` is in CPU seconds, and `timeout_option` is the option that sets it. `isolated` uses a dedicated child,
    for a call that changes LLVM's global state.
    """
    with convert_os_errors(f"run {program} {stage}".rstrip()):
        child = _ChildProcess() if isolated else _acquire_child()
        try:
            output = child.call_function(function, program, stage, timeout, timeout_option)
        except BaseException:
            child.stop_process()
            raise
    if isolated:
        child.stop_process()
    else:
        _idle_children.append(child)
    return output


def _acquire_child() -> _ChildProcess:
    while True:
        try:
            child = _idle_children.pop()
        except IndexError:
            return _ChildProcess()
        if child.is_alive():
            return child
        child.stop_process()


def _serve_calls(connection: Connection, log_fd: int, parent_pid: int) -> NoReturn:
    try:
        _detach_from_parent(connection.fileno(), log_fd)
        threading.stack_size(_THREAD_STACK_BYTES)
        threading.Thread(target=_exit_with_parent, args=(parent_pid,), daemon=True).start()
        while True:
            function = connection.recv()
            try:
                connection.send((function(), None))
            except (FaultError, InputError, MachineError) as error:
                connection.send((None, error))
            except MemoryError:
                raise
            except Exception:
                connection.send((None, RuntimeError(f"in the compiler's process:\n{traceback.format_exc()}")))
    except MemoryError, RuntimeError:  # RuntimeError is raised when a thread cannot start.
        os._exit(_OUT_OF_RESOURCES_STATUS)
    finally:
        os._exit(1)


def _detach_from_parent(connection_fd: int, log_fd: int) -> None:
    """Release the inherited files, locks and signal handlers, and redirect stdout and stderr to `log_fd`."""
    gc.freeze()  # Otherwise the parent's garbage would be finalised here too.
    faulthandler.disable()
    signal.set_wakeup_fd(-1)
    for signal_number in EXTERNAL_SIGNALS[1:]:
        signal.signal(signal_number, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent receives it too, and stops this child.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.dup2(log_fd, 1)
    os.dup2(log_fd, 2)
    os.closerange(3, connection_fd)
    os.closerange(max(3, connection_fd + 1), os.sysconf("SC_OPEN_MAX"))


def _exit_with_parent(parent_pid: int) -> NoReturn:
    """Exit when `parent_pid` does, even if it is killed. This thread runs during a call: ctypes releases the GIL."""
    while os.getppid() == parent_pid:
        time.sleep(_PARENT_CHECK_SECONDS)
    os._exit(1)
