"""Builds an application from the jobs that the toolchain's driver plans, so that the device IR can be edited."""

import re
import shlex
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from harness.amdgcn.target import find_target
from harness.compiler.device_runtime import render_device_runtime, select_library_parts, select_runtime_parts
from harness.compiler.toolchain.external import ExternalToolchain
from harness.compiler.toolchain.installation import select_device_runtime
from harness.compiler.toolchain.machine_failures import convert_os_errors
from harness.compiler.toolchain.tools import ToolError
from harness.core.options import CompileOptions
from harness.core.results import Fault, FaultError, Outcome
from harness.errors import InputError
from harness.host_api.kernel_names import KernelRenamer, stabilize_kernel_names
from harness.workloads.application.diagnostics import sort_errors_first
from harness.workloads.application.source_file import SourceFile, get_driver_name

_DEVICE_TRIPLE = re.compile(r"amd(gcn|gpu[\w.]*)-amd-amdhsa")
_UNIMPLEMENTED_IN_FLANG = re.compile(r"error: .*not yet implemented")
_DRIVER_ARGUMENT = re.compile(r' "((?:[^"\\]|\\.)*)"')
_UNDEFINED_SYMBOL = re.compile(r"ld\.lld: error: undefined (?:hidden |protected )?symbol: (.+)")


class LinkedApplication(NamedTuple):
    executable: bytes
    image: bytes
    """The device's code object."""
    backend_input: bytes
    """Bitcode, after link-time optimisation."""
    messages: dict[str, str]
    """The output of the device compile and of the link, under the keys `optimize` and `codegen`."""


@convert_os_errors("build the application")
def build_application(
    source: SourceFile, toolchain: ExternalToolchain, options: CompileOptions, transform_ir: Callable[[bytes], str]
) -> LinkedApplication:
    """`transform_ir` receives the front end's device bitcode, and returns the IR to link."""
    with TemporaryDirectory(prefix="harness-") as name:
        directory = Path(name)
        jobs = _DriverJobs(source, toolchain, options, directory)
        *compile_jobs, link_job = jobs.plan_jobs()
        messages = {}
        for job in compile_jobs:
            output = jobs.run_job(job, source.directory)
            if _is_device_job(job):
                messages["optimize"] = stabilize_kernel_names(output)
                bitcode = source.directory / str(_get_option(job, "-o"))
                if host_bitcode := _get_option(job, "-fopenmp-host-ir-file-path"):
                    try:
                        jobs.rename_kernels(bitcode)
                        jobs.rename_kernels(source.directory / host_bitcode)
                    except FaultError:
                        transform_ir(bitcode.read_bytes())  # Gives a better diagnostic for invalid device IR.
                        raise
                jobs.finish_device_code(bitcode, transform_ir)
        link_job = [_resolve_link_argument(argument, source.directory) for argument in link_job]
        messages["codegen"] = jobs.run_linker(link_job)
        images = list(directory.glob("*.img"))
        optimized_files = [*directory.glob("*.precodegen.bc"), *directory.glob("*.postopt.bc")]
        if not images or not optimized_files:
            raise FaultError(Fault(Outcome.HOST_FALLBACK, f"{source.name} has no device code"))
        executable = (directory / "program").read_bytes()
        return LinkedApplication(executable, images[0].read_bytes(), optimized_files[0].read_bytes(), messages)


def _get_option(job: list[str], name: str) -> str | None:
    return job[job.index(name) + 1] if name in job[:-1] else None


def _is_device_job(job: list[str]) -> bool:
    """A host job may name the device's triple too, as `-aux-triple`."""
    return bool(_DEVICE_TRIPLE.fullmatch(_get_option(job, "-triple") or ""))


def _parse_jobs(output: str) -> list[list[str]]:
    """`-###` quotes each argument, and escapes `"`, `$` and the backslash."""
    lines = (line for line in output.splitlines() if line.startswith(' "'))
    return [[re.sub(r"\\(.)", r"\1", argument) for argument in _DRIVER_ARGUMENT.findall(line)] for line in lines]


def _resolve_link_argument(argument: str, directory: Path) -> str:
    """Resolve `argument` against `directory` if it is a library search path or an input file."""
    flag, path = ("-L", argument[2:]) if argument.startswith("-L") else ("", argument)
    return flag + str(directory / path) if flag or (Path(path).suffix and (directory / path).is_file()) else argument


