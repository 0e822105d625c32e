"""Detects the target that a module specifies."""

import re

from harness.amdgcn.target import TARGETS
from harness.compiler.toolchain.device_ir import BITCODE_MAGIC, parse_architecture, read_triple
from harness.compiler.toolchain.interface import Toolchain
from harness.core.options import DEFAULT_TARGET, CompileOptions
from harness.core.results import FaultError
from harness.errors import InputError

_ATTRIBUTE_LINE = re.compile(r'^[ \t]*(?:attributes|define)\b(?:[^";\n]|"[^"\n]*")*', re.MULTILINE)
_PROCESSOR = re.compile(r'"target-cpu"\s*=\s*"([^"]+)"')
_WAVE_SIZE = re.compile(r"\+wavefrontsize(32|64)\b")
_UNSPECIFIED_PROCESSORS = {"generic", "generic-hsa"}


def detect_module_target(source: bytes, toolchain: Toolchain) -> str | None:
    """
    Return the target that IR text or bitcode specifies in its subarch, `target-cpu` and `+wavefrontsize` features.

    Return None if it has none or is not device IR. Raise `InputError` if it has several, or one that is not
    simulated, unless it is invalid: the build reports that. `toolchain` runs only for bitcode and before an error.
    """
    architecture = parse_architecture(read_triple(source) or "amdgcn")
    if not architecture:
        return None
    ir = _try_normalize(source, toolchain) if source.startswith(BITCODE_MAGIC) else source.decode(errors="replace")
    if ir is None:
        return None
    attributes = "\n".join(_ATTRIBUTE_LINE.findall(ir))
    processors = set(_PROCESSOR.findall(attributes)) - _UNSPECIFIED_PROCESSORS
    processors |= _get_subarch_processors(architecture["major"], architecture["minor"], processors)
    try:
        return _select_target(processors, set(map(int, _WAVE_SIZE.findall(attributes))))
    except InputError:
        if _try_normalize(source, toolchain) is None:
            return None
        raise


def _try_normalize(source: bytes, toolchain: Toolchain) -> str | None:
    try:
        return toolchain.normalize_ir(source, CompileOptions()).value
    except FaultError:
        return None


def _get_subarch_processors(major: str | None, minor: str | None, declared: set[str]) -> set[str]:
    """`amdgpu9.0a` is gfx90a. `amdgpu9.4` and `amdgpu11` are families, which a member in `declared` narrows."""
    if major is None:
        return set()
    if minor and len(minor) == 2:
        return {f"gfx{major}{minor}"}
    if any(processor.startswith(f"gfx{major}") for processor in declared):
        return set()
    return {f"gfx{major}-{minor}-generic" if minor else f"gfx{major}-generic"}


def _select_target(processors: set[str], wave_sizes: set[int]) -> str | None:
    hint = f"use --target with one of {', '.join(TARGETS)}"
    if len(processors) > 1:
        raise InputError(f"the module is for several GPUs ({', '.join(sorted(processors))}); {hint}")
    if len(wave_sizes) > 1:
        raise InputError(f"the module has both wave32 and wave64 functions; {hint}")
    wave_size = next(iter(wave_sizes), None)
    if not processors:
        if wave_size in (None, TARGETS[DEFAULT_TARGET].wave_size):
            return None
        raise InputError(f"the module is for wave{wave_size} and specifies no GPU; {hint}")
    (processor,) = processors
    for target in TARGETS.values():
        is_default_size = wave_size is None and target.name == processor
        if is_default_size or (target.processor, target.wave_size) == (processor, wave_size):
            return target.name
    gpu = processor if wave_size is None else f"{processor} in wave{wave_size}"
    raise InputError(f"the module is for {gpu}, which is not simulated; to compile it for another GPU, {hint}")
