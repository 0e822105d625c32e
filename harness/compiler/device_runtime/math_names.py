"""The C names of the math library's functions, in a separate module so that importing them is cheap."""

UNARY = (
    *("exp", "exp2", "exp10", "expm1", "log", "log2", "log10", "log1p", "cbrt", "erf"),
    *("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh"),
)
BINARY = ("pow", "hypot", "atan2")
EXACT = {
    **{name: (name, 1) for name in ("sqrt", "fabs", "floor", "ceil", "trunc", "rint", "nearbyint", "round")},
    "fmin": ("minnum", 2),
    "fmax": ("maxnum", 2),
    "copysign": ("copysign", 2),
    "fma": ("fma", 3),
}
"""Maps a function to its LLVM intrinsic and its arity."""
C_NAMES = (*UNARY, *BINARY, *EXACT, "ldexp", "scalbn", "fmod", "fdim", "logb", "ilogb")
