"""Serves a running application's HSA calls, and enforces `host_timeout`."""

import socket
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from time import monotonic

from harness.amdgcn.target import Target
from harness.core.results import Fault, FaultError, Outcome
from harness.host_api.host import POLL_SECONDS, DisconnectedError, HostConnection
from harness.host_api.host_clock import HostClock, read_thread_times
from harness.host_api.hsa import HsaRuntime
from harness.sim.runtime.device import Device


class Supervisor:
    def __init__(
        self,
        process: subprocess.Popen[bytes],
        connection: socket.socket,
        device: Device,
        target: Target,
        features: Mapping[str, bool],
        signal_descriptor: int,
    ) -> None:
        self._process, self._timeout = process, device.options.host_timeout
        self._host = HostConnection(connection, self._is_running)
        self.runtime = HsaRuntime(self._host, device, target, features, signal_descriptor)
        self.clock = HostClock()
        self._next_sample_at = 0.0

    def serve_application(self) -> Fault | None:
        """Serve HSA calls until the application exits. Return the fault that requires terminating it, if any."""
        try:
            with suppress(DisconnectedError):
                self._host.serve_requests(self.runtime.handle_call)
            while self._is_running():
                started_at = monotonic()
                with suppress(subprocess.TimeoutExpired):
                    self._process.wait(POLL_SECONDS)
                self._host.application_seconds += monotonic() - started_at
        except FaultError as error:
            return error.fault
        return None

    def _is_running(self) -> bool:
        if monotonic() < self._next_sample_at:
            return True
        self._next_sample_at = monotonic() + POLL_SECONDS / 2
        self.clock.record_sample(self._host.application_seconds, read_thread_times(self._process.pid))
        if self._process.poll() is not None:
            self._next_sample_at = 0.0
            return False
        if self.clock.seconds > self._timeout:
            message = f"the host code exceeded its limit of {self._timeout:g} s; raise it with --host-timeout"
            raise FaultError(Fault(Outcome.TIMEOUT, message))
        return True
