"""The current IRBuilder. It is global, because Python operators cannot take a builder argument."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from llvmlite import ir

_builders: list[ir.IRBuilder] = []


def get_builder() -> ir.IRBuilder:
    return _builders[-1]


@contextmanager
def enter_function(function: ir.Function) -> Iterator[None]:
    # Allocas are added to the entry block on demand, so the code starts in a separate block.
    entry, body = function.append_basic_block(), function.append_basic_block()
    ir.IRBuilder(entry).branch(body)
    function.attributes.add("nounwind")
    _builders.append(ir.IRBuilder(body))
    try:
        yield
        if not get_builder().block.is_terminated:
            get_builder().unreachable()
    finally:
        _builders.pop()


def emit_intrinsic(name: str, result: ir.Type, arguments: Sequence[Any], overloads: Sequence[ir.Type] = ()) -> Any:
    full_name = ".".join(["llvm", name, *map(_mangle_type, overloads)])
    module = get_builder().module
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return get_builder().call(module.globals.get(full_name) or ir.Function(module, signature, full_name), arguments)


def _mangle_type(ir_type: ir.Type) -> str:
    if isinstance(ir_type, ir.VectorType):
        return f"v{ir_type.count}{_mangle_type(ir_type.element)}"
    return str(ir_type.intrinsic_name)
