"""Generates compound statements: branches, loops and calls. `size` is the number of nested statements."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import cycle

from harness.fuzz import memory
from harness.fuzz.arithmetic import emit_arithmetic, emit_condition
from harness.fuzz.body import FunctionBody
from harness.fuzz.values import I32, IrType, StructType, TypedValue, create_splat

_MAX_DEPTH = 3
"""With at most 8 iterations per loop, this also bounds a float atomic's sum by 2^24."""
_SIMPLE_WEIGHTS: dict[Callable[[FunctionBody], None], float] = {
    emit_arithmetic: 16,
    memory.emit_access: 1.3,
    memory.emit_global_atomic: 0.6,
}


def emit_statements(body: FunctionBody, size: int) -> None:
    random = body.random
    compound_emitters = (_emit_branch, _emit_branch, _emit_switch, _emit_loop, _emit_loop, _emit_call, _emit_call)
    while size > 0:
        body.uniform = body.is_kernel and random.random() < 0.25
        if size > 1 and body.depth < _MAX_DEPTH and random.random() < 0.25:
            inner_size = random.randint(1, min(size - 1, 6))
            random.choice(compound_emitters)(body, inner_size)
            size -= inner_size
        else:
            random.choices(list(_SIMPLE_WEIGHTS), list(_SIMPLE_WEIGHTS.values()))[0](body)
        size -= 1
    body.uniform = False


def _emit_results(body: FunctionBody, types: Sequence[IrType], checksum: TypedValue) -> list[TypedValue]:
    """Return the values that leave a scope: one of each of `types`, and `checksum` updated with the others."""
    return [*map(body.choose_variable, types), body.emit_checksum(checksum)]


def _format_phi(name: str, incoming_values: Sequence[tuple[TypedValue, str]]) -> str:
    return f"{name} = phi {incoming_values[0][0].type} " + ", ".join(
        f"[ {value.name}, {block} ]" for value, block in incoming_values
    )


def _emit_phis(body: FunctionBody, edges: Sequence[tuple[list[TypedValue], str]]) -> None:
    for column in zip(*(values for values, _ in edges), strict=True):
        name = body.create_name()
        body.emit_line(_format_phi(name, [(value, block) for value, (_, block) in zip(column, edges, strict=True)]))
        body.add_result(TypedValue(column[0].type, name))


