"""Kernel names do not depend on the source file's device or inode."""

import json
import subprocess

import pytest

from harness.host_api.kernel_names import KernelRenamer, stabilize_kernel_names
from tests.support.commands import run_harness
from tests.support.llvm import LLVM19, LLVM22, needs_llvm19, needs_llvm22

C_SOURCE = "int main() { int *p = 0;\n#pragma omp target is_device_ptr(p)\n*p = 1;\n}\n"
FORTRAN_SOURCE = "integer :: n\n!$omp target map(from: n)\nn = 7\n!$omp end target\nend\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("__omp_offloading_fe00_1ac7f9_main_l4+0x34", "__omp_offloading_0_0_main_l4+0x34"),
        ("in __omp_offloading_3_b__QQmain_l6..omp_par.4,", "in __omp_offloading_0_0__QQmain_l6..omp_par.4,"),
        ("__omp_offloading_3_b_add_face_l7_1", "__omp_offloading_0_0_add_face_l7_1"),
        ("__omp_offloading_0_1_f_l2", "__omp_offloading_0_1_f_l2"),
        ("__omp_offloading_reduction..omp_par", "__omp_offloading_reduction..omp_par"),
        ("__omp_offloading_add_face_kernel", "__omp_offloading_add_face_kernel"),
    ],
)
def test_stabilize_kernel_names_zeroes_file_ids_idempotently(text, expected):
    assert stabilize_kernel_names(text) == stabilize_kernel_names(expected) == expected


def test_regions_that_differ_only_by_file_stay_distinct():
    renamer = KernelRenamer()
    names = [renamer.rename_in_ir(f"@__omp_offloading_fe_{inode}_f_l2") for inode in ("aa", "bb", "aa")]
    assert names == [f"@__omp_offloading_0_{index}_f_l2" for index in (0, 1, 0)]


@needs_llvm22
@pytest.mark.parametrize(
    ("name", "source", "kernel"),
    [("p.c", C_SOURCE, "__omp_offloading_0_0_main_l2"), ("p.f90", FORTRAN_SOURCE, "__omp_offloading_0_0__QQmain_l2")],
    ids=["clang", "flang"],
)
def test_rules_and_results_use_the_stable_name(tmp_path, name, source, kernel):
    (tmp_path / name).write_text(source)
    outcome = f"outcome: memory-fault, function: {kernel}" if name == "p.c" else "outcome: ok"
    rule = f"{outcome}, metadata: {{{kernel}: {{has_recursion: false}}}}"
    (tmp_path / "case.yaml").write_text(f"source: {name}\nopt: 2\nexpect:\n  - {{{rule}}}\n")
    result = run_harness(
        "run", "-j1", tmp_path / "case.yaml", "--toolchain", LLVM22, "--json", tmp_path / "results.json"
    )
    assert (result.exit_code, "1 passed" in result.stdout) == (0, True), result.output
    results = (tmp_path / "results.json").read_text()
    assert kernel in results
    assert f"{(tmp_path / name).stat().st_ino:x}_" not in results


@needs_llvm19
def test_linked_executable_reports_the_stable_name(tmp_path):
    (tmp_path / "p.c").write_text(C_SOURCE)
    flags = ["-fopenmp", "--offload-arch=gfx90a", "-nogpulib", "-lomptarget.devicertl"]
    subprocess.run([LLVM19 / "clang", *flags, "p.c"], cwd=tmp_path, check=True)
    output = run_harness("exec", "--json", "--toolchain", LLVM19, tmp_path / "a.out").stdout
    report = json.loads(output)
    assert report["fault"]["function"] == report["kernels"][0]["kernel"] == "__omp_offloading_0_0_main_l2"
    assert f"{(tmp_path / 'p.c').stat().st_ino:x}_" not in output
