"""The LLVM inside llvmlite. It is imported only when a stage has to run."""

import importlib.util
import re
import sys
from functools import cached_property, partial
from pathlib import Path
from typing import Any
lazy import difflib
lazy import subprocess

lazy from llvmlite.binding import llvm_version_info

from harness.compiler.toolchain.inline_asm import strip_asm_comments
from harness.compiler.toolchain.interface import Mismatch, Output, Toolchain
from harness.compiler.toolchain.llvmlite_passes import PASS_NAMES, SROA
from harness.compiler.toolchain.machine_failures import convert_os_errors
from harness.core.cache import get_or_compute_bytes
from harness.core.options import CompileOptions
from harness.core.results import Fault, FaultError, Outcome
from harness.errors import InputError, MachineError
lazy from harness.compiler.toolchain import llvmlite_stages, tool_arguments
lazy from harness.compiler.toolchain.child import ChildCrashError, run_in_child
lazy from harness.compiler.toolchain.python_filecheck import run_python_filecheck
lazy from harness.compiler.toolchain.watchdog import COMPILE_TIMEOUT_OPTION

_LISTED_OPTION = re.compile(r"^  --?([^\s=\[<]+)", re.MULTILINE)


class BundledToolchain(Toolchain):
    @cached_property
    def identity(self) -> str:  # type: ignore[override]  # mypy treats this cached_property as read-only.
        package = importlib.util.find_spec("llvmlite")
        assert package and package.origin
        libraries = sorted(Path(package.origin).parent.glob("binding/*llvmlite.*"))
        return "; ".join(f"{path} {path.stat().st_size} {path.stat().st_mtime_ns}" for path in libraries)

    @cached_property
    def version(self) -> tuple[int, int, int]:  # type: ignore[override]
        def read_version() -> bytes:
            with convert_os_errors("load the bundled LLVM"):
                return bytes(llvm_version_info)

        major, minor, patch = get_or_compute_bytes("llvm-version", [self.identity], read_version)
        return major, minor, patch

    def check_arguments(self, llvm_args: tuple[str, ...]) -> None:
        if not llvm_args:
            return
        tool_arguments.validate_arguments(llvm_args, tool_arguments.EXITING_OPTIONS)
        if message := get_or_compute_bytes(
            "llvm-args", [self.identity, *llvm_args], lambda: _find_option_error(llvm_args).encode()
        ):
            raise InputError(message.decode())

    def normalize_ir(self, source: bytes, options: CompileOptions) -> Output[str]:
        try:
            return _run_stage("normalize_ir", "reading the IR", options.compile_timeout, source)
        except FaultError as error:
            # The parser verifies a module that has debug information itself, and aborts if it is invalid.
            if error.fault.outcome is Outcome.COMPILER_CRASH and "Broken module found" in error.fault.message:
                raise FaultError(Fault(Outcome.INVALID_IR, error.fault.message.partition("\n")[2])) from None
            raise

    def make_library(self, ir: str, options: CompileOptions) -> Output[bytes]:
        return _run_stage("make_library", "reading the library", options.compile_timeout, ir)

    def link_library(self, ir: str, library: bytes, options: CompileOptions, *, inline: bool) -> Output[str]:
        return self._run_with_arguments("link_library", "linking", options, ir, library, inline)

    def get_pass_error(self, spec: str) -> str | None:
        return None if spec in PASS_NAMES else f"The bundled LLVM has these, with no options: {', '.join(PASS_NAMES)}"

    def run_pass(self, ir: str, spec: str, options: CompileOptions) -> Output[str]:
        stage = f"in the pass {spec}"
        if spec == SROA:
            # `run_sroa` sets this option again. Passing it here makes the call run in a dedicated child.
            return self._run_with_arguments("run_sroa", stage, options, ir, stage_args=("-opt-bisect=0",))
        return self._run_with_arguments("run_pass", stage, options, ir, spec)

    def run_filecheck(self, patterns: str, text: str) -> Mismatch | None:
        return run_python_filecheck(patterns, text)

    def optimize_ir(self, ir: str, options: CompileOptions) -> Output[str]:
        stage = f"in the middle end at -O{options.opt}"
        return self._run_with_arguments("optimize_ir", stage, options, ir, stage_args=options.middle_end_args)

    def emit_object(self, ir: str, options: CompileOptions) -> Output[bytes]:
        ir = strip_asm_comments(ir)
        return self._run_with_arguments("emit_object", "in the backend", options, ir, stage_args=options.codegen_args)

    def emit_assembly(self, ir: str, options: CompileOptions) -> Output[str]:
        ir = strip_asm_comments(ir)
        return self._run_with_arguments("emit_assembly", "in the backend", options, ir, stage_args=options.codegen_args)

    def _run_with_arguments(
        self, function_name: str, stage: str, options: CompileOptions, *inputs: object, stage_args: tuple[str, ...] = ()
    ) -> Output[Any]:
        self.check_arguments(options.llvm_args)
        llvm_args = options.llvm_args + stage_args
        return _run_stage(function_name, stage, options.compile_timeout, *inputs, options, llvm_args=llvm_args)


def _run_stage(
    function_name: str, stage: str, timeout: float, *inputs: object, llvm_args: tuple[str, ...] = ()
) -> Output[Any]:
    with convert_os_errors("load the bundled LLVM"):
        call = partial(llvmlite_stages.run_with_arguments, llvm_args, getattr(llvmlite_stages, function_name), *inputs)
    return run_in_child(call, stage, timeout, isolated=bool(llvm_args), timeout_option=COMPILE_TIMEOUT_OPTION)


def _find_option_error(llvm_args: tuple[str, ...]) -> str:
    """Return an error message, or "". llvmlite ignores an unknown option, so the valid names come from LLVM's help."""
    option_names = _list_llvm_options()
    for argument in llvm_args:
        name = tool_arguments.get_option_name(argument)
        # A few options are hidden even from that list. They are detected by their rejection of an invalid value.
        if name not in option_names and not _collect_diagnostics((f"-{name}=?",)):
            matches = difflib.get_close_matches(name, option_names, n=1, cutoff=0.8)
            return f"the bundled LLVM has no option '-{name}'" + (f"; did you mean -{matches[0]}?" if matches else "")
    return _collect_diagnostics(llvm_args)


def _collect_diagnostics(llvm_args: tuple[str, ...]) -> str:
    try:
        output = _run_stage("do_nothing", "reading its options", CompileOptions.compile_timeout, llvm_args=llvm_args)
    except ChildCrashError as error:
        return error.fault.message
    return output.messages.strip()


def _list_llvm_options() -> set[str]:
    # Printing the help exits the process, so it runs in a subprocess.
    script = "import llvmlite.binding as llvm; llvm.set_option('llvm', '--help-list-hidden')"
    with convert_os_errors("list the bundled LLVM's options"):
        listing = subprocess.run([sys.executable, "-P", "-c", script], capture_output=True, text=True, check=False)
    if listing.returncode:
        raise MachineError(f"cannot list the bundled LLVM's options: {listing.stderr.strip()}")
    return set(_LISTED_OPTION.findall(listing.stdout))
