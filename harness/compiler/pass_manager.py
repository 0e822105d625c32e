"""Runs a list of passes in order: built-in, user-defined and LLVM passes."""

import sys
from collections.abc import Iterable
from contextlib import redirect_stdout
from dataclasses import dataclass
lazy import difflib

from harness.compiler.toolchain import Output, Toolchain
from harness.core.options import CompileOptions
from harness.core.pass_specs import strip_pass_options
from harness.core.results import Fault, FaultError, Outcome
from harness.errors import InputError, describe_machine_error
from harness.ir import Module
from harness.passes import Pass, Remark, find_pass, get_bundled_passes, list_pass_names
from harness.passes.loader import describe_exception

PassEntry = Pass | str
"""A string is an LLVM pass, in the syntax of `opt -passes`."""


@dataclass(frozen=True)
class PassOutput:
    ir: str
    remarks: tuple[Remark, ...] = ()


def resolve_passes(specs: Iterable[str], toolchain: Toolchain) -> tuple[PassEntry, ...]:
    """Resolve each of `specs` to a harness pass or else an LLVM pass. An unknown name raises `InputError`."""
    entries: list[PassEntry] = []
    for spec in specs:
        harness_pass = find_pass(spec)
        if harness_pass is None and (
            message := toolchain.get_pass_error(spec) or _suggest_harness_pass(spec, toolchain)
        ):
            hint = f"The harness has {', '.join(list_pass_names())}, and a pass in a file is written FILE.py"
            raise InputError(f"unknown pass '{spec}'. {hint}. {message}")
        entries.append(harness_pass or spec)
    return tuple(entries)


def _suggest_harness_pass(spec: str, toolchain: Toolchain) -> str | None:
    """Return a hint if `toolchain` cannot validate LLVM pass names and `spec` closely matches a harness pass."""
    if not toolchain.get_pass_skip_reason(spec):
        return None
    matches = difflib.get_close_matches(strip_pass_options(spec).strip(), list_pass_names(), n=1, cutoff=0.8)
    return f"Did you mean '{matches[0]}'?" if matches else None


def find_skip_reason(specs: Iterable[str], toolchain: Toolchain) -> str | None:
    """Return why `toolchain` cannot run an LLVM pass in `specs`, or None. A misspelt harness pass is not skipped."""
    llvm_specs = [spec for spec in specs if find_pass(spec) is None]
    if any(_suggest_harness_pass(spec, toolchain) for spec in llvm_specs):
        return None
    return next(filter(None, map(toolchain.get_pass_skip_reason, llvm_specs)), None)


def is_cacheable(entry: PassEntry) -> bool:
    """Return False for a user-defined pass: it can import or read anything, so no cache key covers its inputs."""
    return isinstance(entry, str) or type(entry) in get_bundled_passes().values()


def run_pass_entry(entry: PassEntry, ir: str, toolchain: Toolchain, options: CompileOptions) -> Output[PassOutput]:
    if isinstance(entry, str):
        output = toolchain.run_pass(ir, entry, options)
        return Output(PassOutput(output.value), output.messages)
    module = Module(ir, toolchain.version[0])
    try:
        with redirect_stdout(sys.stderr):  # Standard output carries IR or JSON.
            remarks = tuple(entry.run(module) or ())
        edited_ir = str(module)
    except InputError, FaultError:
        raise
    except (Exception, SystemExit) as error:
        if describe_machine_error(error):
            raise
        message = f"the pass {entry.name} raised {describe_exception(error)}"
        raise FaultError(Fault(Outcome.COMPILER_CRASH, message)) from None
    try:
        return Output(PassOutput(toolchain.normalize_ir(edited_ir.encode(), options).value, remarks))
    except FaultError as error:
        if error.fault.outcome is not Outcome.INVALID_IR:
            raise
        raise FaultError(Fault(Outcome.INVALID_IR, f"after the pass {entry.name}: {error}")) from None
