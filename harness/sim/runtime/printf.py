"""
Serves device `printf`, which the device requests with an `s_sendmsg` interrupt.

M0 is the private address of each active lane's request: the addresses of the format and of the arguments, and the
maximum alignment of an argument. The return value overwrites that last field. The allocator's requests use
the same interrupt; see `heap`.
"""

import ctypes
import re
import struct
from typing import Any

from harness.core.fault_kinds import FaultKind
from harness.core.results import Fault, FaultError, Outcome
from harness.sim.codegen import state
from harness.sim.codegen.state import DATA, MEMORY_STRIDE, PRIVATE_APERTURE, SHARED_APERTURE, VALID_BITS
from harness.sim.runtime.dispatch import Dispatch
from harness.sim.runtime.faults import describe_undefined_symbol, describe_unsupported
from harness.sim.runtime.heap import serve_heap_request

_CONVERSION = re.compile(rb"%([-+ #0]*)(\*|\d*)(?:\.(\*|\d*))?(hh|h|ll|l|j|z|t|)(.?)", re.DOTALL)
_REQUEST = struct.Struct("<QQI")
_RESULT = _REQUEST.size - 4
_MAX_CONVERSION_BYTES = 1 << 16


def serve_printf(dispatch: Dispatch) -> bytes:
    wave, text = dispatch.current_wave, b""
    request = PRIVATE_APERTURE + wave.read_integer(state.M0, 4)
    for lane in wave.list_active_lanes():
        wave.lane = lane
        if not serve_heap_request(dispatch, lane, request - PRIVATE_APERTURE):
            text += _PrintfCall(dispatch, lane, request).format_output()
    wave.micro_op += ctypes.sizeof(state.EncodedMicroOp)
    return text


class _PrintfCall:
    def __init__(self, dispatch: Dispatch, lane: int, request: int) -> None:
        self._memory, self._wave, self._lane = dispatch.memory, dispatch.current_wave, lane
        self._loaded_code = dispatch.loaded_code
        self._track_definedness, self._request = dispatch.loaded_code.engine.track_definedness, request
        self._format, self._next_argument, self._alignment = _REQUEST.unpack(self._read_bytes(request, _REQUEST.size))

    def format_output(self) -> bytes:
        text = _CONVERSION.sub(self._format_conversion, self._read_string(self._format))
        for address, byte in enumerate(len(text).to_bytes(4, "little"), self._request + _RESULT):
            for layer, value in ((DATA, byte), (VALID_BITS, 0xFF)):
                self._memory.arena[layer * MEMORY_STRIDE + self._get_arena_offset(address)] = value
        return text

    def _get_arena_offset(self, address: int) -> int:
        wave = self._wave
        if 0 <= (offset := address - PRIVATE_APERTURE) < wave.private_size:
            return int(wave.scratch_offset + ((offset & ~3) << wave.lane_shift) + 4 * self._lane + offset % 4)
        if 0 <= (offset := address - SHARED_APERTURE) < wave.lds_size:
            return int(wave.lds_offset + offset)
        if allocation := self._memory.find_allocation(address):
            return allocation.slice_range(address, 1).arena_offset
        if name := self._loaded_code.find_undefined_symbol(address):
            raise FaultError(describe_undefined_symbol("prints", name))
        message = f"printf reads address {address:#x}: out of bounds, {self._memory.describe_address(address)}"
        kind = FaultKind.OUT_OF_BOUNDS
        raise FaultError(Fault(Outcome.MEMORY_FAULT, message, access="load", address=address, kind=kind))

    def _read_byte(self, address: int) -> int:
        arena_offset = self._get_arena_offset(address)
        if self._track_definedness and self._memory.arena[VALID_BITS * MEMORY_STRIDE + arena_offset] != 0xFF:
            kind = FaultKind.UNDEFINED_PRINTF_ARGUMENT
            raise FaultError(Fault(Outcome.UNINITIALIZED, "printf reads undefined bits", address=address, kind=kind))
        return int(self._memory.arena[arena_offset])

    def _read_bytes(self, address: int, size: int) -> bytes:
        return bytes(map(self._read_byte, range(address, address + size)))

    def _read_string(self, address: int, limit: int = -1) -> bytes:
        text = bytearray()
        while len(text) != limit and (byte := self._read_byte(address + len(text))):
            text.append(byte)
        return bytes(text)

    def _read_argument(self, layout: str) -> Any:
        size = struct.calcsize(layout)
        self._next_argument += -self._next_argument % min(size, self._alignment or 1)
        data = self._read_bytes(self._next_argument, size)
        self._next_argument += len(data)
        return struct.unpack(layout, data)[0]

    def _format_conversion(self, match: re.Match[bytes]) -> bytes:
        """Reads the argument of the conversion `match`, and formats it with the host's `snprintf`."""
        _, width, precision, length, specifier = match.groups()
        if specifier == b"%":
            return specifier
        star_arguments = [self._read_argument("<i") for field in (width, precision) if field == b"*"]
        value: object
        if specifier and specifier in b"diuoxXcp":
            is_wide = specifier == b"p" or length not in (b"", b"h", b"hh")
            value = ctypes.c_int64(self._read_argument("<q")) if is_wide else self._read_argument("<i")
        elif specifier and specifier in b"fFeEgGaA":
            value = ctypes.c_double(self._read_argument("<d"))
        elif specifier == b"s" and not length:
            limit = -1 if precision is None else star_arguments[-1] if precision == b"*" else int(precision or 0)
            value = self._read_string(address, limit) if (address := self._read_argument("<Q")) else None
        else:
            raise FaultError(describe_unsupported(f"printf's {match[0].decode(errors='replace')}"))
        buffer = ctypes.create_string_buffer(_MAX_CONVERSION_BYTES)
        size = ctypes.CDLL(None).snprintf(buffer, ctypes.c_size_t(len(buffer)), match[0], *star_arguments, value)
        if not 0 <= size < _MAX_CONVERSION_BYTES:
            message = f"a printf conversion produces more than {_MAX_CONVERSION_BYTES:,} bytes"
            raise FaultError(Fault(Outcome.UNSUPPORTED, message, kind=FaultKind.OUTPUT_LIMIT))
        return buffer.raw[:size]
