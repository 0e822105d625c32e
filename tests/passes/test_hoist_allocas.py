import ctypes
from pathlib import Path

import llvmlite.binding as llvm
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.compiler.build import Build
from harness.core.options import CompileOptions
from harness.errors import InputError
from harness.ir import Module
from harness.passes import parse_pass

HELPERS = """
declare void @unknown(ptr)
declare void @borrows(ptr captures(none))
define void @spills(ptr %p) {
  %p.addr = alloca ptr, addrspace(5)
  store ptr %p, ptr addrspace(5) %p.addr
  %q = load ptr, ptr addrspace(5) %p.addr
  store i32 1, ptr %q
  ret void
}
define void @copies(ptr %from, ptr %to) {
  %q = load ptr, ptr %from
  store ptr %q, ptr %to
  ret void
}
define ptr @returns(ptr %p) {
  ret ptr %p
}
define weak void @replaceable(ptr %p) {
  ret void
}
"""
SLOT = "%slot = alloca i32, addrspace(5)\n%p = addrspacecast ptr addrspace(5) %slot to ptr"
START = "call void @llvm.lifetime.start.p5(ptr addrspace(5) %slot)"
END = "call void @llvm.lifetime.end.p5(ptr addrspace(5) %slot)"
SAVE = "%sp = call ptr addrspace(5) @llvm.stacksave.p5()"
RESTORE = "call void @llvm.stackrestore.p5(ptr addrspace(5) %sp)"
HOLDER = """%holder.slot = alloca ptr, addrspace(5)
%holder = addrspacecast ptr addrspace(5) %holder.slot to ptr
store ptr %p, ptr %holder"""


def hoist_allocas(source, spec="hoist-allocas"):
    return Build(source.encode(), CompileOptions(passes=(spec,))).lowered


def wrap_in_function(body):
    return f"""{HELPERS}
define void @f(i1 %c, i32 %n, ptr %out) {{
entry:
  %outer = alloca ptr, addrspace(5)
  br label %body
body:
  {body}
  ret void
}}"""


def wrap_in_loop(body):
    return wrap_in_function(f"{body}\nbr i1 %c, label %body, label %done\ndone:")


def list_entry_values(lowered):
    return [instruction.result for instruction in Module(lowered.ir).definitions[-1].blocks[0].instructions]


