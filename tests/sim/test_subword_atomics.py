"""8- and 16-bit atomics, which LLVM expands to dword operations."""

import numpy as np
import pytest

from tests.support.kernels import format_kernel_ir, make_zeros, run_ir

BARRIER = """
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire"""


def build_atomic_kernel(operation, element_type, index):
    return format_kernel_ir(f"""
      %at = getelementptr {element_type}, ptr addrspace(1) %out, i32 {index}
      %v = trunc i32 %t to {element_type}
      %old = atomicrmw {operation} ptr addrspace(1) %at, {element_type} %v syncscope("agent") monotonic""")


@pytest.mark.parametrize("checks", ["all", "bounds"])
@pytest.mark.parametrize(
    ("operation", "element_type", "dtype", "expected"), [("add", "i16", np.uint16, 8128), ("or", "i8", np.uint8, 127)]
)
def test_the_last_element_of_a_buffer_is_in_bounds(build, checks, operation, element_type, dtype, expected):
    execution = run_ir(
        build_atomic_kernel(operation, element_type, 4), make_zeros(5, dtype), **build, threads=128, checks=checks
    )
    assert (execution.outcome, execution.args[0].tolist()) == ("ok", [0, 0, 0, 0, expected])
    assert (
        run_ir(build_atomic_kernel(operation, element_type, 8), make_zeros(5, dtype), **build, checks=checks).outcome
        == "memory-fault"
    )


@pytest.mark.parametrize(
    "access",
    [
        "%v = load volatile i32, ptr addrspace(1) %out\nstore i32 %v, ptr addrspace(1) %copy",
        "store i32 1, ptr addrspace(1) %out",
        "%v = atomicrmw add ptr addrspace(1) %out, i32 1 monotonic",
    ],
)
def test_other_dword_access_past_the_end_is_a_fault(access):
    ir = format_kernel_ir(access, ", ptr addrspace(1) %copy")
    assert run_ir(ir, make_zeros(3, np.uint8), make_zeros(1), threads=1).outcome == "memory-fault"


@pytest.mark.parametrize("size", [1, 8], ids=["at the end", "beside unwritten bytes"])
@pytest.mark.parametrize("is_set", [True, False])
def test_only_the_updated_byte_must_be_defined(build, size, is_set):
    body = f"""
      {"store i8 1, ptr addrspace(3) @count" if is_set else ""}
      {BARRIER}
      %old = atomicrmw volatile add ptr addrspace(3) @count, i8 1 syncscope("workgroup") monotonic
      {BARRIER}
      %v = load i8, ptr addrspace(3) @count
      store i8 %v, ptr addrspace(1) %out"""
    ir = format_kernel_ir(body, declarations=f"@count = internal addrspace(3) global [{size} x i8] poison, align 4")
    execution = run_ir(ir, make_zeros(1, np.uint8), **build, groups=2, threads=128, middle_end=False)
    assert execution.outcome == ("ok" if is_set else "uninitialized")
    assert not is_set or execution.args[0][0] == 129
