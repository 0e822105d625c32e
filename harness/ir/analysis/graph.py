"""Directed graph traversals. All are iterative, since a function can have any number of blocks."""

from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence

type Edges[Node: Hashable] = Mapping[Node, Sequence[Node]]


def search_depth_first[Node: Hashable](
    roots: Iterable[Node], edges: Edges[Node]
) -> tuple[dict[Node, Node | None], list[Node]]:
    """Return the parent of each node reachable from `roots`, in preorder, and the same nodes in postorder."""
    parents: dict[Node, Node | None] = {}
    postorder = []
    stack: list[tuple[Node | None, Iterator[Node]]] = [(None, iter(roots))]
    while stack:
        node, children = stack[-1]
        for child in children:
            if child not in parents:
                parents[child] = node
                stack.append((child, iter(edges[child])))
                break
        else:
            stack.pop()
            if node is not None:
                postorder.append(node)
    return parents, postorder


def reverse_edges[Node: Hashable](edges: Edges[Node]) -> dict[Node, list[Node]]:
    sources: dict[Node, list[Node]] = {node: [] for node in edges}
    for node, targets in edges.items():
        for target in targets:
            sources[target].append(node)
    return sources


def find_cycles[Node: Hashable](nodes: Collection[Node], edges: Edges[Node]) -> list[list[Node]]:
    """Return the strongly connected components of `nodes` that contain a cycle, by Kosaraju's algorithm."""
    subgraph = {node: [target for target in edges[node] if target in nodes] for node in nodes}
    _, postorder = search_depth_first(nodes, subgraph)
    parents, _ = search_depth_first(reversed(postorder), reverse_edges(subgraph))
    components: list[list[Node]] = []
    for node, parent in parents.items():
        if parent is None:
            components.append([])
        components[-1].append(node)
    return [component for component in components if len(component) > 1 or component[0] in subgraph[component[0]]]
