"""Finds in the IR why the backend gave a function a dynamically sized stack."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from harness.amdgcn.metadata import FunctionMetadata, format_dynamic_callee_reason
from harness.ir import Block, ControlFlow, Function, Module, restore_name
from harness.ir.analysis.stack import get_dynamic_count
from harness.ir.syntax import get_symbol_name


def add_stack_reasons(metadata: Mapping[str, FunctionMetadata], ir: str) -> dict[str, FunctionMetadata]:
    """Return `metadata` with a `reason` for each dynamically sized stack. `ir` is the backend's input."""
    new_metadata = dict(metadata)
    dynamic_names = {name for name, function in metadata.items() if function.has_dyn_sized_stack}
    if dynamic_names:
        functions = Module(ir).functions
        declarations = {function.name for function in functions if function.is_declaration}
        for function in (function for function in functions if function.name in dynamic_names):
            if reasons := dict.fromkeys(_describe_stack_causes(function, dynamic_names, declarations)):
                new_metadata[function.name] = replace(metadata[function.name], reason="; ".join(reasons))
    return new_metadata


def describe_dynamic_allocas(function: Function) -> Iterator[str]:
    for block in _list_reachable_blocks(function):
        names = []
        for alloca in (instruction for instruction in block.instructions if instruction.opcode == "alloca"):
            name = restore_name(alloca.result or "")
            if count := get_dynamic_count(alloca):
                yield f"alloca {name} in block {restore_name(block.name)} has a variable size, {restore_name(count)}"
            elif block is not function.blocks[0]:
                names.append(name)
        if names:
            subject = f"allocas {', '.join(names)} are" if len(names) > 1 else f"alloca {names[0]} is"
            yield f"{subject} in block {restore_name(block.name)}, not in the entry block"


def _list_reachable_blocks(function: Function) -> list[Block]:
    live_blocks = ControlFlow(function).reachable
    return [block for block in function.blocks if block in live_blocks]


def _describe_stack_causes(function: Function, dynamic_names: set[str], declarations: set[str]) -> Iterator[str]:
    yield from describe_dynamic_allocas(function)
    blocks = _list_reachable_blocks(function)
    for callee in (instruction.callee for block in blocks for instruction in block.instructions):
        if callee is None or callee == "asm" or callee.startswith("@llvm."):
            continue
        if callee.startswith("%"):
            yield f"it calls through the pointer {restore_name(callee)}"
        elif get_symbol_name(callee) in declarations:
            yield f"it calls the external function {get_symbol_name(callee)}"
        elif get_symbol_name(callee) in dynamic_names and get_symbol_name(callee) != function.name:
            yield format_dynamic_callee_reason(get_symbol_name(callee))
