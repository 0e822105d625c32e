"""Checks that an input's target triple is AMDGPU."""

import re

from harness.amdgcn.target import TRIPLE
from harness.compiler.toolchain.bitcode import BITCODE_MAGIC, read_bitcode_triple
from harness.errors import InputError

__all__ = ["BITCODE_MAGIC", "TRIPLE_LINE", "parse_architecture", "read_triple", "require_device_ir"]

TRIPLE_LINE = re.compile(r'^[ \t]*target\s+triple\s*=\s*"([^"]*)"', re.MULTILINE)
_ARCHITECTURE = re.compile(r"amdgcn|amdgpu(?:(?P<major>\d+)(?:\.(?P<minor>[0-9a-f]+))?)?")


def read_triple(source: bytes) -> str:
    """Return the triple of IR text or bitcode, or an empty string if it has none."""
    if source.startswith(BITCODE_MAGIC):
        return read_bitcode_triple(source)
    triples = TRIPLE_LINE.findall(source.decode(errors="replace"))
    return triples[-1] if triples else ""


def parse_architecture(triple: str) -> re.Match[str] | None:
    """Match `amdgcn`, or `amdgpu` with an optional subarch in the groups `major` and `minor`."""
    return _ARCHITECTURE.fullmatch(triple.partition("-")[0])


def require_device_ir(source: bytes) -> None:
    if (triple := read_triple(source)) and not parse_architecture(triple):
        raise InputError(f"the IR is for {triple}; expected device IR for {TRIPLE}")
