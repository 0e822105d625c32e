"""Dominator trees, by Lengauer and Tarjan's algorithm with path compression."""

from collections.abc import Hashable

from harness.ir.analysis.graph import Edges, reverse_edges, search_depth_first


class Dominators[Node: Hashable]:
    """The dominator tree of the nodes reachable from `root`."""

    def __init__(self, root: Node, edges: Edges[Node]) -> None:
        self.immediate = _compute_immediate_dominators(root, edges)
        """Maps every node but the root to its immediate dominator."""
        self.children: dict[Node, list[Node]] = {node: [] for node in (root, *self.immediate)}
        for node, dominator in self.immediate.items():
            self.children[dominator].append(node)
        preorder, postorder = search_depth_first([root], self.children)
        self._preorder = {node: index for index, node in enumerate(preorder)}
        self._postorder = {node: index for index, node in enumerate(postorder)}

    def dominates(self, dominator: Node, node: Node) -> bool:
        """As in LLVM, a node dominates itself, and every node dominates one that cannot be reached."""
        if node not in self._preorder or dominator not in self._preorder:
            return node not in self._preorder
        return self._preorder[dominator] <= self._preorder[node] and self._postorder[node] <= self._postorder[dominator]


def _compute_immediate_dominators[Node: Hashable](root: Node, edges: Edges[Node]) -> dict[Node, Node]:
    parents, _ = search_depth_first([root], edges)
    nodes = list(parents)
    node_indices = {node: index for index, node in enumerate(nodes)}
    predecessors = reverse_edges({node: edges[node] for node in nodes})
    parent = [0 if source is None else node_indices[source] for source in parents.values()]
    semi = list(range(len(nodes)))
    label = semi.copy()
    ancestor = [-1] * len(nodes)
    dominator = [0] * len(nodes)
    buckets: list[list[int]] = [[] for _ in nodes]

    def find_min_semidominator(start: int) -> int:
        path = []
        node = start
        while ancestor[node] >= 0 and ancestor[ancestor[node]] >= 0:
            path.append(node)
            node = ancestor[node]
        for node in reversed(path):
            if semi[label[ancestor[node]]] < semi[label[node]]:
                label[node] = label[ancestor[node]]
            ancestor[node] = ancestor[ancestor[node]]
        return label[start]

    for node in range(len(nodes) - 1, 0, -1):
        semi[node] = min(semi[find_min_semidominator(node_indices[source])] for source in predecessors[nodes[node]])
        buckets[semi[node]].append(node)
        ancestor[node] = parent[node]
        while buckets[parent[node]]:
            member = buckets[parent[node]].pop()
            min_node = find_min_semidominator(member)
            dominator[member] = min_node if semi[min_node] < semi[member] else parent[node]
    for node in range(1, len(nodes)):
        if dominator[node] != semi[node]:
            dominator[node] = dominator[dominator[node]]
    return {nodes[node]: nodes[dominator[node]] for node in range(1, len(nodes))}
