"""Reads input files, with size limits and file type checks."""

import codecs
import os
from collections.abc import Collection
from pathlib import Path

from harness.core.file_types import FileType, get_type_by_suffix, require_file_type
from harness.core.limits import MAX_INPUT_BYTES, create_size_limit_error
from harness.errors import InputError

_read_paths: set[str] = set()


def read_file(path: Path, limit: int = MAX_INPUT_BYTES) -> bytes:
    if (data := read_file_within_limit(path, limit)) is None:
        raise create_size_limit_error(format_path(path), limit)
    return data


def read_file_within_limit(path: Path, limit: int) -> bytes | None:
    """Return the content of `path`, or None if it exceeds `limit` bytes."""
    try:
        with path.open("rb") as file:
            _read_paths.add(os.path.realpath(path))
            size = os.fstat(file.fileno()).st_size  # 0 for a pipe.
            data = file.read(size or limit + 1) if size <= limit else None
    except OSError as error:
        raise InputError(f"cannot read {format_path(path)}: {error.strerror}") from None
    except ValueError:
        raise InputError(f"{str(path)!r} is not a valid file name") from None
    return data if data is not None and len(data) <= limit else None


def read_input_file(path: Path, accepted_types: Collection[FileType] = tuple(FileType)) -> bytes:
    """Read a file of one of `accepted_types`, and remove any byte-order mark, which LLVM rejects."""
    data = read_file(path)
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError(f"{format_path(path)} is UTF-16, which LLVM does not read; save it as UTF-8")
    data = data.removeprefix(codecs.BOM_UTF8)
    require_file_type(data, format_path(path), accepted_types)
    return data


def is_input_file(path: Path) -> bool:
    """Return whether this process has read `path`, under any name, or it exists and has the suffix of an input."""
    has_input_suffix = get_type_by_suffix(path.name) not in (None, FileType.JSON)
    return path.is_file() and (has_input_suffix or os.path.realpath(path) in _read_paths)


def format_path(path: Path) -> str:
    """Return `path` relative to the working directory if it is inside it, and otherwise unchanged."""
    working_directory = Path.cwd()
    return str(path.relative_to(working_directory) if path.is_relative_to(working_directory) else path)
