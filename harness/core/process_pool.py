"""The pool of local worker processes."""

import signal
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import active_children, get_context

from harness.core.processes import set_parent_death_signal


class ProcessPool(ProcessPoolExecutor):
    """`size` forks of this process. They exit with it, and `shutdown` kills them and removes their temporary files."""

    def __init__(self, size: int) -> None:
        self._temporary_directory = tempfile.TemporaryDirectory(prefix="harness-", ignore_cleanup_errors=True)
        super().__init__(size, get_context("fork"), _initialize_worker, (self._temporary_directory.name,))
        other_children = set(active_children())
        # Fork now, before a progress display starts a thread. Another pool's threads hold no lock that a worker uses.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            self.submit(int)
        self._children = set(active_children()) - other_children

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = True) -> None:
        for child in self._children:
            child.kill()
        super().shutdown(wait, cancel_futures=cancel_futures)
        self._temporary_directory.cleanup()


def _initialize_worker(temporary_directory: str) -> None:
    set_parent_death_signal()
    tempfile.tempdir = temporary_directory
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    # The parent receives these too, and shuts the pool down. Unlike SIG_IGN, a handler does not survive exec.
    for signal_number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(signal_number, lambda *_: None)
