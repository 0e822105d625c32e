"""A function's control-flow graph, and the dominators and loops that follow from it."""

from dataclasses import dataclass
from functools import cached_property

from harness.ir.analysis.dominators import Dominators
from harness.ir.analysis.graph import find_cycles, reverse_edges, search_depth_first
from harness.ir.function import Block, Function


@dataclass(frozen=True, eq=False)
class Cycle:
    """A loop, possibly irreducible, as in LLVM's `CycleInfo`. Its children are the cycles without its header."""

    entries: tuple[Block, ...]
    """The entry blocks. A natural loop has one, and an irreducible cycle has several."""
    blocks: frozenset[Block]
    parent: Cycle | None

    @property
    def header(self) -> Block:
        return self.entries[0]


class ControlFlow:
    """A snapshot of the CFG: create a new one after changing a terminator."""

    def __init__(self, function: Function) -> None:
        self.entry = function.blocks[0]
        self.exit = Block("%<exit>")
        """Virtual successor of every exit block, and the root of `post_dominators`."""
        blocks_by_name = {block.name: block for block in function.blocks}
        self.successors = {
            block: [blocks_by_name[name] for name in dict.fromkeys(block.terminator.successors)]
            for block in function.blocks
        }
        self.predecessors = reverse_edges(self.successors)
        _, postorder = search_depth_first([self.entry], self.successors)
        self.reachable = {block: index for index, block in enumerate(reversed(postorder))}
        """Maps each reachable block to its reverse postorder index, in that order."""

    @cached_property
    def dominators(self) -> Dominators[Block]:
        return Dominators(self.entry, self.successors)

    @cached_property
    def post_dominators(self) -> Dominators[Block]:
        """The post-dominator tree. It omits blocks with no path to a function exit."""
        exit_blocks = [block for block, successors in self.successors.items() if not successors]
        return Dominators(self.exit, {self.exit: exit_blocks, **self.predecessors})

    @cached_property
    def outermost_loop(self) -> dict[Block, frozenset[Block]]:
        """Maps each reachable block in a loop to the blocks of its outermost loop."""
        loops = map(frozenset, find_cycles(self.reachable, self.successors))
        return {block: loop for loop in loops for block in loop}

    @cached_property
    def loops(self) -> list[Cycle]:
        """All loops, outer before inner. A block is visited once for each enclosing loop."""
        loops = []
        regions: list[tuple[dict[Block, int], Cycle | None]] = [(self.reachable, None)]
        while regions:
            region, parent = regions.pop()
            for cycle in find_cycles(region, self.successors):
                blocks = frozenset(cycle)
                order = sorted(cycle, key=self.reachable.__getitem__)
                loop = Cycle(tuple(block for block in order if self._is_entry(block, blocks)), blocks, parent)
                loops.append(loop)
                regions.append(({block: self.reachable[block] for block in order if block is not loop.header}, loop))
        return loops

    @cached_property
    def innermost_loop(self) -> dict[Block, Cycle]:
        return {block: loop for loop in self.loops for block in loop.blocks}

    def _is_entry(self, block: Block, loop: frozenset[Block]) -> bool:
        return any(source not in loop and source in self.reachable for source in self.predecessors[block])
