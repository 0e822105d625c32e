"""Finds the parts of an LLVM installation that an offload application needs."""

import os
import shutil
from pathlib import Path

from harness.compiler.toolchain.external import ExternalToolchain
from harness.compiler.toolchain.interface import Toolchain
from harness.core.options import CompileOptions
from harness.core.results import FaultError
from harness.errors import InputError

_HOST_RUNTIME = "libomptarget.so*"
_DEVICE_RUNTIME_FLAGS = {
    "libomptarget.devicertl.a": ["-lomptarget.devicertl"],
    "amdgpu-amd-amdhsa/libompdevice.a": ["-Xoffload-linker", "-lompdevice"],
    "amdgcn-amd-amdhsa/libompdevice.a": ["-Xoffload-linker", "-lompdevice"],
}


def describe_missing_application_tools(toolchain: Toolchain, driver: str) -> str | None:
    """Return why `toolchain` cannot build an offload application with `driver`, or None if it can."""
    if not isinstance(toolchain, ExternalToolchain):
        return f"the bundled LLVM has no {driver}; use --toolchain DIR"
    if not toolchain.has_tool(driver):
        return f"the toolchain in {toolchain.bin} has no {driver}"
    missing_tools = [name for name in ("clang-linker-wrapper", "opt") if not toolchain.has_tool(name)]
    if not toolchain.has_tool("ld.lld") and not shutil.which("ld.lld"):
        missing_tools.append("ld.lld")
    if not _has_host_runtime(toolchain, driver):
        missing_tools.append("libomptarget")
    if not missing_tools:
        return None
    return f"the toolchain in {toolchain.bin} cannot link offload applications: it has no {', '.join(missing_tools)}"


def find_host_runtime_directories(bin_directory: Path) -> list[Path]:
    """Return the directories that contain libomptarget. The driver does not record them in the executable."""
    prefix = bin_directory.resolve().parent
    patterns = (f"{lib}/{triple}{_HOST_RUNTIME}" for lib in ("lib", "lib64") for triple in ("", "*-linux-*/"))
    return sorted({library.parent for pattern in patterns for library in prefix.glob(pattern)})


def select_device_runtime(toolchain: ExternalToolchain, choice: str) -> tuple[str, list[str]]:
    """Resolve `choice` to `toolchain` or `harness`. Also return the driver flags that link the toolchain's runtime."""
    lib = toolchain.bin.resolve().parent / "lib"
    for pattern, flags in _DEVICE_RUNTIME_FLAGS.items() if choice != "harness" else ():
        if libraries := [*lib.glob(pattern), *lib.glob(f"*/{pattern}")]:
            return "toolchain", [f"-L{libraries[0].parent}", *flags]
    if choice == "toolchain":
        raise InputError(f"--device-runtime toolchain: {lib} has no {' or '.join(_DEVICE_RUNTIME_FLAGS)}")
    return "harness", []


def _has_host_runtime(toolchain: ExternalToolchain, driver: str) -> bool:
    search_path = filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep))
    if find_host_runtime_directories(toolchain.bin) or any(any(Path(path).glob(_HOST_RUNTIME)) for path in search_path):
        return True
    # `bin` may contain only symlinks or wrapper scripts. The resource directory is PREFIX/lib/clang/VERSION.
    try:
        output = toolchain.run_command(
            [toolchain.get_tool_path(driver), "-print-resource-dir"], timeout=CompileOptions.compile_timeout
        )
    except FaultError:
        return False
    return bool(find_host_runtime_directories(Path(os.fsdecode(output.value.strip()), "../..")))
