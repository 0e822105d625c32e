description: The sum of a constant over a wave is the constant times the active lanes.
source: wave_sum_constant.ll
launch: {groups: 1, threads: 32, args: ["i32[1]", "i32=0"]}
result: {0: [96]}
matrix:
  opt: [0, 2]
expect:
  # The intrinsic is new, and an older LLVM treats it as an external function.
  - when: {llvm: "<21"}
    outcome: unsupported
  # The sum is folded to its operand, which is correct for min and max and wrong for add.
  - when: {opt: ">=1", llvm: 22}
    outcome: wrong-result
    bug: https://github.com/llvm/llvm-project/issues/198673
