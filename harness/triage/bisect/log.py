"""Parses LLVM's output for `-opt-bisect-limit` and for its IR dump options."""

import re
from dataclasses import dataclass

_BISECT_LINE = re.compile(
    r"^BISECT: (?:NOT )?running pass \((?P<number>\d+)\) (?P<name>.*?) on (?P<unit>.*)$", re.MULTILINE
)
_BACKEND_UNIT = re.compile(r"(function|module|SCC) \((.*)\)|loop|region|basic block .*")
_IN_FUNCTION = re.compile(r".* in function (.*)")
_BOUNDARY = re.compile(r"^(?=BISECT: |(?:[#;] )?\*\*\* IR )", re.MULTILINE)
_HEADER = re.compile(r"(?:[#;] )?\*\*\* IR Dump (?:Before|After) (.*) \*\*\*")
_ARGUMENT = re.compile(r" \(([\w-]+)\)(?: on |$)")


@dataclass(frozen=True)
class OptBisectEntry:
    """One execution of a skippable pass: a step of the `-opt-bisect-limit` counter."""

    number: int
    name: str
    """The logged name, which before LLVM 22 may be a class name or a description."""
    function: str | None
    """None for a pass over the module or over several functions."""
    in_backend: bool


@dataclass(frozen=True)
class IrDump:
    name: str
    """The `llc` argument name of a backend pass, or the dump's title for a middle-end pass."""
    text: str
    step_number: int
    """The number of the last step that began before the dump."""


def parse_bisect_log(log: str) -> list[OptBisectEntry]:
    return [_create_entry(int(match["number"]), match["name"], match["unit"]) for match in _BISECT_LINE.finditer(log)]


def strip_bisect_log(message: str) -> str:
    return re.sub(r"(?m)^BISECT: .*\n?", "", message)


def _create_entry(number: int, name: str, unit: str) -> OptBisectEntry:
    if backend := _BACKEND_UNIT.fullmatch(unit):
        return OptBisectEntry(number, name, backend[2] if backend[1] == "function" else None, in_backend=True)
    if loop := _IN_FUNCTION.fullmatch(unit):
        unit = loop[1]
    elif unit.startswith("("):
        unit = unit[1:-1]
    return OptBisectEntry(number, name, None if unit == "[module]" or ", " in unit else unit, in_backend=False)


def parse_dumps(log: str) -> list[IrDump]:
    dumps, step_index = [], 0
    for section in _BOUNDARY.split(log):
        first_line, _, text = section.partition("\n")
        if entry := _BISECT_LINE.match(first_line):
            step_index = int(entry["number"])
        elif header := _HEADER.match(first_line):
            argument = _ARGUMENT.search(header[1])
            dumps.append(IrDump(argument[1] if argument else header[1], text.strip("\n"), step_index))
    return dumps
