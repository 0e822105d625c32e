import errno
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from harness.core.cache import get_cache_directory, get_or_compute_bytes, hash_key
from harness.errors import InputError, MachineError
from tests.support.commands import run_harness, write_file


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HARNESS_CACHE_DIR", str(tmp_path / "cache"))


def test_entry_is_computed_once():
    assert get_or_compute_bytes("namespace", ["a", b"b"], lambda: b"first") == b"first"
    assert get_or_compute_bytes("namespace", ["a", b"b"], lambda: b"second") == b"first"


def test_empty_value_is_cached():
    get_or_compute_bytes("namespace", ["a"], lambda: b"")
    assert get_or_compute_bytes("namespace", ["a"], lambda: b"again") == b""


def test_namespace_and_part_boundaries_distinguish_keys():
    get_or_compute_bytes("namespace", ["ab", "c"], lambda: b"first")
    assert get_or_compute_bytes("namespace", ["a", "bc"], lambda: b"second") == b"second"
    assert get_or_compute_bytes("other", ["ab", "c"], lambda: b"third") == b"third"


@pytest.mark.parametrize("corrupt", [lambda data: b"", lambda data: data[:-1], lambda data: data[:-1] + b"?"])
def test_corrupt_entry_is_recomputed(corrupt):
    get_or_compute_bytes("namespace", ["a"], lambda: b"value")
    (entry,) = (file for file in get_cache_directory().rglob("*") if file.suffix == ".harness")
    entry.write_bytes(corrupt(entry.read_bytes()))
    assert get_or_compute_bytes("namespace", ["a"], lambda: b"recomputed") == b"recomputed"
    assert get_or_compute_bytes("namespace", ["a"], lambda: b"again") == b"recomputed"


def test_exception_is_not_cached():
    with pytest.raises(ZeroDivisionError):
        get_or_compute_bytes("namespace", ["a"], lambda: bytes(1 // 0))
    assert get_or_compute_bytes("namespace", ["a"], lambda: b"value") == b"value"


def test_unwritable_cache_error_names_the_environment_variable():
    get_cache_directory().write_text("a file, not a directory")
    with pytest.raises(InputError, match="HARNESS_CACHE_DIR"):
        get_or_compute_bytes("namespace", ["a"], lambda: b"value")


def test_concurrent_workers_share_one_result():
    script = (
        "import os, time; from harness.core.cache import get_or_compute_bytes;"
        "print(get_or_compute_bytes('namespace', ['a'], lambda: time.sleep(0.5) or str(os.getpid()).encode()))"
    )
    workers = [subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) for _ in range(3)]
    assert len({worker.communicate()[0] for worker in workers}) == 1
    assert [worker.returncode for worker in workers] == [0, 0, 0]


def create_entry(namespace, name, age=0):
    """Create an entry of 100 KiB, last used `age` seconds ago."""
    get_or_compute_bytes(namespace, [name], lambda: bytes(100 * 1024 - 32))
    os.utime(get_entry_path(namespace, name), (time.time() - age,) * 2)


def get_entry_path(namespace, name):
    return get_cache_directory() / namespace / f"{hash_key([name])}.harness"


def test_size_limit_evicts_least_recently_used_entries(monkeypatch):
    monkeypatch.setenv("HARNESS_CACHE_SIZE", "2M")
    create_entry("engine", "engine", age=86_400)
    create_entry("engine", "abandoned", age=60 * 86_400)
    create_entry("namespace", "recent", age=5000)
    for index in range(50):
        get_or_compute_bytes("namespace", ["recent"], lambda: pytest.fail("it was evicted"))
        create_entry("namespace", str(index), age=1000 - index)
        assert sum(file.stat().st_size for file in get_cache_directory().rglob("*.harness")) <= 2 << 20
    remaining = [index for index in range(50) if get_entry_path("namespace", str(index)).exists()]
    assert len(remaining) >= 15 and remaining == list(range(remaining[0], 50))
    assert get_entry_path("engine", "engine").exists() and not get_entry_path("engine", "abandoned").exists()


def test_clear_removes_only_entries_and_stale_locks():
    create_entry("namespace", "a")
    stale_lock = write_file(get_entry_path("namespace", "b").with_suffix(".harness-lock"))
    os.utime(stale_lock, (0, 0))
    names = [
        "notes.txt",
        "namespace/notes.harness",
        f"objects/ab/{'c' * 62}",
        f"blobs/{'c' * 64}",
        f"namespace/{'c' * 64}.lock",
    ]
    unrelated_files = {write_file(get_cache_directory() / name, "unrelated") for name in names}
    assert "0.1 MiB of at most 4,096.0 MiB" in run_harness("cache").output
    assert "Freed 0.1 MiB" in run_harness("cache", "clear").output
    assert {file for file in get_cache_directory().rglob("*") if file.is_file()} == unrelated_files


def test_lock_file_is_removed_after_success_and_failure():
    get_or_compute_bytes("namespace", ["a"], lambda: b"value")
    with pytest.raises(ZeroDivisionError):
        get_or_compute_bytes("namespace", ["b"], lambda: bytes(1 // 0))
    assert list((get_cache_directory() / "namespace").iterdir()) == [get_entry_path("namespace", "a")]


def test_full_disk_raises_machine_error_and_leaves_no_partial_entry(monkeypatch):
    def write_partial_file(path, data):
        path.write_text("half")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(Path, "write_bytes", write_partial_file)
    with pytest.raises(MachineError, match=r"No space left on device.*harness cache clear"):
        get_or_compute_bytes("namespace", ["a"], lambda: b"value")
    assert not list((get_cache_directory() / "namespace").iterdir())


def test_size_limit_requires_a_unit(monkeypatch):
    monkeypatch.setenv("HARNESS_CACHE_SIZE", "500")
    assert "such as 500M" in run_harness("cache").output


def test_values_are_correct_under_concurrent_eviction(monkeypatch):
    monkeypatch.setenv("HARNESS_CACHE_SIZE", "40K")
    script = (
        "from harness.core.cache import get_or_compute_bytes\n"
        "for n in range(300): assert get_or_compute_bytes('n', [str(n % 20)], lambda: bytes(n % 20)) == bytes(n % 20)"
    )
    workers = [subprocess.Popen([sys.executable, "-c", script]) for _ in range(3)]
    assert [worker.wait() for worker in workers] == [0, 0, 0]
