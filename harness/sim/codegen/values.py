"""
Typed values whose operators emit LLVM IR. A value is a scalar or a vector of `CHUNK_SIZE` elements; the two can mix.

A value may have a shadow, whose set bits mark undefined bits. Operators propagate it, so code written over these values
tracks definedness implicitly. No operator yields poison: shift amounts wrap and conversions saturate.
"""

from typing import Any, ClassVar, Self, TypeVar

from llvmlite import ir

from harness.core.jit import has_mask_registers
from harness.sim.codegen.context import emit_intrinsic, get_builder

CHUNK_SIZE = 16
V = TypeVar("V", bound="NativeValue")


class NativeValue:
    bits: ClassVar[int]
    element: ClassVar[ir.Type]
    raw: Any
    shadow: Int | None
    halves: tuple[U32, U32] | None = None
    """The operands of `from_halves`, if it built this vector. Reusing them saves two shuffles."""

    @classmethod
    def from_ir(cls, raw: Any, shadow: Int | None = None) -> Self:
        """Wraps one of llvmlite's values."""
        value = object.__new__(cls)
        value.raw, value.shadow = raw, shadow
        return value

    @classmethod
    def get_ir_type(cls, is_vector: bool) -> ir.Type:
        return ir.VectorType(cls.element, CHUNK_SIZE) if is_vector else cls.element

    @classmethod
    def get_uint_type(cls) -> type[Int]:
        return UNSIGNED[cls.bits]

    def __init__(self, source: NativeValue | float) -> None:
        """Creates a constant from a number, or converts a `source` value as C does."""
        if isinstance(source, NativeValue):
            self.raw, self.shadow = self._emit_conversion(source)
        else:
            self.raw, self.shadow = ir.Constant(self.element, source), None

    def _emit_conversion(self, source: NativeValue) -> tuple[Any, Int | None]:
        raise NotImplementedError

    @property
    def is_vector(self) -> bool:
        return isinstance(self.raw.type, ir.VectorType)

    @property
    def without_shadow(self) -> Self:
        copy = self.from_ir(self.raw)
        copy.halves = self.halves and (self.halves[0].without_shadow, self.halves[1].without_shadow)
        return copy

    @property
    def undef_bits(self) -> Int:
        """The shadow, or zeros if there is none."""
        return self.get_uint_type()(0).broadcast_to(self) if self.shadow is None else self.shadow

    def with_shadow(self, shadow: Int | None) -> Self:
        return self.from_ir(self.raw, None if shadow is None else shadow.broadcast_to(self))

    def splat(self) -> Self:
        """Broadcasts a scalar to a vector. Returns a vector unchanged."""
        if self.is_vector:
            return self
        undef = ir.Constant(self.get_ir_type(True), ir.Undefined)
        seed_vector = get_builder().insert_element(undef, self.raw, ir.IntType(32)(0))
        ir_value = get_builder().shuffle_vector(seed_vector, undef, ir.Constant(U32.get_ir_type(True), None))
        return self.from_ir(ir_value, None if self.shadow is None else self.shadow.splat())

    def broadcast_to(self, other: NativeValue) -> Self:
        return self.splat() if other.is_vector else self

    def bitcast(self, value_type: type[V]) -> V:
        ir_value = get_builder().bitcast(self.raw, value_type.get_ir_type(self.is_vector))
        result = value_type.from_ir(ir_value, self.shadow)
        result.halves = self.halves
        return result

    def unify_operands(self, *others: Self | float) -> list[Self]:
        """Returns this value and `others` with one type, all as vectors if any is a vector."""
        values = [self, *(item if isinstance(item, NativeValue) else type(self)(item) for item in others)]
        if any(type(value) is not type(self) for value in values):
            raise TypeError(f"operands must have one type, got {[type(value).__name__ for value in values]}")
        return [value.splat() for value in values] if any(value.is_vector for value in values) else values

    def call_intrinsic(self, name: str, *others: Self | float, flags: tuple[Any, ...] = ()) -> Self:
        """Calls `llvm.<name>`. Every bit of the result is undefined if any bit of an argument is."""
        values = self.unify_operands(*others)
        ir_type = values[0].raw.type
        ir_value = emit_intrinsic(name, ir_type, [*(value.raw for value in values), *flags], [ir_type])
        return self.from_ir(ir_value, taint_result(type(self), *values))

    def _emit_compare(self, operator: str, other: Self | float) -> Bool:
        raise NotImplementedError

    def __eq__(self, other: Self | float) -> Bool:  # type: ignore[override]
        return self._emit_compare("==", other)

    def __ne__(self, other: Self | float) -> Bool:  # type: ignore[override]
        return ~self._emit_compare("==", other)

    def __lt__(self, other: Self | float) -> Bool:
        return self._emit_compare("<", other)

    def __le__(self, other: Self | float) -> Bool:
        return self._emit_compare("<=", other)

    def __gt__(self, other: Self | float) -> Bool:
        return self._emit_compare(">", other)

    def __ge__(self, other: Self | float) -> Bool:
        return self._emit_compare(">=", other)

    def __bool__(self) -> bool:
        raise TypeError(f"{type(self).__name__} has no truth value during code generation; use select or emit_if")


