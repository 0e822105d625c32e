"""A toolchain that has `clang` but neither `opt` nor `llc`. Each stage is `clang -cc1 -x ir`."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import override

from harness.amdgcn.target import TRIPLE, find_target
from harness.compiler.toolchain.device_ir import BITCODE_MAGIC
from harness.compiler.toolchain.external import (
    LAYOUT_LINE,
    BackendFileType,
    Command,
    ExternalToolchain,
    OutputFormat,
    decode_output,
    run_on_user_input,
    run_on_valid_ir,
    write_temporary_bitcode,
)
from harness.compiler.toolchain.interface import Output
from harness.core.options import DEFAULT_TARGET, CompileOptions
from harness.errors import InputError

_NO_MIDDLE_END = "-disable-llvm-passes"
_COMMON_FLAGS = (
    "-Wno-override-module",
    "-fno-diagnostics-show-line-numbers",
    "-fexperimental-assignment-tracking=disabled",  # A pass of clang's pipeline that `opt` does not run.
)
_MODULE_HEADER = re.compile(r"^(?:source_filename|target datalayout|target triple) = .*\n", re.MULTILINE)


class ClangOnlyToolchain(ExternalToolchain):
    @override
    def get_pass_skip_reason(self, spec: str) -> str:
        return f"'{spec}' is not a harness pass, and the toolchain in {self.bin} has no opt to run LLVM passes"

    @override
    def run_pass(self, ir: str, spec: str, options: CompileOptions) -> Output[str]:
        raise InputError(self.get_pass_skip_reason(spec))

    @override
    def _get_version_commands(self) -> list[Command]:
        return [[self.get_tool_path("clang"), "-cc1", "-version"], [self.get_tool_path("clang"), "-print-targets"]]

    @override
    def _get_processor_list_command(self) -> Command:
        return [self.get_tool_path("clang"), "-cc1", "-triple", TRIPLE, "-print-supported-cpus"]

    @override
    def _get_empty_module_command(self, tool: str, llvm_args: list[str]) -> Command:
        return self._get_command(DEFAULT_TARGET, ["-emit-llvm" if tool == "opt" else "-S"], llvm_args)

    @override
    def _read_module(self, source: bytes, output_format: OutputFormat, options: CompileOptions) -> Output[bytes]:
        action = "-emit-llvm" if output_format == "text" else "-emit-llvm-bc"
        command = self._get_command(DEFAULT_TARGET, [action, _NO_MIDDLE_END])
        if source.startswith(BITCODE_MAGIC):
            return run_on_user_input(command, source, options, "reading the IR")
        # The parser takes default alignments from the module's layout, and clang has no option to override that.
        text = f'target datalayout = "{self._data_layout}"\n' + LAYOUT_LINE.sub("", source.decode("latin-1"))
        return run_on_user_input(command, text.encode("latin-1"), options, "reading the IR", added_line_count=1)

    @override
    def _get_link_command(self, library: Path, options: CompileOptions) -> Command:
        return self._get_command(options.target, ["-emit-llvm", _NO_MIDDLE_END, "-mlink-builtin-bitcode", library])

    @override
    def _inline_library(self, ir: str, options: CompileOptions, stage: str) -> Output[str]:
        pipeline = self._get_command(options.target, ["-emit-llvm-bc", "-O0"], options.llvm_args)
        inlined_ir = run_on_valid_ir(pipeline, ir, options, stage)
        # clang cannot run GlobalDCE alone. Linking into an empty module also drops unused discardable definitions.
        with write_temporary_bitcode(inlined_ir.value) as path:
            link = self._get_command(options.target, ["-emit-llvm", _NO_MIDDLE_END, "-mlink-bitcode-file", path])
            pruned_ir = decode_output(run_on_valid_ir(link, "".join(_MODULE_HEADER.findall(ir)), options, stage))
        return Output(pruned_ir.value, inlined_ir.messages + pruned_ir.messages)

    @override
    def _get_optimize_command(self, options: CompileOptions) -> Command:
        # These match the tuning of `opt -passes=default<On>`.
        flags = ["-emit-llvm", f"-O{options.opt}", "-funroll-loops"]
        if options.opt > 1:
            flags += ["-vectorize-loops", "-vectorize-slp"]
        return self._get_command(options.target, flags, options.middle_end_args + options.llvm_args)

    @override
    def _get_backend_command(self, file_type: BackendFileType, options: CompileOptions) -> Command:
        action = "-emit-obj" if file_type == "obj" else "-S"
        flags = [action, f"-O{options.backend_level}", _NO_MIDDLE_END, "-mrelocation-model", "pic"]
        return self._get_command(options.target, flags, options.codegen_args + options.llvm_args)

    def _get_command(self, target_name: str, flags: Iterable[str | Path], llvm_args: Iterable[str] = ()) -> Command:
        target = find_target(target_name)
        command: Command = [self.get_tool_path("clang"), "-cc1", "-triple", TRIPLE, "-target-cpu", target.processor]
        if target.features:
            command += ["-target-feature", target.features]
        for argument in llvm_args:
            command += ["-mllvm", argument]
        return [*command, *_COMMON_FLAGS, *flags, "-o", "-", "-x", "ir", "-"]
