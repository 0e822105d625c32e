"""A loaded code object: its micro-ops, laid out in order and linked to the engine's handlers and to each other."""

from compression import zstd
from ctypes import sizeof
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from harness.amdgcn.code_object import CodeObject
from harness.amdgcn.decoder import get_decoder
from harness.amdgcn.printer import format_instruction
from harness.core.cache import CacheKey, get_or_compute, hash_sources
from harness.core.paths import PACKAGE
from harness.sim.codegen.state import EncodedMicroOp, StopReason
from harness.sim.runtime.engine import Engine, hash_engine_sources
from harness.sim.translate.dataflow import LOOKAHEAD_LIMIT
from harness.sim.translate.lowering.emit import LoweringContext, allows_sram_ecc, make_halt
from harness.sim.translate.micro_ops import TranslatedInstruction, get_translator
from harness.sim.translate.translation import translate_code

_MICRO_OP_DTYPE = np.dtype(EncodedMicroOp)


class LoadedCodeObject:
    """An instruction's index is its position in address order."""

    def __init__(self, code: CodeObject, base: int, engine: Engine, single_step: bool = False) -> None:
        """Loads `code` at the address `base`. With `single_step`, a wave stops before each instruction."""
        self.code, self.base, self.engine, self._single_step = code, base, engine, single_step
        self.image = code.build_image(base)
        decoder_hash = hash_sources(PACKAGE / "amdgcn")
        key: CacheKey = [
            code.data,
            repr((base, engine.track_definedness, single_step)),
            hash_engine_sources(),
            decoder_hash,
        ]
        compute = partial(translate_code, code, self.image, engine.track_definedness, single_step)
        self._translation = translation = get_or_compute(code.store, "translation", key, compute)
        self.offsets = translation.offsets.astype(np.int64)
        self.referenced, self.written_by_callees = translation.referenced, translation.written_by_callees

        self.instruction_indices = np.zeros(code.size // 4 + 1, np.uint32)
        valid_indices = np.flatnonzero((self._get_form_field("size") > 0) & (self.offsets % 4 == 0))
        self.instruction_indices[self.offsets[valid_indices] // 4] = valid_indices + 1
        self._lay_out_micro_ops()
        self.unresolved_instructions = {
            int(np.searchsorted(self.offsets, offset, side="right")) - 1: name
            for offset, name in code.unresolved_fields.items()
        }
        """By instruction index: the undefined symbol whose value is among the instruction's bits."""
        self._disable_unresolved_instructions()

    def __len__(self) -> int:
        return len(self.offsets)

    def _get_form_field(self, name: str) -> NDArray[np.int64]:
        """Returns the field `name` of each instruction's form, by instruction index."""
        return self._translation.forms[name].astype(np.int64)[self._translation.form_indices]

    def _lay_out_micro_ops(self) -> None:
        translation = self._translation
        unique_ops = np.frombuffer(bytearray(zstd.decompress(translation.packed_micro_ops)), _MICRO_OP_DTYPE)
        for field in ("handler", "target"):
            unique_ops[field] = self.engine.get_handler_addresses(unique_ops[field])
        lengths = self._get_form_field("length")
        ends, form_ends = np.cumsum(lengths), np.cumsum(translation.forms["length"], dtype=np.int64)
        source_indices = np.arange(ends[-1]) + np.repeat(form_ends[translation.form_indices] - ends, lengths)
        self.micro_ops = unique_ops.take(source_indices)
        for reason, probes in (
            (StopReason.HAZARD, translation.hazard_probes),
            (StopReason.DESCRIPTOR, translation.descriptor_probes),
        ):
            if probes:
                indices = sorted(probes)
                self.micro_ops = np.insert(self.micro_ops, (ends - lengths)[indices], self._encode_halt(reason))
                lengths[indices] += 1
                ends = np.cumsum(lengths)
        self.first_micro_ops = (self.micro_ops.ctypes.data + (ends - lengths) * sizeof(EncodedMicroOp)).astype("u8")
        self.micro_ops["instruction_index"] = np.repeat(np.arange(len(self)), lengths)
        self.micro_ops["next_offset"] = np.repeat(self.offsets + self._get_form_field("size"), lengths)
        self._link_branches(ends[self._get_form_field("is_branch") != 0] - 1)

    def _encode_halt(self, reason: StopReason) -> NDArray[np.void]:
        micro_op = np.zeros(1, _MICRO_OP_DTYPE)
        micro_op["handler"], micro_op["immediate"] = self.engine.get_handler_address(make_halt(reason).handler), reason
        return micro_op

    def _link_branches(self, branches: NDArray[np.int64]) -> None:
        dword_offsets = self.micro_ops["next_offset"][branches] // 4 + self.micro_ops["immediate"][branches]
        in_bounds_mask = (dword_offsets >= 0) & (dword_offsets < len(self.instruction_indices))
        targets = (
            self.instruction_indices[dword_offsets * in_bounds_mask].astype(np.int64) * in_bounds_mask - 1
        ) % len(self)
        self.micro_ops["immediate"][branches] = targets
        self.micro_ops["target"][branches] = self.first_micro_ops[targets]

    def _disable_unresolved_instructions(self) -> None:
        halt = make_halt(StopReason.UNSUPPORTED)
        for index in self.unresolved_instructions:
            first_op = EncodedMicroOp.from_address(int(self.first_micro_ops[index]))
            first_op.handler, first_op.immediate = self.engine.get_handler_address(halt.handler), halt.immediate

    def find_undefined_symbol(self, address: int) -> str | None:
        return self.code.find_undefined_symbol(address - self.base)

    @cached_property
    def exported(self) -> NDArray[np.uint8]:
        """By instruction: whether a function with external linkage starts there."""
        entries = [function.offset for function in self.code.functions if not function.local]
        return np.isin(self.offsets, entries, kind="table").astype(np.uint8)

    @cached_property
    def cmpxchg_candidates(self) -> NDArray[np.uint8]:
        """By instruction: whether a cmpxchg follows within the lookahead. `subword_atomics` clears false positives."""
        candidates = np.zeros(len(self), np.uint8)
        for swap in np.flatnonzero(self._get_form_field("is_cmpxchg")).tolist():
            candidates[max(swap - LOOKAHEAD_LIMIT, 0) : swap] = True
        return candidates

    def get_translated(self, index: int) -> TranslatedInstruction:
        translation = self._translation
        uses_indexing = bool(translation.forms["indexing"][translation.form_indices[index]])
        context = LoweringContext(
            self.code.target, translation.any_float_mode, uses_indexing, sram_ecc=allows_sram_ecc(self.code)
        )
        return get_translator(context, self.engine.track_definedness, self._single_step)[self.get_encoding(index)]

    def get_encoding(self, index: int) -> bytes:
        offset, size = self.offsets[index], self._translation.forms["size"][self._translation.form_indices[index]]
        return self.image[offset : offset + size]

    def find_instruction(self, offset: int) -> int | None:
        entry = int(self.instruction_indices[offset // 4]) if 0 <= offset < self.code.size and offset % 4 == 0 else 0
        return entry - 1 if entry else None

    def get_branch_target(self, index: int) -> int | None:
        if not self.get_translated(index).is_branch:
            return None
        return int(EncodedMicroOp.from_address(int(self.first_micro_ops[index + 1]) - sizeof(EncodedMicroOp)).immediate)

    def format_instruction(self, index: int) -> str:
        translation, offset = self.get_translated(index), int(self.offsets[index])
        if translation.instruction:
            return format_instruction(
                get_decoder(self.code.target).decode_instruction(self.get_encoding(index)), self.code.target
            )
        dword = int.from_bytes(self.image[offset : offset + 4], "little")
        return f".long {dword:#010x}" if translation.size else "(no code)"

    def get_position(self, index: int) -> tuple[str | None, int]:
        """Returns the name of the function that contains instruction `index`, and the offset in that function."""
        offset = int(self.offsets[index])
        function = self.code.find_function(offset)
        return (function.name, offset - function.offset) if function else (None, offset)

    def format_location(self, index: int) -> str:
        function, offset = self.get_position(index)
        return f"{function or '?'}+{offset:#x}"
