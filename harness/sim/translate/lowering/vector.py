"""Vector ALU instructions: the opcode, wrapped in the micro-ops that implement its modifiers."""

from collections.abc import Sequence

from harness.amdgcn.instruction import OP_SEL_BITS
from harness.sim.codegen.floats import BF16, F16, F32, F64, Float
from harness.sim.codegen.opcodes import Opcode, format_name
from harness.sim.codegen.state import EXEC, FIRST_LANE, MODE, SCALAR_TEMP, SCC, VGPR_BYTES, ZERO
from harness.sim.codegen.values import U64, Bool, V
from harness.sim.semantics import crosslane, indexing, mode_bits
from harness.sim.semantics.mode import set_rounding
from harness.sim.translate.lowering.emit import Emitter, MicroOp, SourceOperand, UnsupportedError, make_imm, make_reg
from harness.sim.translate.lowering.lane_maps import apply_dpp, lower_permutation

_LANE_MOVES = (crosslane.v_readlane_b32, crosslane.v_readfirstlane_b32, crosslane.v_writelane_b32)
_INDEXED_MOVES = {
    "v_movrels_b32": 1 << indexing.SOURCE_BIT,
    "v_movreld_b32": 1 << indexing.DESTINATION_BIT,
    "v_movrelsd_b32": 1 << indexing.SOURCE_BIT | 1 << indexing.DESTINATION_BIT,
}
_SDWA_FIELDS = ((0, 8), (8, 8), (16, 8), (24, 8), (0, 16), (16, 16), (0, 32))
"""By selector, the first bit and the width."""
_PAD, _SIGN_EXTEND, _PRESERVE = range(3)
_OUTPUT_FACTORS = {
    F16: (0x4000, 0x4400, 0x3800),
    F32: (0x4000_0000, 0x4080_0000, 0x3F00_0000),
    F64: (0x4000 << 48, 0x4010 << 48, 0x3FE0 << 48),
}
"""The encodings of 2, 4 and 0.5."""
# On gfx9, these 16-bit opcodes preserve the other half of their destination. The older ones clear it.
_PRESERVE_OTHER_HALF = {
    *(f"v_mad_{letter}16" for letter in "fiu"),
    *("v_fma_f16", "v_div_fixup_f16", "v_mac_f16", "v_madak_f16", "v_madmk_f16"),
    *("v_bitop3_b16", "v_ashr_pk_i8_i32", "v_ashr_pk_u8_i32", "v_cvt_pk_fp8_f32", "v_cvt_pk_bf8_f32"),
}
# These preserve the lower half when they write the upper, but clear the upper when they write the lower.
_PRESERVE_LOWER_HALF = {
    *(f"v_{name}_{letter}16" for name in ("min3", "max3", "med3") for letter in "fiu"),
    *("v_add_i16", "v_sub_i16"),
}
_IGNORE_MODE = ("v_cmp_class", "v_dot2_f16_f16")


def lower_vector(emitter: Emitter) -> None:
    name = emitter.mnemonic
    if emitter.context.indexing:
        if name != "v_mov_b32":
            raise UnsupportedError(f"{name} while VGPR indexing is on")
        emitter.emit_op(
            indexing.move_indexed, *map(emitter.get_source, ("src0", "m0")), destinations=emitter.get_result("dst")
        )
    elif name in _INDEXED_MOVES:
        emitter.emit_op("s_min_u32", emitter.get_source("m0"), make_imm(indexing.INDEX_MASK), destinations=SCALAR_TEMP)
        index = SourceOperand(scalar=SCALAR_TEMP, literal=_INDEXED_MOVES[name])
        emitter.emit_op(
            indexing.move_indexed, emitter.get_source("src0"), index, destinations=emitter.get_result("dst")
        )
    elif name.startswith("v_s_"):
        lower_on_first_lane(emitter, name.replace("v_s_", "v_"))
    elif name.startswith("v_permlane"):
        lower_permutation(emitter)
    elif name in _LANE_MOVES:
        emitter.emit_op(
            name, emitter.get_source("src0"), emitter.get_source("src1"), destinations=emitter.get_result("dst")
        )
    elif name.startswith("v_cmpx_"):
        emitter.dst_override = EXEC
        lower_alu(emitter, name.replace("v_cmpx_", "v_cmp_"))
        if not emitter.target.has_no_sdst_cmpx:
            emitter.dst_override = None
            emitter.emit_op("s_mov_b64", make_reg(EXEC), destinations=emitter.get_result("dst"))
    elif name == "v_mqsad_u32_u8":
        _lower_quad_sad(emitter)
    elif name == "v_pk_fmac_f16":
        _lower_packed_accumulation(emitter)
    elif name == "v_swap_b16":
        _lower_half_swap(emitter)
    elif emitter.target.fnuz_floats and ("_fp8" in name or "_bf8" in name):
        lower_alu(emitter, name + ".fnuz")
    elif name not in ("v_nop", "v_pipeflush"):
        lower_alu(emitter, name)


