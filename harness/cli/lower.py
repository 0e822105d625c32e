"""`harness lower`"""

from pathlib import Path
from typing import Any

import click

from harness.cli.options import add_options, file_argument, read_flags
from harness.core.file_types import IR_TYPES
from harness.core.options import OptionStage
lazy from harness.compiler.build import Build
lazy from harness.core.files import read_input_file
lazy from harness.spec.settings import get_compile_options, resolve_target


@click.command("lower", short_help="Print the IR after --passes.")
@file_argument
@add_options(OptionStage.PASSES)
def lower_file(file: Path, **flags: Any) -> None:
    """Print the IR of FILE after --passes. The passes' remarks go to standard error."""
    data = read_input_file(file, IR_TYPES)
    pass_output = Build(data, get_compile_options(resolve_target(read_flags(flags), data))).lowered
    click.echo(pass_output.ir.rstrip("\n"))
    for remark in pass_output.remarks:
        click.echo(str(remark), err=True)
