"""Explains a parse error that is due to IR from a newer LLVM."""

import re
from dataclasses import replace

from harness.core.results import Fault, Outcome

_PRODUCER = re.compile(rb'^!\d+ = !\{!"[^"]*\b(?:clang|flang) version (\d+)\.', re.MULTILINE)
_BITCODE_PRODUCER = re.compile(r"Producer: 'LLVM(\d+)\.")
_NEW_SYNTAX = {
    23: r"target_mem:|denormal_fpenv\(|\bf0x[0-9A-F]|floating point constant invalid for type",
    22: r"target_mem[01]:|\bnocreateundeforpoison\b|\bptrtoaddr\b",
    21: r"\bcaptures\(|\berrnomem:|\bdead_on_return\b",
    20: r"\bicmp samesign\b|\busub_(?:cond|sat)\b",
}
"""Syntax patterns by the first major version that accepts them, newest first. A parse error quotes the source line."""


def add_version_hint(fault: Fault, source: bytes, toolchain_major: int) -> Fault:
    """Add a hint to an `invalid-ir` fault if the syntax or the producer of `source` is newer than `toolchain_major`."""
    if fault.outcome is not Outcome.INVALID_IR:
        return fault
    producers = [*_PRODUCER.findall(source), *_BITCODE_PRODUCER.findall(fault.message)]
    syntax_major = next((major for major, syntax in _NEW_SYNTAX.items() if re.search(syntax, fault.message)), 0)
    if (producer_major := max(map(int, producers), default=0)) > toolchain_major:
        cause = f"LLVM {producer_major} wrote this IR"
    elif syntax_major > toolchain_major:
        cause = f"This looks like the syntax of LLVM {syntax_major} or later"
    else:
        return fault
    hint = f"{cause}, and LLVM {toolchain_major} is reading it; use --toolchain DIR with a newer LLVM."
    return replace(fault, message=f"{fault.message}\n{hint}")