def _lower_half_swap(emitter: Emitter) -> None:
    starts = {role: 16 * emitter.take_bit("op_sel", OP_SEL_BITS[role]) for role in ("src0", "dst")}
    values = [emitter.emit_bfe(emitter.get_source(role), start, 16) for role, start in starts.items()]
    for (role, start), value in zip(starts.items(), reversed(values), strict=True):
        emitter.emit_bfi(value, start, 16, emitter.get_source(role), emitter.get_result(role))


def _lower_quad_sad(emitter: Emitter) -> None:
    opcode = get_clamped_opcode(emitter, "v_msad_u8", bool(emitter.take_modifier("clamp")))
    window = emitter.get_source("src0", U64)
    for index in range(4):
        shifted_window = emitter.emit_value("v_alignbyte_b32", window.get_dword(1), window.get_dword(0), index)
        sources = (shifted_window, emitter.get_source("src1"), emitter.get_source("src2").get_dword(index))
        emitter.emit_op(opcode.handler, *sources, destinations=emitter.get_result("dst") + index * VGPR_BYTES)


def _lower_packed_accumulation(emitter: Emitter) -> None:
    low_halves = [emitter.get_source(role, F16) for role in ("src0", "src1", "dst")]
    high_halves, halves = [emitter.emit_bfe(source, 16, 16) for source in low_halves], emitter.allocate_temp(2)
    for half, sources in enumerate((low_halves, high_halves)):
        emit_opcode(emitter, emitter.get_opcode("v_fma_f16"), sources, [halves + half * VGPR_BYTES])
    emitter.emit_bfi(make_reg(halves + VGPR_BYTES), 16, 16, make_reg(halves), emitter.get_result("dst"))


def lower_on_first_lane(emitter: Emitter, name: str) -> None:
    """Lowers a scalar floating-point instruction as the vector opcode `name` on lane 0, regardless of EXEC."""
    emitter.mask = FIRST_LANE
    if name.startswith("v_cmp_"):
        emitter.dst_override = SCC
        lower_alu(emitter, name)
        return
    destination = emitter.get_result("dst")
    emitter.dst_override = emitter.allocate_temp()
    lower_alu(emitter, name)
    emitter.emit_op(crosslane.v_readlane_b32, make_reg(emitter.dst_override), destinations=destination)


def lower_alu(emitter: Emitter, name: str) -> None:
    clamp = bool(emitter.take_modifier("clamp"))
    opcode = get_clamped_opcode(emitter, name, clamp)
    source_types = list(zip(opcode.sources, opcode.source_types, strict=True))
    sources = {role: emitter.get_source(role, value_type) for role, value_type in source_types}
    if name.startswith("v_dot2") and name.endswith("f16"):
        if any(emitter.take_bit(modifier, index) for modifier in ("neg", "abs", "op_sel") for index in range(2)):
            raise UnsupportedError(f"{name} with neg, abs or op_sel on a pair")
        sources |= {role: emitter.get_source(role, BF16 if "bf16" in name else F16) for role in ("src0", "src1")}
    if emitter.has_modifier("dpp_ctrl") or emitter.has_modifier("dpp8"):
        sources["src0"] = apply_dpp(emitter, emitter.get_source("src0"))
    arguments = [_apply_source_modifiers(emitter, sources[role], role, value_type) for role, value_type in source_types]
    results = [emitter.get_result(role) for role in opcode.results]
    destination = results[0]
    start, width, unused_mode = _get_destination_field(emitter, name, opcode)
    if start and "dst" in sources and emitter.target.has_true16:  # An accumulator is the half that is written.
        arguments[opcode.sources.index("dst")] = emitter.emit_bfe(sources["dst"], start, width)
    if width < 32:
        results[0] = emitter.allocate_temp()
    emit_opcode(emitter, opcode, arguments, results, clamp)
    if width < 32 and unused_mode == _SIGN_EXTEND:
        extended_value = emitter.emit_bfe(make_reg(results[0]), 0, width, True)
        emitter.emit_bfi(extended_value, start, 32 - start, SourceOperand(), destination)
    elif width < 32:
        background = make_reg(ZERO if unused_mode == _PAD else destination)
        emitter.emit_bfi(make_reg(results[0]), start, width, background, destination)


def get_clamped_opcode(emitter: Emitter, name: str, clamp: bool) -> Opcode:
    """Returns the opcode `name`, or its saturating variant if it has an integer result and `clamp` is set."""
    opcode = emitter.get_opcode(name)
    return emitter.get_opcode(name + ".clamp") if clamp and not issubclass(opcode.result_types[0], Float) else opcode


