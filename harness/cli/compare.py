"""`harness compare`"""

import json
import sys
from pathlib import Path

import click

from harness.cli.options import json_flag
from harness.cli.reports import RESULTS_FILE, ReportFiles, add_report_options
lazy from harness.report.results_file import read_results_file
lazy from harness.report.run_report import RunReport
lazy from harness.report.terminal import print_report


@click.command("compare", short_help="List what changed between two results files.")
@click.argument("before", type=RESULTS_FILE)
@click.argument("after", type=RESULTS_FILE)
@json_flag
@add_report_options
def compare_results(before: Path, after: Path, as_json: bool, **reports: Path | None) -> None:
    """List what changed from BEFORE to AFTER, two files that `harness run --json` wrote.

    The exit status is 1 only if AFTER has a new failure or executed nothing.
    """
    run_report = RunReport(baseline=read_results_file(before), run=read_results_file(after))
    files = ReportFiles(json=None, **reports)
    files.require_writable(before, after)
    files.write_reports(run_report)
    if as_json:
        click.echo(json.dumps(run_report.serialize_comparison(), indent=1))
    else:
        print_report(run_report)
    sys.exit(int(run_report.regressed))
