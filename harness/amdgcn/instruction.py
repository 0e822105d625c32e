"""A decoded instruction, independent of the target and of its address."""

from enum import IntEnum, auto
from typing import NamedTuple

OP_SEL_BITS = {"src0": 0, "src1": 1, "src2": 2, "dst": 3}
VECTOR_MEMORY_ENCODINGS = ("flat", "global", "scratch", "mubuf")


class OperandKind(IntEnum):
    SGPR = auto()  # `value` is the register index; special registers share this index space.
    VGPR = auto()
    AGPR = auto()
    INTEGER = auto()  # An inline constant; `value` is -16 to 64.
    FLOAT = auto()  # An inline constant; `value` is the bits of its IEEE double, whatever the operand's width.
    LITERAL = auto()  # `value` is the 32 bits that follow the instruction, unsigned.
    SOURCE = auto()  # `value` is a `SpecialSource`.


class SpecialSgpr(IntEnum):
    """Named scalar registers. The harness gives them the same indices on every target."""

    VCC = 106
    TTMP0 = 108
    M0 = 124
    NULL = 125
    EXEC = 126
    FLAT_SCRATCH = 128
    XNACK_MASK = 130


class SpecialSource(IntEnum):
    SHARED_BASE = 235
    SHARED_LIMIT = 236
    PRIVATE_BASE = 237
    PRIVATE_LIMIT = 238
    POPS_EXITING_WAVE_ID = 239
    VCCZ = 251
    EXECZ = 252
    SCC = 253
    LDS_DIRECT = 254


class MCOperand(NamedTuple):
    kind: OperandKind
    value: int
    dwords: int = 1


class Syntax(NamedTuple):
    """The properties of an opcode that only the printer uses."""

    suffix: str = ""  # `_e32`, `_e64`, `_sdwa`, `_dpp` or `_e64_dpp`.
    operands: tuple[tuple[str, str], ...] = ()
    """In assembly order, each role (or `off`) with the type in which its constants are printed, such as `f16`."""
    modifiers: frozenset[str] = frozenset()  # The modifiers that the opcode accepts.
    op_sel_count: int = 0  # The number of entries printed for op_sel.
    half_registers: frozenset[str] = frozenset()  # The roles in which a VGPR is printed with `.l` or `.h`.


class MCInst(NamedTuple):
    """
    `operands` maps each role to its assembly operand; an `off` operand is omitted.

    - ALU, scalar or vector: `dst` (a compare's mask too), `carry` (a second, scalar result), and `src0`, `src1`, `src2`
      in assembly order. An implicit `vcc` is included, and so is `v_madmk`'s literal.
      SOPK's register is `dst` where the instruction writes it and `src0` where it only reads it.
    - Memory: `dst` (what a load or a returning atomic writes), `data`, `data1`, `address` (the VGPRs), `base` (`saddr`,
      `sbase` or the buffer resource) and `soffset`.

    `modifiers` contains every other non-default field, by its name in the ISA manual, so that the simulator can
    reject one that it does not handle:

    - `simm16` (SOPP and SOPK, unsigned), `offset` (with its sign), `offset0`, `offset1`, `offen`, `idxen`, `glc`,
      `slc`, `scc`, `sc0`, `sc1`, `nt`, `lds`, `gds`, `nv`, `clamp`, `omod`, `bitop3`, `dlc`, `tfe`, `th`, `scope`,
      `scale_offset`, `byte_sel`, `fi`.
    - `neg`, `abs`, `sext`, `op_sel`, `neg_lo`, `neg_hi`: bit n is for `src<n>`, and `op_sel`'s bit 3 is for `dst`.
    - Present even if zero: `op_sel_hi` (VOP3P); `src0_sel`, `src1_sel`, `dst_sel`, `dst_unused` (SDWA, where
      the instruction has that operand); `dpp_ctrl`, `row_mask`, `bank_mask`, `bound_ctrl` (DPP); `dpp8` (DPP8).

    Special cases:

    - A field that is zero is at its default, `simm16` too.
    - `v_fma_mix*` has `neg` and `abs`, as its assembly does, instead of `neg_lo` and `neg_hi`.
    - `v_accvgpr_*`, `v_dot4_*` and `v_dot8_*` have no `op_sel_hi`.
    - A returning buffer or scalar atomic has both `data` and `dst`, which start at the same register.
    - `buffer_wbl2` has `glc` and `scc`, which its assembly omits.
    - `s_set_gpr_idx_on`'s mode is the modifier `gpr_idx`, and `s_atc_probe`'s is `probe`.
    - Matrix, image, export, interpolation and typed-buffer instructions have no operands and no modifiers. Nor has
      `global_load_tr_*`, which loads a matrix.

    From gfx11 on:

    - A lane mask has one dword in wave32. `v_cmpx_*` writes only EXEC, and has no `dst`.
    - `Special.NULL` can have any width. A null `soffset` is omitted.
    - A 16-bit operand has the index of its 32-bit register, and `op_sel` selects the half, in every encoding.
    - `v_permlane16*` has its `fi` and `bound_ctrl` in bits 0 and 1 of `op_sel`.
    - `s_sendmsg_rtn_*` has the modifier `message`, and the count of `s_prefetch_*` is `probe`.
    - Bit 0 of an atomic's `th` means that it returns the old value.
    """

    mnemonic: str
    """As llvm-objdump prints it, without `_e32`, `_e64`, `_sdwa` or `_dpp`. For `vopd`, the X mnemonic."""
    encoding: str
    """`sop1`, `sop2`, `sopc`, `sopk`, `sopp`, `smem`, `vop1`, `vop2`, `vopc`, `vop3`, `vop3p`, `ds`, `flat`, `global`,
    `scratch`, `mubuf` and so on."""
    size: int
    operands: dict[str, MCOperand]
    modifiers: dict[str, int]
    syntax: Syntax = Syntax()
    halves: tuple[MCInst, ...] = ()
    """The X and Y components of a `vopd` instruction, as `vop1` or `vop2`. The pair itself has no operands."""
