"""An LLVM in the `bin` directory of a build tree or a distribution. Subclasses define each stage's command line."""

import json
import re
import tempfile
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from harness.amdgcn.target import TRIPLE, find_target
from harness.compiler.toolchain import llvm_filecheck
from harness.compiler.toolchain.device_ir import TRIPLE_LINE, require_device_ir
from harness.compiler.toolchain.identity import compute_toolchain_identity
from harness.compiler.toolchain.interface import Mismatch, Output, Toolchain
from harness.compiler.toolchain.machine_failures import convert_os_errors
from harness.compiler.toolchain.tool_arguments import partition_arguments
from harness.compiler.toolchain.tools import ToolError, run_tool
from harness.core.cache import get_or_compute_bytes, hash_sources
from harness.core.options import CompileOptions
from harness.core.results import Fault, FaultError, Outcome
from harness.errors import InputError
from harness.ir import Module
lazy from harness.compiler.toolchain.python_filecheck import run_python_filecheck

type Command = list[str | Path]
type OutputFormat = Literal["text", "bitcode"]
type BackendFileType = Literal["obj", "asm"]

MIN_LLVM_MAJOR = 19
NEWEST_TESTED_MAJOR = 23
LAYOUT_LINE = re.compile(r'^[ \t]*target\s+datalayout\s*=\s*"([^"]*)"', re.MULTILINE)

_VERSION = re.compile(r"LLVM version (\d+)\.(\d+)\.(\d+)")
_BACKEND = re.compile(r"^\s*(?:amdgcn|amdgpu)\s+-", re.MULTILINE)
_PROCESSOR = re.compile(r"^\s+(gfx\w+)(?!\S)", re.MULTILINE)
_POSITION = re.compile(r"<stdin>:(\d+):(\d+): error")
_KEEP_ALIVE = "@harness.keep"


class ExternalToolchain(Toolchain):
    """The constructor raises `InputError` if `directory` does not contain a supported LLVM."""

    run_command = staticmethod(run_tool)

    def __init__(self, directory: Path) -> None:
        self.bin = directory
        if not directory.is_dir():
            raise InputError(f"the toolchain {directory} is not a directory; expected LLVM's bin or 'bundled'")
        commands = self._get_version_commands()
        self.identity = compute_toolchain_identity(directory)
        version_output = self._cache_query("version", [], lambda: "".join(map(self._read_command_output, commands)))
        if not (version := _VERSION.search(version_output)):
            raise InputError(f"{' '.join(map(str, commands[0]))} printed no LLVM version")
        self.version = int(version[1]), int(version[2]), int(version[3])
        if self.version[0] < MIN_LLVM_MAJOR:
            raise InputError(f"{directory} contains {version[0]}; expected version {MIN_LLVM_MAJOR} or later")
        if not _BACKEND.search(version_output):
            raise InputError(f"the LLVM in {directory} has no AMDGPU backend; add AMDGPU to LLVM_TARGETS_TO_BUILD")

    def has_tool(self, name: str) -> bool:
        return (self.bin / name).is_file()

    def get_tool_path(self, name: str) -> Path:
        if not self.has_tool(name):
            is_prefix = self.has_tool(f"bin/{name}") or self.has_tool("bin/clang")
            hint = f"; did you mean {self.bin / 'bin'}?" if is_prefix else ""
            raise InputError(f"the toolchain in {self.bin} has no {name}{hint}")
        return self.bin / name

    def check_arguments(self, llvm_args: tuple[str, ...]) -> None:
        self.get_tool_arguments("llc", llvm_args)

    def get_tool_arguments(self, tool: str, llvm_args: tuple[str, ...]) -> list[str]:
        """Return the items of `llvm_args` that `tool` accepts: `opt` for the middle end, or `llc` for the backend."""
        if not llvm_args:
            return []
        tool_arguments = self._cache_query(
            "args", llvm_args, lambda: partition_arguments(llvm_args, self._run_empty_module)
        )
        return list(tool_arguments[tool])

    def get_target_skip_reason(self, target: str) -> str | None:
        """`llc` only warns about an unknown processor, and then compiles for a generic one."""
        processor = find_target(target).processor
        if processor in self._processors:
            return None
        return f"the LLVM {self.version[0]} in {self.bin} does not support {processor}"

    def normalize_ir(self, source: bytes, options: CompileOptions) -> Output[str]:
        require_device_ir(source)
        output = decode_output(self._read_module(source, "text", options))
        return output._replace(value=TRIPLE_LINE.sub(f'target triple = "{TRIPLE}"', output.value))

    def make_library(self, ir: str, options: CompileOptions) -> Output[bytes]:
        return self._read_module(ir.encode(), "bitcode", options)

    def link_library(self, ir: str, library: bytes, options: CompileOptions, *, inline: bool) -> Output[str]:
        if inline:
            ir += _format_keep_alive_global(ir)
        with write_temporary_bitcode(library) as path:
            command = self._get_link_command(path, options)
            linked_ir = decode_output(run_on_user_input(command, ir.encode(), options, "linking"))
        if not inline:
            return linked_ir
        inlined_ir = self._inline_library(linked_ir.value, options, "inlining the device runtime")
        return Output(
            re.sub(rf"(?m)^{_KEEP_ALIVE} = .*\n", "", inlined_ir.value), linked_ir.messages + inlined_ir.messages
        )

    def run_filecheck(self, patterns: str, text: str) -> Mismatch | None:
        if self.has_tool("FileCheck"):
            return llvm_filecheck.run_filecheck(self.get_tool_path("FileCheck"), patterns, text)
        return run_python_filecheck(patterns, text)

    def optimize_ir(self, ir: str, options: CompileOptions) -> Output[str]:
        command = self._get_optimize_command(options)
        return decode_output(run_on_valid_ir(command, ir, options, f"in the middle end at -O{options.opt}"))

    def emit_object(self, ir: str, options: CompileOptions) -> Output[bytes]:
        return run_on_valid_ir(self._get_backend_command("obj", options), ir, options, "in the backend")

    def emit_assembly(self, ir: str, options: CompileOptions) -> Output[str]:
        return decode_output(run_on_valid_ir(self._get_backend_command("asm", options), ir, options, "in the backend"))

    @abstractmethod
    def _get_version_commands(self) -> list[Command]:
        """Return commands that together print the LLVM version and the registered targets."""

    @abstractmethod
    def _get_processor_list_command(self) -> Command:
        """Return a command that prints the names of the AMDGPU processors on stderr."""

    @abstractmethod
    def _get_empty_module_command(self, tool: str, llvm_args: list[str]) -> Command:
        """Return the equivalent of running `tool` on an empty module: `opt`, which prints it, or `llc`."""

    @abstractmethod
    def _read_module(self, source: bytes, output_format: OutputFormat, options: CompileOptions) -> Output[bytes]:
        """Parse and verify `source`, with AMDGPU's triple and data layout."""

    @abstractmethod
    def _get_link_command(self, library: Path, options: CompileOptions) -> Command:
        """Return a command that links and internalizes the needed definitions of `library`, and prints IR text."""

    @abstractmethod
    def _inline_library(self, ir: str, options: CompileOptions, stage: str) -> Output[str]:
        """Run the -O0 pipeline, and drop the discardable definitions that are then unused."""

    @abstractmethod
    def _get_optimize_command(self, options: CompileOptions) -> Command: ...

    @abstractmethod
    def _get_backend_command(self, file_type: BackendFileType, options: CompileOptions) -> Command: ...

    @cached_property
    def _processors(self) -> list[str]:
        def list_processors() -> list[str]:
            output = self.run_command(self._get_processor_list_command(), timeout=CompileOptions.compile_timeout)
            return _PROCESSOR.findall(output.messages)

        return list(self._cache_query("processors", [], list_processors))

    @cached_property
    def _data_layout(self) -> str:
        command = self._get_empty_module_command("opt", [])
        empty_module = self._cache_query("layout", [], lambda: self._read_command_output(command))
        return str(LAYOUT_LINE.findall(empty_module)[0])

    def _run_empty_module(self, tool: str, arguments: list[str]) -> None:
        self.run_command(self._get_empty_module_command(tool, arguments), timeout=CompileOptions.compile_timeout)

    def _read_command_output(self, command: Command) -> str:
        try:
            return decode_output(self.run_command(command, timeout=CompileOptions.compile_timeout)).value
        except FaultError as error:
            raise InputError(f"the toolchain in {self.bin} is unusable: {error.fault.message}") from None

    def _cache_query(self, query_name: str, key: Sequence[str], compute: Callable[[], object]) -> Any:
        """Return the JSON-serializable result of `compute`, cached until the toolchain or this package changes."""
        full_key = [self.identity, hash_sources(Path(__file__).parent), query_name, *key]
        return json.loads(get_or_compute_bytes("toolchain", full_key, lambda: json.dumps(compute()).encode()))


