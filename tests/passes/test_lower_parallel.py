import numpy as np
import pytest

from harness.compiler.build import Build
from harness.core.options import CompileOptions
from harness.core.paths import CASES
from harness.core.results import Outcome
from harness.errors import InputError
from harness.ir import Module
from tests.support.kernels import make_zeros, run_ir

LOOP = (CASES / "lower-parallel/loop.ll").read_text()
NESTED = (CASES / "lower-parallel/nested.ll").read_text()
CORRECT, FAULTY = ("lower-parallel",), ("lower-parallel<faulty>",)


def format_entry(name, directive="PARALLEL", clauses=""):
    return f'%{name} = call token @llvm.directive.region.entry() [ "DIR.OMP.{directive}"(){clauses} ]\n'


def format_exit(name, bundle=""):
    return f"call void @llvm.directive.region.exit(token %{name}) {bundle}\n"


def wrap_in_kernel(body, mode=2):
    """In generic mode, which is 1, only the main thread runs the body."""
    before, _, rest = LOOP.replace("i8 0, i8 1, i8 2", f"i8 {int(mode == 1)}, i8 1, i8 {mode}").partition(
        "  br label %loop\n"
    )
    start = "%user = icmp eq i32 %role, -1\nbr i1 %user, label %body, label %worker\nworker:\nret void\nbody:\n"
    return f"{before}{start}{body}\nbr label %done\n{rest[rest.index('done:') :]}"


def lower_ir(ir, passes=CORRECT):
    return Build(ir.encode(), CompileOptions(passes=passes)).lowered.ir


def run_loop(passes, trip_count, threads=2, **options):
    return run_ir(LOOP, make_zeros(threads), make_zeros(threads), trip_count, passes=passes, threads=threads, **options)


def test_peak_stack_is_independent_of_trip_count():
    once, many = run_loop(CORRECT, 1), run_loop(CORRECT, 100_000, checks="bounds")
    assert (once.fault, many.fault, many.args[1].tolist()) == (None, None, [100_000] * 2)
    assert once.peak_stack == many.peak_stack > 0


def test_faulty_form_grows_stack_per_iteration_until_fault():
    # The backend puts a dynamic slot above the stack pointer, where the other checks stop the first iteration.
    runs = [run_loop(FAULTY, trip_count, stack=16384, checks="bounds") for trip_count in (1, 2, 3, 4, 100)]
    assert [run.outcome for run in runs] == [Outcome.OK] * 4 + [Outcome.MEMORY_FAULT]
    (step,) = set(np.diff([run.peak_stack for run in runs[:4]]))
    assert step > 0
    assert runs[-1].fault.space == "private"


def test_slots_are_in_forking_function_entry_and_master_is_not_outlined():
    def locate_allocas(passes):
        functions = [
            function for function in Module(lower_ir(NESTED, passes)).definitions if "wrapper" not in function.name
        ]
        return {
            function.name: [
                block is function.blocks[0] for i, block in function.parents().items() if i.opcode == "alloca"
            ]
            for function in functions
        }

    assert locate_allocas(CORRECT) == {"k": [True], "k.parallel": [True], "k.parallel.parallel": []}
    assert locate_allocas(FAULTY)["k.parallel"] == [False]


def test_nested_outlined_functions_inherit_denormal_mode():
    mode = '"denormal-fp-math"="preserve-sign,preserve-sign"'
    module = Module(lower_ir(NESTED.replace("i32 %fork) {", f"i32 %fork) {mode} {{")))
    assert [mode in module.attribute_groups()[function.attribute_group] for function in module.definitions] == [
        True
    ] * 4


def test_captures_of_every_type_and_beyond_argument_limit_are_passed():
    types = ["i8", "half", "float", "double", "i128", *["i64"] * 34]
    casts = {"i8": ("trunc", "sext"), "i64": ("sext", "trunc"), "i128": ("sext", "trunc")}
    before = ["%far = addrspacecast ptr %out to ptr addrspace(1)"]
    before.append("%pair = insertelement <2 x i32> poison, i32 %trips, i32 1")
    inside = ["%sum0 = extractelement <2 x i32> %pair, i32 1"]
    for n, value_type in enumerate(types):
        to, back = casts.get(value_type, ("sitofp", "fptosi"))
        before.append(f"%x{n} = sub i32 %trips, {n}\n%v{n} = {to} i32 %x{n} to {value_type}")
        inside.append(f"%t{n} = {back} {value_type} %v{n} to i32\n%sum{n + 1} = add i32 %sum{n}, %t{n}")
    inside.append(f"%old = atomicrmw add ptr addrspace(1) %far, i32 %sum{len(types)} monotonic")
    ir = wrap_in_kernel("\n".join([*before, format_entry("r"), *inside, format_exit("r")]))
    execution = run_ir(ir, make_zeros(1, np.int32), make_zeros(1), -7, passes=CORRECT, threads=3)
    assert (execution.fault, execution.args[0][0]) == (None, 3 * (-7 + sum(-7 - n for n in range(len(types)))))


