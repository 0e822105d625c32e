"""Translates one instruction's bytes to encoded micro-ops."""

import struct
from collections.abc import Iterable
from ctypes import Array, Structure
from functools import cache, reduce
from itertools import chain
from operator import or_
from typing import Any, NamedTuple

from harness.amdgcn.decoder import DecodeError, IllegalEncodingError, get_decoder
from harness.amdgcn.instruction import MCInst
from harness.sim import checks
from harness.sim.codegen.state import SINK, USE_SHIFT, EncodedMicroOp, StopReason
from harness.sim.runtime.engine import HANDLER_NAMES
from harness.sim.semantics.control import BRANCHES
from harness.sim.translate.lowering import emit, lower_instruction
from harness.sim.translate.lowering.emit import (
    LoweringContext,
    MicroOp,
    SourceOperand,
    get_halves,
    get_indices,
    make_halt,
)
from harness.sim.translate.lowering.names import canonicalize_mnemonic

END = b""
"""A sentinel instruction that follows each section, and is the target of every invalid branch."""

_NO_SOURCES, _NO_RESULTS, _NO_USES = (SourceOperand(),) * 4, (SINK,) * 3, (0,) * 7
_HANDLER_IDS = {name: index for index, name in enumerate(HANDLER_NAMES)}


def _get_struct_format(layout: Any) -> str:
    """Returns the `struct` format of the ctypes `layout`. `struct` packs several times as fast as ctypes."""
    if issubclass(layout, Structure):
        return "".join(_get_struct_format(field[1]) for field in layout._fields_)
    return _get_struct_format(layout._type_) * layout._length_ if issubclass(layout, Array) else str(layout._type_)


_MICRO_OP_STRUCT = struct.Struct(_get_struct_format(EncodedMicroOp))
_UNLINKED_FIELDS = (0, 0)
"""Placeholders for the instruction index and the next offset, which are set at load time."""


class TranslatedInstruction(NamedTuple):
    instruction: MCInst | None
    """With its canonical mnemonic."""
    micro_ops: bytes
    """Encoded with handler ids instead of handler addresses."""
    length: int
    """The number of micro-ops."""
    size: int
    is_branch: bool = False
    written: int = 0
    referenced: int = 0
    """Bit sets of the registers that it writes, and of all that it references."""
    rejection_reason: str | None = None


def _pack_registers(spans: Iterable[range]) -> int:
    return reduce(or_, ((1 << span.stop) - (1 << span.start) for span in spans), 0)


def unpack_registers(bits: int) -> frozenset[int]:
    return frozenset(index for index in range(bits.bit_length()) if bits >> index & 1)


class InstructionTranslator(dict[bytes, TranslatedInstruction]):
    """A cache keyed by instruction bytes. Micro-ops are position-independent, so all code objects share it."""

    def __init__(self, context: LoweringContext, track_definedness: bool, single_step: bool) -> None:
        self._context, self._track_definedness, self._single_step = context, track_definedness, single_step
        self._decoder = get_decoder(context.target)

    def __missing__(self, raw: bytes) -> TranslatedInstruction:
        self[raw] = translation = self._translate_bytes(raw)
        return translation

    def _translate_bytes(self, raw: bytes) -> TranslatedInstruction:
        if raw == END:
            return TranslatedInstruction(None, self._encode_micro_ops([make_halt(StopReason.BAD_JUMP)]), 1, 0)
        try:
            decoded_instruction = self._decoder.decode_instruction(raw)
        except DecodeError as error:
            return self._reject_instruction(None, raw, str(error), isinstance(error, IllegalEncodingError))
        instruction = canonicalize_mnemonic(decoded_instruction)
        try:
            micro_ops = lower_instruction(instruction, self._context)
        except (emit.UnsupportedError, emit.IllegalInstructionError) as error:
            reason = str(error).replace(instruction.mnemonic, decoded_instruction.mnemonic)
            return self._reject_instruction(instruction, raw, reason, isinstance(error, emit.IllegalInstructionError))
        if self._track_definedness:
            micro_ops = checks.instrument_micro_ops(instruction, micro_ops, self._context.target)
        if self._single_step:
            micro_ops = [make_halt(StopReason.STEP), *micro_ops]
        spans = [
            (role, get_indices(value)) for half in get_halves(instruction) for role, value in half.operands.items()
        ]
        written_mask = _pack_registers(span for role, span in spans if role in ("dst", "carry"))
        # Loads complete in order, so one may be issued while an earlier one to the same register is outstanding.
        is_load = instruction.encoding[1:3] != "op"
        uses = dict.fromkeys(span for role, span in spans if span and not (is_load and role == "dst"))
        encoded_ops, is_branch = self._encode_micro_ops(micro_ops, uses), instruction.mnemonic in BRANCHES
        referenced_mask = _pack_registers(span for _, span in spans)
        return TranslatedInstruction(
            instruction, encoded_ops, len(micro_ops), len(raw), is_branch, written_mask, referenced_mask
        )

    def _reject_instruction(
        self, instruction: MCInst | None, raw: bytes, reason: str, is_illegal: bool
    ) -> TranslatedInstruction:
        encoded_ops = self._encode_micro_ops(
            [make_halt(StopReason.ILLEGAL_INSTRUCTION if is_illegal else StopReason.UNSUPPORTED)]
        )
        return TranslatedInstruction(instruction, encoded_ops, 1, len(raw), rejection_reason=reason)

    def _encode_micro_ops(self, micro_ops: list[MicroOp], uses: Iterable[range] = ()) -> bytes:
        encoded_ops = []
        spans = tuple(span.start | len(span) << USE_SHIFT for span in uses)
        for micro_op in micro_ops:
            encoded_ops.append(
                _MICRO_OP_STRUCT.pack(
                    _HANDLER_IDS[micro_op.handler],
                    *chain(*(micro_op.sources + _NO_SOURCES)[:4]),
                    *(micro_op.results + _NO_RESULTS)[:3],
                    *(micro_op.mask, micro_op.immediate, micro_op.size, micro_op.access),
                    *(spans + _NO_USES)[:7],
                    *_UNLINKED_FIELDS,
                    _HANDLER_IDS[micro_op.target or ""],
                )
            )
            spans = ()
        return b"".join(encoded_ops)


get_translator = cache(InstructionTranslator)
