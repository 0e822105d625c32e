"""`harness exec`: applications, through the real libomptarget."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from harness.core.paths import CASES
from tests.support.commands import run_harness
from tests.support.llvm import LLVM19, LLVM22, needs_llvm19, needs_llvm22
from tests.support.processes import restore_sigint, wait_until

pytestmark = needs_llvm22
APPLICATIONS = CASES / "programs"

SCENARIOS_SOURCE = r"""
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
struct padded { char c; long n; };
int main(int argc, char **argv) {
  int a[100] = {0}, sum = 0, n = 100;
#define IS(name) (!strcmp(argv[1], name))
  if (IS("no-kernel")) return 0;
  if (IS("map") || IS("short-map")) {
    int *p = a, mapped = IS("map") ? n : n - 1;
#pragma omp target parallel for map(tofrom: p[0:mapped])
    for (int i = 0; i < n; i++) p[i] = i;
    return a[99] != 99;
  }
  if (IS("unmapped-input")) {
#pragma omp target map(from: sum)
    sum += n;
    return 0;
  }
  if (IS("padding")) {
    struct padded out[2];
#pragma omp target map(from: out)
    { volatile struct padded s; s.c = 1; s.n = 2; out[0] = s; }
    return out[0].n != 2;
  }
  if (IS("use-after-free") || IS("long-copy")) {
    int *p = omp_target_alloc(8, 0);
    if (IS("long-copy")) return omp_target_memcpy(p, a, 12, 0, 0, 0, omp_get_initial_device());
    omp_target_free(p, 0);
#pragma omp target is_device_ptr(p)
    *p = 1;
    return 0;
  }
  if (IS("host-memory")) {
    void *llvm_omp_target_alloc_host(size_t, int);
    int *p = llvm_omp_target_alloc_host(8, 0);
    p[0] = 20;
#pragma omp target is_device_ptr(p)
    p[1] = p[0] + 1;
    return p[1] != 21;
  }
  if (IS("many-launches")) {
    size_t size = 40 << 20;
    char *p = calloc(size, 1);
    for (int round = 0; round < 90; round++) {
#pragma omp target map(alloc: p[0:size]) map(tofrom: sum)
      { p[round] = 1; sum += p[round]; }
    }
#pragma omp target map(tofrom: p[0:size])
    p[size - 1] = 7;
    return sum != 90 || p[size - 1] != 7;
  }
  if (IS("threads")) {
#pragma omp parallel for num_threads(4)
    for (int i = 0; i < 16; i++) {
#pragma omp target map(tofrom: a[i:1]) nowait
      a[i] = i;
#pragma omp taskwait
    }
    for (int i = 0; i < 16; i++) sum += a[i];
    return sum != 120;
  }
  printf("before\n");
#pragma omp target parallel num_threads(2) map(tofrom: sum)
  {
    int length = printf("%d %5.2f %s %llx %*c%%\n", omp_get_thread_num(), 1.5, "text", 1ull << 40, 3, 'x');
    if (omp_get_thread_num() == 0) sum = length;
  }
  printf("after %d\n", sum);
  fflush(stdout);
  if (IS("crash")) abort();
  if (IS("hang")) { fork(); for (;;) pause(); }
  return IS("fail");
}
"""

LIBRARY_CALLS_SOURCE = r"""
#include <math.h>
#include <stdio.h>
#pragma omp declare target
int uncalled(int x) { return x + 1; }
#pragma omp end declare target
int main(int argc, char **argv) {
#pragma omp target
  printf("%d %.3f %s %ld\n", argc, exp(argc), "x", 1L << 40);
}
"""


@pytest.fixture(scope="module")
def scenarios(tmp_path_factory):
    from harness.core.options import CompileOptions
    from harness.workloads.application.build import ApplicationBuild
    from harness.workloads.application.source_file import SourceFile

    directory = tmp_path_factory.mktemp("scenarios")
    (source := directory / "scenarios.c").write_text(SCENARIOS_SOURCE)
    build = ApplicationBuild(
        SourceFile(source, source.read_bytes(), directory), CompileOptions(opt=2, toolchain=LLVM22)
    )
    (executable := directory / "scenarios").write_bytes(build.executable)
    executable.chmod(0o700)
    return executable


def run_exec(application, *options, toolchain=LLVM22):
    result = run_harness("exec", "--json", "--toolchain", toolchain, application, *options)
    report = json.loads(result.stdout)
    assert result.exit_code == (report["outcome"] != "ok")
    return report


def test_array_sum_faults_at_a_non_entry_alloca():
    report = run_exec(APPLICATIONS / "array_sum.f90")
    assert (report["outcome"], report["exit_code"], report["fault"]["space"]) == ("memory-fault", None, "private")
    assert "not in the entry block" in report["fault"]["message"]


@pytest.mark.parametrize("option", ["-O3", "--passes=hoist-allocas"])
def test_array_sum_is_correct_with_static_allocas(option):
    report = run_exec(APPLICATIONS / "array_sum.f90", option)
    assert (report["outcome"], report["stdout"].split(), report["launches"]) == ("ok", ["8256"], 1)
    assert report["device_runtime"] == "harness"


@pytest.mark.xdist_group("scenarios")
@pytest.mark.parametrize(
    ("scenario", "outcome", "message"),
    [
        ("map", "ok", None),
        ("short-map", "memory-fault", "0 bytes after device allocation"),
        ("unmapped-input", "uninitialized", "from global memory that nothing had written"),
        ("padding", "ok", None),
        ("use-after-free", "memory-fault", "(8 bytes, freed)"),
        ("long-copy", "memory-fault", "12-byte copy to"),
        ("host-memory", "ok", None),
        ("many-launches", "ok", None),
        ("threads", "ok", None),
        ("no-kernel", "host-fallback", "no kernel ran"),
        ("fail", "wrong-result", "exited with status 1"),
        ("crash", "wrong-result", "killed by Aborted"),
    ],
)
def test_scenario_has_the_expected_outcome(scenarios, scenario, outcome, message):
    report = run_exec(scenarios, "--", scenario)
    assert report["outcome"] == outcome
    assert message is None or message in report["fault"]["message"]


@pytest.mark.xdist_group("scenarios")
def test_device_printf_is_ordered_with_host_output(scenarios):
    lines = [f"{thread}  1.50 text 10000000000   x%" for thread in range(2)]
    assert run_exec(scenarios, "--", "print")["stdout"].splitlines() == ["before", *lines, f"after {len(lines[0]) + 1}"]


@pytest.mark.xdist_group("scenarios")
def test_disabled_offload_is_a_host_fallback(scenarios, monkeypatch):
    monkeypatch.setenv("OMP_TARGET_OFFLOAD", "disabled")
    report = run_exec(scenarios, "--", "map")
    assert (report["outcome"], report["exit_code"]) == ("host-fallback", 0)


@pytest.mark.xdist_group("scenarios")
def test_missing_libomptarget_error_suggests_the_toolchain_option(scenarios, tmp_path):
    # The renamed dependency cannot resolve to a system library.
    (renamed := tmp_path / "program").write_bytes(
        scenarios.read_bytes().replace(b"libomptarget.so", b"libomptarget.no")
    )
    renamed.chmod(0o700)
    result = run_harness("exec", renamed, "--", "map")
    assert (result.exit_code, "libomptarget.no" in result.stderr, "--toolchain DIR" in result.stderr) == (
        2,
        True,
        True,
    )


def find_processes(executable):
    return [path for path in Path("/proc").glob("[0-9]*/exe") if os.path.realpath(path) == str(executable)]


@pytest.mark.xdist_group("scenarios")
@pytest.mark.parametrize("termination", ["timeout", signal.SIGINT, signal.SIGTERM])
def test_timeout_or_signal_leaks_no_process_or_temporary_file(scenarios, tmp_path, termination):
    timeout_option = "--host-timeout=" + ("3" if termination == "timeout" else "60")
    command = [sys.executable, "-m", "harness", "exec", scenarios, "--toolchain", LLVM22, timeout_option, "--", "hang"]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "preexec_fn": restore_sigint}
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(tmp_path)}, **options) as process:
        if termination != "timeout":
            assert any(line.startswith("after") for line in process.stdout)
            assert find_processes(scenarios)
            process.send_signal(termination)
        assert ("timeout: " in process.communicate()[1]) == (termination == "timeout")
    assert process.returncode == 1
    wait_until(lambda: not find_processes(scenarios))
    assert not list(tmp_path.iterdir())


def link_with_llvm19_runtime(tmp_path, name, level):
    """With no level, clang compiles at -O0 and links at -O2. With an explicit -O0, LLVM 19 cannot link its runtime."""
    flags = ["-fopenmp", "--offload-arch=gfx90a", "-nogpulib", "-lomptarget.devicertl", *level]
    subprocess.run([LLVM19 / "clang", *flags, APPLICATIONS / name, "-o", tmp_path / "program"], check=True)
    return tmp_path / "program"


@needs_llvm19
@pytest.mark.parametrize(
    ("name", "level"), [("two_reductions.c", []), ("two_reductions.c", ["-O2"]), ("struct_reduction.c", ["-O2"])]
)
def test_executable_with_the_llvm_device_runtime_passes(tmp_path, name, level):
    assert run_exec(link_with_llvm19_runtime(tmp_path, name, level), toolchain=LLVM19)["outcome"] == "ok"


@needs_llvm19
def test_unfenced_barrier_in_target_init_of_llvm_19_is_a_race(tmp_path):
    """See "Races in LLVM 19's runtime" in docs/programs.md."""
    program = link_with_llvm19_runtime(tmp_path, "struct_reduction.c", [])
    report = run_exec(program, toolchain=LLVM19)
    assert (report["outcome"], report["fault"]["space"]) == ("race", "lds")
    assert "at __kmpc_target_init+" in report["fault"]["message"]
    assert "still in flight at the barrier" in report["fault"]["message"]
    assert run_exec(program, "--checks", "bounds", toolchain=LLVM19)["outcome"] == "ok"


@needs_llvm19
@pytest.mark.parametrize("options", [["-O0"], ["-O2"], ["-O0", "--device-runtime=harness"]])
def test_llvm_19_builds_a_source_with_math_printf_and_an_uncalled_function(tmp_path, options):
    (tmp_path / "p.c").write_text(LIBRARY_CALLS_SOURCE)
    report = run_exec(tmp_path / "p.c", *options, toolchain=LLVM19)
    assert (report["outcome"], report["stdout"]) == ("ok", "1 2.718 x 1099511627776\n")
    assert report["device_runtime"] == ("harness" if len(options) > 1 else "toolchain")


def test_driver_flags_resolve_paths_against_the_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("my headers").mkdir()
    Path("my headers/n.h").write_text("#define N 4\n")
    Path("p $x.c").write_text(
        '#include "n.h"\nint main() { int v;\n#pragma omp target map(from: v)\nv = N * M;\nreturn v; }'
    )
    report = run_exec("p $x.c", "-O1", "--flags", "-I'my headers' -DM=3")
    assert (report["outcome"], report["exit_code"]) == ("wrong-result", 12)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["my headers", "p $x.c"]


@pytest.mark.parametrize(
    ("name", "text", "options", "message"),
    [
        ("p.c", "int main() {}", [], "needs --toolchain"),
        ("p.c", "int main() { oops }", ["--toolchain", LLVM22], "undeclared identifier 'oops'"),
        ("p.c", "int main() {}", ["--toolchain", LLVM22, "--device-runtime=toolchain"], "has no libomptarget"),
        ("p.txt", "words", [], "neither executable nor"),
    ],
)
def test_invalid_source_or_options_exit_with_status_2(tmp_path, name, text, options, message):
    (tmp_path / name).write_text(text)
    result = run_harness("exec", tmp_path / name, *options)
    assert (result.exit_code, message in result.stderr) == (2, True)


def test_source_case_is_skipped_without_a_toolchain_and_runs_with_one(tmp_path):
    source = "#include <stdio.h>\nint main(int c, char **v) { int x;\n#pragma omp target map(from: x)\nx = {{ n }};\n"
    (tmp_path / "p.c.j2").write_text(source + 'printf("%s %d", v[1], x); }')
    case = "template: p.c.j2\nopt: 2\nlaunch: {args: ['{{ label }}']}\nstdout: 'x 1'\nparams: {n: 1}\n"
    (tmp_path / "p.yaml").write_text(case + "matrix: {label: [x, y]}")
    skipped = run_harness("run", tmp_path)
    assert (skipped.exit_code, "2 skipped" in skipped.stdout, "--toolchain DIR" in skipped.stdout) == (1, True, True)
    executed = run_harness("run", tmp_path, "--toolchain", LLVM22)
    assert (executed.exit_code, "1 passed, 1 failed" in executed.stdout) == (1, True)
