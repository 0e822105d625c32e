"""
Rules that prove a mutant equivalent in its launch, from the trace of the unmutated code.

They share no logic with the simulator's checks, and never see a verdict. Where a rule cannot decide, it does not apply.
"""

from collections.abc import Iterator
from enum import StrEnum

from harness.amdgcn.instruction import MCInst, OperandKind, SpecialSgpr
from harness.amdgcn.target import Target
from harness.amdgcn.wait_counters import get_wait_counts
from harness.sim.codegen.state import Space
from mutation.corpus import Program, Step
from mutation.mutants import (
    DEPENDENCY_FIELDS,
    DEPENDENCY_WAITS,
    INVALIDATES,
    WRITEBACKS,
    Mutant,
    MutantKind,
    is_cache_operation,
)

type Register = tuple[OperandKind, int]

_WAVE, _WORKGROUP, _AGENT = range(3)
"""Scopes, numbered as in gfx942's `sc1:sc0` and gfx12's `scope`."""
_SCOPE_WITHOUT_OPERATION = {
    "buffer_invl2": _AGENT,
    "buffer_wbinvl1": _WORKGROUP,
    "buffer_wbinvl1_vol": _WORKGROUP,
    "buffer_gl1_inv": _WORKGROUP,
    "buffer_gl0_inv": _WAVE,
}
_REGISTER_KINDS = (OperandKind.SGPR, OperandKind.VGPR, OperandKind.AGPR)
_RESULT_ROLES = ("dst", "carry")
_VCC = {(OperandKind.SGPR, SpecialSgpr.VCC + index) for index in range(2)}


class Rule(StrEnum):
    NOTHING_OUTSTANDING = "the wait completes no operation"
    COVERED_LATER = "a later wait or the wave's end precedes any use"
    NO_SGPR_DEPENDENCY = "no SGPR that a VALU has read is rewritten and read across the wait"
    NO_OBSERVER = "the remaining scope includes every observer"
    NO_LATER_LOAD = "no cached load follows the invalidate before another invalidate"
    NO_EARLIER_STORE = "the group stores nothing before the write-back"


def find_redundancy_rule(mutant: Mutant) -> Rule | None:
    match mutant.kind:
        case MutantKind.COUNTER_WAIT:
            rules = {_check_counter_wait(mutant, steps) for steps in mutant.program.waves.values()}
            return None if None in rules else Rule.COVERED_LATER if Rule.COVERED_LATER in rules else rules.pop()
        case MutantKind.DEPENDENCY_WAIT if mutant.counter in ("sa_sdst", "va_sdst", "va_vcc"):
            has_dependency = any(_has_sgpr_dependency(mutant, steps) for steps in mutant.program.waves.values())
            return None if has_dependency else Rule.NO_SGPR_DEPENDENCY
        case MutantKind.CACHE_OPERATION | MutantKind.SCOPE_BIT:
            return _check_coherence(mutant)
    return None


def _get_registers(instruction: MCInst, *, results: bool) -> set[Register]:
    registers = {
        (operand.kind, operand.value + index)
        for component in (instruction, *instruction.halves)
        for role, operand in component.operands.items()
        if operand.kind in _REGISTER_KINDS and (role in _RESULT_ROLES) == results
        for index in range(operand.dwords)
    }
    reads_vcc = instruction.mnemonic.startswith(("s_cbranch_vcc", "v_div_fmas")) or any(
        "cndmask" in half.mnemonic for half in instruction.halves
    )
    return registers | _VCC if reads_vcc and not results else registers


def _list_counters(step: Step, target: Target) -> Iterator[str]:
    """Yield the counters that the completion of `step` depends on."""
    instruction, is_split = step.instruction, target.has_extended_wait_counts
    if instruction.encoding == "smem" or instruction.mnemonic.startswith("s_sendmsg"):
        yield "kmcnt" if is_split else "lgkmcnt"
    if Space.LDS in step.spaces:
        yield "dscnt" if is_split else "lgkmcnt"
    if step.spaces - {Space.LDS} or is_cache_operation(instruction):
        if "dst" in instruction.operands or instruction.mnemonic.startswith(INVALIDATES) or not target.has_gfx11_insts:
            yield "loadcnt" if is_split else "vmcnt"
        else:
            yield "storecnt" if is_split else "vscnt"


