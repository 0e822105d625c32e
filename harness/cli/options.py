"""The options that several commands share. Each is named after its case key, and is read by the same code."""

import json
from collections.abc import Callable, Mapping
from dataclasses import MISSING
from pathlib import Path
from typing import Any

import click

from harness.core.options import SETTING_KEYS, Option, OptionStage, ValueType
from harness.core.results import LAUNCH_KEYS
lazy from harness.compiler.toolchain import find_toolchain
lazy from harness.core.pass_specs import make_pass_absolute, split_passes
lazy from harness.spec.settings import read_value

file_argument = click.argument("file", type=click.Path(path_type=Path))
json_flag = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
overrides_option = click.option(
    "--set", "overrides", metavar="KEY=VALUE", multiple=True, help="Override one matrix axis."
)
jobs_option = click.option(
    "-j",
    "--jobs",
    type=click.IntRange(1),
    metavar="N",
    help="Workers. [default: one for each core]",
)


def add_options[Command: Callable[..., Any]](stages: OptionStage) -> Callable[[Command], Command]:
    """A decorator that gives a command the flags of the options of `stages`."""

    def decorate(command: Command) -> Command:
        for option in reversed((LAUNCH_KEYS | SETTING_KEYS).values()):
            if option.stage in stages:
                command = _create_flag(option)(command)
        return command

    return decorate


def _create_flag(option: Option) -> Callable[[Any], Any]:
    """Its default is None, so that a case's value applies unless the flag is given."""
    name = option.key.replace("_", "-")
    if option.value_type is ValueType.BOOLEAN:
        flags = f"--{name}/--no-{name}" if option.default else f"--{name}"
        return click.option(flags, is_flag=True, default=None, help=option.help)
    default = "" if option.default in (None, (), MISSING) else f" [default: {option.default}]"
    return click.option(
        *filter(None, (option.short_flag, f"--{name}")),
        metavar="|".join(option.choices) or option.value_type.value,
        multiple=option.default == (),
        required=option.default is MISSING,
        help=option.help + default,
    )


compile_flags = add_options(OptionStage.PASSES | OptionStage.COMPILE)
variant_flags = add_options(~OptionStage.LAUNCH)


def filter_provided(flags: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in flags.items() if value is not None and value != ()}


def read_flags(flags: Mapping[str, Any]) -> dict[str, Any]:
    return {key: read_value(key, value, launch=True) for key, value in filter_provided(flags).items()}


def flags_to_overrides(options: Mapping[str, Any]) -> list[str]:
    """The `KEY=VALUE` of `--set` that is equivalent to each provided flag in `options`."""
    flags = dict(options)
    # --set reads a path from the case's directory, and --passes and --toolchain from the current one.
    pipelines = ([make_pass_absolute(spec, Path.cwd()) for spec in split_passes(text)] for text in flags["passes"])
    flags["passes"] = tuple(map(",".join, pipelines))
    if toolchain := read_flags({"toolchain": flags["toolchain"]}).get("toolchain"):
        find_toolchain(toolchain)  # Otherwise its error would name --set.
        flags["toolchain"] = str(toolchain.absolute())
    return [f"{key}={json.dumps(value)}" for key, value in filter_provided(flags).items()]
