"""Fingerprints an LLVM build from file metadata, without reading the files."""

import os
import re
import subprocess
from pathlib import Path

from harness.compiler.toolchain.machine_failures import check_machine_failure, convert_os_errors
from harness.core.cache import hash_key

_TOOLS = (
    "opt",
    "llc",
    "llvm-link",
    "clang",
    "clang++",
    "flang",
    "flang-new",
    "ld.lld",
    "clang-linker-wrapper",
    "clang-offload-packager",
    "llvm-offload-binary",
)
_LIBRARY = re.compile(r"^\t(?:\S+ => )?(/.*) \(0x[0-9a-f]+\)$", re.MULTILINE)
_ELF_MAGIC = b"\x7fELF"


def compute_toolchain_identity(directory: Path) -> str:
    """
    Return a hash that changes with any compilation tool in `directory`, its shared libraries or configuration files.

    A wrapper script can run anything, so a toolchain that has one gets a new identity on each call.
    """
    with convert_os_errors(f"inspect the toolchain in {directory}"):
        tools = {name: (directory / name).resolve() for name in _TOOLS if (directory / name).is_file()}
        if find_wrapper_scripts(directory):
            return os.urandom(32).hex()
        # ldd fails for a static tool, but continues with the others.
        ldd = subprocess.run(["ldd", *set(tools.values())], capture_output=True, text=True, check=False)
        if ldd.returncode:
            check_machine_failure("ldd", ldd.returncode, "", ldd.stderr)
        libraries = map(Path, sorted(set(_LIBRARY.findall(ldd.stdout))))
        configurations = sorted(filter(Path.is_file, directory.glob("*.cfg")))
        files = [*tools.items(), *((str(path), path) for path in (*libraries, *configurations))]
        return hash_key([str(directory), *(f"{name} {_format_file_status(file)}" for name, file in files)])


def find_wrapper_scripts(directory: Path) -> list[str]:
    """Return the names of the compilation tools in `directory` that are not ELF executables."""
    return [name for name in _TOOLS if (directory / name).is_file() and not _is_elf(directory / name)]


def _is_elf(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_ELF_MAGIC)) == _ELF_MAGIC


def _format_file_status(file: Path) -> str:
    """A copy or a reproducible build can preserve the size and the modification time, but never the change time."""
    status = file.stat()
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
