"""The exceptions that end a command with status 2, because no verdict is possible."""

import errno

_DISK_FULL_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
RESOURCE_ERRNOS = (*_DISK_FULL_ERRNOS, errno.ENOMEM, errno.EMFILE, errno.ENFILE, errno.EAGAIN, errno.EIO)


class InputError(Exception):
    """Bad usage or input. The message names the cause."""


class MachineError(Exception):
    """
    The machine failed: memory, disk space or another resource ran out, or a process was killed externally.

    It is never cached and never an outcome, because a retry with the same input may succeed.
    """


def describe_machine_error(error: BaseException) -> str | None:
    """Return the message for `error` if it is a machine failure, and otherwise None."""
    if isinstance(error, MachineError):
        return str(error)
    if isinstance(error, MemoryError):
        return f"out of memory: {error}".removesuffix(": ")
    if isinstance(error, OSError) and error.errno in RESOURCE_ERRNOS:
        return f"{error.strerror}: {error.filename or 'an output, temporary or cache file, or a new process'}"
    return None


def find_disk_full_error(error: BaseException | None) -> OSError | None:
    """Return the first exception in the chain of `error` that reports a full disk, if any."""
    while error is not None:
        if isinstance(error, OSError) and error.errno in _DISK_FULL_ERRNOS:
            return error
        error = error.__cause__ or error.__context__
    return None
