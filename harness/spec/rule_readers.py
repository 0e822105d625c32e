"""Reads a rule's constraints on metadata, peak stack use, and FileCheck patterns."""

import re
from collections.abc import Mapping
from functools import partial
from typing import get_args, get_type_hints

from harness.amdgcn.metadata import FunctionMetadata
from harness.core.values import coerce_to_list, parse_bounded_integer, require_choice
from harness.errors import InputError
from harness.execution.conditions import parse_value_condition
from harness.execution.expectation import Constraint, FileCheckRule, MetadataRule
lazy from harness.spec.document import Document, KeyPath
lazy from harness.spec.settings import Values

_FIELD_TYPES: dict[str, type] = {
    name: (get_args(hint) or [hint])[0] for name, hint in get_type_hints(FunctionMetadata).items()
}
_DIRECTIVE = re.compile(r"CHECK(?:-(NEXT|SAME|EMPTY|NOT|DAG|LABEL|COUNT-\d+))?(\{LITERAL\})?:")
_NUMERIC = re.compile(r"\[\[\s*(#|@LINE)")


def read_bound(document: Document, name: str, value: object, key_path: KeyPath, value_type: type = int) -> Constraint:
    alternatives = tuple(coerce_to_list(value))
    with document.locate_errors(*key_path):
        if value_type is int:
            parse_value_condition(name, alternatives, parse_bounded_integer)
        elif not alternatives or any(type(item) is not value_type for item in alternatives):
            description = "true or false" if value_type is bool else "text"
            raise InputError(f"{name}: expected {description}, found {value!r:.60}")
    return Constraint(name, alternatives, document.get_line(*key_path), value_type)


def read_metadata(document: Document, section: Mapping[str, Values], key_path: KeyPath) -> tuple[MetadataRule, ...]:
    rules = []
    for pattern, bounds in section.items():
        if not bounds:
            raise document.make_error(f"'{pattern}' names no field to check", *key_path, pattern)
        for name, value in bounds.items():
            field_path = (*key_path, pattern, name)
            with document.locate_errors(*field_path):
                field_type = _infer_field_type(name, value)
            rules.append(MetadataRule(pattern, read_bound(document, name, value, field_path, field_type)))
    return tuple(rules)


def _infer_field_type(name: str, raw_value: object) -> type:
    if not name.startswith("."):
        return _FIELD_TYPES[require_choice("metadata field", name, _FIELD_TYPES)]
    # The note's fields vary with LLVM's version, so the type is inferred from the expected value.
    first_value = next(iter(coerce_to_list(raw_value)), None)
    if isinstance(first_value, bool):
        return bool
    return str if isinstance(first_value, str) and not re.match(r"\s*[<>=!\d]", first_value) else int


def read_patterns(document: Document, pass_spec: str | None, text: str, key_path: KeyPath) -> FileCheckRule:
    """Parse the directives in `text`. Unlike FileCheck, reject a line that is not a directive, such as a typo."""
    directives, lines = [], []
    suffixes: set[str | None] = set()
    for index, raw_line in enumerate(text.split("\n")):
        directive = raw_line.strip().lstrip(";").lstrip()
        if not directive or directive.startswith("COM:"):
            continue
        line = document.get_text_line(index, *key_path)
        make_error = partial(document.make_line_error, line)
        if not (match := _DIRECTIVE.match(directive)):
            raise make_error(f"'{directive}' is not a FileCheck directive; a comment starts with COM:")
        if _DIRECTIVE.search(directive, match.end()):
            raise make_error(f"'{directive}' has several directives; write one per line of a | block")
        if _NUMERIC.search(directive) and not match[2]:
            raise make_error(f"numeric expressions are not supported: '{directive}'; use [[NAME:[0-9]+]] and [[NAME]]")
        if match[1] in ("NEXT", "SAME", "EMPTY") and suffixes <= {"NOT", "DAG"}:
            raise make_error(f"CHECK-{match[1]} needs a CHECK before it")
        directives.append(directive)
        lines.append(line)
        suffixes.add(match[1])
    if not directives:
        raise document.make_error("this check has no FileCheck directive", *key_path)
    if suffixes == {"NOT"}:
        raise document.make_error("CHECK-NOT alone matches unrelated text; add a CHECK or a CHECK-LABEL", *key_path)
    return FileCheckRule(pass_spec, tuple(directives), tuple(lines))
