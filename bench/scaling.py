"""Time and memory at two input sizes, a factor of ten apart, both large enough to dominate start-up time."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from bench.kernels import KERNELS, THREADS
from bench.simulation import prepare_launch, read_simulation_seconds
from bench.workspace import HARNESS, MarkdownTable, Measurement, Workspace, format_seconds, measure_minimums
from harness.workloads.case_writer import format_case

_FUNCTION = """\
define internal i32 @step{n}(i32 %x) noinline {{
  br label %late
late:
  %slot = alloca i32, addrspace(5)
  store i32 %x, ptr addrspace(5) %slot
  %y = load i32, ptr addrspace(5) %slot
  %sum = add i32 %y, 1
  ret i32 %sum
}}
"""
_CALL = "  %v{next} = call i32 @step{n}(i32 %v{n})\n"
_BLOCK = """\
  br label %b{n}
b{n}:
  %slot{n} = alloca i32, addrspace(5)
  store i32 %v{n}, ptr addrspace(5) %slot{n}
  %y{n} = load i32, ptr addrspace(5) %slot{n}
  %v{next} = add i32 %y{n}, 1
"""
_KERNEL = """\
define amdgpu_kernel void @count(ptr addrspace(1) %out, i32 %v0) {{
{body}  store i32 %v{size}, ptr addrspace(1) %out
  ret void
}}
"""


def generate_tables(workspace: Workspace) -> Iterator[MarkdownTable]:
    headings = ("Input", "Base size", "Base time", "10x time / base time", "Base memory", "10x memory / base memory")
    yield MarkdownTable("Ten times the input", headings, _generate_rows(workspace))


def _generate_rows(workspace: Workspace) -> Iterator[tuple[str, ...]]:
    dimensions: list[tuple[str, int, Callable[[Workspace, int], Measurement]]] = [
        ("Variants, in `run`", 1000, _measure_variants),
        ("Iterations, in `run`", 100_000, _measure_iterations),
        ("Groups, in `launch`", 2000, _measure_groups),
        ("Functions of IR, in `run`", 100, partial(_measure_ir, body_template=_CALL, function=_FUNCTION)),
        ("Blocks of one function, in `run`", 1000, partial(_measure_ir, body_template=_BLOCK)),
    ]
    for name, size, measure in dimensions:
        small, large = measure_minimums(2, partial(measure, workspace, size), partial(measure, workspace, 10 * size))
        time = format_seconds(small.seconds), f"{large.seconds / small.seconds:.1f}"
        yield name, f"{size:,}", *time, f"{small.peak_bytes >> 20} MiB", f"{large.peak_bytes / small.peak_bytes:.1f}"


def _run_case(workspace: Workspace, **case: object) -> Measurement:
    file = workspace.directory / "scaled.yaml"
    file.write_text(format_case({"passes": ["hoist-allocas"], **case}))
    return workspace.run_uncached(*HARNESS, "run", file, "-j", 1, "--json", workspace.directory / "scaled.json")


def _measure_variants(workspace: Workspace, size: int) -> Measurement:
    matrix = {"iterations": list(range(100)), "seed": list(range(size // 100))}
    return _run_case(workspace, template="reduction.ll.j2", matrix=matrix)


def _measure_iterations(workspace: Workspace, size: int) -> Measurement:
    return _run_case(workspace, template="reduction.ll.j2", params={"iterations": size, "across": "teams"})


def _measure_groups(workspace: Workspace, size: int) -> Measurement:
    kernel = replace(KERNELS["sum"], groups=size, n=size * THREADS, input_size=size * THREADS)
    measurement = workspace.run_uncached(*prepare_launch(workspace, kernel, "all"))
    read_simulation_seconds(kernel, measurement.output)
    return measurement


def _measure_ir(workspace: Workspace, size: int, body_template: str, function: str = "") -> Measurement:
    functions, body = ("".join(text.format(n=n, next=n + 1) for n in range(size)) for text in (function, body_template))
    (workspace.directory / "scaled.ll").write_text(functions + _KERNEL.format(body=body, size=size))
    launch = {"groups": 1, "threads": 1, "args": ["i32[1]", "i32=0"]}
    return _run_case(workspace, source="scaled.ll", launch=launch, result={0: [size]})
