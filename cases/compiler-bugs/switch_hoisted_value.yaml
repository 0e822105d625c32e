description: Each lane must get the value of the switch's arm that it takes.
source: switch_hoisted_value.ll
launch: {groups: 1, threads: 6, args: ["i32[6]", "i32[4]=iota"]}
result: {0: [2, 2, 3, 3, 2, 1]}
middle_end: false  # It would turn this switch into a table.
matrix:
  opt: [0, 2]
expect:
  # StructurizeCFG hoists %p2 out of %a and drops it from the phi, though lane 4 reaches %a by a second path. That lane
  # keeps the address of %other, which a v_pk_mov_b32 wrote, and no instruction is left in %a to replace it.
  - when: {llvm: 22}
    outcome: wrong-result
    bug: https://github.com/llvm/llvm-project/pull/183792
