"""Selects the instructions that stop to Python, which confirms a hazard or a breach of the kernel descriptor."""

from collections.abc import Sequence
from functools import lru_cache, reduce
from operator import and_

import numpy as np
from numpy.typing import NDArray

from harness.amdgcn.code_object import CodeObject
from harness.amdgcn.decoder import DecodeError, get_decoder
from harness.amdgcn.kernel import Kernel
from harness.amdgcn.target import Target
from harness.sim.hazards.allocation import get_unallocated_registers
from harness.sim.hazards.paths import Effects, PathFinder, compute_effects
from harness.sim.translate.lowering.names import canonicalize_mnemonic
from harness.sim.translate.micro_ops import END, TranslatedInstruction


class _EffectsCache(dict[bytes, Effects]):
    def __init__(self, target: Target) -> None:
        self._target = target

    def __missing__(self, raw: bytes) -> Effects:
        try:
            instruction = (
                None if raw == END else canonicalize_mnemonic(get_decoder(self._target).decode_instruction(raw))
            )
        except DecodeError:
            instruction = None
        self[raw] = effects = compute_effects(instruction, self._target)
        return effects


get_effects_cache = lru_cache(None)(_EffectsCache)


def find_hazard_probes(
    code: CodeObject, encodings: Sequence[bytes], form_indices: NDArray[np.uint32], offsets: NDArray[np.uint32]
) -> frozenset[int]:
    """`encodings` contains the bytes of each form."""
    forms = list(map(get_effects_cache(code.target).__getitem__, encodings))
    entries = {function.offset for function in code.functions} - {kernel.entry for kernel in code.kernels.values()}
    return PathFinder(forms, form_indices, offsets, sorted(entries)).find_probes(code.target)


def is_scratch_access(form: TranslatedInstruction) -> bool:
    return form.instruction is not None and form.instruction.encoding == "scratch"


def find_descriptor_probes(
    code: CodeObject,
    forms: Sequence[TranslatedInstruction],
    form_indices: NDArray[np.uint32],
    offsets: NDArray[np.uint32],
) -> frozenset[int]:
    """Returns the instructions that exceed their kernel's descriptor or, outside the kernels, every descriptor."""

    def find_breaches(kernels: list[Kernel], start: int, stop: int) -> list[int]:
        registers = reduce(and_, (get_unallocated_registers(kernel.descriptor, code.target) for kernel in kernels))
        lacks_scratch = not any(kernel.descriptor.has_scratch for kernel in kernels)
        breaching_forms = [
            index
            for index in np.unique(form_indices[start:stop]).tolist()
            if forms[index].referenced & registers or (lacks_scratch and is_scratch_access(forms[index]))
        ]
        return list(map(int, start + np.flatnonzero(np.isin(form_indices[start:stop], breaching_forms))))

    kernels = list(code.kernels.values())
    probes = find_breaches(kernels, 0, len(offsets)) if kernels else []
    for kernel in kernels if len(kernels) > 1 else ():
        if function := code.find_function(kernel.entry):
            start, stop = np.searchsorted(offsets, [function.offset, function.offset + function.size]).tolist()
            probes += find_breaches([kernel], start, stop)
    return frozenset(probes)
