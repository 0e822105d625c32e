"""Generates operations whose results IR specifies exactly, with operands that cannot produce poison."""

from collections.abc import Callable

from harness.fuzz.body import FunctionBody
from harness.fuzz.values import I1, I32, SCALARS, IrType, TypedValue, choose_constant, create_splat

Operation = Callable[[FunctionBody, IrType], TypedValue]

_FALSE = TypedValue(I1, "false")
_INTEGER_PREDICATES = ("eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge")
_FLOAT_PREDICATES = ("ord", "uno", *(order + test for order in "ou" for test in ("eq", "ne", "lt", "le", "gt", "ge")))


def emit_arithmetic(body: FunctionBody) -> None:
    type_ = body.choose_type()
    weights = _FLOAT_WEIGHTS if type_.is_float else _INTEGER_WEIGHTS
    weights = weights | _COMMON_WEIGHTS | (_VECTOR_WEIGHTS if type_.lanes > 1 else {})
    (operation,) = body.random.choices(list(weights), list(weights.values()))
    body.add_result(operation(body, type_))


def emit_condition(body: FunctionBody, type_: IrType | None = None) -> TypedValue:
    """Return an `i1` value with as many lanes as `type_`, by default a scalar."""
    random, type_ = body.random, type_ or body.choose_type().element
    value = body.choose_variable(type_)
    if type_.is_float and random.random() < 0.15:
        classes = create_splat(I32, (random.getrandbits(8) << 2) | random.choice((0, 3)))  # Both NaN classes, or none.
        return body.emit_intrinsic(f"is.fpclass.{type_.suffix}", value, classes, result_type=type_.boolean)
    if not type_.is_float and random.random() < 0.3:
        bit = body.emit_binary("and", value, 1 << random.randrange(type_.bits - 1))
        return body.emit_compare(random.choice(("eq", "ne")), bit, create_splat(type_, 0))
    predicate = random.choice(_FLOAT_PREDICATES if type_.is_float else _INTEGER_PREDICATES)
    result = body.emit_compare(predicate, value, _choose_other_operand(body, value))
    if type_.lanes == 1 and random.random() < 0.15:
        return body.emit_binary(random.choice(("and", "or", "xor")), result, emit_condition(body))
    return result


def _choose_other_operand(body: FunctionBody, value: TypedValue) -> TypedValue:
    """Return an operand other than `value`, since an operation such as `x - x` would be folded."""
    other_operand = body.choose_operand(value.type)
    other_operand = body.choose_variable(value.type) if other_operand == value else other_operand
    return choose_constant(body.random, value.type) if other_operand == value else other_operand


def _choose_operands(body: FunctionBody, type_: IrType, count: int) -> list[TypedValue]:
    values = [body.choose_variable(type_)]
    while len(values) < count:
        values.append(_choose_other_operand(body, values[-1]))
    body.random.shuffle(values)
    return [_add_modifiers(body, value) for value in values] if type_.is_float else values


def _add_modifiers(body: FunctionBody, value: TypedValue) -> TypedValue:
    """Randomly apply `fabs` and `fneg` to `value`. The backend selects them as input modifiers."""
    if body.random.random() < 0.1:
        value = body.emit_intrinsic("fabs", value)
    return body.emit_value(value.type, f"fneg {value}") if body.random.random() < 0.1 else value


def _define_binary(*names: str) -> Operation:
    return lambda body, type_: body.emit_binary(body.random.choice(names), *_choose_operands(body, type_, 2))


def _define_intrinsic(count: int, *names: str) -> Operation:
    return lambda body, type_: body.emit_intrinsic(body.random.choice(names), *_choose_operands(body, type_, count))


def _emit_shift(body: FunctionBody, type_: IrType) -> TypedValue:
    random = body.random
    if random.random() < 0.5:
        amount = create_splat(type_, random.randrange(type_.bits))
    else:
        amount = body.emit_binary("and", body.choose_variable(type_), type_.bits - 1)
    return body.emit_binary(random.choice(("shl", "lshr", "ashr")), body.choose_variable(type_), amount)


