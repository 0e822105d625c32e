"""Tracks machine instructions across the backend's MIR dumps, to find the pass that created each one."""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from harness.triage.bisect.log import IrDump
from harness.triage.machine_code import get_mnemonic

_LINE = re.compile(r"^(?:\d+B)?\s+((?:(?P<defs>[^=\n]*) = )?(?:[a-z-]+ )*(?P<opcode>[A-Z][A-Z0-9_]\w+)\b.*)$")
_BLOCK = re.compile(r"(\d+B\s+)?bb\.\d")
_LIVENESS = re.compile(r"\b(?:killed|dead|renamable|undef|internal) |, debug-\w+ .*")
_IGNORED_OPCODES = re.compile(r"S_WAITCNT.*|S_NOP|S_CLAUSE|S_DELAY_ALU|COPY|KILL|IMPLICIT_DEF|BUNDLE|CFI_.*|DBG_.*")
_IMPLICIT_USE = re.compile(r"implicit (\$(?:scc|vcc|m0))\b")
"""Registers that instructions define implicitly, and that the register allocator does not manage."""
_CONTEXT_LINE_COUNT = 3


class MachineInstruction(NamedTuple):
    text: str
    opcode: str
    block: int
    origin: str
    """The name of the pass that created the instruction."""

    def writes_register(self, register: str) -> bool:
        return f"implicit-def {register}" in self.text or self.text.startswith(f"{register} = ")


@dataclass(frozen=True)
class SuspectInstruction:
    """An instruction that may cause the fault, and the backend pass, possibly unskippable, that created it."""

    pass_name: str
    function: str
    description: str
    listing: tuple[str, ...]


class _MirSnapshot:
    """The MIR of a function after one pass."""

    def __init__(self, dump: IrDump, predecessor: _MirSnapshot | None) -> None:
        self.name = dump.name
        instructions, block = [], 0
        for line in dump.text.splitlines():
            if _BLOCK.match(line):
                block += 1
            elif block and (instruction := _parse_instruction(line)):
                instructions.append(MachineInstruction(*instruction, block, dump.name))
        self.instructions: list[MachineInstruction] = instructions
        self.previous_indices = _match_instructions(predecessor.instructions, instructions) if predecessor else {}
        """Maps the index of each instruction that predates the pass to its index in the previous snapshot."""
        for index, previous_index in self.previous_indices.items():
            assert predecessor
            instructions[index] = instructions[index]._replace(origin=predecessor.instructions[previous_index].origin)

    def find_last_writer(self, reader: int, register: str) -> int | None:
        block = self.instructions[reader].block
        earlier_indices = (index for index in reversed(range(reader)) if self.instructions[index].block == block)
        return next((index for index in earlier_indices if self.instructions[index].writes_register(register)), None)

    def format_listing(self, start: int, stop: int, highlights: Iterable[int]) -> tuple[str, ...]:
        marked_indices = set(highlights)
        indices = range(max(start, 0), min(stop + 1, len(self.instructions)))
        return tuple(("> " if index in marked_indices else "  ") + self.instructions[index].text for index in indices)


@lru_cache(maxsize=2**14)
def _parse_instruction(line: str) -> tuple[str, str] | None:
    """Return the text and opcode of `line`, or None. Cached, because consecutive dumps share most lines."""
    match = _LINE.match(line)
    return (_LIVENESS.sub("", match[1]), match["opcode"]) if match else None


_MATCH_KEYS: tuple[Callable[[MachineInstruction], object], ...] = (
    lambda instruction: instruction.text,
    lambda instruction: (instruction.opcode, instruction.text.partition(" = ")[0]),
    lambda instruction: (instruction.opcode, instruction.text.partition(" :: ")[2]),  # The memory operands.
    lambda instruction: re.sub(r"_(e32|e64|term|OFFEN|OFFSET|SADDR)$", "", instruction.opcode),
)


def _match_instructions(old_mir: Sequence[MachineInstruction], new_mir: Sequence[MachineInstruction]) -> dict[int, int]:
    """Map indices in `new_mir` to indices in `old_mir`. MIR has no instruction ids, so similar ones pair in order."""
    previous_indices: dict[int, int] = {}
    for get_key in _MATCH_KEYS:
        matched_indices, free_indices = set(previous_indices.values()), defaultdict[object, deque[int]](deque)
        for index, instruction in enumerate(old_mir):
            if index not in matched_indices:
                free_indices[get_key(instruction)].append(index)
        for index, instruction in enumerate(new_mir):
            if index not in previous_indices and (candidates := free_indices.get(get_key(instruction))):
                previous_indices[index] = candidates.popleft()
    return previous_indices


