"""Loading code objects, relocatable and linked: symbols, relocations, kernels and source lines."""

import re
import struct
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.amdgcn.code_object import MAX_IMAGE_SIZE, CodeObject
from harness.amdgcn.descriptor import KernelDescriptor
from harness.amdgcn.kernel import KernelArgument
from harness.errors import InputError
from tests.amdgcn.programs import BENCHMARK, MIXED, compile_benchmark, compile_ir, link_objects
from tests.support.llvm import assemble_object, needs_llvm22, run_tool

pytestmark = needs_llvm22

BENCHMARK_KERNELS = set(re.findall(r"^KERNEL (\w+)", BENCHMARK.read_text(), re.MULTILINE))
BASE = 0x7F12_3456_0000
parametrize_linking = pytest.mark.parametrize("finalize", [bytes, link_objects], ids=["relocatable", "linked"])

REFERENCES = """
.text
.globl start, value, inside, references
.protected start, inside
.weak optional
.type start,@function
start:
  s_add_u32 s0, s0, inside@rel32@lo+4
  s_addc_u32 s1, s1, inside@rel32@hi+12
  s_add_u32 s0, s0, value@gotpcrel32@lo+4
  s_addc_u32 s1, s1, value@gotpcrel32@hi+12
.size start, .-start
.rodata
inside: .long 7
.data
value: .quad 42
references: .quad value+3, inside+1, optional, missing
.bss
zeroes: .zero 64
"""


@parametrize_linking
def test_relocations_resolve_to_symbol_addresses(finalize):
    code_object = CodeObject(finalize(assemble_object(REFERENCES)))
    image = code_object.build_image(BASE)
    offsets = {name: symbol.offset for name, symbol in code_object.symbols.items()}

    def resolve_pc_relative(pc):
        low, high = struct.unpack_from("<4xI4xi", image, pc)
        return pc + (high << 32 | low)

    assert len(image) == code_object.size
    assert resolve_pc_relative(offsets["start"]) == offsets["inside"]
    assert struct.unpack_from("<Q", image, resolve_pc_relative(offsets["start"] + 16)) == (BASE + offsets["value"],)
    *defined, optional, missing = struct.unpack_from("<4Q", image, offsets["references"])
    assert (defined, optional) == ([BASE + offsets["value"] + 3, BASE + offsets["inside"] + 1], 0)
    assert code_object.find_undefined_symbol(missing - BASE) == "missing"
    assert image[offsets["zeroes"] :][:64] == bytes(64)
    assert code_object.undefined_symbols == ["missing"]
    assert code_object.read_bytes(offsets["value"], 16) == struct.pack("<2Q", 42, 0)


def test_static_relocation_types_are_applied():
    source = """
      s_mov_b32 s0, far@abs32@lo
      s_mov_b32 s1, far@abs32@hi
      s_branch far
      .long far, far-., far@gotpcrel
      .section .text.far,"ax"
      far: s_endpgm
      .comm common, 8, 8
    """
    code_object = CodeObject(assemble_object(source))
    image = code_object.build_image(BASE)
    far = code_object.symbols["far"].offset
    low, high, branch, absolute, relative, to_got = struct.unpack_from("<4xI4xIh2xIii", image)

    assert high << 32 | low == BASE + far
    assert 20 + 4 * branch == far
    assert absolute == (BASE + far) & 0xFFFFFFFF
    assert 24 + relative == far
    assert struct.unpack_from("<Q", image, 28 + to_got) == (BASE + far,)
    assert code_object.symbols["common"].offset > far


@parametrize_linking
def test_section_permissions_and_function_ranges_are_loaded(finalize):
    code_object = CodeObject(finalize(compile_ir(MIXED.read_text())))
    permissions = {section.name: (section.writable, section.executable) for section in code_object.sections}

    assert [permissions[name] for name in (".text", ".rodata", ".bss")] == [
        (False, True),
        (False, False),
        (True, False),
    ]
    assert [function.name for function in code_object.functions] == ["floats", "integers", "mixed"]
    for function in code_object.functions:
        assert code_object.find_function(function.offset) == function
        assert code_object.find_function(function.offset + function.size - 4) == function
    assert code_object.find_function(code_object.symbols["table"].offset) is None
    assert code_object.find_source_line(code_object.functions[0].offset) is None


@parametrize_linking
@pytest.mark.parametrize("version", [4, 5, 6])
def test_kernel_metadata_is_parsed(finalize, version):
    code_object = CodeObject(finalize(compile_benchmark("-O2", f"-mcode-object-version={version}")))
    kernel = code_object.kernels["sum"]

    assert code_object.target.name == "gfx90a"
    assert set(code_object.kernels) == BENCHMARK_KERNELS
    assert kernel.entry == code_object.symbols["sum"].offset
    assert kernel.descriptor_offset == code_object.symbols["sum.kd"].offset
    assert kernel.arguments[1:3] == (
        KernelArgument(None, 8, 8, "global_buffer", "global"),
        KernelArgument(None, 16, 4, "by_value", None),
    )
    assert (kernel.max_threads, kernel.required_threads, kernel.wave_size) == (256, (256, 1, 1), 64)
    assert kernel.lds_size == kernel.descriptor.group_size == 1024
    assert kernel.kernarg_size == kernel.descriptor.kernarg_size
    assert not kernel.uses_dynamic_stack


