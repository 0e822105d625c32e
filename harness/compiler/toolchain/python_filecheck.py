"""FileCheck for the bundled toolchain, from the `filecheck` package."""

import io
import re
import tempfile
from contextlib import redirect_stdout
from pathlib import Path

from filecheck.error import CheckError, ParseError
from filecheck.matcher import Matcher
from filecheck.options import Options
from filecheck.parser import Parser

from harness.compiler.toolchain.interface import DirectiveError, Mismatch
from harness.compiler.toolchain.machine_failures import convert_os_errors

_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_FAILED_LINE = re.compile(r"patterns:(\d+): error: (.*)")
# The line numbers that the package prints are wrong, so only the lines are shown.
_INPUT_LINE = re.compile(r"^(Current|Matching|Possible) [a-z ]*:?\s+input:.*\n(.*)", re.MULTILINE)
_LABELS = {"Current": "searching from", "Matching": "found at", "Possible": "nearest at"}


def run_python_filecheck(patterns: str, text: str) -> Mismatch | None:
    with convert_os_errors("write FileCheck's temporary files"), tempfile.TemporaryDirectory() as directory:
        for name, content in (("patterns", patterns), ("input", text)):
            # LLVM's FileCheck collapses whitespace in both, so that a space in a regular expression matches a tab.
            Path(directory, name).write_text(re.sub(r"[ \t]+", " ", content))
        options = Options(f"{directory}/patterns", f"{directory}/input", comment_prefixes=["COM:"])
        _validate_directives(Parser.from_opts(options))
        matcher = Matcher.from_opts(options)
        matcher.stderr = log = io.StringIO()
        try:
            with redirect_stdout(io.StringIO()):  # It prints a debugging line after each group of CHECK-DAG.
                if matcher.run() == 0:
                    return None
        except CheckError as error:
            raise DirectiveError(error.message, error.op.source_line) from None
    report = _COLOUR.sub("", log.getvalue()).replace(f"{directory}/", "")
    match = _FAILED_LINE.search(report)
    if not match:
        return Mismatch(1, report.strip())
    if match[2].startswith(("Malformed regex", "Variable ")):
        raise DirectiveError(match[2], int(match[1]))
    excerpts = ((_LABELS[label], input_line) for label, input_line in _INPUT_LINE.findall(report))
    return Mismatch.from_report(int(match[1]), match[2], excerpts)


def _validate_directives(parser: Parser) -> None:
    try:
        list(parser)
    except ParseError as error:
        raise DirectiveError(error.message, error.line_no) from None
    except ValueError as error:
        raise DirectiveError(str(error), parser.line_no) from None
