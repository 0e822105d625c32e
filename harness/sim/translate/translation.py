"""A code object's text, decoded and lowered, in a form that can be cached between processes."""

from compression import zstd
from functools import reduce
from itertools import chain
from operator import or_
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from harness.amdgcn.code_object import CodeObject
from harness.amdgcn.decoder import get_decoder
from harness.sim.translate.dataflow import is_cmpxchg
from harness.sim.translate.lowering.emit import LoweringContext, allows_sram_ecc
from harness.sim.translate.micro_ops import END, TranslatedInstruction, get_translator, unpack_registers
from harness.sim.translate.probes import find_descriptor_probes, find_hazard_probes

_DEFAULT_FLOAT_MODE = 0xF0
_WRITE_MODE = {"s_setreg_b32", "s_setreg_imm32_b32", "s_round_mode", "s_denorm_mode"}
_SET_INDEXING = {"s_set_gpr_idx_on": True, "s_set_gpr_idx_off": False}
_FORM = np.dtype([("size", "u1"), ("length", "u2"), ("is_branch", bool), ("is_cmpxchg", bool), ("indexing", bool)])


class Translation(NamedTuple):
    """Instructions with equal bytes share a form, whose micro-ops are stored once."""

    offsets: NDArray[np.uint32]
    form_indices: NDArray[np.uint32]
    """Both are indexed by instruction."""
    forms: NDArray[np.void]
    packed_micro_ops: bytes
    """Compressed, because they are mostly zeros."""
    any_float_mode: bool
    referenced: frozenset[int]
    written_by_callees: frozenset[int]
    """The registers that any instruction references, and those that code outside the kernels writes."""
    hazard_probes: frozenset[int]
    descriptor_probes: frozenset[int]
    """The indices of the instructions before which a wave stops for these checks."""


def translate_code(code: CodeObject, image: bytes, track_definedness: bool, single_step: bool) -> Translation:
    encodings, offsets = _split_instructions(code, image)
    unique_encodings = dict.fromkeys(encodings)
    baseline = get_translator(LoweringContext(code.target), track_definedness, single_step)
    names = [_get_mnemonic(baseline[encoding]) for encoding in unique_encodings]
    mnemonics = set(names)
    modes = {kernel.descriptor.float_mode for kernel in code.kernels.values()}
    any_float_mode = bool(modes - {_DEFAULT_FLOAT_MODE} or mnemonics & _WRITE_MODE)

    # Code that indexes registers is rare. There, each instruction's bytes have a second form.
    states = (False, True) if mnemonics & _SET_INDEXING.keys() else (False,)
    contexts = [
        LoweringContext(code.target, any_float_mode, uses_indexing, sram_ecc=allows_sram_ecc(code))
        for uses_indexing in states
    ]
    translators = [get_translator(context, track_definedness, single_step) for context in contexts]
    translations = [translator[encoding] for translator in translators for encoding in unique_encodings]
    indices = {encoding: index for index, encoding in enumerate(unique_encodings)}
    form_indices = np.fromiter(map(indices.__getitem__, encodings), np.uint32, len(encodings))
    if len(states) > 1:
        form_indices[_find_indexed_range([baseline[encoding] for encoding in encodings])] += len(unique_encodings)

    swaps = set(filter(is_cmpxchg, mnemonics))
    forms = [
        (entry.size, entry.length, entry.is_branch, name in swaps, index >= len(unique_encodings))
        for index, (entry, name) in enumerate(zip(translations, names * len(states), strict=True))
    ]
    callee_forms = set(form_indices[_mask_outside_kernels(code, offsets)].tolist())
    return Translation(
        offsets,
        form_indices,
        np.array(forms, _FORM),
        zstd.compress(b"".join(entry.micro_ops for entry in translations), level=1),
        any_float_mode,
        unpack_registers(reduce(or_, [entry.referenced for entry in translations])),
        unpack_registers(reduce(or_, [translations[form].written for form in callee_forms], 0)),
        find_hazard_probes(code, [*unique_encodings] * len(states), form_indices, offsets)
        if track_definedness
        else frozenset(),
        find_descriptor_probes(code, translations, form_indices, offsets) if track_definedness else frozenset(),
    )


def has_hazardous_path(code: CodeObject) -> bool:
    """Whether any control-flow path in `code`, executed or not, breaks a hazard rule."""
    encodings, offsets = _split_instructions(code, code.build_image(0))
    return bool(find_hazard_probes(code, encodings, np.arange(len(encodings), dtype=np.uint32), offsets))


def _split_instructions(code: CodeObject, image: bytes) -> tuple[list[bytes], NDArray[np.uint32]]:
    """Returns the bytes of each instruction, and the offsets."""
    decoder = get_decoder(code.target)
    texts = {
        section.offset: [*decoder.split_instructions(image[section.offset : section.offset + section.size]), END]
        for section in code.sections
        if section.executable
    } or {0: [END]}
    offsets = [np.cumsum([start, *map(len, encodings[:-1])], dtype=np.uint32) for start, encodings in texts.items()]
    return list(chain(*texts.values())), np.concatenate(offsets)


def _get_mnemonic(translated: TranslatedInstruction) -> str:
    return translated.instruction.mnemonic if translated.instruction else ""


def _find_indexed_range(instructions: list[TranslatedInstruction]) -> list[int]:
    """Returns the indices of the instructions between `s_set_gpr_idx_on` and `s_set_gpr_idx_off`."""
    indices, uses_indexing = [], False
    for index, entry in enumerate(instructions):
        if uses_indexing:
            indices.append(index)
        uses_indexing = _SET_INDEXING.get(_get_mnemonic(entry), uses_indexing)
    return indices


def _mask_outside_kernels(code: CodeObject, offsets: NDArray[np.uint32]) -> NDArray[np.bool_]:
    mask = np.ones(len(offsets), bool)
    for kernel in code.kernels.values():
        if function := code.find_function(kernel.entry):
            mask &= (offsets < function.offset) | (offsets >= function.offset + function.size)
    return mask