def _parse_snapshots(dumps: Iterable[IrDump]) -> list[_MirSnapshot]:
    snapshots: list[_MirSnapshot] = []
    for dump in dumps:
        if "# Machine code for function" in dump.text:
            snapshots.append(_MirSnapshot(dump, snapshots[-1] if snapshots else None))
    return snapshots


def find_instruction_origin(
    dumps: Sequence[IrDump], function: str, listing: Mapping[int, str], offset: int
) -> SuspectInstruction | None:
    """Find the pass that created the instruction at `offset`. None if the last dump does not align with `listing`."""
    if not (snapshots := _parse_snapshots(dumps)) or offset not in listing:
        return None
    last_snapshot, mnemonic = snapshots[-1], get_mnemonic(listing[offset])
    code_offsets = [code_offset for code_offset, text in listing.items() if get_mnemonic(text) == mnemonic]
    # MIR adds a suffix for the addressing form.
    opcodes = (instruction.opcode.lower() for instruction in last_snapshot.instructions)
    mir_indices = [index for index, opcode in enumerate(opcodes) if f"{opcode}_".startswith(f"{mnemonic}_")]
    if len(code_offsets) != len(mir_indices):
        return None
    index = mir_indices[code_offsets.index(offset)]
    description = f"brings in the faulting instruction, {listing[offset]}"
    context = last_snapshot.format_listing(index - _CONTEXT_LINE_COUNT, index, [index])
    return SuspectInstruction(last_snapshot.instructions[index].origin, function, description, context)


def trace_change(baseline: IrDump, dumps: Sequence[IrDump], function: str) -> SuspectInstruction | None:
    """
    Track the instructions that `dumps[0]` has and `baseline` lacks, to a later pass that inserts code near them.

    An insertion that clobbers a register that a tracked instruction reads has priority over an adjacent insertion.
    """
    snapshots = _parse_snapshots([baseline, *dumps])
    if len(snapshots) < 3:
        return None
    original_texts = {instruction.text for instruction in snapshots[0].instructions}
    indices = {index for index, member in enumerate(snapshots[1].instructions) if member.text not in original_texts}
    adjacent_suspect = None
    for old_mir, snapshot in pairwise(snapshots[1:]):
        indices = {index for index, previous_index in snapshot.previous_indices.items() if previous_index in indices}
        insertions = set(range(len(snapshot.instructions))) - snapshot.previous_indices.keys()
        additions = {
            index for index in insertions if not _IGNORED_OPCODES.fullmatch(snapshot.instructions[index].opcode)
        }
        for index in sorted(indices):
            if suspect := _find_clobber(old_mir, snapshot, index, additions, function):
                return suspect
            if not adjacent_suspect and index - 1 in additions:
                insertion, changed_instruction = snapshot.instructions[index - 1 : index + 1]
                description = f"inserts {insertion.opcode} before the changed {changed_instruction.opcode}"
                listing = snapshot.format_listing(index - 1 - _CONTEXT_LINE_COUNT, index, additions)
                adjacent_suspect = SuspectInstruction(snapshot.name, function, description, listing)
    return adjacent_suspect


def _find_clobber(
    old_mir: _MirSnapshot, snapshot: _MirSnapshot, reader: int, additions: set[int], function: str
) -> SuspectInstruction | None:
    current_indices = {previous_index: index for index, previous_index in snapshot.previous_indices.items()}
    for register in _IMPLICIT_USE.findall(snapshot.instructions[reader].text):
        old_writer = old_mir.find_last_writer(snapshot.previous_indices[reader], register)
        if old_writer not in current_indices or snapshot.find_last_writer(reader, register) not in additions:
            continue
        writer = current_indices[old_writer]
        intervening_indices = [index for index in range(writer, reader) if index in additions]
        if clobbers := [
            index for index in intervening_indices if snapshot.instructions[index].writes_register(register)
        ]:
            opcodes = " and ".join(dict.fromkeys(snapshot.instructions[index].opcode for index in clobbers))
            endpoints = f"{snapshot.instructions[writer].opcode} and {snapshot.instructions[reader].opcode}"
            description = f"inserts {opcodes}, overwriting {register[1:].upper()} between {endpoints}"
            listing = snapshot.format_listing(writer, reader, clobbers)
            return SuspectInstruction(snapshot.name, function, description, listing)
    return None