def _retire_operations(operations: list[Step], count: int) -> list[Step]:
    """Return those of `operations` that may remain after a wait for `count`, assuming as little order as possible."""
    if not count:
        return []
    ordered_times = [
        step.time
        for step in operations
        if step.instruction.encoding not in ("smem", "flat")
        and step.spaces
        and not is_cache_operation(step.instruction)
    ]
    retired_times = set(ordered_times[:-count])
    return [step for step in operations if step.time not in retired_times]


def _is_shared_access(step: Step) -> bool:
    return bool(step.spaces - {Space.PRIVATE})


def _is_write(step: Step) -> bool:
    is_load = any(word in step.instruction.mnemonic for word in ("load", "read", "permute", "swizzle"))
    return _is_shared_access(step) and not is_load


def _may_depend_on(step: Step, operation: Step, program: Program) -> bool:
    """Whether `step` may need `operation` to be complete. Any shared access may be part of a synchronisation."""
    instruction = step.instruction
    registers = _get_registers(instruction, results=False) | _get_registers(instruction, results=True)
    if registers & _get_registers(operation.instruction, results=True) or "movrel" in instruction.mnemonic:
        return True
    if instruction.mnemonic.startswith(("s_set_gpr_idx", "s_sendmsg")) and "dst" in operation.instruction.operands:
        return True
    if len(program.waves) == 1 or not (_is_shared_access(operation) or is_cache_operation(operation.instruction)):
        return False
    if not (instruction.mnemonic.startswith("s_barrier") or is_cache_operation(instruction) or _is_shared_access(step)):
        return False
    return not (is_cache_operation(operation.instruction) and _check_cache_operation([operation], program))


def _check_counter_wait(mutant: Mutant, steps: list[Step]) -> Rule | None:
    target, counter = mutant.program.code.target, mutant.counter
    original_count = get_wait_counts(mutant.decode_original(), target)[counter]
    mutated_count = get_wait_counts(mutant.decode_replacement()[0], target).get(counter)
    operations: list[Step] = []
    exposed_operations: list[Step] = []  # Complete in the original, and perhaps outstanding in the mutant.
    rule = Rule.NOTHING_OUTSTANDING
    for step in steps:
        is_mutated = step.offset == mutant.offset
        count = mutated_count if is_mutated else get_wait_counts(step.instruction, target).get(counter)
        if is_mutated:
            exposed_operations = exposed_operations + operations[: max(len(operations) - original_count, 0)]
        if count is not None:
            operations = _retire_operations(operations, count)
        if count is not None or is_mutated:
            exposed_times = {operation.time for operation in exposed_operations}
            exposed_operations = [operation for operation in operations if operation.time in exposed_times]
        if exposed_operations:
            rule = Rule.COVERED_LATER
            if any(_may_depend_on(step, operation, mutant.program) for operation in exposed_operations):
                return None
        if counter in _list_counters(step, target):
            operations.append(step)
    return rule


