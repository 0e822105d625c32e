"""Removes memory-effect attributes that are invalid once a pass has added accesses."""

import re
from collections.abc import Collection

from harness.ir.function import Function
from harness.ir.module import Module
from harness.ir.transforms.rewriter import Rewriter

_MEMORY_EFFECT_ATTRIBUTES = ("memory(", "speculatable", "nosync")
_GROUP = re.compile(r'"[^"]*"| (#\d+)')


def remove_memory_effects(module: Module, functions: Collection[Function]) -> None:
    """Remove the attributes from `functions` and from their calls to anything but an intrinsic."""
    groups = module.attribute_groups()
    new_groups: dict[str, str] = {}
    next_group_id = max((int(group[1:]) for group in groups), default=0) + 1

    def replace_group(token: re.Match[str]) -> str:
        attributes = groups.get(token[1], [])
        remainder = [attribute for attribute in attributes if not attribute.startswith(_MEMORY_EFFECT_ATTRIBUTES)]
        if remainder == attributes:
            return token[0]
        if remainder and token[1] not in new_groups:
            new_groups[token[1]] = f" #{next_group_id + len(new_groups)}"
            module.items.append(f"\nattributes{new_groups[token[1]]} = {{ {' '.join(remainder)} }}\n")
        return new_groups.get(token[1], "")

    for function in functions:
        function.header = _GROUP.sub(replace_group, function.header)
        rewriter = Rewriter(module, function)
        for call in rewriter.walk_instructions():
            if call.callee and not call.calls_prefix("@llvm."):
                rewriter.replace_instruction(call, _GROUP.sub(replace_group, call.text))
