"""Parses and formats one case's values, with paths relative to the case's directory."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness.core.pass_specs import make_pass_absolute, make_pass_relative
from harness.core.values import require_choice
from harness.errors import InputError
from harness.spec.document import Document, KeyPath
from harness.spec.settings import Values, format_value, read_value


class ValueCodec:
    def __init__(self, document: Document, directory: Path, keys: frozenset[str], *, has_launch: bool) -> None:
        self._document, self._directory, self.keys, self._has_launch = document, directory, keys, has_launch
        self._key_paths: dict[tuple[str, object], KeyPath] = {}
        self._formatted: dict[tuple[str, int], tuple[object, str]] = {}

    def parse_value(self, key: str, value: object) -> Any:
        result = read_value(require_choice("key", key, self.keys), value, launch=self._has_launch)
        if key == "toolchain":
            return result and Path(os.path.abspath(self._directory / result))  # noqa: PTH100 - Ids preserve symlinks.
        return tuple(make_pass_absolute(spec, self._directory) for spec in result) if key == "passes" else result

    def parse_section(self, section: Mapping[str, object], *key_path: str | int, index: int = 0) -> Values:
        """Parse the mapping at `key_path`. For an axis, `index` is the value's index in its list."""
        values = {}
        for key, value in section.items():
            with self._document.locate_errors(*key_path, key, index):
                values[key] = self.parse_value(key, value)
            if key in ("passes", "toolchain"):
                self._key_paths.setdefault((key, values[key]), (*key_path, key, index))
        return values

    def format_axis(self, key: str, value: Any) -> str:
        """Cached by id, since 1, 1.0 and true are equal but format differently. The entry keeps `value` alive."""
        if (key, id(value)) not in self._formatted:
            self._formatted[key, id(value)] = value, self._format_value(key, value)
        return self._formatted[key, id(value)][1]

    def _format_value(self, key: str, value: Any) -> str:
        if key == "toolchain" and value:
            value = Path(min(os.path.relpath(value, self._directory), str(value), key=len))
        relative_value = [make_pass_relative(spec, self._directory) for spec in value] if key == "passes" else value
        return format_value(key, relative_value)

    @contextmanager
    def locate_value_errors(self, key: str, value: object) -> Iterator[None]:
        """Prefix an InputError with the line that sets `key` to `value`, or with `--set` if there is none."""
        try:
            yield
        except InputError as error:
            if key_path := self._key_paths.get((key, value)):
                raise self._document.make_error(error, *key_path) from None
            raise InputError(f"--set: {error}") from None
