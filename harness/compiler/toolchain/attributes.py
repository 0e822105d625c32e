"""Adjusts function attributes so that any front end's IR compiles for the chosen target."""

import re

from harness.amdgcn.target import Target
from harness.compiler.toolchain.device_ir import BITCODE_MAGIC
from harness.ir import Module
from harness.ir.syntax import split_top_level

_FIRST_MAJOR_UPGRADING_NVVM = 21
_GROUP = re.compile(r"(\nattributes #\d+ = \{ )(.*)( \})$", re.MULTILINE)
_PROCESSOR = '"target-cpu"='
_FEATURES = '"target-features"='
_PROCESSOR_NAME = re.compile(_PROCESSOR + '"(.*?)"')
_WAVE_SIZE = re.compile(r"\+wavefrontsize(\d+)")


def retarget_ir(ir: str, target: Target) -> str:
    """Replace `target-cpu` and `target-features` in `ir` if they conflict with `target`: they override `-mcpu`."""

    def conflicts_with_target(attributes: str) -> bool:
        processor, wave_size = _PROCESSOR_NAME.search(attributes), _WAVE_SIZE.search(attributes)
        if processor and processor[1] != target.processor:
            return True
        if wave_size:
            return int(wave_size[1]) != target.wave_size
        return bool(target.features) and _FEATURES in attributes

    def rewrite_group(group: re.Match[str]) -> str:
        # A group with features and no processor belongs to the same target as the module's other functions.
        if _PROCESSOR not in group[2] and _FEATURES not in group[2]:
            return group[0]
        other_tokens = [
            token for token in split_top_level(group[2], " ") if not token.startswith((_PROCESSOR, _FEATURES))
        ]
        return f"{group[1]}{' '.join([*other_tokens, target.attributes])}{group[3]}"

    has_conflict = any(conflicts_with_target(attributes) for _, attributes, _ in _GROUP.findall(ir))
    return _GROUP.sub(rewrite_group, ir) if has_conflict else ir


def drop_nvvm_annotations(source: bytes, llvm_major: int) -> bytes:
    """clang 19 lists AMDGPU kernels in `!nvvm.annotations`, which a later parser upgrades to PTX kernels."""
    if llvm_major < _FIRST_MAJOR_UPGRADING_NVVM or source.startswith(BITCODE_MAGIC):
        return source
    return re.sub(rb"\n!nvvm\.annotations = .*", b"\n", source)


def mark_openmp_kernels(module: Module) -> None:
    """OpenMPOpt asserts that a caller of `__kmpc_target_init` has the `"kernel"` attribute, and flang can omit it."""
    groups = module.attribute_groups()
    for function in module.definitions:
        has_attribute = '"kernel"' in groups.get(function.attribute_group or "", ())
        if function.is_kernel and not has_attribute and "@__kmpc_target_init(" in str(function):
            function.add_attribute('"kernel"')
