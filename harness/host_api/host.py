"""The connection to a running application, through the stubs of `templates/offload/hsa.ll.j2`."""

import socket
import struct
from collections.abc import Callable
from enum import IntEnum
from time import monotonic

from harness.errors import MachineError

MAX_ARGUMENTS = 10
"""The maximum argument count of an HSA function. All arguments are integers or pointers."""
_REQUEST = struct.Struct(f"<q{MAX_ARGUMENTS}Qq")
_COMMAND = struct.Struct("<5Q")
_CALL_RESULT = -1
_PAGE_SIZE = 4096
_MAP_FAILED = (1 << 64) - 1
POLL_SECONDS = 0.05
type _Poll = Callable[[], bool]


class StubCommand(IntEnum):
    RETURN = 0
    READ = 1
    WRITE = 2
    CALL = 3
    SERVICE = 4


class _Service(IntEnum):
    ALLOCATE = 0
    FREE = 1
    PRINT = 2
    MAP_SHARED = 3


class DisconnectedError(Exception):
    """The application has exited, or has closed its socket."""


class HostConnection:
    def __init__(self, connection: socket.socket, is_running: _Poll) -> None:
        """`is_running` is polled before each request and while the socket blocks. It may raise."""
        self._connection, self._is_running = connection, is_running
        connection.settimeout(POLL_SECONDS)
        self._handle_call: Callable[[int, list[int]], int]
        self.application_seconds = 0.0
        """The wall time between requests, in which the harness was not serving the application."""

    def serve_requests(self, handle_call: Callable[[int, list[int]], int]) -> None:
        """Pass each request's function index and arguments to `handle_call`, until `DisconnectedError`."""
        self._handle_call = handle_call
        while True:
            self._await_result()

    def read_memory(self, address: int, size: int) -> bytearray:
        self._send_command(StubCommand.READ, address, size)
        return self._receive_bytes(size, self._is_running)

    def read_string(self, address: int) -> str:
        text = bytearray()
        while 0 not in text:
            next_address = address + len(text)
            text += self.read_memory(next_address, _PAGE_SIZE - next_address % _PAGE_SIZE)
        return text[: text.index(0)].decode(errors="replace")

    def write_memory(self, address: int, data: bytes | memoryview) -> None:
        self._send_command(StubCommand.WRITE, address, len(data))
        self._send_bytes(data)

    def write_struct(self, address: int, layout: str, *values: int) -> None:
        self.write_memory(address, struct.pack("<" + layout, *values))

    def call_function(self, function: int, *arguments: int) -> int:
        self._send_command(StubCommand.CALL, function, *arguments)
        return self._await_result()

    def allocate_memory(self, size: int) -> int:
        if not (address := self._call_service(_Service.ALLOCATE, _PAGE_SIZE, size + -size % _PAGE_SIZE)):
            raise MachineError(f"out of memory: the application cannot allocate {size:,} bytes of host memory")
        return address

    def map_shared_file(self, descriptor: int, size: int) -> int:
        """Map the file that the application inherited as `descriptor`, and return the mapping's address."""
        if (address := self._call_service(_Service.MAP_SHARED, descriptor, size)) == _MAP_FAILED:
            raise MachineError(f"the application cannot map {size:,} bytes of shared memory")
        return address

    def free_memory(self, address: int) -> None:
        self._call_service(_Service.FREE, address)

    def write_stdout(self, text: bytes) -> None:
        """Write `text` to the application's `stdout` stream, so that it is ordered with the host code's output."""
        self.write_memory(buffer := self.allocate_memory(len(text)), text)
        self._call_service(_Service.PRINT, buffer, len(text))
        self.free_memory(buffer)

    def _call_service(self, service: _Service, *arguments: int) -> int:
        self._send_command(StubCommand.SERVICE, service, *arguments)
        return self._await_result()

    def _await_result(self) -> int:
        while True:
            self._is_running()
            function, *arguments = self._receive_request()
            if function == _CALL_RESULT:
                return int(arguments[0])
            self._send_command(StubCommand.RETURN, self._handle_call(function, arguments))

    def _receive_request(self) -> list[int]:
        """Estimate the elapsed time until the request supplies the stub's measurement, which excludes latency."""
        seconds_before, started_at = self.application_seconds, monotonic()

        def poll_process() -> bool:
            self.application_seconds = seconds_before + monotonic() - started_at
            return self._is_running()

        *request, nanoseconds = _REQUEST.unpack(self._receive_bytes(_REQUEST.size, poll_process))
        self.application_seconds = max(self.application_seconds, seconds_before + nanoseconds / 1e9)
        return request

    def _send_command(self, command: StubCommand, *operands: int) -> None:
        self._send_bytes(_COMMAND.pack(command, *(operand % (1 << 64) for operand in (*operands, 0, 0, 0)[:4])))

    def _send_bytes(self, data: bytes | memoryview) -> None:
        self._transfer_bytes(self._connection.send, memoryview(data), self._is_running)

    def _receive_bytes(self, size: int, is_running: _Poll) -> bytearray:
        self._transfer_bytes(self._connection.recv_into, memoryview(data := bytearray(size)), is_running)
        return data

    def _transfer_bytes(self, transfer: Callable[[memoryview], int], remaining: memoryview, is_running: _Poll) -> None:
        while remaining:
            try:
                byte_count = transfer(remaining)
            except TimeoutError:
                if is_running():
                    continue
                byte_count = 0
            except ConnectionError:
                byte_count = 0
            if not byte_count:
                raise DisconnectedError
            remaining = remaining[byte_count:]
