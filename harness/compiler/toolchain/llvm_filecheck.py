"""Runs a toolchain's FileCheck executable."""

import re
import tempfile
from pathlib import Path

from harness.compiler.toolchain.interface import DirectiveError, Mismatch
from harness.compiler.toolchain.machine_failures import convert_os_errors
from harness.compiler.toolchain.tools import ToolError, run_tool
from harness.core.options import CompileOptions

_MISMATCH_STATUS = 1
_FAILED_LINE = re.compile(r"^patterns:(\d+):\d+: error: (.*)", re.MULTILINE)
_INPUT_LINE = re.compile(r"^<stdin>:\d+:\d+: note: (scanning from|found|possible intended match) here\n(.*)", re.M)
_LABELS = {"scanning from": "searching from", "found": "found at", "possible intended match": "nearest at"}


def run_filecheck(executable: Path, patterns: str, text: str) -> Mismatch | None:
    with convert_os_errors("write FileCheck's temporary files"), tempfile.TemporaryDirectory() as directory:
        Path(directory, "patterns").write_text(patterns)
        try:
            run_tool(
                [executable, "patterns", "--dump-input=never", "--allow-empty"],
                input=text.encode(),
                cwd=Path(directory),
                timeout=CompileOptions.compile_timeout,
                environment={"FILECHECK_OPTS": ""},
            )
        except ToolError as error:
            if error.status < 0:
                raise
            return _parse_failure(error)
    return None


def _parse_failure(error: ToolError) -> Mismatch:
    match = _FAILED_LINE.search(error.messages)
    line, message = (int(match[1]), match[2]) if match else (1, error.messages.strip())
    if error.status != _MISMATCH_STATUS or message.startswith("undefined variable"):
        raise DirectiveError(message, line) from None
    excerpts = ((_LABELS[label], input_line) for label, input_line in _INPUT_LINE.findall(error.messages))
    return Mismatch.from_report(line, message, excerpts)
