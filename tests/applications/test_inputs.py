"""`harness exec` detects each input's file type, and a case compares an application's entire output."""

import json
import random
import subprocess
import tempfile

import pytest

from harness.host_api.output import MAX_CAPTURED, normalize_whitespace, read_normalized
from harness.workloads.application.source_file import get_driver_name
from tests.support.commands import run_harness
from tests.support.llvm import LLVM19, LLVM22, needs_llvm19, needs_llvm22

SOURCE = """
#include <stdio.h>
int main(int argc, char **argv) {
  int count = 0, *pointer = &count;
#pragma omp target map(tofrom: count)
  count = argc;
  if (argc == 2) {
#pragma omp target is_device_ptr(pointer)
    *pointer = 1;
  }
  printf("%d %s", count, argv[argc - 1]);
}
"""
RPC_SOURCE = """
#include <stddef.h>
void *llvm_omp_target_alloc_host(size_t, int);
struct { int port_count; int *inbox; } __llvm_rpc_client;
#pragma omp declare target to(__llvm_rpc_client)
int main() {
  __llvm_rpc_client.inbox = llvm_omp_target_alloc_host(64, 0);
  *__llvm_rpc_client.inbox = 0;
#pragma omp target update to(__llvm_rpc_client)
#pragma omp target
  {}
#pragma omp target
  while (!__atomic_load_n(__llvm_rpc_client.inbox, __ATOMIC_RELAXED)) {}
}
"""


def link_executable(directory, architecture, source=SOURCE):
    (directory / "p.c").write_text(source)
    flags = ["-fopenmp", f"--offload-arch={architecture}", "-nogpulib", "-lomptarget.devicertl"]
    subprocess.run([LLVM19 / "clang", *flags, "p.c"], cwd=directory, check=True)
    return directory / "a.out"


def run_exec(*arguments, toolchain=LLVM19):
    return json.loads(run_harness("exec", "--json", "--toolchain", toolchain, *arguments).stdout)


@needs_llvm19
@pytest.mark.parametrize(
    ("architecture", "host_access_outcome"), [("gfx90a:xnack+", "unsupported"), ("gfx90a:sramecc-", "memory-fault")]
)
def test_executable_with_target_features_runs(tmp_path, architecture, host_access_outcome):
    executable = link_executable(tmp_path, architecture)
    assert run_exec(executable)["outcome"] == "ok"
    assert run_exec(executable, "access-host-memory")["outcome"] == host_access_outcome


@needs_llvm19
def test_executable_selects_its_target_and_receives_its_arguments(tmp_path):
    executable = link_executable(tmp_path, "gfx942")
    report = run_exec(executable, "first", "--", "other.c")
    assert (report["outcome"], report["stdout"]) == ("ok", "3 other.c")
    result = run_harness("exec", executable, "--target=gfx90a")
    assert (result.exit_code, "is for gfx942, not gfx90a" in result.stderr) == (2, True)


@needs_llvm19
def test_rpc_request_is_unsupported(tmp_path):
    report = run_exec(link_executable(tmp_path, "gfx90a", RPC_SOURCE))
    assert (report["outcome"], report["launches"]) == ("unsupported", 2)
    assert "RPC server" in report["fault"]["message"]


@pytest.mark.parametrize("second_input", ["main.F90", "b.cpp", "b.o", "libb.a", "b.hip"])
@pytest.mark.parametrize("trailing_arguments", [[], ["--", "1"]])
def test_second_input_is_a_usage_error(tmp_path, second_input, trailing_arguments):
    (tmp_path / "p.c").write_text(SOURCE)
    result = run_harness("exec", tmp_path / "p.c", second_input, *trailing_arguments)
    assert (result.exit_code, f"{second_input} is a second" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("k.ll", b"define void @f() { ret void }", "is LLVM IR"),
        ("case.yaml", b"source: p.c", "is a YAML case file"),
        ("p.c", b"BC\xc0\xde", "is LLVM bitcode"),
        ("p.txt", b"#include <stdio.h>", "its suffix selects no compiler"),
    ],
)
def test_unsupported_file_type_error_names_the_type(tmp_path, name, data, message):
    (tmp_path / name).write_bytes(data)
    result = run_harness("exec", tmp_path / name)
    assert (result.exit_code, message in result.stderr) == (2, True)


def test_suffixes_match_in_any_letter_case():
    names = ["p.c", "p.C", "p.CPP", "p.Cxx", "p.cC", "p.F90", "p.f90.j2"]
    assert list(map(get_driver_name, names)) == ["clang", *["clang++"] * 4, "flang", "flang"]


@needs_llvm22
def test_mixed_case_suffix_runs_in_a_directory_with_a_dollar_sign(tmp_path, monkeypatch):
    (directory := tmp_path / "$LIB").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(directory))
    (directory / "p.Cxx").write_text("namespace only_in_cxx {}" + SOURCE)
    assert run_exec(directory / "p.Cxx", "-O1", toolchain=LLVM22)["outcome"] == "ok"


@needs_llvm22
def test_output_before_the_captured_tail_is_compared(tmp_path):
    print_statement = f'printf("%s%*s", argv[1], {2 * MAX_CAPTURED}, "end");'
    (tmp_path / "p.c").write_text(
        f"#include <stdio.h>\nint main(int argc, char **argv) {{\n#pragma omp target\n{{}}\n{print_statement} }}"
    )
    case = "source: p.c\nopt: 1\nlaunch: {args: [start]}\nstdout: '{{ text }}'\nmatrix: {text: [start end, end]}\n"
    (tmp_path / "case.yaml").write_text(case)
    result = run_harness("run", "-j1", tmp_path / "case.yaml", "--toolchain", LLVM22)
    assert "1 passed, 1 failed" in result.stdout
    assert "stdout is 'start end', expected 'end'" in result.stdout


@pytest.mark.parametrize("seed", range(20))
def test_read_normalized_is_a_prefix_of_the_normalized_text(tmp_path, seed):
    generator = random.Random(seed)
    runs = (generator.choice(" \n\r\taé") * generator.choice([1, 2, 65535, 65536]) for _ in range(8))
    (tmp_path / "output").write_bytes((text := "".join(runs)).encode())
    with (tmp_path / "output").open("rb") as file:
        for max_length in (1, 2, 65536, 65537, len(text)):
            assert read_normalized(file, max_length) == normalize_whitespace(text)[:max_length]
