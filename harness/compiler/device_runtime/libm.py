"""The math library under the names that clang and flang call. A float is computed as a double and rounded."""

from collections.abc import Callable, Iterator
from functools import partial
from math import inf

from harness.compiler.device_runtime import elementary
from harness.compiler.device_runtime.elementary import Pair, copysign, fma, frexp, is_infinite, ldexp
from harness.compiler.device_runtime.expression import Formula, define_function
from harness.compiler.device_runtime.math_names import BINARY, EXACT, UNARY

type _Body = Callable[..., Formula]
_DOUBLE = "double"


def _compute_in_double(body: _Body, float_type: str) -> _Body:
    def compute_and_round(*arguments: Formula) -> Formula:
        return body(*map(_to_double, arguments)).emit_cast("fptrunc", "float")

    return body if float_type == _DOUBLE else compute_and_round


def _to_double(x: Formula) -> Formula:
    return x.emit_cast("fpext", _DOUBLE) if x.type == "float" else x


def _forward_call(function: str, result_type: str | None = None) -> _Body:
    return lambda first, *operands: first.emit_call(function, *operands, result_type=result_type)


def _compute_modulo(x: Formula, y: Formula, *_source: Formula) -> Formula:
    remainder = x % y
    return (((remainder < 0) & (y > 0)) | ((remainder > 0) & (y < 0))).select(remainder + y, remainder)


def _compute_fdim(x: Formula, y: Formula) -> Formula:
    return ((x > y) | x.is_unordered_with(y)).select(x - y, 0)


def _compute_logb(x: Formula) -> Formula:
    return x.equals(0).select(-inf, (abs(x) < inf).select(frexp(x)[1] - 1, abs(x)))


def _compute_ilogb(x: Formula) -> Formula:
    """Returns INT_MIN for NaN and for zero."""
    return x.equals(x).select(_compute_logb(x), -inf).emit_call("llvm.fptosi.sat", result_type="i32")


def _modf(x: Formula, integral_part: Formula) -> Formula:
    wide_x = _to_double(x)
    integral_part.emit_store(x.emit_call("llvm.trunc"))
    fraction = copysign(is_infinite(wide_x).select(0, wide_x - wide_x.emit_call("llvm.trunc")), wide_x)
    return fraction if x.type == _DOUBLE else fraction.emit_cast("fptrunc", x.type)


def _frexp(x: Formula, exponent: Formula) -> Formula:
    parts = x.emit_call("llvm.frexp", result_type=f"{{ {x.type}, i32 }}")
    exponent.emit_store(parts.extract_field(1, "i32"))
    return parts.extract_field(0, x.type)


def _sincos(bits: int, x: Formula, cosine: Formula) -> Formula:
    cosine.emit_store(x.emit_call(f"__ocml_cos_f{bits}"))
    return x.emit_call(f"__ocml_sin_f{bits}")


def _cabs(float_type: str, bits: int, z: Formula) -> Formula:
    return z.extract_field(0, float_type).emit_call(f"__ocml_hypot_f{bits}", z.extract_field(1, float_type))


_CLASSIFIERS: dict[str, Callable[[Formula], Formula]] = {
    "isnan": lambda x: ~x.equals(x),
    "isinf": is_infinite,
    "isfinite": lambda x: abs(x) < inf,
    "signbit": lambda x: copysign(1, x) < 0,
}


def _is_in_class(name: str, x: Formula) -> Formula:
    return _CLASSIFIERS[name](_to_double(x)).emit_cast("zext", "i32")


def _normalize_infinity(z: Pair) -> Pair:
    """Replaces the parts of an infinite `z` by signed 1 or 0, as in C's Annex G. Otherwise replaces only NaNs, by 0."""
    is_inf = is_infinite(z[0]) | is_infinite(z[1])
    real, imaginary = (copysign(is_inf.select(is_infinite(x).select(1, 0), x.equals(x).select(x, 0)), x) for x in z)
    return real, imaginary


def _recover_from_nan(result: Pair, condition: Formula, recovery: Pair, factor: Formula | float) -> Pair:
    is_nan_result = condition & ~result[0].equals(result[0]) & ~result[1].equals(result[1])
    return is_nan_result.select(recovery[0] * factor, result[0]), is_nan_result.select(recovery[1] * factor, result[1])


def _multiply_parts(z: Pair, w: Pair) -> Pair:
    return z[0] * w[0] - z[1] * w[1], z[0] * w[1] + z[1] * w[0]


def _multiply_complex(a: Formula, b: Formula, c: Formula, d: Formula) -> Pair:
    has_infinity = is_infinite(a) | is_infinite(b) | is_infinite(c) | is_infinite(d)
    product = _multiply_parts((a, b), (c, d))
    limit = _multiply_parts(_normalize_infinity((a, b)), _normalize_infinity((c, d)))
    return _recover_from_nan(product, has_infinity, limit, inf)


