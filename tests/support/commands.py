"""Runs the `harness` command, and small kernels to run it on."""

import subprocess
import sys
import textwrap
from pathlib import Path

from click.testing import CliRunner

from harness.cli import main

ADD_IR = """\
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @add(ptr addrspace(1) %out, i32 %n) {
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %v = call i32 @plus(i32 %t, i32 %n)
  %p = getelementptr i32, ptr addrspace(1) %out, i32 %t
  store i32 %v, ptr addrspace(1) %p
  ret void
}
define internal i32 @plus(i32 %a, i32 %b) {
  %s = add i32 %a, %b
  ret i32 %s
}
declare i32 @llvm.amdgcn.workitem.id.x()
"""
"""out[t] = t + n"""

ADD_CASE = """\
source: add.ll
launch: {groups: 1, threads: 4, args: ["i32[4]", "i32=10"]}
"""

INVALID_IR = "define amdgpu_kernel void @k() {\n  ret i32 %missing\n}\n"

ABORTING_IR = """\
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %n) {
  %v = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  store i32 %v, ptr addrspace(1) %out
  ret void
}
declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
"""
"""Valid, but the AMDGPU backend cannot select another GPU's intrinsic."""


def write_file(name, *parts):
    path = Path(name).absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(map(textwrap.dedent, parts)))
    return path


def run_harness(*args):
    """Run the command in this process, for speed. An exception other than SystemExit propagates."""
    return CliRunner().invoke(main, [str(arg) for arg in args], catch_exceptions=False)


def run_python(*args, **options):
    return subprocess.run([sys.executable, *map(str, args)], capture_output=True, text=True, check=False, **options)
