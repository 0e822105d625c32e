"""Finds the regions that `llvm.directive.region.entry` and `.exit` mark, and checks that they nest."""

from dataclasses import dataclass, field
from itertools import pairwise

from harness.errors import InputError
from harness.ir.analysis.control_flow import ControlFlow
from harness.ir.function import Block, Function
from harness.ir.instruction import Instruction
from harness.ir.naming import restore_name
from harness.ir.transforms.rewriter import Rewriter

ENTRY = "@llvm.directive.region.entry"
EXIT = "@llvm.directive.region.exit"


@dataclass(eq=False)
class DirectiveRegion:
    """Each marker is followed only by a branch to a block with no other predecessor."""

    entry: Instruction
    entry_block: Block
    """The block that contains the entry marker."""
    parent: DirectiveRegion | None
    blocks: list[Block] = field(default_factory=list)
    """The region's blocks in reverse postorder, including those of nested regions."""
    exits: list[Block] = field(default_factory=list)

    def __str__(self) -> str:
        return f"the region {restore_name(self.entry.result or '')}"

    @property
    def exit_block(self) -> Block:
        """The block that contains the exit marker."""
        return self.exits[0]


def has_markers(function: Function) -> bool:
    return "@llvm.directive.region." in str(function) and any(map(_is_marker, function.iter_instructions()))


def isolate_markers(rewriter: Rewriter) -> None:
    """Split the block after each marker, so that a region is a set of complete blocks."""
    rewriter.remove_unreachable_blocks()
    for block in list(rewriter.function.blocks):
        for marker, next_instruction in reversed(list(pairwise(block.instructions))):
            if _is_marker(marker):
                rewriter.split_block(next_instruction, "%region.body" if marker.callee == ENTRY else "%region.after")


def find_regions(function: Function) -> list[DirectiveRegion]:
    """Return the regions of `function`, outer before inner. Requires `isolate_markers`."""
    control = ControlFlow(function)
    regions: list[DirectiveRegion] = []
    open_regions: dict[Block, DirectiveRegion | None] = {control.entry: None}
    for block in control.reachable:
        state = outer_region = open_regions[block]
        while outer_region:
            outer_region.blocks.append(block)
            outer_region = outer_region.parent
        marker = next(filter(_is_marker, block.instructions), None)
        if marker and marker.callee == ENTRY:
            state = DirectiveRegion(marker, block, state)
            regions.append(state)
        elif marker:
            state = _close_region(state, marker, block)
        if state and block.terminator.opcode in ("ret", "resume"):
            raise InputError(f"{state} is still open where the function returns")
        for successor in control.successors[block]:
            if (other_region := open_regions.setdefault(successor, state)) is not state:
                path_a, path_b = (
                    f"within {region}" if region else "outside any region" for region in (other_region, state)
                )
                raise InputError(f"block {restore_name(successor.name)} is reached from {path_a} and from {path_b}")
    for region in regions:
        if len(region.exits) != 1:
            raise InputError(f"{region} has {len(region.exits)} reachable exit markers, expected exactly one")
    return regions


def _is_marker(instruction: Instruction) -> bool:
    return instruction.callee in (ENTRY, EXIT)


def _close_region(innermost: DirectiveRegion | None, marker: Instruction, block: Block) -> DirectiveRegion | None:
    token = marker.operands[0].value if marker.operands else "no token"
    if not innermost:
        raise InputError(f"the exit marker of {restore_name(token)} is outside any open region")
    if token != innermost.entry.result:
        raise InputError(f"the exit marker of {restore_name(token)} precedes the exit of {innermost}")
    innermost.exits.append(block)
    return innermost.parent