def _has_sgpr_dependency(mutant: Mutant, steps: list[Step]) -> bool:
    """Each of these hazards starts with a VALU's read of an SGPR pair, then needs a write and a further read."""
    mask, writer_prefix = DEPENDENCY_FIELDS[mutant.counter], "s_" if mutant.counter == "sa_sdst" else "v_"
    pairs_read_by_valu, pending_registers, exposed_registers = set[int](), set[int](), set[int]()
    for step in steps:
        instruction = step.instruction
        if step.offset == mutant.offset:
            exposed_registers |= pending_registers
        elif instruction.mnemonic in DEPENDENCY_WAITS and not instruction.modifiers.get("simm16", 0) & mask:
            pending_registers, exposed_registers = set(), set()
        sources, results = (
            {index for kind, index in _get_registers(instruction, results=is_result) if kind is OperandKind.SGPR}
            for is_result in (False, True)
        )
        if exposed_registers & (sources | results if instruction.encoding == "sopk" else sources):
            return True
        if instruction.mnemonic.startswith("v_"):
            pairs_read_by_valu |= {index // 2 for index in sources}
        if instruction.mnemonic.startswith(writer_prefix) and instruction.encoding != "smem":
            pending_registers |= {index for index in results if index // 2 in pairs_read_by_valu}
    return False


def _get_scope(instruction: MCInst, target: Target) -> int:
    modifiers = instruction.modifiers
    if target.has_extended_wait_counts:
        return modifiers.get("scope", _WAVE)
    if target.has_gfx11_insts:
        return _AGENT if "glc" in modifiers else _WAVE
    if target.processor == "gfx90a":  # A group's waves share the L1 cache, and the agent shares the L2 cache.
        return _AGENT + 1 if instruction.mnemonic == "buffer_wbl2" else _AGENT if "glc" in modifiers else _WORKGROUP
    if "atomic" in instruction.mnemonic:
        return _AGENT + modifiers.get("sc1", 0)
    return 2 * modifiers.get("sc1", 0) + modifiers.get("sc0", 0)


def _get_observer_scope(program: Program) -> int:
    group_count = len({group for group, _ in program.waves})
    return _AGENT if group_count > 1 else _WORKGROUP if len(program.waves) > 1 else _WAVE


def _get_scope_without(instruction: MCInst, target: Target) -> int:
    """Return the widest scope that stays coherent without the cache operation `instruction`."""
    if instruction.mnemonic in _SCOPE_WITHOUT_OPERATION:
        return _SCOPE_WITHOUT_OPERATION[instruction.mnemonic]
    if instruction.mnemonic.startswith(WRITEBACKS) and (target.processor == "gfx90a" or target.has_gfx11_insts):
        return _AGENT  # The agent has one L2 cache.
    return _WAVE if target.has_gfx11_insts else _WORKGROUP


def _is_invalidate_used(invalidate: Step, program: Program, *, mutated_offset: int) -> bool:
    """Whether a later load may hit the cache that `invalidate` clears, with no equal invalidate between them."""
    target, observer_scope = program.code.target, _get_observer_scope(program)
    instruction = invalidate.instruction
    # Every acquire has its own workgroup-scope invalidate. A wider one also serves the group's other waves.
    serves_one_wave = instruction.mnemonic == "buffer_gl0_inv" or instruction.modifiers.get("scope") == _WORKGROUP
    for (group, _), steps in program.waves.items():
        if group != invalidate.group or (serves_one_wave and not any(step is invalidate for step in steps)):
            continue
        for step in (step for step in steps if step.time > invalidate.time):
            if step.instruction == instruction and step.offset != mutated_offset:
                break
            is_load = Space.GLOBAL in step.spaces and not _is_write(step)
            if is_load and _get_scope(step.instruction, target) < observer_scope:
                return True
    return False


def _check_cache_operation(executions: list[Step], program: Program) -> Rule | None:
    """Return the rule by which `executions`, all of one cache operation, have no effect."""
    instruction, offset = executions[0].instruction, executions[0].offset
    if _get_scope_without(instruction, program.code.target) >= _get_observer_scope(program):
        return Rule.NO_OBSERVER
    if instruction.mnemonic.startswith(INVALIDATES):
        is_used = any(_is_invalidate_used(step, program, mutated_offset=offset) for step in executions)
        return None if is_used else Rule.NO_LATER_LOAD
    last_times = {step.group: step.time for step in sorted(executions, key=lambda step: step.time)}
    steps = (step for steps in program.waves.values() for step in steps)
    stores = (step for step in steps if Space.GLOBAL in step.spaces and "store" in step.instruction.mnemonic)
    return None if any(step.time < last_times.get(step.group, 0) for step in stores) else Rule.NO_EARLIER_STORE


def _check_coherence(mutant: Mutant) -> Rule | None:
    program = mutant.program
    executions = [step for steps in program.waves.values() for step in steps if step.offset == mutant.offset]
    if mutant.kind is MutantKind.SCOPE_BIT:
        remaining_scope = _get_scope(mutant.decode_replacement()[0], program.code.target)
        if remaining_scope >= _get_observer_scope(program):
            return Rule.NO_OBSERVER
    if is_cache_operation(executions[0].instruction):
        return _check_cache_operation(executions, program)
    return None if any(Space.GLOBAL in step.spaces for step in executions) else Rule.NO_OBSERVER
