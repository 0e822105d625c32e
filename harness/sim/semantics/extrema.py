"""The minima and maxima of gfx950 and gfx11 onwards: those that propagate a NaN, and those that chain two."""

from harness.sim.codegen.floats import F16, F32
from harness.sim.codegen.opcodes import ON_DEMAND_UNITS, F, N, vector
from harness.sim.codegen.values import I32, U32, select
from harness.sim.semantics import floating
from harness.sim.semantics.floating import FLOATS, is_below

ON_DEMAND_UNITS.add(__name__)


def _propagate_nan(a: F, b: F, selected_value: F) -> F:
    return select(a.is_nan | b.is_nan, select(a.is_nan, a, b).quiet_nan(), selected_value)


@vector("v_minimum_{t}", *FLOATS)
def v_minimum(a: F, b: F) -> F:
    return _propagate_nan(a, b, select(is_below(a, b), a, b))


@vector("v_maximum_{t}", *FLOATS)
def v_maximum(a: F, b: F) -> F:
    return _propagate_nan(a, b, select(is_below(a, b), b, a))


@vector("v_minimum3_{t}", F16, F32)
def v_minimum3(a: F, b: F, c: F) -> F:
    return v_minimum(v_minimum(a, b), c)


@vector("v_maximum3_{t}", F16, F32)
def v_maximum3(a: F, b: F, c: F) -> F:
    return v_maximum(v_maximum(a, b), c)


@vector("v_minimummaximum_{t}", F16, F32)
def v_minimummaximum(a: F, b: F, c: F) -> F:
    return v_maximum(v_minimum(a, b), c)


@vector("v_maximumminimum_{t}", F16, F32)
def v_maximumminimum(a: F, b: F, c: F) -> F:
    return v_minimum(v_maximum(a, b), c)


@vector("v_minmax_{t}", F16, F32, reads="src0 src1 src2 mode")
def v_minmax(a: F, b: F, c: F, mode: U32) -> F:
    return floating.v_max(floating.v_min(a, b, mode), c, mode)


@vector("v_maxmin_{t}", F16, F32, reads="src0 src1 src2 mode")
def v_maxmin(a: F, b: F, c: F, mode: U32) -> F:
    return floating.v_min(floating.v_max(a, b, mode), c, mode)


@vector("v_minmax_{t}", U32, I32)
def v_minmax_integer(a: N, b: N, c: N) -> N:
    return a.min(b).max(c)


@vector("v_maxmin_{t}", U32, I32)
def v_maxmin_integer(a: N, b: N, c: N) -> N:
    return a.max(b).min(c)
