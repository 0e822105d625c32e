"""The bundled toolchain's stages, as calls into llvmlite. They run in a child process."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import llvmlite.binding as llvm

from harness.amdgcn.target import TRIPLE, find_target
from harness.compiler.toolchain.device_ir import BITCODE_MAGIC, require_device_ir
from harness.compiler.toolchain.llvmlite_passes import PASS_METHODS
from harness.core.options import DEFAULT_TARGET, CompileOptions
from harness.core.results import Fault, FaultError, Outcome

_POSITION = re.compile(r"LLVM IR parsing error\n<string>:(\d+):(\d+): error")
_BISECT_LINE = re.compile(rb"^BISECT: .*\n", re.MULTILINE)
_STDERR = 2
_LOCAL_LINKAGES = (llvm.Linkage.internal, llvm.Linkage.private)


def run_with_arguments[T](llvm_args: tuple[str, ...], stage: Callable[..., T], *inputs: object) -> T:
    for argument in llvm_args:
        llvm.set_option("LLVM", argument)
    try:
        return stage(*inputs)
    except AssertionError:  # llvmlite asserts that LLVM's result is not null, and a failed allocation returns null.
        raise MemoryError from None


def do_nothing() -> None:
    """An empty stage, whose only output is LLVM's diagnostics about its arguments."""


def normalize_ir(source: bytes) -> str:
    with _parse_and_verify_module(source) as module:
        module.name = module.source_file
        return str(module)


def make_library(ir: str) -> bytes:
    with _parse_and_verify_module(ir.encode()) as module:
        return bytes(module.as_bitcode())


def link_library(ir: str, library: bytes, inline: bool, options: CompileOptions) -> str:
    with llvm.create_context() as context, llvm.parse_assembly(ir, context) as module:
        exported_names = {value.name for value in _list_definitions(module) if value.linkage not in _LOCAL_LINKAGES}
        local_values = [value for value in _list_definitions(module) if value.linkage in _LOCAL_LINKAGES]
        with _convert_to_invalid_ir():
            module.link_in(llvm.parse_bitcode(library, context))
        input_names = exported_names | {
            value.name for value in local_values
        }  # Linking may have renamed the local ones.
        for value in _list_definitions(module):
            if value.name not in input_names:
                value.linkage = llvm.Linkage.internal
        if inline:
            _run_pipeline(module, options.target, level=0)
            _remove_dead_globals(module, options.target, live_names=input_names)
        return str(module)


def optimize_ir(ir: str, options: CompileOptions) -> str:
    with _parse_module(ir) as module:
        _run_pipeline(module, options.target, options.opt)
        return str(module)


def run_pass(ir: str, name: str, options: CompileOptions) -> str:
    with _parse_module(ir) as module:
        with _create_pass_builder(options.target, 2) as builder, llvm.create_new_module_pass_manager() as passes:
            getattr(passes, PASS_METHODS[name])()
            passes.run(module, builder)
        _verify_module(module, f"pass {name}")
        module.name = module.source_file
        return str(module)


def run_sroa(ir: str, options: CompileOptions) -> str:
    """
    Run `sroa<modify-cfg>`, which llvmlite has only as the first pass of the function simplification pipeline.

    `-opt-bisect` skips the other passes. Its counter never resets, so this needs a new process.
    """
    llvm.set_option("LLVM", "-opt-bisect-verbose=true")
    pass_count = 0
    with _parse_module(ir) as module:
        for function in module.functions:
            llvm.set_option("LLVM", f"-opt-bisect={pass_count + 1}")
            log_offset = os.lseek(_STDERR, 0, os.SEEK_CUR)
            with _create_pass_builder(options.target, 1) as builder, builder.getFunctionPassManager() as passes:
                passes.run(function, builder)
            pass_count += _remove_bisect_lines(log_offset)
        _verify_module(module, "pass sroa")
        module.name = module.source_file
        return str(module)


def _remove_bisect_lines(log_offset: int) -> int:
    """Return how many lines `-opt-bisect` printed after `log_offset`. The child's stderr is a regular file."""
    log = os.pread(_STDERR, os.fstat(_STDERR).st_size - log_offset, log_offset)
    remainder, line_count = _BISECT_LINE.subn(b"", log)
    os.ftruncate(_STDERR, log_offset)
    os.lseek(_STDERR, log_offset, os.SEEK_SET)
    os.write(_STDERR, remainder)
    return line_count


