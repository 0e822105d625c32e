"""An executor on an execnet gateway, which is what pytest-xdist's `--tx` names. The remote side needs no case files."""

import pickle
import re
import sys
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import Any

import execnet

from harness.core.processes import set_parent_death_signal
from harness.core.python_tuning import tune_interpreter
from harness.errors import InputError

_LOCAL_SPEC = "popen"
_SHUTDOWN_TIMEOUT_SECONDS = 1
# A socket server outlives a run, and must not reuse a harness or an LLVM that has since been rebuilt.
_BOOTSTRAP = f"""
import sys
for name in [name for name in sys.modules if name.partition(".")[0] == "harness"]:
    del sys.modules[name]
sys.path[:0] = search_path = channel.receive()
from {__name__} import serve_calls
serve_calls(channel, is_local=bool(search_path))
"""


def expand_gateways(specs: Iterable[str]) -> list[str]:
    """`4*SPEC` stands for four gateways."""
    matches = filter(None, (re.fullmatch(r"(?:([1-9]\d{0,2})\*)?(.*)", spec, re.DOTALL) for spec in specs))
    return [match[2] for match in matches for _ in range(int(match[1] or 1))]


def serve_calls(channel: execnet.Channel, *, is_local: bool) -> None:
    """The remote side. It answers each call with its value or its exception."""
    tune_interpreter()
    if is_local:
        set_parent_death_signal()
    for call in channel:
        function, args, kwargs = pickle.loads(call)
        try:
            channel.send(pickle.dumps((function(*args, **kwargs), None)))
        except Exception as error:
            channel.send(pickle.dumps((None, error)))


class GatewayExecutor(Executor):
    """Runs calls in order. When the remote process ends, the pending ones raise BrokenExecutor."""

    def __init__(self, spec: str) -> None:
        self._spec, self._group = spec, execnet.Group(execmodel="main_thread_only")
        self._pending: deque[Future[Any]] = deque()
        self._lock = Lock()
        self._error: BrokenExecutor | None = None
        try:
            self._channel = self._group.makegateway(f"execmodel=main_thread_only//{spec}").remote_exec(_BOOTSTRAP)
            self._channel.send([str(Path(entry).absolute()) for entry in sys.path] if spec == _LOCAL_SPEC else [])
        except Exception as error:  # execnet raises whatever its transport does, and asserts on a bad spec.
            raise InputError(f"cannot start the worker {spec}: {error}") from None
        self._channel.setcallback(self._receive_reply, endmarker=None)

    def submit[**P, T](self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        with self._lock:
            if self._error:
                raise self._error
            self._pending.append(future := Future[T]())
        with suppress(OSError):  # The end marker follows, and fails the future.
            self._channel.send(pickle.dumps((function, args, kwargs)))
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Raises InputError if the remote side ended with an exception, as when it lacks the harness."""
        try:
            with suppress(OSError, EOFError):
                if self._error:
                    self._channel.waitclose()
                self._channel.close()
        except execnet.RemoteError as error:
            raise InputError(f"the worker {self._spec} failed: {str(error).strip().splitlines()[-1]}") from None
        finally:
            self._group.terminate(_SHUTDOWN_TIMEOUT_SECONDS)

    def _receive_reply(self, reply: bytes | None) -> None:
        if reply is not None:
            value, error = pickle.loads(reply)
            if error:
                self._pending.popleft().set_exception(error)
            else:
                self._pending.popleft().set_result(value)
            return
        with self._lock:
            self._error = BrokenExecutor(f"the worker {self._spec} ended")
        while self._pending:
            self._pending.popleft().set_exception(self._error)
