"""Arithmetic that mixes f16 and f32."""

from harness.sim.codegen.floats import F32, F64
from harness.sim.codegen.opcodes import define_alias, vector
from harness.sim.codegen.values import U32
from harness.sim.semantics.floating import unpack_half


def compute_half_dot(a: U32, b: U32) -> F64:
    low, high = (F64(unpack_half(a, index)) * F64(unpack_half(b, index)) for index in range(2))
    return low + high


@vector("v_dot2_f32_f16")
def v_dot2_f32_f16(a: U32, b: U32, c: F32) -> F32:
    """On gfx90a it flushes denormal results in every mode."""
    return F32(compute_half_dot(a, b) + F64(c.flush_denormal())).flush_denormal()


define_alias("v_dot2c_f32_f16", "v_dot2_f32_f16", reads="src0 src1 dst")