class _DriverJobs:
    def __init__(
        self, source: SourceFile, toolchain: ExternalToolchain, options: CompileOptions, directory: Path
    ) -> None:
        self._source, self._toolchain, self._options, self._directory = source, toolchain, options, directory
        self._runtime, self._runtime_flags = select_device_runtime(toolchain, options.device_runtime)
        self._runtime_file = directory / "runtime.bc"
        self._renamer = KernelRenamer()

    def plan_jobs(self) -> list[list[str]]:
        source, options, directory = self._source, self._options, self._directory
        target = find_target(options.target)
        path, driver = source.path, str(get_driver_name(source.name))
        if source.name != path.name:
            (path := directory / source.name).write_bytes(source.text)
        command = [str(self._toolchain.get_tool_path(driver)), "-###", "-fopenmp", f"-O{options.opt}"]
        # The driver rejects a processor both with and without a feature, as in gfx90a and gfx90a:xnack+.
        architecture = f"--offload-arch={target.processor}"
        if not any(flag.startswith(f"{architecture}:") for flag in (*source.flags, *options.flags)):
            command.append(architecture)
        # clang recognises only some letter cases of a C++ suffix.
        command += ["-x", "c++", str(path), "-x", "none"] if driver == "clang++" else [str(path)]
        command += [f"-I{source.path.parent}", "-o", str(directory / "program")]
        if driver == "flang":
            command += ["-module-dir", str(directory)]
        # The driver needs -nogpulib unless a --rocm- flag locates ROCm's device libraries.
        if not any(flag.startswith("--rocm-") for flag in options.flags):
            command += ["-nogpulib"] if driver == "flang" else ["-lm", "-nogpulib"]
        if self._runtime_flags or self._linker_accepts_bitcode:
            command += self._runtime_flags or ["-Xoffload-linker", str(self._runtime_file)]
        output = self.run_job([*command, "-Wl,--save-temps", *source.flags, *options.flags], source.directory)
        jobs = _parse_jobs(output)
        if not jobs or "linker-wrapper" not in jobs[-1][0]:
            raise InputError(f"with the flags '{shlex.join(options.flags)}', {driver} links no offload application")
        if not any(map(_is_device_job, jobs)):
            triples = ", ".join(sorted({triple for job in jobs if (triple := _get_option(job, "-triple"))}))
            raise InputError(f"{driver} plans no AMDGPU compile job; the triples of its jobs are: {triples}")
        for job in jobs:
            if _is_device_job(job) and options.opt == 0 and "-disable-llvm-verifier" in job:
                job.remove("-disable-llvm-verifier")  # Written as bitcode, invalid IR can read back as other, valid IR.
            if _is_device_job(job) and target.features:
                job += ["-target-feature", target.features]
            if _is_device_job(job) or job is jobs[-1]:
                stage_args = options.codegen_args if job is jobs[-1] else options.middle_end_args
                job += [token for option in options.llvm_args + stage_args for token in ("-mllvm", option)]
        return jobs

    @property
    def _linker_accepts_bitcode(self) -> bool:
        """LLVM 19 optimises the device's modules first, and would compile an additional bitcode file separately."""
        return self._toolchain.version[0] >= 20

    def rename_kernels(self, bitcode: Path) -> None:
        """Use-list order is preserved, because code generation depends on it. A later stage verifies the module."""
        opt = [str(self._toolchain.get_tool_path("opt")), "-disable-verify"]
        text = self._directory / "renamed.ll"
        try:
            self.run_job([*opt, "-S", "-preserve-ll-uselistorder", str(bitcode), "-o", str(text)], self._directory)
            text.write_text(self._renamer.rename_in_ir(text.read_text("latin-1")), "latin-1")
            self.run_job([*opt, "-preserve-bc-uselistorder", str(text), "-o", str(bitcode)], self._directory)
        except InputError as error:  # The front end accepted the source, so its output is invalid.
            raise FaultError(Fault(Outcome.INVALID_IR, stabilize_kernel_names(str(error)))) from None

    def finish_device_code(self, bitcode: Path, transform_ir: Callable[[bytes], str]) -> None:
        toolchain, options = self._toolchain, self._options
        ir = transform_ir(bitcode.read_bytes())
        if options.passes:
            bitcode.write_bytes(toolchain.make_library(ir, options).value)
        if self._runtime == "harness":
            runtime = render_device_runtime(find_target(options.target), toolchain.version[0], select_runtime_parts(ir))
            # The linker would otherwise retain and compile every function of the runtime.
            hidden_runtime = runtime.replace("define linkonce_odr ", "define linkonce_odr hidden ")
            self._runtime_file.write_bytes(toolchain.make_library(hidden_runtime, options).value)
            if not self._linker_accepts_bitcode:
                library = self._runtime_file.read_bytes()
                linked_ir = toolchain.link_library(ir, library, options, inline=True).value
                bitcode.write_bytes(toolchain.make_library(linked_ir, options).value)
        elif (linked_ir := self._link_libraries(ir)) != ir:
            bitcode.write_bytes(toolchain.make_library(linked_ir, options).value)

    def _link_libraries(self, ir: str) -> str:
        """Link math and `printf` into `ir`, since a toolchain's runtime relies on ROCm's libraries for them."""
        toolchain, options = self._toolchain, self._options
        if not (parts := select_library_parts(ir)):
            return ir
        libraries = render_device_runtime(find_target(options.target), toolchain.version[0], parts, with_core=False)
        return toolchain.link_library(ir, toolchain.make_library(libraries, options).value, options, inline=False).value

    def run_linker(self, job: list[str]) -> str:
        """Return the linker's output. It runs in the build directory, where it saves its intermediate files."""
        if self._toolchain.version[0] < 20 and "--opt-level=O0" in job:
            return self._link_without_dead_functions(job)
        return self.run_job(job, self._directory)

    def _link_without_dead_functions(self, job: list[str]) -> str:
        """
        LLVM 19's backend crashes on a local function that nothing calls, and at -O0 its linker leaves many.

        The linker therefore stops after it has linked the device modules, and this method runs the remaining steps.
        """
        toolchain, options, directory = self._toolchain, self._options, self._directory
        output = self.run_job([*job, "--embed-bitcode"], directory)
        if not (linked_bitcode := next(directory.glob("*.postlink.bc"), None)):
            return output
        pruned_path, code, image = (directory / f"device.{suffix}" for suffix in ("precodegen.bc", "o", "img"))
        # Unoptimised, LLVM's runtime retains its debug-mode messages, which need the libraries.
        linked_ir = self._link_libraries(toolchain.normalize_ir(linked_bitcode.read_bytes(), options).value)
        # Not `lto<O0>`: it only lowers LDS, which `llc` does too, and LLVM 19 aborts when the first run is incomplete.
        ir = toolchain.run_pass(linked_ir, "globaldce", options)
        pruned_path.write_bytes(toolchain.make_library(ir.value, options).value)
        object_file = toolchain.emit_object(ir.value, options)
        code.write_bytes(object_file.value)
        linker = str(toolchain.get_tool_path("ld.lld"))
        self.run_job([linker, "-shared", "--no-undefined", str(code), "-o", str(image)], directory)
        return ir.messages + object_file.messages + self.run_job([*job, f"--override-image=openmp={image}"], directory)

    def run_job(self, job: list[str], directory: Path) -> str:
        """Return the output of `job`. A compile error raises `InputError`, and a crash raises `FaultError`."""
        environment = {"TMPDIR": str(self._directory)}
        try:
            timeout = self._options.compile_timeout
            return self._toolchain.run_command(job, cwd=directory, timeout=timeout, environment=environment).messages
        except ToolError as error:
            # flang reports an unimplemented construct as an LLVM fatal error.
            is_rejected = error.is_rejection or _UNIMPLEMENTED_IN_FLANG.search(error.messages)
            if error.fault.outcome is Outcome.INVALID_IR or not is_rejected:
                raise FaultError(replace(error.fault, message=stabilize_kernel_names(error.fault.message))) from None
            if symbols := _UNDEFINED_SYMBOL.findall(error.messages):
                message = f"undefined device symbols with the {self._runtime}'s runtime: {', '.join(symbols)}"
                raise FaultError(Fault(Outcome.UNSUPPORTED, message)) from None
            raise InputError(f"cannot build {self._source.name}:\n{sort_errors_first(error.messages)}") from None