def test_hidden_arguments_are_listed():
    kernel = CodeObject(compile_benchmark("-O0")).kernels["alu"]
    assert "hidden_block_count_x" in [argument.value_kind for argument in kernel.arguments]


def test_descriptor_fields_match_assembler_directives():
    source = """
      .p2align 8
      k: s_endpgm
      .rodata
      .amdhsa_kernel k
        .amdhsa_group_segment_fixed_size 11
        .amdhsa_private_segment_fixed_size 12
        .amdhsa_kernarg_size 16
        .amdhsa_next_free_vgpr 24
        .amdhsa_next_free_sgpr 1
        .amdhsa_accum_offset 20
        .amdhsa_user_sgpr_kernarg_segment_ptr 1
        .amdhsa_user_sgpr_kernarg_preload_length 3
        .amdhsa_user_sgpr_kernarg_preload_offset 1
        .amdhsa_system_sgpr_workgroup_id_z 1
        .amdhsa_system_vgpr_workitem_id 1
      .end_amdhsa_kernel
    """
    code_object = CodeObject(assemble_object(source))
    offset = code_object.symbols["k.kd"].offset
    descriptor = KernelDescriptor.from_bytes(code_object.build_image(BASE)[offset : offset + 64])

    assert (descriptor.group_size, descriptor.private_size, descriptor.kernarg_size) == (11, 12, 16)
    assert descriptor.entry_offset == -offset
    assert descriptor.rsrc1 & 63 == 24 // 8 - 1
    assert descriptor.user_sgpr_count == 2 + 3
    assert descriptor.rsrc3 & 63 == 20 // 4 - 1
    assert (descriptor.properties, descriptor.preloaded_dwords, descriptor.first_preloaded_dword) == (1 << 3, 3, 1)
    assert (descriptor.group_ids, descriptor.last_workitem_axis) == ([True, False, True], 1)


def test_linked_object_contains_kernels_of_every_input():
    is_linked = link_objects(compile_benchmark("-O2"), compile_ir(MIXED.read_text()), options=["--emit-relocs"])
    assert set(CodeObject(is_linked).kernels) == {*BENCHMARK_KERNELS, "mixed"}


@parametrize_linking
@pytest.mark.parametrize("dwarf", ["-gdwarf-4", "-gdwarf-5"])
def test_offsets_map_to_dwarf_source_lines(finalize, dwarf):
    code_object = CodeObject(finalize(compile_benchmark("-O2", dwarf, "-ffunction-sections")))
    source = BENCHMARK.read_text().splitlines()

    def get_source_lines(name):
        function = code_object.symbols[name]
        locations = filter(
            None, map(code_object.find_source_line, range(function.offset, function.offset + function.size, 4))
        )
        return {source[int(location.rpartition("kernels.cl:")[2]) - 1].strip() for location in locations}

    assert "x ^= x >> 17;" in get_source_lines("alu") - get_source_lines("sum")
    assert "partial[lid] = acc;" in get_source_lines("sum") - get_source_lines("alu")


@pytest.mark.parametrize(
    ("build_file", "message"),
    [
        (lambda: b"", "not ELF"),
        (lambda: run_tool("llvm-mc", "-triple=x86_64-linux", "-filetype=obj"), "machine is EM_X86_64"),
        (lambda: run_tool("llvm-mc", "-triple=amdgcn--amdpal", "-filetype=obj"), "not built for amdgcn-amd-amdhsa"),
        (lambda: assemble_object("s_endpgm", target="gfx803"), "unknown target .* gfx90a"),
        (lambda: assemble_object(".bss\n.zero 1 << 40"), "beyond the limit of 256 MiB"),
        (lambda: compile_benchmark("-O2")[:2000], "truncated"),
    ],
)
def test_unsupported_files_raise_input_error(build_file, message):
    with pytest.raises(InputError, match=message):
        CodeObject(build_file())


@cache
def build_valid_objects():
    objects = [compile_benchmark("-O2", "-g"), compile_ir(MIXED.read_text())]
    return [*objects, *map(link_objects, objects)]


@settings(derandomize=True, deadline=None, max_examples=400)
@pytest.mark.malformed_code
@given(st.randoms(use_true_random=True))
def test_corrupt_files_load_or_raise_input_error(rng):
    data = bytearray(rng.choice(build_valid_objects()))
    for _ in range(rng.randint(1, 4)):
        # The ELF headers are at the start and the end of the file.
        offset = rng.choice([rng.randrange(len(data)), rng.randrange(64), -rng.randrange(1500)])
        data[offset] ^= 1 << rng.randrange(8)
    if rng.random() < 0.1:
        del data[rng.randrange(len(data)) :]
    try:
        code_object = CodeObject(bytes(data))
    except InputError:
        return
    assert code_object.size <= MAX_IMAGE_SIZE
    assert len(code_object.build_image(BASE)) == code_object.size
    for kernel in code_object.kernels.values():
        assert 0 <= kernel.entry < code_object.size
        assert isinstance(code_object.find_source_line(kernel.entry), str | None)
