"""Reads each function's stack and register usage from assembly or from a code object."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from harness.amdgcn.expressions import SYMBOL, SymbolEvaluator, unquote_symbol
from harness.amdgcn.resource_table import FIELDS, read_resources
lazy from harness.amdgcn.code_object import CodeObject

_FUNCTION = re.compile(rf"^\s*\.type\s+({SYMBOL})\s*,\s*@function", re.MULTILINE)
_DESCRIPTOR = re.compile(rf"^\s*\.amdhsa_kernel\s+({SYMBOL})(.*?)\.end_amdhsa_kernel", re.MULTILINE | re.DOTALL)
_DIRECTIVE = re.compile(r"\.amdhsa_(\w+)\s+(\d+)\s*(?:;.*)?$", re.MULTILINE)
_COMMENT = re.compile(r"^; (ScratchSize|NumVgprs|NumAgprs|NumSgprs): (\d+)$", re.MULTILINE)
_COMMENTED_FIELDS = {
    "ScratchSize": "private_seg_size",
    "NumVgprs": "num_vgpr",
    "NumAgprs": "num_agpr",
    "NumSgprs": "numbered_sgpr",
}

_UNKNOWN_CALLEE_REASON = "it calls an external function, or calls through a pointer"
_ALLOCA_REASON = "it has an alloca that is outside its entry block or has a variable size"
_TRANSITIVE_REASON = "it or a callee has a dynamic alloca, or makes an external or indirect call"
_DESCRIPTOR_REASON = "its descriptor asks for a dynamic stack, which recursion does too"


@dataclass(frozen=True)
class FunctionMetadata:
    """Values include the function's callees. A field is None if the file does not specify it."""

    has_dyn_sized_stack: bool | None = None
    reason: str | None = None  # Why `has_dyn_sized_stack` is set.
    is_kernel: bool = False
    private_seg_size: int | None = None
    has_recursion: bool | None = None
    has_indirect_call: bool | None = None
    num_vgpr: int | None = None
    num_agpr: int | None = None
    num_sgpr: int | None = None
    """The numbered SGPRs. A file without resource symbols has only the total, which includes special registers."""
    lds_size: int | None = None


def format_dynamic_callee_reason(callee: str) -> str:
    return f"it calls {callee}, which has a dynamically sized stack"


def parse_assembly(text: str) -> dict[str, FunctionMetadata]:
    symbols = SymbolEvaluator(text)
    descriptors = {unquote_symbol(name): dict(_DIRECTIVE.findall(body)) for name, body in _DESCRIPTOR.findall(text)}
    segments = _FUNCTION.split(text)
    bodies = dict.fromkeys(descriptors, "") | dict(
        zip(map(unquote_symbol, segments[1::2]), segments[2::2], strict=True)
    )
    functions = {}
    for name, body in bodies.items():
        prefix = f".L{name}" if f".L{name}.has_dyn_sized_stack" in symbols.values else name
        # Before LLVM 20 there are no resource symbols, and the values appear only in comments.
        values = {_COMMENTED_FIELDS[key]: int(value) for key, value in _COMMENT.findall(body)}
        values |= {field: value for field in FIELDS if (value := symbols.values.get(f"{prefix}.{field}")) is not None}
        metadata = _convert_resources(values)
        if metadata.has_dyn_sized_stack:
            metadata = replace(metadata, reason=_explain_dynamic_stack(prefix, symbols))
        if name in descriptors:
            directives = {key: int(value) for key, value in descriptors[name].items()}
            metadata = _merge_descriptor(
                metadata,
                is_dynamic=_to_optional_bool(directives.get("uses_dynamic_stack")),
                private_size=directives.get("private_segment_fixed_size"),
                lds_size=directives.get("group_segment_fixed_size"),
            )
        functions[_strip_local_prefix(name)] = metadata
    return functions


def read_function_metadata(code: CodeObject) -> dict[str, FunctionMetadata]:
    """Values exist for kernels, for external functions before LLVM 23, and for all if the harness built `code`."""
    resources = read_resources(code.elf)
    names = [*(function.name for function in code.functions), *resources]
    functions = {name: _convert_resources(resources.get(name, {})) for name in names}
    for name, kernel in code.kernels.items():
        counts = {"num_vgpr": kernel.vgpr_count, "num_agpr": kernel.agpr_count, "numbered_sgpr": kernel.sgpr_count}
        metadata = _convert_resources(counts | resources.get(name, {}))
        # Code object version 4 has no such field.
        is_dynamic = kernel.uses_dynamic_stack if ".uses_dynamic_stack" in kernel.metadata else None
        functions[name] = _merge_descriptor(metadata, is_dynamic, kernel.private_size, kernel.lds_size)
    return functions


def _strip_local_prefix(symbol: str) -> str:
    """Return the IR name. A private symbol starts with `.L`, and a temporary resource symbol adds another."""
    return symbol.removeprefix(".L").removeprefix(".L")


def _to_optional_bool(value: int | None) -> bool | None:
    return None if value is None else bool(value)


def _convert_resources(values: Mapping[str, int]) -> FunctionMetadata:
    return FunctionMetadata(
        has_dyn_sized_stack=_to_optional_bool(values.get("has_dyn_sized_stack")),
        reason=_TRANSITIVE_REASON if values.get("has_dyn_sized_stack") else None,
        private_seg_size=values.get("private_seg_size"),
        has_recursion=_to_optional_bool(values.get("has_recursion")),
        has_indirect_call=_to_optional_bool(values.get("has_indirect_call")),
        num_vgpr=values.get("num_vgpr"),
        num_agpr=values.get("num_agpr"),
        num_sgpr=values.get("numbered_sgpr"),
    )


def _merge_descriptor(
    metadata: FunctionMetadata, is_dynamic: bool | None, private_size: int | None, lds_size: int | None
) -> FunctionMetadata:
    """Return `metadata` marked as a kernel, with the descriptor's values for its unknown fields."""
    if metadata.has_dyn_sized_stack is None:
        metadata = replace(metadata, has_dyn_sized_stack=is_dynamic, reason=_DESCRIPTOR_REASON if is_dynamic else None)
    if metadata.private_seg_size is None:
        metadata = replace(metadata, private_seg_size=private_size)
    return replace(metadata, is_kernel=True, lds_size=lds_size)


def _explain_dynamic_stack(prefix: str, symbols: SymbolEvaluator) -> str:
    stack_symbol, call_symbol = f"{prefix}.has_dyn_sized_stack", f"{prefix}.has_indirect_call"
    reasons = []
    if symbols.evaluate_local_term(stack_symbol):
        has_unknown_callee = call_symbol in symbols.values and symbols.evaluate_local_term(call_symbol)
        reasons.append(_UNKNOWN_CALLEE_REASON if has_unknown_callee else _ALLOCA_REASON)
    for callee in (name.rpartition(".")[0] for name in symbols.list_references(stack_symbol) if symbols.values[name]):
        reasons.append(format_dynamic_callee_reason(_strip_local_prefix(callee)))
    return "; ".join(reasons)
