"""The initial registers of a wave, as "Initial Kernel Execution State" in AMDGPUUsage specifies them."""

from dataclasses import dataclass
from itertools import count
from math import prod

import numpy as np
from numpy.typing import NDArray

from harness.amdgcn.descriptor import KernelDescriptor
from harness.amdgcn.instruction import SpecialSgpr
from harness.amdgcn.kernel import Kernel
from harness.amdgcn.target import Target
from harness.core.fault_kinds import FaultKind
from harness.core.results import Extent, Fault, FaultError, Outcome
from harness.sim.codegen import state
from harness.sim.codegen.state import DATA, MAX_LANES, ORIGIN, SINK, VALID_BITS, DispatchState, Origin, get_scalar_index
from harness.sim.semantics import mode_bits
from harness.sim.semantics.addressing import ADD_LANE_ID, SWIZZLE_ENABLE

_BUFFER_SIZE_UNLIMITED = 0xFFFFFFFF << 64
_WORKITEM_ID_BITS = 10


@dataclass(frozen=True)
class UserData:
    """The values that the packet processor can load into the user SGPRs."""

    packet_address: int
    queue_address: int
    kernarg_address: int
    kernargs: bytes
    lane_bytes: int


def _pack_user_sgprs(descriptor: KernelDescriptor, user: UserData) -> NDArray[np.uint32]:
    scratch_resource = state.SCRATCH_ADDRESS | SWIZZLE_ENABLE | _BUFFER_SIZE_UNLIMITED | ADD_LANE_ID << 96
    # Each value with its size, in the order of the descriptor's enable bits.
    candidates = [
        (scratch_resource, 16),
        (user.packet_address, 8),
        (user.queue_address, 8),
        (user.kernarg_address, 8),
        (0, 8),  # The dispatch id.
        (state.SCRATCH_ADDRESS, 8),
        (user.lane_bytes, 4),
    ]
    fields = (value.to_bytes(size, "little") for value, size in candidates)
    enabled_fields = b"".join(field for bit, field in enumerate(fields) if descriptor.properties >> bit & 1)
    start, size = 4 * descriptor.first_preloaded_dword, 4 * descriptor.preloaded_dwords
    preloaded = user.kernargs[start : start + size].ljust(size, b"\0")
    return np.frombuffer(enabled_fields + preloaded, np.uint32)[: descriptor.user_sgpr_count]


def _get_initial_mode(descriptor: KernelDescriptor, target: Target) -> int:
    dx10_clamp, ieee = (descriptor.dx10_clamp, descriptor.ieee_mode) if target.has_dx10_clamp_and_ieee_mode else (1, 0)
    return descriptor.float_mode | dx10_clamp << mode_bits.DX10_CLAMP | ieee << mode_bits.IEEE


def _assign_system_sgprs(native: DispatchState, descriptor: KernelDescriptor, target: Target) -> None:
    """Stores the offsets of the per-wave SGPRs, which the scheduler writes, in `native`. A disabled one is `SINK`."""
    next_offsets = map(state.get_scalar_offset, count(descriptor.user_sgpr_count))
    if target.has_architected_sgprs:
        ttmp_offsets = (state.get_scalar_offset(SpecialSgpr.TTMP0 + index) for index in (7, 8, 9))
        native.packed_group_ids, native.wave_id_register, x = ttmp_offsets
        native.group_id_registers[:] = [x, SINK, SINK]
    else:
        native.packed_group_ids = native.wave_id_register = SINK
        native.group_id_registers[:] = [
            next(next_offsets) if is_enabled else SINK for is_enabled in descriptor.group_ids
        ]
    is_architected = target.architected_flat_scratch
    native.wave_offset_register = next(next_offsets) if descriptor.has_scratch and not is_architected else SINK
    native.scratch_base_register = state.FLAT_SCRATCH if is_architected else SINK
    native.stack_shift = 0 if is_architected else native.lane_shift


def build_prototype(native: DispatchState, kernel: Kernel, target: Target, user: UserData) -> NDArray[np.uint32]:
    """Returns the layers of the initial registers that all waves share, and assigns the per-wave SGPRs in `native`."""
    descriptor = kernel.descriptor
    if descriptor.fp16_overflow or descriptor.group_info:
        name = "FP16_OVFL" if descriptor.fp16_overflow else "ENABLE_SGPR_WORKGROUP_INFO"
        message = f"the kernel descriptor's {name} is not modelled"
        raise FaultError(Fault(Outcome.UNSUPPORTED, message, kernel.name, kind=FaultKind.UNSUPPORTED_FEATURE))
    if (wave_size := 32 if descriptor.is_wave32 else 64) != kernel.wave_size:
        message = f"the kernel descriptor's wave size is {wave_size}, but the metadata note's is {kernel.wave_size}"
        raise FaultError(Fault(Outcome.ABI_VIOLATION, message, kernel.name, kind=FaultKind.WAVE_SIZE))
    layers = np.zeros((len(state.LAYERS), get_scalar_index(state.PROTOTYPE_END)), np.uint32)
    undefined_sgprs = np.array([*range(SpecialSgpr.FLAT_SCRATCH), get_scalar_index(state.SCC)])
    layers[ORIGIN, undefined_sgprs] = undefined_sgprs | Origin.REGISTER.tag

    def define_registers(offset: int, values: NDArray[np.uint32] | list[int]) -> None:
        span = slice(get_scalar_index(offset), get_scalar_index(offset) + len(values))
        layers[DATA, span], layers[VALID_BITS, span] = values, 0xFFFFFFFF

    define_registers(state.SCALARS, _pack_user_sgprs(descriptor, user))
    define_registers(state.MODE, [_get_initial_mode(descriptor, target)])
    define_registers(state.FIRST_LANE, [1, 0])
    define_registers(state.ZERO, [0, 0])
    define_registers(state.ZERO_VGPRS, [0] * 2 * MAX_LANES)
    define_registers(state.LANE_IDS, list(range(MAX_LANES)))
    _assign_system_sgprs(native, descriptor, target)
    return layers


def compute_workitem_ids(kernel: Kernel, target: Target, threads: Extent) -> NDArray[np.uint32]:
    """Returns the initial VGPRs, indexed by wave, register and lane."""
    flat_ids = np.arange(0, prod(threads), kernel.wave_size)[:, None] + np.arange(MAX_LANES)
    axes = [
        flat_ids % threads[0],
        flat_ids // threads[0] % threads[1],
        flat_ids // (threads[0] * threads[1]) % threads[2],
    ]
    axes = axes[: 1 + kernel.descriptor.last_workitem_axis]
    if target.packed_workitem_ids:
        axes = [np.sum([ids << _WORKITEM_ID_BITS * axis for axis, ids in enumerate(axes)], axis=0)]
    return np.stack(axes, axis=1).astype(np.uint32)
