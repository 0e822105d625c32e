"""For any corrupt code object, `launch` and `inspect` report an input error or an outcome."""

import json
import random
import struct
import tracemalloc
from functools import cache

import pytest

from harness.amdgcn.elf import Elf
from harness.core.results import Outcome
from tests.amdgcn.programs import compile_ir, link_objects
from tests.support.commands import run_harness
from tests.support.llvm import needs_llvm22

pytestmark = [needs_llvm22, pytest.mark.malformed_code]

IR = """
@table = protected addrspace(4) constant [4 x i32] [i32 3, i32 1, i32 4, i32 1]
@total = protected addrspace(1) global i32 0
@shared = internal addrspace(3) global [64 x i32] poison

define hidden i32 @pick(ptr %from, i32 %index) noinline {
  %at = getelementptr i32, ptr %from, i32 %index
  %value = load i32, ptr %at
  ret i32 %value
}

define protected amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %n) {
  %stack = alloca <4 x i32>, addrspace(5)
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %constants = load volatile <4 x i32>, ptr addrspace(4) @table
  store <4 x i32> %constants, ptr addrspace(5) %stack
  %flat = addrspacecast ptr addrspace(5) %stack to ptr
  %picked = call i32 @pick(ptr %flat, i32 %n)
  %dest = getelementptr i32, ptr addrspace(3) @shared, i32 %t
  store i32 %picked, ptr addrspace(3) %dest
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %many = load <16 x i32>, ptr addrspace(3) @shared, align 4
  %one = extractelement <16 x i32> %many, i32 %n
  %old = atomicrmw add ptr addrspace(1) @total, i32 %one monotonic
  %to = getelementptr i32, ptr addrspace(1) %out, i32 %t
  store i32 %one, ptr addrspace(1) %to
  ret void
}
"""
LAUNCH = ("--groups", 1, "--threads", 64, "--arg", "i32[64]", "--arg", "i32=2", "--budget", 50_000, "--json")
PARTS = ["file header", "section headers", ".note", ".rodata", ".rela.text", ".symtab", ".text", "length"]
ITERATIONS = 30
MAX_MEMORY_BYTES = 128 << 20


@cache
def build_valid_object(linked):
    return link_objects(build_valid_object(False)) if linked else compile_ir(IR, "-O2")


def get_file_range(part, data):
    """Returns the file offsets of `part`. A linked object has no `.rela.text`, so `.dynsym` replaces it."""
    if part == "file header":
        return range(64)
    if part == "section headers":
        return range(struct.unpack_from("<Q", data, 0x28)[0], len(data))
    sections = Elf(data).sections
    section = next(candidate for name in (part, ".dynsym") for candidate in sections if candidate.name == name)
    return range(section.file_offset, section.file_offset + section.size)


def corrupt_object(data, part, seed):
    rng = random.Random(f"{part} {seed}")
    if part == "length":
        return data[: rng.randrange(4, len(data))]
    corrupted, span = bytearray(data), get_file_range(part, data)
    # Without the magic number the file would be taken for IR.
    for offset in rng.choices(range(max(span.start, 4), span.stop), k=rng.choice((1, 1, 2, 8))):
        corrupted[offset] ^= 1 << rng.randrange(8)
    return bytes(corrupted)


def is_input_error(result):
    return result.exit_code == 2 and result.stderr.startswith("error: ")


def get_verdict(data, path, checks="all"):
    """`run_harness` raises any exception that would have reached the user as a traceback."""
    path.write_bytes(data)
    inspected = run_harness("inspect", path, "--json")
    assert is_input_error(inspected) or "functions" in json.loads(inspected.stdout)
    launched = run_harness("launch", path, *LAUNCH, "--checks", checks)
    if is_input_error(launched):
        return "error"
    outcome = Outcome(json.loads(launched.stdout)["outcome"])
    assert launched.exit_code == (outcome is not Outcome.OK)
    return outcome


@pytest.mark.parametrize("linked", [False, True])
def test_valid_object_runs(linked, tmp_path):
    (tmp_path / "k.o").write_bytes(build_valid_object(linked))
    assert json.loads(run_harness("launch", tmp_path / "k.o", *LAUNCH).stdout)["args"][0] == [4] * 64


@pytest.mark.parametrize("part", PARTS)
def test_corrupt_object_gives_an_error_or_an_outcome(part, tmp_path):
    verdicts = set()
    for seed in range(ITERATIONS * (4 if part == ".text" else 1)):
        print(f"seed {seed}")
        data = corrupt_object(build_valid_object(linked=seed % 3 == 0), part, seed)
        verdicts.add(get_verdict(data, tmp_path / "k.o", checks=("all", "bounds")[seed % 2]))
    assert verdicts - {Outcome.OK}, f"no corruption of {part} changed the verdict"


def patch_section_header(name, **fields):
    data, layout = (
        bytearray(build_valid_object(False)),
        {"type": (4, "<I"), "size": (32, "<Q"), "alignment": (48, "<Q")},
    )
    index = [section.name for section in Elf(bytes(data)).sections].index(name)
    for field, value in fields.items():
        offset, field_format = layout[field]
        struct.pack_into(field_format, data, get_file_range("section headers", data).start + 64 * index + offset, value)
    return bytes(data)


@pytest.mark.parametrize(
    ("name", "fields", "verdict"),
    [
        (".text", {"type": 8, "size": 1 << 27}, "error"),
        (".bss", {"size": 1 << 40}, "error"),
        (".bss", {"alignment": 1 << 40}, "error"),
        (".bss", {"size": 1 << 24}, Outcome.OK),
    ],
)
def test_section_header_cannot_cause_a_large_allocation(name, fields, verdict, tmp_path):
    data = patch_section_header(name, **fields)
    get_verdict(build_valid_object(False), tmp_path / "k.o")
    tracemalloc.start()
    try:
        assert get_verdict(data, tmp_path / "k.o") == verdict
        assert tracemalloc.get_traced_memory()[1] < MAX_MEMORY_BYTES
    finally:
        tracemalloc.stop()
