"""The report options that `run`, `merge` and `compare` share."""

import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import click

from harness.errors import InputError
lazy from harness.core.atomic_write import is_stream, require_writable, write_atomically
lazy from harness.core.files import is_input_file
lazy from harness.report.junit import render_junit_xml
lazy from harness.report.markdown import render_markdown_summary
lazy from harness.report.page import render_html_page
lazy from harness.report.results_file import read_results_file
lazy from harness.report.run_report import RunReport
lazy from harness.spec.case_files import is_yaml

OUTPUT_FILE = click.Path(dir_okay=False, writable=True, path_type=Path)
RESULTS_FILE = click.Path(dir_okay=False, path_type=Path)

baseline_option = click.option(
    "--baseline", type=RESULTS_FILE, help="Compare with these earlier results; only a regression fails."
)


def add_report_options(command: Callable[..., Any]) -> Callable[..., Any]:
    descriptions = {"markdown": "a summary in Markdown", "html": "one HTML page", "junit": "JUnit XML"}
    for name, description in descriptions.items():
        command = click.option(f"--{name}", type=OUTPUT_FILE, help=f"Write {description}.")(command)
    return command


@dataclass(frozen=True)
class ReportFiles:
    json: Path | None
    junit: Path | None
    html: Path | None
    markdown: Path | None

    def require_writable(self, *inputs: Path | None) -> None:
        """Check the output paths before the run. Only the results file may replace one of `inputs`."""
        for option, path in vars(self).items():
            if path and is_yaml(path):  # Other commands' --json takes no value.
                raise InputError(f"--{option} takes the name of a file to write, and {path} is the name of a case")
            if path and not is_stream(path) and is_input_file(path):
                raise InputError(f"--{option} would overwrite the input file {path}")
        used_paths = {path.resolve() for path in (self.json, *inputs) if path}
        for path in filter(None, (self.junit, self.html, self.markdown)):
            if path.resolve() in used_paths and not is_stream(path):
                raise InputError(f"{path} is named twice; each report needs a separate file")
            used_paths.add(path.resolve())
        for path in filter(None, vars(self).values()):
            require_writable(path)

    def write_reports(self, run_report: RunReport) -> None:
        """The results come last: they may replace the baseline, which a resumed run would still need."""
        if self.junit:
            write_atomically(self.junit, render_junit_xml(run_report.run))
        if self.html:
            write_atomically(self.html, render_html_page(run_report))
        if self.markdown:
            write_atomically(self.markdown, render_markdown_summary(run_report))
        if self.json and run_report.run.executed_nothing and _has_executed_results(self.json):
            click.echo(f"No variant was executed, so {self.json} keeps its earlier results.", err=True)
        elif self.json:
            write_atomically(self.json, run_report.run.to_json())


def _has_executed_results(path: Path) -> bool:
    with suppress(InputError):
        return not is_stream(path) and not read_results_file(path).executed_nothing
    return False


def exit_with_verdict(run_report: RunReport) -> NoReturn:
    """No baseline excuses bad input or a failure of the machine."""
    errors = [str(result.error) for result in run_report.run.results if result.bad_input or result.machine_error]
    if errors:
        raise InputError("\n".join(dict.fromkeys(errors)))
    sys.exit(int(run_report.regressed))
