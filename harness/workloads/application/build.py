"""An application's build, which exposes the same stages as a build from IR."""

from functools import cached_property

from harness.compiler.build import Build
from harness.compiler.toolchain.external import ExternalToolchain
from harness.compiler.toolchain.installation import describe_missing_application_tools, select_device_runtime
from harness.core.cache import CacheStore, get_or_compute_bytes
from harness.core.options import CompileOptions
from harness.core.results import FaultError
from harness.errors import InputError
from harness.workloads.application.driver import LinkedApplication, build_application
from harness.workloads.application.source_file import SourceFile, get_driver_name


class ApplicationBuild(Build):
    """The input is the front end's device IR. The executable is never cached: no key covers what a source includes."""

    _implicit_codegen_args = ("-function-sections",)

    def __init__(self, file: SourceFile, options: CompileOptions, store: CacheStore = get_or_compute_bytes) -> None:
        super().__init__(b"", options, store)
        if not isinstance(self.toolchain, ExternalToolchain):
            raise InputError(f"building {file.name} needs --toolchain DIR, an LLVM bin directory with a compiler")
        if reason := describe_missing_application_tools(self.toolchain, str(get_driver_name(file.name))):
            raise InputError(f"cannot build {file.name}: {reason}")
        if options.codegen_opt not in (None, options.opt) or not options.middle_end:
            raise InputError(f"{file.name} uses its driver's pipeline, so codegen_opt and middle_end do not apply")
        self._file, self._external_toolchain = file, self.toolchain
        self.device_runtime = select_device_runtime(self.toolchain, options.device_runtime)[0]

    @property
    def executable(self) -> bytes:
        return self._linked.executable

    @cached_property
    def code(self) -> bytes:
        return self._linked.image

    @cached_property
    def optimized_ir(self) -> str:
        return self.toolchain.normalize_ir(self._linked.backend_input, self.options).value

    @cached_property
    def _input(self) -> str:
        if not self.source:
            _ = self._linked  # The build sets `source`.
        return self.toolchain.normalize_ir(self.source, self.options).value

    @property
    def _linked(self) -> LinkedApplication:
        if isinstance(self._build_result, FaultError):
            raise self._build_result
        return self._build_result

    @cached_property
    def _build_result(self) -> LinkedApplication | FaultError:
        def run_passes(bitcode: bytes) -> str:
            self.source = bitcode
            return self.lowered.ir

        try:
            result = build_application(self._file, self._external_toolchain, self.options, run_passes)
        except FaultError as error:
            return error
        self.messages |= result.messages
        return result
