import json
import os
import re
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness.amdgcn.target import TARGETS
from harness.core.cache import get_cache_directory, use_temporary_cache
from harness.fuzz import host
from harness.fuzz.program import GeneratorOptions, generate_kernel, render_device_ir
from harness.ir.instruction import Instruction
from harness.passes import registry
from harness.passes.base import Pass
from tests.support.commands import run_harness, run_python

pytestmark = pytest.mark.usefixtures("workdir")


def run_fuzzer(*args):
    result = run_harness("fuzz", "--json", *args)
    return result.exit_code, json.loads(result.stdout)


def rerun_case(case, *args):
    status = run_harness("run", case, "-j", 1, "--json", "rerun.json", *args).exit_code
    return status, {result["outcome"] for result in json.loads(Path("rerun.json").read_text())["results"]}


@pytest.fixture
def inject_pass(monkeypatch):
    """Installs a pass that rewrites instructions, in the functions and modules that `predicate` accepts."""

    def install_pass(pass_name, old, new, predicate=lambda function, module: True):
        @dataclass(frozen=True)
        class InjectedPass(Pass):
            name = pass_name

            def run(self, module):
                for function in module.definitions:
                    for block in function.blocks if predicate(function, module) else ():
                        block.instructions[:] = [Instruction(re.sub(old, new, i.text)) for i in block.instructions]
                return []

        passes = {**registry.get_bundled_passes(), pass_name: InjectedPass}
        monkeypatch.setattr(registry, "get_bundled_passes", lambda: passes)
        return "--passes", pass_name

    return install_pass


def test_seed_range_matches_host_at_every_opt_level():
    status, report = run_fuzzer("--count", 80, "-j", 2)
    assert (status, report["failures"], report["levels"]) == (0, [], [0, 1, 2, 3])
    assert not Path("fuzz-failures").exists()


@pytest.mark.parametrize("target", sorted(TARGETS.keys() - {"gfx90a"}))
def test_seed_range_matches_host_on_other_targets(target):
    # Seeds 3 and 16 trigger the bug in cases/compiler-bugs/byte_swap_halves.yaml.
    status, report = run_fuzzer("--target", target, "--seed", 20, "--count", 11, "-j", 1)
    assert (status, report["failures"], report["levels"]) == (0, [], [0, 1, 2, 3])


def test_injected_miscompile_is_saved_as_failing_case(inject_pass):
    status, report = run_fuzzer("--count", 6, "-O2", "-o", "found", *inject_pass("ashr-to-lshr", "= ashr", "= lshr"))
    assert status == 1
    assert {(failure["opt"], failure["outcome"]) for failure in report["failures"]} == {(2, "wrong-result")}
    assert not any(failure["fails_without_passes"] for failure in report["failures"])
    case = Path(report["failures"][0]["case"])
    assert case.with_suffix(".ll").read_text().count("amdgpu_kernel") == 1
    assert rerun_case(case) == (1, {"wrong-result"})
    assert rerun_case(case, "--set", "passes=none") == (0, {"ok"})


def test_compile_failure_is_attributed_to_one_kernel(inject_pass):
    broken = inject_pass("break-one", "ret void", "ret i32 0", lambda function, module: function.name == "fuzz1")
    result = run_harness("fuzz", "--count", 3, "-O1", *broken)
    assert result.exit_code == 1
    assert "seed 1: harness run fuzz-failures/fuzz1.yaml\n  -O1 invalid-ir: " in result.stdout
    assert "2 agreed, 1 failed" in result.stdout
    assert rerun_case("fuzz-failures") == (1, {"invalid-ir"})


def test_batch_only_failure_is_saved_with_batch_module(inject_pass):
    def is_in_batch(function, module):
        return function.name == "fuzz1" and sum(function.is_kernel for function in module.definitions) > 1

    status, report = run_fuzzer(
        "--count", 2, "-O1", *inject_pass("in-batch", "%first_item, %thread", "%first_item, 0", is_in_batch)
    )
    assert (status, [failure["seed"] for failure in report["failures"]]) == (1, [1])
    assert rerun_case("fuzz-failures") == (1, {report["failures"][0]["outcome"]})


def abort_process(*args):
    os.abort()


def test_host_reference_crash_is_reported_as_failure(monkeypatch):
    monkeypatch.setattr(host, "_execute_phases", abort_process)
    status, report = run_fuzzer("--count", 2, "-O1")
    assert (status, [failure["seed"] for failure in report["failures"]]) == (1, [0, 1])
    assert "in the host reference" in report["failures"][0]["fault"]["message"]


def test_late_allocas_fault_unless_they_are_hoisted():
    status, report = run_fuzzer("--count", 8, "-O0", "--late-allocas")
    assert (status, {failure["outcome"] for failure in report["failures"]}) == (1, {"memory-fault"})
    assert run_fuzzer("--count", 8, "-O0", "--late-allocas", "--passes", "hoist-allocas")[0] == 0


def test_failure_independent_of_passes_sets_fails_without_passes(inject_pass):
    _, report = run_fuzzer("--count", 8, "-O0", "--late-allocas", *inject_pass("no-op", "^$", ""))
    assert {failure["fails_without_passes"] for failure in report["failures"]} == {True}


def test_fuzzing_does_not_cache_compiles():
    with use_temporary_cache():
        assert run_fuzzer("--count", 1, "-O0")[0] == 0
        assert not {"parse", "optimize", "codegen"} & {path.name for path in get_cache_directory().iterdir()}


def test_generated_kernel_is_independent_of_hash_seed():
    script = (
        "from harness.fuzz.program import *\n"
        "for kernel in (generate_kernel(seed, GeneratorOptions(20)) for seed in range(10)):\n"
        "    print(render_device_ir([kernel]), [buffer.tolist() for buffer in kernel.launch.args])"
    )
    first, second = (run_python("-c", script, env=os.environ | {"PYTHONHASHSEED": n}).stdout for n in "12")
    assert "amdgpu_kernel" in first
    assert first == second


def test_generated_kernels_contain_documented_operations():
    ir = render_device_ir([generate_kernel(seed, GeneratorOptions(20)) for seed in range(600)])
    expected = [
        *("sdiv i64", "urem i8", "fdiv half", "fma.f64", "fma.v2f16", "sqrt.f32", "fshl.i32", "sadd.sat", "ctpop"),
        *("with.overflow", "roundeven", "fptosi", "switch", "%loop", "byval", "insertvalue", "alloca [", "s.barrier()"),
        *("atomicrmw fadd ptr addrspace(1)", "atomicrmw fadd ptr addrspace(3)", "cmpxchg", "addrspacecast"),
        *("%reader", 'syncscope("workgroup") acq_rel', 'fence syncscope("agent") release', "fence acquire"),
    ]
    assert {"i8", "i16", "i32", "i64"} <= set(re.findall(r"atomicrmw \w+ ptr[^,]*, (\w+)", ir))
    assert [text for text in expected if text not in ir] == []


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["--count", "0"], "--count"),
        (["-O7"], "opt"),
        (["--passes", "nope"], "unknown pass 'nope'"),
        (["--target", "nope"], "unknown target 'nope'"),
        (["--llvm-args", "oops", "-j", "2"], "'oops' is not an option"),
        (["-o", "add.ll"], "is a file"),
    ],
)
def test_invalid_option_exits_2_and_names_cause(args, cause):
    result = run_harness("fuzz", *args)
    assert result.exit_code == 2
    assert cause in result.stderr