def _get_destination_field(emitter: Emitter, name: str, opcode: Opcode) -> tuple[int, int, int]:
    """Returns the first bit and the width of the written field, and the `dst_unused` mode of the other bits."""
    if emitter.has_modifier("dst_sel"):
        selector, unused_mode = emitter.take_modifier("dst_sel"), emitter.take_modifier("dst_unused")
        if unused_mode > _PRESERVE:
            raise UnsupportedError(f"dst_unused {unused_mode}")
        return *_get_sdwa_field(selector), unused_mode
    preserves_half = name.removesuffix(".fnuz") in _PRESERVE_OTHER_HALF
    if emitter.target.preserves_high_16_bits:
        preserves_half = emitter.mask != FIRST_LANE and opcode.result_types[0].bits == 16
    if preserves_half:
        return 16 * emitter.take_bit("op_sel", OP_SEL_BITS["dst"]), 16, _PRESERVE
    if name in _PRESERVE_LOWER_HALF and emitter.take_bit("op_sel", OP_SEL_BITS["dst"]):
        return 16, 16, _PRESERVE
    return 0, 32, _PAD


def _get_sdwa_field(selector: int) -> tuple[int, int]:
    if selector >= len(_SDWA_FIELDS):
        raise UnsupportedError(f"the SDWA selector {selector}")
    return _SDWA_FIELDS[selector]


def _apply_source_modifiers(emitter: Emitter, source: SourceOperand, role: str, value_type: type[V]) -> SourceOperand:
    if not role.startswith("src"):
        return source
    index, bit_count = int(role[3]), value_type.bits
    if emitter.has_modifier(f"src{index}_sel"):
        (start, width) = _get_sdwa_field(emitter.take_modifier(f"src{index}_sel"))
        is_signed = emitter.take_bit("sext", index)
        if width < 32:
            source = emitter.emit_bfe(source, start, width, is_signed)
    if (bit_count == 16 or (bit_count == 32 and emitter.target.has_true16)) and emitter.take_bit("op_sel", index):
        source = emitter.emit_bfe(source, 16, 16)
    if byte := emitter.take_modifier("byte_sel"):
        source = emitter.emit_bfe(source, 8 * byte, 8)
    if value_type is Bool:
        return source
    return apply_sign(emitter, source, value_type.bits, emitter.take_bit("abs", index), emitter.take_bit("neg", index))


def apply_sign(emitter: Emitter, source: SourceOperand, bits: int, absolute: bool, negate: bool) -> SourceOperand:
    if not (absolute or negate):
        return source
    return emitter.emit_value(f"sign_b{max(bits, 32)}", source, absolute << bits - 1, negate << bits - 1)


def emit_opcode(
    emitter: Emitter, opcode: Opcode, sources: Sequence[SourceOperand], results: Sequence[int], clamp: bool = False
) -> None:
    """Emits `opcode` with MODE's rounding and flushing, and then the output modifiers of a floating-point result."""
    floats = [value_type for value_type in opcode.source_types + opcode.result_types if issubclass(value_type, Float)]
    uses_mode = emitter.context.any_float_mode and floats and not opcode.handler.startswith(_IGNORE_MODE)
    mode, value_type = make_reg(MODE), opcode.result_types[0]
    if not emitter.target.has_dx10_clamp_and_ieee_mode:
        sources = [mode._replace(literal=1 << mode_bits.ALWAYS_QUIET) if src == mode else src for src in sources]
    if uses_mode and not opcode.handler.startswith("v_div_fmas"):
        sources = [
            emitter.emit_value(format_name("flush_{t}", src_type), source, 0, mode) if src_type in floats else source
            for source, src_type in zip(sources, opcode.source_types, strict=True)
        ]
    uses_rounding = uses_mode and value_type in floats
    if uses_rounding:
        field = mode_bits.ROUNDING_32 if set(floats) == {F32} else mode_bits.ROUNDING_16_64
        emitter.add_op(MicroOp(set_rounding, (mode,), immediate=field))
    emitter.emit_op(opcode.handler, *sources, destinations=tuple(results))
    if uses_rounding:
        emitter.emit_op(set_rounding)  # Back to nearest.
        emitter.emit_op(
            format_name("flush_{t}", value_type), make_reg(results[0]), make_imm(1), mode, destinations=results[0]
        )
    if issubclass(value_type, Float):
        if omod := emitter.take_modifier("omod"):
            factor = make_imm(_OUTPUT_FACTORS[value_type][omod - 1])
            emitter.emit_op(
                format_name("omod_{t}", value_type), make_reg(results[0]), factor, mode, destinations=results[0]
            )
        if clamp:
            emitter.emit_op(format_name("clamp_{t}", value_type), make_reg(results[0]), mode, destinations=results[0])
