"""`harness schema`"""

import json

import click

lazy from harness.spec.json_schema import build_case_schema


@click.command("schema", short_help="Print the JSON Schema of case files.")
def print_schema() -> None:
    """Print the JSON Schema of case files, with which an editor completes and checks them."""
    click.echo(json.dumps(build_case_schema(), indent=2))
