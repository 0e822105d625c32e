"""`harness doctor`"""

import sys
import textwrap

import click

lazy from harness.cli.doctor_checks import run_doctor_checks
lazy from harness.spec.settings import read_value


@click.command("doctor", short_help="Check that this machine can compile and execute kernels.")
@click.option("--toolchain", metavar="DIR", help="Check this LLVM bin directory instead of the bundled LLVM.")
def check_installation(toolchain: str | None) -> None:
    """Check each prerequisite of a run. Exits 1 if one fails. A note concerns what only some cases need."""
    has_failure = False
    for check in run_doctor_checks(None if toolchain is None else read_value("toolchain", toolchain)):
        color = {"ok": "green", "note": "yellow", "FAIL": "red"}[check.verdict]
        detail = textwrap.indent(check.detail, " " * 27).lstrip()
        click.echo(f"{click.style(f'{check.verdict:<6}', fg=color)}{check.subject:<21}{detail}")
        has_failure |= check.verdict == "FAIL"
    sys.exit(int(has_failure))