class Int(NativeValue):
    signed: ClassVar[bool] = False
    min_value: ClassVar[int]
    max_value: ClassVar[int]

    def __init_subclass__(cls, bits: int, signed: bool = False) -> None:
        cls.bits, cls.signed, cls.element = bits, signed, ir.IntType(bits)
        cls.min_value = -(1 << bits - 1) if signed else 0
        cls.max_value = cls.min_value + (1 << bits) - 1

    def __init__(self, source: NativeValue | float) -> None:
        super().__init__(source if isinstance(source, NativeValue) else int(source) % (1 << self.bits))

    def _emit_conversion(self, source: NativeValue) -> tuple[Any, Int | None]:
        ir_type = self.get_ir_type(source.is_vector)
        if not isinstance(source, Int):
            name = "fptosi.sat" if self.signed else "fptoui.sat"
            ir_value = emit_intrinsic(name, ir_type, [source.raw], [ir_type, source.raw.type])
            return ir_value, taint_result(type(self), source)
        extend = get_builder().sext if source.signed else get_builder().zext
        resize = get_builder().trunc if self.bits < source.bits else extend
        shadow = None if source.shadow is None else self.get_uint_type().from_ir(resize(source.shadow.raw, ir_type))
        return resize(source.raw, ir_type), shadow

    def _emit_binary(self, operation: str, other: Self | float) -> tuple[Self, Self, Self]:
        a, b = self.unify_operands(other)
        return a, b, self.from_ir(getattr(get_builder(), operation)(a.raw, b.raw))

    def _emit_with_carry(self, operation: str, other: Self | float) -> Self:
        """Emits `operation`, in which a carry propagates an undefined bit to every higher bit."""
        a, b, result = self._emit_binary(operation, other)
        shadow = _merge_shadows(a, b)
        return result if shadow is None else result.with_shadow(shadow | -shadow)

    def __add__(self, other: Self | int) -> Self:
        return self._emit_with_carry("add", other)

    def __sub__(self, other: Self | int) -> Self:
        return self._emit_with_carry("sub", other)

    def __rsub__(self, other: int) -> Self:
        return type(self)(other) - self

    def __neg__(self) -> Self:
        return 0 - self

    def __mul__(self, other: Self | int) -> Self:
        a, b, result = self._emit_binary("mul", other)
        shadow = _merge_shadows(a, b)
        if shadow is None:
            return result
        # A factor's defined low zeros are the product's too, and shift the other factor's undefined bits up.
        undef_bits = a.undef_bits * _isolate_low_bit(b._may_be_one()) | b.undef_bits * _isolate_low_bit(a._may_be_one())
        return result.with_shadow(undef_bits | -undef_bits)

    def __floordiv__(self, other: Self | int) -> Self:
        return self._emit_binary("udiv", other)[2]

    def __mod__(self, other: Self | int) -> Self:
        return self._emit_binary("urem", other)[2]

    def _may_be_one(self) -> Int:
        return self.get_uint_type().from_ir(self.raw) | self.undef_bits

    def _may_be_zero(self) -> Int:
        return ~self.get_uint_type().from_ir(self.raw) | self.undef_bits

    def __and__(self, other: Self | int) -> Self:
        a, b, result = self._emit_binary("and_", other)
        shadow = _merge_shadows(a, b)
        return result if shadow is None else result.with_shadow(shadow & a._may_be_one() & b._may_be_one())

    def __or__(self, other: Self | int) -> Self:
        a, b, result = self._emit_binary("or_", other)
        shadow = _merge_shadows(a, b)
        return result if shadow is None else result.with_shadow(shadow & a._may_be_zero() & b._may_be_zero())

    def __xor__(self, other: Self | int) -> Self:
        a, b, result = self._emit_binary("xor", other)
        return result.with_shadow(_merge_shadows(a, b))

    def __invert__(self) -> Self:
        return self ^ -1

    def _emit_shift(self, operation: str, amount: Int | int) -> Self:
        value, count, result = self._emit_binary(operation, type(self)(amount) & self.bits - 1)
        if _merge_shadows(value, count) is None:
            return result
        shifted_bits = self.get_uint_type().from_ir(getattr(get_builder(), operation)(value.undef_bits.raw, count.raw))
        is_tainted = (count.undef_bits != 0) & (value._may_be_one() != 0)
        return result.with_shadow(shifted_bits | _extend_flag(self.get_uint_type(), is_tainted))

    def __lshift__(self, amount: Int | int) -> Self:
        return self._emit_shift("shl", amount)

    def __rshift__(self, amount: Int | int) -> Self:
        return self._emit_shift("ashr" if self.signed else "lshr", amount)

    def _emit_compare(self, operator: str, other: Self | float) -> Bool:
        a, b = self.unify_operands(other)
        compare = get_builder().icmp_signed if self.signed else get_builder().icmp_unsigned
        result = Bool.from_ir(compare(operator, a.raw, b.raw))
        shadow = _merge_shadows(a, b)
        if shadow is None:
            return result
        if operator == "==":
            difference = self.get_uint_type().from_ir(get_builder().xor(a.raw, b.raw))
            return result.with_shadow((shadow != 0) & (difference & ~shadow == 0))
        (a_min, a_max), (b_min, b_max) = a._get_bounds(), b._get_bounds()
        return result.with_shadow(a_min._emit_compare(operator, b_max) ^ a_max._emit_compare(operator, b_min))

    def _get_bounds(self) -> tuple[Self, Self]:
        """Returns the minimum and the maximum over all values of the undefined bits."""
        undef_bits = self.from_ir(self.undef_bits.raw)
        sign = undef_bits & self.min_value
        return self.without_shadow & ~undef_bits | sign, (self.without_shadow | undef_bits) ^ sign

    def get_bit(self, index: Int | int) -> Bool:
        return Bool(self >> index)

    def extract_bits(self, start: Int | int, width: int) -> Self:
        return self >> start & (1 << width) - 1

    def min(self, other: Self | int) -> Self:
        a, b = self.unify_operands(other)
        return select(a < b, a, b)

    def max(self, other: Self | int) -> Self:
        a, b = self.unify_operands(other)
        return select(a > b, a, b)

    def count_ones(self) -> Self:
        return self.call_intrinsic("ctpop")

    def reverse_bits(self) -> Self:
        shadow = None if self.shadow is None else self.shadow.reverse_bits()
        return self.without_shadow.call_intrinsic("bitreverse").with_shadow(shadow)

    def _count_zeros(self, name: str) -> Self:
        result = self.without_shadow.call_intrinsic(name, flags=(Bool(0).raw,))
        if self.shadow is None:
            return result
        is_affected = (self.shadow != 0) & (self.shadow._count_zeros(name) <= self.get_uint_type().from_ir(result.raw))
        return result.with_shadow(_extend_flag(self.get_uint_type(), is_affected))

    def count_leading_zeros(self) -> Self:
        return self._count_zeros("ctlz")

    def count_trailing_zeros(self) -> Self:
        return self._count_zeros("cttz")


