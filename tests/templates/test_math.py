"""The device math library against NumPy."""

import math
from functools import cache

import numpy as np
import pytest

from harness.compiler.device_runtime.math_names import BINARY, UNARY
from harness.core.results import Outcome
from tests.support.kernels import run_ir

MAX_ULP = {"double": 4, "float": 1}
COUNT = 4096
SPECIAL = [0.0, -0.0, 1, -1, 2, -2, 0.5, -0.5, 3, -3, np.inf, -np.inf, np.nan, 5e-324, 1e-40, np.pi, np.pi / 2, 710]
BINARY_NAMES = (*BINARY, "fmod", "fmin", "copysign")
NAMES = (*UNARY, "sqrt", "floor", "rint", *BINARY_NAMES)
REFERENCES = {"erf": np.vectorize(lambda x: math.erf(float(x))), "exp10": lambda x: 10**x, "pow": np.power}
TYPES = {"double": (np.float64, ""), "float": (np.float32, "f")}


def generate_kernel(float_type, calls):
    """Each call is a result type, a function and its number of arguments, and fills a row of the output."""
    lines = [
        "define amdgpu_kernel void @k(ptr %out, ptr %in) {\n%lane = call i32 @llvm.amdgcn.workitem.id.x()",
        "%group = call i32 @llvm.amdgcn.workgroup.id.x()\n%first = mul i32 %group, 64\n%i = add i32 %first, %lane",
    ]
    for n in range(max(count for _, _, count in calls)):
        lines.append(f"%in{n} = getelementptr [{COUNT} x {float_type}], ptr %in, i32 {n}, i32 %i")
        lines.append(f"%x{n} = load {float_type}, ptr %in{n}")
    for row, (result, name, count) in enumerate(calls):
        lines.append(f"%r{row} = call {result} @{name}({', '.join(f'{float_type} %x{n}' for n in range(count))})")
        lines.append(f"%out{row} = getelementptr [{COUNT} x {result}], ptr %out, i32 {row}, i32 %i")
        lines.append(f"store {result} %r{row}, ptr %out{row}")
    lines.append("ret void\n}")
    lines += [f"declare {result} @{name}({', '.join([float_type] * count)})" for result, name, count in calls]
    return "\n".join(lines)


