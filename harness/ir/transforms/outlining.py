"""Extracts a single-entry, single-exit set of blocks into a new function, like LLVM's `CodeExtractor`."""

from collections.abc import Iterable, Sequence

from harness.errors import InputError
from harness.ir.function import Block, Function
from harness.ir.instruction import Instruction, Operand
from harness.ir.naming import restore_name
from harness.ir.syntax import split_top_level
from harness.ir.transforms.rewriter import Rewriter

_INHERITED = ('"target-', '"denormal-', "strictfp", "nounwind", "null_pointer_is_valid")


def find_live_in(blocks: Sequence[Block]) -> list[Operand]:
    """Return the values that `blocks` use and do not define, in order of first use."""
    definitions = _find_defined_values(blocks)
    live_in: dict[str, Operand] = {}
    for instruction in _list_instructions(blocks):
        bundle_operands = [operand for _, operands in instruction.bundles for operand in operands]
        for operand in (*instruction.operands, *bundle_operands, Operand("ptr", instruction.callee or "")):
            if operand.value.startswith("%") and operand.value not in definitions:
                live_in.setdefault(operand.value, Operand(operand.type, operand.value))
    return list(live_in.values())


def find_live_out(function: Function, blocks: Sequence[Block]) -> list[str]:
    """Return the values that `blocks` define and the rest of `function` uses."""
    definitions, members = _find_defined_values(blocks), set(blocks)
    outer_instructions = _list_instructions(block for block in function.blocks if block not in members)
    return list(dict.fromkeys(name for user in outer_instructions for name in user.uses if name in definitions))


def outline_blocks(rewriter: Rewriter, blocks: Sequence[Block], signature: str) -> Function:
    """
    Move `blocks` to a new function `void signature`, with the first as its entry and without debug information.
    The caller updates the incoming and outgoing edges, and defines the live-in values.
    """
    module, function = rewriter.module, rewriter.function
    text = str(module)
    for block in blocks if "blockaddress(" in text else ():
        if f"blockaddress({function.reference}, {block.name})" in text:
            raise InputError(f"block {restore_name(block.name)} cannot be outlined, because its address is taken")
    rewriter.erase_blocks(blocks)
    new_function = create_function(rewriter, signature)
    bodies = {block.name: map(_strip_debug_info, _list_instructions([block])) for block in blocks}
    new_function.blocks[:] = [Block(name, rewriter.parse_lines(*lines)) for name, lines in bodies.items()]
    return new_function


def create_function(rewriter: Rewriter, signature: str) -> Function:
    """Add an empty internal function `void signature`, with the target attributes of `rewriter.function`."""
    module, parent = rewriter.module, rewriter.function
    tokens = split_top_level(parent.header, " ")
    # A parent that was itself just outlined has its attributes in its header.
    attributes = [*module.attribute_groups().get(parent.attribute_group or "", []), *tokens]
    personality = tokens[tokens.index("personality") :][:3] if "personality" in tokens else []
    inherited_attributes = (attribute for attribute in attributes if attribute.startswith(_INHERITED))
    header_suffix = " ".join(["convergent", *inherited_attributes, *personality])
    function = Function(f"define internal void {signature} {header_suffix} {{\n  ret void\n}}", module.types)
    module.add(function)
    return function


def _list_instructions(blocks: Iterable[Block]) -> list[Instruction]:
    return [instruction for block in blocks for instruction in block.instructions if not instruction.is_debug_record]


def _find_defined_values(blocks: Iterable[Block]) -> set[str]:
    return {instruction.result for instruction in _list_instructions(blocks) if instruction.result}


def _strip_debug_info(instruction: Instruction) -> str:
    text = instruction.text
    for kind in ("dbg", "DIAssignID"):
        text = text.replace(instruction.get_attachment(kind), "", 1)
    return text
