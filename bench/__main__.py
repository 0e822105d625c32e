from pathlib import Path
from tempfile import TemporaryDirectory

import click

from bench import commands, nightly, scaling, simulation, triage
from bench.workspace import HARNESS, Workspace, format_seconds
from harness.core.paths import CASES

SUITES = {suite.__name__.removeprefix("bench."): suite for suite in (simulation, commands, nightly, scaling, triage)}


@click.command()
@click.argument("suites", nargs=-1, type=click.Choice(list(SUITES)))
def main(suites: tuple[str, ...]) -> None:
    """Time the harness against its peers, verify the results, and print Markdown tables. By default, all suites."""
    with TemporaryDirectory() as directory:
        workspace = Workspace(Path(directory))
        first_run = workspace.run_command(*HARNESS, "run", CASES)
        click.echo(f"The first `harness run`, which builds both engines, took {format_seconds(first_run.seconds)}.")
        for name in suites or SUITES:
            for table in SUITES[name].generate_tables(workspace):
                click.echo(f"\n{table.title}\n\n| {' | '.join(table.headings)} |\n|{'---|' * len(table.headings)}")
                for row in table.rows:
                    click.echo(f"| {' | '.join(row)} |")


main()
