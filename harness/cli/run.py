"""`harness run`"""

import re
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from harness.cli.options import flags_to_overrides, overrides_option, variant_flags
from harness.cli.reports import OUTPUT_FILE, ReportFiles, add_report_options, baseline_option, exit_with_verdict
from harness.core.paths import CASES
from harness.errors import InputError
lazy from harness.core.atomic_write import is_stream
lazy from harness.execution.result import VariantResult
lazy from harness.report.baseline import align_baseline
lazy from harness.report.results_file import read_results_file
lazy from harness.report.run_report import RunReport
lazy from harness.report.terminal import print_matrices, print_report
lazy from harness.runner.discovery import discover_variants
lazy from harness.runner.journal import Journal
lazy from harness.runner.runner import Runner
lazy from harness.triage.repro import write_reproducers


def _read_shard(context: click.Context, parameter: click.Parameter, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    match = re.fullmatch(r"([0-9]{1,4})/([0-9]{1,4})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise click.BadParameter(f"'{text}' is not I/N with I from 1 to N, such as 2/3")
    return int(match[1]), int(match[2])


@click.command("run", short_help="Run every variant of the case files.")
@click.argument("paths", metavar="[CASE|DIR]...", nargs=-1, type=click.Path(path_type=Path))
@overrides_option
@click.option("-k", "keyword", metavar="EXPR", help="Select by id, as in pytest: 'opt=0 and not hoist'.")
@click.option("--nightly", is_flag=True, help="Run the nightly cases too, which takes minutes.")
@click.option("-j", "--jobs", type=click.IntRange(1), metavar="N", help="Workers. [default: to suit the work]")
@click.option("--tx", "gateways", metavar="SPEC", multiple=True, help="Add a worker, as in pytest-xdist: ssh=HOST.")
@click.option("--shard", metavar="I/N", callback=_read_shard, help="Run one of N parts, for 'harness merge'.")
@click.option("--json", "json_file", type=OUTPUT_FILE, help="Write the results as JSON, saving them as they arrive.")
@click.option("--resume", is_flag=True, help="Reuse the results that --json has saved, if they are still valid.")
@baseline_option
@add_report_options
@click.option(
    "--repro",
    type=click.Path(file_okay=False, writable=True, path_type=Path),
    metavar="DIR",
    help="Write a reproducer for each failure.",
)
@variant_flags
def run_cases(
    paths: tuple[Path, ...],
    overrides: tuple[str, ...],
    keyword: str | None,
    nightly: bool,
    jobs: int | None,
    gateways: tuple[str, ...],
    shard: tuple[int, int] | None,
    json_file: Path | None,
    resume: bool,
    baseline: Path | None,
    junit: Path | None,
    html: Path | None,
    markdown: Path | None,
    repro: Path | None,
    **flags: Any,
) -> None:
    """Run case files, or the bundled cases when no path is given.

    A compile or simulation option is short for --set: -O3 is --set opt=3.
    """
    start = time.time()
    saved_file = json_file if json_file and not is_stream(json_file) else None
    if resume and not saved_file:
        raise InputError("--resume needs the --json FILE of the run that it continues")
    baseline_results = read_results_file(baseline) if baseline else None
    variants = discover_variants(paths or [CASES], [*overrides, *flags_to_overrides(flags)], keyword, nightly=nightly)
    files = ReportFiles(json_file, junit, html, markdown)
    files.require_writable(baseline)
    runner = Runner(variants, shard)
    if baseline_results and shard:
        baseline_results = align_baseline(baseline_results, list(map(VariantResult.from_variant, variants)))
        other_shard_ids = {variant.id for variant in variants} - {variant.id for variant in runner.variants}
        shard_results = [result for result in baseline_results.results if result.id not in other_shard_ids]
        baseline_results = replace(baseline_results, results=shard_results)

    with ExitStack() as stack:
        if saved_file:
            runner.attach_journal(stack.enter_context(Journal(saved_file)), resume=resume)
        run_results = runner.run_variants(start, jobs, gateways, with_code=bool(json_file or html))
        run_report = RunReport(run_results, baseline_results)
        results = run_report.run.results
        try:
            if not (results and all(result.bad_input for result in results)):
                print_matrices(results)
                print_report(run_report)
        finally:  # A closed pipe must not cost the results.
            files.write_reports(run_report)
    if repro:
        for directory in write_reproducers(results, {variant.id: variant for variant in runner.variants}, repro):
            click.echo(f"reproducer: {directory}", err=True)
    exit_with_verdict(run_report)
