"""Predicates on values and versions, for a rule's `when` and its constraints."""

import math
import operator
import re
from collections.abc import Callable
from typing import Any

from harness.core.values import coerce_to_list, make_comparison_key, parse_real
from harness.errors import InputError

Condition = Callable[[Any], bool]

_OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    "<=": operator.le,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
}
_COMPARISON = re.compile(rf"\s*({'|'.join(_OPERATORS)})?\s*(.*?)\s*", re.DOTALL)
_LIST_VALUED = ("passes", "llvm_args")


def parse_value_condition(key: str, condition_spec: object, parse: Callable[[object], Any]) -> Condition:
    """`condition_spec` is a value, a list of alternatives or comparisons like `>=2, <64`. `parse` normalizes each."""
    alternatives = coerce_to_list(condition_spec)
    if key in _LIST_VALUED and not any(isinstance(item, list) for item in alternatives):
        alternatives = [condition_spec]

    def parse_alternative(alternative: object) -> Condition:
        if key == "target" and isinstance(alternative, str) and alternative.startswith("!="):
            excluded_value = parse(alternative.removeprefix("!=").strip())
            return lambda value: bool(value != excluded_value)
        if isinstance(alternative, str) and alternative.lstrip().startswith(tuple(_OPERATORS)):
            bounds = [(compare, parse_real(bound)) for compare, bound in _parse_comparisons(alternative)]
            return lambda value: all(compare(_get_magnitude(key, value), bound) for compare, bound in bounds)
        expected = make_comparison_key(parse(alternative))
        return lambda value: make_comparison_key(value) == expected

    return _combine_alternatives([parse_alternative(alternative) for alternative in alternatives])


def parse_version_condition(condition_spec: object) -> Condition:
    """Compares only the parts that are written, so 22.1.8 is `22` and `<=22`, and is not `>22`."""

    def parse_alternative(alternative: object) -> Condition:
        bounds = [(compare, _parse_version(bound)) for compare, bound in _parse_comparisons(str(alternative))]
        return lambda version: all(compare(version[: len(bound)], bound) for compare, bound in bounds)

    return _combine_alternatives([parse_alternative(alternative) for alternative in coerce_to_list(condition_spec)])


def _combine_alternatives(conditions: list[Condition]) -> Condition:
    if not conditions:
        raise InputError("an empty list matches nothing")
    return lambda value: any(condition(value) for condition in conditions)


def _parse_comparisons(text: str) -> list[tuple[Callable[[Any, Any], bool], str]]:
    matches = filter(None, map(_COMPARISON.fullmatch, text.split(",")))
    return [(_OPERATORS[match[1] or "=="], match[2]) for match in matches]


def _get_magnitude(key: str, value: Any) -> float:
    if key in ("groups", "threads") and isinstance(value, tuple):
        return int(math.prod(value))
    if not isinstance(value, int | float):
        raise InputError(f"{key}: {value!r:.60} is not a number, so it cannot be compared")
    return value


def _parse_version(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"\d+(\.\d+){0,2}", text):
        raise InputError(f"llvm: '{text}' is not a version; write 22, '>=20' or '>=20, <22.1'")
    return tuple(map(int, text.split(".")))
