"""Building an application: incomplete toolchains, the layout of LLVM's main branch, and diagnostics."""

import json
import sys
from pathlib import Path

import pytest

from harness.compiler.toolchain import find_toolchain
from harness.compiler.toolchain.installation import select_device_runtime
from tests.support.commands import run_harness
from tests.support.llvm import CLANG23, LLVM19, LLVM22, needs_clang23, needs_llvm19, needs_llvm22

pytestmark = needs_llvm22
INPUTS = Path(__file__).parents[1] / "inputs/verdicts"
SOURCE = "int main() { int v;\n#pragma omp target map(from: v)\nv = 1234;\nreturn v != 1234; }\n"

# Plans jobs with another device triple, and runs them with the real one.
MOCK_CLANG = """#!{python}
import subprocess, sys
arguments = [argument.replace("{triple}", "amdgcn-amd-amdhsa") for argument in sys.argv[1:]]
result = subprocess.run(["{clang}", *arguments], stderr=subprocess.PIPE, text=True)
output = result.stderr.replace('"amdgcn-amd-amdhsa"', '"{triple}"').replace("{clang}", sys.argv[0])
sys.stderr.write(output)
sys.exit(result.returncode)
"""
REPLACE_CONSTANT_PASS = """
from harness.passes import Pass

class ReplaceConstant(Pass):
    \"""Changes the value that the kernel stores.\"""

    name = "replace-constant"

    def run(self, module):
        for function in module.definitions:
            for instruction in function.iter_instructions():
                instruction.text = instruction.text.replace("i32 1234", "i32 1")
"""


def create_mock_toolchain(prefix, triple="amdgcn-amd-amdhsa", omitted_tools=()):
    (bin_directory := prefix / "bin").mkdir()
    for tool in {"opt", "llc", "llvm-link", "ld.lld", "clang-linker-wrapper"} - set(omitted_tools):
        (bin_directory / tool).symlink_to(LLVM22 / tool)
    clang = bin_directory / "clang"
    clang.write_text(MOCK_CLANG.format(python=sys.executable, clang=LLVM22 / "clang", triple=triple))
    clang.chmod(0o700)
    return bin_directory


@pytest.fixture
def source(tmp_path):
    (tmp_path / "p.c").write_text(SOURCE)
    return tmp_path / "p.c"


def test_passes_run_on_a_job_with_the_amdgpu_triple(tmp_path, source):
    toolchain = create_mock_toolchain(tmp_path, "amdgpu9.0a-amd-amdhsa")
    (tmp_path / "replace.py").write_text(REPLACE_CONSTANT_PASS)
    result = run_harness("exec", "--json", source, "-O1", "--toolchain", toolchain, "--passes", tmp_path / "replace.py")
    report = json.loads(result.stdout)
    assert (report["outcome"], report["exit_code"], report["launches"]) == ("wrong-result", 1, 1)


def test_unrecognised_device_triple_is_an_input_error(tmp_path, source):
    toolchain = create_mock_toolchain(tmp_path, "future-amd-amdhsa")
    result = run_harness("exec", source, "--toolchain", toolchain, "--passes", "hoist-allocas")
    assert result.exit_code == 2
    assert "no AMDGPU compile job" in result.stderr
    assert "future-amd-amdhsa" in result.stderr


@pytest.mark.parametrize("triple", ["amdgpu-amd-amdhsa", "amdgcn-amd-amdhsa"])
def test_device_runtime_is_found_under_either_triple(tmp_path, triple):
    toolchain = find_toolchain(create_mock_toolchain(tmp_path))
    (directory := tmp_path / "lib" / triple).mkdir(parents=True)
    (directory / "libompdevice.a").touch()
    assert select_device_runtime(toolchain, "auto") == (
        "toolchain",
        [f"-L{directory}", "-Xoffload-linker", "-lompdevice"],
    )


def test_toolchain_without_linker_wrapper_skips_cases_and_fails_exec(tmp_path, source):
    toolchain = create_mock_toolchain(tmp_path, omitted_tools=["clang-linker-wrapper"])
    (tmp_path / "case.yaml").write_text("source: p.c")
    skipped = run_harness("run", "-j1", tmp_path / "case.yaml", "--toolchain", toolchain)
    assert ("1 skipped" in skipped.stdout, "clang-linker-wrapper" in skipped.stdout) == (True, True)
    failed = run_harness("exec", source, "--toolchain", toolchain)
    assert (failed.exit_code, failed.stderr.strip().endswith("it has no clang-linker-wrapper")) == (2, True)


@needs_clang23
def test_toolchain_with_only_clang_cannot_link(source):
    result = run_harness("exec", source, "--toolchain", CLANG23)
    assert (result.exit_code, "cannot link offload applications" in result.stderr) == (2, True)


def test_unimplemented_fortran_is_an_input_error_with_the_error_first():
    source = INPUTS / "flang_not_yet_implemented.f90"
    result = run_harness("exec", source, "--toolchain", LLVM22, "--flags=-fopenmp-version=52")
    assert result.exit_code == 2
    assert "not yet implemented: Unhandled clause AFFINITY" in result.stderr.splitlines()[1]


def test_errors_precede_warnings_and_include_source_excerpts(source):
    source.write_text("#warning early\nint main() { return oops; }\n")
    lines = run_harness("exec", source, "--toolchain", LLVM22).stderr.splitlines()
    assert ("undeclared identifier" in lines[1], "return oops" in lines[2]) == (True, True)
    assert any("warning: early" in line for line in lines[3:])


@needs_llvm19
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_dynamic_schedule_races_in_the_runtime_of_llvm_19(level):
    """See "Races in LLVM 19's runtime" in docs/programs.md."""
    report = json.loads(
        run_harness("exec", "--json", INPUTS / "dynamic_schedule.c", level, "--toolchain", LLVM19).stdout
    )
    assert (report["outcome"], report["fault"]["space"]) == ("race", "lds")
