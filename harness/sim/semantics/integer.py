"""Vector integer arithmetic. `NAME.clamp` is the opcode NAME with its clamp bit set."""

from harness.sim.codegen.opcodes import N, define_alias, vector
from harness.sim.codegen.values import I16, I32, I64, U16, U32, U64, Bool, select
from harness.sim.semantics.arithmetic import add_with_carry, multiply_high, saturate_value, subtract_with_borrow


@vector("v_add_{t}", U16, I16, U32, I32)
def v_add(a: N, b: N) -> N:
    return a + b


@vector("v_sub_{t}", U16, I16, U32, I32)
def v_sub(a: N, b: N) -> N:
    return a - b


@vector("v_add_{t}.clamp", U16, I16, U32, I32)
def v_add_clamp(a: N, b: N) -> N:
    return a.call_intrinsic("sadd.sat" if a.signed else "uadd.sat", b)


@vector("v_sub_{t}.clamp", U16, I16, U32, I32)
def v_sub_clamp(a: N, b: N) -> N:
    return a.call_intrinsic("ssub.sat" if a.signed else "usub.sat", b)


@vector("v_addc_co_u32")
def v_addc_co_u32(a: U32, b: U32, carry: Bool) -> tuple[U32, Bool]:
    return add_with_carry(a, b, carry)


@vector("v_subb_co_u32")
def v_subb_co_u32(a: U32, b: U32, borrow: Bool) -> tuple[U32, Bool]:
    return subtract_with_borrow(a, b, borrow)


@vector("v_add_co_u32")
def v_add_co_u32(a: U32, b: U32) -> tuple[U32, Bool]:
    return add_with_carry(a, b, Bool(False))


@vector("v_sub_co_u32")
def v_sub_co_u32(a: U32, b: U32) -> tuple[U32, Bool]:
    return subtract_with_borrow(a, b, Bool(False))


@vector("v_addc_co_u32.clamp")
def v_addc_co_u32_clamp(a: U32, b: U32, carry: Bool) -> tuple[U32, Bool]:
    total, carry_out = add_with_carry(a, b, carry)
    return select(~carry_out, total, U32.max_value), carry_out


@vector("v_subb_co_u32.clamp")
def v_subb_co_u32_clamp(a: U32, b: U32, borrow: Bool) -> tuple[U32, Bool]:
    difference, borrow_out = subtract_with_borrow(a, b, borrow)
    return select(~borrow_out, difference, 0), borrow_out


define_alias("v_add_co_u32.clamp", "v_addc_co_u32.clamp", reads="src0 src1 zero")
define_alias("v_sub_co_u32.clamp", "v_subb_co_u32.clamp", reads="src0 src1 zero")
define_alias("v_subrev_co_u32.clamp", "v_subb_co_u32.clamp", reads="src1 src0 zero")
define_alias("v_subrev_co_u32", "v_sub_co_u32", reads="src1 src0")
for _suffix in ("", ".clamp"):
    define_alias("v_subrev_{t}" + _suffix, "v_sub_{t}" + _suffix, U16, U32, reads="src1 src0")
    define_alias("v_subbrev_co_u32" + _suffix, "v_subb_co_u32" + _suffix, reads="src1 src0 src2")


@vector("v_add3_u32")
def v_add3_u32(a: U32, b: U32, c: U32) -> U32:
    return a + b + c


@vector("v_xad_u32")
def v_xad_u32(a: U32, b: U32, c: U32) -> U32:
    return (a ^ b) + c


@vector("v_lshl_add_{t}", U32, U64)
def v_lshl_add(a: N, amount: U32, c: N) -> N:
    return (a << (amount & 7 if a.bits == 64 else amount)) + c


@vector("v_add_lshl_u32")
def v_add_lshl_u32(a: U32, b: U32, amount: U32) -> U32:
    return a + b << amount


