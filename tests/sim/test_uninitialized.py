"""Undefined bits are a fault only in an address, a branch or an output."""

import pytest

from tests.support.kernels import format_kernel_ir, make_zeros, run_ir

SPACES = {
    "private memory": ("%p = alloca [2 x i32], addrspace(5)", "ptr addrspace(5) %p"),
    "LDS": ("", "ptr addrspace(3) @lds"),
}
USES = {
    "ends with undefined bits": "store i32 %v, ptr addrspace(1) %dest",
    "an address": """
      %i = and i32 %v, 7
      %at = getelementptr i32, ptr addrspace(1) %out, i32 %i
      store i32 1, ptr addrspace(1) %at""",
    "depends on undefined bits": """
      %c = icmp eq i32 %v, 3
      br i1 %c, label %yes, label %no
    yes:
      store i32 1, ptr addrspace(1) %dest
      br label %no
    no:""",
}


def build_reading_kernel(space, use):
    """Returns a kernel that writes element 0 in `space`, reads element `%n`, and applies `use` to it."""
    setup, pointer = SPACES[space]
    body = f"""
      {setup}
      store volatile i32 3, {pointer}
      %element = getelementptr i32, {pointer}, i32 %n
      %v = load volatile i32, {pointer.rpartition(" ")[0]} %element
      {use}"""
    return format_kernel_ir(body, ", i32 %n, i32 %zero", "@lds = internal addrspace(3) global [2 x i32] poison")


@pytest.mark.parametrize("space", SPACES)
@pytest.mark.parametrize("use", USES)
def test_use_of_undefined_bits_reports_their_origin(build, space, use):
    ir = build_reading_kernel(space, USES[use])
    assert run_ir(ir, make_zeros(64), 0, 0, **build).fault is None
    fault = run_ir(ir, make_zeros(64), 1, 0, **build).fault
    assert fault.outcome == "uninitialized"
    assert use in fault.message
    assert f"from {space} that nothing had written" in fault.message


@pytest.mark.parametrize(("operation", "outcome"), [("mul", "ok"), ("and", "ok"), ("or", "uninitialized")])
def test_a_zero_factor_or_mask_defines_the_result(build, operation, outcome):
    ir = build_reading_kernel("LDS", f"%w = {operation} i32 %v, %zero\nstore i32 %w, ptr addrspace(1) %dest")
    assert run_ir(ir, make_zeros(64), 1, 0, **build).outcome == outcome


@pytest.mark.parametrize(("byte", "outcome"), [(0, "ok"), (1, "uninitialized"), (4, "ok")])
def test_padding_may_be_copied_but_not_used(build, byte, outcome):
    body = """
      %from = alloca {i8, i32}, addrspace(5)
      %to = alloca {i8, i32}, addrspace(5)
      store volatile i8 1, ptr addrspace(5) %from
      %second = getelementptr i8, ptr addrspace(5) %from, i32 4
      store volatile i32 2, ptr addrspace(5) %second
      call void @llvm.memcpy.p5.p5.i32(ptr addrspace(5) %to, ptr addrspace(5) %from, i32 8, i1 true)
      %at = getelementptr i8, ptr addrspace(5) %to, i32 %n
      %v = load volatile i8, ptr addrspace(5) %at
      store i8 %v, ptr addrspace(1) %dest"""
    assert run_ir(format_kernel_ir(body, ", i32 %n"), make_zeros(64), byte, **build).outcome == outcome


def test_stack_frame_is_undefined_after_its_function_returns(build):
    callee = """
    define i32 @f(i1 %writes) noinline {
      %slot = alloca i32, addrspace(5)
      br i1 %writes, label %write, label %read
    write:
      store volatile i32 5, ptr addrspace(5) %slot
      br label %read
    read:
      %v = load volatile i32, ptr addrspace(5) %slot
      ret i32 %v
    }"""
    body = """
      %again = trunc i32 %n to i1
      %first = call i32 @f(i1 true)
      %second = call i32 @f(i1 %again)
      store i32 %second, ptr addrspace(1) %dest"""
    ir = format_kernel_ir(body, ", i32 %n", callee)
    assert [run_ir(ir, make_zeros(64), n, **build).outcome for n in (1, 0)] == ["ok", "uninitialized"]
