"""Distinguishes a failure of the machine from a failure of the compiler."""

import os
import re
import resource
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.errors import RESOURCE_ERRNOS, MachineError

EXTERNAL_SIGNALS = (signal.SIGKILL, signal.SIGTERM, signal.SIGHUP)
"""Sent by the OOM killer, a scheduler or a user, and never by a compiler to itself."""

_RESOURCE_LIMIT_SIGNALS = (signal.SIGXCPU, signal.SIGXFSZ)
_CANNOT_EXECUTE_STATUSES = (126, 127)
"""The exit statuses of a shell or the dynamic loader that cannot start a program."""
_NONRESIDENT_BYTES = 512 << 20
"""An allowance for the libraries and thread stacks that a tool maps without touching."""
_SIGNAL_DESCRIPTIONS = "|".join(str(signal.strsignal(code)) for code in EXTERNAL_SIGNALS + _RESOURCE_LIMIT_SIGNALS)
_RESOURCE_MESSAGE = re.compile(
    rf"""
    ^(?![\s;]|\S+:[1-9]\d*:\d+:)  # Not an excerpt of the input, nor a diagnostic at a location in it.
    (?:.*:\ '?)?
    (?: out\ of\ memory.* | Cannot\ fork | failed\ to\ map\ segment.* | cannot\ allocate\ memory.*
      | (?:terminate\ called|terminating)\ .*bad_alloc.*
      | unable\ to\ execute\ command:\ (?:{_SIGNAL_DESCRIPTIONS.replace(" ", r"\ ")})
      | (?:{"|".join(re.escape(os.strerror(code)) for code in RESOURCE_ERRNOS)})['.]?
    )$
    (?!\n\s*[~^])  # A caret follows an excerpt.
    """,
    re.VERBOSE | re.MULTILINE | re.IGNORECASE,
)


def describe_exit(status: int) -> str:
    """`status` is negative for a signal."""
    return f"died of {signal.Signals(-status).name}" if status < 0 else f"exited with status {status}"


def check_machine_failure(program: str, status: int, stage: str, messages: str) -> None:
    """Raise `MachineError` if the machine caused `program` to end with `status`, which is negative for a signal."""
    if resource_message := _RESOURCE_MESSAGE.search(messages):
        cause = resource_message[0]
    elif -status in EXTERNAL_SIGNALS or status - 128 in EXTERNAL_SIGNALS:  # A wrapper script adds 128.
        cause = "it was killed externally, for example by the kernel's OOM killer"
    elif -status in _RESOURCE_LIMIT_SIGNALS or status - 128 in _RESOURCE_LIMIT_SIGNALS:
        cause = "it exceeded a limit of `ulimit`"
    elif status in _CANNOT_EXECUTE_STATUSES:
        cause = f"it cannot start: {messages.strip()}"
    elif status == -signal.SIGSEGV and _is_near_address_space_limit():
        # A failed exec or stack extension, or an unchecked allocation, prints no message about memory.
        cause = "it was close to the limit of `ulimit -v`, so it probably ran out of address space"
    else:
        return
    raise MachineError(f"{program} {describe_exit(status)} {stage}".rstrip() + f": {cause}")


@contextmanager
def convert_os_errors(action: str) -> Iterator[None]:
    """Raise `MachineError` instead of `OSError` and `MemoryError`. `action` ends the sentence "cannot ..."."""
    try:
        yield
    except OSError as error:
        raise MachineError(f"cannot {action}: {error.strerror or error}") from None
    except MemoryError:
        raise MachineError(f"cannot {action}: out of memory") from None


def _is_near_address_space_limit() -> bool:
    """The kernel records no peak address space for a child that has ended, so this uses an overestimate."""
    limit, _ = resource.getrlimit(resource.RLIMIT_AS)
    if limit == resource.RLIM_INFINITY:
        return False
    inherited_bytes = int(Path("/proc/self/statm").read_bytes().split()[0]) * resource.getpagesize()
    peak_resident_bytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024
    return inherited_bytes + peak_resident_bytes + _NONRESIDENT_BYTES > limit
