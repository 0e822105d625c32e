"""The HSA attributes of the system: one CPU, one GPU and their memory pools. Attribute ids are from hsa.h."""

import struct
from collections.abc import Mapping
from dataclasses import dataclass

from harness.amdgcn.target import TRIPLE, Target
from harness.sim.codegen.state import GLOBAL_ARENA
from harness.sim.runtime.dispatch import MAX_THREADS

Attributes = dict[int, bytes]
_COMPUTE_UNITS = 104  # As on an MI210. libomptarget derives its default team count from this.
_CHIP_ID = 0x74A1  # As on an MI300X. libomptarget queries it only for gfx942, where an even id means an APU.
CLOCK_HERTZ = 100_000_000
_KERNARG, _FINE_GRAINED, _COARSE_GRAINED = 1, 2, 4
_GLOBAL_SEGMENT, _GROUP_SEGMENT = 0, 3


def pack_u32(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}I", *values)


def pack_u64(value: int) -> bytes:
    return value.to_bytes(8, "little")


def _pack_string(text: str) -> bytes:
    return text.encode() + b"\0"


SYSTEM_ATTRIBUTES: Attributes = {0: b"\1\0", 1: b"\1\0", 3: pack_u64(CLOCK_HERTZ)}


@dataclass(frozen=True, eq=False)
class MemoryPool:
    segment: int
    flags: int
    size: int

    @property
    def is_on_device(self) -> bool:
        return self.flags == _COARSE_GRAINED

    @property
    def is_kernarg_pool(self) -> bool:
        return bool(self.flags & _KERNARG)

    @property
    def attributes(self) -> Attributes:
        can_allocate, page_size = bytes([self.segment == _GLOBAL_SEGMENT]), pack_u64(4096)
        sizes = {2: pack_u64(self.size), 6: page_size, 7: page_size}
        return {0: pack_u32(self.segment), 1: pack_u32(self.flags), 5: can_allocate, 15: can_allocate} | sizes


@dataclass(frozen=True, eq=False)
class Isa:
    name: str

    @property
    def attributes(self) -> Attributes:
        return {0: pack_u32(len(self.name) + 1), 1: _pack_string(self.name)}


@dataclass(frozen=True, eq=False)
class Agent:
    attributes: Attributes
    pools: tuple[MemoryPool, ...]
    isas: tuple[Isa, ...] = ()


def create_cpu_agent() -> Agent:
    pools = (MemoryPool(_GLOBAL_SEGMENT, flags, 1 << 36) for flags in (_FINE_GRAINED, _FINE_GRAINED | _KERNARG))
    return Agent({0: _pack_string("CPU"), 17: pack_u32(0)}, tuple(pools))


def create_gpu_agent(target: Target, features: Mapping[str, bool]) -> Agent:
    """`features` are the settings of `sramecc` and `xnack` that the application's code requires."""
    attributes = {
        0: _pack_string(target.processor),
        1: _pack_string("AMD"),
        2: pack_u32(1),  # HSA_AGENT_FEATURE_KERNEL_DISPATCH
        6: pack_u32(target.wave_size),
        7: struct.pack("<3H", *[MAX_THREADS] * 3),
        8: pack_u32(MAX_THREADS),
        9: pack_u32(*[0xFFFFFFFF] * 3),
        10: pack_u32(0xFFFFFFFF),
        12: pack_u32(128),  # The maximum queue count, then the minimum and maximum queue size.
        13: pack_u32(64),
        14: pack_u32(1 << 17),
        17: pack_u32(1),  # HSA_DEVICE_TYPE_GPU
        0xA000: pack_u32(_CHIP_ID),
        0xA002: pack_u32(_COMPUTE_UNITS),
        0xA009: _pack_string(f"simulated {target.name}"),
        0xA00A: pack_u32(32),  # Waves, then SIMDs, per compute unit.
        0xA00B: pack_u32(4),
        0xA011: _pack_string("GPU-0000000000000001"),
        0xA016: pack_u64(CLOCK_HERTZ),
        0xA114: bytes(8),  # The memory properties: not an APU.
    }
    global_pool = MemoryPool(_GLOBAL_SEGMENT, _COARSE_GRAINED, len(GLOBAL_ARENA))
    pools = global_pool, MemoryPool(_GROUP_SEGMENT, 0, target.lds_bytes)
    settings = {"sramecc": True, "xnack": False, **features} if target.supports_sramecc_and_xnack else {}
    suffix = "".join(f":{name}{'+' if is_enabled else '-'}" for name, is_enabled in settings.items())
    return Agent(attributes, pools, (Isa(f"{TRIPLE}--{target.processor}{suffix}"),))
