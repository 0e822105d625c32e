"""Injects a fault into the assembly that LLVM generates. The unedited assembly is the control."""

import re

from harness.amdgcn.target import find_target
from harness.compiler.build import Build
from harness.core.options import CompileOptions
from tests.support.kernels import format_kernel_ir, make_zeros, run_code
from tests.support.llvm import run_tool

CALLER = format_kernel_ir(
    """
      %v = load i32, ptr addrspace(1) %dest
      %w = call i32 @callee(i32 %t)
      %sum = add i32 %v, %w
      store i32 %sum, ptr addrspace(1) %dest""",
    declarations="define i32 @callee(i32 %x) noinline {\n%y = add i32 %x, 5\nret i32 %y\n}",
)


def run_edited(build, pattern, replacement):
    """Runs `CALLER` after replacing `pattern` with `replacement` in its assembly."""
    text, edits = re.subn(pattern, replacement, Build(CALLER.encode(), CompileOptions(**build)).assembly)
    assert edits
    # The edit may use registers that the compiler did not allocate.
    counts = {"next_free_sgpr": 96, "next_free_vgpr": 256, "accum_offset": 128}
    for field, count in counts.items():
        text = re.sub(rf"(\.amdhsa_{field}) .*", rf"\1 {count}", text)
    flags = [flag.replace("-mtriple", "-triple") for flag in find_target(build["target"]).llc_flags]
    return run_code(run_tool("llvm-mc", *flags, "-filetype=obj", "-o", "-", input=text), make_zeros(64))
