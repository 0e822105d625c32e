"""The toolchain interface, and its result and error types."""

import re
from collections.abc import Iterable
from typing import NamedTuple, Protocol

from harness.compiler.toolchain.machine_failures import describe_exit
from harness.core.options import CompileOptions
from harness.core.results import Fault, Outcome
from harness.errors import InputError

_MAX_MESSAGE_LENGTH = 8000
_SECOND_BACKTRACE = re.compile(r"^( *#\d+ 0x.*)\n *#0 0x.*(?:\n *#\d+ 0x.*)*", re.MULTILINE)
"""A tool that installs LLVM's signal handler twice prints the backtrace twice."""


class Output[T](NamedTuple):
    value: T
    messages: str = ""
    """LLVM's diagnostics: warnings, and any output that `llvm_args` enables."""


def create_crash_fault(compiler: str, status: int, stage: str, messages: str) -> Fault:
    """`status` is negative for a signal, and `stage` ends the sentence "opt crashed ..."."""
    diagnostics = _SECOND_BACKTRACE.sub(r"\1", messages).strip()[-_MAX_MESSAGE_LENGTH:]
    summary = f"{compiler} {describe_exit(status)} {stage}".rstrip()
    return Fault(Outcome.COMPILER_CRASH, f"{summary}:\n{diagnostics}" if diagnostics else summary)


class Mismatch(NamedTuple):
    line: int
    """The 1-based line number of the failed directive."""
    actual: str

    @classmethod
    def from_report(cls, line: int, message: str, excerpts: Iterable[tuple[str, str]]) -> Mismatch:
        """`message` is FileCheck's error. Each of `excerpts` is a label and a line of the input."""
        summary = "a match" if "excluded string" in message else "no match"
        return cls(line, "\n  ".join([summary, *(f"{label}: {text.strip()}" for label, text in excerpts)]))


class DirectiveError(InputError):
    """FileCheck cannot parse the directive on `line` of the patterns."""

    def __init__(self, message: str, line: int) -> None:
        super().__init__(message)
        self.line = line


class Toolchain(Protocol):
    """
    IR is passed between stages as the text that LLVM prints, so any stage can be repeated from its input alone.

    A stage that fails raises `FaultError` with `invalid-ir`, `compiler-crash`, `compiler-timeout` or `unsupported`,
    or `MachineError` for a machine failure.
    """

    version: tuple[int, int, int]
    identity: str
    """A fingerprint that changes with the compiler. It must be cheap, since every cache key includes it."""

    def check_arguments(self, llvm_args: tuple[str, ...]) -> None:
        """Raise `InputError` for an option that this LLVM lacks, or for a value that it rejects."""

    def get_target_skip_reason(self, target: str) -> str | None:
        """Return why this LLVM cannot compile for `target`, or None if it can."""
        return None

    def normalize_ir(self, source: bytes, options: CompileOptions) -> Output[str]:
        """Parse and verify text or bitcode, and print it with AMDGPU's triple and data layout."""

    def make_library(self, ir: str, options: CompileOptions) -> Output[bytes]:
        """Verify `ir` and return it as bitcode, for `link_library`."""

    def link_library(self, ir: str, library: bytes, options: CompileOptions, *, inline: bool) -> Output[str]:
        """
        Link the definitions of `library` that `ir` uses, with internal linkage.

        `inline` is for IR that will not be optimised: it runs the -O0 pipeline, which inlines `alwaysinline`
        functions, and then drops the parts of the library that are no longer used.
        """

    def get_pass_error(self, spec: str) -> str | None:
        """Return why the `opt -passes` pipeline `spec` is invalid, or None if it is valid or cannot be validated."""
        return None

    def get_pass_skip_reason(self, spec: str) -> str | None:
        """Return why a variant with the LLVM pass `spec` is skipped, or None if this toolchain runs named passes."""
        return None

    def run_pass(self, ir: str, spec: str, options: CompileOptions) -> Output[str]:
        """Run a `spec` that `get_pass_error` accepts, and verify the result."""

    def run_filecheck(self, patterns: str, text: str) -> Mismatch | None:
        """Match `CHECK` directives, one on each line, against `text`. A malformed one raises `DirectiveError`."""

    def optimize_ir(self, ir: str, options: CompileOptions) -> Output[str]:
        """Run the middle end's default pipeline for `options.opt`."""

    def emit_object(self, ir: str, options: CompileOptions) -> Output[bytes]: ...

    def emit_assembly(self, ir: str, options: CompileOptions) -> Output[str]: ...
