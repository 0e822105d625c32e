"""Heap blocks start undefined, and a fault at a host address says so."""

import pytest

from tests.support.kernels import format_kernel_ir, make_zeros, run_ir


@pytest.mark.parametrize(("index", "outcome"), [(0, "ok"), (1, "uninitialized")])
def test_reused_malloc_block_starts_undefined(index, outcome):
    body = """
      %freed = call ptr @malloc(i64 8)
      store volatile i64 7, ptr %freed
      call void @free(ptr %freed)
      %block = call ptr @malloc(i64 8)
      store volatile i32 3, ptr %block
      %element = getelementptr i32, ptr %block, i32 %n
      %value = load volatile i32, ptr %element
      store i32 %value, ptr addrspace(1) %dest"""
    ir = format_kernel_ir(body, ", i32 %n", "declare ptr @malloc(i64)\ndeclare void @free(ptr)")
    assert run_ir(ir, make_zeros(64), index).outcome == outcome


@pytest.mark.parametrize(("address", "is_host_address"), [(0x7FFC_0000_1000, True), (16, False)])
def test_fault_identifies_an_unmapped_host_address(address, is_host_address):
    body = f"store volatile i32 1, ptr addrspace(1) inttoptr (i64 {address} to ptr addrspace(1))"
    fault = run_ir(format_kernel_ir(body), make_zeros(64)).fault
    assert fault.outcome == "memory-fault"
    assert ("unmapped host address" in fault.message) == is_host_address
