"""LLVM, behind an interface with a method for each stage."""

from functools import cache
from pathlib import Path
from typing import overload

from harness.compiler.toolchain.bundled import BundledToolchain
from harness.compiler.toolchain.interface import Output, Toolchain
lazy from harness.compiler.toolchain.clang_only import ClangOnlyToolchain
lazy from harness.compiler.toolchain.external import ExternalToolchain
lazy from harness.compiler.toolchain.opt_llc import OptLlcToolchain

__all__ = ["Output", "Toolchain", "find_toolchain"]


@overload
def find_toolchain(directory: Path) -> ExternalToolchain: ...
@overload
def find_toolchain(directory: Path | None = None) -> Toolchain: ...
def find_toolchain(directory: Path | None = None) -> Toolchain:
    """Return the toolchain in `directory`, or the bundled LLVM for None."""
    return _create_toolchain(directory and directory.resolve())


@cache
def _create_toolchain(directory: Path | None) -> Toolchain:
    if directory is None:
        return BundledToolchain()
    if (directory / "clang").is_file() and not any((directory / name).is_file() for name in ("opt", "llc")):
        return ClangOnlyToolchain(directory)
    return OptLlcToolchain(directory)
