"""The harness's OpenMP device runtime, as LLVM IR to link with a module that calls it."""

import re
from collections.abc import Collection
from functools import cache

from harness.amdgcn.target import Target, find_target
from harness.compiler.device_runtime.abi import ABI_FLAGS, check_signatures, detect_abi, read_signatures
from harness.compiler.device_runtime.math_names import C_NAMES
from harness.core.cache import get_or_compute_bytes, hash_sources
from harness.core.options import BUNDLED_LLVM_MAJOR, DEFAULT_TARGET
from harness.core.paths import TEMPLATES
from harness.core.results import Fault, FaultError, Outcome
from harness.ir.analysis.data_flow import DataFlow
from harness.ir.analysis.openmp import SPMD_CONFIGURATION
from harness.ir.module import Module, list_declared_functions
lazy from harness.compiler.device_runtime.libm import generate_math_library
lazy from harness.core.templating import render_bundled_template

_CORE_NAMES = re.compile(r"__kmpc_|omp_|_FortranA")
_PART_PATTERNS = {
    "shared": re.compile(r"__kmpc_(alloc|free)_shared"),
    "generic": re.compile(r"__kmpc_(get_shared_variables|kernel_(end_)?parallel|barrier_simple_generic)"),
    "print": re.compile(r"printf|__llvm_omp_vprintf|rpc_fprintf"),
    "indirect": re.compile(r"__llvm_omp_indirect_call_lookup"),
    "fortran": re.compile(r"_FortranAAssign"),
    "dispatch": re.compile(r"__kmpc_(dispatch_\w+|(end_)?ordered)"),
    "tasks": re.compile(r"__kmpc_\w*task\w*"),
    "locks": re.compile(r"omp_\w+_lock|__kmpc_(\w*critical\w*|flush|syncwarp|warp_active_thread_mask)"),
    "atomics": re.compile(r"__atomic_(load|store|exchange|compare_exchange)"),
    "thread_count": re.compile(r"omp_set_num_threads"),
    "environment": re.compile(r"omp_(?!get_(thread_num|num_threads|team_num|num_teams|level)$)\w+"),
    "malloc": re.compile(r"malloc|calloc|free"),
    "exits": re.compile(r"abort|__assert_fail|_FortranAStopStatement"),
    "math": re.compile(rf"__ocml_\w+|({'|'.join(C_NAMES)})f?|__(mul|div)[sd]c3|_FortranAMod(ulo)?Real[48]"),
}
"""Files of `templates/runtime/`, linked only if a module declares a matching name: each costs link or run time."""
_PART_DEPENDENCIES = {"dispatch": {"shared"}, "tasks": {"malloc"}, "atomics": {"locks"}}
_HEAP_USERS = frozenset({"shared", "dispatch", "tasks", "malloc", "assign"})
ALL_PARTS = frozenset({*_PART_PATTERNS, "heap", "assign"} - {"fortran"})
LIBRARY_PARTS = frozenset({"math", "print", "struct_printf"})
"""Stateless replacements for ROCm's libraries and the C library, which can be linked with another OpenMP runtime."""

_SPMD_ENVIRONMENT = re.compile(r"@\S+_kernel_environment\"? = .*" + SPMD_CONFIGURATION)
_DESCRIPTOR = "alloca { ptr, i64, i32, i8, i8, i8, i8"
_VECTOR_FROM_SCALAR = (f"{_DESCRIPTOR}, [1 x [3 x i64]] }}", f"{_DESCRIPTOR} }}")


def needs_runtime(declared: Collection[str]) -> bool:
    """Whether a module that declares these functions, without defining them, calls into the runtime."""
    return any(map(_CORE_NAMES.match, declared)) or bool(_match_parts(declared))


def select_runtime_parts(ir: str) -> frozenset[str]:
    """Returns the optional files that `ir` needs, and its `ABI_FLAGS`. Raises `FaultError` for an unknown ABI."""
    parts = _match_parts(list_declared_functions(ir))
    if len(re.findall(r"call .*@__kmpc_target_init\(", ir)) > len(_SPMD_ENVIRONMENT.findall(ir)):
        parts.add("generic")
    if "fortran" in parts and "flang version" in ir and not _assigns_only_scalars(Module(ir)):
        parts = parts - {"fortran"} | {"assign"}
    abi_flags, mismatches = detect_abi(ir)
    if messages := sorted({*mismatches, *check_signatures(ir, _get_signatures(abi_flags))}):
        raise FaultError(Fault(Outcome.UNSUPPORTED, f"unknown OpenMP device runtime ABI: {'; '.join(messages)}"))
    if parts & _HEAP_USERS:
        parts.add("heap")
    return frozenset(parts.union(abi_flags, *(_PART_DEPENDENCIES.get(part, ()) for part in parts)))


def select_library_parts(ir: str) -> frozenset[str]:
    """Returns the `LIBRARY_PARTS` that `ir` needs, whichever OpenMP ABI it uses."""
    return LIBRARY_PARTS & (_match_parts(list_declared_functions(ir)) | detect_abi(ir)[0])


def _match_parts(declared: Collection[str]) -> set[str]:
    return {part for part, pattern in _PART_PATTERNS.items() if any(map(pattern.fullmatch, declared))}


@cache
def _get_signatures(abi_flags: frozenset[str]) -> dict[str, str]:
    """Returns the types of the runtime's entry points. They depend on neither the target nor the toolchain."""

    def render_definitions() -> bytes:
        parts = ALL_PARTS - {"math"} | abi_flags
        runtime = render_device_runtime(find_target(DEFAULT_TARGET), BUNDLED_LLVM_MAJOR, parts)
        return "\n".join(re.findall(r"^define .*", runtime, re.MULTILINE)).encode()

    key = [*sorted(abi_flags), hash_sources(TEMPLATES)]
    return read_signatures(get_or_compute_bytes("runtime-signatures", key, render_definitions).decode())


def _assigns_only_scalars(module: Module) -> bool:
    """Whether every assignment broadcasts a scalar. The general `assign` part's frames would move stack overflows."""
    for data_flow in map(DataFlow, module.definitions):
        for call in data_flow.function.iter_instructions():
            if call.callee == "@_FortranAAssign":
                slots = (data_flow.find_alloca(operand.value) for operand in call.operands)
                pairs = zip(_VECTOR_FROM_SCALAR, slots, strict=False)
                if not all(slot and descriptor in slot.text for descriptor, slot in pairs):
                    return False
    return True


@cache
def render_device_runtime(
    target: Target, llvm_major: int, parts: frozenset[str] = ALL_PARTS, with_core: bool = True
) -> str:
    """
    Returns the runtime's IR. No symbol has strong linkage, so linking imports only those that a module uses.

    `llvm_major` is the version of the toolchain that parses the IR; `parts` alone determines the ABI.
    """
    math = generate_math_library() if "math" in parts else ""
    context = {"target": target, "llvm_major": llvm_major, "parts": parts, "with_core": with_core}
    return render_bundled_template(
        "runtime/runtime.ll.j2", **context, files=sorted(parts - ABI_FLAGS), math_library=math
    )
