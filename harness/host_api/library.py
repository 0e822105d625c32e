"""Builds the stub HSA library."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from harness.compiler.toolchain.tools import ToolError, run_tool
from harness.core import jit
from harness.core.cache import get_or_compute_bytes
from harness.core.options import CompileOptions
from harness.core.paths import TEMPLATES
from harness.errors import InputError
from harness.host_api.agents import CLOCK_HERTZ
from harness.host_api.host import MAX_ARGUMENTS, StubCommand
from harness.host_api.hsa import FUNCTIONS
from harness.host_api.signals import VALUE_OFFSET
lazy from harness.core.templating import render_bundled_template

FILE_NAME = "libhsa-runtime64.so"
SOCKET_VARIABLE = "HARNESS_HSA_SOCKET"
_TEMPLATE = "offload/hsa.ll.j2"
_TEMPLATE_PARAMETERS = {
    "functions": FUNCTIONS,
    "argument_count": MAX_ARGUMENTS,
    "commands": tuple(StubCommand),
    "socket_variable": SOCKET_VARIABLE,
    "signal_value_offset": VALUE_OFFSET,
    "nanoseconds_per_tick": 10**9 // CLOCK_HERTZ,
}


def get_hsa_library(toolchain: Path | None) -> bytes:
    key = [(TEMPLATES / _TEMPLATE).read_text(), repr(_TEMPLATE_PARAMETERS), *jit.get_host_identity()]
    return get_or_compute_bytes("hsa", key, lambda: _build_library(toolchain))


def _build_library(toolchain: Path | None) -> bytes:
    linker = (toolchain and shutil.which("ld.lld", path=toolchain)) or shutil.which("ld.lld") or shutil.which("ld")
    if not linker:
        raise InputError("building the HSA library needs a linker: give --toolchain, or put ld.lld or ld on PATH")
    ir = render_bundled_template(_TEMPLATE, **_TEMPLATE_PARAMETERS)
    with TemporaryDirectory(prefix="harness-") as directory:
        Path(directory, "stubs.o").write_bytes(jit.compile_for_host(ir))
        command = [linker, "-shared", "-soname", f"{FILE_NAME}.1", "stubs.o", "-o", FILE_NAME]
        try:
            run_tool(command, cwd=Path(directory), timeout=CompileOptions.compile_timeout)
        except ToolError as error:
            raise InputError(f"{linker} cannot link the HSA library:\n{error.messages}") from None
        return Path(directory, FILE_NAME).read_bytes()
