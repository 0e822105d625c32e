description: The negation of a pair of halves must not become a modifier of an integer addition.
source: packed_integer_add_of_negated_halves.ll
launch: {groups: 1, threads: 1, args: ["u16[2]", "u16[2]=15360,16384"]}
result: {0: [48129, 49153]}
matrix:
  opt: [2]
  llvm_args: [[], [-global-isel]]
expect:
  # GlobalISel folds the `fneg` through the bitcast: `v_pk_add_u16 v1, v1, 1 neg_lo:[1,0] neg_hi:[1,0]`.
  - when: {llvm_args: [-global-isel]}
    outcome: illegal-instruction
    bug: https://github.com/llvm/llvm-project/pull/219728
