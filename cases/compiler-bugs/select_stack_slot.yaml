description: A select between two stack slots must keep its condition.
source: select_stack_slot.ll
launch: {groups: 2, threads: 64, args: ["i32[2]"]}
result: {0: [11, 22]}
matrix:
  opt: [0, 2]
expect:
  # The shift that makes a slot's address overwrites SCC between the compare and the select.
  - when: {opt: ">=1", llvm: ">=20"}
    outcome: wrong-result
    bug: https://github.com/llvm/llvm-project/pull/223789
