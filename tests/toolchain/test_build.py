import subprocess
import sys

import llvmlite.binding as llvm
import pytest

from harness.amdgcn.code_object import CodeObject
from harness.compiler.build import Build
from harness.core.options import CompileOptions
from harness.core.results import FaultError, Outcome
from harness.errors import InputError
from harness.ir import Module
from tests.support.llvm import needs_llvm22, run_tool

KERNEL = """
define internal i64 @twice(i64 %x) alwaysinline {
  %y = add i64 %x, %x
  ret i64 %y
}
define amdgpu_kernel void @k(ptr addrspace(1) %out, i64 %x) {
  %slot = alloca i64, addrspace(5)
  %y = call i64 @twice(i64 %x)
  store i64 %y, ptr addrspace(5) %slot
  %z = load i64, ptr addrspace(5) %slot
  store i64 %z, ptr addrspace(1) %out
  ret void
}
"""
OPENMP = """
%configuration = type { i8, i8, i8, i32, i32, i32, i32, i32, i32 }
@k_kernel_environment = weak_odr protected addrspace(1) constant { %configuration, ptr, ptr } {
  %configuration { i8 0, i8 0, i8 2, i32 1, i32 64, i32 1, i32 1, i32 0, i32 0 }, ptr null, ptr null }
declare i32 @__kmpc_target_init(ptr, ptr)
declare void @__kmpc_target_deinit()
declare i32 @omp_get_thread_num()
define linkonce_odr void @unused() { ret void }
define weak_odr protected amdgpu_kernel void @k(ptr %launch, ptr %out) {
  %role = call i32 @__kmpc_target_init(ptr addrspacecast (ptr addrspace(1) @k_kernel_environment to ptr), ptr %launch)
  %works = icmp eq i32 %role, -1
  br i1 %works, label %work, label %done
work:
  %id = call i32 @omp_get_thread_num()
  store i32 %id, ptr %out
  call void @__kmpc_target_deinit()
  ret void
done:
  ret void
}
!llvm.module.flags = !{!0, !1}
!0 = !{i32 7, !"openmp-device", i32 51}
!1 = !{i32 7, !"openmp", i32 51}
"""


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HARNESS_CACHE_DIR", str(tmp_path))


def make_build(source=KERNEL, **options):
    return Build(source.encode() if isinstance(source, str) else source, CompileOptions(**options))


def get_compile_fault(build):
    with pytest.raises(FaultError) as raised:
        _ = build.code
    return raised.value.fault


def test_ir_without_a_triple_is_parsed_with_the_amdgpu_triple_and_layout():
    ir = make_build().lowered.ir
    assert 'target triple = "amdgcn-amd-amdhsa"' in ir
    assert "store i64 %z, ptr addrspace(1) %out, align 8" in ir


def test_bitcode_and_text_compile_to_the_same_code():
    assert make_build(llvm.parse_assembly(make_build().lowered.ir).as_bitcode()).code == make_build().code


def test_optimization_levels_control_the_middle_end_and_backend():
    assert make_build().input_functions == ("twice", "k")
    assert "@twice" in make_build(opt=3, middle_end=False).optimized_ir
    assert "@twice" not in make_build().optimized_ir
    assert "alloca" in make_build().optimized_ir
    assert "alloca" not in make_build(opt=1).optimized_ir
    assert "buffer_store" in make_build().assembly
    assert "buffer_store" not in make_build(codegen_opt=2).assembly


def test_optnone_function_is_not_optimized():
    assert "alloca" in make_build(KERNEL.replace("i64 %x) {", "i64 %x) noinline optnone {"), opt=3).optimized_ir


@needs_llvm22
@pytest.mark.parametrize("opt", [0, 3])
def test_code_equals_the_output_of_opt_and_llc(opt):
    build = make_build(opt=opt)
    optimized = run_tool("opt", f"-O{opt}", "-mcpu=gfx90a", input=build.lowered.ir)
    expected_code = run_tool("llc", f"-O{opt}", "-mcpu=gfx90a", "-filetype=obj", input=optimized)
    assert CodeObject(build.code).build_image(0) == CodeObject(expected_code).build_image(0)


def test_target_option_overrides_function_attributes():
    attributes = '"target-cpu"="gfx1100" "target-features"="+gfx11-insts,+wavefrontsize32"'
    retargeted = make_build(KERNEL.replace("i64 %x) {", f"i64 %x) {attributes} {{"))
    assert CodeObject(retargeted.code).build_image(0) == CodeObject(make_build().code).build_image(0)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("\ndefine void @f() {\n  retx\n}", "line 3, column 3"),
        ("define i32 @f() {\n  %x = add i32 %x, 1\n  ret i32 %x\n}", "Only PHI nodes may reference their own value"),
        (
            "define i32 @f() {\n  %x = add i32 %x, 1\n  ret i32 %x\n}\n!llvm.module.flags = !{!0}\n"
            '!0 = !{i32 2, !"Debug Info Version", i32 3}',
            "Only PHI nodes may reference their own value",
        ),
        (b"BC\xc0\xde truncated", "bitcode"),
        (b"\xff\xfe", "decode"),
        (KERNEL + "\0 more", "NUL"),
    ],
)
def test_invalid_ir_is_reported_with_a_cold_and_a_warm_cache(source, message):
    for _ in ("compiled", "cached"):
        fault = get_compile_fault(make_build(source))
        assert fault.outcome is Outcome.INVALID_IR
        assert message in fault.message


