"""The scalar ALU."""

from collections.abc import Callable
from typing import Any

from harness.sim.codegen.opcodes import N, define_alias, scalar
from harness.sim.codegen.values import I8, I16, I32, I64, U16, U32, U64, Bool, select
from harness.sim.semantics import arithmetic
from harness.sim.semantics.arithmetic import ORDERINGS, find_lowest_set_bit, join_halves, make_bit_mask, multiply_high


def append_scc(result: N) -> tuple[N, Bool]:
    return result, result != 0


@scalar("s_mov_b{n}", U32, U64)
def s_mov(a: N) -> N:
    return a


@scalar("s_cselect_b{n}", U32, U64, reads="src0 src1 scc")
def s_cselect(a: N, b: N, scc: Bool) -> N:
    return select(scc, a, b)


define_alias("s_movk_i32", "s_mov_b32", reads="simm16")
define_alias("s_cmov_b{n}", "s_cselect_b{n}", U32, U64, reads="src0 dst scc")
define_alias("s_cmovk_i32", "s_cselect_b32", reads="simm16 dst scc")


@scalar("s_addc_u32", reads="src0 src1 scc")
def s_addc_u32(a: U32, b: U32, scc: Bool) -> tuple[U32, Bool]:
    return arithmetic.add_with_carry(a, b, scc)


@scalar("s_subb_u32", reads="src0 src1 scc")
def s_subb_u32(a: U32, b: U32, scc: Bool) -> tuple[U32, Bool]:
    return arithmetic.subtract_with_borrow(a, b, scc)


define_alias("s_add_u32", "s_addc_u32", reads="src0 src1 zero")
define_alias("s_sub_u32", "s_subb_u32", reads="src0 src1 zero")


@scalar("s_add_i32")
def s_add_i32(a: I32, b: I32) -> tuple[I32, Bool]:
    total = a + b
    return total, (total ^ a) & (total ^ b) < 0


@scalar("s_sub_i32")
def s_sub_i32(a: I32, b: I32) -> tuple[I32, Bool]:
    difference = a - b
    return difference, (a ^ b) & (difference ^ a) < 0


def _define_shift_add(amount: int) -> None:
    @scalar(f"s_lshl{amount}_add_u32")
    def s_lshl_add(a: U32, b: U32) -> tuple[U32, Bool]:
        total = (U64(a) << amount) + U64(b)
        return total.low, total.high != 0


for _amount in range(1, 5):
    _define_shift_add(_amount)


@scalar("s_add_u64")
def s_add_u64(a: U64, b: U64) -> U64:
    return a + b


@scalar("s_sub_u64")
def s_sub_u64(a: U64, b: U64) -> U64:
    return a - b


@scalar("s_mul_{t}", I32, U64)
def s_mul(a: N, b: N) -> N:
    return a * b


@scalar("s_mul_hi_{t}", U32, I32)
def s_mul_hi(a: N, b: N) -> N:
    return multiply_high(a, b)


define_alias("s_addk_i32", "s_add_i32", reads="dst simm16")
define_alias("s_mulk_i32", "s_mul_i32", reads="dst simm16")


@scalar("s_min_{t}", U32, I32)
def s_min(a: N, b: N) -> tuple[N, Bool]:
    return a.min(b), a < b


@scalar("s_max_{t}", U32, I32)
def s_max(a: N, b: N) -> tuple[N, Bool]:
    return a.max(b), a > b


@scalar("s_absdiff_i32")
def s_absdiff_i32(a: I32, b: I32) -> tuple[I32, Bool]:
    return append_scc((a - b).max(b - a))


define_alias("s_abs_i32", "s_absdiff_i32", reads="src0 zero")

_LOGIC: dict[str, Callable[[Any, Any], Any]] = {
    "and": lambda a, b: a & b,
    "or": lambda a, b: a | b,
    "xor": lambda a, b: a ^ b,
    "andn1": lambda a, b: ~a & b,
    "andn2": lambda a, b: a & ~b,
    "orn1": lambda a, b: ~a | b,
    "orn2": lambda a, b: a | ~b,
    "nand": lambda a, b: ~(a & b),
    "nor": lambda a, b: ~(a | b),
    "xnor": lambda a, b: ~(a ^ b),
}


def _define_logic(name: str, combine: Callable[[N, N], N]) -> None:
    @scalar(f"s_{name}_b{{n}}", U32, U64)
    def s_logic(a: N, b: N) -> tuple[N, Bool]:
        return append_scc(combine(a, b))

    @scalar(f"s_{name}_saveexec_b{{n}}", U32, U64, reads="src0 exec", writes="dst exec scc")
    def s_saveexec(a: N, mask: N) -> tuple[N, N, Bool]:
        return mask, *append_scc(combine(a, mask))

    if name.startswith("andn"):

        @scalar(f"s_{name}_wrexec_b{{n}}", U32, U64, reads="src0 exec", writes="dst exec scc")
        def s_wrexec(a: N, mask: N) -> tuple[N, N, Bool]:
            return combine(a, mask), *append_scc(combine(a, mask))


for _name, _combine in _LOGIC.items():
    _define_logic(_name, _combine)

define_alias("s_not_b{n}", "s_nor_b{n}", U32, U64, reads="src0 zero")


