"""Fuzz kernels, rewritten so that every pass transforms them."""

import re

from harness.fuzz.program import PARAMETERS, GeneratorOptions, generate_kernel, render_device_ir

_KERNEL = re.compile(r"define amdgpu_kernel void @(\w+)\(.*?\nentry:\n(.*?)  ret void\n\}", re.DOTALL)
_REWRITTEN = f"""\
define internal void @\\1.body({PARAMETERS}) convergent nounwind noinline {{
start:
  %region = call token @llvm.directive.region.entry() [ "DIR.OMP.PARALLEL"() ]
  br label %entry
entry:
\\2  call void @llvm.directive.region.exit(token %region)
  ret void
}}
define amdgpu_kernel void @\\1(ptr %in, ptr %out, ptr %cells) nounwind {{
  %role = call i32 @__kmpc_target_init(ptr addrspacecast (ptr addrspace(1) @spmd to ptr), ptr null)
  %a = addrspacecast ptr %in to ptr addrspace(1)
  %b = addrspacecast ptr %out to ptr addrspace(1)
  %c = addrspacecast ptr %cells to ptr addrspace(1)
  call void @\\1.body(ptr addrspace(1) %a, ptr addrspace(1) %b, ptr addrspace(1) %c)
  ret void
}}"""
_SHARED = """
@spmd = internal addrspace(1) constant <{ [3 x i8], [45 x i8] }> <{ [3 x i8] c"\\00\\00\\02", [45 x i8] zeroinitializer }>, align 8
declare token @llvm.directive.region.entry()
declare void @llvm.directive.region.exit(token)
declare i32 @__kmpc_target_init(ptr, ptr)
"""  # noqa: E501


def generate_kernels(seeds):
    return [generate_kernel(seed, GeneratorOptions(20, late_allocas=True)) for seed in seeds]


def render_ir_for_passes(kernels):
    """Return IR in which each kernel takes generic pointers and calls its body, wrapped in a parallel region."""
    ir, kernel_count = _KERNEL.subn(_REWRITTEN, render_device_ir(kernels))
    assert kernel_count == len(kernels)
    return ir + _SHARED
