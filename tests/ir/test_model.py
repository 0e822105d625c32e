import re
from pathlib import Path

import llvmlite.binding as llvm
import pytest

from harness.ir import Instruction, Module, Operand, restore_name
from harness.ir.module import list_declared_functions, list_defined_functions
from tests.support.llvm import needs_llvm22, run_tool

CPP = """
struct Guard { ~Guard(); int v[3]; };
void may_throw(Guard &, double);
template <class T> T pick(T a, T b) { return a < b ? a : b; }
int f(int n, float *out) {
  int vla[n];
  for (int i = 0; i < n; i++) {
    Guard g;
    try { may_throw(g, pick(1.0, double(out[i]))); } catch (int e) { vla[i] = e; }
    switch (i) { case 1: continue; case 7: return vla[0]; default: __atomic_fetch_add(vla, i, __ATOMIC_SEQ_CST); }
  }
  for (int i = 0; i < n; i++) out[i] *= vla[i];
  return 0;
}
"""


def parse_with_llvm(text):
    module = llvm.parse_assembly(text, llvm.create_context())
    module.verify()
    return module


@pytest.fixture(scope="module")
def unusual_ir():
    return str(parse_with_llvm(Path(__file__).with_name("unusual_syntax.ll").read_text()))


def normalize_type(ir_type):
    """Outside its module LLVM prints a numbered type as an address, and a named one with its body."""
    return re.sub(r'%(?:\d+|"type 0x\w+")', "%N", str(ir_type).partition(" = type")[0])


def assert_agrees_with_llvm(text):
    module = Module(text)
    actual = [
        [instruction for instruction in function.iter_instructions() if not instruction.is_debug_record]
        for function in module.definitions
    ]
    reparsed_module = parse_with_llvm(str(module))
    functions = [function for function in reparsed_module.functions if not function.is_declaration]
    assert [function.name for function in module.definitions] == [function.name for function in functions]
    local_kinds = (llvm.ValueKind.argument, llvm.ValueKind.instruction, llvm.ValueKind.basic_block)
    for instructions, function in zip(actual, functions, strict=True):
        expected = [instruction for block in function.blocks for instruction in block.instructions]
        for instruction, reference in zip(instructions, expected, strict=True):
            assert instruction.opcode == reference.opcode
            assert (instruction.result or "%")[1:].strip('"') == reference.name
            used_values = [*reference.operands, *(reference.incoming_blocks if reference.opcode == "phi" else ())]
            assert {name[1:].strip('"') for name in instruction.uses} == {
                value.name for value in used_values if value.value_kind in local_kinds
            }
            if reference.opcode not in ("call", "invoke", "switch", "landingpad", "alloca"):
                values = [
                    operand for operand in reference.operands if operand.value_kind is not llvm.ValueKind.basic_block
                ]
                assert [normalize_type(operand.type) for operand in instruction.operands] == [
                    normalize_type(operand.type) for operand in values
                ]


def test_unusual_syntax_parses_as_in_llvm(unusual_ir):
    assert_agrees_with_llvm(unusual_ir)


@needs_llvm22
@pytest.mark.parametrize("level", ["-O0", "-O3"])
def test_clang_output_parses_as_in_llvm(level):
    arguments = ["-xc++", "-", "-w", "-g", "-S", "-emit-llvm", "-o-", level]
    assert_agrees_with_llvm(str(parse_with_llvm(run_tool("clang", *arguments, input=CPP).decode())))


def test_parse_print_round_trip_changes_only_names(unusual_ir):
    module = Module(unusual_ir)
    assert all(function.blocks for function in module.definitions)

    def strip_names(text):
        stripped_module = parse_with_llvm(text)
        for function in stripped_module.functions:
            instructions = [instruction for block in function.blocks for instruction in block.instructions]
            for value in (*function.arguments, *function.blocks, *instructions):
                value.name = ""
        return str(stripped_module)

    assert strip_names(str(module)) == strip_names(unusual_ir)
    assert str(Module(str(module))) == str(module)


def test_function_and_global_names_are_unescaped(unusual_ir):
    assert list_defined_functions(unusual_ir) == ["clashes", 'quoted @name$"', "indirect", "described"]
    assert list_declared_functions(unusual_ir) == ["personality", "takes", "variadic"]
    assert [variable.name for variable in Module(unusual_ir).globals] == ["text", "targets", "0"]


def test_assigned_name_maps_back_to_source_number(unusual_ir):
    debug_function = Module(unusual_ir).definitions[-1]
    assert [restore_name(block.name) for block in debug_function.blocks] == ["%1", "%2"]
    assert restore_name("%n.0") == "%n.0"


def test_debug_records_are_not_users(unusual_ir):
    debug_function = Module(unusual_ir).definitions[-1]
    assert [instruction.opcode for instruction in debug_function.blocks[1].instructions] == [
        "alloca",
        "#dbg_declare",
        "#dbg_value",
        "ret",
    ]
    assert [restore_name(name) for name in debug_function.users()] == ["%2"]


@pytest.mark.parametrize(
    ("text", "callee", "arguments"),
    [
        ("%r = tail call fastcc noundef i32 (i32, ...) @f(i32 1, ptr %p) #0, !dbg !1", "@f", ["1", "%p"]),
        ("%r = call range(i32 0, 4) i32 %pointer()", "%pointer", []),
        ('call void asm sideeffect "a(b)", "v"(i32 %x)', "asm", ["%x"]),
        ("call void inttoptr (i64 8 to ptr)(<2 x i8> <i8 1, i8 2>)", "inttoptr (i64 8 to ptr)", ["<i8 1, i8 2>"]),
        (
            "call void @f(ptr nonnull getelementptr inbounds (i8, ptr @g, i64 4))",
            "@f",
            ["getelementptr inbounds (i8, ptr @g, i64 4)"],
        ),
    ],
)
def test_call_parses_callee_and_arguments(text, callee, arguments):
    call = Instruction(text)
    assert (call.callee, [argument.value for argument in call.operands]) == (callee, arguments)


def test_an_argument_has_a_type_attributes_and_a_value():
    (argument,) = Instruction("call void @f(ptr addrspace(5) align 4 captures(address, read_provenance) %p)").operands
    assert argument == Operand("ptr addrspace(5)", "%p", ("align", "4", "captures(address, read_provenance)"))


def test_replacing_preserves_result_and_string_literals():
    call = Instruction('%a = call i32 asm "%a", "=v,v"(i32 %a, i32 %ab)')
    assert call.replacing({"%a": "7"}).text == '%a = call i32 asm "%a", "=v,v"(i32 7, i32 %ab)'
