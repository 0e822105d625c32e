import pytest

from harness.compiler.build import Build
from harness.core.options import CompileOptions
from harness.errors import InputError
from harness.ir import Module
from tests.support.kernels import make_zeros, run_ir

FORMS = ["lds-pointer-init", "lds-pointer-init<form=atomic>"]
SOURCE = """
target triple = "amdgcn-amd-amdhsa"
@a = internal addrspace(3) global [4 x i32] poison
@ab = internal addrspace(3) global i32 poison
@"only unreached" = internal addrspace(3) global i32 poison
@only_kernel = internal addrspace(3) global i32 poison
@z = internal addrspace(3) global i32 poison
@table = addrspace(1) global ptr @indirect

define internal ptr @address(i1 %which) noinline memory(none) nounwind {
entry:
  br i1 %which, label %other, label %done
other:
  br label %done
done:
  %p = phi ptr [ getelementptr (i8, ptr addrspacecast (ptr addrspace(3) @a to ptr), i64 8), %entry ],
               [ addrspacecast (ptr addrspace(3) @ab to ptr), %other ]
  ret ptr %p
}
define internal void @indirect() {
  store i32 3,
    ptr addrspace(3) inttoptr (i32 add (i32 ptrtoint (ptr addrspace(3) @a to i32), i32 12) to ptr addrspace(3))
  %p = extractelement <2 x ptr addrspace(3)> <ptr addrspace(3) @z, ptr addrspace(3) @a>, i32 0
  store i32 4, ptr addrspace(3) %p
  ret void
}
define void @unreached() {
  store i32 0, ptr addrspace(3) @"only unreached"
  ret void
}
define amdgpu_kernel void @k(ptr %out) {
entry:
  %p = call ptr @address(i1 false) memory(none)
  %slot = alloca i32, addrspace(5)
  br label %next
next:
  %one = phi i32 [ 1, %entry ]
  store i32 %one, ptr %p
  %q = call ptr @address(i1 true)
  store i32 2, ptr %q
  %f = load volatile ptr, ptr addrspace(1) @table
  call void %f()
  %x = load i32, ptr addrspace(3) getelementptr (i32, ptr addrspace(3) @a, i32 2)
  %y = load i32, ptr addrspace(3) @ab
  %z = load i32, ptr addrspace(3) getelementptr (i32, ptr addrspace(3) @a, i32 3)
  %w = load i32, ptr addrspace(3) @z
  %v0 = insertelement <4 x i32> poison, i32 %x, i32 0
  %v1 = insertelement <4 x i32> %v0, i32 %y, i32 1
  %v2 = insertelement <4 x i32> %v1, i32 %z, i32 2
  %v3 = insertelement <4 x i32> %v2, i32 %w, i32 3
  store <4 x i32> %v3, ptr %out
  ret void
}
define amdgpu_kernel void @alone() {
  store i32 0, ptr addrspace(3) @only_kernel
  ret void
}
"""


def lower_source(spec):
    return Module(Build(SOURCE.encode(), CompileOptions(passes=(spec,))).lowered.ir)


@pytest.mark.parametrize("opt", [0, 2])
@pytest.mark.parametrize("spec", FORMS)
def test_lds_access_works_in_constant_expressions_phis_and_indirect_calls(spec, opt):
    execution = run_ir(SOURCE, make_zeros(4), passes=(spec,), opt=opt, kernel="k", threads=1)
    assert (execution.fault, execution.args[0].tolist()) == (None, [1, 2, 3, 4])


@pytest.mark.parametrize(("spec", "blocks"), [(FORMS[0], 4), (FORMS[1], 2)])
def test_only_functions_reachable_from_kernel_are_rewritten(spec, blocks):
    module = lower_source(spec)
    functions = {function.name: function for function in module.definitions}
    assert {variable.name for variable in module.globals if variable.name.endswith(".ptr")} == {"a.ptr", "ab.ptr"}
    assert {name for instruction in functions["address"].iter_instructions() for name in instruction.globals} == {
        "@a.ptr",
        "@ab.ptr",
    }
    assert (len(functions["k"].blocks), len(list(functions["alone"].iter_instructions()))) == (blocks, 2)
    assert functions["k"].blocks[0].instructions[0].result == "%slot"


def test_rewritten_function_loses_memory_attributes():
    module = lower_source("lds-pointer-init")
    functions = {function.name: function for function in module.definitions}
    assert module.attribute_groups()[functions["address"].attribute_group] == ["noinline", "nounwind"]
    assert "@address(i1 false)\n" in str(functions["k"])


def test_atomic_form_rejects_faulty_option():
    with pytest.raises(InputError, match="form=atomic splits no block"):
        lower_source("lds-pointer-init<form=atomic;faulty>")