HOISTED = {
    "no loop": wrap_in_function(f"{SLOT}\nstore ptr %p, ptr %out"),
    "cast in a later block": wrap_in_function(SLOT.replace("\n", "\nbr label %next\nnext:\n")),
    "constant count": wrap_in_function(SLOT.replace("i32,", "i32, i64 4,")),
    "after a restore": wrap_in_function(f"{SAVE}\n{RESTORE}\n{SLOT}"),
    "before a save": wrap_in_function(f"{SLOT}\n{SAVE}\n{RESTORE}"),
    "after a restore through memory": wrap_in_function(
        f"{SAVE.replace('%sp', '%saved')}\nstore ptr addrspace(5) %saved, ptr addrspace(5) %outer\n"
        f"%sp = load ptr addrspace(5), ptr addrspace(5) %outer\n{RESTORE}\n{SLOT}"
    ),
    "unreachable": wrap_in_function(f"ret void\ndead:\n{SLOT}\nbr label %dead\nother:"),
    "loop, read and written": wrap_in_loop(
        f"{SLOT}\nstore i32 %n, ptr %p\n%v = load i32, ptr %p\nstore i32 %v, ptr %out"
    ),
    "loop, not captured": wrap_in_loop(f"{SLOT}\ncall void @borrows(ptr %p)"),
    "loop, callee spills it to its frame": wrap_in_loop(f"{SLOT}\ncall void @spills(ptr %p)"),
    "loop, copied": wrap_in_loop(f"{SLOT}\ncall void @llvm.memcpy.p0.p0.i32(ptr %out, ptr %p, i32 4, i1 false)"),
    "loop, held by a slot of the same iteration": wrap_in_loop(f"{SLOT}\n{HOLDER}"),
    "loop, lifetime ends": wrap_in_loop(f"{SLOT}\n{START}\ncall void @unknown(ptr %p)\n{END}"),
    "loop, phi within an iteration": wrap_in_loop(
        f"{SLOT}\nbr i1 %c, label %a, label %b\na:\nbr label %b\nb:\n%q = phi ptr [%p, %a], [%out, %body]"
    ),
}
NOT_HOISTED = {
    "variable size": (wrap_in_function(SLOT.replace("i32,", "i32, i32 %n,")), "variable size, %n"),
    "inalloca": (wrap_in_function(SLOT.replace("alloca", "alloca inalloca")), "inalloca"),
    "stacksave": (wrap_in_function(f"{SAVE}\nbr label %next\nnext:\n{SLOT}\n{RESTORE}"), "stacksave"),
    "outer stacksave": (
        wrap_in_function(
            f"{SAVE}\n{SAVE.replace('%sp', '%inner')}\n{RESTORE.replace('%sp', '%inner')}\n{SLOT}\n{RESTORE}"
        ),
        "stacksave",
    ),
    "phi": (wrap_in_loop(f"%last = phi ptr [null, %entry], [%p, %body]\n{SLOT}"), "the phi %last"),
    "stored": (wrap_in_loop(f"{SLOT}\nstore ptr %p, ptr %out"), "stored to %out"),
    "stored to an outer slot": (wrap_in_loop(f"{SLOT}\nstore ptr %p, ptr addrspace(5) %outer"), "stored to %outer"),
    "stored as an integer": (
        wrap_in_loop(f"{SLOT}\n%i = ptrtoint ptr %p to i64\nstore i64 %i, ptr %out"),
        "stored to %out",
    ),
    "exchanged": (wrap_in_loop(f"{SLOT}\n%old = atomicrmw xchg ptr %out, ptr %p monotonic"), "stored to %out"),
    "captured": (wrap_in_loop(f"{SLOT}\ncall void @unknown(ptr %p)"), "@unknown may capture it"),
    "in a bundle": (wrap_in_loop(f'{SLOT}\ncall void @borrows(ptr null) ["keep"(ptr %p)]'), "@borrows may capture it"),
    "indirect call": (wrap_in_loop(f"{SLOT}\ncall void %out(ptr %p)"), "%out may capture it"),
    "returned": (wrap_in_loop(f"{SLOT}\n%q = call ptr @returns(ptr %p)\nstore ptr %q, ptr %out"), "@returns"),
    "replaceable callee": (wrap_in_loop(f"{SLOT}\ncall void @replaceable(ptr %p)"), "@replaceable"),
    "read out of its holder": (wrap_in_loop(f"{SLOT}\n{HOLDER}\ncall void @copies(ptr %holder, ptr %out)"), "@copies"),
    "holder is passed to a nocapture parameter": (
        wrap_in_loop(f"{SLOT}\n{HOLDER}\ncall void @borrows(ptr %holder)"),
        "@borrows",
    ),
    "holder is copied": (
        wrap_in_loop(f"{SLOT}\n{HOLDER}\ncall void @llvm.memcpy.p0.p0.i32(ptr %out, ptr %holder, i32 8, i1 false)"),
        "stored to %out",
    ),
    "lifetime ends on one path": (
        wrap_in_loop(f"{SLOT}\n{START}\ncall void @unknown(ptr %p)\nbr i1 %c, label %body, label %a\na:\n{END}"),
        "@unknown",
    ),
    "lifetime never starts": (wrap_in_loop(f"{SLOT}\nstore i32 1, ptr %p\n{END}"), "never starts"),
    "irreducible cycle": (
        wrap_in_function(
            f"br i1 %c, label %a, label %b\na:\n{SLOT}\nstore ptr %p, ptr %out\nbr label %b\nb:\nbr label %a\nz:"
        ),
        "stored to %out",
    ),
}


@pytest.mark.parametrize("name", HOISTED)
def test_safe_alloca_is_hoisted_to_entry_block(name):
    lowered = hoist_allocas(HOISTED[name])
    assert {"%slot", "%p"} <= set(list_entry_values(lowered))
    assert lowered.remarks == ()
    assert hoist_allocas(lowered.ir).ir == lowered.ir


@pytest.mark.parametrize("name", NOT_HOISTED)
def test_unsafe_alloca_is_not_hoisted_and_gets_remark(name):
    source, reason = NOT_HOISTED[name]
    lowered = hoist_allocas(source)
    assert not {"%slot", "%p"} & set(list_entry_values(lowered))
    (remark,) = lowered.remarks
    assert remark.function == "f"
    assert remark.message.startswith("%slot stays in block ")
    assert reason in remark.message


