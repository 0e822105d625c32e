"""`harness list`"""

import json
from pathlib import Path
from typing import Any

import click

from harness.cli.options import json_flag, overrides_option
from harness.core.formatting import format_count
from harness.core.paths import CASES
lazy from harness.execution.variant import CaseInfo, Variant
lazy from harness.report.grouping import group_by
lazy from harness.runner.discovery import discover_variants


@click.command("list", short_help="List cases and their variants, without running them.")
@click.argument("paths", metavar="[CASE|DIR]...", nargs=-1, type=click.Path(path_type=Path))
@overrides_option
@click.option("--variants", "as_ids", is_flag=True, help="Print each variant's id, one on a line.")
@json_flag
def list_cases(paths: tuple[Path, ...], overrides: tuple[str, ...], as_ids: bool, as_json: bool) -> None:
    """List case files, or the bundled cases when no path is given. It reports every error that needs no compile."""
    variants = discover_variants(paths or [CASES], overrides, nightly=True)
    cases = [_summarize_case(*item) for item in group_by(variants, lambda variant: variant.case).items()]
    if as_json:
        click.echo(json.dumps({"cases": cases}))
    elif as_ids:
        click.echo("\n".join(name for case in cases for name in case["variants"]))
    else:
        for case in cases:
            nightly_suffix = ", nightly" if case["nightly"] else ""
            title = click.style(case["case"], bold=True)
            click.echo(f"{title}: {format_count(len(case['variants']), 'variant')}{nightly_suffix}")
            lines = [case["description"], *(f"{key}: {' | '.join(values)}" for key, values in case["axes"].items())]
            click.echo("".join(f"  {line}\n" for line in lines if line))
        click.echo(f"{format_count(len(cases), 'case')}, {format_count(len(variants), 'variant')}")


def _summarize_case(case: CaseInfo, variants: list[Variant]) -> dict[str, Any]:
    axes: dict[str, list[str]] = {}
    for key, value in dict.fromkeys(axis for variant in variants for axis in variant.id_axes.items()):
        axes.setdefault(key, []).append(value)
    identity = {"case": case.name, "file": case.file, "description": case.description, "nightly": case.nightly}
    return identity | {"axes": axes, "variants": [variant.id for variant in variants]}
