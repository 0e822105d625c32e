"""Loads the passes that users write: from a Python file, or from an installed package's entry point."""

import functools
import inspect
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from importlib import util
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple
lazy from importlib import metadata
lazy from importlib.metadata import EntryPoint

from harness.core.cache import hash_key
from harness.errors import InputError, describe_machine_error
from harness.passes.base import Pass, Remark
from harness.passes.local_imports import LocalImports

ENTRY_POINT_GROUP = "harness.passes"
_MAX_FRAMES = 8


class _PassFile(NamedTuple):
    source: bytes
    imports: LocalImports
    passes: dict[str, type[Pass]]


_pass_files: dict[Path, _PassFile] = {}


def load_pass_from_file(path: Path, name: str) -> type[Pass]:
    """Return the pass `name` in the file `path`. `name` may be empty when the file defines one pass."""
    try:
        passes = _load_pass_file(path).passes
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if not passes:
        raise InputError(f"{path} defines no subclass of harness.passes.Pass that has a 'name' and a 'run'")
    if not name and len(passes) == 1:
        return next(iter(passes.values()))
    if name not in passes:
        raise InputError(f"{path} defines {', '.join(passes)}; choose one, as in {path.name}:{next(iter(passes))}")
    return passes[name]


@functools.cache
def get_entry_points() -> Mapping[str, EntryPoint]:
    return {entry.name: entry for entry in metadata.entry_points(group=ENTRY_POINT_GROUP)}


def load_installed_pass(name: str) -> type[Pass]:
    entry = get_entry_points()[name]
    with _report_load_errors(f"the pass {name} from {entry.value}"):
        pass_class: type[Pass] = entry.load()
    if not _is_pass(pass_class):
        raise InputError(f"{entry.value} is not a subclass of harness.passes.Pass that has a 'name' and a 'run'")
    return pass_class


def describe_exception(error: BaseException) -> str:
    """Format `error`, then the frames below the one that caught it, innermost first."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__)[1:] if frame.filename != __file__]
    locations = [f"at {frame.filename}:{frame.lineno}: {frame.line}" for frame in reversed(frames) if frame.line]
    if isinstance(error, SyntaxError):
        return f"SyntaxError: {error.msg}\nat {error.filename}:{error.lineno}"
    return "\n".join([f"{type(error).__name__}: {error}", *locations[:_MAX_FRAMES]])


def list_imported_files(path: Path) -> list[Path]:
    """The local modules that the pass file at `path` has imported so far."""
    return list(_load_pass_file(path).imports.sources)


def _load_pass_file(path: Path) -> _PassFile:
    source, pass_class = path.read_bytes(), _pass_files.get(path)
    if pass_class is None or pass_class.source != source or pass_class.imports.is_stale():
        imports = LocalImports(path.resolve().parent)
        pass_class = _pass_files[path] = _PassFile(source, imports, _execute_pass_file(path, source, imports))
    return pass_class


def _execute_pass_file(path: Path, source: bytes, imports: LocalImports) -> dict[str, type[Pass]]:
    # Bypass the import system, whose bytecode cache misses an edit made within the same second.
    name = f"harness_pass_{hash_key([str(path), source])[:16]}"
    module = ModuleType(name)
    vars(module).update(__file__=str(path), __spec__=util.spec_from_file_location(name, path.with_suffix(".py")))
    sys.modules[module.__name__] = module  # Dataclasses and type hints look it up.
    with _report_load_errors(str(path)), imports.activate_imports():
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    classes = [value for value in vars(module).values() if _is_pass(value) and value.__module__ == module.__name__]
    for pass_class, run in [(pass_class, pass_class.run) for pass_class in classes]:
        pass_class.run = _wrap_run(run, imports)
    return {pass_class.name: pass_class for pass_class in classes}


def _wrap_run(run: Callable[..., Any], imports: LocalImports) -> Callable[..., Any]:
    """Return `run` with `imports` active during the call, and during iteration if it is a generator."""

    @functools.wraps(run)
    def run_with_imports(*arguments: object) -> list[Remark]:
        with imports.activate_imports():
            return list(run(*arguments) or ())

    return run_with_imports


def _is_pass(value: object) -> bool:
    is_subclass = isinstance(value, type) and issubclass(value, Pass)
    return is_subclass and hasattr(value, "name") and not inspect.isabstract(value)


@contextmanager
def _report_load_errors(description: str) -> Iterator[None]:
    try:
        with redirect_stdout(sys.stderr):
            yield
    except (Exception, SystemExit) as error:
        if describe_machine_error(error):
            raise
        raise InputError(f"cannot load {description}: {describe_exception(error)}") from None
