"""A reproducer's output directory, in which only unmodified generated files are replaced."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from harness.core.atomic_write import convert_write_errors
from harness.core.cache import hash_key
from harness.errors import InputError

_MANIFEST = ".reproducer"
_STANDARD_FILES = ("case.yaml", "repro.ll", "repro.s", "report.md", "test.ll", "lit.cfg.py")


class OutputDirectory:
    def __init__(self, path: Path) -> None:
        self.path = path

    def require_writable(self) -> None:
        """Raise InputError now if the reproducer could not be written after a long reduction."""
        with convert_write_errors(self.path):
            self._require_replaceable(_STANDARD_FILES)
            self.path.mkdir(parents=True, exist_ok=True)
            (self.path / _MANIFEST).touch()

    def write_files(self, files: Mapping[str, bytes]) -> None:
        with convert_write_errors(self.path):
            self._require_replaceable(files)
            self.path.mkdir(parents=True, exist_ok=True)
            for name in self._list_generated_files():
                (self.path / name).unlink()
            checksums = "".join(f"{hash_key([data])} {name}\n" for name, data in files.items())
            (self.path / _MANIFEST).write_text(checksums)
            for name, data in files.items():
                (self.path / name).parent.mkdir(parents=True, exist_ok=True)
                (self.path / name).write_bytes(data)

    def _require_replaceable(self, names: Iterable[str]) -> None:
        generated_files = self._list_generated_files()
        for file in (self.path / name for name in names if name not in generated_files):
            if file.exists() or file.is_symlink():
                raise InputError(f"{file} is not an unmodified reproducer file; choose another output directory")

    def _list_generated_files(self) -> set[str]:
        manifest = self.path / _MANIFEST
        lines = manifest.read_text().splitlines() if manifest.exists() else []
        hashes = {name: checksum for checksum, _, name in (line.partition(" ") for line in lines)}
        # The manifest is untrusted, so paths outside the directory are ignored.
        files = {name: self.path / name for name in hashes}
        children = {name: file for name, file in files.items() if file.resolve().is_relative_to(self.path.resolve())}
        return {
            name for name, file in children.items() if file.is_file() and hash_key([file.read_bytes()]) == hashes[name]
        }