@pytest.mark.parametrize(("mode", "opt"), [(2, 0), (1, 0), (1, 2)])
def test_num_threads_sets_team_size_in_spmd_and_generic_mode(mode, opt):
    region = format_entry("r", clauses=', "QUAL.OMP.NUM_THREADS"(i32 64)')
    ir = wrap_in_kernel(f"{region}%old = atomicrmw add ptr %out, i32 %trips monotonic\n{format_exit('r')}", mode)
    execution = run_ir(ir, make_zeros(1), make_zeros(1), 5, passes=CORRECT, threads=192, opt=opt)
    assert (execution.fault, execution.args[0][0]) == (None, 5 * 64)


def test_outlining_handles_debug_info_dead_blocks_and_phis():
    ir = f"""
    declare token @llvm.directive.region.entry()
    declare void @llvm.directive.region.exit(token)
    define i32 @"a b"(i32 %0, ptr %call) !dbg !3 {{
    start:
      {format_entry("r").strip()}, !dbg !6
      %x = add i32 %0, 1, !dbg !6
        #dbg_value(i32 %x, !5, !DIExpression(), !6)
      br label %last
    dead:
      br label %last
    last:
      %y = phi i32 [ %x, %start ], [ 0, %dead ]
      call void %call(i32 %y), !dbg !6
      {format_exit("r")}
        #dbg_value(i32 %x, !5, !DIExpression(), !6)
      br label %end
    end:
      %z = phi i32 [ %0, %last ]
      ret i32 %z, !dbg !6
    }}
    !llvm.dbg.cu = !{{!0}}
    !llvm.module.flags = !{{!2}}
    !0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: FullDebug)
    !1 = !DIFile(filename: "a.c", directory: "/")
    !2 = !{{i32 2, !"Debug Info Version", i32 3}}
    !3 = distinct !DISubprogram(name: "f", file: !1, type: !4, spFlags: DISPFlagDefinition, unit: !0)
    !4 = !DISubroutineType(types: !{{null}})
    !5 = !DILocalVariable(name: "x", scope: !3)
    !6 = !DILocation(line: 1, scope: !3)
    """
    functions = {function.name: str(function) for function in Module(lower_ir(ir)).definitions}
    assert "!dbg" in functions["a b"]
    assert "call void %call(i32 %y)\n" in functions["a b.parallel"]


BRANCH = "%c = icmp eq i32 %trips, 0\nbr i1 %c, label %one, label %two\n"


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (format_entry("a"), "the region %a is still open where the function returns"),
        (
            format_entry("a") + format_entry("b") + format_exit("a") + format_exit("b"),
            "exit marker of %a precedes the exit of the region %b",
        ),
        (format_entry("a") + format_exit("a") + format_exit("a"), "exit marker of %a is outside any open region"),
        (
            f"{format_entry('a')}{BRANCH}one:\n{format_exit('a')}br label %two\ntwo:",
            "block %two is reached from within the region %a",
        ),
        (
            f"{format_entry('a')}{BRANCH}one:\n{format_exit('a')}br label %done\ntwo:\n{format_exit('a')}",
            "%a has 2 reachable exit markers",
        ),
        (f"{format_entry('a')}unreachable\nlater:", "%a has 0 reachable exit markers"),
        (
            f"{format_entry('a')}%v = load i32, ptr %out\n{format_exit('a')}store i32 %v, ptr %out",
            "%v is defined in the region %a",
        ),
        (format_entry("a", "TASK") + format_exit("a"), "the first bundle of the region %a must be"),
        (
            format_entry("a") + format_exit("a", '[ "DIR.OMP.END.MASTER"() ]'),
            'may only have the bundle "DIR.OMP.END.PARALLEL"',
        ),
        (format_entry("a", "MASTER", ', "QUAL.OMP.IF"(i1 true)') + format_exit("a"), "unknown clause QUAL.OMP.IF"),
        (format_entry("a", clauses=', "QUAL.OMP.IF"(i32 1)') + format_exit("a"), "must occur once, with one i1"),
    ],
)
def test_invalid_markers_raise_error_naming_function_and_region(body, message):
    with pytest.raises(InputError, match=f"^lower-parallel: in k, .*{message}"):
        lower_ir(wrap_in_kernel(body))
