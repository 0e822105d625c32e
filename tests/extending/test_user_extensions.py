import re
import subprocess
from pathlib import Path

import pytest

from harness.compiler.build import Build
from harness.compiler.toolchain.llvmlite_passes import PASS_METHODS
from harness.core.options import CompileOptions
from harness.errors import InputError
from harness.execution.run_variant import run_variant
from harness.spec.case import Case
from tests.support.commands import ADD_CASE, ADD_IR, run_harness, write_file
from tests.support.llvm import LLVM22

TEMPLATE_CASE = ADD_CASE.replace("source: add.ll", "template: user.ll.j2")
PASS = """\
from harness.passes import Pass
class Mine(Pass):
    name = "mine"
    def run(self, module):
        {}
"""


@pytest.fixture(autouse=True)
def case_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_file("add.ll", ADD_IR)


def run_case(text, prefix=ADD_CASE):
    (variant,) = Case(write_file("case.yaml", prefix, text)).list_variants()
    return run_variant(variant)


def list_failed_checks(text):
    return [(check.line, check.subject, check.expected, check.actual) for check in run_case(text).failed_checks]


def test_axis_values_are_passed_to_a_template_and_its_includes():
    write_file("user.ll.j2", '{{ opt }} {{ threads }} {{ target.wave_size }} {% include part ~ ".j2" %}')
    write_file("a.j2", "{{ token }}")
    case = write_file("case.yaml", TEMPLATE_CASE, "params: {part: a}\nmatrix: {opt: [2], token: [x, z]}")
    assert [variant.workload.data for variant in Case(case).list_variants()] == [b"2 4 64 x", b"2 4 64 z"]


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("\n{{ missing }}", "user.ll.j2:2: 'missing' is undefined"),
        ("\n\n{% if %}", "user.ll.j2:3: Expected an expression"),
        ("\n{{ 1 // (opt * 0) }}", "user.ll.j2:2: division by zero"),
        ("\n{{ target.__class__.__name__ }}", "user.ll.j2:2: access to attribute '__class__'"),
        ('\n{% include "../add.ll" %}', "user.ll.j2:2: there is no template '../add.ll'"),
        ('\n{% include "link.ll" %}', "user.ll.j2:2: there is no template 'link.ll'"),
        ('{% include "part.j2" %}', "part.j2:3: 'inner' is undefined"),
    ],
)
def test_template_error_reports_its_line(template, message):
    write_file("sub/user.ll.j2", template)
    write_file("sub/part.j2", "\n\n{{ inner }}")
    Path("sub/link.ll").symlink_to("../add.ll")
    with pytest.raises(InputError, match=re.escape(f"case.yaml:1: {message}")):
        Case(write_file("sub/case.yaml", TEMPLATE_CASE)).list_variants()


def test_unreferenced_parameter_is_rejected():
    write_file("user.ll.j2", "{{ factor }}")
    with pytest.raises(InputError, match="3: unknown axis 'factr'; did you mean 'factor'"):
        run_case("matrix: {factr: [1]}", TEMPLATE_CASE)


def test_editing_a_pass_invalidates_cached_output():
    edit = "b = module.definitions[1].blocks[0].instructions; b[0] = type(b[0])('%s = {} i32 %a, %b', module.types)"
    for opcode, outcome in [("add", "ok"), ("sub", "wrong-result"), ("add", "ok")]:
        write_file("mine.py", PASS.format(edit.format(opcode)))
        assert run_case("passes: [mine.py]\nresult: {0: [10, 11, 12, 13]}").outcome == outcome


@pytest.mark.parametrize(
    ("body", "raised"), [("return {}['key']", "KeyError: 'key'"), ("raise SystemExit(0)", "SystemExit")]
)
def test_exception_in_a_pass_is_a_compiler_crash(body, raised):
    write_file("mine.py", PASS.format(body))
    fault = run_case("passes: [mine.py]").fault
    assert fault.outcome == "compiler-crash"
    assert fault.message.startswith(f"the pass mine raised {raised}")
    assert fault.message.endswith(f"mine.py:5: {body}")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("\ndef (", r"SyntaxError.*\n.*mine.py:2"),
        ("import missing_module", r"ModuleNotFoundError.*\n.*mine.py:1"),
        ("", "defines no subclass"),
        (PASS.format("pass") + "class Other(Mine):\n    name = 'other'", "choose one, as in mine.py:mine"),
    ],
)
def test_file_without_exactly_one_loadable_pass_is_rejected(source, message):
    write_file("mine.py", source)
    with pytest.raises(InputError, match=f"case.yaml:3: .*{message}"):
        run_case("passes: [mine.py]")


def test_llvm_and_builtin_passes_run_in_the_listed_order():
    ir = "define i32 @f(i32 %a) {\n br label %b\nb:\n %p = alloca i32, addrspace(5)\n"
    write_file(
        "late.ll", ir + " store i32 %a, ptr addrspace(5) %p\n %v = load i32, ptr addrspace(5) %p\n ret i32 %v\n}"
    )
    assert "alloca" in run_harness("lower", "late.ll", "--passes=sroa,hoist-allocas").stdout
    assert "ret i32 %a" in run_harness("lower", "late.ll", "--passes=hoist-allocas,sroa").stdout


def test_unknown_pass_error_lists_builtin_and_llvm_passes():
    with pytest.raises(InputError, match=r"case.yaml:6: unknown pass 'licm'.*hoist-allocas.*instcombine"):
        run_case("matrix:\n  passes:\n    - [sroa]\n    - [licm]")


