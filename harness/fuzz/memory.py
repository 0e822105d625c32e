"""Stack arrays, LDS and atomics, used so that no order of the work-items changes a result."""

from dataclasses import replace
from random import Random

import numpy as np

from harness.fuzz.body import ArrayRef, FunctionBody
from harness.fuzz.values import (
    DOUBLE,
    FLOAT,
    I8,
    I16,
    I32,
    I64,
    IrType,
    StructType,
    TypedValue,
    choose_constant,
    choose_numbers,
)

_COMMUTATIVE = ("add", "sub", "and", "or", "xor", "min", "max", "umin", "umax")
_INTEGER_TYPES = (I8, I16, I32, I64)
_ATOMIC_TYPES = (*_INTEGER_TYPES, I32, I32, I64, FLOAT, DOUBLE)
_LDS_POINTER = "ptr addrspace(3)"


def choose_struct(body: FunctionBody) -> StructType:
    return StructType(tuple(body.choose_type() for _ in range(body.random.randint(2, 3))))


def emit_alloca(body: FunctionBody, type_: object) -> str:
    name = body.create_name("stack")
    body.allocas.append(f"  {name} = alloca {type_}, align 8, addrspace(5)")
    return f"ptr addrspace(5) {name}"


def cast_to_flat(body: FunctionBody, pointer: str) -> str:
    return f"ptr {body.emit_named(f'addrspacecast {pointer} to ptr')}" if "addrspace" in pointer else pointer


def emit_stack_array(body: FunctionBody) -> None:
    random, body.uniform = body.random, False
    element = choose_struct(body) if random.random() < 0.25 else body.choose_type()
    length = random.choice((2, 3) if isinstance(element, StructType) else (2, 3, 4, 4, 8, 16))
    if body.is_kernel and isinstance(element, IrType):
        pointer = emit_alloca(body, f"[{length} x {element}]")
        offset = body.context.add_input(element, length)
        source = body.emit_named(f"getelementptr i8, ptr addrspace(1) %row, i32 {offset}")
        copy = "void @llvm.memcpy.p5.p1.i32"
        body.context.declarations.add(f"declare {copy}(ptr addrspace(5), ptr addrspace(1), i32, i1)")
        source_operand = f"ptr addrspace(1) align {element.size} {source}"
        body.emit_line(f"call {copy}({pointer}, {source_operand}, i32 {length * element.size}, i1 false)")
    else:
        length = min(length, 4)
        pointer = emit_alloca(body, f"[{length} x {element}]")
        contents = ", ".join(_format_constant(random, element) for _ in range(length))
        body.emit_line(f"store [{length} x {element}] [{contents}], {pointer}")
    array = ArrayRef(pointer, element, length)
    body.scope.arrays.append(array)
    _emit_store(body, array)
    emit_load(body, array)


def emit_access(body: FunctionBody) -> None:
    if not body.scope.arrays:
        emit_stack_array(body)
    elif (array := body.random.choice(body.scope.arrays)).atomic:
        emit_atomic_update(body, array)
    else:
        if array.writable:
            _emit_store(body, array)
        emit_load(body, array)


def emit_load(body: FunctionBody, array: ArrayRef) -> None:
    type_, address = _emit_element_address(body, array)
    body.uniform = False
    body.add_result(body.emit_value(type_, f"load {type_}, {address}"))


def _emit_store(body: FunctionBody, array: ArrayRef) -> None:
    type_, address = _emit_element_address(body, array)
    body.emit_line(f"store {body.choose_variable(type_)}, {address}")


def _format_constant(random: Random, type_: IrType | StructType) -> str:
    if isinstance(type_, IrType):
        return str(choose_constant(random, type_))
    return f"{type_} {{ {', '.join(_format_constant(random, field_type) for field_type in type_.fields)} }}"


def _emit_element_address(body: FunctionBody, array: ArrayRef, index: TypedValue | None = None) -> tuple[IrType, str]:
    type_, path = array.element, str(index or body.choose_index(array.length))
    if isinstance(type_, StructType):
        field = body.random.randrange(len(type_.fields))
        type_, path = type_.fields[field], f"{path}, i32 {field}"
    pointer = cast_to_flat(body, array.pointer) if body.random.random() < 0.15 else array.pointer
    address = body.emit_named(f"getelementptr inbounds {array.element}, {pointer}, {path}")
    return type_, f"{pointer.rpartition(' ')[0]} {address}"


