"""Reads the manual's pages and runs their examples. The convention is in docs/code-map.md."""

import os
import re
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
_FILE_NAME = re.compile(r"(?:;|#|//|!|\{#) ([\w-]+(?:\.\w+)+)(?: #\})?\n")
_TIME = r"\d[\d,.]* s\b"


@dataclass(frozen=True)
class Example:
    """A command of a `console` block, and the lines that stand below it."""

    command: str
    expected_output: str

    @property
    def status(self):
        stated = re.search(r"# exits (\d+)", self.command)
        return int(stated[1]) if stated else 0

    def run_command(self, directory):
        """With this checkout's harness, installed or not."""
        script = f'harness() {{ {shlex.quote(sys.executable)} -m harness "$@"; }}\n{self.command}'
        return subprocess.run(
            ["bash", "-c", script],
            cwd=directory,
            env=os.environ | {"PYTHONPATH": str(ROOT), "COLUMNS": "120"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )

    def matches_output(self, output):
        pattern = "".join(map(_build_line_pattern, _normalize_lines(self.expected_output)))
        return bool(re.search(f"^{pattern}", "".join(f"{line}\n" for line in _normalize_lines(output)), re.MULTILINE))


def _normalize_lines(text):
    return [" ".join(line.split()) for line in text.splitlines() if line.strip()]


def _build_line_pattern(line):
    if line == "...":
        return r"(?:.*\n)*?"
    return ".*".join(_TIME.join(map(re.escape, re.split(_TIME, part))) for part in line.split("...")) + "\n"


class Page:
    def __init__(self, name):
        self.name, self.path = name, ROOT / name
        self.text = self.path.read_text()
        self.tokens = MarkdownIt().enable("table").parse(self.text)

    def get_blocks(self, *languages):
        """The text of the fenced blocks of these kinds, or of all."""
        return [
            token.content
            for token in self.tokens
            if token.type == "fence" and (not languages or token.info in languages)
        ]

    def get_inline_tokens(self, token_type):
        return [
            child
            for token in self.tokens
            if token.type == "inline"
            for child in token.children
            if child.type == token_type
        ]

    @property
    def examples(self):
        found = [example for block in self.get_blocks("console") for example in re.split(r"(?m)^\$ ", block)[1:]]
        return [Example(*re.split(r"(?<!\\)\n", example, maxsplit=1)) for example in found]

    def write_files(self, directory):
        for block in self.get_blocks():
            if name := _FILE_NAME.match(block):
                (directory / name[1]).write_text(block)


PAGES = [Page(str(path.relative_to(ROOT))) for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")))]