def test_hoisting_handles_unusual_syntax():
    lowered = hoist_allocas((Path(__file__).parents[1] / "ir" / "unusual_syntax.ll").read_text())
    assert list_entry_values(lowered) == ["%_.3", None]
    assert [str(remark) for remark in lowered.remarks] == [
        "hoist-allocas: clashes: %4 stays in block %2: it has a variable size, %0"
    ]


def test_function_option_selects_functions_by_glob():
    assert "%slot" in list_entry_values(hoist_allocas(HOISTED["no loop"], "hoist-allocas<function=f>"))
    assert "%slot" not in list_entry_values(hoist_allocas(HOISTED["no loop"], "hoist-allocas<function=sp*>"))
    with pytest.raises(InputError, match="no function matches the option function='g'"):
        hoist_allocas(HOISTED["no loop"], "hoist-allocas<function=g>")


@st.composite
def generate_pointer_loops(draw):
    """Host IR for a loop that copies pointers to its slots, and hashes what it reads through them."""
    pointers, lines = ["%first", "%carried"], []
    holders = ["%saved.pointer"]
    for index in range(draw(st.integers(2, 9))):
        one, other = draw(st.sampled_from(pointers)), draw(st.sampled_from(pointers))
        holder, new = draw(st.sampled_from(holders)), f"%v{index}"
        operation = draw(st.sampled_from(["slot", "slot", "holder", "select", "store", "load", "call", "block"]))
        lines += {
            "slot": [
                f"{new} = alloca i32",
                f"{new}.n = add i32 %iteration, {index * 10}",
                f"store i32 {new}.n, ptr {new}",
            ],
            "holder": [f"{new} = alloca ptr", f"store ptr {one}, ptr {new}"],
            "select": [f"{new} = select i1 %odd, ptr {one}, ptr {other}"],
            "store": [f"store ptr {one}, ptr {holder}"],
            "load": [f"{new} = load ptr, ptr {holder}"],
            "call": [f"call void @move(ptr {holder}, ptr {draw(st.sampled_from(holders))})"],
            "block": [f"br label {new}", f"{new[1:]}:"],
        }[operation]
        {"slot": pointers, "select": pointers, "load": pointers, "holder": holders}.get(operation, []).append(new)
    reads = "\n".join(f"call void @mix(ptr %hash, ptr {pointer})" for pointer in ["%old", *pointers])
    body = "\n".join(lines)
    return f"""
define void @move(ptr %from, ptr %to) {{
  %p = load ptr, ptr %from
  store ptr %p, ptr %to
  ret void
}}
define void @mix(ptr %hash, ptr %p) {{
  %h = load i32, ptr %hash
  %v = load i32, ptr %p
  %m = mul i32 %h, 31
  %s = add i32 %m, %v
  store i32 %s, ptr %hash
  ret void
}}
define i32 @f() {{
entry:
  %first = alloca i32
  %hash = alloca i32
  %saved.pointer = alloca ptr
  store i32 7, ptr %first
  store i32 0, ptr %hash
  store ptr %first, ptr %saved.pointer
  br label %loop
loop:
  %iteration = phi i32 [0, %entry], [%next, %latch]
  %carried = phi ptr [%first, %entry], [{draw(st.sampled_from(pointers))}, %latch]
  %odd = trunc i32 %iteration to i1
  %old = load ptr, ptr %saved.pointer
  {body}
  br label %latch
latch:
  {reads}
  %next = add i32 %iteration, 1
  %more = icmp ult i32 %next, 5
  br i1 %more, label %loop, label %done
done:
  %result = load i32, ptr %hash
  ret i32 %result
}}"""


def run_on_host(ir):
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    module = llvm.parse_assembly(ir)
    module.verify()
    with llvm.create_mcjit_compiler(module, llvm.Target.from_default_triple().create_target_machine(opt=0)) as engine:
        engine.finalize_object()
        return ctypes.CFUNCTYPE(ctypes.c_int32)(engine.get_function_address("f"))()


@settings(max_examples=120, derandomize=True, deadline=None, database=None)
@given(generate_pointer_loops())
def test_hoisting_preserves_loop_result(source):
    module = Module(str(llvm.parse_assembly(source)))
    parse_pass("hoist-allocas").run(module)
    assert run_on_host(str(module)) == run_on_host(source)
