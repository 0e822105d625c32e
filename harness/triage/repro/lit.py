"""Generates a lit test for LLVM's test suite, if FileCheck can detect the fault."""

import re
import shlex
from dataclasses import dataclass, replace

from harness.amdgcn.target import find_target
from harness.compiler.build import Build
from harness.compiler.toolchain import find_toolchain
from harness.core.options import CompileOptions
from harness.core.results import Execution, Fault, FaultError, Outcome
from harness.core.templating import render_bundled_template
from harness.execution.expectation import Expectation
from harness.execution.run_variant import run_variant
from harness.execution.stack_faults import find_dynamic_allocas
from harness.execution.variant import Variant
from harness.ir import Module
from harness.ir.printing import print_minimal_ir
from harness.triage.repro.assembly import Assembly, locate_fault
from harness.triage.repro.control import Control
from harness.triage.repro.filecheck_patterns import FailureContext, FileCheckPattern, propose_patterns

_UNQUOTED_NAME = re.compile(r"[\w.$]+")
_ASSERTION = re.compile(r"Assertion .* failed|UNREACHABLE executed")
_NO_PATTERN_EXPLANATION = "No assembly pattern separates the fault from correct code, so only execution detects it."


@dataclass(frozen=True)
class LitTest:
    text: str | None
    explanation: str
    """What the test checks, or why there is no test."""
    control_passes: bool = False
    pattern: FileCheckPattern | None = None
    needs_asserts: bool = False


def create_lit_test(variant: Variant, build: Build, fault: Fault | None, control: Control | None) -> LitTest:
    """`variant` must have a kernel workload of IR, which `build` compiles."""
    if fault is None:
        return LitTest(None, "The code runs without a fault, and fails only a check of the case.")
    if fault.outcome in (Outcome.COMPILER_TIMEOUT, Outcome.UNSUPPORTED):
        return LitTest(None, f"FileCheck cannot distinguish the outcome {fault.outcome} from any other.")
    if control and set(control.derive_variant(variant).compile.passes) < set(variant.compile.passes):
        return LitTest(None, "The fault requires one of the case's passes, so LLVM may not be the cause.")
    try:
        ir = get_llvm_input(build, variant.compile)
    except FaultError:
        return LitTest(None, "The build fails before LLVM's optimiser and backend receive the IR.")
    assert variant.kernel
    kernel = replace(variant.kernel, data=ir.encode())
    # The fault must reproduce in exactly the module that the test contains.
    simulation = replace(variant.simulation, scratch="checked")
    standalone_variant = Variant(kernel, replace(variant.compile, passes=()), simulation, Expectation())
    result = run_variant(standalone_variant)
    if result.fault is None or (result.execution is None) != (fault.outcome is Outcome.COMPILER_CRASH):
        return LitTest(None, "The fault disappears when the device runtime is linked before the optimiser runs.")
    if result.outcome is Outcome.COMPILER_CRASH:
        needs_asserts = _ASSERTION.search(result.fault.message) is not None
        explanation = "The compiler must not crash."
        if needs_asserts:
            explanation += " This requires an LLVM built with assertions."
        text = _render_test(ir, standalone_variant.compile, explanation, ["CHECK: .amdgpu_metadata"], needs_asserts)
        return LitTest(text, explanation, needs_asserts=needs_asserts)
    assert result.execution
    control_variant = control.derive_variant(variant) if control else None
    return _create_pattern_test(standalone_variant, ir, result.fault, result.execution, control_variant)


def _create_pattern_test(
    standalone: Variant, ir: str, fault: Fault, execution: Execution, control: Variant | None
) -> LitTest:
    kernel = standalone.kernel
    assert kernel
    code = kernel.compile(standalone.compile)
    assert code.build
    assembly, line = locate_fault(code, fault)
    allocas = tuple(find_dynamic_allocas(fault, code.build))
    has_other_toolchain = control is not None and control.compile.toolchain != standalone.compile.toolchain
    control_assembly = None
    if control:
        try:
            control_assembly = Assembly(Build(kernel.data, control.compile).assembly)
        except FaultError:  # The control's LLVM cannot parse this LLVM's IR.
            has_other_toolchain = False
    context = FailureContext(kernel, code.build.target, fault, execution, assembly, line, allocas, has_other_toolchain)
    for pattern in propose_patterns(context):
        control_passes = control_assembly is not None and pattern.passes_on(control_assembly)
        # A control may not need the required instruction: a hoisted alloca needs no shift.
        is_sound = control_passes or pattern.must_match
        if is_sound and not pattern.passes_on(assembly) and _UNQUOTED_NAME.fullmatch(pattern.function):
            checks = [
                f"CHECK-LABEL: {{{{^(\\.L)?}}}}{pattern.function}:",
                f"CHECK{'' if pattern.must_match else '-NOT'}: {{{{{pattern.regex}}}}}",
                "CHECK-LABEL: .Lfunc_end",
            ]
            text = _render_test(ir, standalone.compile, pattern.explanation, checks)
            return LitTest(text, pattern.explanation, control_passes, pattern)
    return LitTest(None, _NO_PATTERN_EXPLANATION)


def get_llvm_input(build: Build, options: CompileOptions) -> str:
    """Return the IR after the case's passes, with the device runtime linked in."""
    middle_end = options.middle_end and not options.optimizes
    link_options = replace(options, passes=(), opt=0, middle_end=middle_end)
    return print_minimal_ir(Module(Build(build.lowered.ir.encode(), link_options).optimized_ir))


def format_run_line(options: CompileOptions) -> str:
    """Return the RUN line's shell pipeline, which prints the assembly."""
    target = find_target(options.target).llc_flags
    llc_arguments = [f"-O{options.backend_level}", "-relocation-model=pic", *_get_tool_arguments(options, "llc")]
    backend = shlex.join(["llc", *target, *llc_arguments])
    if not options.optimizes:
        return f"{backend.replace('%', '%%')} < %s"
    middle_end = shlex.join(["opt", *target, f"-passes=default<O{options.opt}>", *_get_tool_arguments(options, "opt")])
    return f"{middle_end.replace('%', '%%')} < %s | {backend.replace('%', '%%')}"


def _get_tool_arguments(options: CompileOptions, tool: str) -> list[str]:
    toolchain = find_toolchain(options.toolchain) if options.toolchain else None
    arguments = toolchain.get_tool_arguments(tool, options.llvm_args) if toolchain else None
    return [" ".join(argument.splitlines()) for argument in (options.llvm_args if arguments is None else arguments)]


def _render_test(ir: str, options: CompileOptions, explanation: str, checks: list[str], asserts: bool = False) -> str:
    # FileCheck would parse CHECK in a string constant as a directive.
    ir = re.sub(r'"[^"\n]*"', lambda match: match[0].replace("CHECK", r"\43HECK"), ir)
    run_line = format_run_line(options)
    return render_bundled_template(
        "repro/test.ll.j2", run=run_line, needs_asserts=asserts, explanation=explanation, checks=checks, ir=ir
    )
