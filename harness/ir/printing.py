"""Prints minimal IR for tests, omitting what LLVM infers."""

import re

from harness.ir.function import Function
from harness.ir.module import Module
from harness.ir.syntax import split_top_level

_IMPLIED = re.compile(r"^(?:;|source_filename = |target datalayout = ).*\n", re.MULTILINE)
_UNNAMED_ENTRY = re.compile(r"^(define .*\n)(_\.\d+):\n((?:(?!\}$).*\n)*)", re.MULTILINE)
_GROUP = re.compile(r"^attributes (#\d+) = .*\n?", re.MULTILINE)
_GROUP_USE = re.compile(r" (#\d+)\b(?! =)")
_RETURN_ATTRIBUTE = re.compile(r"noundef|nonnull|noalias|align|\d+|(range|nofpclass|dereferenceable\w*)\(.*")


def print_minimal_ir(module: Module) -> str:
    """Return minimal text for `module`. Intrinsics lose their attributes, whose syntax varies between releases."""
    for function in module.functions:
        if function.is_declaration and function.name.startswith("llvm."):
            function.header = _strip_attributes(function)
    text = _IMPLIED.sub("", str(module))
    used_groups = set(_GROUP_USE.findall(text))
    text = _GROUP.sub(lambda group: group[0] if group[1] in used_groups else "", text)
    return _UNNAMED_ENTRY.sub(_strip_unused_label, re.sub(r"\n+", "\n", text).strip() + "\n")


def _strip_unused_label(function: re.Match[str]) -> str:
    header, label, body = function.groups()
    return function[0] if f"%{label}" in body else header + body


def _strip_attributes(function: Function) -> str:
    header_prefix = function.header.partition(function.reference)[0]
    tokens = [token for token in split_top_level(header_prefix, " ") if not _RETURN_ATTRIBUTE.fullmatch(token)]
    types = [parameter.type for parameter in function.parameters] + (["..."] if "...)" in function.header else [])
    return f"{' '.join(tokens)}{function.reference}({', '.join(types)})"