@cache
def compute_results(float_type):
    dtype, suffix = TYPES[float_type]
    random = np.random.default_rng(0)
    decades = [(-1, 1), (-1, 1), (-12, 12), (0, 3)]
    scales = 10.0 ** np.hstack([random.uniform(low, high, (2, COUNT // 4)) for low, high in decades])
    inputs = (scales * random.choice([-1, 1, 1], scales.shape)).astype(dtype)
    inputs[:, : len(SPECIAL) ** 2] = np.reshape(np.meshgrid(SPECIAL, SPECIAL), (2, -1))
    ir = generate_kernel(float_type, [(float_type, name + suffix, 1 + (name in BINARY_NAMES)) for name in NAMES])
    execution = run_ir(ir, np.zeros((len(NAMES), COUNT), dtype), inputs, groups=COUNT // 64, opt=1)
    assert execution.fault is None
    return inputs, dict(zip(NAMES, execution.args[0], strict=True))


def compute_ulp_errors(float_type, name):
    inputs, results = compute_results(float_type)
    actual, reference = results[name], REFERENCES.get(name) or getattr(np, name)
    with np.errstate(all="ignore"):
        exact = reference(*inputs[: 1 + (name in BINARY_NAMES)].astype(np.longdouble))
        rounded = exact.astype(actual.dtype)
        is_finite_nonzero = np.isfinite(rounded) & (exact != 0)
        np.testing.assert_array_equal(actual[~is_finite_nonzero], rounded[~is_finite_nonzero])
        if name != "fmin":  # fmin may return a zero of either sign.
            np.testing.assert_array_equal(np.signbit(actual[exact == 0]), np.signbit(exact[exact == 0]))
        return (abs(actual - exact) / np.spacing(abs(rounded)))[is_finite_nonzero]


@pytest.mark.parametrize("float_type", TYPES)
@pytest.mark.parametrize("name", NAMES)
def test_function_is_within_ulp_bound_and_exact_on_special_values(float_type, name):
    assert compute_ulp_errors(float_type, name).max() <= MAX_ULP[float_type]


def generate_pair_wrapper(name, float_type, second):
    """Returns IR that wraps the OCML function `name`, whose result of type `second` is stored through a pointer."""
    return f"""
    define {{ {float_type}, {second} }} @both({float_type} %x) {{
      %slot = alloca {second}, addrspace(5)
      %first = call {float_type} @{name}({float_type} %x, ptr addrspace(5) %slot)
      %second = load {second}, ptr addrspace(5) %slot
      %half = insertvalue {{ {float_type}, {second} }} poison, {float_type} %first, 0
      %pair = insertvalue {{ {float_type}, {second} }} %half, {second} %second, 1
      ret {{ {float_type}, {second} }} %pair
    }}
    declare {float_type} @{name}({float_type}, ptr addrspace(5))"""


def generate_special_inputs(float_type):
    return np.resize(np.reshape(np.meshgrid(SPECIAL, SPECIAL), (2, -1)).T, (COUNT, 2)).T.astype(
        TYPES[float_type][0], "C"
    )


@pytest.mark.parametrize("float_type", TYPES)
def test_classification_and_exponent_functions_match_numpy(float_type):
    x, y = inputs = generate_special_inputs(float_type)
    with np.errstate(all="ignore"):
        logb = np.floor(np.log2(abs(x.astype(np.longdouble))))
        floats = {("logb", 1): logb, ("fdim", 2): np.where(x <= y, 0, x - y)}
    integers = {(name, 1): getattr(np, name)(x) for name in ("isnan", "isinf", "isfinite", "signbit")}
    integers["ilogb", 1] = np.nan_to_num(logb, nan=-(2**31), neginf=-(2**31), posinf=2**31 - 1)
    for result, dtype, expected in ((float_type, x.dtype, floats), ("i32", np.int32, integers)):
        ir = generate_kernel(
            float_type, [(result, f"__ocml_{name}_f{8 * x.itemsize}", count) for name, count in expected]
        )
        execution = run_ir(ir, np.zeros((len(expected), COUNT), dtype), inputs, groups=COUNT // 64)
        np.testing.assert_array_equal(execution.args[0], np.array(list(expected.values()), dtype))


@pytest.mark.parametrize("float_type", TYPES)
@pytest.mark.parametrize(
    ("name", "reference"), [("modf", np.modf), ("frexp", np.frexp), ("sincos", lambda x: (np.sin(x), np.cos(x)))]
)
def test_functions_with_an_output_pointer_match_numpy(float_type, name, reference):
    x = generate_special_inputs(float_type)[0]
    with np.errstate(all="ignore"):
        expected = reference(x)
    second = "i32" if name == "frexp" else float_type
    ir = generate_kernel(float_type, [(f"{{ {float_type}, {second} }}", "both", 1)]).rpartition("declare")[0]
    ir += generate_pair_wrapper(f"__ocml_{name}_f{8 * x.itemsize}", float_type, second)
    layout = np.dtype([("first", x.dtype), ("second", expected[1].dtype)], align=True)
    execution = run_ir(ir, np.zeros(COUNT * layout.itemsize, np.uint8), x, groups=COUNT // 64)
    for field, values in zip(layout.names, expected, strict=True):
        np.testing.assert_allclose(execution.args[0].view(layout)[field], values, rtol=4 * np.finfo(x.dtype).eps)


def test_an_angle_too_large_to_reduce_is_unsupported():
    ir = generate_kernel("double", [("double", "__ocml_sin_f64", 1)])
    fault = run_ir(ir, np.zeros(COUNT), np.full(COUNT, 1e22)).fault
    assert (fault.outcome, fault.function) == (Outcome.UNSUPPORTED, "__rt_unsupported_huge_angle")


@pytest.mark.parametrize(
    ("float_type", "letter", "pair"), [("double", "d", "{ double, double }"), ("float", "s", "[2 x float]")]
)
def test_complex_multiply_and_divide_match_numpy_and_recover_infinities(float_type, letter, pair):
    dtype = TYPES[float_type][0]
    parts = np.random.default_rng(1).normal(size=(4, COUNT)).astype(dtype)
    parts[:, :3] = np.transpose([[np.inf, np.nan, 1, 1], [1, 1, 0, 0], [1, 1, np.inf, np.nan]])
    ir = generate_kernel(float_type, [(pair, f"__mul{letter}c3", 4), (pair, f"__div{letter}c3", 4)])
    execution = run_ir(ir, np.zeros((2, COUNT), np.result_type(dtype, 1j)), parts, groups=COUNT // 64)
    (product, quotient), (a, b, c, d) = execution.args[0], parts[:, 3:]
    np.testing.assert_allclose(product[3:], (a + 1j * b) * (c + 1j * d), rtol=4 * np.finfo(dtype).eps)
    np.testing.assert_allclose(quotient[3:], (a + 1j * b) / (c + 1j * d), rtol=4 * np.finfo(dtype).eps)
    assert (abs(product[:3]).tolist(), abs(quotient[:3]).tolist()) == ([np.inf, 0, np.inf], [np.inf, np.inf, 0])
