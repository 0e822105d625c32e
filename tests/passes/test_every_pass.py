"""Properties of the non-faulty form of every registered pass."""

import dataclasses
from functools import cache
from typing import get_args, get_type_hints

import pytest

from harness.amdgcn.code_object import CodeObject
from harness.compiler.build import Build
from harness.compiler.toolchain import find_toolchain
from harness.core.options import CompileOptions, SimulationOptions
from harness.core.results import FaultError, Outcome
from harness.fuzz.host import run_on_host
from harness.fuzz.program import WRITTEN_ARGUMENTS, render_device_ir
from harness.ir import Module
from harness.ir.analysis.uniform_marks import find_false_uniforms
from harness.passes import get_bundled_passes, parse_pass
from harness.workloads.kernel.launcher import execute_kernel
from tests.support import fuzz_for_passes, openmp
from tests.support.llvm import LLVM22

FRONT_ENDS = {".c": "clang", ".f90": "flang"}
PROGRAMS = sorted(path for path in openmp.APPLICATIONS.iterdir() if path.suffix in FRONT_ENDS)
FUZZ = fuzz_for_passes.generate_kernels(range(6))


def list_pass_specs():
    """Yield each pass with its defaults, and with every other value of each `Literal` option."""
    for name, pass_class in get_bundled_passes().items():
        yield name
        for field in dataclasses.fields(pass_class):
            choices = set(get_args(get_type_hints(pass_class)[field.name])) - {field.default}
            yield from (f"{name}<{field.name.replace('_', '-')}={choice}>" for choice in sorted(choices))


@cache
def verify_ir(ir):
    """Return `ir` as LLVM prints it, with every value named. Raise if it is invalid."""
    return str(Module(find_toolchain(None).normalize_ir(ir.encode(), CompileOptions()).value))


def apply_pass(spec, ir):
    module = Module(ir)
    parse_pass(spec).run(module)
    return verify_ir(str(module))


def check_all_specs(ir):
    """Assert that every pass is idempotent on `ir`, and return the specs that changed it."""
    ir = verify_ir(verify_ir(ir))
    results = {spec: verify_ir(apply_pass(spec, ir)) for spec in list_pass_specs()}
    for spec, once in results.items():
        assert apply_pass(spec, once) == once, f"{spec} is not idempotent"
        assert not find_false_uniforms(once), spec
    return {spec for spec, once in results.items() if once != ir}


@pytest.mark.parametrize("opt", ["-O0", "-O2"])
@pytest.mark.parametrize("program", PROGRAMS, ids=lambda path: path.name)
def test_passes_are_valid_and_idempotent_on_front_end_output(program, opt):
    front_end = FRONT_ENDS[program.suffix]
    if not (LLVM22 / front_end).exists():
        pytest.skip(f"needs Debian's {front_end}-22 in {LLVM22}")
    if program.name == "array_section.c":
        # clang 22 miscompiles it before any pass runs. Remove this special case once that is fixed.
        with pytest.raises((RuntimeError, FaultError), match=r"clang exited|use of undefined value"):
            verify_ir(openmp.compile_device_ir(front_end, program, opt).decode())
        return
    assert "promote-kernel-args" in check_all_specs(openmp.compile_device_ir(front_end, program, opt).decode())


def test_passes_are_valid_and_idempotent_on_fuzz_kernels():
    changed = check_all_specs(render_device_ir(FUZZ)) | check_all_specs(fuzz_for_passes.render_ir_for_passes(FUZZ))
    assert changed >= {"hoist-allocas", "lower-parallel", "lds-pointer-init", "promote-kernel-args", "annotate-uniform"}


@pytest.mark.parametrize("opt", [0, 2])
def test_full_pipeline_preserves_fuzz_kernel_results(opt):
    passes = ("lower-parallel", *(name for name in get_bundled_passes() if name != "lower-parallel"))
    source = fuzz_for_passes.render_ir_for_passes(FUZZ).encode()
    code = CodeObject(Build(source, CompileOptions(opt=opt, passes=passes)).code)
    for program, expected in zip(FUZZ, run_on_host(FUZZ), strict=True):
        execution = execute_kernel(code, program.launch, SimulationOptions())
        assert execution.outcome == Outcome.OK, execution.fault
        assert all((execution.args[index] == expected[index]).all() for index in WRITTEN_ARGUMENTS)