class Bool(Int, bits=1):
    def to_bitmask(self) -> U16:
        """Packs a vector of flags into one bit per lane."""
        shadow = None if self.shadow is None else Bool.from_ir(self.shadow.raw).to_bitmask()
        return U16.from_ir(get_builder().bitcast(self.splat().raw, U16.element), shadow)

    def any(self) -> Bool:
        return self.to_bitmask() != 0 if self.is_vector else self


class U8(Int, bits=8): ...


class I8(Int, bits=8, signed=True): ...


class U16(Int, bits=16):
    def to_flags(self) -> Bool:
        """The inverse of `Bool.to_bitmask`."""
        shadow = None if self.shadow is None else U16(self.shadow).to_flags()
        if has_mask_registers():
            return Bool.from_ir(get_builder().bitcast(self.raw, Bool.get_ir_type(True)), shadow)
        lane_bits = U32.from_ir(_make_index_vector([1 << lane for lane in range(CHUNK_SIZE)]))
        return (U32(self.without_shadow) & lane_bits != 0).with_shadow(shadow)


class I16(Int, bits=16, signed=True): ...


class U32(Int, bits=32): ...


class I32(Int, bits=32, signed=True): ...


class U64(Int, bits=64):
    @staticmethod
    def from_halves(low: U32, high: U32) -> U64:
        low, high = low.unify_operands(high)
        if not low.is_vector:
            return U64(low) | U64(high) << 32
        order = _make_index_vector([lane + half * CHUNK_SIZE for lane in range(CHUNK_SIZE) for half in (0, 1)])
        ir_value = get_builder().bitcast(get_builder().shuffle_vector(low.raw, high.raw, order), U64.get_ir_type(True))
        has_shadow = low.shadow is not None or high.shadow is not None
        result = U64.from_ir(
            ir_value, U64.from_halves(U32(low.undef_bits), U32(high.undef_bits)) if has_shadow else None
        )
        result.halves = low, high
        return result

    @property
    def low(self) -> U32:
        return self.halves[0] if self.halves else U32(self)

    @property
    def high(self) -> U32:
        return self.halves[1] if self.halves else U32(self >> 32)


