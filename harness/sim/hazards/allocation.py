"""Compares the registers and the scratch memory that an instruction uses with a kernel descriptor's."""

from harness.amdgcn.descriptor import KernelDescriptor
from harness.amdgcn.instruction import SpecialSgpr
from harness.amdgcn.target import Target
from harness.sim.codegen.state import FIRST_AGPR, FIRST_VGPR

_SGPR_GRANULE = 16
_MAX_VGPRS = 256


def count_allocated_registers(descriptor: KernelDescriptor, target: Target) -> tuple[int, int, int]:
    """Returns the number of SGPRs, VGPRs and AGPRs that a wave has."""
    vector_count = (descriptor.vgpr_blocks + 1) * (8 if target.has_agprs or target.wave_size == 32 else 4)
    if not target.has_agprs:
        return SpecialSgpr.VCC, min(vector_count, _MAX_VGPRS), 0
    sgpr_count, vgpr_count = 8 * (descriptor.sgpr_blocks + 1), min(4 * (descriptor.accum_blocks + 1), vector_count)
    sgpr_count = min(sgpr_count + -sgpr_count % _SGPR_GRANULE, SpecialSgpr.VCC)
    return sgpr_count, vgpr_count, min(vector_count - vgpr_count, _MAX_VGPRS)


def get_unallocated_registers(descriptor: KernelDescriptor, target: Target) -> int:
    """Returns the bit set of the registers beyond the allocation."""
    sgpr_count, vgpr_count, agpr_count = count_allocated_registers(descriptor, target)
    spans = (
        (sgpr_count, SpecialSgpr.VCC),
        (FIRST_VGPR + vgpr_count, FIRST_VGPR + _MAX_VGPRS),
        (FIRST_AGPR + agpr_count, FIRST_AGPR + _MAX_VGPRS),
    )
    return sum((1 << stop) - (1 << start) for start, stop in spans)