def _emit_bit_field(body: FunctionBody, type_: IrType) -> TypedValue:
    random = body.random
    width = random.choice([size for size in (8, 16, 24, random.randrange(1, type_.bits)) if size < type_.bits])

    def extract_field() -> TypedValue:
        shifted_value = body.emit_binary("shl", body.choose_variable(type_), random.choice((type_.bits - width, 0, 3)))
        return body.emit_binary(shift, shifted_value, type_.bits - width)

    shift = random.choice(("lshr", "ashr"))
    return body.emit_binary(random.choice(("mul", "mul", "add", "or")), extract_field(), extract_field())


def _emit_bit_insert(body: FunctionBody, type_: IrType) -> TypedValue:
    mask, ones, zeros = _choose_operands(body, type_, 3)
    selected_value = body.emit_binary("and", mask, ones)
    return body.emit_binary("or", selected_value, body.emit_binary("and", body.emit_binary("xor", mask, -1), zeros))


def _emit_chained_pair(body: FunctionBody, type_: IrType) -> TypedValue:
    """Emit two dependent operations, which the backend can often select as one instruction."""
    first_operand, second_operand, third_operand = _choose_operands(body, type_, 3)
    inner_value = body.emit_binary(
        body.random.choice(("mul", "add", "xor", "and", "or")), first_operand, second_operand
    )
    return body.emit_binary(body.random.choice(("add", "add", "or", "xor")), inner_value, third_operand)


def _emit_multiply_high(body: FunctionBody, type_: IrType) -> TypedValue:
    wide_type, extend = IrType(2 * type_.bits, lanes=type_.lanes), body.random.choice(("sext", "zext"))
    factors = [body.emit_cast(extend, value, wide_type) for value in _choose_operands(body, type_, 2)]
    product = body.emit_binary("mul", *factors)
    # NumPy has no 128-bit integers, and a scalar constant has the same text in any width.
    amount = create_splat(IrType(64) if type_.lanes == 1 else wide_type, type_.bits).name
    return body.emit_cast("trunc", body.emit_binary("lshr", product, TypedValue(wide_type, amount)), type_)


def _emit_division(body: FunctionBody, type_: IrType) -> TypedValue:
    operation = body.random.choice(("udiv", "urem", "sdiv", "srem"))
    dividend = body.choose_variable(type_)
    divisor = _choose_other_operand(body, dividend)
    is_0_or_minus_1 = body.emit_compare("ult", body.emit_binary("add", divisor, 1), create_splat(type_, 2))
    return body.emit_binary(operation, dividend, body.emit_select(is_0_or_minus_1, create_splat(type_, 7), divisor))


def _emit_count_or_abs(body: FunctionBody, type_: IrType) -> TypedValue:
    return body.emit_intrinsic(body.random.choice(("ctlz", "cttz", "abs")), body.choose_variable(type_), _FALSE)


def _emit_bit_manipulation(body: FunctionBody, type_: IrType) -> TypedValue:
    names = ("ctpop", "bitreverse", "bswap") if type_.bits > 8 else ("ctpop", "bitreverse")
    return body.emit_intrinsic(body.random.choice(names), body.choose_variable(type_))


def _emit_with_overflow(body: FunctionBody, type_: IrType) -> TypedValue:
    name = body.random.choice("su") + body.random.choice(("add", "sub", "mul"))
    pair_type = f"{{ {type_}, {type_.boolean} }}"
    pair = body.call_intrinsic(pair_type, f"{name}.with.overflow.{type_.suffix}", *_choose_operands(body, type_, 2))
    result = body.emit_value(type_, f"extractvalue {pair_type} {pair}, 0")
    has_overflowed = body.emit_value(type_.boolean, f"extractvalue {pair_type} {pair}, 1")
    return body.emit_binary("add", result, body.emit_cast(body.random.choice(("sext", "zext")), has_overflowed, type_))


def _emit_min_max(body: FunctionBody, type_: IrType) -> TypedValue:
    random = body.random
    sign = random.choice("su")
    names = ("minnum", "maxnum") if type_.is_float else (f"{sign}min", f"{sign}max")
    result = body.emit_intrinsic(random.choice(names), *_choose_operands(body, type_, 2))
    if random.random() < 0.4:
        result = body.emit_intrinsic(random.choice(names), result, body.choose_operand(type_))
    # Of two zeros, either may be the result. Adding +0 makes both +0.
    return body.emit_binary("fadd", result, 0) if type_.is_float else result


