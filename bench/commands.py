"""End-to-end times of commands on small inputs, against the most similar LLVM tool."""

import sys
from collections.abc import Iterator
from functools import partial

from bench.lit_suite import write_lit_suite
from bench.workspace import HARNESS, LLVM, CommandArgument, MarkdownTable, Workspace, format_seconds, measure_minimums
from harness.core.paths import CASES
from harness.spec.case import Case

_SMALL_IR = CASES / "compiler-bugs/select_stack_slot.ll"
_HEADLINE = CASES / "reduction/headline.yaml"
_OVERRIDES = {"opt": 0, "passes": "hoist-allocas", "iterations": 64}
_PROGRAM = CASES / "programs/two_reductions.c"
_REPEATS = 7


def generate_tables(workspace: Workspace) -> Iterator[MarkdownTable]:
    headings = ("Command", "Uncached time", "Cached time", "Peer", "Peer time", "Cached time / peer time")
    yield MarkdownTable("Commands", headings, _generate_rows(workspace))


def _generate_rows(workspace: Workspace) -> Iterator[tuple[str, ...]]:
    llc = ("llc", "-O0", "-mcpu=gfx90a", _SMALL_IR, "-o", "-")
    one_test = write_lit_suite(workspace.directory / "lit-one", Case(_HEADLINE).list_variants(_OVERRIDES))
    host_executable = workspace.directory / "on-host"
    workspace.run_command("clang", "-fopenmp", f"-Wl,-rpath,{LLVM.parent / 'lib'}", _PROGRAM, "-o", host_executable)
    overrides = [f"--set={key}={value}" for key, value in _OVERRIDES.items()]
    rows: list[tuple[tuple[CommandArgument, ...], str, tuple[CommandArgument, ...]]] = [
        (("--help",), "`python -c ''`", (sys.executable, "-c", "")),
        (("lower", _SMALL_IR, "--passes=hoist-allocas"), "`opt`", ("opt", "-S", "-passes=verify", _SMALL_IR)),
        (("inspect", _SMALL_IR), "`llc`", llc),
        (("launch", _SMALL_IR, "--groups=2", "--threads=64", "--arg=i32[2]"), "`llc`", llc),
        (("run", _HEADLINE, *overrides), "lit, one test", ("lit", "-q", one_test)),
        (("exec", _PROGRAM, f"--toolchain={LLVM}"), "the program on the host", (host_executable,)),
    ]
    for arguments, peer_name, peer in rows:
        measurers = [partial(run, *HARNESS, *arguments) for run in (workspace.run_uncached, workspace.run_command)]
        measurements = measure_minimums(_REPEATS, *measurers, partial(workspace.run_command, *peer))
        uncached, cached, peer_time = (measurement.seconds for measurement in measurements)
        times = format_seconds(uncached), format_seconds(cached)
        yield f"`{arguments[0]}`", *times, peer_name, format_seconds(peer_time), f"{cached / peer_time:.1f}"
