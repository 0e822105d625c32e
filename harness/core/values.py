"""Parses numbers, lists and names from a command line or a case file."""

import math
import re
from collections.abc import Iterable
from decimal import Decimal, InvalidOperation
from typing import Any
lazy import difflib

from harness.core.results import Extent
from harness.errors import InputError


def coerce_to_list(value: object) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def make_comparison_key(value: object) -> object:
    """Return a comparison key for `value` that, unlike `==`, distinguishes 0.0 from -0.0, and 1 from 1.0 and true."""
    if isinstance(value, tuple):
        return tuple(map(make_comparison_key, value))
    return (type(value), repr(value)) if isinstance(value, bool | float) else value


def parse_bounded_integer(value: object, minimum: int = 0, maximum: int = 2**63 - 1) -> int:
    """Parse `100000`, `100_000`, `1e5` or `0x186a0` as an integer from `minimum` to `maximum` inclusive."""
    text = str(value).strip()
    try:
        number = Decimal(int(text, 0)) if re.match(r"[-+]?0[xob]", text, re.IGNORECASE) else Decimal(text)
        is_integer = number.is_finite() and number == number.to_integral_value()
    except ValueError, InvalidOperation:
        is_integer = False
    if not is_integer:
        raise InputError(f"'{value!s:.60}' is not an integer")
    if not minimum <= number <= maximum:
        raise InputError(f"{value!s:.60} is out of range: expected {minimum} to {maximum}")
    return int(number)


def parse_real(value: object) -> float:
    try:
        number = float(text := str(value))
    except ValueError:
        raise InputError(f"'{value!s:.60}' is not a number") from None
    if math.isinf(number) and "inf" not in text.lower():
        raise InputError(f"{text:.60} is too large for a floating-point number")
    return number


def parse_extent(value: object) -> Extent:
    """Parse `64`, `8x8`, `8,8,1` or a list as an (x, y, z) extent. Omitted dimensions are 1."""
    is_text = isinstance(value, str) and not value.startswith("0x")
    sizes = re.split(r"[x,]", str(value)) if is_text else coerce_to_list(value)
    if not 1 <= len(sizes) <= 3:
        raise InputError(f"'{value}' is not a size: expected one to three dimensions, such as 64 or 8x8")
    x, y, z = (parse_bounded_integer(size, 1, 2**32 - 1) for size in [*sizes, 1, 1][:3])
    return x, y, z


def describe_unknown_name(category: str, name: object, choices: Iterable[str]) -> str:
    """Return the error message for a `name` that is not in `choices`. `category` is a noun, such as "target"."""
    names = sorted(choices)
    if matches := difflib.get_close_matches(str(name), names, n=1):
        return f"unknown {category} '{name}'; did you mean '{matches[0]}'?"
    return f"unknown {category} '{name}'; choose from {', '.join(names)}"


def require_choice(category: str, name: object, choices: Iterable[str]) -> str:
    names = list(choices)
    if name not in names:
        raise InputError(describe_unknown_name(category, name, names))
    return str(name)
