"""A content-addressed cache on disk, with a size limit, shared safely by concurrent workers."""

import errno
import fcntl
import hashlib
import os
import pickle
import re
import stat
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple
lazy import tempfile

lazy import platformdirs

from harness.errors import InputError, MachineError

CacheKey = Iterable[str | bytes]
CacheStore = Callable[[str, CacheKey, Callable[[], bytes]], bytes]
"""Takes a namespace, a key and a function that computes the value on a miss, and returns the value."""

_DEFAULT_SIZE_LIMIT = "4G"
ENGINE_NAMESPACE = "engine"
"""The namespace of the simulator's engine, which every run needs and which is the slowest to rebuild."""

_CHECKSUM_SIZE = hashlib.sha256().digest_size
_SOURCE_SUFFIXES = (".py", ".json", ".j2")
_BLOCK_BYTES = 4096
_DAY_SECONDS = 86_400
_RETENTION_BONUS_SECONDS = {ENGINE_NAMESPACE: 30 * _DAY_SECONDS}
_EVICTION_TARGET_RATIO = 0.9
# The directory may contain unrelated files, so only names of this form are deleted.
_CACHE_FILE_NAME = re.compile(r"[0-9a-f]{64}\.harness(?P<transient>-lock|-partial-[0-9a-f]+)?")
_BAD_DIRECTORY_ERRNOS = (errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOENT, errno.ENOTDIR, errno.EEXIST)
"""These indicate an unusable cache directory. Any other error, such as a full disk, is a machine failure."""
_WRITE_COUNTER_FILE = "written.harness-tally"
_temporary_directories: list[Path] = []


class CacheFile(NamedTuple):
    path: Path
    size: int
    """Bytes on disk, rounded up to the block size."""
    last_used: float
    is_entry: bool
    """False for a lock file or a partial entry of an active or killed run."""

    @property
    def namespace(self) -> str:
        return self.path.parent.name


def get_cache_directory() -> Path:
    """Return `HARNESS_CACHE_DIR` if it is set, and otherwise the user's cache directory."""
    if _temporary_directories:
        return _temporary_directories[-1]
    if override := os.environ.get("HARNESS_CACHE_DIR"):
        return Path(override).expanduser()
    return platformdirs.user_cache_path("amdgcn-harness")


@contextmanager
def use_temporary_cache() -> Iterator[None]:
    """Redirect this process and its forks to a temporary cache. It shares the engine, which is slow to build."""
    with tempfile.TemporaryDirectory(prefix="harness-cache-", ignore_cleanup_errors=True) as directory:
        Path(directory, ENGINE_NAMESPACE).symlink_to(get_cache_directory().absolute() / ENGINE_NAMESPACE)
        _temporary_directories.append(Path(directory))
        try:
            yield
        finally:
            _temporary_directories.pop()


def get_size_limit() -> int:
    """Return `HARNESS_CACHE_SIZE` in bytes."""
    text = os.environ.get("HARNESS_CACHE_SIZE") or _DEFAULT_SIZE_LIMIT
    if not (match := re.fullmatch(r"\s*(\d{1,15}(?:\.\d+)?) *([KMGT])(?:I?B)?\s*", text.upper())):
        raise InputError(f"HARNESS_CACHE_SIZE is '{text}'; expected a size with a unit, such as 500M or 20G")
    return int(float(match[1]) * 1024 ** " KMGT".index(match[2]))


def hash_key(key: CacheKey) -> str:
    """Return the SHA-256 of the length-prefixed parts of `key`, so `("ab", "c")` differs from `("a", "bc")`."""
    hasher = hashlib.sha256()
    for part in key:
        data = part.encode(errors="surrogateescape") if isinstance(part, str) else part
        hasher.update(len(data).to_bytes(8, "little"))
        hasher.update(data)
    return hasher.hexdigest()


@cache
def hash_sources(*paths: Path) -> str:
    """Hash the harness source files and directories in `paths`, for use in a cache key. A missing path raises."""
    files = (file for path in paths for file in (sorted(path.rglob("*.*")) if path.is_dir() else [path]))
    return hash_key(file.read_bytes() for file in files if file in paths or file.suffix in _SOURCE_SUFFIXES)


def compute_uncached(namespace: str, key: CacheKey, compute: Callable[[], bytes]) -> bytes:
    """A `CacheStore` that caches nothing, for values that are used once."""
    return compute()


def get_or_compute[T](store: CacheStore, namespace: str, key: CacheKey, compute: Callable[[], T]) -> T:
    """Return the value for `key` in `store`, and call `compute` on a miss. The value must be picklable."""
    value: T = pickle.loads(store(namespace, key, lambda: pickle.dumps(compute())))
    return value


def read_entry(namespace: str, key: CacheKey) -> bytes | None:
    return _read_entry_file(_get_entry_path(namespace, key))


