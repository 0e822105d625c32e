"""Runs a kernel that a test writes in IR or in assembly."""

import re

import numpy as np
import pytest

from harness.amdgcn.code_object import CodeObject
from harness.amdgcn.target import TARGETS
from harness.compiler.build import Build
from harness.core.options import DEFAULT_TARGET, CompileOptions, SimulationOptions
from harness.core.results import Launch
from harness.sim.translate.translation import has_hazardous_path
from harness.workloads.kernel.launcher import execute_kernel
from tests.support.dialects import assemble_for_target

_ASSEMBLY = """
.amdhsa_code_object_version 5
.text
.globl k
.p2align 8
.type k,@function
k:
{body}
  s_endpgm
{functions}
.rodata
.p2align 6
.amdhsa_kernel k
{descriptor}
.end_amdhsa_kernel
.amdgpu_metadata
amdhsa.version: [1, 2]
amdhsa.kernels:
  - .name: k
    .symbol: k.kd
    .args: [{arguments}]
    .kernarg_segment_size: {kernarg_size}
    .kernarg_segment_align: 8
    .group_segment_fixed_size: {lds}
    .private_segment_fixed_size: {stack}
    .max_flat_workgroup_size: 1024
    .wavefront_size: {wave_size}
    .sgpr_count: 102
    .vgpr_count: 256
.end_amdgpu_metadata
"""
_HAZARD_PRODUCER = re.compile(r"^[ \t]*(?:\w+:\s*)?(?:v_|s_setreg|s_\w+ m0|(?:global|flat|scratch|buffer)_).*", re.M)

parametrize_opt_levels = pytest.mark.parametrize("opt", [0, 2])


def format_kernel_ir(body, parameters="", declarations=""):
    """Return the IR of a kernel in which `%t` is the thread id, `%g` the group id, and `%dest` is `&out[t]`."""
    return f"""
    {declarations}
    define amdgpu_kernel void @k(ptr addrspace(1) %out {parameters}) {{
    entry:
      %t = call i32 @llvm.amdgcn.workitem.id.x()
      %g = call i32 @llvm.amdgcn.workgroup.id.x()
      %dest = getelementptr i32, ptr addrspace(1) %out, i32 %t
      {body}
      ret void
    }}"""


def make_zeros(count, dtype=np.uint32):
    return np.zeros(count, dtype)


def run_code(code, *args, groups=1, threads=64, kernel=None, **options):
    """An int in `args` is passed as an i32. `options` are fields of `SimulationOptions`."""
    groups, threads = ((*size, 1, 1)[:3] if isinstance(size, tuple) else (size, 1, 1) for size in (groups, threads))
    args = tuple(np.int32(argument) if isinstance(argument, int) else argument for argument in args)
    return execute_kernel(CodeObject(code), Launch(groups, threads, args, kernel), SimulationOptions(**options))


def run_ir(ir, *args, opt=0, target=DEFAULT_TARGET, middle_end=True, llvm_args=(), passes=(), **launch):
    options = CompileOptions(opt=opt, target=target, middle_end=middle_end, llvm_args=llvm_args, passes=passes)
    return run_code(Build(ir.encode(), options).code, *args, **launch)


def assemble_kernel(
    body, buffers=1, functions="", lds=0, stack=0, target=DEFAULT_TARGET, insert_waits=True, **descriptor
):
    """
    The kernel starts with the stack's resource in s[0:3], its arguments' address in s[4:5], the flat scratch base in
    s[6:7], the group id in s8, the wave's scratch offset in s9 and the thread id in v0. With architected flat
    scratch, only s[4:5] and v0 are the same. `body` is translated to the syntax of `target`. With `insert_waits`,
    code that has a hazard gets a wait after each instruction that can cause one.
    """
    gpu = TARGETS[target]
    architected = {"user_sgpr_dispatch_ptr": 1, "user_sgpr_queue_ptr": 1, "enable_private_segment": 1}
    non_architected = {
        "user_sgpr_private_segment_buffer": 1,
        "user_sgpr_flat_scratch_init": 1,
        "system_sgpr_private_segment_wavefront_offset": 1,
    }
    fields = {
        **(architected if gpu.architected_flat_scratch else non_architected),
        **({"accum_offset": 256} if gpu.has_agprs else {"wavefront_size32": int(gpu.wave_size == 32)}),
        "user_sgpr_kernarg_segment_ptr": 1,
        "group_segment_fixed_size": lds,
        "private_segment_fixed_size": stack,
        "float_denorm_mode_32": 3,
        "next_free_vgpr": 512 if gpu.has_agprs else 256,
        "next_free_sgpr": 102,
    } | descriptor
    has_mode_bits = gpu.has_dx10_clamp_and_ieee_mode
    is_supported = {"accum_offset": gpu.has_agprs, "dx10_clamp": has_mode_bits, "ieee_mode": has_mode_bits}
    fields = {name: value for name, value in fields.items() if is_supported.get(name, True)}
    text = _ASSEMBLY.format(
        body=body,
        functions=functions,
        descriptor="\n".join(f".amdhsa_{name} {value}" for name, value in fields.items()),
        arguments=", ".join(f"{{.offset: {8 * n}, .size: 8, .value_kind: global_buffer}}" for n in range(buffers)),
        kernarg_size=8 * buffers,
        lds=lds,
        stack=stack,
        wave_size=gpu.wave_size,
    )
    code = assemble_for_target(text, target)
    if insert_waits and has_hazardous_path(CodeObject(code)):
        wait = "s_waitcnt_depctr 0xfff" if gpu.has_gfx11_insts else "s_nop 4"
        text = _HAZARD_PRODUCER.sub(rf"\g<0>\n{wait}", text)
        if gpu.has_gfx11_insts:
            text = re.sub(r"(?m)^[ \t]*v_permlane", r"v_mov_b32 v0, v0\n\g<0>", text)
        code = assemble_for_target(text, target)
    return code
