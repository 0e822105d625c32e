"""Reads an application's captured output, in memory that does not grow with its size."""

import os
import re
from typing import IO

MAX_CAPTURED = 1 << 20
"""The size of the tail of each stream that a result contains."""
_CHUNK_CHARACTERS = 1 << 16
_ALLOCATION_CHECK_BYTES = 1 << 16


def read_tail(file: IO[bytes]) -> str:
    size = os.fstat(file.fileno()).st_size
    return os.pread(file.fileno(), MAX_CAPTURED, max(size - MAX_CAPTURED, 0)).decode(errors="replace")


def normalize_whitespace(text: str) -> str:
    return " ".join(text.split())


def read_normalized(file: IO[bytes], max_length: int) -> str:
    """Return the first `max_length` characters of `normalize_whitespace` of the entire `file`."""
    chunks: list[str] = []
    length, follows_space = 0, True
    with open(file.fileno(), encoding="utf-8", errors="replace", closefd=False) as text:
        text.seek(0)
        while length <= max_length and (chunk := text.read(_CHUNK_CHARACTERS)):
            if normalized_chunk := re.sub(r"\s+", " ", chunk.lstrip() if follows_space else chunk):
                chunks.append(normalized_chunk)
                length, follows_space = length + len(normalized_chunk), normalized_chunk.endswith(" ")
    return "".join(chunks).rstrip()[:max_length]


def require_free_space(file: IO[bytes]) -> None:
    """Raises `OSError` if `file` cannot grow, in which case the application's writes may have been lost."""
    descriptor = file.fileno()
    size = os.fstat(descriptor).st_size
    os.posix_fallocate(descriptor, size, _ALLOCATION_CHECK_BYTES)
    os.ftruncate(descriptor, size)