def _get_entry_path(namespace: str, key: CacheKey) -> Path:
    return get_cache_directory().joinpath(namespace, f"{hash_key(key)}.harness")


def get_or_compute_bytes(namespace: str, key: CacheKey, compute: Callable[[], bytes]) -> bytes:
    """
    Return the disk entry for `key`. On a miss, one process calls `compute` and concurrent callers wait for it.

    `key` must cover everything that the value depends on. If `compute` raises, nothing is stored.
    """
    entry = _get_entry_path(namespace, key)
    if (value := _read_entry_file(entry)) is not None:
        return value
    limit = get_size_limit()
    with _lock_entry(entry):
        if (value := _read_entry_file(entry)) is None:
            value = compute()
            with _convert_write_errors():
                _write_entry(entry, value)
                if _record_write(_CHECKSUM_SIZE + len(value)) > limit * (1 - _EVICTION_TARGET_RATIO):
                    _evict_entries(int(limit * _EVICTION_TARGET_RATIO))
    return value


def list_cache_files() -> Iterator[CacheFile]:
    for path in get_cache_directory().glob("*/*.harness*"):
        if match := _CACHE_FILE_NAME.fullmatch(path.name):
            with suppress(FileNotFoundError):  # Another run removed it.
                if stat.S_ISREG((status := path.lstat()).st_mode):
                    disk_bytes = _count_blocks(status.st_size) * _BLOCK_BYTES
                    yield CacheFile(path, disk_bytes, status.st_mtime, not match["transient"])


def clear_cache() -> int:
    """Delete all entries, and return the number of bytes freed. An active run recomputes those that it needs."""
    with _convert_write_errors():
        return _evict_entries(0)


def _evict_entries(max_bytes: int) -> int:
    """Evict down to `max_bytes`, and return the bytes freed. No lock is needed: an open entry survives `unlink`."""
    (get_cache_directory() / _WRITE_COUNTER_FILE).unlink(missing_ok=True)
    files, freed_bytes = list(list_cache_files()), 0
    excess = sum(file.size for file in files if file.is_entry) - max_bytes
    for file in sorted(files, key=lambda file: file.last_used + _RETENTION_BONUS_SECONDS.get(file.namespace, 0)):
        is_evicted = excess > 0 if file.is_entry else file.last_used < time.time() - _DAY_SECONDS
        if is_evicted:
            file.path.unlink(missing_ok=True)
            freed_bytes += file.size
            excess -= file.size if file.is_entry else 0
    return freed_bytes


def _record_write(size: int) -> int:
    """
    Record a write of `size` bytes, and return the total since the last eviction, so that few writes scan the cache.

    The counter file grows by one byte per block. Appending needs no lock.
    """
    with (get_cache_directory() / _WRITE_COUNTER_FILE).open("ab", buffering=0) as counter:
        counter.write(bytes(_count_blocks(size)))
        return counter.tell() * _BLOCK_BYTES


def _count_blocks(size: int) -> int:
    return -(-size // _BLOCK_BYTES)


@contextmanager
def _lock_entry(entry: Path) -> Iterator[None]:
    path = entry.with_suffix(".harness-lock")
    with _convert_write_errors():
        entry.parent.mkdir(parents=True, exist_ok=True)
        lock = path.open("ab")
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield
        finally:
            # At worst two workers then compute the same entry, which `_write_entry` allows.
            path.unlink(missing_ok=True)
            fcntl.flock(lock, fcntl.LOCK_UN)  # Closing would not release it if a forked child has the descriptor.


def _write_entry(entry: Path, value: bytes) -> None:
    """Readers take no lock, so the entry must be replaced atomically."""
    partial_path = entry.with_suffix(f".harness-partial-{os.urandom(8).hex()}")
    try:
        partial_path.write_bytes(hashlib.sha256(value).digest() + value)
        partial_path.replace(entry)
    finally:
        partial_path.unlink(missing_ok=True)


@contextmanager
def _convert_write_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        advice = "Run 'harness cache clear' if the disk is full, or set HARNESS_CACHE_DIR to another directory."
        error_type = InputError if error.errno in _BAD_DIRECTORY_ERRNOS else MachineError
        raise error_type(f"cannot write the cache in {get_cache_directory()}: {error.strerror}. {advice}") from error


def _read_entry_file(entry: Path) -> bytes | None:
    """Return the value in `entry`, or None if the file is missing or corrupt."""
    try:
        entry_bytes = entry.read_bytes()
    except OSError:
        return None
    with suppress(OSError):  # A read-only cache is still usable.
        os.utime(entry)
    checksum, value = entry_bytes[:_CHECKSUM_SIZE], entry_bytes[_CHECKSUM_SIZE:]
    return value if hashlib.sha256(value).digest() == checksum else None
