"""Orders a compiler's diagnostics for an error message."""

import re

_DIAGNOSTIC_START = re.compile(r"(?:\S.*?: )??(?:fatal )?(?P<severity>error|warning|remark|portability): ")
_INCLUDE_CONTEXT = "In file included from "


def sort_errors_first(output: str) -> str:
    """Move the errors in `output` before the warnings, each with its include stack, source excerpt and notes."""
    errors: list[str] = []
    warnings: list[str] = []
    include_stack: list[str] = []
    destination = errors
    for line in output.strip().splitlines():
        if line.startswith(_INCLUDE_CONTEXT):
            include_stack.append(line)
            continue
        if start := _DIAGNOSTIC_START.match(line):
            destination = errors if start["severity"] == "error" else warnings
        destination += [*include_stack, line]
        include_stack.clear()
    return "\n".join([*errors, *warnings, *include_stack])
