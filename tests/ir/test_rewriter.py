import time

import llvmlite.binding as llvm
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.ir import Instruction, Module, Rewriter

LOOP = """define i32 @f(i32 %n) {
entry:
  %slot = alloca i32
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  %last = phi i32 [ %next, %loop ]
  ret i32 %last
}
"""


def create_rewriter(ir):
    module = Module(ir)
    return Rewriter(module, module.definitions[0])


def build_add_chain(length):
    body = "".join(f"  %v{index + 1} = add i32 %v{index}, 0\n" for index in range(length))
    return f"define i32 @f(i32 %v0) {{\nentry:\n{body}  ret i32 %v{length}\n}}\n"


def list_results(rewriter):
    """Verify the module, and return the result names of each block."""
    llvm.parse_assembly(str(rewriter.module)).verify()
    return {
        block.name: [instruction.result for instruction in block.instructions if instruction.result]
        for block in rewriter.function.blocks
    }


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.sampled_from(["before", "after", "replace", "erase", "move", "read"]), st.integers(0))))
def test_edit_sequence_matches_list_operations(edits):
    rewriter = create_rewriter(build_add_chain(4))
    (block,) = rewriter.function.blocks
    expected = list(block.instructions)
    for operation, choice in edits:
        index = choice % len(expected)
        anchor, fence = expected[index], Instruction("fence acquire")
        if operation == "before":
            assert rewriter.insert_before(anchor, fence) == [fence]
            expected.insert(index, fence)
        elif operation == "after":
            assert rewriter.insert_after(anchor, fence) == [fence]
            expected.insert(index + 1, fence)
        elif operation == "replace":
            assert rewriter.replace_instruction(anchor, fence) == [fence]
            expected[index] = fence
        elif operation == "erase" and index:
            rewriter.erase_instructions(expected.pop(index))
        elif operation == "move" and index:
            rewriter.move_before(expected[0], anchor)
            expected.insert(0, expected.pop(index))
        else:
            assert block.instructions == expected
        assert block.terminator is expected[-1]
    assert block.instructions == expected


def test_insertion_at_block_start_follows_phis_and_entry_allocas():
    rewriter = create_rewriter(LOOP)
    rewriter.insert_at_entry("%a = add i32 %n, 1")
    rewriter.insert_at_start(rewriter.function.blocks[1], "%b = add i32 %n, 2")
    results = list_results(rewriter)
    assert (results["%entry"], results["%loop"]) == (["%slot", "%a"], ["%i", "%b", "%next", "%more"])


def test_moved_instruction_is_an_anchor_in_its_new_block():
    rewriter = create_rewriter(LOOP)
    slot = rewriter.function.definitions()["%slot"]
    rewriter.move_to_start(rewriter.function.blocks[2], slot)
    rewriter.insert_after(slot, "%loaded = load i32, ptr %slot")
    results = list_results(rewriter)
    assert (results["%entry"], results["%exit"]) == ([], ["%last", "%slot", "%loaded"])


def test_split_block_updates_successor_phis():
    rewriter = create_rewriter(LOOP)
    tail = rewriter.split_block(rewriter.function.definitions()["%more"], "%loop")
    assert list_results(rewriter) == {
        "%entry": ["%slot"],
        "%loop": ["%i", "%next"],
        "%loop.1": ["%more"],
        "%exit": ["%last"],
    }
    assert rewriter.function.definitions()["%last"].incoming == (("%next", tail.name),)


def test_replace_all_uses_includes_phis_and_inserted_users():
    rewriter = create_rewriter(LOOP)
    rewriter.replace_all_uses("%i", "%n")
    rewriter.insert_before(rewriter.function.blocks[2].terminator, "%twice = add i32 %next, %next")
    rewriter.replace_all_uses("%next", "7")
    definitions = rewriter.function.definitions()
    assert list_results(rewriter)["%exit"] == ["%last", "%twice"]
    assert "%next" not in rewriter.function.users()
    assert (definitions["%next"].text, definitions["%twice"].text) == ("%next = add i32 %n, 1", "%twice = add i32 7, 7")


def test_editing_an_erased_instruction_raises():
    rewriter = create_rewriter(LOOP)
    slot = rewriter.function.definitions()["%slot"]
    rewriter.erase_instructions(slot)
    with pytest.raises(ValueError, match="'%slot = alloca i32' is not in function @f"):
        rewriter.insert_after(slot, "fence acquire")


def test_direct_list_edit_after_rewriter_edit_is_printed():
    rewriter = create_rewriter(LOOP)
    rewriter.insert_at_entry("%a = add i32 %n, 1")
    rewriter.function.blocks[0].instructions[0] = Instruction("%b = add i32 %n, 2")
    assert list_results(rewriter)["%entry"] == ["%b", "%a"]


def test_folding_a_chain_during_a_walk_takes_linear_time():
    def measure_folding(length):
        rewriter = create_rewriter(build_add_chain(length))
        start = time.process_time()
        for instruction in rewriter.walk_instructions():
            if instruction.opcode == "add":
                rewriter.replace_all_uses(instruction.result, instruction.operands[0].value)
                rewriter.erase_instructions(instruction)
        assert [instruction.text for instruction in rewriter.function.blocks[0].instructions] == ["ret i32 %v0"]
        return time.process_time() - start

    # For 16 times the length, quadratic time would be 256 times as long.
    assert measure_folding(16_000) < 64 * measure_folding(1_000)
