"""`harness inspect`"""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from harness.cli.options import compile_flags, file_argument, json_flag, read_flags
from harness.core.file_types import DEVICE_CODE_TYPES, FileType, detect_file_type
from harness.errors import InputError
lazy from harness.amdgcn.metadata import FunctionMetadata, parse_assembly
lazy from harness.compiler.device_code import open_device_code, reject_compile_options
lazy from harness.core.files import read_input_file
lazy from harness.ir.analysis.uniform_marks import find_false_uniforms
lazy from harness.report.functions import describe_functions
lazy from harness.spec.settings import get_compile_options, resolve_target


@click.command("inspect", short_help="Show each function's stack and register use.")
@file_argument
@json_flag
@compile_flags
def inspect_file(file: Path, as_json: bool, **flags: Any) -> None:
    """Show has_dyn_sized_stack with its reason, and the resource use, of each function in FILE.

    FILE is LLVM IR, bitcode, assembly (.s) or a code object. IR is also checked, after any --passes, for
    amdgpu.uniform on a value that may differ between lanes. The exit status is 1 if there is one.
    """
    data, values = read_input_file(file, [*DEVICE_CODE_TYPES, FileType.ASSEMBLY]), read_flags(flags)
    functions: Mapping[str, FunctionMetadata]
    marks = None
    if detect_file_type(data, file.name) is FileType.ASSEMBLY:
        reject_compile_options(get_compile_options(values), "assembly")
        if not (functions := parse_assembly(data.decode(errors="replace"))):
            raise InputError(f"the assembly in {file} defines no function")
    else:
        code = open_device_code(data, get_compile_options(resolve_target(values, data)))
        functions, marks = code.metadata, find_false_uniforms(code.build.lowered.ir) if code.build else None
    if as_json:
        metadata_fields = {name: asdict(metadata) for name, metadata in functions.items()}
        click.echo(json.dumps({"functions": metadata_fields, "false_uniform": marks}, default=asdict))
    else:
        click.echo(describe_functions(functions))
        for mark in marks or ():
            click.echo(f"error: {mark}")
    if marks:
        raise click.exceptions.Exit(1)
