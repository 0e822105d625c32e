"""IEEE values. Arithmetic is the host's, so it preserves denormals and uses the host's rounding mode."""

from typing import Any, ClassVar, Self

from llvmlite import ir

from harness.sim.codegen.context import get_builder
from harness.sim.codegen.values import I32, Bool, Int, NativeValue, select, taint_result


class Float(NativeValue):
    fraction_bits: ClassVar[int]
    bias: ClassVar[int]
    sign_bit: ClassVar[int]
    quiet_bit: ClassVar[int]
    smallest_normal: ClassVar[float]

    def __init_subclass__(cls, extract_element: ir.Type, bits: int, fraction_bits: int) -> None:
        cls.element, cls.bits, cls.fraction_bits = extract_element, bits, fraction_bits
        cls.bias = (1 << bits - fraction_bits - 2) - 1
        cls.sign_bit, cls.quiet_bit = 1 << bits - 1, 1 << fraction_bits - 1
        cls.smallest_normal = 2.0 ** (1 - cls.bias)

    def __init__(self, source: NativeValue | float) -> None:
        super().__init__(source if isinstance(source, NativeValue) else float(source))

    def _emit_conversion(self, source: NativeValue) -> tuple[Any, Int | None]:
        if isinstance(source, Int) and not source.signed:
            # Some hosts implement uitofp with a subtraction, which converts 0 to -0 when rounding down.
            ir_type = self.get_ir_type(source.is_vector)
            is_nonnegative = get_builder().icmp_signed(">=", source.raw, source.raw.type(None))
            signed_result, unsigned_result = (
                get_builder().sitofp(source.raw, ir_type),
                get_builder().uitofp(source.raw, ir_type),
            )
            ir_value = get_builder().select(is_nonnegative, signed_result, unsigned_result)
            return ir_value, taint_result(type(self), source)
        if isinstance(source, Int):
            convert = get_builder().sitofp
        else:
            convert = get_builder().fptrunc if self.bits < source.bits else get_builder().fpext
        return convert(source.raw, self.get_ir_type(source.is_vector)), taint_result(type(self), source)

    def _emit_binary(self, operation: str, other: Self | float) -> Self:
        a, b = self.unify_operands(other)
        return self.from_ir(getattr(get_builder(), operation)(a.raw, b.raw), taint_result(type(self), a, b))

    def __add__(self, other: Self | float) -> Self:
        return self._emit_binary("fadd", other)

    def __sub__(self, other: Self | float) -> Self:
        return self._emit_binary("fsub", other)

    def __mul__(self, other: Self | float) -> Self:
        return self._emit_binary("fmul", other)

    def __truediv__(self, other: Self | float) -> Self:
        return self._emit_binary("fdiv", other)

    def __rtruediv__(self, other: float) -> Self:
        return type(self)(other) / self

    def __neg__(self) -> Self:
        return (self.bit_pattern ^ self.sign_bit).bitcast(type(self))

    def __abs__(self) -> Self:
        return (self.bit_pattern & ~self.sign_bit).bitcast(type(self))

    def _emit_compare(self, operator: str, other: Self | float) -> Bool:
        a, b = self.unify_operands(other)
        return Bool.from_ir(get_builder().fcmp_ordered(operator, a.raw, b.raw), taint_result(Bool, a, b))

    @property
    def bit_pattern(self) -> Int:
        return self.bitcast(self.get_uint_type())

    @property
    def exponent(self) -> I32:
        """The biased exponent field."""
        return I32(self.bit_pattern >> self.fraction_bits) & 2 * self.bias + 1

    @property
    def is_negative(self) -> Bool:
        return self.bit_pattern.get_bit(self.bits - 1)

    @property
    def is_nan(self) -> Bool:
        return self != self

    @property
    def is_signalling(self) -> Bool:
        return self.is_nan & (self.bit_pattern & self.quiet_bit == 0)

    @property
    def is_infinite(self) -> Bool:
        return abs(self) == float("inf")

    @property
    def is_finite(self) -> Bool:
        return abs(self) < float("inf")

    @property
    def is_zero_or_denormal(self) -> Bool:
        """Zero or denormal."""
        return abs(self) < self.smallest_normal

    def quiet_nan(self) -> Self:
        return (self.bit_pattern | self.quiet_bit).bitcast(type(self))

    def flush_denormal(self) -> Self:
        return select(self.is_zero_or_denormal, self.bit_pattern & self.sign_bit, self.bit_pattern).bitcast(type(self))

    def apply_sign(self, negative: Bool) -> Self:
        return select(negative, self.bit_pattern | self.sign_bit, self.bit_pattern & ~self.sign_bit).bitcast(type(self))

    @classmethod
    def make_power_of_two(cls, exponent: I32) -> Self:
        """`exponent` must be in the normal range."""
        return (cls.get_uint_type()(exponent + cls.bias) << cls.fraction_bits).bitcast(cls)


class F16(Float, extract_element=ir.HalfType(), bits=16, fraction_bits=10): ...


class F32(Float, extract_element=ir.FloatType(), bits=32, fraction_bits=23): ...


class F64(Float, extract_element=ir.DoubleType(), bits=64, fraction_bits=52): ...


class BF16(Int, bits=16):
    """The upper half of an f32. It has no arithmetic, so it is represented as an integer."""
