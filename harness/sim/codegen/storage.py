"""Host memory access from generated code. An address is a `U64`; a structure's layout comes from its ctypes class."""

import ctypes
from typing import Any

from llvmlite import ir

from harness.core.jit import has_mask_registers
from harness.sim.codegen.context import emit_intrinsic, get_builder
from harness.sim.codegen.values import CHUNK_SIZE, I32, I64, U8, U16, U32, U64, Bool, Int, NativeValue, V, select

_POINTER = ir.PointerType()
_POINTERS = ir.VectorType(_POINTER, CHUNK_SIZE)
VOID = ir.VoidType()
_FIELD_TYPES: dict[type, type[Int]] = {
    ctypes.c_uint8: U8,
    ctypes.c_uint16: U16,
    ctypes.c_uint32: U32,
    ctypes.c_int32: I32,
    ctypes.c_uint64: U64,
    ctypes.c_int64: I64,
}


def _to_pointer(address: U64) -> Any:
    return get_builder().inttoptr(address.raw, _POINTERS if address.is_vector else _POINTER)


def _make_opaque(address: U64) -> U64:
    """Hides `address` from the optimizer, so that it cannot turn a blend back into a masked store."""
    return U64.from_ir(get_builder().asm(ir.FunctionType(U64.element, [U64.element]), "", "=r,0", [address.raw], False))


def load(value_type: type[V], address: U64) -> V:
    return value_type.from_ir(get_builder().load(_to_pointer(address), typ=value_type.element, align=1))


def load_chunk(value_type: type[V], address: U64, mask: Bool | None = None) -> V:
    """Loads consecutive elements from a scalar `address`, or gathers from a vector. Elements outside `mask` are 0."""
    vector_type, pointer = value_type.get_ir_type(True), _to_pointer(address)
    if mask is None:
        return value_type.from_ir(get_builder().load(pointer, typ=vector_type, align=1))
    if not has_mask_registers() and not address.is_vector:
        return select(mask, load_chunk(value_type, address), 0)
    name = "masked.gather" if address.is_vector else "masked.load"
    arguments = [pointer, U32(value_type.bits // 8).raw, mask.raw, ir.Constant(vector_type, None)]
    return value_type.from_ir(emit_intrinsic(name, vector_type, arguments, [vector_type, pointer.type]))


def store(address: U64, value: NativeValue, mask: Bool | None = None) -> None:
    """If the vector `address` has duplicates, the highest lane's element is stored last."""
    pointer = _to_pointer(address)
    if mask is None:
        get_builder().store(value.raw, pointer, align=1)
        return
    if not has_mask_registers() and not address.is_vector:
        # AVX2's masked store takes ten times as long as this blend. Every address of a chunk is mapped.
        store(address, select(mask, value, load_chunk(type(value), _make_opaque(address))))
        return
    name, ir_value = "masked.scatter" if address.is_vector else "masked.store", value.splat().raw
    emit_intrinsic(name, VOID, [ir_value, pointer, U32(value.bits // 8).raw, mask.raw], [ir_value.type, pointer.type])


def prefetch_address(address: U64) -> None:
    """Emits a prefetch hint. `address` need not be mapped."""
    read_flag, locality, data = U32(0).raw, U32(3).raw, U32(1).raw
    emit_intrinsic("prefetch", VOID, [_to_pointer(address), read_flag, locality, data], [_POINTER])


def fill_memory(address: U64, byte: int, size: Int | int) -> None:
    arguments = [_to_pointer(address), U8(byte).raw, U64(size).raw, Bool(0).raw]
    emit_intrinsic("memset", VOID, arguments, [_POINTER, U64.element])


def copy_memory(destination: U64, source: U64, size: Int | int) -> None:
    arguments = [_to_pointer(destination), _to_pointer(source), U64(size).raw, Bool(0).raw]
    emit_intrinsic("memcpy", VOID, arguments, [_POINTER, _POINTER, U64.element])


def extract_element(vector: V, index: Int) -> V:
    return vector.from_ir(get_builder().extract_element(vector.raw, (index & CHUNK_SIZE - 1).raw))


def reduce_max(vector: U32) -> U32:
    return U32.from_ir(emit_intrinsic("vector.reduce.umax", U32.element, [vector.raw], [vector.raw.type]))


def define_table(name: str, data: bytes) -> U64:
    """Returns the address of the private constant `name`, which is initialized with `data`."""
    module = get_builder().module
    if name not in module.globals:
        table = ir.GlobalVariable(module, ir.ArrayType(U8.element, len(data)), name)
        table.initializer, table.global_constant, table.linkage = table.value_type(bytearray(data)), True, "private"
    return U64.from_ir(get_builder().ptrtoint(module.globals[name], U64.element))


class Ref:
    """A ctypes structure or array at an address. Reading a field or element loads it, and assigning stores it."""

    _layout: Any
    pointer: U64

    def __init__(self, layout: Any, pointer: U64) -> None:
        self.__dict__.update(_layout=layout, pointer=pointer)

    def _locate_field(self, name: str) -> tuple[Any, U64]:
        return dict(self._layout._fields_)[name], self.pointer + getattr(self._layout, name).offset

    def _locate_element(self, index: Int | int) -> tuple[Any, U64]:
        return self._layout._type_, self.pointer + U64(index) * ctypes.sizeof(self._layout._type_)

    def __getattr__(self, name: str) -> Any:
        return _load_member(*self._locate_field(name))

    def __setattr__(self, name: str, value: Int | int) -> None:
        _store_member(*self._locate_field(name), value)

    def __getitem__(self, index: Int | int) -> Any:
        return _load_member(*self._locate_element(index))

    def __setitem__(self, index: Int | int, value: Int | int) -> None:
        _store_member(*self._locate_element(index), value)


def view_array(item: Any, pointer: U64) -> Ref:
    return Ref(item * 0, pointer)


def _load_member(layout: Any, address: U64) -> Int | Ref:
    return load(_FIELD_TYPES[layout], address) if layout in _FIELD_TYPES else Ref(layout, address)


def _store_member(layout: Any, address: U64, value: Int | int) -> None:
    store(address, _FIELD_TYPES[layout](value))
