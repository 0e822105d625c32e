"""HSA signals. A handle is the address of an `amd_signal_t`, in memory that the application and the harness share."""

import mmap
import struct
from dataclasses import dataclass
from enum import IntEnum
from operator import eq, ge, lt, ne

CONDITIONS = (eq, ne, lt, ge)
"""Indexed by `hsa_signal_condition_t`."""
VALUE_OFFSET = 8
_SIGNAL = struct.Struct("<qq48x")
"""`kind` and `value`. `event_mailbox_ptr` and `event_id` are 0, as for a signal that raises no interrupt."""
_VALUE = struct.Struct("<q")
MAX_SIGNALS = 1 << 18
ARENA_BYTES = MAX_SIGNALS * _SIGNAL.size


class SignalKind(IntEnum):
    USER = 1
    DOORBELL = -1


def convert_to_signed(value: int) -> int:
    return (value + (1 << 63)) % (1 << 64) - (1 << 63)


@dataclass(eq=False)
class Signal:
    handle: int
    arena: mmap.mmap
    offset: int

    @property
    def value(self) -> int:
        return int(_VALUE.unpack_from(self.arena, self.offset + VALUE_OFFSET)[0])

    @value.setter
    def value(self, value: int) -> None:
        _VALUE.pack_into(self.arena, self.offset + VALUE_OFFSET, convert_to_signed(value))


class SignalAllocator:
    def __init__(self, arena: mmap.mmap, base_address: int) -> None:
        """`base_address` is where the application has mapped `arena`."""
        self._arena, self._base_address = arena, base_address
        self._unused_offsets = iter(range(0, len(arena), _SIGNAL.size))
        self._freed_offsets: list[int] = []

    def allocate_signal(self, value: int, kind: SignalKind) -> Signal | None:
        """Return None if the arena is full."""
        offset = self._freed_offsets.pop() if self._freed_offsets else next(self._unused_offsets, None)
        if offset is None:
            return None
        _SIGNAL.pack_into(self._arena, offset, kind, convert_to_signed(value))
        return Signal(self._base_address + offset, self._arena, offset)

    def free_signal(self, signal: Signal) -> None:
        self._freed_offsets.append(signal.offset)
