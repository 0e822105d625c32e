"""The printed text of compiled code, compared with llvm-objdump."""

import llvmlite.binding as llvm
import pytest

from harness.amdgcn.target import TRIPLE, find_target
from tests.amdgcn.programs import MIXED, compile_benchmark, compile_ir, link_objects
from tests.support import objdump
from tests.support.llvm import assemble_object, needs_llvm22
from tests.support.objdump import assert_agrees_with_objdump

pytestmark = needs_llvm22


@pytest.mark.parametrize("opt", ["-O0", "-O2"])
def test_benchmark_kernels_agree_with_objdump(opt):
    assert assert_agrees_with_objdump(compile_benchmark(opt)) > 100
    assert assert_agrees_with_objdump(link_objects(compile_benchmark(opt))) > 100


@pytest.mark.parametrize("options", ["-O0", "-O3", "-O3 -global-isel", "-O0 -mattr=+enable-flat-scratch"])
def test_mixed_code_agrees_with_objdump(options):
    assert assert_agrees_with_objdump(compile_ir(MIXED.read_text(), *options.split())) > 300


def test_llvmlite_object_agrees_with_objdump():
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    machine = llvm.Target.from_triple(TRIPLE).create_target_machine(cpu="gfx90a", reloc="pic", codemodel="small")
    layout = f'target triple = "{TRIPLE}"\ntarget datalayout = "{machine.target_data}"\n'
    assert assert_agrees_with_objdump(machine.emit_object(llvm.parse_assembly(layout + MIXED.read_text()))) > 300


def test_packed_immediates_agree_with_objdump():
    lines = [f"s_sendmsg {value}" for value in range(1024)]
    lines += [f"s_getreg_b32 s0, {0xF800 + register}" for register in range(64)]
    lines += [f"ds_swizzle_b32 v0, v1 offset:{value}" for value in [*range(31, 0x8000, 0x400), *range(0, 0x10000, 14)]]
    assert assert_agrees_with_objdump(assemble_object("\n".join(lines))) == len(lines)


def test_objdump_comparison_detects_text_and_size_mismatches(monkeypatch):
    target, move = find_target("gfx90a"), bytes.fromhex("ff02007e78563412")
    assert not list(objdump.find_mismatches([move, b"\xff" * 4], target))
    assert len(list(objdump.find_mismatches([move[:4]], target))) == 1
    monkeypatch.setattr(objdump, "format_instruction", lambda *_: "v_mov_b32_e32 v1, 0x12345678")
    assert len(list(objdump.find_mismatches([move], target))) == 1
