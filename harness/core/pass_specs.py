"""Parses and rewrites pass specs: comma-separated lists, and `FILE.py:name<options>`."""

import os
import re
from collections.abc import Callable
from pathlib import Path

FILE_PASS_SPEC = re.compile(r"(?P<path>[^<>]+\.[pP][yY])(?::(?P<name>[^<>/]+))?(<.*)?")


def split_passes(text: str) -> tuple[str, ...]:
    """Split `text` at the commas outside `<>` (pass options) and `()` (nested LLVM pipelines)."""
    specs, depth = [""], 0
    for character in text:
        depth += (character in "<(") - (character in ">)")
        if character == "," and depth <= 0:
            specs.append("")
        else:
            specs[-1] += character
    return tuple(spec.strip() for spec in specs if spec.strip())


def strip_pass_options(spec: str) -> str:
    return spec.partition("<")[0]


def relocate_pass(spec: str, relocate: Callable[[str], str]) -> str:
    """Apply `relocate` to the path in a `FILE.py` spec. Any other `spec` is returned unchanged."""
    match = FILE_PASS_SPEC.fullmatch(spec)
    return relocate(match["path"]) + spec[match.end("path") :] if match else spec


def make_pass_absolute(spec: str, directory: Path) -> str:
    """Make the path in a `FILE.py` spec absolute. A relative path starts at `directory`."""
    return relocate_pass(spec, lambda path: os.path.abspath(directory / path))  # noqa: PTH100 - Preserves symlinks.


def make_pass_relative(spec: str, directory: Path) -> str:
    """Make the path in a `FILE.py` spec relative to `directory`, if the result is shorter."""
    return relocate_pass(spec, lambda path: min(os.path.relpath(path, directory), path, key=len))
