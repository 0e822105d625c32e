"""Finds passes by name, and instantiates them."""

import functools
import importlib
import re
from collections.abc import Mapping
from pathlib import Path

from harness.core.pass_specs import FILE_PASS_SPEC, strip_pass_options
from harness.errors import InputError
from harness.passes.base import Pass
from harness.passes.loader import get_entry_points, load_installed_pass, load_pass_from_file
from harness.passes.options import parse_option

_SPEC = re.compile(r"([^<>]+)(?:<([^<>]*)>)?")


@functools.cache
def get_bundled_passes() -> Mapping[str, type[Pass]]:
    modules = [importlib.import_module(f"{__package__}.{file.stem}") for file in Path(__file__).parent.glob("[!_]*.py")]
    classes = [value for module in modules for value in vars(module).values() if isinstance(value, type)]
    passes = {cls.name: cls for cls in classes if issubclass(cls, Pass) and cls is not Pass}
    return dict(sorted(passes.items()))


def list_pass_names() -> list[str]:
    return sorted({*get_bundled_passes(), *get_entry_points()})


def find_pass(spec: str) -> Pass | None:
    """Return the file, bundled or installed pass that `spec` names, or None if it may be an LLVM pass."""
    name = strip_pass_options(spec).strip()
    if file := FILE_PASS_SPEC.fullmatch(spec):
        pass_class = load_pass_from_file(Path(file["path"]).absolute(), file["name"] or "")
    elif name in get_bundled_passes():
        pass_class = get_bundled_passes()[name]
    elif name in get_entry_points():
        pass_class = load_installed_pass(name)
    else:
        return None
    return parse_pass(spec, {name: pass_class})


def parse_pass(spec: str, passes: Mapping[str, type[Pass]] | None = None) -> Pass:
    """Instantiate the pass that `spec` names among `passes`, by default the bundled ones."""
    passes = get_bundled_passes() if passes is None else passes
    parts = _SPEC.fullmatch(spec.strip())
    if not parts:
        raise InputError(f"invalid pass specification '{spec}': expected name or name<key=value;flag>")
    name, options = (part.strip() for part in parts.groups(""))
    if name not in passes:
        raise InputError(f"unknown pass '{name}'; the known passes are: {', '.join(passes)}")
    pass_class = passes[name]
    values = dict(parse_option(pass_class, option.strip()) for option in options.split(";") if option.strip())
    try:
        return pass_class(**values)
    except InputError:
        raise
    except Exception as error:  # A user's pass may lack a default, or validate its options.
        raise InputError(f"cannot instantiate the pass {pass_class.name}: {error}") from None
