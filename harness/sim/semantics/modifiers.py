"""The micro-ops that wrap an opcode to apply its modifiers and the MODE register. They are not instructions."""

from harness.sim.codegen.floats import F16, F32, F64
from harness.sim.codegen.opcodes import F, vector
from harness.sim.codegen.values import U32, U64, select, select_first
from harness.sim.semantics import mode_bits


@vector("sign_b32")
def adjust_sign(a: U32, clear: U32, toggle: U32) -> U32:
    return a & ~clear ^ toggle


@vector("sign_b64")
def adjust_wide_sign(a: U64, clear: U64, toggle: U64) -> U64:
    """The sign is in the upper half."""
    return U64.from_halves(a.low, adjust_sign(a.high, clear.high, toggle.high))


@vector("insert_b32")
def insert_bits(a: U32, shift: U32, mask: U32, background: U32) -> U32:
    return a << shift & mask | background & ~mask


@vector("clamp_{t}", F16, F32, F64)
def clamp_value(a: F, mode: U32) -> F:
    value_type = type(a)
    becomes_zero = (a <= 0) | (a.is_nan & mode.get_bit(mode_bits.DX10_CLAMP))
    return select_first((a > 1, value_type(1)), (becomes_zero, value_type(0)), otherwise=a)


def _get_denormal_mode(a: F, mode: U32) -> U32:
    """Bit 0 of the result allows denormal inputs, and bit 1 denormal results."""
    return mode.extract_bits(mode_bits.DENORMALS_32 if a.bits == 32 else mode_bits.DENORMALS_16_64, 2)


@vector("omod_{t}", F16, F32, F64)
def scale_output(a: F, factor: F, mode: U32) -> F:
    """The hardware ignores it in IEEE mode, and where results may be denormal."""
    is_ignored = mode.get_bit(mode_bits.IEEE) | _get_denormal_mode(a, mode).get_bit(1)
    return select(is_ignored, a, (a * factor).flush_denormal() + 0)


@vector("flush_{t}", F16, F32, F64)
def flush_value(a: F, is_result: U32, mode: U32) -> F:
    return select(_get_denormal_mode(a, mode).get_bit(is_result), a, a.flush_denormal())


@vector("move_pair")
def move_pair(low: U32, high: U32) -> U64:
    return U64.from_halves(low, high)
