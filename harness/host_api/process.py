"""Runs a linked offload application natively, with its kernels on the simulator, and determines the outcome."""

import os
import re
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO

from harness.amdgcn.access_table import AccessClassifier
from harness.amdgcn.target import Target
from harness.compiler.toolchain.installation import find_host_runtime_directories
from harness.compiler.toolchain.machine_failures import EXTERNAL_SIGNALS, convert_os_errors
from harness.compiler.toolchain.tools import start_process
from harness.core.options import SimulationOptions
from harness.core.processes import kill_process_group, open_memory_file
from harness.core.results import Fault, Outcome
from harness.errors import InputError, MachineError
from harness.host_api import library
from harness.host_api.images import read_required_features
from harness.host_api.kernel_names import stabilize_kernel_names
from harness.host_api.output import read_normalized, read_tail, require_free_space
from harness.host_api.queues import KernelRun
from harness.host_api.signals import ARENA_BYTES
from harness.host_api.supervisor import Supervisor
from harness.sim.runtime.device import Device

_MACHINE_SIGNALS = (*EXTERNAL_SIGNALS, signal.SIGXCPU, signal.SIGXFSZ)
_LOADER_KERNELS = ("amdgcn.device.init", "amdgcn.device.fini")
_MAX_STDERR_LINES = 12
_LOADER_FAILURE_STATUS = 127


@dataclass(frozen=True)
class ApplicationRun:
    fault: Fault | None
    exit_code: int | None
    """Negative for a signal, and None if the harness terminated the application."""
    stdout: str
    stderr: str
    kernels: tuple[KernelRun, ...]
    seconds: dict[str, float]
    normalized_stdout: str = ""
    """A prefix of the output, with single spaces between its tokens. `stdout` is only the output's tail."""

    @property
    def instructions(self) -> int:
        return sum(run.instructions for run in self.kernels)

    @property
    def peak_stack(self) -> int:
        return max((run.peak_stack for run in self.kernels), default=0)


@convert_os_errors("run the application")
def run_application(
    executable: Path | bytes,
    arguments: Sequence[str],
    target: Target,
    options: SimulationOptions,
    toolchain: Path | None,
    *,
    capture: bool,
    stdin: bytes | None = None,
    compared_length: int = 0,
    classify_accesses: AccessClassifier | None = None,
) -> ApplicationRun:
    """
    The application inherits the harness's input if `stdin` is None, and its output streams unless `capture` is set.

    `compared_length` is the maximum length of the result's `normalized_stdout`.
    """
    device = Device(options, classify_accesses)
    with ExitStack() as stack:
        directory = Path(stack.enter_context(TemporaryDirectory(prefix="harness-")))
        (directory / library.FILE_NAME).write_bytes(library.get_hsa_library(toolchain))
        (directory / f"{library.FILE_NAME}.1").symlink_to(library.FILE_NAME)
        if isinstance(executable, bytes):
            (directory / "program").write_bytes(executable)
            (executable := directory / "program").chmod(0o700)
        features = read_required_features(executable.read_bytes(), target)
        redirections = (stdin is not None, capture, capture)
        streams = [stack.enter_context(TemporaryFile()) if is_redirected else None for is_redirected in redirections]
        if stdin and streams[0]:
            streams[0].write(stdin)
            streams[0].seek(0)
        harness_socket, child_socket = map(stack.enter_context, socket.socketpair())
        signal_descriptor = stack.enter_context(open_memory_file()).fileno()
        os.ftruncate(signal_descriptor, ARENA_BYTES)
        directories = [directory, *(find_host_runtime_directories(toolchain) if toolchain else ())]
        search_path = [stack.enter_context(_open_for_loader(path)) for path in directories]
        environment = _create_environment(search_path, child_socket.fileno(), options)
        command = [str(executable.absolute()), *arguments]
        process = _start_application(command, environment, [child_socket.fileno(), signal_descriptor], streams)
        stack.callback(kill_process_group, process)
        child_socket.close()
        supervisor = Supervisor(process, harness_socket, device, target, features, signal_descriptor)
        fault, processor = supervisor.serve_application(), supervisor.runtime.processor
        if fault and features.get("xnack"):
            fault = _explain_host_access(fault, process.pid)
        if not fault and -process.returncode in _MACHINE_SIGNALS:
            name = signal.Signals(-process.returncode).name
            raise MachineError(f"the application was killed by {name}: resource exhaustion or an external signal")
        for stream in filter(None, streams[1:]):
            require_free_space(stream)
        stdout, stderr = (read_tail(stream) if stream else "" for stream in streams[1:])
        normalized_text = read_normalized(streams[1], compared_length) if streams[1] else ""
        if process.returncode == _LOADER_FAILURE_STATUS and not processor.runs:
            _require_libraries(executable, environment)
    exit_code = None if fault else process.returncode
    seconds = {"host": supervisor.clock.seconds, "simulate": processor.seconds}
    fault = fault or _classify_exit(process.returncode, processor.runs, stderr)
    fault = fault and _stabilize_fault(fault)
    return ApplicationRun(fault, exit_code, stdout, stderr, tuple(processor.runs), seconds, normalized_text)


