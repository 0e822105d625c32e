"""Triples, the target that a module specifies, and IR from a newer LLVM."""

import random
import subprocess

import pytest

from harness.amdgcn.code_object import CodeObject
from harness.compiler.build import Build
from harness.compiler.toolchain import find_toolchain
from harness.compiler.toolchain.bitcode import read_bitcode_triple
from harness.compiler.toolchain.module_target import detect_module_target
from harness.core.options import CompileOptions
from harness.core.results import FaultError, Outcome
from harness.errors import InputError
from tests.support.llvm import CLANG23, LLVM19, LLVM22, needs_clang23, needs_llvm19, needs_llvm22, run_tool

TOOLCHAINS = [
    None,
    pytest.param(LLVM19, marks=needs_llvm19),
    pytest.param(LLVM22, marks=needs_llvm22),
    pytest.param(CLANG23, marks=needs_clang23),
]


def make_module(architecture, *attribute_lists):
    functions = (
        f"define amdgpu_kernel void @k{index}() #{index} {{ ret void }}\nattributes #{index} = {{ {attributes} }}\n"
        for index, attributes in enumerate(attribute_lists or ["nounwind"])
    )
    return f'target triple = "{architecture}-amd-amdhsa"\n{"".join(functions)}'.encode()


def format_attributes(processor, wave_size=None):
    features = f' "target-features"="+dpp,+wavefrontsize{wave_size}"' if wave_size else ""
    return f'"target-cpu"="{processor}"{features}'


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (make_module("amdgcn"), None),
        (make_module("amdgpu"), None),
        (make_module("amdgpu9.0a"), "gfx90a"),
        (make_module("amdgpu9.42"), "gfx942"),
        (make_module("amdgpu12.01"), "gfx1201"),
        (make_module("amdgpu11.00", '"target-features"="+wavefrontsize64"'), "gfx1100-wave64"),
        (make_module("amdgpu9.4", format_attributes("gfx950")), "gfx950"),
        (make_module("amdgcn", format_attributes("gfx1100", 32), "nounwind"), "gfx1100"),
        (make_module("amdgcn", format_attributes("gfx90a", 64)), "gfx90a"),
        (make_module("amdgcn", format_attributes("generic")), None),
        (make_module("amdgcn") + b'; CHECK: attributes #0 = { "target-cpu"="gfx900" }', None),
        (make_module("x86_64", format_attributes("x86-64")), None),
        (make_module("amdgpu10.30") + b"invalid", None),
        (b"\xff\xfe", None),
        (b"BC\xc0\xde truncated", None),
    ],
)
def test_detects_the_specified_target(source, expected):
    assert detect_module_target(source, find_toolchain()) == expected


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (make_module("amdgpu10.30"), "gfx1030, which is not simulated"),
        (make_module("amdgpu11"), "gfx11-generic, which is not simulated"),
        (make_module("amdgcn", format_attributes("gfx90a", 32)), "gfx90a in wave32"),
        (make_module("amdgpu9.0a", format_attributes("gfx942")), r"several GPUs \(gfx90a, gfx942\)"),
        (make_module("amdgcn", format_attributes("gfx1100", 32), format_attributes("gfx1100", 64)), "both wave32"),
        (make_module("amdgcn", '"target-features"="+wavefrontsize32"'), "specifies no GPU"),
    ],
)
def test_unsimulated_or_ambiguous_target_raises(source, message):
    with pytest.raises(InputError, match=f"{message}.*--target"):
        detect_module_target(source, find_toolchain())


@pytest.mark.parametrize("toolchain", TOOLCHAINS)
def test_every_toolchain_compiles_a_subarch_triple(toolchain):
    build = Build(make_module("amdgpu9.42"), CompileOptions(target="gfx942", toolchain=toolchain))
    code_object = CodeObject(build.code)
    assert (code_object.target.name, list(code_object.kernels)) == ("gfx942", ["k0"])


@needs_clang23
@pytest.mark.parametrize("toolchain", [None, pytest.param(LLVM22, marks=needs_llvm22), CLANG23])
def test_bitcode_with_a_subarch_triple(toolchain):
    command = [CLANG23 / "clang", "-cc1", "-triple", "amdgpu11.00-amd-amdhsa", "-emit-llvm-bc", "-x", "ir", "-o", "-"]
    source = make_module("amdgpu11.00", '"target-features"="+wavefrontsize64"')
    bitcode = subprocess.run(command, input=source, capture_output=True, check=True).stdout
    assert detect_module_target(bitcode, find_toolchain(toolchain)) == "gfx1100-wave64"
    build = Build(bitcode, CompileOptions(target="gfx1100-wave64", toolchain=toolchain))
    assert list(CodeObject(build.code).kernels) == ["k0"]


@needs_llvm22
def test_truncated_bitcode_returns_its_triple_or_an_empty_string():
    bitcode = run_tool("llvm-as", input=make_module("amdgcn") + b"$group = comdat any\n@group = global i8 0, comdat")
    lengths = [len(bitcode), *random.Random(0).sample(range(len(bitcode)), 200)]
    assert {read_bitcode_triple(bitcode[:length]) for length in lengths} == {"", "amdgcn-amd-amdhsa"}


NEWER_SYNTAX = [
    "define float @f() {\n  ret float 1.000000e-01\n}",
    "declare void @f() memory(readwrite, target_mem: none)",
]


def compile_invalid_ir(ir, toolchain=None):
    with pytest.raises(FaultError) as failure:
        _ = Build(ir.encode(), CompileOptions(toolchain=toolchain)).code
    assert failure.value.fault.outcome is Outcome.INVALID_IR
    return failure.value.fault.message


@pytest.mark.parametrize("toolchain", TOOLCHAINS[:2])
@pytest.mark.parametrize("ir", NEWER_SYNTAX)
def test_newer_syntax_has_a_version_hint(ir, toolchain):
    message = compile_invalid_ir(ir, toolchain)
    assert "LLVM 23 or later" in message
    assert "--toolchain" in message


@needs_clang23
@pytest.mark.parametrize("ir", NEWER_SYNTAX)
def test_llvm_23_accepts_the_newer_syntax(ir):
    assert "@f()" in Build(ir.encode(), CompileOptions(toolchain=CLANG23)).lowered.ir


def test_only_a_newer_producer_has_a_version_hint():
    assert "LLVM 24 wrote this IR" in compile_invalid_ir('unknown\n!0 = !{!"clang version 24.0.0git"}')
    assert "--toolchain" not in compile_invalid_ir('unknown\n!0 = !{!"Debian clang version 22.1.0"}')
