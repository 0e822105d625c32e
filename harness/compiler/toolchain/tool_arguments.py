"""Validates a user's LLVM options, and assigns each to the tools that accept it."""

import re
from collections.abc import Callable, Mapping

from harness.compiler.toolchain.tools import ToolError
from harness.errors import InputError

type _ToolRunner = Callable[[str, list[str]], object]

_UNKNOWN_ARGUMENT = re.compile(r"Unknown command line argument '(.*)'\.  Try")
_HINT = re.compile(r"Did you mean '-*([^'=]*)")
EXITING_OPTIONS = {r"h|help.*|version": "would exit the compiler before it compiles"}
_REJECTED_OPTIONS = {
    **EXITING_OPTIONS,
    r"print-passes": "would exit the compiler before it compiles",
    r"o|S|filetype|disable-output|mtriple|mcpu|march|O.?|p|passes|": "is set by the harness",
    r"load|load-pass-plugin": "would load code that the cache key does not cover",
}


def validate_arguments(llvm_args: tuple[str, ...], rejected_options: Mapping[str, str]) -> None:
    """Raise `InputError` for a non-option, or for a name that matches a pattern in `rejected_options`."""
    for argument in llvm_args:
        if not argument.startswith("-"):
            raise InputError(f"the LLVM argument '{argument}' is not an option; write -name or -name=value")
        for pattern, reason in rejected_options.items():
            if re.fullmatch(pattern, get_option_name(argument)):
                raise InputError(f"the LLVM option '{argument}' {reason}")


def partition_arguments(llvm_args: tuple[str, ...], run_on_empty_module: _ToolRunner) -> dict[str, list[str]]:
    """Return the items of `llvm_args` that each of `opt` and `llc` accepts, by tool name."""
    validate_arguments(llvm_args, _REJECTED_OPTIONS)
    arguments_by_tool = {}
    for tool in ("opt", "llc"):
        diagnostics = _collect_diagnostics(run_on_empty_module, tool, list(llvm_args))
        unknown_arguments = _UNKNOWN_ARGUMENT.findall(diagnostics)
        arguments_by_tool[tool] = [argument for argument in llvm_args if argument not in unknown_arguments]
        if unknown_arguments:
            diagnostics = _collect_diagnostics(run_on_empty_module, tool, arguments_by_tool[tool])
        if diagnostics:
            raise InputError(diagnostics)
    for argument in llvm_args:
        if not any(argument in tool_args for tool_args in arguments_by_tool.values()):
            diagnostics = _collect_diagnostics(run_on_empty_module, "llc", [argument])
            hints = [f"; did you mean -{name}?" for name in _HINT.findall(diagnostics)]
            raise InputError(f"the toolchain has no option '-{get_option_name(argument)}'{''.join(hints)}")
    return arguments_by_tool


def get_option_name(argument: str) -> str:
    return argument.lstrip("-").partition("=")[0]


def _collect_diagnostics(run_on_empty_module: _ToolRunner, tool: str, arguments: list[str]) -> str:
    try:
        run_on_empty_module(tool, arguments)
    except ToolError as error:
        return error.messages.strip() or str(error)
    return ""
