"""Escapes user text as Markdown code, in which no renderer interprets markup, links or mentions."""

import re


def format_code_span(value: object) -> str:
    text = " ".join(str(value).split())
    fence = _make_fence(text, 1)
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def format_code_block(text: str, language: str = "text") -> str:
    fence = _make_fence(text, 3)
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def _make_fence(text: str, min_length: int) -> str:
    """Return a fence of at least `min_length` backticks that is longer than every backtick run in `text`."""
    return "`" * max([min_length, *(len(run) + 1 for run in re.findall("`+", text))])
