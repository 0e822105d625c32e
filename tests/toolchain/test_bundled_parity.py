"""The bundled LLVM gives the same output as `opt` and `llc`."""

from pathlib import Path

import pytest

from harness.compiler.build import Build
from harness.core.options import CompileOptions
from harness.core.results import FaultError, Outcome
from tests.support.llvm import LLVM22, needs_llvm22

CLOBBER_IR = (Path(__file__).parents[1] / "inputs/verdicts/inline_asm_clobber.ll").read_text()
SELECT_FUNCTION = """
define i32 @NAME(i1 %condition, ptr addrspace(5) %pointer) {
entry:
  %slot = alloca i32, addrspace(5)
  store i32 1, ptr addrspace(5) %slot
  %address = select i1 %condition, ptr addrspace(5) %slot, ptr addrspace(5) %pointer
  %value = load i32, ptr addrspace(5) %address
  br i1 %condition, label %loop, label %exit
loop:
  %sum = add i32 %value, 0
  br i1 %condition, label %loop, label %exit
exit:
  %result = phi i32 [ %sum, %loop ], [ 0, %entry ]
  ret i32 %result
}
"""


def make_build(ir, **options):
    return Build(ir.encode(), CompileOptions(**options))


def extract_bodies(ir):
    return [line for line in ir.splitlines() if line.startswith(" ") or line.partition(" ")[0].endswith(":")]


@needs_llvm22
def test_sroa_equals_opt_in_every_function():
    optnone = SELECT_FUNCTION.replace("NAME", "skipped").replace(") {", ") noinline optnone {")
    ir = SELECT_FUNCTION.replace("NAME", "first") + "declare void @external()\n" + optnone
    ir += SELECT_FUNCTION.replace("NAME", "last")
    bundled = make_build(ir, passes=("sroa",))
    expected = make_build(ir, passes=("sroa",), toolchain=LLVM22)
    assert extract_bodies(bundled.lowered.ir) == extract_bodies(expected.lowered.ir)
    assert bundled.lowered.ir.count("alloca") == 1
    assert not bundled.messages


@needs_llvm22
@pytest.mark.parametrize("template", ["", "; clobber", r"\09// a\0A # b\0A/* c\0Ad */ ; e"])
def test_comment_only_asm_preserves_its_clobbers(template):
    ir = CLOBBER_IR.replace("; clobber", template).replace("v1", "v40")
    bundled, expected = make_build(ir), make_build(ir, toolchain=LLVM22)
    assert bundled.metadata == expected.metadata
    assert "; NumVgprs: 41" in bundled.assembly


def test_module_asm_comments_and_strings_that_resemble_asm_compile():
    ir = 'module asm "; comment"\n@text = addrspace(4) constant [6 x i8] c"a asm ", section "s_nop"\n'
    assert '.ascii\t"a asm "' in make_build(ir + CLOBBER_IR).assembly


@pytest.mark.parametrize(
    "ir", [CLOBBER_IR.replace("; clobber", r"; comment\0As_nop 0"), f'module asm "s_nop 0"\n{CLOBBER_IR}']
)
def test_asm_with_an_instruction_is_unsupported(ir):
    with pytest.raises(FaultError, match=r"'s_nop 0'.*--toolchain") as failure:
        _ = make_build(ir).code
    assert failure.value.fault.outcome is Outcome.UNSUPPORTED
