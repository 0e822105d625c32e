"""The decorators that define opcodes, and the tables that they fill."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar, get_args

from harness.sim.codegen.floats import Float
from harness.sim.codegen.flow import Variable
from harness.sim.codegen.handler_builder import HandlerBuilder
from harness.sim.codegen.values import U64, Bool, Int, NativeValue

# Shared, so that each opcode's signature need not declare type parameters.
N = TypeVar("N", bound=Int)
F = TypeVar("F", bound=Float)
T = TypeVar("T", bound=NativeValue)
Definition = TypeVar("Definition", bound=Callable[..., Any])


@dataclass(frozen=True)
class Handler:
    unit: str
    """The compilation unit, by default the defining module. Its handlers are compiled and loaded together."""
    generate: Callable[[HandlerBuilder], None]
    is_check: bool
    """Whether only the engine for `--checks all` contains it."""


@dataclass(frozen=True)
class Opcode:
    """An ALU opcode: its handler, and the role and type of each operand that the handler reads and writes."""

    handler: str
    sources: tuple[str, ...]
    source_types: tuple[type[NativeValue], ...]
    results: tuple[str, ...]
    result_types: tuple[type[NativeValue], ...]


HANDLERS: dict[str, Handler] = {}
OPCODES: dict[str, Opcode] = {}
ON_DEMAND_UNITS: set[str] = set()
"""Units of rare opcodes add themselves, and are then compiled only when a code object uses them."""
_MOVES_BITS = re.compile(r"_b(16|32|64)$|_(bfe|ashr|ashrrev|sext|lshl_add)_")
"""Opcodes that a copy of a struct may use."""


def define_handler(generate: Callable[[HandlerBuilder], None], is_check: bool = False) -> str:
    """Registers `generate`, which uses the builder directly. The decorated name is bound to the handler's name."""
    return add_handler(generate.__name__, generate.__module__, generate, is_check)


define_check = partial(define_handler, is_check=True)


def add_handler(name: str, unit: str, generate: Callable[[HandlerBuilder], None], is_check: bool = False) -> str:
    if name in HANDLERS:
        raise ValueError(f"handler {name!r} is defined twice")
    HANDLERS[name] = Handler(unit, generate, is_check)
    return name


def format_name(pattern: str, value_type: type[NativeValue]) -> str:
    """Replaces `{t}` in `pattern` with the type's mnemonic suffix, such as `u32`, and `{n}` with its width."""
    return pattern.format(t=value_type.__name__.lower(), n=value_type.bits)


def _define_opcode(
    generate: Callable[[Callable[..., Any], Opcode, HandlerBuilder], None],
    flag_role: str,
    pattern: str,
    *value_types: type[NativeValue],
    reads: str = "",
    writes: str = "",
) -> Callable[[Definition], Definition]:
    """
    Defines the opcode once for each of `value_types`, which is substituted for the function's type variable.

    Parameters are `src0` onwards and the result is `dst`, unless `reads` and `writes` list other roles. Besides the
    decoder's, roles are `scc`, `vcc`, `exec`, `m0`, `mode`, `lane` (its index), `simm16`, `uimm16`, and the
    modifiers `bitop3` and `neg_lo`.
    """

    def decorate(function: Definition) -> Definition:
        *parameters, return_type = function.__annotations__.values()
        for value_type in value_types or (NativeValue,):
            source_types, result_types = (
                tuple(value_type if isinstance(annotation, TypeVar) else annotation for annotation in annotations)
                for annotations in (parameters, get_args(return_type) or (return_type,))
            )
            name = format_name(pattern, value_type) if value_types else pattern
            sources = reads.split() or [f"src{index}" for index in range(len(source_types))]
            results = writes.split() or ["dst", flag_role][: len(result_types)]
            OPCODES[name] = opcode = Opcode(name, tuple(sources), source_types, tuple(results), result_types)
            add_handler(name, function.__module__, partial(generate, function, opcode))
        return function

    return decorate


def _call_semantics(function: Callable[..., Any], arguments: Sequence[NativeValue]) -> tuple[NativeValue, ...]:
    result = function(*arguments)
    return result if isinstance(result, tuple) else (result,)


def _generate_scalar(function: Callable[..., Any], opcode: Opcode, builder: HandlerBuilder) -> None:
    builder.is_arithmetic = not _MOVES_BITS.search(opcode.handler)
    arguments = [builder.read_scalar(index, value_type) for index, value_type in enumerate(opcode.source_types)]
    for index, result in enumerate(_call_semantics(function, arguments)):
        builder.write_register(builder.op.results[index], result)
    builder.emit_next()


def _generate_vector(function: Callable[..., Any], opcode: Opcode, builder: HandlerBuilder) -> None:
    builder.is_arithmetic = not _MOVES_BITS.search(opcode.handler)
    readers = [builder.make_reader(index, value_type) for index, value_type in enumerate(opcode.source_types)]
    offsets = [builder.op.results[index] for index in range(len(opcode.results))]
    mask_indices = [index for index, value_type in enumerate(opcode.result_types) if value_type is Bool]
    masks = {index: Variable(U64(0), builder.track_definedness) for index in mask_indices}
    for chunk in builder.iterate_chunks(builder.mask):
        results = _call_semantics(function, [reader(chunk) for reader in readers])
        for index in masks:
            flags = Bool(results[index]).splat()
            masks[index].value |= chunk.to_lane_mask(flags)
            builder.record_mask_origin(offsets[index], chunk, flags)
        for index, result in enumerate(results):
            if index not in masks:
                builder.write_lanes(offsets[index], chunk, result.splat())
    for index, mask in masks.items():
        builder.write_mask(offsets[index], mask.value)
    builder.emit_next()


scalar = partial(_define_opcode, _generate_scalar, "scc")
"""Defines a scalar opcode. A second result is written to SCC."""
vector = partial(_define_opcode, _generate_vector, "carry")
"""Defines a vector opcode for one lane. A `Bool` is that lane's bit of a mask; inactive lanes are written as 0."""


def define_alias(pattern: str, original: str, *value_types: type[NativeValue], reads: str = "") -> None:
    """Defines the opcode `pattern` with the semantics of `original`. `reads` overrides the roles of its sources."""
    for name, original_name in [
        (format_name(pattern, value_type), format_name(original, value_type)) for value_type in value_types
    ] or [(pattern, original)]:
        OPCODES[name] = replace(OPCODES[original_name], sources=tuple(reads.split()) or OPCODES[original_name].sources)
