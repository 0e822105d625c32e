from hypothesis import given, settings
from hypothesis import strategies as st

from harness.ir import ControlFlow, Module

quick = settings(max_examples=150, derandomize=True, deadline=None, database=None)


@st.composite
def generate_graphs(draw):
    size = draw(st.integers(2, 10))
    return [draw(st.lists(st.integers(1, size - 1), max_size=3)) for _ in range(size)]


def build_control_flow(graph):
    def format_terminator(targets):
        return f"indirectbr ptr %p, [{', '.join(f'label %b{target}' for target in targets)}]" if targets else "ret void"

    body = "".join(f"b{index}:\n  {format_terminator(targets)}\n" for index, targets in enumerate(graph))
    (function,) = Module(f"define void @f(ptr %p) {{\n{body}}}\n").functions
    return ControlFlow(function), function.blocks


def find_reachable(graph, starts, excluded_node=None):
    visited_nodes = set(starts) - {excluded_node}
    while frontier := {target for node in visited_nodes for target in graph[node]} - visited_nodes - {excluded_node}:
        visited_nodes |= frontier
    return visited_nodes


@quick
@given(generate_graphs())
def test_dominators_match_path_definition(graph):
    flow, blocks = build_control_flow(graph)
    for dominator in range(len(graph)):
        for node in range(len(graph)):
            expected = node not in find_reachable(graph, [0], excluded_node=dominator)
            assert flow.dominators.dominates(blocks[dominator], blocks[node]) == expected


@quick
@given(generate_graphs())
def test_post_dominators_match_path_definition(graph):
    flow, blocks = build_control_flow(graph)
    for dominator in range(len(graph)):
        for dominated in range(len(graph)):
            expected = all(graph[node] for node in find_reachable(graph, [dominated], excluded_node=dominator))
            assert flow.post_dominators.dominates(blocks[dominator], blocks[dominated]) == expected


@quick
@given(generate_graphs())
def test_a_block_is_in_a_loop_if_it_can_reach_itself(graph):
    flow, blocks = build_control_flow(graph)
    expected = {blocks[node] for node in find_reachable(graph, [0]) if node in find_reachable(graph, graph[node])}
    assert set(flow.outermost_loop) == set(flow.innermost_loop) == expected
    for loop in flow.loops:
        is_natural = all(flow.dominators.dominates(loop.header, block) for block in loop.blocks)
        assert is_natural == (len(loop.entries) == 1)


def test_nested_loops_have_header_blocks_and_parent():
    flow, blocks = build_control_flow([[1], [2], [2, 3], [1, 4], []])
    outer_loop, inner_loop = flow.loops
    assert (outer_loop.header, outer_loop.blocks, outer_loop.parent) == (blocks[1], set(blocks[1:4]), None)
    assert (inner_loop.blocks, inner_loop.parent) == ({blocks[2]}, outer_loop)
    assert flow.innermost_loop[blocks[2]] is inner_loop


def test_long_function_does_not_exceed_recursion_limit():
    size = 5000
    flow, blocks = build_control_flow([[index + 1] for index in range(size)] + [[1]])
    assert flow.dominators.immediate[blocks[-1]] is blocks[-2]
    assert [len(loop.blocks) for loop in flow.loops] == [size]