def _emit_clamp(body: FunctionBody, type_: IrType) -> TypedValue:
    lower_clamp = body.emit_intrinsic("maxnum", _define_binary("fadd", "fmul")(body, type_), create_splat(type_, 0))
    return body.emit_binary("fadd", body.emit_intrinsic("minnum", lower_clamp, create_splat(type_, 1)), 0)


def _emit_copysign(body: FunctionBody, type_: IrType) -> TypedValue:
    magnitude, sign = _choose_operands(body, type_, 2)
    return body.emit_intrinsic("copysign", magnitude, body.replace_nan(sign, sign, 1))


def _emit_ldexp(body: FunctionBody, type_: IrType) -> TypedValue:
    exponent_type = IrType(32, lanes=type_.lanes)
    exponent = body.emit_binary("ashr", body.choose_variable(exponent_type), body.random.choice((0, 22, 27)))
    name = f"ldexp.{type_.suffix}.{exponent_type.suffix}"
    return body.emit_intrinsic(name, body.choose_variable(type_), exponent, result_type=type_)


def _emit_select(body: FunctionBody, type_: IrType) -> TypedValue:
    condition = emit_condition(body, type_ if body.random.random() < 0.5 else None)
    return body.emit_select(condition, *_choose_operands(body, type_, 2))


def _emit_conversion(body: FunctionBody, type_: IrType) -> TypedValue:
    other_operands = [other_operand for other_operand in (*SCALARS, *body.context.types) if other_operand != type_]
    return body.convert_value(body.choose_variable(type_), body.random.choice(other_operands))


def _emit_shuffle(body: FunctionBody, type_: IrType) -> TypedValue:
    first_operand, second_operand = _choose_operands(body, type_, 2)
    mask = ", ".join(f"i32 {body.random.randrange(2 * type_.lanes)}" for _ in range(type_.lanes))
    return body.emit_value(type_, f"shufflevector {first_operand}, {second_operand}, <{type_.lanes} x i32> <{mask}>")


def _emit_insertelement(body: FunctionBody, type_: IrType) -> TypedValue:
    vector, element = body.choose_variable(type_), body.choose_operand(type_.element)
    return body.emit_value(type_, f"insertelement {vector}, {element}, {body.choose_index(type_.lanes)}")


def _emit_extractelement(body: FunctionBody, type_: IrType) -> TypedValue:
    vector = body.choose_variable(type_)
    return body.emit_value(type_.element, f"extractelement {vector}, {body.choose_index(type_.lanes)}")


# Operations that expand to long sequences are rarer, since compiling is most of the cost.
_INTEGER_WEIGHTS: dict[Operation, float] = {
    _define_binary("add", "sub", "mul", "and", "or", "xor"): 6,
    _define_intrinsic(2, "uadd.sat", "sadd.sat", "usub.sat", "ssub.sat"): 2,
    _define_intrinsic(3, "fshl", "fshr"): 1.5,
    _emit_shift: 3,
    _emit_bit_field: 1,
    _emit_bit_insert: 0.5,
    _emit_chained_pair: 1.5,
    _emit_multiply_high: 0.7,
    _emit_division: 1,
    _emit_count_or_abs: 1.5,
    _emit_bit_manipulation: 1.5,
    _emit_with_overflow: 1.5,
    _emit_min_max: 2,
}
_FLOAT_WEIGHTS: dict[Operation, float] = {
    _define_binary("fadd", "fsub", "fmul"): 8,
    _define_binary("fdiv"): 1.5,
    _define_intrinsic(3, "fma"): 3,
    _define_intrinsic(1, "sqrt"): 1,
    _define_intrinsic(1, "floor", "ceil", "trunc", "rint", "roundeven", "round"): 3,
    _define_intrinsic(2, "minimum", "maximum"): 1,
    _emit_min_max: 2,
    _emit_clamp: 0.7,
    _emit_copysign: 1,
    _emit_ldexp: 1,
}
_COMMON_WEIGHTS: dict[Operation, float] = {_emit_select: 2, _emit_conversion: 3}
_VECTOR_WEIGHTS: dict[Operation, float] = {_emit_shuffle: 3, _emit_insertelement: 1, _emit_extractelement: 1}