@scalar("s_lshl_b{n}", U32, U64)
def s_lshl(a: N, amount: U32) -> tuple[N, Bool]:
    return append_scc(a << amount)


@scalar("s_lshr_b{n}", U32, U64)
@scalar("s_ashr_{t}", I32, I64)
def s_lshr(a: N, amount: U32) -> tuple[N, Bool]:
    return append_scc(a >> amount)


@scalar("s_bfm_b{n}", U32, U64)
def s_bfm(width: N, start: U32) -> N:
    return make_bit_mask(type(width), U32(width), start)


@scalar("s_bfe_{t}", U32, I32, U64, I64)
def s_bfe(a: N, field: U32) -> tuple[N, Bool]:
    return append_scc(arithmetic.extract_bit_field(a, field, field.extract_bits(16, 7)))


@scalar("s_brev_b{n}", U32, U64)
def s_brev(a: N) -> N:
    return a.reverse_bits()


@scalar("s_bcnt1_i32_b{n}", U32, U64)
def s_bcnt1_i32(a: N) -> tuple[U32, Bool]:
    return append_scc(U32(a.count_ones()))


@scalar("s_bcnt0_i32_b{n}", U32, U64)
def s_bcnt0_i32(a: N) -> tuple[U32, Bool]:
    return s_bcnt1_i32(~a)


@scalar("s_ff1_i32_b{n}", U32, U64)
def s_ff1_i32(a: N) -> I32:
    return find_lowest_set_bit(a)


@scalar("s_ff0_i32_b{n}", U32, U64)
def s_ff0_i32(a: N) -> I32:
    return find_lowest_set_bit(~a)


@scalar("s_flbit_i32_b{n}", U32, U64)
@scalar("s_flbit_i32_i64", I64)
@scalar("s_flbit_i32", I32)
def s_flbit_i32(a: N) -> I32:
    return arithmetic.find_highest_set_bit(a)


@scalar("s_sext_i32_{t}", I8, I16)
def s_sext_i32(a: N) -> I32:
    return I32(a)


@scalar("s_bitset0_b{n}", U32, U64, reads="dst src0")
def s_bitset0(a: N, index: U32) -> N:
    return a & ~(type(a)(1) << index)


@scalar("s_bitset1_b{n}", U32, U64, reads="dst src0")
def s_bitset1(a: N, index: U32) -> N:
    return a | type(a)(1) << index


def _find_nonzero_quads(a: N) -> N:
    """Sets the lowest bit of each quad of `a` that is nonzero."""
    return (a | a >> 1 | a >> 2 | a >> 3) & 0x1111_1111_1111_1111


@scalar("s_wqm_b{n}", U32, U64)
def s_wqm(a: N) -> tuple[N, Bool]:
    return append_scc(_find_nonzero_quads(a) * 15)


@scalar("s_quadmask_b{n}", U32, U64)
def s_quadmask(a: N) -> tuple[N, Bool]:
    quads, mask = _find_nonzero_quads(a), type(a)(0)
    for quad in range(a.bits // 4):
        mask |= quads.extract_bits(4 * quad, 1) << quad
    return append_scc(mask)


@scalar("s_bitreplicate_b64_b32")
def s_bitreplicate_b64_b32(a: U32) -> U64:
    spaced_bits = U64(0)
    for index in range(32):
        spaced_bits |= U64(a.get_bit(index)) << 2 * index
    return spaced_bits | spaced_bits << 1


@scalar("s_pack_ll_b32_b16")
def s_pack_ll_b32_b16(a: U16, b: U16) -> U32:
    return join_halves(a, b)


@scalar("s_pack_lh_b32_b16")
def s_pack_lh_b32_b16(a: U16, b: U32) -> U32:
    return s_pack_ll_b32_b16(a, U16(b >> 16))


@scalar("s_pack_hl_b32_b16")
def s_pack_hl_b32_b16(a: U32, b: U16) -> U32:
    return s_pack_ll_b32_b16(U16(a >> 16), b)


@scalar("s_pack_hh_b32_b16")
def s_pack_hh_b32_b16(a: U32, b: U32) -> U32:
    return s_pack_lh_b32_b16(U16(a >> 16), b)


def _define_comparison(name: str, predicate: Callable[[N, N], Bool]) -> None:
    @scalar(f"s_cmp_{name}_{{t}}", U32, I32, *([U64] if name in ("eq", "lg") else []), writes="scc")
    def s_cmp(a: N, b: N) -> Bool:
        return predicate(a, b)

    define_alias(f"s_cmpk_{name}_i32", f"s_cmp_{name}_i32", reads="src0 simm16")
    define_alias(f"s_cmpk_{name}_u32", f"s_cmp_{name}_u32", reads="src0 uimm16")


for _name, _predicate in {**ORDERINGS, "lg": lambda a, b: a != b}.items():
    _define_comparison(_name, _predicate)


@scalar("s_bitcmp1_b{n}", U32, U64, writes="scc")
def s_bitcmp1(a: N, index: U32) -> Bool:
    return a.get_bit(index)


@scalar("s_bitcmp0_b{n}", U32, U64, writes="scc")
def s_bitcmp0(a: N, index: U32) -> Bool:
    return ~a.get_bit(index)
