"""Compiles IR to machine code, in stages that run on demand and are cached by content."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial

from harness.amdgcn.metadata import FunctionMetadata, parse_assembly, read_function_metadata
from harness.amdgcn.resource_table import FIRST_MAJOR_WITH_SYMBOLS, generate_table_ir
from harness.amdgcn.target import find_target
from harness.compiler.device_runtime import needs_runtime, render_device_runtime, select_runtime_parts
from harness.compiler.pass_manager import PassOutput, is_cacheable, resolve_passes, run_pass_entry
from harness.compiler.stack_reasons import add_stack_reasons, describe_dynamic_allocas
from harness.compiler.toolchain import Output, find_toolchain
from harness.compiler.toolchain.attributes import drop_nvvm_annotations, mark_openmp_kernels, retarget_ir
from harness.compiler.toolchain.version_hint import add_version_hint
from harness.core.cache import (
    CacheKey,
    CacheStore,
    compute_uncached,
    get_or_compute,
    get_or_compute_bytes,
    hash_sources,
)
from harness.core.options import CompileOptions
from harness.core.paths import PACKAGE, TEMPLATES
from harness.core.results import Fault, FaultError, Outcome
from harness.errors import InputError
from harness.ir import Module
from harness.ir.analysis.call_graph import find_callable_functions
from harness.ir.module import list_declared_functions, list_defined_functions
lazy from harness.amdgcn.access_table import AccessTable
lazy from harness.amdgcn.code_object import CodeObject
lazy from harness.compiler.access_kinds import annotate_accesses, read_access_table

_COMPILER_SOURCES = [PACKAGE / name for name in ("compiler", "passes", "ir", "amdgcn", "core/results.py")]
_RUNTIME_SOURCES = [PACKAGE / "core/templating.py", TEMPLATES]


class Build:
    """
    `source` is IR, as text or bitcode. Invalid `options` raise `InputError`; a failing stage raises `FaultError`.

    A stage's cache key is its input, so builds share identical stages: a pass that changes nothing causes no
    recompilation.
    """

    device_runtime: str | None = None
    """The device runtime linked into an application: `toolchain` or `harness`. None for an IR input."""
    _implicit_codegen_args: tuple[str, ...] = ()
    """The backend options with which `code` was compiled, beyond those in `options`."""

    def __init__(self, source: bytes, options: CompileOptions, store: CacheStore = get_or_compute_bytes) -> None:
        for option_name, level in (("opt", options.opt), ("codegen_opt", options.codegen_opt)):
            if level not in (None, 0, 1, 2, 3):
                raise InputError(f"{option_name} must be 0, 1, 2 or 3, not {level}")
        self.source = source
        self.store = store
        self.options = options
        self.target = find_target(options.target)
        self.toolchain = find_toolchain(options.toolchain)
        self.toolchain.check_arguments(options.llvm_args)
        self._passes = resolve_passes(options.passes, self.toolchain)
        self._pass_outputs: dict[int, PassOutput] = {}
        self._access_tables: dict[bytes, AccessTable] = {}
        self.messages: dict[str, str] = {}
        """LLVM's diagnostics, by stage."""

    @cached_property
    def input_functions(self) -> tuple[str, ...]:
        """The names of the functions that the input defines."""
        return tuple(list_defined_functions(self._input))

    @cached_property
    def lowered(self) -> PassOutput:
        """The IR after `options.passes`."""
        return self.run_passes(len(self._passes))

    def run_passes(self, count: int) -> PassOutput:
        """Return the IR after the first `count` passes, with the remarks of all of them."""
        if count == 0:
            return PassOutput(self._input)
        if count not in self._pass_outputs:
            pass_input, entry = self.run_passes(count - 1), self._passes[count - 1]
            options = self.options
            key = [pass_input.ir, options.passes[count - 1], repr((options.target, options.llvm_args))]
            run = partial(run_pass_entry, entry, pass_input.ir, self.toolchain, options)
            pass_output = self._run_stage("passes", key, run, cacheable=is_cacheable(entry))
            self._pass_outputs[count] = PassOutput(pass_output.ir, pass_input.remarks + pass_output.remarks)
        return self._pass_outputs[count]

    @cached_property
    def optimized_ir(self) -> str:
        """The backend's input."""
        ir, options = self.lowered.ir, self.options
        if reason := self.toolchain.get_target_skip_reason(options.target):
            raise FaultError(Fault(Outcome.UNSUPPORTED, reason))
        level = options.opt if options.middle_end else None
        settings = options.target, level, options.llvm_args + options.middle_end_args
        key = [ir, repr(settings), hash_sources(*_RUNTIME_SOURCES)]
        return self._run_stage("optimize", key, lambda: self._run_middle_end(ir))

    @cached_property
    def code(self) -> bytes:
        """A relocatable code object."""
        ir = self.optimized_ir
        return self._run_stage("codegen", self._backend_key, lambda: self._emit_object(ir))

    @cached_property
    def assembly(self) -> str:
        """The assembly text, which requires a second run of the backend."""
        ir = self.optimized_ir
        return self._run_stage("assembly", self._backend_key, lambda: self.toolchain.emit_assembly(ir, self.options))

    @cached_property
    def metadata(self) -> dict[str, FunctionMetadata]:
        """The metadata of each emitted function by name, including the device runtime's functions."""
        code = self.code
        return self._run_stage("metadata", self._backend_key, lambda: Output(self._read_metadata(code)))

    @cached_property
    def dynamic_allocas(self) -> dict[str, list[str]]:
        """A description of the allocas that give each function a dynamic stack, by function name."""
        names = {name for name, function in self.metadata.items() if function.has_dyn_sized_stack}
        functions = (function for function in Module(self.optimized_ir).definitions if function.name in names)
        return {function.name: list(dict.fromkeys(describe_dynamic_allocas(function))) for function in functions}

    def classify_accesses(self, code: CodeObject) -> AccessTable:
        """Return which accesses of `code`, this build's output, are atomic or volatile. It reruns the backend."""
        if code.data not in self._access_tables:
            options = replace(self.options, codegen_args=self.options.codegen_args + self._implicit_codegen_args)

            def emit_annotated_object() -> Output[bytes]:
                return Output(self.toolchain.emit_object(annotate_accesses(self.optimized_ir), options).value)

            try:
                data = self._run_stage("accesses", [*self._backend_key, *options.codegen_args], emit_annotated_object)
                table = read_access_table(code, CodeObject(data, self.store))
            except FaultError:  # The annotated IR is not the code under test, so its failure is not a verdict.
                table = AccessTable()
            self._access_tables[code.data] = table
        return self._access_tables[code.data]

    @cached_property
    def _input(self) -> str:
        source = drop_nvvm_annotations(self.source, self.toolchain.version[0])
        try:
            return self._run_stage("parse", [source], lambda: self.toolchain.normalize_ir(source, self.options))
        except FaultError as error:
            raise FaultError(add_version_hint(error.fault, self.source, self.toolchain.version[0])) from None

    @cached_property
    def _emitted_functions(self) -> dict[str, str]:
        """The linkage of each emitted function by name. The backend skips functions unreachable in the call graph."""
        linkages = find_callable_functions(self.optimized_ir)
        return {name: linkage for name, linkage in linkages.items() if linkage != "available_externally"}

    @cached_property
    def _backend_key(self) -> list[str]:
        options = self.options
        settings = options.target, options.backend_level, options.llvm_args + options.codegen_args
        return [self.optimized_ir, repr(settings)]

    def _run_stage[T](self, name: str, key: CacheKey, run: Callable[[], Output[T]], *, cacheable: bool = True) -> T:
        def compute() -> Output[T] | Fault:
            try:
                return run()
            except FaultError as error:
                if error.fault.outcome is Outcome.COMPILER_TIMEOUT:  # The limit is not part of the key.
                    raise
                return error.fault

        full_key = [self.toolchain.identity, hash_sources(*_COMPILER_SOURCES), *key]
        output = get_or_compute(self.store if cacheable else compute_uncached, name, full_key, compute)
        if isinstance(output, Fault):
            raise FaultError(output)
        if output.messages:
            self.messages[name] = self.messages.get(name, "") + output.messages
        return output.value

    def _run_middle_end(self, ir: str) -> Output[str]:
        # Parsing names the numbered values, so they can be traced to the input file after LLVM's passes.
        module = Module(retarget_ir(ir, self.target))
        mark_openmp_kernels(module)
        outputs = [Output(str(module))]
        is_optimized = self.options.optimizes
        uses_runtime = needs_runtime(list_declared_functions(ir))
        if uses_runtime:
            runtime = self._build_runtime(ir)
            outputs.append(
                self.toolchain.link_library(outputs[-1].value, runtime, self.options, inline=not is_optimized)
            )
        if is_optimized or (self.options.middle_end and not uses_runtime):
            outputs.append(self.toolchain.optimize_ir(outputs[-1].value, self.options))
            if added_names := set(list_declared_functions(outputs[-1].value)) - set(
                list_declared_functions(outputs[-2].value)
            ):
                outputs.append(self._link_added_calls(outputs[-1].value, added_names))
        return Output(outputs[-1].value, "".join(output.messages for output in outputs))

    def _link_added_calls(self, ir: str, added_declarations: set[str]) -> Output[str]:
        """Link a second copy of the runtime for OpenMPOpt's `added_declarations`. It must be stateless."""
        if not needs_runtime(added_declarations):
            return Output(ir)
        linked_ir = self.toolchain.link_library(ir, self._build_runtime(ir), self.options, inline=True)
        old_names, new_names = ({variable.name for variable in Module(text).globals} for text in (ir, linked_ir.value))
        if new_names - old_names:
            names = ", ".join(sorted(name for name in added_declarations if needs_runtime([name])))
            message = f"LLVM's optimiser added calls that need the device runtime's state: {names}"
            raise FaultError(Fault(Outcome.UNSUPPORTED, message))
        return linked_ir

    def _build_runtime(self, ir: str) -> bytes:
        parts = select_runtime_parts(ir)

        def compute() -> Output[bytes]:
            runtime = render_device_runtime(self.target, self.toolchain.version[0], parts)
            return self.toolchain.make_library(runtime, self.options)

        return self._run_stage("runtime", [self.target.name, *sorted(parts), hash_sources(*_RUNTIME_SOURCES)], compute)

    def _emit_object(self, ir: str) -> Output[bytes]:
        if self.toolchain.version[0] < FIRST_MAJOR_WITH_SYMBOLS:
            return self.toolchain.emit_object(ir, self.options)
        table = generate_table_ir(self._emitted_functions, self.toolchain.version[0])
        try:
            return self.toolchain.emit_object(ir + table, self.options)
        except FaultError as error:
            if error.fault.outcome is not Outcome.COMPILER_CRASH:
                raise
            # The table is an error if the backend inlines a function away, and only a crash on the original IR counts.
            return self.toolchain.emit_object(ir, self.options)

    def _read_metadata(self, code: bytes) -> dict[str, FunctionMetadata]:
        metadata = read_function_metadata(CodeObject(code, self.store))
        table_names = {name for name, function in metadata.items() if function.has_recursion is not None}
        if not table_names.issuperset([*metadata, *self._emitted_functions]):
            metadata = parse_assembly(self.assembly)
        return add_stack_reasons(metadata, self.optimized_ir)
