"""Finds case files and distinguishes them from other YAML. Every pytest run imports this, so imports are minimal."""

import os
import re
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

lazy import yaml

from harness.core.files import format_path, read_file
from harness.core.limits import MAX_CASE_BYTES, MAX_CASE_DEPTH
from harness.errors import InputError

_IGNORED_DIRECTORIES = ("build", "dist", "node_modules", "venv")
_IR_SUFFIX = re.compile(r"\.(ll|bc|hsaco)(\.j2)?$", re.IGNORECASE)
_AMBIGUOUS_SUFFIX = re.compile(r"\.(o|co|c|cpp|c\+\+|cc|cxx|f\d*)(\.j2)?$", re.IGNORECASE)
_OFFLOAD_DIRECTIVE = re.compile(rb"omp\s+(declare\s+)?target", re.IGNORECASE)
_TOP_LEVEL_LINE = re.compile(r"""^(\w+): *["']?([^#\r\n"']*)""", re.MULTILINE)


def is_yaml(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml")


def get_case_directory(path: Path, program_name: str) -> Path:
    """Return the base of relative paths: a symlink's target directory, unless `program_name` is beside the link."""
    is_beside = os.path.exists(path.parent / program_name)  # noqa: PTH110 - It never raises.
    return path.resolve().parent if path.is_symlink() and not is_beside else path.parent


def find_case_files(paths: Iterable[Path]) -> list[Path]:
    """Return the files in `paths` and the YAML files under its directories, as unique absolute paths."""
    files: list[Path] = []
    for input_path in paths:
        path = Path(os.path.abspath(input_path))  # noqa: PTH100 - `resolve` would follow links, and change the ids.
        try:
            path.stat()
            if not path.is_dir() and not is_yaml(path):
                raise InputError(f"{format_path(path)} is not a .yaml or .yml case file; 'harness launch' runs IR")
            files += _walk_directory(path, set()) if path.is_dir() else [path]
        except OSError as error:
            raise InputError(f"cannot read {format_path(Path(error.filename))}: {error.strerror}") from None
    return list(dict.fromkeys(files))


def _walk_directory(directory: Path, ancestors: set[Path]) -> Iterator[Path]:
    if (real_path := directory.resolve()) in ancestors:
        return
    for path in sorted(directory.iterdir()):
        if path.name.startswith("."):
            continue
        if path.is_dir():
            if not (path.name in _IGNORED_DIRECTORIES or (path / "pyvenv.cfg").exists()):
                yield from _walk_directory(path, ancestors | {real_path})
        elif is_yaml(path) and stat.S_ISREG(path.stat().st_mode):  # `stat` raises on a broken symlink.
            yield path


def is_case_file(path: Path) -> bool:
    """Other tools' YAML also references C and object files, so those need a case key or an offload directive too."""
    try:
        with path.open("rb") as file:
            keys = _parse_top_level(file.read(MAX_CASE_BYTES))
        program = (keys.get("source") or keys.get("template") or "").strip()
        if not _AMBIGUOUS_SUFFIX.search(program):
            return bool(_IR_SUFFIX.search(program))
        if keys.keys() & {"launch", "expect"}:
            return True
        return bool(_OFFLOAD_DIRECTIVE.search(read_file(get_case_directory(path, program) / program)))
    except OSError, InputError:
        return False


def _parse_top_level(data: bytes) -> dict[str, str]:
    """Return the top-level keys of the YAML in `data`, each with its scalar value or an empty string."""
    if not re.search(rb"source|template", data.replace(b"\0", b"")):
        return {}
    depth, items = 0, []
    try:
        for event in yaml.parse(data, yaml.CSafeLoader):
            if depth == 0 and isinstance(event, yaml.SequenceStartEvent):
                return {}
            if depth == 1 and isinstance(event, yaml.NodeEvent):
                items.append(getattr(event, "value", ""))
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_CASE_DEPTH:
                raise yaml.YAMLError
    except yaml.YAMLError:
        # A case with invalid YAML must be reported, not ignored.
        return dict(_TOP_LEVEL_LINE.findall(data.decode("utf-8-sig", errors="replace")))
    return dict(zip(items[::2], items[1::2], strict=False))
