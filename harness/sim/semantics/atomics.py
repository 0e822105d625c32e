"""Atomic operations in any address space, lane by lane from the lowest. Each function returns the new memory value."""

from collections.abc import Callable
from functools import partial
from typing import Any

from harness.sim.codegen.floats import F32, F64
from harness.sim.codegen.flow import Variable, emit_if
from harness.sim.codegen.handler_builder import HandlerBuilder
from harness.sim.codegen.lanes import Lane
from harness.sim.codegen.opcodes import Definition, F, N, T, add_handler, format_name
from harness.sim.codegen.state import LANE_OFFSETS, ORIGIN, VALID_BITS, ModelLimit, StopReason
from harness.sim.codegen.storage import load, store
from harness.sim.codegen.values import I32, I64, U32, U64, NativeValue, select
from harness.sim.semantics.floating import unpack_half, v_max, v_min, v_pack_b32_f16
from harness.sim.semantics.mode_bits import DENORMALS_32
from harness.sim.semantics.transfer import clear_dropped_lanes, get_dword_stride, get_loaded_origin


def _emit_rmw(
    builder: HandlerBuilder, lane: Lane, value_type: type[T], update: Callable[..., T], data: list[T]
) -> None:
    first_offset = lane.load(builder.locate_register(LANE_OFFSETS))
    if value_type.bits == 64:
        # The hardware silently drops these, which is why LLVM tests a flat pointer first.
        with emit_if(get_dword_stride(builder, first_offset) != 4, likely=False):
            builder.emit_stop(StopReason.LIMIT, lane=lane.first_lane, detail=ModelLimit.PRIVATE_ATOMIC)
    with emit_if(first_offset & value_type.bits // 8 - 1 != 0, likely=False):
        builder.emit_stop(StopReason.MISALIGNED, lane=lane.first_lane, address=first_offset)
    arena_offsets = [first_offset, first_offset + 4][: value_type.bits // 32]

    def load_dword(half: int, layer: int) -> U32:
        dword = load(U32, builder.locate_memory(arena_offsets[half], layer))
        return get_loaded_origin(builder, arena_offsets[half], dword) if layer == ORIGIN else dword

    old_value = builder.gather_value(value_type, load_dword)
    new_value = update(old_value, *data).bitcast(value_type.get_uint_type())
    origin = Variable(U32(0))
    with emit_if(new_value.undef_bits != 0, likely=False):
        origin.value = builder.get_origin()
    builder.write_lanes(builder.op.results[0], lane, old_value)
    for half, arena_offset in enumerate(arena_offsets):
        part = U32(new_value >> 32 * half)
        store(builder.locate_memory(arena_offset), part)
        if builder.track_definedness:
            store(builder.locate_memory(arena_offset, VALID_BITS), ~part.undef_bits)
            with emit_if(part.undef_bits != 0, likely=False):
                store(builder.locate_memory(arena_offset, ORIGIN), origin.value)


def _generate_atomic(function: Callable[..., Any], value_type: type[NativeValue], builder: HandlerBuilder) -> None:
    builder.is_arithmetic = True
    readers = [builder.make_reader(index, value_type) for index in range(function.__code__.co_argcount - 1)]
    for lane in builder.iterate_lanes(builder.wave.located):
        _emit_rmw(builder, lane, value_type, function, [reader(lane) for reader in readers])
    clear_dropped_lanes(builder)
    builder.emit_next()


def define_atomic(pattern: str, *value_types: type[NativeValue]) -> Callable[[Definition], Definition]:
    """Defines an atomic for each of `value_types`. `pattern` is the LDS mnemonic without `ds_`."""

    def decorate(function: Definition) -> Definition:
        for value_type in value_types:
            name = "atomic_" + format_name(pattern, value_type)
            add_handler(name, function.__module__, partial(_generate_atomic, function, value_type))
        return function

    return decorate


@define_atomic("wrxchg_b{n}", U32, U64)
def atomic_wrxchg(old_value: N, data: N) -> N:
    return data


@define_atomic("cmpst_b{n}", U32, U64)
@define_atomic("cmpst_{t}", F32, F64)
def atomic_cmpst(old_value: N, expected: N, data: N) -> N:
    return select(old_value == expected, data, old_value)


@define_atomic("add_{t}", U32, U64, F64)
def atomic_add(old_value: N, data: N) -> N:
    return old_value + data


@define_atomic("add_f32", F32)
def atomic_add_f32(old_value: F, data: F, mode: F) -> F:
    """LDS flushes f32 denormals as MODE specifies."""
    allows_inputs, allows_result = (mode.bitcast(U32).get_bit(DENORMALS_32 + index) for index in range(2))
    total = select(allows_inputs, old_value + data, old_value.flush_denormal() + data.flush_denormal())
    return select(allows_result, total, total.flush_denormal())


@define_atomic("add_flushing_f32", F32)
def atomic_add_flushing_f32(old_value: F, data: F) -> F:
    """gfx90a's adder for global memory has no f32 denormals."""
    return (old_value.flush_denormal() + data.flush_denormal()).flush_denormal()


@define_atomic("pk_add_f16", U32)
def atomic_pk_add_f16(old_value: U32, data: U32) -> U32:
    return v_pack_b32_f16(*(unpack_half(old_value, index) + unpack_half(data, index) for index in range(2)))


@define_atomic("sub_{t}", U32, U64)
def atomic_sub(old_value: N, data: N) -> N:
    return old_value - data


@define_atomic("sub_clamp_u32", U32)
def atomic_sub_clamp(old_value: U32, data: U32) -> U32:
    return old_value - data.min(old_value)


@define_atomic("cond_sub_u32", U32)
def atomic_cond_sub(old_value: U32, data: U32) -> U32:
    return atomic_wrap(old_value, data, U32(0))


@define_atomic("rsub_{t}", U32, U64)
def atomic_rsub(old_value: N, data: N) -> N:
    return data - old_value


@define_atomic("inc_{t}", U32, U64)
def atomic_inc(old_value: N, limit: N) -> N:
    return select(old_value < limit, old_value + 1, 0)


@define_atomic("dec_{t}", U32, U64)
def atomic_dec(old_value: N, limit: N) -> N:
    return select((old_value == 0) | (old_value > limit), limit, old_value - 1)


@define_atomic("wrap_b32", U32)
def atomic_wrap(old_value: U32, data: U32, refill: U32) -> U32:
    return select(old_value >= data, old_value - data, old_value + refill)


@define_atomic("min_{t}", U32, I32, U64, I64)
def atomic_min(old_value: N, data: N) -> N:
    return old_value.min(data)


@define_atomic("max_{t}", U32, I32, U64, I64)
def atomic_max(old_value: N, data: N) -> N:
    return old_value.max(data)


@define_atomic("min_{t}", F32, F64)
def atomic_min_float(old_value: F, data: F) -> F:
    return v_min(old_value, data, U32(0))


@define_atomic("max_{t}", F32, F64)
def atomic_max_float(old_value: F, data: F) -> F:
    return v_max(old_value, data, U32(0))


@define_atomic("and_b{n}", U32, U64)
def atomic_and(old_value: N, data: N) -> N:
    return old_value & data


@define_atomic("or_b{n}", U32, U64)
def atomic_or(old_value: N, data: N) -> N:
    return old_value | data


@define_atomic("xor_b{n}", U32, U64)
def atomic_xor(old_value: N, data: N) -> N:
    return old_value ^ data


@define_atomic("mskor_b{n}", U32, U64)
def atomic_mskor(old_value: N, mask: N, data: N) -> N:
    return old_value & ~mask | data