def _emit_arms(body: FunctionBody, labels: Sequence[str], size: int) -> None:
    types, join, edges = [body.choose_type()], body.create_name("join"), []
    for index, label in enumerate(labels):
        body.start_block(label)
        with body.enter_scope():
            emit_statements(body, (size + len(labels) - 1 - index) // len(labels))
            edges.append((_emit_results(body, types, create_splat(I32, index)), body.block))
        body.emit_line(f"br label {join}")
    body.start_block(join)
    _emit_phis(body, edges)


def _emit_branch(body: FunctionBody, size: int) -> None:
    labels = [body.create_name("then"), body.create_name("else")]
    body.emit_line(f"br {emit_condition(body)}, label {labels[0]}, label {labels[1]}")
    _emit_arms(body, labels, size)


def _emit_switch(body: FunctionBody, size: int) -> None:
    labels = [body.create_name("case") for _ in range(body.random.randint(3, 4))]
    case_values = body.random.sample(range(8), 5)
    targets = zip(case_values, cycle(labels[1:]), strict=False)
    cases = " ".join(f"i32 {value}, label {label}" for value, label in targets)
    body.emit_line(f"switch {body.choose_index(8)}, label {labels[0]} [ {cases} ]")
    _emit_arms(body, labels, size)


def _emit_loop(body: FunctionBody, size: int) -> None:
    random, types = body.random, [body.choose_type()]
    last_iteration = body.choose_index(random.choice((2, 4, 8)))
    body.uniform = False
    initial_values = [create_splat(I32, 0), *(body.choose_operand(type_) for type_ in types), create_splat(I32, 0)]
    header, exit_label, preheader = body.create_name("loop"), body.create_name("done"), body.block
    body.emit_line(f"br label {header}")
    body.start_block(header)
    phi_index, edges = len(body.lines), []
    counter, *carried_values, checksum = phi_values = [
        TypedValue(value.type, body.create_name()) for value in initial_values
    ]
    with body.enter_scope():
        body.scope.values.append(counter)
        for value in carried_values:
            body.add_result(value)
        if random.random() < 0.4:
            emit_statements(body, size // 2)
            size -= size // 2
            continuation, should_exit = body.create_name("stay"), emit_condition(body)
            *values, checksum = _emit_results(body, types, checksum)
            edges.append(([*values, checksum], body.block))
            body.emit_line(f"br {should_exit}, label {exit_label}, label {continuation}")
            body.start_block(continuation)
        emit_statements(body, size)
        results = _emit_results(body, types, checksum)
    updated_values = [body.emit_binary("add", counter, 1), *results]
    body.emit_line(f"br {body.emit_compare('ult', counter, last_iteration)}, label {header}, label {exit_label}")
    body.lines[phi_index:phi_index] = [
        "  " + _format_phi(value.name, [(start, preheader), (next_value, body.block)])
        for value, start, next_value in zip(phi_values, initial_values, updated_values, strict=True)
    ]
    edges.append((results, body.block))
    body.start_block(exit_label)
    _emit_phis(body, edges)


def _emit_call(body: FunctionBody, size: int) -> None:
    random, context = body.random, body.context
    callee = FunctionBody(context, is_kernel=False)
    callee.depth = body.depth + 1
    callee.start_block("%entry")
    emitters = [_pass_scalar, *random.choices((_pass_scalar, _pass_struct, _pass_array), k=random.randrange(3))]
    arguments, parameters = zip(*(emit_argument(body, callee) for emit_argument in emitters), strict=True)
    emit_statements(callee, size)
    values = _emit_results(callee, [callee.choose_type() for _ in range(random.randrange(3))], create_splat(I32, 1))
    return_type: IrType | StructType = StructType(tuple(value.type for value in values)) if values[1:] else I32
    callee.emit_line(f"ret {_pack_struct(callee, values) if values[1:] else values[0]}")

    name = f"@{context.name}.f{len(context.functions)}"
    linkage = random.choice(("internal ", ""))
    header = f"define {linkage}{return_type} {name}({', '.join(parameters)}) noinline nounwind {{"
    context.functions.append("\n".join([header, callee.lines[0], *callee.allocas, *callee.lines[1:], "}"]))
    result, body.uniform = body.emit_named(f"call {return_type} {name}({', '.join(arguments)})"), False
    if isinstance(return_type, StructType):
        _unpack_struct(body, return_type, result)
    else:
        body.add_result(TypedValue(return_type, result))


def _pack_struct(body: FunctionBody, values: Sequence[TypedValue]) -> str:
    struct, aggregate = StructType(tuple(value.type for value in values)), "poison"
    for index, value in enumerate(values):
        aggregate = body.emit_named(f"insertvalue {struct} {aggregate}, {value}, {index}")
    return f"{struct} {aggregate}"


def _unpack_struct(body: FunctionBody, struct: StructType, name: str) -> None:
    for index, type_ in enumerate(struct.fields):
        body.add_result(body.emit_value(type_, f"extractvalue {struct} {name}, {index}"))


def _pass_scalar(body: FunctionBody, callee: FunctionBody) -> tuple[str, str]:
    """Return the text of the argument in `body` and of the parameter of `callee`."""
    type_ = body.choose_type()
    is_short = type_.size < 4 and type_.lanes == 1 and not type_.is_float
    type_text = f"{type_}{body.random.choice(('', ' signext', ' zeroext')) if is_short else ''}"
    argument, parameter = body.choose_variable(type_), callee.add_result(TypedValue(type_, callee.create_name()))
    return f"{type_text} {argument.name}", f"{type_text} {parameter.name}"


def _pass_struct(body: FunctionBody, callee: FunctionBody) -> tuple[str, str]:
    struct, name = memory.choose_struct(body), callee.create_name()
    aggregate = _pack_struct(body, [body.choose_operand(type_) for type_ in struct.fields])
    if body.random.random() < 0.6:
        _unpack_struct(callee, struct, name)
        return aggregate, f"{struct} {name}"
    copy = memory.emit_alloca(body, struct)
    body.emit_line(f"store {aggregate}, {copy}")
    _unpack_struct(callee, struct, callee.emit_named(f"load {struct}, ptr addrspace(5) {name}"))
    type_text = f"ptr addrspace(5) byval({struct}) align 8"
    return f"{type_text} {copy.split()[-1]}", f"{type_text} {name}"


def _pass_array(body: FunctionBody, callee: FunctionBody) -> tuple[str, str]:
    arrays = [array for array in body.scope.arrays if not array.atomic]
    if not arrays:
        return _pass_scalar(body, callee)
    array = body.random.choice(arrays)
    pointer = memory.cast_to_flat(body, array.pointer) if body.random.random() < 0.6 else array.pointer
    parameter = f"{pointer.rpartition(' ')[0]} {callee.create_name()}"
    callee.scope.arrays.append(replace(array, pointer=parameter))
    memory.emit_access(callee)
    return pointer, parameter
