"""Liveness analysis of the result of a load."""

import re

from harness.amdgcn.instruction import MCInst
from harness.sim.runtime.loaded_code import LoadedCodeObject
from harness.sim.translate.dataflow import EXEC_HALVES, LOOKAHEAD_LIMIT, get_registers

type _StackSlot = tuple[frozenset[int], int]
"""The base registers and the offset of a byte of the stack."""

_UNANALYZABLE = re.compile(r"s_setpc|s_swappc|s_call|movrel|gpr_idx|cmpx")
_USE_DESTINATION = re.compile(r"mac|16|dot|swap|lane|cmov|addk|mulk|bitset")
"""Opcodes that may read their destination, or preserve part of it."""
_PARTIAL_MODIFIERS = re.compile(r"dst_sel|dpp|_mask")
_COPIES = re.compile(r"[sv]_mov_b(32|64)|v_accvgpr_(read|write|mov)_b32")
_STACK_TRANSFERS = re.compile(r"(buffer|scratch)_(load|store)_(dword(x\d)?|b32|b64|b96|b128)")
_PRIVATE_ENCODINGS = ("flat", "scratch", "mubuf")


def is_discarded(loaded_code: LoadedCodeObject, index: int) -> bool:
    """Whether every path from the load at `index` overwrites its result, or ends, before using it or a copy."""
    load = loaded_code.get_translated(index).instruction
    if not load or not (destinations := get_registers(load, "dst")):
        return False
    # A write under a narrower EXEC only masks a live register, until EXEC changes again.
    # `depth` counts the narrowings.
    worklist = [(index + 1, destinations, frozenset[int](), 0, frozenset[_StackSlot]())]
    visited = set()
    while worklist:
        position, live_regs, masked_regs, depth, slots = state = worklist.pop()
        if not (live_regs or slots) or state in visited:
            continue
        visited.add(state)
        instruction = loaded_code.get_translated(position).instruction
        if not instruction or len(visited) > LOOKAHEAD_LIMIT or _UNANALYZABLE.search(name := instruction.mnemonic):
            return False
        defs, accessed_slots = get_registers(instruction, "dst"), _get_stack_slots(instruction)
        uses, is_copy = _get_read_registers(instruction) & (live_regs - masked_regs), False
        if slots and _may_alias_slots(instruction, accessed_slots, slots):
            return False
        if accessed_slots and defs:
            is_copy = bool(accessed_slots & slots)
        elif accessed_slots and uses and uses <= get_registers(instruction, "data"):
            slots, uses = slots | accessed_slots, frozenset()
        elif uses and _COPIES.fullmatch(name) and not instruction.modifiers:
            is_copy, uses = True, frozenset()
        if uses:
            return False
        if name.startswith("s_and_saveexec"):
            depth += 1
        elif name.startswith("s_or_b") and defs & EXEC_HALVES:
            masked_regs, depth = frozenset(), max(depth - 1, 0)
        elif "exec_b" in name or defs & EXEC_HALVES:
            return False
        elif is_copy:
            live_regs, masked_regs = live_regs | defs, masked_regs - defs
        elif depth:
            masked_regs |= defs & live_regs
        else:
            live_regs -= defs
        if (target := loaded_code.get_branch_target(position)) is not None:
            worklist.append((target, live_regs, masked_regs, depth, slots))
        if name not in ("s_branch", "s_endpgm"):
            worklist.append((position + 1, live_regs, masked_regs, depth, slots))
    return True


def _get_stack_slots(instruction: MCInst) -> frozenset[_StackSlot]:
    """Returns the slots of a load or store at a fixed offset in the stack, and none for any other instruction."""
    if not _STACK_TRANSFERS.fullmatch(instruction.mnemonic) or "address" in instruction.operands:
        return frozenset()
    base = get_registers(instruction, "base", "soffset")
    # LLVM keeps the stack's buffer resource in s[0:3]. Another resource may be for global memory.
    if instruction.encoding == "mubuf" and min(get_registers(instruction, "base")) != 0:
        return frozenset()
    start, size = instruction.modifiers.get("offset", 0), 4 * len(get_registers(instruction, "dst", "data"))
    return frozenset((base, offset) for offset in range(start, start + size))


def _may_alias_slots(instruction: MCInst, accessed_slots: frozenset[_StackSlot], slots: frozenset[_StackSlot]) -> bool:
    """Whether `instruction` changes the base of one of `slots`, or may read one through another address."""
    defs, bases = get_registers(instruction, "dst", "carry"), {base for base, _ in slots}
    if defs and instruction.encoding in _PRIVATE_ENCODINGS:
        return bases != {base for base, _ in accessed_slots}
    return any(defs & base for base in bases)


def _get_read_registers(instruction: MCInst) -> frozenset[int]:
    """Returns the registers that `instruction` reads, including a destination that it does not fully overwrite."""
    is_partial = any(map(_PARTIAL_MODIFIERS.search, instruction.modifiers))
    uses_destination = is_partial or _USE_DESTINATION.search(instruction.mnemonic)
    return get_registers(instruction, *(role for role in instruction.operands if role != "dst" or uses_destination))
