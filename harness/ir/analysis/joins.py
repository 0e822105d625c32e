"""Sync dependence: the join blocks of a divergent branch, and the loops whose exits it makes divergent."""

from collections.abc import Collection, Hashable, Iterator, Sequence

from harness.ir.analysis.control_flow import ControlFlow, Cycle
from harness.ir.analysis.dominators import Dominators
from harness.ir.function import Block

type Edge = tuple[Block, Block]
type Graph = dict[Hashable, list[Hashable]]

_SPLIT, _NEXT_ITERATION, _LOOP_EXIT, _END = "split", "next iteration", "loop exit", "end"


class JoinAnalysis:
    """Two disjoint paths from the divergence point reach a node exactly when only that point dominates it."""

    def __init__(self, control: ControlFlow) -> None:
        self._control = control

    def analyze_branch(self, block: Block) -> tuple[list[Block], list[Cycle]]:
        """Return the join blocks of the branch that ends `block`, and the loops that it gives a divergent exit."""
        edges = [(block, successor) for successor in self._control.successors[block]]
        loops = list(self._walk_outwards(self._control.innermost_loop.get(block)))
        stops = {block}
        # No join lies past the post-dominator, unless some lanes start another iteration before reaching it.
        if post_dominator := self._control.post_dominators.immediate.get(block):
            region = self._build_graph(edges, {block, post_dominator})
            if not any(entry in region for loop in loops for entry in loop.entries):
                return self._find_joins(region), []
        divergent_loops = [loop for loop in loops if self._has_divergent_exit(edges, stops, loop)]
        return self._find_joins(self._build_graph(edges, stops)), divergent_loops

    def analyze_loop_exits(self, loop: Cycle) -> tuple[list[Block], list[Cycle]]:
        """Return the join blocks of the divergent exits of `loop`, and the outer loops that they make divergent."""
        blocks = sorted(loop.blocks, key=self._control.reachable.__getitem__)
        successors = self._control.successors
        edges = [(block, target) for block in blocks for target in successors[block] if target not in loop.blocks]
        ancestors = self._walk_outwards(loop.parent)
        loops = [ancestor for ancestor in ancestors if self._has_divergent_exit(edges, loop.blocks, ancestor)]
        return self._find_joins(self._build_graph(edges, loop.blocks)), loops

    def _walk_outwards(self, loop: Cycle | None) -> Iterator[Cycle]:
        while loop:
            yield loop
            loop = loop.parent

    def _find_joins(self, graph: Graph) -> list[Block]:
        return [node for node in Dominators[Hashable](_SPLIT, graph).children[_SPLIT] if isinstance(node, Block)]

    def _has_divergent_exit(self, edges: Sequence[Edge], stops: Collection[Block], loop: Cycle) -> bool:
        graph = self._build_graph(edges, stops, loop)
        return Dominators[Hashable](_SPLIT, graph).immediate.get(_END) == _SPLIT

    def _build_graph(self, edges: Sequence[Edge], stops: Collection[Block], loop: Cycle | None = None) -> Graph:
        """Return the subgraph from `edges` to `stops`, or to the end of an iteration of `loop`. `edges` are nodes."""
        graph: Graph = {_SPLIT: [*edges], _NEXT_ITERATION: [_END], _LOOP_EXIT: [_END], _END: []}
        worklist: list[Block] = []

        def visit_block(block: Block) -> Hashable:
            if loop and (block in loop.entries or block not in loop.blocks):
                return _NEXT_ITERATION if block in loop.entries else _LOOP_EXIT
            worklist.append(block)
            return block

        for edge in edges:
            graph[edge] = [visit_block(edge[1])]
        while worklist:
            if (block := worklist.pop()) not in graph:
                graph[block] = [] if block in stops else list(map(visit_block, self._control.successors[block]))
        return graph
