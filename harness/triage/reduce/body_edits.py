"""Proposals that edit blocks and instructions. None introduces `undef`, `poison` or a null pointer."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from harness.ir import Block, Function, Instruction, Module, Rewriter
from harness.triage.reduce.candidate import Candidate, Proposal, split_into_chunks
from harness.triage.reduce.module_edits import apply_edit

_DIVISION = re.compile(r"[us](div|rem)")


def get_constant(ir_type: str, *, zero: bool = True) -> str | None:
    """Return a zero or, without `zero`, a one of `ir_type`. None if there is none, or it may contain a pointer."""
    if re.fullmatch(r"i\d+", ir_type):
        return ("false" if zero else "true") if ir_type == "i1" else ("0" if zero else "1")
    return "zeroinitializer" if zero and not re.search(r"ptr|%|token|metadata", ir_type) else None


def propose_empty_bodies(chunk_size: int, candidate: Candidate) -> Iterator[Proposal]:
    """Propose replacing function bodies with an immediate return."""

    def empty_bodies(module: Module, chunk: Sequence[int]) -> None:
        for function in (module.definitions[index] for index in chunk):
            _replace_with_return(Rewriter(module, function), function.blocks[0], retain_body=False)

    functions = Module(candidate.text).definitions
    nonempty_indices = [
        index for index, function in enumerate(functions) if len(list(function.iter_instructions())) > 1
    ]
    for chunk in split_into_chunks(nonempty_indices[::-1], chunk_size):
        yield partial(apply_edit, candidate, partial(empty_bodies, chunk=chunk))


def propose_branch_edits(candidate: Candidate) -> Iterator[Proposal]:
    """Propose making a block return, branch unconditionally, lose a switch case or merge with its successor."""

    def edit_block(module: Module, function_index: int, index: int, change: Callable[[Rewriter, Block], bool]) -> bool:
        function = module.definitions[function_index]
        return change(Rewriter(module, function), function.blocks[index])

    for function_index, function in enumerate(Module(candidate.text).definitions):
        for index, block in enumerate(function.blocks):
            targets = dict.fromkeys(block.terminator.successors)
            changes: list[Callable[[Rewriter, Block], bool]] = [_replace_with_return] if targets else []
            if len(block.terminator.successors) > 1:
                changes += [partial(_replace_terminator, terminator=f"br label {target}") for target in targets]
                case_count = block.terminator.text.count("\n") - 1
                changes += [partial(_remove_switch_case, index=case) for case in range(case_count)]
            elif targets:
                changes.append(_merge_successor)
            for change in changes:
                edit = partial(edit_block, function_index=function_index, index=index, change=change)
                yield partial(apply_edit, candidate, edit)


def propose_instruction_removals(chunk_size: int, candidate: Candidate) -> Iterator[Proposal]:
    """Propose deleting chunks of instructions, in reverse order so that users are deleted before definitions."""

    def delete_chunk(module: Module, function_index: int, chunk: Sequence[int]) -> bool:
        function = module.definitions[function_index]
        instructions = _list_non_terminators(function)
        return _delete_instructions(Rewriter(module, function), {instructions[index] for index in chunk})

    for function_index, function in enumerate(Module(candidate.text).definitions):
        for chunk in split_into_chunks(range(len(_list_non_terminators(function)))[::-1], chunk_size):
            if len(chunk) > chunk_size // 4:
                yield partial(apply_edit, candidate, partial(delete_chunk, function_index=function_index, chunk=chunk))


def propose_operand_forwarding(candidate: Candidate) -> Iterator[Proposal]:
    """Propose replacing an instruction with one of its operands, or with the constant 1."""

    def forward_value(module: Module, function_index: int, name: str, value: str) -> None:
        _substitute_values(Rewriter(module, module.definitions[function_index]), {name: value})

    for function_index, function in enumerate(Module(candidate.text).definitions):
        types = {operand.value: operand.type for user in function.iter_instructions() for operand in user.operands}
        for instruction in _list_non_terminators(function)[::-1]:
            if (name := instruction.result) and name in types:
                values = [operand.value for operand in instruction.operands if operand.type == types[name]]
                for value in dict.fromkeys(filter(None, [*values, get_constant(types[name], zero=False)])):
                    edit = partial(forward_value, function_index=function_index, name=name, value=value)
                    yield partial(apply_edit, candidate, edit)


def _list_non_terminators(function: Function) -> list[Instruction]:
    return [instruction for block in function.blocks for instruction in block.instructions[:-1]]


def _substitute_values(rewriter: Rewriter, values: dict[str, str]) -> None:
    for user in rewriter.walk_instructions():
        rewriter.replace_instruction(user, *([] if user.result in values else [user.replacing(values)]))


def _delete_instructions(rewriter: Rewriter, dead_set: set[Instruction]) -> bool:
    """Replace each use of `dead_set` with a constant, or delete the user. False if a terminator would be deleted."""
    users, worklist = rewriter.function.users(), list(dead_set)
    operands: dict[Instruction, dict[str, str]] = {}
    while worklist:
        name = worklist.pop().result or ""
        for user in (user for user in users.get(name, ()) if user not in dead_set):
            ir_type = next((operand.type for operand in user.operands if operand.value == name), "ptr")
            if constant := get_constant(ir_type, zero=not _DIVISION.fullmatch(user.opcode)):
                operands.setdefault(user, {})[name] = constant
            else:
                dead_set.add(user)
                worklist.append(user)
    if any(block.terminator in dead_set for block in rewriter.function.blocks):
        return False
    dead_names = {instruction.result for instruction in dead_set}
    for user in rewriter.walk_instructions():
        if user in dead_set or (user.is_debug_record and dead_names.intersection(user.uses)):
            rewriter.erase_instructions(user)
        elif user in operands:
            rewriter.replace_instruction(user, user.replacing(operands[user]))
    return True


def _replace_with_return(rewriter: Rewriter, block: Block, *, retain_body: bool = True) -> bool:
    return_operands = next((ret.operands for ret in rewriter.function.iter_instructions() if ret.opcode == "ret"), ())
    if return_operands and not get_constant(return_operands[0].type):
        return False
    if not retain_body:
        rewriter.erase_instructions(*block.instructions[:-1])
    value = f"{return_operands[0].type} {get_constant(return_operands[0].type)}" if return_operands else "void"
    return _replace_terminator(rewriter, block, f"ret {value}")


def _remove_switch_case(rewriter: Rewriter, block: Block, index: int) -> bool:
    lines = block.terminator.text.split("\n")
    return _replace_terminator(rewriter, block, "\n".join(lines[: index + 1] + lines[index + 2 :]))


def _replace_terminator(rewriter: Rewriter, block: Block, terminator: str) -> bool:
    removed_edges = Counter(block.terminator.successors)
    rewriter.replace_instruction(block.terminator, terminator)
    removed_edges -= Counter(block.terminator.successors)
    for target in (successor for successor in rewriter.function.blocks if successor.name in removed_edges):
        for phi in list(target.phis):
            edges = [position for position, (_, source) in enumerate(phi.incoming) if source == block.name]
            removed_positions = edges[: removed_edges[target.name]]
            incoming_pairs = (pair for position, pair in enumerate(phi.incoming) if position not in removed_positions)
            rewriter.replace_instruction(phi, phi.rebuild_phi(incoming_pairs))
    rewriter.remove_unreachable_blocks()
    return True


def _merge_successor(rewriter: Rewriter, block: Block) -> bool:
    function, (name,) = rewriter.function, block.terminator.successors
    if name == block.name or sum(candidate.terminator.successors.count(name) for candidate in function.blocks) > 1:
        return False
    successor = next(candidate for candidate in function.blocks if candidate.name == name)
    phis = {phi.result: phi.incoming[0][0] for phi in successor.instructions if phi.result and phi.opcode == "phi"}
    instructions = list(successor.instructions)
    rewriter.erase_instructions(*instructions)
    rewriter.replace_instruction(block.terminator, *instructions)
    rewriter.erase_blocks([successor])
    _substitute_values(rewriter, {**phis, name: block.name})
    return True
