"""Variables, branches, loops and calls. A Python `for` over one of these loops runs its body once, to generate it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, cast

from llvmlite import ir

from harness.sim.codegen.context import enter_function, get_builder
from harness.sim.codegen.values import U32, U64, Bool, Int, NativeValue, V


class Variable[V: NativeValue]:
    def __init__(self, initial: V, has_shadow: bool = False) -> None:
        self._value_type, self._type = type(initial), initial.raw.type
        entry = ir.IRBuilder(get_builder().function.entry_basic_block)
        entry.position_at_start(entry.block)
        self._slot = entry.alloca(self._type)
        self._shadow = Variable(initial.undef_bits) if has_shadow else None
        self.value = initial

    @property
    def value(self) -> V:
        return self._value_type.from_ir(get_builder().load(self._slot), self._shadow.value if self._shadow else None)

    @value.setter
    def value(self, value: V) -> None:
        get_builder().store(value.raw, self._slot)
        if self._shadow is not None:
            self._shadow.value = value.undef_bits


@contextmanager
def emit_if(condition: Bool, likely: bool | None = None) -> Iterator[None]:
    with get_builder().if_then(condition.raw, likely):
        yield


@contextmanager
def emit_if_else(condition: Bool, likely: bool | None = None) -> Iterator[Any]:
    """Yields the context managers of the then block and the else block."""
    with get_builder().if_else(condition.raw, likely) as branches:
        yield branches


def emit_slow_path[T: tuple[NativeValue, ...]](condition: Bool, compute: Callable[[], T], fast_results: T) -> T:
    """Returns `compute()` if `condition` is true in any lane, else `fast_results`. In other lanes both must agree."""
    results = [Variable(result.splat(), condition.shadow is not None) for result in fast_results]
    with emit_if((condition.without_shadow | Bool(condition.undef_bits)).any(), likely=False):
        for result, value in zip(results, compute(), strict=True):
            result.value = value.splat()
    return cast(T, tuple(result.value for result in results))


class LoopBuilder:
    def __init__(self) -> None:
        self.head, self.exit = get_builder().append_basic_block(), get_builder().append_basic_block()

    def break_if(self, condition: Bool) -> None:
        continuation = get_builder().append_basic_block()
        get_builder().cbranch(condition.raw, self.exit, continuation)
        get_builder().position_at_end(continuation)


@contextmanager
def emit_loop() -> Iterator[LoopBuilder]:
    loop = LoopBuilder()
    get_builder().branch(loop.head)
    get_builder().position_at_end(loop.head)
    yield loop
    get_builder().branch(loop.head)
    get_builder().position_at_end(loop.exit)


def iterate_range[N: Int](start: N, stop: N | int, stride: N | int = 1) -> Iterator[N]:
    index = Variable(start)
    with emit_loop() as loop:
        loop.break_if(index.value >= stop)
        yield index.value
        index.value += stride


def iterate_set_bits(mask: Int) -> Iterator[U32]:
    """Yields the index of each set bit of `mask`, lowest first."""
    remaining_bits = Variable(mask)
    with emit_loop() as loop:
        loop.break_if(remaining_bits.value == 0)
        yield U32(remaining_bits.value.count_trailing_zeros())
        remaining_bits.value &= remaining_bits.value - 1


def emit_return(result: NativeValue) -> None:
    """Returns from the native function."""
    get_builder().ret(result.raw)
    get_builder().position_at_end(get_builder().append_basic_block())


def call_address(address: U64, *arguments: NativeValue, tail: bool = False) -> U32:
    signature = ir.FunctionType(U32.element, [argument.raw.type for argument in arguments])
    target = get_builder().inttoptr(address.raw, signature.as_pointer())
    operands = [argument.raw for argument in arguments]
    return U32.from_ir(get_builder().call(target, operands, tail="musttail" if tail else False))


def define_routine[RoutineT: Callable[..., NativeValue]](result: type[NativeValue]) -> Callable[[RoutineT], RoutineT]:
    """Compiles the decorated function once as a native function, instead of inlining it. Arguments have no shadow."""

    def decorate_function(body: RoutineT) -> RoutineT:
        @wraps(body)
        def emit_call(*arguments: NativeValue) -> NativeValue:
            module = get_builder().module
            function = module.globals.get(body.__name__)
            if function is None:
                signature = ir.FunctionType(result.element, [argument.raw.type for argument in arguments])
                function = ir.Function(module, signature, body.__name__)
                function.linkage = "internal"
                with enter_function(function):
                    emit_return(
                        body(*(arg.from_ir(value) for arg, value in zip(arguments, function.args, strict=True)))
                    )
            return result.from_ir(get_builder().call(function, [argument.raw for argument in arguments]))

        return cast(RoutineT, emit_call)

    return decorate_function
