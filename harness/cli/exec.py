"""`harness exec`"""

import json
import sys
from pathlib import Path
from typing import Any

import click

from harness.cli.options import json_flag, read_flags, variant_flags
from harness.core.file_types import FileType, get_type_by_suffix
from harness.errors import InputError
lazy from harness.core.files import read_input_file
lazy from harness.execution.run_variant import run_variant
lazy from harness.execution.variant import Variant
lazy from harness.report.application import describe_execution, serialize_execution
lazy from harness.spec.settings import get_compile_options, get_simulation_options
lazy from harness.workloads.application.executable import ExecutableWorkload, select_executable_target
lazy from harness.workloads.application.source_file import SourceFile, get_driver_name
lazy from harness.workloads.application.workload import ApplicationWorkload
lazy from harness.workloads.base import Workload

_ARGUMENTS_AFTER_SEPARATOR = "harness.exec.arguments_after_separator"
_LINKER_INPUT_SUFFIXES = (".o", ".a")


class _ExecCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """click discards `--`, so this records how many arguments follow it."""
        ctx.meta[_ARGUMENTS_AFTER_SEPARATOR] = len(args) - args.index("--") - 1 if "--" in args else 0
        return super().parse_args(ctx, args)


@click.command("exec", cls=_ExecCommand, short_help="Run an OpenMP application, with its kernels on the simulator.")
@click.argument("program", type=click.Path(path_type=Path))
@click.argument("arguments", metavar="[-- ARGS]", nargs=-1)
@json_flag
@variant_flags
def execute_application(program: Path, arguments: tuple[str, ...], as_json: bool, **flags: Any) -> None:
    """Run PROGRAM: C, C++ or Fortran source, which --toolchain builds, or a linked executable.

    The outcome is ok only if a kernel ran, none faulted, and the application exited with 0. Exits 1 on any other.
    """
    explicit_count = click.get_current_context().meta[_ARGUMENTS_AFTER_SEPARATOR]
    _reject_extra_inputs(arguments[: max(0, len(arguments) - explicit_count)])
    values, path = read_flags(flags), program.absolute()
    workload: Workload
    if get_driver_name(program.name):
        file = SourceFile(path, read_input_file(program, [FileType.SOURCE]), Path.cwd())
        workload = ApplicationWorkload(file, arguments, capture=as_json)
    else:
        values["target"] = select_executable_target(program, values.get("target"))
        workload = ExecutableWorkload(path, arguments, capture=as_json)
    result = run_variant(Variant(workload, get_compile_options(values), get_simulation_options(values)))
    if as_json:
        click.echo(json.dumps(serialize_execution(result)))
    else:
        click.echo(describe_execution(result), err=True)
    sys.exit(1 if result.fault else 0)


def _reject_extra_inputs(arguments: tuple[str, ...]) -> None:
    for argument in arguments:
        is_source = get_type_by_suffix(argument) in (FileType.SOURCE, FileType.KERNEL_SOURCE)
        if is_source or Path(argument).suffix.lower() in _LINKER_INPUT_SUFFIXES:
            raise InputError(
                f"exec takes one input file, but {argument} is a second; if it is an argument for the application, "
                "put it after --"
            )
