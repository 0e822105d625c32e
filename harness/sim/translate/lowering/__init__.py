"""
Lowers each decoded instruction to the micro-ops that the engine runs for it.

Most are one micro-op. A modifier adds micro-ops around the opcode's, through temporary registers, so that no handler
tests for it. An `Emitter` collects them, and rejects an instruction that has an unconsumed modifier.
"""

from collections.abc import Callable

from harness.amdgcn.instruction import MCInst
from harness.sim.translate.lowering.dual import lower_dual
from harness.sim.translate.lowering.emit import (
    Emitter,
    IllegalInstructionError,
    LoweringContext,
    MicroOp,
    UnsupportedError,
)
from harness.sim.translate.lowering.memory import lower_buffer, lower_flat, lower_lds, lower_scalar_memory
from harness.sim.translate.lowering.packed import lower_packed
from harness.sim.translate.lowering.scalar import lower_scalar
from harness.sim.translate.lowering.vector import lower_vector

_ILLEGAL_OPCODES = ("v_illegal", "s_code_end")
_BY_ENCODING: dict[str, Callable[[Emitter], None]] = {
    **dict.fromkeys(("sop1", "sop2", "sopc", "sopk", "sopp"), lower_scalar),
    **dict.fromkeys(("vop1", "vop2", "vopc", "vop3"), lower_vector),
    **dict.fromkeys(("flat", "global", "scratch"), lower_flat),
    "vop3p": lower_packed,
    "vopd": lower_dual,
    "smem": lower_scalar_memory,
    "ds": lower_lds,
    "mubuf": lower_buffer,
}


def lower_instruction(instruction: MCInst, context: LoweringContext) -> list[MicroOp]:
    """
    Raises `IllegalInstructionError` if the ISA manual forbids `instruction`, and `UnsupportedError` for any other
    opcode, operand or modifier that nothing handles.
    """
    if instruction.mnemonic in _ILLEGAL_OPCODES:
        raise IllegalInstructionError(f"{instruction.mnemonic} raises an illegal-instruction exception")
    if instruction.encoding not in _BY_ENCODING:
        raise UnsupportedError(instruction.mnemonic)
    emitter = Emitter(instruction, context)
    _BY_ENCODING[instruction.encoding](emitter)
    return emitter.finish_instruction()
