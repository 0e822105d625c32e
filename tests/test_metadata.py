from dataclasses import replace

import pytest

from harness.amdgcn.code_object import CodeObject
from harness.amdgcn.metadata import FunctionMetadata, parse_assembly, read_function_metadata
from harness.compiler.build import Build
from harness.core.options import CompileOptions
from tests.support.llvm import assemble_object, needs_llvm22

MODULE_IR = b"""
@shared = internal addrspace(3) global [10 x i32] poison
declare void @undefined()

define internal void @"late$slot.1"(i32 %0) noinline {
  br label %2
2:
  %3 = alloca i32, addrspace(5)
  store volatile i32 %0, ptr addrspace(5) %3
  ret void
}
define private void @"sized, at run time"(i32 %n) noinline {
entry:
  %buffer = alloca i32, i32 %n, addrspace(5)
  store volatile i32 1, ptr addrspace(5) %buffer
  ret void
}
define void @external() {
  call void @undefined()
  ret void
}
define void @indirect(ptr %f) {
  call void %f()
  ret void
}
define void @recursive() {
  call void @recursive()
  ret void
}
define internal void @fixed() {
  %slot = alloca [25 x i32], addrspace(5)
  store volatile i32 1, ptr addrspace(5) %slot
  ret void
}
define internal void @never_called() {
  call void @unreachable_callee()
  ret void
}
define internal void @unreachable_callee() {
  ret void
}
@pointer = addrspace(1) global ptr @address_taken
define internal void @address_taken() {
  ret void
}
define amdgpu_kernel void @kernel(i32 %n) {
  store volatile i32 1, ptr addrspace(3) @shared
  call void @"late$slot.1"(i32 %n)
  call void @"sized, at run time"(i32 %n)
  call void @fixed()
  ret void
}
"""


def strip_reasons(metadata):
    return {name: replace(function, reason=None) for name, function in metadata.items()}


def test_reasons_name_the_alloca_or_the_callee():
    assert {name: function.reason for name, function in Build(MODULE_IR, CompileOptions()).metadata.items()} == {
        "late$slot.1": "alloca %3 is in block %2, not in the entry block",
        "sized, at run time": "alloca %buffer in block %entry has a variable size, %n",
        "external": "it calls the external function undefined",
        "indirect": "it calls through the pointer %f",
        "recursive": None,
        "fixed": None,
        "address_taken": None,
        "kernel": "it calls late$slot.1, which has a dynamically sized stack; "
        "it calls sized, at run time, which has a dynamically sized stack",
    }


def test_metadata_reports_recursion_kernels_and_segment_sizes():
    metadata = Build(MODULE_IR, CompileOptions()).metadata
    assert (metadata["recursive"].has_recursion, metadata["recursive"].has_dyn_sized_stack) == (True, False)
    assert [name for name, function in metadata.items() if function.is_kernel] == ["kernel"]
    assert metadata["kernel"].lds_size == 40
    assert metadata["kernel"].private_seg_size >= metadata["fixed"].private_seg_size >= 100


@pytest.mark.parametrize("opt", [0, 2])
def test_object_metadata_equals_assembly_metadata_without_a_second_compile(opt):
    build = Build(MODULE_IR, CompileOptions(opt=opt))
    assert build.metadata
    assert "assembly" not in vars(build)
    assert strip_reasons(read_function_metadata(CodeObject(build.code))) == strip_reasons(
        parse_assembly(build.assembly)
    )
    baseline = build.toolchain.emit_object(build.optimized_ir, build.options).value
    assert CodeObject(build.code).build_image(0x1000) == CodeObject(baseline).build_image(0x1000)


def test_function_inlined_by_the_backend_has_no_metadata():
    source = b"""
    define internal void @inlined() alwaysinline { ret void }
    define internal void @emitted() { ret void }
    define amdgpu_kernel void @k() { call void @inlined()  call void @emitted()  ret void }
    """
    metadata = Build(source, CompileOptions(middle_end=False)).metadata
    assert {name: function.has_dyn_sized_stack for name, function in metadata.items()} == {"emitted": False, "k": False}


def test_dynamic_stack_reasons_are_derived_from_assembly():
    metadata = parse_assembly(Build(MODULE_IR, CompileOptions()).assembly)
    assert "alloca" in metadata["late$slot.1"].reason
    assert "external" in metadata["external"].reason
    assert "it calls late$slot.1" in metadata["kernel"].reason
    assert "it calls sized, at run time" in metadata["kernel"].reason


@needs_llvm22
def test_object_without_resource_table_has_no_metadata_for_internal_functions():
    metadata = read_function_metadata(CodeObject(assemble_object(Build(MODULE_IR, CompileOptions()).assembly)))
    assert metadata["late$slot.1"] == FunctionMetadata()
    assert (metadata["kernel"].has_dyn_sized_stack, metadata["kernel"].lds_size) == (True, 40)


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("16+max(.La.size, 0x20)", 48),
        ('or(1, "b;c".size)', None),
        ('1+(max("b;c", later)) ; comment', 10),
        ("or(4, .La.size)", 12),
        ("missing", None),
        ("f.private_seg_size+1", None),
        ("__import__('os')", None),
        ("max(1", None),
        ("2*3", None),
    ],
)
def test_resource_expression_evaluates_to_its_value_or_none(expression, value):
    assembly = f"""
    .set .La.size, 8
    .set "b;c", 3
    .type f,@function
    .set f.private_seg_size, {expression}
    .set later, .La.size+1
    """
    assert parse_assembly(assembly)["f"].private_seg_size == value


def test_dynamic_stack_propagates_through_a_deep_call_chain():
    lines = [
        f".type f{index},@function\n.set f{index}.has_dyn_sized_stack, or(0, f{index + 1}.has_dyn_sized_stack)"
        for index in range(2000)
    ]
    metadata = parse_assembly("\n".join([*lines, ".set f2000.has_dyn_sized_stack, 1"]))
    assert metadata["f0"].reason == "it calls f1, which has a dynamically sized stack"


def test_metadata_falls_back_to_comments_and_kernel_descriptors():
    assembly = """
	.type	helper,@function
; NumVgprs: 3
; ScratchSize: 8
	.type	k,@function
	.amdhsa_kernel k
		.amdhsa_group_segment_fixed_size 64
		.amdhsa_private_segment_fixed_size 16
		.amdhsa_uses_dynamic_stack 0
	.end_amdhsa_kernel
"""
    assert parse_assembly(assembly) == {
        "helper": FunctionMetadata(private_seg_size=8, num_vgpr=3),
        "k": FunctionMetadata(has_dyn_sized_stack=False, is_kernel=True, private_seg_size=16, lds_size=64),
    }
