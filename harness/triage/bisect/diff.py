"""Unified diffs of IR, MIR and machine code."""

import difflib
import re
from collections.abc import Callable

from harness.ir import Module

_NOISE = re.compile(r"^; ModuleID.*\n| +; preds = .*|^\d+B\t|^\t(?=  )", re.MULTILINE)


def diff_texts(old_text: str, new_text: str) -> list[str]:
    """Return the lines of a unified diff, without the file name header."""
    old_ir, new_ir = (_NOISE.sub("", text).splitlines() for text in (old_text, new_text))
    return list(difflib.unified_diff(old_ir, new_ir, lineterm=""))[2:]


def diff_modules(old_text: str, new_text: str, is_tracked: Callable[[str], bool]) -> tuple[list[str], list[str]]:
    """Return the changed functions, tracked ones first, and their diff. If none changed, diff the entire text."""
    # Attribute groups are renumbered whenever one changes, so they are expanded inline.
    old_ir, new_ir = _format_functions(old_text), _format_functions(new_text)
    changed_names = [name for name in old_ir | new_ir if old_ir.get(name) != new_ir.get(name)]
    changed_names.sort(key=is_tracked, reverse=True)
    lines = [
        f"{line} {name}" if line.startswith("@@") else line
        for name in changed_names
        for line in diff_texts(old_ir.get(name, ""), new_ir.get(name, ""))
    ]
    return changed_names, lines or diff_texts(old_text, new_text)


def _format_functions(ir: str) -> dict[str, str]:
    module = Module(ir)
    groups = {group_id: " ".join(attributes) for group_id, attributes in module.attribute_groups().items()}
    return {
        function.name: re.sub(r"#\d+\b", lambda match: groups.get(match[0], match[0]), str(function))
        for function in module.definitions
    }