def _divide_complex(a: Formula, b: Formula, c: Formula, d: Formula) -> Pair:
    _, exponent = frexp(abs(c).emit_call("llvm.maxnum", abs(d)))
    scaled_c, scaled_d = ldexp(c, -exponent), ldexp(d, -exponent)
    norm = fma(scaled_c, scaled_c, scaled_d * scaled_d)
    real, imaginary = _multiply_parts((a, b), (scaled_c, -scaled_d))
    result = ldexp(real / norm, -exponent), ldexp(imaginary / norm, -exponent)
    result = _recover_from_nan(result, c.equals(0) & d.equals(0), (a, b), copysign(inf, c))
    limit = _multiply_parts(_normalize_infinity((a, b)), _normalize_infinity((c, -d)))
    result = _recover_from_nan(result, (is_infinite(a) | is_infinite(b)) & (abs(c) < inf) & (abs(d) < inf), limit, inf)
    return _recover_from_nan(result, (is_infinite(c) | is_infinite(d)) & (abs(a) < inf) & (abs(b) < inf), limit, 0)


def _pack_complex_result(formula: Callable[..., Pair], *arguments: Formula) -> Formula:
    is_double = arguments[0].type == _DOUBLE
    aggregate = Formula(arguments[0].body, "{ double, double }" if is_double else "[2 x float]", "poison")
    for index, part in enumerate(formula(*map(_to_double, arguments))):
        narrow_part = part if is_double else part.emit_cast("fptrunc", "float")
        aggregate = aggregate.emit_instruction(aggregate.type, f"insertvalue {aggregate}, {narrow_part}, {index}")
    return aggregate


def _define_functions(float_type: str, bits: int, c_suffix: str, complex_letter: str) -> Iterator[str]:
    def define_ocml(name: str, types: list[str], body: _Body) -> str:
        return define_function(f"__ocml_{name}_f{bits}", types, body)

    def define_with_c_name(name: str, types: list[str], body: _Body, result_type: str = float_type) -> Iterator[str]:
        yield define_ocml(name, types, body)
        yield define_function(name + c_suffix, types, _forward_call(f"__ocml_{name}_f{bits}", result_type))

    compute_in_double = partial(_compute_in_double, float_type=float_type)
    for name in (*UNARY, *BINARY):
        body = (
            getattr(elementary, name)
            if float_type == _DOUBLE
            else compute_in_double(_forward_call(f"__ocml_{name}_f64"))
        )
        yield from define_with_c_name(name, [float_type] * (2 if name in BINARY else 1), body)
    for name, (intrinsic, arity) in EXACT.items():
        yield from define_with_c_name(name, [float_type] * arity, _forward_call(f"llvm.{intrinsic}"))
    for name in ("ldexp", "scalbn"):
        yield from define_with_c_name(name, [float_type, "i32"], _forward_call("llvm.ldexp"))
    yield from define_with_c_name("fdim", [float_type] * 2, compute_in_double(_compute_fdim))
    yield from define_with_c_name("logb", [float_type], compute_in_double(_compute_logb))
    yield from define_with_c_name("ilogb", [float_type], lambda x: _compute_ilogb(_to_double(x)), "i32")
    for name in _CLASSIFIERS:
        yield define_ocml(name, [float_type], partial(_is_in_class, name))
    for name, body in (("modf", _modf), ("frexp", _frexp), ("sincos", partial(_sincos, bits))):
        yield define_ocml(name, [float_type, "ptr addrspace(5)"], body)
    yield from define_with_c_name("fmod", [float_type] * 2, lambda x, y: x % y)
    yield define_ocml("rsqrt", [float_type], compute_in_double(lambda x: 1 / x.emit_call("llvm.sqrt")))
    pown = compute_in_double(lambda x, n: x.emit_call("__ocml_pow_f64", n.emit_cast("sitofp", _DOUBLE)))
    yield define_ocml("pown", [float_type, "i32"], pown)
    yield define_ocml("cabs", [f"{{ {float_type}, {float_type} }}"], partial(_cabs, float_type, bits))
    fortran_types = [float_type, float_type, "ptr", "i32"]
    yield define_function(f"_FortranAModReal{bits // 8}", fortran_types, lambda x, y, *_: x % y)
    yield define_function(f"_FortranAModuloReal{bits // 8}", fortran_types, compute_in_double(_compute_modulo))
    for name, body in (("mul", _multiply_complex), ("div", _divide_complex)):
        yield define_function(f"__{name}{complex_letter}c3", [float_type] * 4, partial(_pack_complex_result, body))


def generate_math_library() -> str:
    return "\n".join([*_define_functions(_DOUBLE, 64, "", "d"), *_define_functions("float", 32, "f", "s")])