@vector("v_mul_lo_{t}", U16, U32)
def v_mul_lo(a: N, b: N) -> N:
    return a * b


@vector("v_mul_hi_{t}", U32, I32)
def v_mul_hi(a: N, b: N) -> N:
    return multiply_high(a, b)


def _extend_24_bits(a: N) -> N:
    return a << 8 >> 8


@vector("v_mad_u32_u24", U32)
@vector("v_mad_i32_i24", I32)
def v_mad_u32_u24(a: N, b: N, c: N) -> N:
    return _extend_24_bits(a) * _extend_24_bits(b) + c


@vector("v_mad_u32_u24.clamp", U32)
@vector("v_mad_i32_i24.clamp", I32)
def v_mad_u32_u24_clamp(a: N, b: N, c: N) -> N:
    return v_mad_clamp(_extend_24_bits(a), _extend_24_bits(b), c)


for _suffix in ("", ".clamp"):
    define_alias("v_mul_u32_u24" + _suffix, "v_mad_u32_u24" + _suffix, reads="src0 src1 zero")
    define_alias("v_mul_i32_i24" + _suffix, "v_mad_i32_i24" + _suffix, reads="src0 src1 zero")


@vector("v_mul_hi_u32_u24", U32)
@vector("v_mul_hi_i32_i24", I32)
def v_mul_hi_u32_u24(a: N, b: N) -> N:
    return multiply_high(_extend_24_bits(a), _extend_24_bits(b))


@vector("v_mad_{t}", U16, I16)
def v_mad(a: N, b: N, c: N) -> N:
    return a * b + c


@vector("v_mad_{t}.clamp", U16, I16)
def v_mad_clamp(a: N, b: N, c: N) -> N:
    return saturate_value(type(c), I64(a) * I64(b) + I64(c))


for _suffix in ("", ".clamp"):
    define_alias("v_mad_legacy_{t}" + _suffix, "v_mad_{t}" + _suffix, U16, I16)


@vector("v_mad_u32_u16")
def v_mad_u32_u16(a: U16, b: U16, c: U32) -> U32:
    return U32(a) * U32(b) + c


@vector("v_mad_i32_i16")
def v_mad_i32_i16(a: I16, b: I16, c: I32) -> I32:
    return I32(a) * I32(b) + c


@vector("v_mad_u32_u16.clamp")
def v_mad_u32_u16_clamp(a: U16, b: U16, c: U32) -> U32:
    return v_add_clamp(U32(a) * U32(b), c)


@vector("v_mad_i32_i16.clamp")
def v_mad_i32_i16_clamp(a: I16, b: I16, c: I32) -> I32:
    return v_add_clamp(I32(a) * I32(b), c)


@vector("v_mad_u64_u32")
def v_mad_u64_u32(a: U32, b: U32, c: U64) -> tuple[U64, Bool]:
    total = U64(a) * U64(b) + c
    return total, total < c


@vector("v_mad_i64_i32")
def v_mad_i64_i32(a: I32, b: I32, c: I64) -> tuple[I64, Bool]:
    """The second result is bit 64 of the sum."""
    product = I64(a) * I64(b)
    total = product + c
    return total, (product & c | (product ^ c) & total) < 0


@vector("v_min_{t}", U16, I16, U32, I32)
def v_min(a: N, b: N) -> N:
    return a.min(b)


@vector("v_max_{t}", U16, I16, U32, I32)
def v_max(a: N, b: N) -> N:
    return a.max(b)


@vector("v_min3_{t}", U16, I16, U32, I32)
def v_min3(a: N, b: N, c: N) -> N:
    return a.min(b).min(c)


@vector("v_max3_{t}", U16, I16, U32, I32)
def v_max3(a: N, b: N, c: N) -> N:
    return a.max(b).max(c)


@vector("v_med3_{t}", U16, I16, U32, I32)
def v_med3(a: N, b: N, c: N) -> N:
    return a.min(b).max(a.max(b).min(c))
