"""A YAML loader for cases: untagged data of bounded size, with number formats close to YAML 1.2's."""

import re
from dataclasses import dataclass
from typing import Any

import yaml

from harness.core.limits import MAX_CASE_BYTES, MAX_CASE_DEPTH, MAX_CASE_VALUES

_MAX_INTEGER_LENGTH = 100


class _Loader(yaml.CSafeLoader):
    def construct_exponent(self, node: yaml.ScalarNode) -> float:
        number = float(node.value)
        return int(number) if number.is_integer() and 0 < abs(number) <= 2**53 else number

    def construct_integer(self, node: yaml.ScalarNode) -> int | str:
        """YAML 1.1 reads 010 as 8 and 1:30 as 90. Read 010 as 10, and 1:30 or an overlong literal as a string."""
        text: str = node.value
        if ":" in text or len(text) > _MAX_INTEGER_LENGTH:
            return text
        return int(text.replace("_", ""), 0 if "x" in text or "b" in text else 10)

    def construct_string(self, node: yaml.ScalarNode) -> str:
        return str(node.value)

    def construct_float(self, node: yaml.ScalarNode) -> float | str:
        return str(node.value) if ":" in node.value else self.construct_yaml_float(node)


# YAML 1.1 would read 1e5 as a string.
_Loader.add_implicit_resolver("!exponent", re.compile(r"^[-+]?\d+(\.\d*)?[eE][-+]?\d+$"), list("-+0123456789"))
_Loader.add_constructor("!exponent", _Loader.construct_exponent)
_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_integer)
_Loader.add_constructor("tag:yaml.org,2002:float", _Loader.construct_float)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", _Loader.construct_string)


def read_yaml(text: bytes | str) -> tuple[yaml.Node | None, Any]:
    """Return the node tree, which has line numbers, and the data. Raises `yaml.YAMLError` or `ValueError`."""
    _validate_events(text)
    loader = _Loader(text)
    root = loader.get_single_node()
    return root, root and loader.construct_document(root)


@dataclass
class _OpenCollection:
    """An unfinished list or mapping. `value_count` and `character_count` are the document's totals at its start."""

    anchor: str | None
    value_count: int
    character_count: int
    key_lines: dict[str, int] | None
    """None for a list."""
    height: int = 1
    child_count: int = 0


def _validate_events(text: bytes | str) -> None:
    """Validate the event stream, so that a document over the depth or size limit is never constructed."""
    stack: list[_OpenCollection] = []
    anchors: dict[str | None, tuple[int, int, int]] = {}
    value_count = character_count = 0
    for event in yaml.parse(text, _Loader):
        height = 0
        if isinstance(event, yaml.NodeEvent) and stack:
            _check_key(stack[-1], event)
        if (tag := getattr(event, "tag", None)) not in (None, "tag:yaml.org,2002:str"):
            raise _make_error(event, f"unsupported YAML tag '{tag}'; quote a value that starts with '!'")
        if isinstance(event, yaml.ScalarEvent):
            anchors[event.anchor] = 1, len(event.value), 0
            value_count, character_count = value_count + 1, character_count + len(event.value)
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise _make_error(event, f"no complete anchor comes before *{event.anchor}; quote a pattern with '*'")
            alias_value_count, alias_character_count, height = anchors[event.anchor]
            value_count, character_count = value_count + alias_value_count, character_count + alias_character_count
        elif isinstance(event, yaml.CollectionStartEvent):
            is_mapping = isinstance(event, yaml.MappingStartEvent)
            stack.append(_OpenCollection(event.anchor, value_count, character_count, {} if is_mapping else None))
            value_count += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            collection = stack.pop()
            sizes = value_count - collection.value_count, character_count - collection.character_count
            height = collection.height
            anchors[collection.anchor] = (*sizes, height)
        if stack and height >= stack[-1].height:
            stack[-1].height = height + 1
        if len(stack) + height > MAX_CASE_DEPTH:
            raise _make_error(event, f"nesting is over the limit of {MAX_CASE_DEPTH} levels")
        if value_count > MAX_CASE_VALUES:
            raise _make_error(event, f"with aliases expanded, the case is over the limit of {MAX_CASE_VALUES:,} values")
        if character_count > MAX_CASE_BYTES:
            raise _make_error(event, f"with aliases expanded, the case is over the limit of {MAX_CASE_BYTES >> 20} MiB")


def _check_key(parent: _OpenCollection, event: Any) -> None:
    parent.child_count += 1
    if parent.key_lines is None or parent.child_count % 2 == 0 or not isinstance(event, yaml.ScalarEvent):
        return
    if (first_line := parent.key_lines.get(event.value)) and event.value != "<<":
        raise _make_error(event, f"duplicate key '{event.value}', first defined on line {first_line}")
    parent.key_lines[event.value] = event.start_mark.line + 1 if event.start_mark else 1


def _make_error(event: Any, message: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=message, problem_mark=event.start_mark)