@contextmanager
def write_temporary_bitcode(bitcode: bytes) -> Iterator[Path]:
    with convert_os_errors("write a temporary file in TMPDIR"), tempfile.NamedTemporaryFile(suffix=".bc") as file:
        Path(file.name).write_bytes(bitcode)
        yield Path(file.name)


def decode_output(output: Output[bytes]) -> Output[str]:
    return Output(output.value.decode(errors="replace"), output.messages)


def run_on_valid_ir(command: Command, ir: str, options: CompileOptions, stage: str) -> Output[bytes]:
    """`ir` has been verified, so any failure is `compiler-crash`, even the verifier's."""
    try:
        return run_tool(command, input=ir.encode(), timeout=options.compile_timeout, stage=stage)
    except ToolError as error:
        raise FaultError(Fault(Outcome.COMPILER_CRASH, error.fault.message)) from None


def run_on_user_input(
    command: Command, source: bytes, options: CompileOptions, stage: str, *, added_line_count: int = 0
) -> Output[bytes]:
    """A diagnostic is `invalid-ir`. Its line number excludes the first `added_line_count` lines of `source`."""
    try:
        return run_tool(command, input=source, timeout=options.compile_timeout, stage=stage)
    except ToolError as error:
        if not (error.is_rejection or error.fault.outcome is Outcome.INVALID_IR):
            raise
        message = error.messages.partition("PLEASE submit")[0].replace(f"{command[0]}: ", "").strip()
        message = _POSITION.sub(lambda match: f"line {int(match[1]) - added_line_count}, column {match[2]}", message)
        raise FaultError(Fault(Outcome.INVALID_IR, message)) from None


def _format_keep_alive_global(ir: str) -> str:
    """Return a global that references the `linkonce` functions of `ir`, so that GlobalDCE does not remove them."""
    items = [f"ptr {func.reference}" for func in Module(ir).definitions if func.linkage.startswith("linkonce")]
    return f"\n{_KEEP_ALIVE} = addrspace(1) constant [{len(items)} x ptr] [{', '.join(items)}]\n" if items else ""