@contextmanager
def _open_for_loader(directory: Path) -> Iterator[str]:
    """Yield a path to `directory` for LD_LIBRARY_PATH, which has no escape for its separators or for `$LIB`."""
    if not re.search("[$:;]", str(directory)):
        yield str(directory)
        return
    descriptor = os.open(directory, os.O_PATH)
    try:
        yield f"/proc/{os.getpid()}/fd/{descriptor}"
    finally:
        os.close(descriptor)


def _create_environment(search_path: Sequence[str], socket_fd: int, options: SimulationOptions) -> dict[str, str]:
    return {
        **os.environ,
        "LD_LIBRARY_PATH": os.pathsep.join(filter(None, [*search_path, os.environ.get("LD_LIBRARY_PATH")])),
        library.SOCKET_VARIABLE: str(socket_fd),
        # Buffers that libomptarget recycles would hide use-after-free bugs, and undefined contents.
        "LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD": "0",
        **({} if options.stack is None else {"LIBOMPTARGET_STACK_SIZE": str(options.stack)}),
    }


def _start_application(
    command: list[str], environment: dict[str, str], descriptors: list[int], streams: Sequence[IO[bytes] | None]
) -> subprocess.Popen[bytes]:
    stdin, stdout, stderr = streams
    sys.stdout.flush()
    return start_process(
        command, environment, pass_fds=descriptors, stdin=stdin, stdout=stdout, stderr=stderr, start_new_session=True
    )


def _require_libraries(executable: Path, environment: dict[str, str]) -> None:
    """Raise `InputError` if `ldd` finds a missing library. The loader's diagnostic may not have been captured."""
    listing = subprocess.run(["ldd", executable.absolute()], env=environment, capture_output=True, check=False)
    if missing_libraries := re.findall(r"(\S+) => not found", listing.stdout.decode(errors="replace")):
        lacks_libomp = any(name.startswith("libomp") for name in missing_libraries)
        hint = "; give --toolchain DIR, the bin directory of the LLVM that built it" if lacks_libomp else ""
        raise InputError(f"{executable.name} cannot start without {', '.join(missing_libraries)}{hint}")


def _explain_host_access(fault: Fault, pid: int) -> Fault:
    """Make `fault` unsupported if process `pid` maps its address: with XNACK, a GPU may access any such page."""
    if fault.outcome is not Outcome.MEMORY_FAULT or fault.space != "global" or fault.address is None:
        return fault
    mappings = re.findall(rb"(?m)^(\w+)-(\w+) r", Path(f"/proc/{pid}/maps").read_bytes())
    if not any(int(start, 16) <= fault.address < int(end, 16) for start, end in mappings):
        return fault
    message = "xnack+ code accesses host memory that is not mapped to the device: unified memory is not modelled"
    return replace(fault, outcome=Outcome.UNSUPPORTED, message=message)


def _stabilize_fault(fault: Fault) -> Fault:
    """Stabilize the kernel names in `fault`, since a prelinked executable has its compiler's original names."""
    return replace(
        fault,
        message=stabilize_kernel_names(fault.message),
        function=fault.function and stabilize_kernel_names(fault.function),
        instruction=fault.instruction and stabilize_kernel_names(fault.instruction),
        call_stack=tuple(map(stabilize_kernel_names, fault.call_stack)),
        listing=tuple(map(stabilize_kernel_names, fault.listing)),
    )


def _classify_exit(status: int, kernels: list[KernelRun], stderr: str) -> Fault | None:
    exit_message = f"was killed by {signal.strsignal(-status)}" if status < 0 else f"exited with status {status}"
    exit_message = "\n".join([f"the application {exit_message}", *stderr.splitlines()[-_MAX_STDERR_LINES:]])
    if all(run.kernel in _LOADER_KERNELS for run in kernels):
        return Fault(Outcome.HOST_FALLBACK, f"no kernel ran on the simulator, and {exit_message}")
    return Fault(Outcome.WRONG_RESULT, exit_message) if status else None
