"""
Assigns a unique name to each local.

LLVM requires numbered values in ascending order, so they cannot move until they have names. It also lets a value
share its name with a type, which would make a search for uses depend on the grammar.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from itertools import count

from harness.ir.syntax import LOCAL, NAME, list_open_brackets

_DEFINITION = re.compile(rf"\n(?:  %({NAME}) = |({NAME}):)")
_LABEL = re.compile(rf"\n({NAME}):.*")
_ASSIGNED_NAME = re.compile(r"%_\.(\d+)((?:\.i\d*)*)")

_BEFORE_VALUE = ("label ", "within ", "from ")
_AFTER_VALUE = re.compile(r"$|[,)(\]>]| (?:\]|;|to |syncscope|unordered|monotonic|acquire|release|acq_rel|seq_cst)")
_BEFORE_TYPE = re.compile(
    r"(?: (?:x|to|alloca|inalloca|swifterror|load|atomic|volatile|getelementptr|inbounds|nusw|nuw|landingpad)"
    r"|= va_arg .*,) $"
)


class NameAllocator:
    def __init__(self, used_names: Iterable[str]) -> None:
        self.used = set(used_names)
        self._counters: dict[str, count[int]] = defaultdict(count)

    def create_unique_name(self, name: str, suffix: str = "") -> str:
        """Return `name` + `suffix`, numbered if it is in use. `name` has its `%` or `@`, and may be quoted."""
        stem, quote = (name[:-1] + suffix, '"') if name.endswith('"') else (name + suffix, "")
        stem = f"{stem[0]}_{stem[1:]}" if stem[1].isdigit() else stem
        candidates = (f"{stem}.{index}{quote}" if index else stem + quote for index in self._counters[stem])
        self.used.add(unique_name := next(candidate for candidate in candidates if candidate not in self.used))
        return unique_name


def restore_name(name: str) -> str:
    """Return the name that a local has in the input file: `%5` for the assigned name `%_.5`."""
    name_match = _ASSIGNED_NAME.fullmatch(name)
    if not name_match:
        return name
    return f"%{name_match[1]} (of an inlined callee)" if name_match[2] else f"%{name_match[1]}"


def choose_names(parameters: Collection[str], body: str, types: Collection[str]) -> dict[str, str]:
    """Map each local that is numbered, or has the name of a type, to a new name."""
    local_names = [*parameters, *(f"%{value or label}" for value, label in _DEFINITION.findall(f"\n{body}"))]
    used_names = {*local_names, *types}
    names = {}
    for old_name in local_names:
        if old_name[1].isdigit() or old_name in types:
            new_name = f'%"_.{old_name[2:]}' if old_name[1] == '"' else f"%_.{old_name[1:]}"
            while new_name in used_names:
                new_name = f'{new_name[:-1]}_"' if old_name[1] == '"' else f"{new_name}_"
            used_names.add(new_name)
            names[old_name] = new_name
    return names


def rename_locals(text: str, names: Mapping[str, str], types: Collection[str] = ()) -> str:
    """Apply new names to the definitions, labels and uses in a function's header or body."""

    def rename_local(token: re.Match[str]) -> str:
        old_name = token[1]
        if old_name not in names or (old_name in types and _is_type(text, token)):
            return token[0]
        return names[old_name]

    def rename_label(line: re.Match[str]) -> str:
        # Drop the comment that lists the predecessors, since edits would make it stale.
        return f"\n{names.get(f'%{line[1]}', f'%{line[1]}')[1:]}:"

    return _LABEL.sub(rename_label, "\n" + (LOCAL.sub(rename_local, text) if names else text))[1:]


def _is_type(text: str, token: re.Match[str]) -> bool:
    prefix = text[text.rfind("\n", 0, token.start()) + 1 : token.start()]
    suffix = text[token.end() : token.end() + 12].partition("\n")[0]
    if prefix.endswith(_BEFORE_VALUE) or suffix.startswith(" = "):
        return False
    if not _AFTER_VALUE.match(suffix):
        return True
    open_bracket = list_open_brackets(prefix)[-1:]
    if open_bracket == ["{"] or (open_bracket == ["("] and prefix.endswith(("(", ", "))):
        return True
    return bool(_BEFORE_TYPE.search(prefix))
