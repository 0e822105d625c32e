"""Prepares inline assembly for the bundled LLVM, which has no AMDGPU assembler."""

import re

from harness.core.results import Fault, FaultError, Outcome

# The first two alternatives consume strings and comments, in which `asm` is not a keyword.
_TOKEN = re.compile(
    r'"[^"]*"|;.*|(?P<prefix>(?<= )asm (?:(?:sideeffect|alignstack|inteldialect|unwind) )*)"(?P<template>[^"]*)"'
)
_ESCAPE = re.compile(r"\\([0-9A-Fa-f]{2})")
_ASSEMBLY_COMMENT = re.compile(r"/\*(?s:.*?)\*/|(?:;|//|^[ \t]*#)[^\r\n]*", re.MULTILINE)


def strip_asm_comments(ir: str) -> str:
    """
    Empty each inline asm template that contains only comments, and raise `unsupported` for any other.

    LLVM emits an empty template without an assembler. The operands, constraints and clobbers remain, so register
    allocation and scheduling are the same as with `llc`. `ir` is text that LLVM printed.
    """
    if " asm " not in ir:
        return ir

    def replace_token(token: re.Match[str]) -> str:
        if token["prefix"] is None:
            return token[0]
        template = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), token["template"])
        if statements := _ASSEMBLY_COMMENT.sub("", template).strip():
            message = f"the bundled LLVM has no assembler for the inline asm '{statements.splitlines()[0]}'"
            raise FaultError(Fault(Outcome.UNSUPPORTED, f"{message}; use --toolchain DIR"))
        return f'{token["prefix"]}""'

    # Even an empty `module asm` contains a newline, which needs the assembler.
    return _TOKEN.sub(replace_token, ir).replace('\nmodule asm ""', "")
