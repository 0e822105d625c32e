"""Vector comparisons. `v_cmpx_*` is the same comparison, whose result also goes to EXEC."""

from harness.sim.codegen.opcodes import F, T, define_alias, vector
from harness.sim.codegen.values import I16, I32, I64, U16, U32, U64, Bool, NativeValue, select, select_first
from harness.sim.semantics.arithmetic import ORDERINGS, Predicate
from harness.sim.semantics.floating import FLOATS

_INTEGERS = (U16, I16, U32, I32, U64, I64)


def _define_comparison(name: str, value_types: tuple[type[NativeValue], ...], predicate: Predicate) -> None:
    @vector(f"v_cmp_{name}_{{t}}", *value_types)
    def v_cmp(a: T, b: T) -> Bool:
        return predicate(a, b)


def _negate_predicate(predicate: Predicate) -> Predicate:
    return lambda a, b: ~predicate(a, b)


for _name in ("lt", "le", "eq"):
    _define_comparison(_name, _INTEGERS + FLOATS, ORDERINGS[_name])
    _define_comparison("n" + _name, FLOATS, _negate_predicate(ORDERINGS[_name]))
for _name, _mirror in (("gt", "lt"), ("ge", "le")):
    define_alias(f"v_cmp_{_name}_{{t}}", f"v_cmp_{_mirror}_{{t}}", *_INTEGERS, *FLOATS, reads="src1 src0")
    define_alias(f"v_cmp_n{_name}_{{t}}", f"v_cmp_n{_mirror}_{{t}}", *FLOATS, reads="src1 src0")

_define_comparison("ne", _INTEGERS, lambda a, b: a != b)
_define_comparison("lg", FLOATS, lambda a, b: (a < b) | (a > b))
_define_comparison("nlg", FLOATS, lambda a, b: ~((a < b) | (a > b)))
_define_comparison("u", FLOATS, lambda a, b: a.is_nan | b.is_nan)
_define_comparison("o", FLOATS, lambda a, b: ~(a.is_nan | b.is_nan))
define_alias("v_cmp_f_{t}", "v_cmp_ne_u32", *_INTEGERS, *FLOATS, reads="zero zero")
define_alias("v_cmp_t_{t}", "v_cmp_eq_u32", *_INTEGERS, reads="zero zero")
define_alias("v_cmp_tru_{t}", "v_cmp_eq_u32", *FLOATS, reads="zero zero")


@vector("v_cmp_class_{t}", *FLOATS)
def v_cmp_class(a: F, classes: U32) -> Bool:
    """The bits are signalling NaN, quiet NaN, then -inf, -normal, -denormal, -0 and the same upwards to +inf."""
    cases = (a.is_infinite, U32(3)), (a == 0, U32(0)), (a.is_zero_or_denormal, U32(1))
    magnitude = select_first(*cases, otherwise=U32(2))
    class_index = select(a.is_negative, 5 - magnitude, magnitude + 6)
    return classes.get_bit(select(a.is_nan, U32(~a.is_signalling), class_index))
