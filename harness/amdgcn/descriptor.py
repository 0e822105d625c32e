"""The 64-byte kernel descriptor, which specifies a kernel's initial state."""

import struct
from dataclasses import dataclass

from harness.errors import InputError

_LAYOUT = struct.Struct("<III4xq20xIIIHH4x")
DESCRIPTOR_SIZE = _LAYOUT.size


@dataclass(frozen=True)
class _BitField:
    """A bit field of the descriptor attribute named `word`."""

    word: str
    start: int
    width: int = 1

    def __get__(self, descriptor: KernelDescriptor, _: type) -> int:
        return (int(getattr(descriptor, self.word)) >> self.start) & ((1 << self.width) - 1)


@dataclass(frozen=True)
class KernelDescriptor:
    group_size: int
    private_size: int
    kernarg_size: int
    entry_offset: int  # From the descriptor to the kernel's first instruction; may be negative.
    rsrc3: int
    rsrc1: int
    rsrc2: int
    properties: int
    kernarg_preload: int

    accum_blocks = _BitField("rsrc3", 0, 6)  # These three count granules, less one.
    vgpr_blocks = _BitField("rsrc1", 0, 6)
    sgpr_blocks = _BitField("rsrc1", 6, 4)
    is_wave32 = _BitField("properties", 10)
    float_mode = _BitField("rsrc1", 12, 8)  # The MODE register's rounding and denormal fields.
    dx10_clamp = _BitField("rsrc1", 21)
    ieee_mode = _BitField("rsrc1", 23)
    fp16_overflow = _BitField("rsrc1", 26)
    has_scratch = _BitField("rsrc2", 0)
    user_sgpr_count = _BitField("rsrc2", 1, 5)
    _group_ids = _BitField("rsrc2", 7, 3)
    group_info = _BitField("rsrc2", 10)
    last_workitem_axis = _BitField("rsrc2", 11, 2)
    preloaded_dwords = _BitField("kernarg_preload", 0, 7)
    first_preloaded_dword = _BitField("kernarg_preload", 7, 9)

    @property
    def group_ids(self) -> list[bool]:
        """For each axis, whether the workgroup id is enabled in an SGPR."""
        return [bool(self._group_ids >> axis & 1) for axis in range(3)]

    @classmethod
    def from_bytes(cls, data: bytes) -> KernelDescriptor:
        if len(data) != DESCRIPTOR_SIZE:
            raise InputError(f"kernel descriptor: expected {DESCRIPTOR_SIZE} bytes, got {len(data)}")
        return cls(*_LAYOUT.unpack(data))