class I64(Int, bits=64, signed=True): ...


UNSIGNED: dict[int, type[Int]] = {1: Bool, 8: U8, 16: U16, 32: U32, 64: U64}


def select[V: NativeValue](condition: Bool, if_true: V, otherwise: V | float) -> V:
    a, b = if_true.broadcast_to(condition).unify_operands(otherwise)
    selector = condition.broadcast_to(a)
    result = a.from_ir(get_builder().select(selector.raw, a.raw, b.raw))
    if selector.shadow is None and _merge_shadows(a, b) is None:
        return result
    shadow = select(selector.without_shadow, a.undef_bits, b.undef_bits)
    if selector.shadow is None:
        return result.with_shadow(shadow)
    difference = a.without_shadow.bitcast(a.get_uint_type()) ^ b.without_shadow.bitcast(a.get_uint_type())
    return result.with_shadow(select(Bool(selector.shadow), difference | a.undef_bits | b.undef_bits, shadow))


def select_first[V: NativeValue](*cases: tuple[Bool, V], otherwise: V) -> V:
    """Returns the value of the first of `cases` whose condition is true, or `otherwise`."""
    for condition, value in reversed(cases):
        otherwise = select(condition, value, otherwise)
    return otherwise


def taint_result(value_type: type[NativeValue], *sources: NativeValue) -> Int | None:
    """Returns the shadow of a result that depends on every bit of `sources`, which have one type."""
    shadow = _merge_shadows(*sources)
    return None if shadow is None else _extend_flag(value_type.get_uint_type(), shadow != 0)


def get_lane_indices() -> U32:
    """Returns the vector of 0 to `CHUNK_SIZE` - 1."""
    return U32.from_ir(_make_index_vector(list(range(CHUNK_SIZE))))


def _make_index_vector(values: list[int]) -> ir.Constant:
    return ir.Constant(ir.VectorType(U32.element, len(values)), values)


def _merge_shadows(*values: NativeValue) -> Int | None:
    union = None
    for value in values:
        if value.shadow is not None:
            union = value.shadow if union is None else union | value.shadow
    return union


def _extend_flag(value_type: type[Int], flag: Bool) -> Int:
    return value_type.from_ir(get_builder().sext(flag.raw, value_type.get_ir_type(flag.is_vector)))


def _isolate_low_bit(value: Int) -> Int:
    return value & -value
