"""The nightly matrix against lit on the same cores, and with one worker against two."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import yaml

from bench.lit_suite import write_lit_suite
from bench.time_slicing import time_interleaved
from bench.workspace import HARNESS, CommandArgument, MarkdownTable, Row, Workspace, format_seconds
from harness.core.paths import CASES
from harness.core.processes import count_usable_cores
from harness.execution.variant import Variant
from harness.report.grouping import group_by
from harness.spec.case import Case
from harness.spec.document import parse_inline_yaml
from harness.workloads.case_writer import format_case

# Every rule must match a variant, so the matrix of a case with rules cannot be subsetted.
_FILES = [path for path in sorted(CASES.glob("nightly/*.yaml")) if "expect" not in yaml.safe_load(path.read_bytes())]


def generate_tables(workspace: Workspace) -> Iterator[MarkdownTable]:
    variants = [variant for path in _FILES for variant in Case(path).list_variants()]
    # The middle variant has a launch of typical size, whereas the first often has no iterations.
    launches = [group[len(group) // 2] for group in group_by(variants, lambda variant: variant.compile_key).values()]
    title = (
        f"The nightly matrix: {len(variants):,} variants of {len(launches):,} modules, on {count_usable_cores()} cores"
    )
    headings = ("Run", "Time", "Time / lit time", "Time / lit time without the runtime")
    yield MarkdownTable(title, headings, _compare_with_lit(workspace, launches))
    headings = ("Run", "Time, 1 worker", "Time, 2 workers", "Speedup")
    yield MarkdownTable("Workers", headings, _compare_worker_counts(workspace, launches))


def _compare_with_lit(workspace: Workspace, launches: list[Variant]) -> Iterator[Row]:
    peers = {}
    for name, with_runtime in (("lit", True), ("lit without the device runtime", False)):
        suite = write_lit_suite(workspace.directory / f"lit-{with_runtime}", launches, with_runtime=with_runtime)
        peers[name] = ("lit", "-q", suite)
    inputs = {"One launch per module": [_write_cases(workspace.directory / "one", launches)], "The full matrix": _FILES}
    harness_commands = {name: _create_run_command(workspace, *paths) for name, paths in inputs.items()}
    times = time_interleaved(peers | {f"{name}, empty cache": command for name, command in harness_commands.items()})
    times |= time_interleaved({f"{name}, rerun": command for name, command in harness_commands.items()})
    for name, time in times.items():
        yield name, format_seconds(time), *(f"{time / times[peer]:.2f}" for peer in peers)


def _compare_worker_counts(workspace: Workspace, launches: list[Variant]) -> Iterator[Row]:
    sample = launches[::5]
    cases = _write_cases(workspace.directory / "sample", sample)
    lit = ("lit", "-q", write_lit_suite(workspace.directory / "lit-sample", sample))
    for name, command in (("harness run", partial(_create_run_command, workspace, cases)), ("lit", lambda: lit)):
        serial, parallel = time_interleaved({f"-j {jobs}": (*command(), "-j", jobs) for jobs in (1, 2)}).values()
        label = f"{name}, {len(sample)} modules, empty cache"
        yield label, format_seconds(serial), format_seconds(parallel), f"{serial / parallel:.2f}"


def _create_run_command(workspace: Workspace, *cases: Path) -> tuple[CommandArgument, ...]:
    return "env", f"HARNESS_CACHE_DIR={workspace.create_cache()}", *HARNESS, "run", "--nightly", *cases


def _write_cases(directory: Path, variants: list[Variant]) -> Path:
    """Write copies of the variants' cases whose matrices contain only `variants`."""
    directory.mkdir()
    for path, case_variants in group_by(variants, lambda variant: variant.case.path).items():
        assert path
        chosen = [{key: parse_inline_yaml(text) for key, text in variant.axes} for variant in case_variants]
        case = yaml.safe_load(path.read_bytes()) | {"matrix": {"include": chosen}}
        (directory / path.name).write_text(format_case(case))
    return directory
