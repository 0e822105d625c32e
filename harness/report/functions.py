"""Formats function metadata as text."""

from collections.abc import Mapping

from harness.amdgcn.metadata import FunctionMetadata
from harness.core.formatting import format_scalar


def describe_functions(functions: Mapping[str, FunctionMetadata]) -> str:
    return "\n".join(_describe_function(name, function) for name, function in functions.items()) or "no functions"


def _describe_function(name: str, function: FunctionMetadata) -> str:
    counts = {
        "byte{} of fixed stack": function.private_seg_size,
        "byte{} of LDS": function.lds_size,
        "VGPR{}": function.num_vgpr,
        "AGPR{}": function.num_agpr,
        "SGPR{}": function.num_sgpr,
    }
    # LLVM sets has_recursion for any call to a function that lacks `norecurse`.
    attributes = {"possible recursion": function.has_recursion, "an indirect call": function.has_indirect_call}
    usage = [f"{count} {unit.format('' if count == 1 else 's')}" for unit, count in counts.items() if count is not None]
    reason = f", because {function.reason}" if function.reason else ""
    lines = [
        f"{name} (kernel)" if function.is_kernel else name,
        f"has_dyn_sized_stack: {format_scalar(function.has_dyn_sized_stack)}{reason}",
        ", ".join([*usage, *(text for text, is_set in attributes.items() if is_set)]),
    ]
    return "\n  ".join(filter(None, lines))