def create_lds_array(body: FunctionBody, *, for_atomics: bool) -> ArrayRef:
    """Return a new LDS array. Each work-item stores one element, which the others may use after a barrier."""
    random, context, body.uniform = body.random, body.context, False
    type_ = random.choice(_ATOMIC_TYPES) if for_atomics else body.choose_type()
    name = f"@{context.name}.lds{len(context.lds)}"
    context.lds.append(f"{name} = internal addrspace(3) global [{context.threads} x {type_}] poison, align 8")
    array = ArrayRef(f"{_LDS_POINTER} {name}", type_, context.threads, writable=False)
    value = _choose_atomic_operand(body, type_) if for_atomics else body.choose_variable(type_)
    _, address = _emit_element_address(body, array, TypedValue(I32, "%thread"))
    body.emit_line(f"store {value}, {address}")
    if type_ in _INTEGER_TYPES and random.random() < 0.3:
        _emit_exchange(body, type_, address, "workgroup")
    if not for_atomics:
        return array
    length = min(context.threads, random.choice((1, 4, 16)))
    return replace(array, length=length, atomic=_choose_commutative(random, type_))


def emit_global_atomic(body: FunctionBody) -> None:
    random, context = body.random, body.context
    if not body.is_kernel:
        emit_access(body)
        return
    is_per_item = random.random() < 0.3
    type_ = random.choice(_INTEGER_TYPES if is_per_item else _ATOMIC_TYPES)
    length = context.item_count if is_per_item else random.choice((1, 2, 8))
    initial_values = np.ones(length, f"<f{type_.size}") if type_.is_float else choose_numbers(random, type_, length)
    offset = context.add_atomic_data(initial_values)
    start = body.emit_named(f"getelementptr inbounds i8, ptr addrspace(1) %cells, i32 {offset}")
    array = ArrayRef(f"ptr addrspace(1) {start}", type_, length, atomic=_choose_commutative(random, type_))
    if is_per_item:
        _emit_exchange(body, type_, _emit_element_address(body, array, TypedValue(I32, "%item"))[1], "agent")
    else:
        emit_atomic_update(body, array)


def emit_atomic_update(body: FunctionBody, array: ArrayRef) -> None:
    """Emit the `atomicrmw` of `array`. Its result depends on the schedule, so it is unused."""
    type_, address = _emit_element_address(body, array, TypedValue(I32, "0") if array.length == 1 else None)
    value = _choose_atomic_operand(body, type_)
    scope = "workgroup" if array.pointer.startswith(_LDS_POINTER) else "agent"
    body.emit_named(f'atomicrmw {array.atomic} {address}, {value} syncscope("{scope}") monotonic')


def _emit_exchange(body: FunctionBody, type_: IrType, address: str, scope: str) -> None:
    """Emit any atomic on `address`. Only this work-item accesses it, so the result is deterministic."""
    operation = body.random.choice((*_COMMUTATIVE, "xchg", "nand", "uinc_wrap", "udec_wrap", "cmpxchg", "cmpxchg"))
    body.uniform, ordering = False, f'syncscope("{scope}") monotonic'
    value = body.choose_variable(type_)
    if operation != "cmpxchg":
        body.add_result(body.emit_value(type_, f"atomicrmw {operation} {address}, {value} {ordering}"))
        return
    current_value = body.emit_value(type_, f"load {type_}, {address}")
    expected_value = body.emit_binary("xor", current_value, body.emit_binary("and", value, 1))
    pair = body.emit_named(f"cmpxchg {address}, {expected_value}, {value} {ordering} monotonic")
    body.add_result(body.emit_value(type_, f"extractvalue {{ {type_}, i1 }} {pair}, 0"))


def _choose_commutative(random: Random, type_: IrType) -> str:
    return random.choice(("fadd", "fadd", "fmin", "fmax") if type_.is_float else _COMMUTATIVE)


def _choose_atomic_operand(body: FunctionBody, type_: IrType) -> TypedValue:
    """A float operand is a small integer, so that a sum is exact in any order."""
    if not type_.is_float:
        return body.choose_variable(type_)
    return body.emit_cast("sitofp", body.emit_binary("srem", body.choose_variable(I32), 32), type_)
