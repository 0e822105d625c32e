"""Finds the device code objects inside a linked executable."""

import re

from harness.amdgcn.code_object import CodeObject
from harness.amdgcn.target import TARGETS, Target
from harness.errors import InputError

_ELF_HEADER = re.compile(rb"\x7fELF\x02\x01\x01\x40.{10}\xe0\x00.{28}(.)(.)", re.DOTALL)
"""An AMDHSA code object's header, up to the first two bytes of `e_flags`: `EF_AMDGPU_MACH` and the features."""
_FEATURE_SHIFTS = {"xnack": 0, "sramecc": 2}
_FEATURE_OFF, _FEATURE_ON = 2, 3


def find_embedded_targets(executable: bytes) -> list[str]:
    """Return the target name of each image in `executable`. An unknown target is named by its `EF_AMDGPU_MACH`."""
    return [_get_target_name(executable[header.start() :], header[1][0]) for header in _ELF_HEADER.finditer(executable)]


def read_required_features(executable: bytes, target: Target) -> dict[str, bool]:
    """Return the feature settings of the first image for `target`. A feature that is set to `any` is omitted."""
    flags = next((header[2][0] for header in _ELF_HEADER.finditer(executable) if header[1][0] == target.elf_mach), 0)
    settings = {name: (flags >> shift) & 3 for name, shift in _FEATURE_SHIFTS.items()}
    return {name: setting == _FEATURE_ON for name, setting in settings.items() if setting >= _FEATURE_OFF}


def _get_target_name(image: bytes, mach: int) -> str:
    if all(target.elf_mach != mach for target in TARGETS.values()):
        return f"ELF machine {mach:#x}"
    try:
        # The header names the processor, but only the kernels specify the wave size.
        return CodeObject(image).target.name
    except InputError as error:
        raise InputError(f"the application's device image: {error}") from None
