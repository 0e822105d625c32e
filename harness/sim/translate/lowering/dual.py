"""VOPD: two vector instructions, each of which reads the registers as they were before both."""

from harness.sim.translate.lowering.emit import Emitter, make_reg
from harness.sim.translate.lowering.vector import lower_vector


def lower_dual(emitter: Emitter) -> None:
    x_half, y_half = emitter.halves
    if x_half.operands["dst"] not in y_half.operands.values():
        for half in emitter.halves:
            lower_vector(emitter.begin_instruction(half))
        return
    destination = emitter.begin_instruction(x_half).get_result("dst")
    emitter.dst_override = temporary = emitter.allocate_temp()
    lower_vector(emitter)
    lower_vector(emitter.begin_instruction(y_half))
    emitter.emit_op("v_mov_b32", make_reg(temporary), destinations=destination)
