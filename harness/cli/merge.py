"""`harness merge`"""

from pathlib import Path

import click

from harness.cli.reports import (
    OUTPUT_FILE,
    RESULTS_FILE,
    ReportFiles,
    add_report_options,
    baseline_option,
    exit_with_verdict,
)
lazy from harness.report.results_file import read_results_file
lazy from harness.report.run_report import RunReport
lazy from harness.report.terminal import print_matrices, print_report
lazy from harness.runner.shards import merge_shards


@click.command("merge", short_help="Merge the results of a run's shards.")
@click.argument("shards", metavar="SHARD...", nargs=-1, required=True, type=RESULTS_FILE)
@click.option("-o", "--json", "json", type=OUTPUT_FILE, help="Write the results as JSON.")
@baseline_option
@add_report_options
def merge_results(shards: tuple[Path, ...], baseline: Path | None, **reports: Path | None) -> None:
    """Merge the files that `harness run --shard I/N --json` wrote, and report as one run would have.

    A shard that is missing, repeated or from another run is an error.
    """
    run_report = RunReport(merge_shards(shards), read_results_file(baseline) if baseline else None)
    files = ReportFiles(**reports)
    files.require_writable(baseline, *shards)
    files.write_reports(run_report)
    print_matrices(run_report.run.results)
    print_report(run_report)
    exit_with_verdict(run_report)
