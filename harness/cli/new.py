"""`harness new`"""

import json
import shlex
from pathlib import Path

import click

from harness.errors import InputError
lazy from harness.spec.case_files import is_yaml

_KERNEL_CASE = """\
description: Each thread scales its own element.
source: {source}
launch:
  groups: 1
  threads: 4
  args: ["i32[4]=1,2,3,4", "i32=10"]
# The expected value of each buffer, by argument index.
result:
  0: [10, 20, 30, 40]
matrix:
  opt: [0, 3]
# With no rule, every variant must be ok. This is how to state a known bug:
# expect:
#   - when: {{opt: 3}}
#     outcome: wrong-result
#     bug: a link to the report
"""
_KERNEL = """\
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @scale(ptr addrspace(1) %data, i32 %factor) {
  %thread = call i32 @llvm.amdgcn.workitem.id.x()
  %element = getelementptr i32, ptr addrspace(1) %data, i32 %thread
  %value = load i32, ptr addrspace(1) %element
  %scaled = mul i32 %value, %factor
  store i32 %scaled, ptr addrspace(1) %element
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()
"""
_REDUCTION_CASE = """\
description: A sum over one wave, and over two.
# The template supplies the launch and the expected values.
template: reduction.ll.j2
params: {op: add, type: i32}
passes: [hoist-allocas]
matrix:
  opt: [0, 3]
  iterations: [64, 65]
expect:
  - has_dyn_sized_stack: {"*reduction_func*": false}
"""


@click.command("new", short_help="Write a working case to edit.")
@click.argument("name", type=click.Path(path_type=Path))
@click.option("--reduction", is_flag=True, help="Use the bundled reduction template, instead of a new kernel.")
def create_case(name: Path, reduction: bool) -> None:
    """Write NAME.yaml, a case that passes, and its kernel NAME.ll. It never overwrites a file."""
    if name.name in ("", "..") or not name.name.isprintable():
        raise InputError(f"NAME: expected a printable file name such as cases/my_kernel, got {str(name)!r}")
    case = name if is_yaml(name) else name.with_name(f"{name.name.removesuffix('.ll')}.yaml")
    kernel = case.with_suffix(".ll")
    kernel_case = _KERNEL_CASE.format(source=json.dumps(kernel.name, ensure_ascii=False))
    files = {case: _REDUCTION_CASE} if reduction else {case: kernel_case, kernel: _KERNEL}
    _create_files(files)
    command = shlex.join(["harness", "run", f"./{case}" if str(case).startswith("-") else str(case)])
    click.echo(f"Wrote {' and '.join(map(str, files))}. Run it with:\n  {command}")


def _create_files(files: dict[Path, str]) -> None:
    """Create all of `files`, a text for each path, or none of them."""
    created_paths: list[Path] = []
    try:
        for path, text in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("x") as file:
                created_paths.append(path)
                file.write(text)
    except OSError as error:
        for created_path in created_paths:
            created_path.unlink()
        raise InputError(f"cannot create {error.filename or path}: {error.strerror}") from None
