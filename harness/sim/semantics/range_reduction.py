"""`v_trig_preop_f64`, which selects the bits of 2/pi for the range reduction of a large trigonometric argument."""

from functools import cache

import numpy as np

from harness.sim.codegen.floats import F64
from harness.sim.codegen.opcodes import ON_DEMAND_UNITS, vector
from harness.sim.codegen.storage import define_table, load_chunk
from harness.sim.codegen.values import I32, I64, U32, U64, Bool, select, taint_result
from harness.sim.semantics.floating import v_ldexp

ON_DEMAND_UNITS.add(__name__)
_PI_BITS = 1201
_WINDOW = F64.fraction_bits + 1
_GUARD_BITS = 64
_FIRST_SKIPPING_EXPONENT = 1077
"""Above this exponent, the leading bits of 2/pi add only multiples of the period."""
_FIRST_SCALED_EXPONENT, _SCALE_EXPONENT = 1968, 128
"""From this exponent, the result is scaled up so that it cannot underflow."""


@cache
def _compute_two_over_pi_table() -> bytes:
    """Returns, for each bit of 2/pi's fraction, the 53 bits that start there."""
    one = 1 << _PI_BITS + _GUARD_BITS

    def compute_arccotangent(n: int) -> int:
        return sum((-1) ** term * (one // n ** (2 * term + 1) // (2 * term + 1)) for term in range(_PI_BITS // 4))

    pi = 16 * compute_arccotangent(5) - 4 * compute_arccotangent(239)  # Machin's formula.
    fraction = (2 * one << _PI_BITS) // pi
    windows = [(fraction << start + _WINDOW >> _PI_BITS) % (1 << _WINDOW) for start in range(_PI_BITS + 1)]
    return np.array(windows, np.int64).tobytes()


@vector("v_trig_preop_f64")
def v_trig_preop_f64(a: F64, segment: U32) -> F64:
    shift = I32(segment & 31) * _WINDOW + (a.exponent - _FIRST_SKIPPING_EXPONENT).max(0)
    index = U64(shift.without_shadow.min(_PI_BITS))
    address = define_table("two_over_pi", _compute_two_over_pi_table()) + index * 8
    window = F64(load_chunk(I64, address, Bool(True).splat())).with_shadow(taint_result(F64, shift))
    return v_ldexp(window, select(a.exponent >= _FIRST_SCALED_EXPONENT, I32(_SCALE_EXPONENT), 0) - _WINDOW - shift)
