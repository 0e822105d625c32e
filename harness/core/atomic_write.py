"""Writes files atomically, so that a signal or a full disk never leaves a partial file."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.errors import InputError


@contextmanager
def convert_write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def is_stream(path: Path) -> bool:
    """Return whether `path` is a device or pipe, such as /dev/stdout, which must not be replaced."""
    return path.exists() and (not path.is_file() or path.absolute().parent in (Path("/dev"), Path("/dev/fd")))


def require_writable(path: Path) -> None:
    """Raise `InputError` if `path` cannot be written, so that a long run fails before it starts."""
    with convert_write_errors(path):
        if not is_stream(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=path.resolve().parent).close()


def write_atomically(path: Path, text: str) -> None:
    data = text.encode(errors="backslashreplace")
    with convert_write_errors(path):
        if is_stream(path):
            with path.open("ab") as stream:
                stream.write(data)
            return
        target = path.resolve()
        temporary = target.with_name(f".{target.name}.{os.getpid()}")
        try:
            with temporary.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
