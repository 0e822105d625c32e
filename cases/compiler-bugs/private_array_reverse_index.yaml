description: A private array must be readable at an index that is subtracted from a constant.
source: private_array_reverse_index.ll
launch: {groups: 1, threads: 8, args: ["i32[8]"]}
result: {0: [131, 130, 129, 128, 127, 126, 125, 124]}
matrix:
  target: [gfx942, gfx1100, gfx1201]
  opt: [2]
expect:
  # The constant is folded into `scratch_load_b32 v1, v1, off offset:124`, which leaves -4 * id in v1. Before gfx12
  # that offset is unsigned.
  - when: {target: [gfx942, gfx950, gfx1100, gfx1100-wave64], llvm: "<21"}
    outcome: memory-fault
    bug: https://github.com/llvm/llvm-project/issues/130616
