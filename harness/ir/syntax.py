"""The lexical rules of printed IR. They are simple, because LLVM escapes quotes and newlines in strings."""

import re

NAME = r'(?:[-\w$.]+|"[^"]*")'
"""What follows `%` or `@`."""

LOCAL = re.compile(rf'(%{NAME})|"[^"]*"|;.*|blockaddress\(@{NAME}, %{NAME}\)')
"""Group 1 is a local value, block or type. The other branches skip strings, comments and block addresses."""

GLOBAL = re.compile(rf'(@{NAME})|"[^"]*"|;.*')

_STRUCTURE = re.compile(r'"[^"]*"|[(\[{<]|[)\]}>]|, | ')
_BRACKET = re.compile(r'"[^"]*"|[(\[{<]|[)\]}>]')
_ESCAPE = re.compile(rb"\\([0-9A-Fa-f]{2}|\\)")


def split_top_level(text: str, separator: str) -> list[str]:
    """Split `text` at `separator`, which is `", "` or `" "`, except within brackets and strings."""
    fields = []
    depth = start = 0
    for token in _STRUCTURE.finditer(text):
        if token[0] in "([{<":
            depth += 1
        elif token[0] in ")]}>":
            depth -= 1
        elif depth == 0 and token[0] == separator:
            fields.append(text[start : token.start()])
            start = token.end()
    return [*fields, text[start:]] if text else []


def find_closing_bracket(text: str, open_index: int) -> int:
    """Return the index of the bracket that closes the one at index `open_index`."""
    depth = 0
    for token in _BRACKET.finditer(text, open_index):
        depth += (token[0] in "([{<") - (token[0] in ")]}>")
        if depth == 0:
            return token.start()
    raise ValueError(f"the bracket at index {open_index} is not closed in {text!r}")


def list_open_brackets(text: str) -> list[str]:
    """Return the brackets that are unclosed at the end of `text`, outermost first."""
    stack = []
    for token in _BRACKET.findall(text):
        if token in "([{<":
            stack.append(token)
        elif token in ")]}>" and stack:
            stack.pop()
    return stack


def get_symbol_name(reference: str) -> str:
    """Return the symbol name that `reference`, `@name` or `@"name"`, has in assembly and code objects."""
    name = reference[1:]
    if not name.startswith('"'):
        return name
    data = _ESCAPE.sub(lambda escape: b"\\" if escape[1] == b"\\" else bytes([int(escape[1], 16)]), name[1:-1].encode())
    return data.removeprefix(b"\x01").decode(errors="replace")
