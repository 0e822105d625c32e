description: Each lane must get the constant of the branch that it takes.
source: divergent_constant_phi.ll
launch: {groups: 1, threads: 4, args: ["i32[4]"]}
result: {0: [10, 10, 11, 11]}
matrix:
  opt: [0, 2]
  llvm_args: [[], [-global-isel]]
expect:
  # GlobalISel keeps the phi in a scalar register, so `s_mov_b32 s4, 10` in one arm overwrites the 11 of the other.
  - when: {llvm_args: [-global-isel], llvm: "<23"}
    outcome: wrong-result
    bug: no upstream report is known
