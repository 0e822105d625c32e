"""Parses a pass's options, in LLVM's syntax: `key=value`, `flag` or `no-flag`."""

import dataclasses
import re
from typing import Any, Literal, get_args, get_origin, get_type_hints

from harness.errors import InputError
from harness.passes.base import Pass


def parse_option(pass_class: type[Pass], option: str) -> tuple[str, Any]:
    """Return the name of the field of `pass_class` that `option` sets, and the value."""
    hints = get_type_hints(pass_class)
    types = {field.name.replace("_", "-"): hints[field.name] for field in dataclasses.fields(pass_class)}
    key, separator, text = option.partition("=")
    if not separator and key not in types and types.get(key.removeprefix("no-")) is bool:
        return key.removeprefix("no-").replace("-", "_"), False
    if key not in types:
        suggestion = f"its options are: {', '.join(types)}" if types else "it has no options"
        raise InputError(f"unknown option '{key}' for the pass {pass_class.name}; {suggestion}")
    try:
        return key.replace("-", "_"), _convert_value(types[key], text if separator else None)
    except ValueError as error:
        raise InputError(f"the option '{key}' of the pass {pass_class.name} {error}") from None


def _convert_value(option_type: Any, text: str | None) -> bool | int | str:
    if option_type is bool:
        if text is not None:
            raise ValueError(f"is a flag and takes no value, got '{text}'; prefix it with 'no-' to disable it")
        return True
    if not text:
        raise ValueError("requires a value")
    if option_type is int:
        if not re.fullmatch(r"-?\d+", text):
            raise ValueError(f"requires an integer, got '{text}'")
        return int(text)
    if get_origin(option_type) is Literal and text not in get_args(option_type):
        raise ValueError(f"must be one of {', '.join(get_args(option_type))}, got '{text}'")
    return text
