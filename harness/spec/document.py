"""A parsed YAML file with the line number of each key and item."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from harness.core.files import format_path, read_file
from harness.core.limits import MAX_CASE_BYTES
from harness.errors import InputError
from harness.spec.yaml_reader import read_yaml

KeyPath = tuple[str | int, ...]
"""The keys and list indexes that lead from the root of a document to a value."""

_UNQUOTED_ARGUMENT = re.compile(r"""(?<!["'])\b[iuf]\d+\[""")
_CONFUSABLES = re.compile("[\t\u00a0\u200b\u2013\u2014\u2018\u2019\u201c\u201d\u2212\ufeff]")


def parse_inline_yaml(text: str) -> Any:
    """Parse `text` as a value in a case file. Return `text` itself if it is invalid YAML."""
    try:
        return read_yaml(text)[1]
    except yaml.YAMLError, ValueError:
        return text


class Document:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._name = format_path(path)
        self._bytes = read_file(path, MAX_CASE_BYTES)
        try:
            self._root, self.data = read_yaml(self._bytes)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            context = f" {error.context} from line {error.context_mark.line + 1}" if error.context_mark else ""
            hint = "; quote each argument" if context and _UNQUOTED_ARGUMENT.search(self._get_text(line)) else ""
            raise self.make_line_error(line, f"invalid YAML: {error.problem}{context}{hint}") from None
        except yaml.reader.ReaderError as error:
            line = self._bytes.count(b"\n", 0, error.position) + 1
            raise self.make_line_error(line, f"invalid YAML: {error.reason}; save the file as UTF-8 text") from None
        except ValueError as error:
            raise InputError(f"{self._name}: invalid YAML: {error}") from None

    def _get_text(self, line: int) -> str:
        return "".join(self._bytes.decode("utf-8-sig", errors="replace").split("\n")[line - 1 : line])

    def get_line(self, *key_path: str | int) -> int:
        """Return the line number of `key_path`, or of its nearest ancestor in the file."""
        return self._find_node(key_path)[1]

    def get_text_line(self, index: int, *key_path: str | int) -> int:
        """Return the file's line number for the zero-based line `index` of the string at `key_path`."""
        node, line = self._find_node(key_path)
        is_block = isinstance(node, yaml.ScalarNode) and node.style == "|"
        return node.start_mark.line + 2 + index if node and is_block else line

    def _find_node(self, key_path: KeyPath) -> tuple[yaml.Node | None, int]:
        node, line = self._root, 0
        for component in key_path:
            if isinstance(node, yaml.MappingNode):
                if component == 0 and all(key.value != "0" for key, _ in node.value):
                    continue  # A single mapping is shorthand for a list of one.
                # Merged keys come first, so the last entry is the effective one.
                entry = next((entry for entry in reversed(node.value) if entry[0].value == str(component)), None)
                if entry is None:
                    break
                line, node = entry[0].start_mark.line, entry[1]
            elif isinstance(node, yaml.SequenceNode) and isinstance(component, int) and component < len(node.value):
                node = node.value[component]
                line = node.start_mark.line
        return node, line + 1

    def make_error(self, message: object, *key_path: str | int) -> InputError:
        return self.make_line_error(self.get_line(*key_path), message)

    def make_line_error(self, line: int, message: object) -> InputError:
        """Return an error that also names a confusable character on `line` or, as YAML reports late, above it."""
        for line_number in (line, line - 1):
            if match := _CONFUSABLES.search(self._get_text(line_number)):
                message = f"{message} (line {line_number} has a {unicodedata.name(match[0], 'tab').lower()})"
                break
        return InputError(f"{self._name}:{line}: {message}")

    @contextmanager
    def locate_errors(self, *key_path: str | int) -> Iterator[None]:
        """Prefix an InputError with the file name and the line number of `key_path`."""
        try:
            yield
        except InputError as error:
            raise self.make_error(error, *key_path) from None