def test_a_crash_is_an_outcome_and_the_next_build_runs():
    fault = get_compile_fault(make_build("define i64 @f() {\n  %x = call i64 @llvm.x86.rdtsc()\n  ret i64 %x\n}"))
    assert fault.outcome is Outcome.COMPILER_CRASH
    assert "Cannot select" in fault.message
    assert list(CodeObject(make_build().code).kernels) == ["k"]


def test_a_timeout_is_not_cached():
    slow = "".join(
        f"define i64 @f{index}(i64 %x, i64 %y) {{ %z = sdiv i64 %x, %y ret i64 %z }}\n" for index in range(30)
    )
    assert make_build(slow).optimized_ir
    assert get_compile_fault(make_build(slow, compile_timeout=0.001)).outcome is Outcome.COMPILER_TIMEOUT
    assert len(CodeObject(make_build(slow).code).functions) == 30


def test_ir_for_another_architecture_is_rejected():
    with pytest.raises(InputError, match="x86_64"):
        _ = make_build('target triple = "x86_64-linux-gnu"').code


def test_llvm_args_do_not_affect_later_builds():
    selected = make_build(llvm_args=("-global-isel", "-print-after=irtranslator"))
    assert selected.code != make_build().code
    assert "G_STORE" in selected.messages["codegen"]
    after = make_build(opt=1)
    assert after.code
    assert after.messages == {}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"llvm_args": ("-global-isle",)}, "no option '-global-isle'; did you mean -global-isel"),
        ({"llvm_args": ("-global-isel=maybe",)}, "'maybe' is invalid"),
        ({"llvm_args": ("global-isel",)}, "is not an option"),
        ({"target": "gfx9000"}, "unknown target"),
        ({"passes": ("nothing",)}, "unknown pass"),
        ({"opt": 4}, "opt must be 0, 1, 2 or 3, not 4"),
    ],
)
def test_invalid_option_raises_input_error(options, message):
    with pytest.raises(InputError, match=message):
        make_build(**options)


@pytest.mark.parametrize("options", [{}, {"opt": 2}, {"opt": 2, "middle_end": False}])
def test_only_the_used_part_of_the_runtime_is_linked_and_it_is_internal(options):
    linked = make_build(OPENMP, **options)
    assert CodeObject(linked.code).undefined_symbols == []
    module = Module(linked.optimized_ir)
    groups = module.attribute_groups()
    for function in module.definitions:
        assert "alwaysinline" not in groups.get(function.attribute_group, ())
        if function.name not in linked.input_functions:
            assert function.linkage == "internal"
            assert linked.optimized_ir.count(f"{function.reference}(") > 1
    assert ("unused" in linked.metadata) == (options != {"opt": 2})


def test_runtime_calls_that_openmp_opt_adds_are_linked():
    # OpenMPOpt turns this generic-mode kernel into an SPMD one, and guards its store with barriers.
    arguments = "ptr null, i32 0, i32 1, i32 -1, i32 -1, ptr @body, ptr null, ptr null, i64 0, i32 0"
    region = f"call void @__kmpc_parallel_60({arguments})"
    generic = OPENMP.replace("i8 0, i8 0, i8 2", "i8 1, i8 0, i8 1").replace(
        "store i32 %id, ptr %out", f"store i32 1, ptr %out\n{region}"
    )
    generic += """
    declare void @__kmpc_parallel_60(ptr, i32, i32, i32, i32, ptr, ptr, ptr, i64, i32)
    define internal void @body(ptr %thread, ptr %bound) { ret void }
    """
    linked = make_build(generic, opt=2)
    assert CodeObject(linked.code).undefined_symbols == []
    assert "region.guarded" in linked.optimized_ir


def test_a_cached_build_does_not_load_llvm():
    script = (
        "import sys; from harness.compiler.build import Build; from harness.core.options import CompileOptions;"
        "build = Build(sys.stdin.buffer.read(), CompileOptions(passes=('hoist-allocas',)));"
        "build.metadata, build.assembly, build.input_functions, build.toolchain.version;"
        "print([name for name in ('llvmlite', 'jinja2') if name in sys.modules])"
    )
    runs = [subprocess.check_output([sys.executable, "-c", script], input=OPENMP, text=True) for _ in range(2)]
    assert runs == ["['llvmlite', 'jinja2']\n", "[]\n"]
