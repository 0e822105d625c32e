"""
Recognises, where no `AccessTable` applies, atomic accesses that have non-atomic encodings.

An atomic load of LDS, or of global memory at workgroup scope, is an ordinary load instruction. So is any atomic store.
"""

import re
from collections.abc import Hashable, Iterable, Iterator
from itertools import takewhile

from harness.amdgcn.instruction import MCInst
from harness.sim.codegen.state import Access
from harness.sim.runtime.liveness import is_discarded
from harness.sim.runtime.loaded_code import LoadedCodeObject
from harness.sim.translate import dataflow
from harness.sim.translate.dataflow import LOOKAHEAD_LIMIT, get_registers, get_uses_and_defs, is_cmpxchg
from harness.sim.translate.lowering.emit import get_halves

_EXCHANGES = re.compile(r"swap|cmpst|xchg")
_SIDE_EFFECTS = re.compile(r"s_barrier|s_endpgm|s_setpc|s_swappc|ds_write|global_store")
_SUBWORD_ACCESSES = re.compile(r"byte|short|_[biu](8|16)|_d16")
_ACCUMULATORS = re.compile(r"mac_|s_addk|s_mulk|dot\dc")
_ITERATIONS = 4
_PEELED_LOOKAHEAD = 40
_NO_INSTRUCTION = MCInst("s_endpgm", "sopp", 0, {}, {})


def is_exchange(code: LoadedCodeObject, index: int) -> bool:
    """A lock is acquired with an exchange and released with a store."""
    return bool(_EXCHANGES.search(_get_instruction(code, index).mnemonic))


def is_coherent_load(code: LoadedCodeObject, index: int) -> bool:
    """Whether the instruction is a load that bypasses a cache, as atomic and volatile ones do."""
    micro_ops = code.micro_ops
    start, end = micro_ops["instruction_index"].searchsorted([index, index + 1])
    return Access.COHERENT_LOAD in micro_ops["access"][start:end]


def is_subword_access(code: LoadedCodeObject, index: int) -> bool:
    return bool(_SUBWORD_ACCESSES.search(_get_instruction(code, index).mnemonic))


def is_stored_by(code: LoadedCodeObject, load_index: int, store_index: int) -> bool:
    """Whether the data of the store derives from the result of the load, which precedes it in the same function."""
    if code.get_position(load_index)[0] != code.get_position(store_index)[0]:
        return False
    store, path = _get_instruction(code, store_index), range(load_index + 1, store_index + 1)
    return any(user is store for user, _ in _find_dependents(code, _get_instruction(code, load_index), path))


def is_synchronising_read(code: LoadedCodeObject, index: int) -> bool:
    """Whether the loaded value is unused, is the compare value of a cmpxchg, or ends a spin loop."""
    load = _get_instruction(code, index)
    if "dst" not in load.operands:
        return False
    if is_discarded(code, index):  # LLVM emits this for an idempotent atomic, such as `xor 0`.
        return True
    if is_compare_value(code, index):
        return True
    # The loop's first iteration may have been peeled, so the load in the loop may be a copy of this one.
    window = range(index, min(index + _PEELED_LOOKAHEAD, len(code)))
    copy_indices = (
        other_index for other_index in window if _get_instruction(code, other_index).mnemonic == load.mnemonic
    )
    return any(
        _find_controlling_path(code, index, copy_index) and _is_polled(code, copy_index) for copy_index in copy_indices
    )


def is_compare_value(code: LoadedCodeObject, index: int) -> bool:
    """Whether a cmpxchg uses the loaded value as its compare value. One that it only stores is ordinary data."""
    function = code.get_position(index)[0]
    window = range(index + 1, min(index + LOOKAHEAD_LIMIT, len(code)))
    positions = takewhile(lambda position: code.get_position(position)[0] == function, window)
    users = _find_dependents(code, _get_instruction(code, index), positions)
    return any(is_cmpxchg(user.mnemonic) and inputs & dataflow.get_compare_registers(user) for user, inputs in users)


def _is_polled(code: LoadedCodeObject, index: int) -> bool:
    cycle = _find_controlling_path(code, index, index)
    return bool(cycle) and _has_invariant_address(code, cycle)


def _get_instruction(code: LoadedCodeObject, index: int) -> MCInst:
    return code.get_translated(index).instruction or _NO_INSTRUCTION


def _find_controlling_path(code: LoadedCodeObject, start: int, end: int) -> list[int]:
    """Returns a path from the load `start` to `end` with no side effect and a branch on the loaded value, or []."""
    load = _get_instruction(code, start)
    predecessors: dict[int, int] = {}
    edges = [(start, start + 1)]
    while edges and len(predecessors) < LOOKAHEAD_LIMIT:
        source, position = edges.pop()
        instruction = _get_instruction(code, position)
        if position in predecessors or _SIDE_EFFECTS.match(instruction.mnemonic):
            continue
        predecessors[position] = source
        if position == end:
            path = [position]
            while predecessors[path[0]] != start:
                path.insert(0, predecessors[path[0]])
            has_branch = any(user.mnemonic.startswith("s_cbranch") for user, _ in _find_dependents(code, load, path))
            return path if has_branch else []
        # Visit the fall-through first, because a taken branch skips the code that only some lanes run.
        if (target := code.get_branch_target(position)) is not None:
            edges.append((position, target))
        if instruction.mnemonic != "s_branch":
            edges.append((position, position + 1))
    return []


def _find_dependents(
    code: LoadedCodeObject, load: MCInst, path: Iterable[int]
) -> Iterator[tuple[MCInst, set[Hashable]]]:
    """Yields each instruction on `path` that depends on the value of `load`, with the dependent registers it reads."""
    _, derived_registers = get_uses_and_defs(load)
    for instruction in (half for position in path for half in get_halves(_get_instruction(code, position))):
        uses, defs = get_uses_and_defs(instruction)
        if _ACCUMULATORS.search(instruction.mnemonic):
            uses |= defs
        if inputs := derived_registers & uses:
            yield instruction, inputs
        # A cmpxchg returns the old memory value, which does not depend on its operands.
        if inputs and not is_cmpxchg(instruction.mnemonic):
            derived_registers |= defs
        else:
            derived_registers -= defs
        if not derived_registers:
            return


def _has_invariant_address(code: LoadedCodeObject, cycle: list[int]) -> bool:
    """Applies value numbering to a few iterations of `cycle`, which ends at the load, and compares its addresses."""
    values: dict[Hashable, int] = {}
    addresses = []
    body = [(position, half) for position in cycle for half in get_halves(_get_instruction(code, position))]
    for iteration in range(_ITERATIONS):
        for position, instruction in body:
            uses, defs = get_uses_and_defs(instruction)
            if position == cycle[-1]:
                addresses.append(list(map(values.get, get_registers(instruction, "address", "base", "soffset"))))
            is_memory_access = (
                instruction.encoding in ("ds", "flat", "global", "smem") or "address" in instruction.operands
            )
            operands = (
                iteration if is_memory_access else frozenset((register, values.get(register)) for register in uses)
            )
            values |= dict.fromkeys(defs, hash((position, operands)))
    return addresses[-1] == addresses[-2]
