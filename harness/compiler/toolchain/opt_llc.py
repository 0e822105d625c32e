"""A toolchain whose stages are `opt`, `llvm-link` and `llc`."""

from pathlib import Path
from typing import override

from harness.amdgcn.target import TRIPLE, find_target
from harness.compiler.toolchain.external import (
    BackendFileType,
    Command,
    ExternalToolchain,
    OutputFormat,
    decode_output,
    run_on_user_input,
    run_on_valid_ir,
)
from harness.compiler.toolchain.interface import Output
from harness.compiler.toolchain.tools import ToolError
from harness.core.options import DEFAULT_TARGET, CompileOptions


class OptLlcToolchain(ExternalToolchain):
    @override
    def get_pass_error(self, spec: str) -> str | None:
        def validate_spec() -> str | None:
            try:
                self._run_empty_module("opt", [f"-passes={spec}"])
            except ToolError as error:
                diagnostic = error.messages.strip().removeprefix(f"{self.get_tool_path('opt')}: ")
                return f"opt reports: {diagnostic}; `{self.get_tool_path('opt')} --print-passes` lists its passes"
            return None

        message: str | None = self._cache_query("pass", [spec], validate_spec)
        return message

    @override
    def run_pass(self, ir: str, spec: str, options: CompileOptions) -> Output[str]:
        return self._run_pipeline(ir, spec, options, f"in the pass {spec}")

    @override
    def _get_version_commands(self) -> list[Command]:
        return [[self.get_tool_path("llc"), "--version"]]

    @override
    def _get_processor_list_command(self) -> Command:
        return [self.get_tool_path("llc"), f"-mtriple={TRIPLE}", "-mcpu=help"]

    @override
    def _get_empty_module_command(self, tool: str, llvm_args: list[str]) -> Command:
        output_flags = ["-S"] if tool == "opt" else []
        return [self.get_tool_path(tool), *find_target(DEFAULT_TARGET).llc_flags, *output_flags, *llvm_args]

    @override
    def _read_module(self, source: bytes, output_format: OutputFormat, options: CompileOptions) -> Output[bytes]:
        command: Command = [self.get_tool_path("opt"), f"-data-layout={self._data_layout}", f"-mtriple={TRIPLE}"]
        if output_format == "text":
            command.append("-S")
        return run_on_user_input(command, source, options, "reading the IR")

    @override
    def _get_link_command(self, library: Path, options: CompileOptions) -> Command:
        return [self.get_tool_path("llvm-link"), "--only-needed", "--internalize", "-S", "-", library]

    @override
    def _inline_library(self, ir: str, options: CompileOptions, stage: str) -> Output[str]:
        return self._run_pipeline(ir, "default<O0>,globaldce", options, stage)

    @override
    def _get_optimize_command(self, options: CompileOptions) -> Command:
        return self._get_command("opt", ["-S", f"-passes=default<O{options.opt}>", *options.middle_end_args], options)

    @override
    def _get_backend_command(self, file_type: BackendFileType, options: CompileOptions) -> Command:
        flags = [f"-O{options.backend_level}", "-relocation-model=pic", f"-filetype={file_type}"]
        return self._get_command("llc", [*flags, *options.codegen_args], options)

    def _run_pipeline(self, ir: str, passes: str, options: CompileOptions, stage: str) -> Output[str]:
        command = self._get_command("opt", ["-S", f"-passes={passes}"], options)
        return decode_output(run_on_valid_ir(command, ir, options, stage))

    def _get_command(self, tool: str, flags: list[str], options: CompileOptions) -> Command:
        target_flags = find_target(options.target).llc_flags
        return [self.get_tool_path(tool), *target_flags, *flags, *self.get_tool_arguments(tool, options.llvm_args)]