def emit_object(ir: str, options: CompileOptions) -> bytes:
    with _parse_module(ir) as module, _create_backend(options) as backend:
        return bytes(backend.emit_object(module))


def emit_assembly(ir: str, options: CompileOptions) -> str:
    with _parse_module(ir) as module, _create_backend(options) as backend:
        backend.set_asm_verbosity(True)
        return str(backend.emit_assembly(module))


@cache
def _get_amdgpu_target() -> Any:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    return llvm.Target.from_triple(TRIPLE)


def _create_target_machine(target_name: str, level: int) -> Any:
    target = find_target(target_name)
    return _get_amdgpu_target().create_target_machine(
        cpu=target.processor, features=target.features, opt=level, reloc="pic", codemodel="default"
    )


def _create_backend(options: CompileOptions) -> Any:
    return _create_target_machine(options.target, options.backend_level)


@cache
def _get_data_layout() -> str:
    with _create_target_machine(DEFAULT_TARGET, 0) as backend:
        return str(backend.target_data)


@contextmanager
def _parse_module(ir: str) -> Iterator[Any]:
    """Parse `ir` in a new context, so that no compile depends on earlier ones, and its memory is freed."""
    with llvm.create_context() as context, llvm.parse_assembly(ir, context) as module:
        yield module


@contextmanager
def _parse_and_verify_module(source: bytes) -> Iterator[Any]:
    require_device_ir(source)
    with llvm.create_context() as context:
        with _convert_to_invalid_ir():
            is_bitcode = source.startswith(BITCODE_MAGIC)
            module = llvm.parse_bitcode(source, context) if is_bitcode else _parse_text(source.decode(), context)
        with module:
            module.triple, module.data_layout = TRIPLE, _get_data_layout()
            with _convert_to_invalid_ir():
                module.verify()
            yield module


def _parse_text(text: str, context: Any) -> Any:
    if "\0" in text:
        raise RuntimeError("the input is neither IR text nor bitcode: it contains a NUL byte")
    try:
        # The parser takes default alignments from the data layout, so it must come first. One in `text` overrides it.
        return llvm.parse_assembly(f'target datalayout = "{_get_data_layout()}"\n{text}', context)
    except RuntimeError as error:
        message = _POSITION.sub(lambda match: f"line {int(match[1]) - 1}, column {match[2]}", str(error))
        raise RuntimeError(message) from None


@contextmanager
def _convert_to_invalid_ir() -> Iterator[None]:
    try:
        yield
    except (RuntimeError, UnicodeDecodeError) as error:
        raise FaultError(Fault(Outcome.INVALID_IR, str(error).strip())) from None


def _list_definitions(module: Any) -> list[Any]:
    values = (*module.functions, *module.global_variables)
    return [value for value in values if not value.is_declaration and not value.name.startswith("llvm.")]


@contextmanager
def _create_pass_builder(target: str, level: int) -> Iterator[Any]:
    with _create_target_machine(target, level) as backend, llvm.create_pipeline_tuning_options(level) as tuning:
        tuning.loop_vectorization = tuning.slp_vectorization = level > 1  # As `opt -On` has them.
        with llvm.create_pass_builder(backend, tuning) as builder:
            yield builder


def _run_pipeline(module: Any, target: str, level: int) -> None:
    with _create_pass_builder(target, level) as builder, builder.getModulePassManager() as passes:
        passes.run(module, builder)
    _verify_module(module, f"-O{level} pipeline")


def _verify_module(module: Any, stage: str) -> None:
    try:
        module.verify()
    except RuntimeError as error:
        raise FaultError(Fault(Outcome.COMPILER_CRASH, f"LLVM's {stage} produced invalid IR:\n{error}")) from None


def _remove_dead_globals(module: Any, target: str, live_names: set[str]) -> None:
    # GlobalDCE preserves unused values only if they are external.
    saved_linkages = [(value, value.linkage) for value in _list_definitions(module) if value.name in live_names]
    for value, _ in saved_linkages:
        value.linkage = llvm.Linkage.external
    with _create_pass_builder(target, 0) as builder, llvm.create_new_module_pass_manager() as passes:
        passes.add_global_dead_code_eliminate_pass()
        passes.run(module, builder)
    for value, linkage in saved_linkages:
        value.linkage = linkage
