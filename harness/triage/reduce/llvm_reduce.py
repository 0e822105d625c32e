"""Runs `llvm-reduce` with a callback in this process as its interestingness test."""

import os
import select
import shlex
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from harness.compiler.toolchain.machine_failures import convert_os_errors
from harness.compiler.toolchain.tools import start_process
from harness.core.processes import kill_process_group

_EXTRA_DELTA_PASSES = (
    "operands-skip",
    "simplify-instructions",
    "simplify-cfg",
    "operand-bundles",
    "metadata",
    "di-metadata",
    "named-metadata",
    "module-data",
    "aliases",
)
_POLL_SECONDS = 0.05


def list_extra_passes(tool: Path) -> list[str]:
    """Return the delta passes of `tool` that add to the built-in edits without introducing `poison`."""
    with convert_os_errors("run llvm-reduce"):
        process = subprocess.run([tool, "--print-delta-passes"], capture_output=True, text=True, check=False)
    available_passes = (process.stdout + process.stderr).split()
    return [name for name in _EXTRA_DELTA_PASSES if name in available_passes]


def run_llvm_reduce(
    tool: Path, ir: str, is_interesting: Callable[[str], bool], arguments: Sequence[str] = ()
) -> str | None:
    """Return the reduced IR, or None if `tool` fails. Its test script calls `is_interesting` through two FIFOs."""
    with convert_os_errors("run llvm-reduce"), tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        request_fifo, response_fifo, script = directory / "questions", directory / "answers", directory / "test.sh"
        os.mkfifo(request_fifo)
        os.mkfifo(response_fifo)
        request_path, response_path = shlex.quote(str(request_fifo)), shlex.quote(str(response_fifo))
        script.write_text(f'printf "%s\\n" "$1" > {request_path}\nread status < {response_path}\nexit "$status"\n')
        (directory / "input.ll").write_text(ir)
        # Opened read-write, a FIFO neither blocks on open nor reaches EOF between tests.
        with request_fifo.open("r+b", buffering=0) as requests, response_fifo.open("r+b", buffering=0) as responses:
            process = start_process(
                [tool, "--test=/bin/sh", f"--test-arg={script}", *arguments, "-o", "output.ll", "input.ll"],
                {"TMPDIR": name},
                cwd=directory,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                process_group=0,
            )
            try:
                while process.poll() is None:
                    if select.select([requests], [], [], _POLL_SECONDS)[0]:
                        file = directory / os.fsdecode(requests.readline().removesuffix(b"\n"))
                        responses.write(b"0\n" if is_interesting(file.read_text()) else b"1\n")
            finally:
                kill_process_group(process)
        output = directory / "output.ll"
        return output.read_text() if process.returncode == 0 and output.exists() else None
