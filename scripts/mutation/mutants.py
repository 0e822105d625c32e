"""Lists the edits of executed instructions, and applies one to a code object's bytes."""

from collections import defaultdict
from collections.abc import Iterator
from enum import StrEnum
from itertools import pairwise
from typing import NamedTuple

from harness.amdgcn.code_object import CodeObject
from harness.amdgcn.decoder import DecodeError, get_decoder
from harness.amdgcn.instruction import VECTOR_MEMORY_ENCODINGS, MCInst, OperandKind
from harness.amdgcn.target import Target
from harness.amdgcn.wait_counters import get_wait_counts
from mutation.corpus import Program

INVALIDATES = ("buffer_wbinvl1", "buffer_inv", "buffer_gl0_inv", "buffer_gl1_inv", "global_inv")
WRITEBACKS = ("buffer_wbl2", "global_wb")
DEPENDENCY_WAITS = ("s_waitcnt_depctr", "s_wait_alu")
DEPENDENCY_FIELDS = {
    "va_vdst": 0xF000,
    "va_sdst": 0x0E00,
    "va_ssrc": 0x0100,
    "vm_vsrc": 0x001C,
    "va_vcc": 0x0002,
    "sa_sdst": 0x0001,
}
"""The mask of each field in the immediate. All ones means no wait."""
_S_NOP = (0xBF800000).to_bytes(4, "little")


class MutantKind(StrEnum):
    NOP = "s_nop"
    COUNTER_WAIT = "counter wait"
    DEPENDENCY_WAIT = "dependency wait"
    CACHE_OPERATION = "cache operation"
    SCOPE_BIT = "scope bit"


class Mutant(NamedTuple):
    program: Program
    kind: MutantKind
    offset: int
    replacement: bytes
    counter: str = ""
    """The counter or dependency field whose wait is weakened."""

    def decode_original(self) -> MCInst:
        return get_decoder(self.program.code.target).decode_instruction(self.program.get_encoding(self.offset))

    def decode_replacement(self) -> list[MCInst]:
        decoder = get_decoder(self.program.code.target)
        return [decoder.decode_instruction(encoding) for encoding in decoder.split_instructions(self.replacement)]

    def patch_code(self) -> CodeObject:
        code = self.program.code
        section = next(section for section in code.sections if 0 <= self.offset - section.offset < section.size)
        header = next(header for header in code.elf.sections if header.name == section.name)
        start, data = header.file_offset + self.offset - section.offset, bytearray(code.data)
        data[start : start + len(self.replacement)] = self.replacement
        return CodeObject(bytes(data))


def is_cache_operation(instruction: MCInst) -> bool:
    return instruction.mnemonic.startswith((*INVALIDATES, *WRITEBACKS))


def list_mutants(program: Program) -> Iterator[Mutant]:
    target, predecessors = program.code.target, defaultdict[int, set[int]](set)
    instructions = {step.offset: step.instruction for steps in program.waves.values() for step in steps}
    for steps in program.waves.values():
        for previous_step, step in pairwise(steps):
            predecessors[step.offset].add(previous_step.offset)
    for offset, instruction in sorted(instructions.items()):
        encoding, immediate = program.get_encoding(offset), instruction.modifiers.get("simm16", 0)
        if instruction.mnemonic == "s_nop":
            if immediate:
                yield Mutant(program, MutantKind.NOP, offset, _set_immediate(encoding, immediate - 1))
            elif predecessors[offset + 4] == {offset} and _is_position_independent(instructions[offset + 4]):
                # Any 4-byte filler is a wait state, so the `s_nop 0` goes after the instruction that it protects.
                yield Mutant(program, MutantKind.NOP, offset, program.get_encoding(offset + 4) + encoding)
        elif instruction.mnemonic in DEPENDENCY_WAITS:
            for name, mask in DEPENDENCY_FIELDS.items():
                if immediate & mask != mask:
                    replacement = _set_immediate(encoding, immediate | mask)
                    yield Mutant(program, MutantKind.DEPENDENCY_WAIT, offset, replacement, name)
        elif instruction.encoding in VECTOR_MEMORY_ENCODINGS or is_cache_operation(instruction):
            if is_cache_operation(instruction):
                yield Mutant(program, MutantKind.CACHE_OPERATION, offset, _S_NOP * (len(encoding) // 4))
            for replacement in _clear_scope_bits(encoding, instruction, target):
                yield Mutant(program, MutantKind.SCOPE_BIT, offset, replacement)
        for counter, count in get_wait_counts(instruction, target).items():
            for weakened_immediate in _weaken_wait(instruction, counter, count, target):
                replacement = _set_immediate(encoding, weakened_immediate)
                yield Mutant(program, MutantKind.COUNTER_WAIT, offset, replacement, counter)


def _set_immediate(encoding: bytes, immediate: int) -> bytes:
    return immediate.to_bytes(2, "little") + encoding[2:]


def _is_position_independent(instruction: MCInst) -> bool:
    has_literal = any(operand.kind is OperandKind.LITERAL for operand in instruction.operands.values())
    may_be_relocated = has_literal and instruction.encoding.startswith("sop")
    return instruction.encoding != "sopp" and not may_be_relocated and "pc_b64" not in instruction.mnemonic


def _weaken_wait(instruction: MCInst, counter: str, count: int, target: Target) -> list[int]:
    """Return the immediates that do not wait for `counter`, and that allow one more operation than `count`."""
    immediate = instruction.modifiers.get("simm16", 0)

    def get_count(candidate: int) -> int | None:
        return get_wait_counts(instruction._replace(modifiers={"simm16": candidate}), target).get(counter)

    bits = [1 << bit for bit in range(16) if get_count(immediate ^ (1 << bit)) != count]
    mask = sum(bits)
    incremented_field = sum(bit for index, bit in enumerate(bits) if ((count + 1) >> index) & 1)
    return sorted({immediate | mask, (immediate & ~mask) | incremented_field}) if bits else []


def _clear_scope_bits(encoding: bytes, instruction: MCInst, target: Target) -> Iterator[bytes]:
    """Yield `encoding` without each of its scope bits. The decoder identifies them, so no layout is repeated here."""
    names = {"scope", "sc1"}
    if "atomic" not in instruction.mnemonic:  # An atomic's bit selects whether it returns the old value.
        names |= {"sc0", "glc"} if "load" in instruction.mnemonic else {"sc0"}
    if not names & instruction.modifiers.keys():
        return
    word = int.from_bytes(encoding, "little")
    for bit in (bit for bit in range(word.bit_length()) if (word >> bit) & 1):
        candidate = (word ^ (1 << bit)).to_bytes(len(encoding), "little")
        try:
            decoded = get_decoder(target).decode_instruction(candidate)
        except DecodeError:
            continue
        changed_names = {name for name, _ in decoded.modifiers.items() ^ instruction.modifiers.items()}
        if (
            decoded._replace(modifiers=instruction.modifiers, syntax=instruction.syntax) == instruction
            and changed_names
            and changed_names <= names
        ):
            yield candidate
