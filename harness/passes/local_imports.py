"""Lets a pass in a file import the modules beside it, without sharing them with a pass in another directory."""

import importlib
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType


class LocalImports:
    """The modules that one pass file has imported from its directory, or from one that it added to `sys.path`."""

    def __init__(self, directory: Path) -> None:
        self._search_path = [str(directory)]
        self._modules: dict[str, ModuleType] = {}
        self.sources: dict[Path, bytes] = {}
        """The contents of each module's file when it was imported."""

    def is_stale(self) -> bool:
        return any(not path.is_file() or path.read_bytes() != source for path, source in self.sources.items())

    @contextmanager
    def activate_imports(self) -> Iterator[None]:
        """The modules are in `sys.modules` only inside this context."""
        outer_path, outer_names, dont_write_bytecode = sys.path, set(sys.modules), sys.dont_write_bytecode
        shadowed_modules = {name: sys.modules[name] for name in self._modules.keys() & outer_names}
        # The standard library comes first, so that a `select.py` beside the pass cannot break a lazy import.
        sys.path = [sysconfig.get_path("stdlib"), *self._search_path, *outer_path]
        sys.modules.update(self._modules)
        sys.dont_write_bytecode = True  # Bytecode misses an edit made within the same second.
        importlib.invalidate_caches()
        try:
            yield
        finally:
            self._search_path += [entry for entry in sys.path if entry not in (*outer_path, *self._search_path)]
            sys.path, sys.dont_write_bytecode = outer_path, dont_write_bytecode
            for name in sys.modules.keys() - outer_names - self._modules.keys():
                self._record_if_local(name)
            for name in self._modules:
                sys.modules.pop(name, None)
            sys.modules.update(shadowed_modules)

    def _record_if_local(self, name: str) -> None:
        package, module = name.partition(".")[0], sys.modules[name]
        file = vars(module).get("__file__") if isinstance(module, ModuleType) else None
        locations = [file] if file else getattr(module, "__path__", ())
        roots = [Path(entry, package).absolute() for entry in self._search_path]
        if package != "harness" and any(
            Path(location).absolute().is_relative_to(root) or Path(location).absolute() == root.with_suffix(".py")
            for location in locations
            for root in roots
        ):
            self._modules[name] = module
            if file:
                self.sources[Path(file).absolute()] = Path(file).read_bytes()
