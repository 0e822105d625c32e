"""`harness bisect`"""

import json
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

import click

from harness.cli.options import flags_to_overrides, json_flag, overrides_option, variant_flags
from harness.core.results import Outcome
from harness.errors import InputError, describe_machine_error
lazy from harness.spec.case import parse_overrides
lazy from harness.triage.bisect import report
lazy from harness.triage.bisect.git import BAD, GOOD, SKIP, GitVerdict
lazy from harness.triage.bisect.request import BisectRequest

_GIT_ABORT_STATUS = 128
"""`git bisect run` treats every lower status except 0 and 125 as a bad commit."""


class _BisectCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        is_git_bisect = "--git-bisect" in args
        try:
            extra_args = super().parse_args(ctx, args)
            _reject_conflicting_options(ctx)
        except click.UsageError as error:
            if not is_git_bisect:
                raise
            error.show()
            ctx.exit(_GIT_ABORT_STATUS)
        return extra_args


def _reject_conflicting_options(ctx: click.Context) -> None:
    params = ctx.params
    on_dynamic_stack = params["on"] == "has_dyn_sized_stack"
    if params["functions"] and not on_dynamic_stack:
        ctx.fail("--function requires --on has_dyn_sized_stack")
    if params["values"] and not params["axis"]:
        ctx.fail("--values requires --axis")
    if params["bad"] and (on_dynamic_stack or not params["git_bisect"]):
        ctx.fail("--bad requires --git-bisect, and conflicts with --on has_dyn_sized_stack")
    if params["git_bisect"] and (params["axis"] or params["as_json"]):
        ctx.fail("--git-bisect conflicts with --axis and --json")


@click.command(cls=_BisectCommand, short_help="Find the pass, value or build at which a case changes.")
@click.argument("case", type=click.Path(path_type=Path))
@overrides_option
@click.option(
    "--on",
    type=click.Choice(["outcome", "has_dyn_sized_stack"]),
    help="The value to bisect on. [default: outcome, or has_dyn_sized_stack if the case's rules specify it]",
)
@click.option(
    "--function",
    "functions",
    metavar="PATTERN",
    multiple=True,
    help="Functions for --on has_dyn_sized_stack. [default: those in the case's rules, or all]",
)
@click.option("--axis", metavar="KEY", help="Search a numeric key, or `toolchain`, instead of the passes.")
@click.option("--values", metavar="A,B", help="For --axis: the range, or the builds in order. [default: the case's]")
@click.option(
    "--samples",
    type=click.IntRange(0),
    default=2,
    metavar="N",
    help="Extra builds that search for more transitions. [default: 2]",
)
@click.option("--git-bisect", is_flag=True, help="Only run the case: exit 0 if good, 1 if bad, 125 if untestable.")
@click.option(
    "--bad",
    type=click.Choice([outcome.value for outcome in Outcome if outcome is not Outcome.OK]),
    metavar="OUTCOME",
    multiple=True,
    help="For --git-bisect: only this outcome is bad, and other failures exit 125.",
)
@json_flag
@variant_flags
def bisect(
    case: Path,
    overrides: tuple[str, ...],
    on: str | None,
    functions: tuple[str, ...],
    axis: str | None,
    values: str | None,
    samples: int,
    git_bisect: bool,
    bad: tuple[str, ...],
    as_json: bool,
    **flags: Any,
) -> None:
    """Find the pass that breaks a case, or that hides its fault.

    Exits 0 with a confirmed result, and 1 without one.
    """

    def create_request() -> BisectRequest:
        settings = parse_overrides([*overrides, *flags_to_overrides(flags)])
        return BisectRequest(case, settings, on, functions, samples, lambda text: click.echo(text, err=True))

    if git_bisect:
        _exit_with_git_status(lambda: create_request().evaluate_commit(bad))
    if axis:
        choices = [value.strip() for value in values.split(",")] if values else []
        if axis == "toolchain":
            choices = [text if text == "bundled" else str(Path(text).expanduser().absolute()) for text in choices]
        threshold = create_request().bisect_axis(axis.replace("-", "_"), choices)
        document = report.serialize_threshold(threshold)
        click.echo(json.dumps(document, indent=1) if as_json else report.describe_threshold(threshold))
        sys.exit(0 if threshold.confirmed else 1)
    result = create_request().bisect_passes()
    click.echo(json.dumps(report.serialize_result(result), indent=1) if as_json else report.describe_result(result))
    sys.exit(0 if result.culprits and result.culprits[0].confirmed else 1)


def _exit_with_git_status(evaluate: Callable[[], GitVerdict]) -> NoReturn:
    try:
        status, reason = evaluate()
    except InputError as error:
        status, reason = SKIP, str(error)
    except KeyboardInterrupt:
        click.echo("Aborted!", err=True)
        sys.exit(_GIT_ABORT_STATUS)
    except Exception as error:
        if not (message := describe_machine_error(error)):
            traceback.print_exc()
            sys.exit(_GIT_ABORT_STATUS)
        status, reason = SKIP, message
    verdict = {GOOD: "good", BAD: "bad", SKIP: "skip"}[status]
    click.echo(f"{verdict}: {reason}")
    sys.exit(status)