@pytest.mark.skipif(not (LLVM22 / "opt").exists(), reason="needs LLVM 22's opt")
def test_each_llvm_pass_runs_and_has_its_name_in_opt():
    listing = subprocess.run([LLVM22 / "opt", "--print-passes"], capture_output=True, text=True, check=True).stdout
    assert PASS_METHODS.keys() <= set(re.findall(r"^  ([\w-]+)", listing, re.MULTILINE))
    for name in PASS_METHODS:
        assert "target triple" in Build(ADD_IR.encode(), CompileOptions(passes=(name,))).lowered.ir


def test_check_ir_matches_the_output_of_the_named_pass():
    text = """\
        passes: [dce, strip]
        expect:
          check_ir:
            dce: "CHECK: %s = add"
            strip: |
              CHECK: define
              COM: the names are gone

              CHECK: %s = add
    """
    ((line, subject, expected, actual),) = list_failed_checks(text)
    assert (line, subject, expected) == (11, "IR after strip", "'CHECK: %s = add'")
    assert re.match(r"no match\n  searching from: define amdgpu_kernel", actual)


def test_check_not_failure_reports_the_matched_text():
    ((line, _, _, actual),) = list_failed_checks(
        "expect:\n  check_assembly: |\n    CHECK: add:\n    CHECK-NOT: s_endpgm\n"
    )
    assert line == 6
    assert re.search(r"found at: s_endpgm", actual)


def test_filecheck_writes_nothing_to_stdout(capsys):
    directives = ["CHECK-DAG: plus:", "CHECK-DAG: .type plus", "CHECK: s_endpgm"]
    assert (
        list_failed_checks("expect:\n  check_assembly: |\n" + "".join(f"    {directive}\n" for directive in directives))
        == []
    )
    assert capsys.readouterr().out == ""


def test_failed_bounds_report_expected_and_actual_values():
    text = """\
        expect:
          - metadata: {"*": {num_vgpr: "<1", has_indirect_call: false}}
          - metadata:
              "*": {num_vgpr: ">0, <=256"}
              add: {lds_size: [4, 8], is_kernel: false}
              plus: {lds_size: ">=0"}
            peak_stack: ">100000"
    """
    *fields, stack = list_failed_checks(text)
    assert fields == [
        (7, "lds_size of add", "4 or 8", "0"),
        (7, "is_kernel of add", "false", "true"),
        (8, "lds_size of plus", ">=0", "unknown"),
    ]
    assert stack[:3] == (9, "peak_stack", ">100000")


def test_metadata_rule_checks_code_object_note_fields():
    fields = "{.vgpr_spill_count: '>999', .symbol: '*.kd', .uses_dynamic_stack: 1, .wavefront_size: 64}"
    failed_checks = list_failed_checks(f"expect: {{metadata: {{add: {fields}}}}}")
    assert [check[1] for check in failed_checks] == [".vgpr_spill_count of add", ".uses_dynamic_stack of add"]


def test_bound_on_an_inlined_function_fails_as_absent():
    assert list_failed_checks("opt: 2\nexpect: {metadata: {plus: {num_vgpr: '<99'}}}") == [
        (4, "num_vgpr of plus", "<99", "absent")
    ]


def test_checks_fail_as_not_compiled_after_an_expected_compiler_failure():
    write_file("add.ll", "not IR")
    rule = "{outcome: invalid-ir, peak_stack: 0, check_assembly: 'CHECK: x', metadata: {add: {num_agpr: 0}}}"
    assert [actual for *_, actual in list_failed_checks(f"expect: {rule}")] == ["not compiled"] * 3


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("check_assembly: ''", "4: this check has no FileCheck directive"),
        ("check_assembly: |\n    CHECK: a\n    CHECK-NXT: b", "6: 'CHECK-NXT: b' is not a FileCheck directive"),
        ("check_assembly: |\n    CHECK: v[[#N+1]]", "5: numeric expressions are not supported"),
        ("check_assembly: 'CHECK-NOT: x'", "4: CHECK-NOT alone"),
        ("check_assembly: 'CHECK-NEXT: x'", "4: CHECK-NEXT needs a CHECK before it"),
        ("check_assembly: |\n    CHECK: add\n    CHECK: {{a", "6: Invalid regex block"),
        ("check_assembly: |\n    CHECK: add\n    CHECK-NOT: [[X]]", "6: Variable X"),
        ("check_ir: {sroa: 'CHECK: x'}", "4: a variant of this rule does not run 'sroa'"),
        ("check_ir: {}", "4: 'check_ir' is empty"),
        ("metadata: {add: {}}", "4: 'add' names no field"),
        ("metadata: {add: {num_vgprs: 1}}", "4: unknown metadata field 'num_vgprs'; did you mean 'num_vgpr'?"),
        ("metadata: {add: {is_kernel: 1}}", "4: is_kernel: expected true or false"),
        ("metadata: {sub: {num_vgpr: 1}}", "4: 'sub' matches no function"),
        ("metadata: {add: {.vgpr_spills: 0}}", "4: unknown field of the note '.vgpr_spills'; did you mean"),
        ("peak_stack: small", "4: 'small' is not an integer"),
    ],
)
def test_invalid_check_is_rejected_with_its_line(rule, message):
    result = run_harness("run", write_file("case.yaml", ADD_CASE, f"expect:\n  {rule}\n"))
    assert result.exit_code == 2
    assert f"case.yaml:{message}" in result.stderr
