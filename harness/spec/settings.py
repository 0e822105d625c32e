"""Parses and formats the settings that are both command options and case keys."""

import json
import os
import shlex
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from harness.amdgcn.target import find_target
from harness.core.file_types import FileType, detect_file_type
from harness.core.options import (
    COMPILE_KEYS,
    DEFAULT_STACK_BYTES,
    DEFAULT_TARGET,
    SETTING_KEYS,
    SIMULATION_KEYS,
    CompileOptions,
    SimulationOptions,
    ValueType,
)
from harness.core.pass_specs import split_passes
from harness.core.results import LAUNCH_KEYS, Argument, Launch
from harness.core.values import coerce_to_list, parse_bounded_integer, parse_extent, parse_real, require_choice
from harness.errors import InputError
lazy from harness.amdgcn.code_object import CodeObject
lazy from harness.compiler.toolchain import find_toolchain
lazy from harness.compiler.toolchain.module_target import detect_module_target
lazy from harness.core.cache import get_or_compute_bytes
lazy from harness.spec.document import parse_inline_yaml

Values = Mapping[str, Any]
"""Settings, launch keys and template parameters by name, each as `read_value` returns it."""

_EMPTY_LIST = "none"
_BUNDLED = "bundled"
_MAX_SECONDS = 86_400


def _parse_opt_level(value: object) -> int:
    return parse_bounded_integer(str(value).removeprefix("-O").removeprefix("O"), 0, 3)


def _split_tokens(value: object, tokenize: Callable[[str], Any]) -> tuple[str, ...]:
    texts = (str(text) for text in coerce_to_list(value) if text not in (None, _EMPTY_LIST))
    return tuple(token for text in texts for token in tokenize(text))


def _parse_arguments(value: object) -> tuple[str, ...]:
    try:
        return _split_tokens(value, shlex.split)
    except ValueError as error:
        raise InputError(f"cannot split '{value}': {error}") from None


def _parse_toolchain(value: object) -> Path | None:
    if not (isinstance(value, str | Path) and value and str(value).isprintable()):
        raise InputError(f"expected an LLVM bin directory or '{_BUNDLED}', got '{value}'")
    return None if value == _BUNDLED else Path(os.path.expanduser(value))  # noqa: PTH111 - It never raises.


def _parse_boolean(value: object) -> bool:
    if not isinstance(value, bool):
        raise InputError(f"expected true or false, got '{value}'")
    return value


def _parse_seconds(value: object) -> float:
    if not 0 < (seconds := parse_real(value)) <= _MAX_SECONDS:
        raise InputError(f"{value} is out of range: use more than 0 and at most {_MAX_SECONDS} seconds")
    return seconds


def _freeze_parameter(value: object) -> object:
    """Make `value` hashable. The template validates its parameters."""
    if isinstance(value, dict):
        raise InputError(f"expected a scalar or a list, got the mapping {value!r:.60}")
    return tuple(map(_freeze_parameter, value)) if isinstance(value, list | tuple) else value


_INTEGER_RANGES = {ValueType.BYTES: (0, 2**32 - 1), ValueType.COUNT: (1, 2**63 - 1), ValueType.INDEX: (0, 2**63 - 1)}
_PARSERS: dict[ValueType, Callable[[object], object]] = {
    ValueType.ARGUMENTS: _parse_arguments,
    ValueType.BOOLEAN: _parse_boolean,
    ValueType.EXTENT: parse_extent,
    ValueType.LEVEL: _parse_opt_level,
    ValueType.PASSES: partial(_split_tokens, tokenize=split_passes),  # The pass manager validates the names.
    ValueType.SECONDS: _parse_seconds,
    ValueType.TARGET: lambda value: find_target(str(value)).name,
    ValueType.TEXT: str,
    ValueType.TOOLCHAIN: _parse_toolchain,
    **{
        value_type: partial(parse_bounded_integer, minimum=minimum, maximum=maximum)
        for value_type, (minimum, maximum) in _INTEGER_RANGES.items()
    },
}


def read_value(key: str, value: object, *, launch: bool = False) -> Any:
    """Validate and normalize `value`, so that `O2` equals `2`. Without `launch`, a launch key is a parameter."""
    option = SETTING_KEYS.get(key) or (LAUNCH_KEYS.get(key) if launch else None)
    try:
        if option and option.choices:
            return require_choice("value", value, option.choices)
        return _PARSERS[option.value_type](value) if option else _freeze_parameter(value)
    except InputError as error:
        raise InputError(f"{key}: {error}") from None


def format_value(key: str, value: Any) -> str:
    """Return the text that `--set` parses as `value`."""
    option = SETTING_KEYS.get(key) or LAUNCH_KEYS.get(key)
    match option and option.value_type:
        case ValueType.PASSES:
            return ",".join(value) or _EMPTY_LIST
        case ValueType.TOOLCHAIN:
            return _BUNDLED if value is None else f"./{value}" if str(value) == _BUNDLED else str(value)
        case ValueType.ARGUMENTS:
            return shlex.join(value) or _EMPTY_LIST
        case ValueType.EXTENT if isinstance(value, tuple):
            return "x".join(map(str, value)).removesuffix("x1").removesuffix("x1")
    if isinstance(value, str) and parse_inline_yaml(value) == value:  # Text such as 0x3F80 or 1.0e+00 needs its quotes.
        return value
    return json.dumps(value, separators=(",", ":"), default=str)


_DEFAULTS = asdict(CompileOptions()) | asdict(SimulationOptions(stack=DEFAULT_STACK_BYTES))


def add_defaults(values: Values) -> Values:
    return {**_DEFAULTS, "codegen_opt": values.get("opt", _DEFAULTS["opt"]), **values}


def detect_target(data: bytes, toolchain_directory: Path | None) -> str | None:
    """Return the target that the IR, bitcode or code object in `data` declares, if any."""
    if detect_file_type(data) is FileType.CODE_OBJECT:
        return CodeObject(data, get_or_compute_bytes).target.name
    return detect_module_target(data, find_toolchain(toolchain_directory))


def resolve_target(values: Values, data: bytes) -> Values:
    """Add the target that `data` declares, unless `values` has one."""
    if "target" in values:
        return values
    return {**values, "target": detect_target(data, values.get("toolchain")) or DEFAULT_TARGET}


def get_compile_options(values: Values) -> CompileOptions:
    return CompileOptions(**{key: values[key] for key in COMPILE_KEYS if key in values})


def get_simulation_options(values: Values) -> SimulationOptions:
    return SimulationOptions(**{key: values[key] for key in SIMULATION_KEYS if key in values})


def create_launch(values: Values, args: Iterable[Argument]) -> Launch:
    if missing_keys := [key for key in ("groups", "threads") if key not in values]:
        raise InputError(f"'launch' needs {' and '.join(map(repr, missing_keys))}")
    return Launch(args=tuple(args), **{key: values[key] for key in LAUNCH_KEYS if key in values})
