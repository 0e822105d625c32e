"""Debian's LLVM 22, which tests use as an oracle, and the oldest and newest supported toolchains."""

import os
import subprocess
from pathlib import Path

import pytest

from harness.amdgcn.target import TRIPLE

LLVM19 = Path("/usr/lib/llvm-19/bin")
LLVM22 = Path("/usr/lib/llvm-22/bin")
CLANG23 = Path(os.environ.get("HARNESS_TEST_CLANG23", "/opt/llvm-23/bin"))
"""conda-forge's build, which has no `opt`, `llc` or `lld`."""

needs_llvm22 = pytest.mark.skipif(
    not all((LLVM22 / tool).exists() for tool in ("llvm-mc", "clang", "ld.lld")),
    reason=f"needs Debian's llvm-22, clang-22 and lld-22 in {LLVM22}",
)
needs_llvm19 = pytest.mark.skipif(
    not all((LLVM19 / tool).exists() for tool in ("llc", "clang", "ld.lld")),
    reason=f"needs Debian's llvm-19, clang-19 and lld-19 in {LLVM19}",
)
needs_clang23 = pytest.mark.skipif(not (CLANG23 / "clang").exists(), reason=f"needs clang 23 in {CLANG23}")


def run_tool(name, *args, input=None):
    """Return the stdout of tool `name` as bytes. `input` is text or bytes. A failure raises with its stderr."""
    stdin = input.encode() if isinstance(input, str) else input
    process = subprocess.run([LLVM22 / name, *map(str, args)], input=stdin or b"", capture_output=True, check=False)
    if process.returncode:
        raise RuntimeError(f"{name} exited with {process.returncode}:\n{process.stderr.decode(errors='replace')}")
    return process.stdout


def assemble_object(text, target="gfx90a"):
    """Return the relocatable object for the assembly `text`."""
    return run_tool("llvm-mc", f"-triple={TRIPLE}", f"-mcpu={target}", "-filetype=obj", "-o", "-", input=text)
