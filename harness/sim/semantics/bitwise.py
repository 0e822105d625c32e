"""Vector moves, logic, shifts and bit fields."""

from harness.sim.codegen.opcodes import N, define_alias, vector
from harness.sim.codegen.values import I16, I32, I64, U16, U32, U64, Bool, select, select_first
from harness.sim.semantics.arithmetic import extract_bit_field, find_highest_set_bit, find_lowest_set_bit, make_bit_mask


@vector("v_mov_b{n}", U16, U32, U64)
def v_mov(a: N) -> N:
    return a


for _name in ("v_accvgpr_read_b32", "v_accvgpr_write_b32", "v_accvgpr_mov_b32"):
    define_alias(_name, "v_mov_b32")


@vector("v_swap_b32", reads="src0 dst", writes="dst src0")
def v_swap_b32(a: U32, b: U32) -> tuple[U32, U32]:
    return a, b


@vector("v_cndmask_b{n}", U16, U32)
def v_cndmask(a: N, b: N, second: Bool) -> N:
    return select(second, b, a)


@vector("v_and_b{n}", U16, U32)
def v_and(a: N, b: N) -> N:
    return a & b


@vector("v_or_b{n}", U16, U32)
def v_or(a: N, b: N) -> N:
    return a | b


@vector("v_xor_b{n}", U16, U32)
def v_xor(a: N, b: N) -> N:
    return a ^ b


@vector("v_xnor_b{n}", U16, U32)
def v_xnor(a: N, b: N) -> N:
    return ~(a ^ b)


define_alias("v_not_b{n}", "v_xnor_b{n}", U16, U32, reads="src0 zero")


@vector("v_xor3_b32")
def v_xor3_b32(a: U32, b: U32, c: U32) -> U32:
    return a ^ b ^ c


@vector("v_bitop3_b{n}", U16, U32, reads="src0 src1 src2 bitop3")
def v_bitop3(a: N, b: N, c: N, table: U32) -> N:
    """Bit 4a + 2b + c of the table is the result. An input that cannot change it leaves it defined."""
    choices = [-type(a)(table.extract_bits(index, 1)) for index in range(8)]
    for selector in (c, b, a):
        pairs = zip(choices[::2], choices[1::2], strict=True)
        choices = [selector & one | ~selector & zero | zero & one for zero, one in pairs]
    return choices[0]


@vector("v_or3_b32")
def v_or3_b32(a: U32, b: U32, c: U32) -> U32:
    return a | b | c


@vector("v_and_or_b32")
def v_and_or_b32(a: U32, b: U32, c: U32) -> U32:
    return a & b | c


@vector("v_lshl_or_b32")
def v_lshl_or_b32(a: U32, amount: U32, c: U32) -> U32:
    return a << amount | c


@vector("v_lshlrev_b{n}", U16, U32)
def v_lshlrev(amount: U32, a: N) -> N:
    return a << amount


@vector("v_lshlrev_b64")
def v_lshlrev_b64(amount: U32, a: U64) -> U64:
    """Shifts the two halves separately, which is twice as fast. Most address computations use this opcode."""
    low, high = a.low << amount, a.high << amount | a.low >> 1 >> ~amount
    is_short = ~amount.get_bit(5)
    return U64.from_halves(select(is_short, low, 0), select(is_short, high, low))


@vector("v_lshrrev_b{n}", U16, U32, U64)
@vector("v_ashrrev_{t}", I16, I32, I64)
def v_lshrrev(amount: U32, a: N) -> N:
    return a >> amount


@vector("v_alignbit_b32")
def v_alignbit_b32(high: U32, low: U32, amount: U32) -> U32:
    return low >> amount | high << 1 << ~amount


@vector("v_alignbyte_b32")
def v_alignbyte_b32(high: U32, low: U32, amount: U32) -> U32:
    return v_alignbit_b32(high, low, amount << 3)


@vector("v_bfe_{t}", U32, I32)
def v_bfe(a: N, start: U32, width: U32) -> N:
    return extract_bit_field(a, start, width & 31)


@vector("v_bfi_b32")
def v_bfi_b32(mask: U32, a: U32, b: U32) -> U32:
    return mask & a | ~mask & b


@vector("v_bfm_b32")
def v_bfm_b32(width: U32, start: U32) -> U32:
    return make_bit_mask(U32, width, start)


@vector("v_bfrev_b32")
def v_bfrev_b32(a: U32) -> U32:
    return a.reverse_bits()


@vector("v_prng_b32")
def v_prng_b32(a: U32) -> U32:
    return a << 1 ^ select(a.get_bit(31), U32(197), 0)


@vector("v_bcnt_u32_b32")
def v_bcnt_u32_b32(a: U32, b: U32) -> U32:
    return a.count_ones() + b


@vector("v_ffbl_b32")
def v_ffbl_b32(a: U32) -> I32:
    return find_lowest_set_bit(a)


@vector("v_ffbh_{t}", U32, I32)
def v_ffbh(a: N) -> I32:
    return find_highest_set_bit(a)


@vector("v_mbcnt_lo_u32_b32", reads="src0 src1 lane")
def v_mbcnt_lo_u32_b32(mask: U32, b: U32, lane: U32) -> U32:
    return v_bcnt_u32_b32(mask & select(lane < 32, (U32(1) << lane) - 1, -1), b)


@vector("v_mbcnt_hi_u32_b32", reads="src0 src1 lane")
def v_mbcnt_hi_u32_b32(mask: U32, b: U32, lane: U32) -> U32:
    return v_bcnt_u32_b32(mask & select(lane >= 32, (U32(1) << lane) - 1, 0), b)


@vector("v_perm_b32")
def v_perm_b32(high: U32, low: U32, selectors: U32) -> U32:
    result = U32(0)
    for start in range(0, 32, 8):
        selector = selectors.extract_bits(start, 8)
        byte = select_first(
            (selector < 8, select(selector < 4, low, high) >> (selector << 3)),
            (selector < 12, -U32(select(selector < 10, low, high).get_bit((selector << 4) + 15))),
            otherwise=-U32(selector != 12),
        )
        result |= (byte & 0xFF) << start
    return result
