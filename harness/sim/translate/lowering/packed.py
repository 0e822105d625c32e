"""VOP3P instructions. A packed one runs the unpacked opcode on each half that `op_sel` and `op_sel_hi` select."""

from harness.sim.codegen.floats import BF16, F16, F32, Float
from harness.sim.codegen.state import VGPR_BYTES
from harness.sim.codegen.values import U16, V
from harness.sim.translate.lowering.emit import (
    Emitter,
    IllegalInstructionError,
    SourceOperand,
    UnsupportedError,
    make_imm,
    make_reg,
)
from harness.sim.translate.lowering.vector import apply_sign, emit_opcode, get_clamped_opcode, lower_alu

_HALVES = (("op_sel", "neg_lo"), ("op_sel_hi", "neg_hi"))


def lower_packed(emitter: Emitter) -> None:
    name = emitter.mnemonic
    if emitter.context.indexing:
        raise UnsupportedError(f"{name} while VGPR indexing is on")
    if name == "v_pk_mov_b32":
        _lower_move(emitter)
    elif name.startswith("v_pk_"):
        _lower_pair(emitter, name.replace("v_pk_", "v_"))
    elif name.startswith("v_fma_mix"):
        _lower_mixed(emitter)
    elif name.startswith("v_dot2_"):
        _lower_dot(emitter)
    else:
        lower_alu(emitter, name)


def _select_half(emitter: Emitter, index: int, value_type: type[V], selector: str, negation: str) -> SourceOperand:
    source, is_high_half = emitter.get_source(f"src{index}", value_type), emitter.take_bit(selector, index)
    if value_type.bits == 32:
        source = source.get_dword(is_high_half)
    elif is_high_half:
        source = emitter.emit_bfe(source, 16, 16)
    is_negated = value_type in (BF16, F16, F32) and emitter.take_bit(negation, index)
    return apply_sign(emitter, source, value_type.bits, False, is_negated)


def _lower_pair(emitter: Emitter, name: str) -> None:
    clamp = bool(emitter.take_modifier("clamp"))
    opcode = get_clamped_opcode(emitter, name, clamp)
    negations = [negation for _, negation in _HALVES if emitter.has_modifier(negation)]
    if negations and not issubclass(opcode.result_types[0], Float):
        raise IllegalInstructionError(
            f"{emitter.mnemonic} has {' and '.join(negations)}, but only floating-point operands can be negated"
        )
    halves, destination = emitter.allocate_temp(2), emitter.get_result("dst")
    is_16_bit = opcode.result_types[0].bits == 16
    for half, (selector, negation) in enumerate(_HALVES):
        sources = [
            _select_half(emitter, int(role[3]), opcode.result_types[0], selector, negation)
            if role.startswith("src")
            else emitter.get_source(role)
            for role in opcode.sources
        ]
        emit_opcode(emitter, opcode, sources, [halves + half * VGPR_BYTES], clamp)
    if is_16_bit:
        emitter.emit_bfi(make_reg(halves + VGPR_BYTES), 16, 16, make_reg(halves), destination)
    else:
        emitter.emit_op("v_mov_b64", make_reg(halves), destinations=destination)


def _lower_move(emitter: Emitter) -> None:
    emitter.take_modifier("op_sel_hi")  # Each half has a separate source, and op_sel selects from both.
    low_half, high_half = (
        emitter.get_source(f"src{index}").get_dword(emitter.take_bit("op_sel", index)) for index in range(2)
    )
    emitter.emit_op("move_pair", low_half, high_half, destinations=emitter.get_result("dst"))


def _lower_mixed(emitter: Emitter) -> None:
    sources = []
    for index in range(3):
        is_16_bit, is_high_half = emitter.take_bit("op_sel_hi", index), emitter.take_bit("op_sel", index)
        source = emitter.get_source(f"src{index}", F16 if is_16_bit else F32)
        if is_16_bit:
            source = emitter.emit_value("v_cvt_f32_f16", emitter.emit_bfe(source, 16, 16) if is_high_half else source)
        sources.append(apply_sign(emitter, source, 32, emitter.take_bit("abs", index), emitter.take_bit("neg", index)))
    destination, clamp = emitter.get_result("dst"), bool(emitter.take_modifier("clamp"))
    result = destination if emitter.mnemonic == "v_fma_mix_f32" else emitter.allocate_temp()
    emit_opcode(emitter, emitter.get_opcode("v_fma_f32"), sources, [result], clamp)
    if result != destination:
        emit_opcode(emitter, emitter.get_opcode("v_cvt_f16_f32"), [make_reg(result)], [result])
        emitter.emit_bfi(make_reg(result), 16 * ("mixhi" in emitter.mnemonic), 16, make_reg(destination), destination)


def _lower_dot(emitter: Emitter) -> None:
    clamp, is_float = bool(emitter.take_modifier("clamp")), emitter.mnemonic.endswith("f16")
    sources, element = [], BF16 if emitter.mnemonic.endswith("bf16") else F16 if is_float else U16
    for index in range(2):
        low_half, high_half = (_select_half(emitter, index, element, *names) for names in _HALVES)
        sources.append(emitter.emit_value("insert_b32", high_half, 16, make_imm(0xFFFF0000), low_half))
    emitter.take_bit("op_sel_hi", 2)  # The addend has no halves.
    is_negated = is_float and emitter.take_bit("neg_lo", 2)
    if is_negated:
        emitter.take_bit("neg_hi", 2)
    sources.append(apply_sign(emitter, emitter.get_source("src2"), 32, False, is_negated))
    opcode = get_clamped_opcode(emitter, emitter.mnemonic, clamp)
    emit_opcode(emitter, opcode, sources, [emitter.get_result("dst")], clamp)
