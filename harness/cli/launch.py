"""`harness launch`"""

import json
import sys
from pathlib import Path
from typing import Any

import click

from harness.cli.options import add_options, file_argument, json_flag, read_flags
from harness.core.file_types import DEVICE_CODE_TYPES
from harness.core.options import OptionStage
lazy from harness.core.files import read_input_file
lazy from harness.execution.run_variant import run_variant
lazy from harness.execution.variant import Variant
lazy from harness.report.launch import describe_launch, serialize_launch
lazy from harness.spec.settings import create_launch, get_compile_options, get_simulation_options, resolve_target
lazy from harness.workloads.arguments.parser import parse_argument
lazy from harness.workloads.kernel.workload import KernelWorkload


@click.command("launch", short_help="Compile one kernel and execute it.")
@file_argument
@click.option(
    "--arg",
    "specs",
    metavar="SPEC",
    multiple=True,
    help=(
        "The next argument. By value: i32=5, '<2 x f32>=1,2' or '{i8, i32}=1,2'. A buffer: i32[64], f32[3]=1,2,3, "
        "u32[64]=iota, i32[64]=splat(7), f32[64]=random(1) or u32[64]=@file.bin. Other pointers: lds[256] or ptr=null."
    ),
)
@json_flag
@add_options(~OptionStage.APPLICATION)
def launch_kernel(file: Path, specs: tuple[str, ...], as_json: bool, **flags: Any) -> None:
    """Execute a kernel from FILE, which is LLVM IR, bitcode or a code object. Exits 1 on any outcome but ok."""
    data = read_input_file(file, DEVICE_CODE_TYPES)
    values = resolve_target(read_flags(flags), data)
    workload = KernelWorkload(data, create_launch(values, [parse_argument(spec, Path()) for spec in specs]))
    result = run_variant(Variant(workload, get_compile_options(values), get_simulation_options(values)))
    click.echo(json.dumps(serialize_launch(result)) if as_json else describe_launch(result))
    sys.exit(1 if result.fault else 0)
