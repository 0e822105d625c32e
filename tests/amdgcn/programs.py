"""Real code objects for the loader's and the decoder's tests."""

import tempfile
from functools import cache
from pathlib import Path

from harness.amdgcn.target import TARGETS, TRIPLE
from tests.support.llvm import run_tool

BENCHMARK = Path(__file__).parents[2] / "bench" / "kernels.cl"
MIXED = Path(__file__).with_name("mixed.ll")


@cache
def compile_benchmark(*options):
    language = ["-x", "cl", "-cl-std=CL2.0", "-cl-no-stdinc"]
    return run_tool(
        "clang", *language, "-target", TRIPLE, "-mcpu=gfx90a", "-nogpulib", *options, "-c", BENCHMARK, "-o-"
    )


def compile_ir(text, *options, target=TARGETS["gfx90a"]):
    return run_tool("llc", *target.llc_flags, "-filetype=obj", *options, input=text)


def link_objects(*objects, options=()):
    with tempfile.TemporaryDirectory() as directory:
        paths = [Path(directory, f"{index}.o") for index in range(len(objects))]
        for path, data in zip(paths, objects, strict=True):
            path.write_bytes(data)
        return run_tool("ld.lld", "-shared", *options, *paths, "-o", "-")
