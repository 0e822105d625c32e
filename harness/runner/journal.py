"""Saves results as they arrive. The results file is unchanged until the run ends."""

import fcntl
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter

from harness.core.atomic_write import convert_write_errors
from harness.errors import InputError
from harness.execution.result import VariantResult
from harness.report.results_file import RunResults, read_results_file


class Journal:
    """Each line is a result, with the IR and assembly that no earlier line contains."""

    def __init__(self, results_file: Path) -> None:
        self._results_file = results_file
        self.path = results_file.with_name(f"{results_file.name}.partial")
        with convert_write_errors(self.path):
            self._file = self.path.open("a+b", buffering=0)
        try:
            # Unlike `flock`, this lock is not inherited by a forked compiler.
            fcntl.lockf(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError, PermissionError:
            self._file.close()
            raise InputError(f"another run is writing {results_file}") from None

    def recover_results(self) -> RunResults:
        """The results of the last finished run, and of any interrupted runs after it."""
        saved_run = read_results_file(self._results_file) if self._results_file.exists() else RunResults([])
        reader = TypeAdapter(tuple[VariantResult, dict[str, str]])
        self._file.seek(0)
        for line in self._file.readall().splitlines():
            with suppress(ValueError):  # A kill can truncate a line.
                result, code = reader.validate_python(json.loads(line))
                saved_run.results.append(result)
                saved_run.code.update(code)
        return saved_run

    def clear(self) -> None:
        self._file.truncate(0)

    def add_result(self, result: VariantResult, code: Mapping[str, str]) -> None:
        # The line break comes first, to separate this line from a truncated one.
        line = f"\n[{result.to_json()}, {json.dumps(code)}]".encode()
        with convert_write_errors(self.path):
            while line:
                line = line[self._file.write(line) :]

    def __enter__(self) -> Journal:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        """The journal remains only if the run was interrupted after it saved a result."""
        if error_type is None or not self._file.seek(0, os.SEEK_END):
            self.path.unlink(missing_ok=True)
        self._file.close()
