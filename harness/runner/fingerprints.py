"""Hashes everything that a result depends on, so that `--resume` reuses no stale result."""

from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from pathlib import Path

from harness.compiler.pass_manager import is_cacheable, resolve_passes
from harness.compiler.toolchain import find_toolchain
from harness.core.cache import hash_key, hash_sources
from harness.core.files import read_file
from harness.core.options import CompileOptions
from harness.core.paths import PACKAGE, TEMPLATES
from harness.execution.variant import Variant


@cache
def get_tool_versions() -> dict[str, str]:
    """`build` distinguishes two checkouts that have the same version number."""
    build = hash_sources(PACKAGE, TEMPLATES)[:16]
    return {"harness": version("amdgcn-harness"), "build": build, "llvmlite": version("llvmlite")}


def get_toolchain_versions(directories: Iterable[Path | None]) -> dict[str, str]:
    return {str(path or "bundled"): ".".join(map(str, find_toolchain(path).version)) for path in directories}


class Fingerprints:
    """Hashes a case file or a set of compile options once, for all the variants that share it."""

    def __init__(self) -> None:
        self._hash_case = cache(lambda path: hash_key([read_file(path), repr(get_tool_versions())]))
        self._describe_compiler = cache(_describe_compiler)

    def compute_fingerprint(self, variant: Variant) -> str | None:
        """None for a user's pass, which can import anything, and for a workload whose inputs cannot be known."""
        compiler = self._describe_compiler(variant.compile)
        if not compiler or not (inputs := variant.workload.get_fingerprint()):
            return None
        case = self._hash_case(variant.case.path)
        return hash_key([case, variant.rerun_command, inputs, compiler, repr(variant.simulation)])[:32]


def _describe_compiler(options: CompileOptions) -> str | None:
    toolchain = find_toolchain(options.toolchain)
    can_cache = all(map(is_cacheable, resolve_passes(options.passes, toolchain)))
    return f"{toolchain.identity} {options}" if can_cache else None
