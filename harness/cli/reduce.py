"""`harness reduce`"""

import shlex
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from harness.cli.options import flags_to_overrides, jobs_option, overrides_option, variant_flags
from harness.core.formatting import format_count
lazy from harness.core.options import SETTING_KEYS
lazy from harness.core.pass_specs import make_pass_absolute
lazy from harness.core.processes import count_usable_cores
lazy from harness.core.values import require_choice
lazy from harness.errors import InputError
lazy from harness.spec.case import parse_overrides
lazy from harness.spec.settings import read_value
lazy from harness.triage.reduce.reduction import TestCaseReducer
lazy from harness.triage.reduce.search import CandidateSearch
lazy from harness.triage.repro import OutputDirectory, write_reproducer
lazy from harness.triage.selection import select_variant

_LOG_INTERVAL_SECONDS = 5


@click.command(short_help="Reduce a failing variant to a small reproducer.")
@click.argument("case", type=click.Path(dir_okay=False, path_type=Path))
@overrides_option
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(file_okay=False, writable=True, path_type=Path),
    metavar="DIR",
    help="The reproducer's output directory.",
)
@click.option(
    "--control",
    metavar="KEY=VALUE",
    multiple=True,
    help="A setting of the build that must run without a fault, such as opt=0. [default: detected]",
)
@jobs_option
@variant_flags
def reduce(
    case: Path, overrides: tuple[str, ...], output: Path, control: tuple[str, ...], jobs: int | None, **flags: Any
) -> None:
    """Reduce a variant's parameters, passes, launch and IR, preserving its failure, and write a reproducer.

    Ctrl-C writes the smallest candidate found. A compile or simulation option is short for --set.
    """
    start, directory = time.perf_counter(), OutputDirectory(output)
    control_settings = _parse_control_settings(control)
    variant = select_variant(case.absolute(), parse_overrides([*overrides, *flags_to_overrides(flags)]))
    reducer = TestCaseReducer(variant, control_settings)
    directory.require_writable()
    control_text = shlex.join(reducer.control.format_overrides(variant)) if reducer.control else "none found"
    click.echo(f"Preserving {reducer.interestingness.fault.outcome}. Control: {control_text}", err=True)
    with _open_progress_display() as show_progress:
        reducer.reduce_variant(jobs or count_usable_cores(), show_progress)

    files = write_reproducer(reducer.variant, reducer.control, directory, reducer.format_notes())
    if parameter_changes := reducer.format_changed_parameters():
        click.echo(f"Parameters: {shlex.join(parameter_changes)}")
    click.echo("\n".join(reducer.format_notes()))
    click.echo(f"Wrote {', '.join(files)} in {time.perf_counter() - start:.1f} s")
    click.echo(f"run it: {shlex.join(['harness', 'run', str(output.absolute() / 'case.yaml')])}")
    sys.exit(1 if reducer.interrupted else 0)


def _parse_control_settings(assignments: tuple[str, ...]) -> dict[str, Any]:
    """Parse the `KEY=VALUE` of each `--control`. Paths are relative to the current directory."""
    overrides = parse_overrides(assignments, "--control")
    try:
        values = {key: read_value(require_choice("key", key, SETTING_KEYS), value) for key, value in overrides.items()}
    except InputError as error:
        raise InputError(f"--control: {error}") from None
    if "passes" in values:
        values["passes"] = tuple(make_pass_absolute(spec, Path.cwd()) for spec in values["passes"])
    if values.get("toolchain"):
        values["toolchain"] = values["toolchain"].absolute()
    return values


@contextmanager
def _open_progress_display() -> Iterator[Callable[[CandidateSearch], None]]:
    """Yield a progress callback, which rewrites one line on a terminal and otherwise logs at intervals."""
    is_terminal, last_log_time = sys.stderr.isatty(), float("-inf")

    def show_progress(search: CandidateSearch) -> None:
        nonlocal last_log_time
        text = f"{format_count(search.best.line_count, 'line')} after {format_count(search.test_count, 'test')}"
        if is_terminal:
            click.echo(f"\r{text}: {search.pass_name}\x1b[K", err=True, nl=False)
        elif time.monotonic() - last_log_time >= _LOG_INTERVAL_SECONDS:
            last_log_time = time.monotonic()
            click.echo(f"{text}: {search.pass_name}", err=True)

    try:
        yield show_progress
    finally:
        if is_terminal:
            click.echo("\r\x1b[K", err=True, nl=False)
