description: A VALU overwrites the data of a 128-bit buffer store that has an SGPR offset.
source: wide_buffer_store_reuse.ll
launch: {groups: 1, threads: 1, args: ["f32[8]", "f32[4]=1,2,3,4", "i32=0"]}
result: {0: [1, 2, 3, 4, 1, 4, 9, 16]}
matrix:
  opt: [2]
  target: [gfx90a, gfx950]
expect:
  # v_pk_mul_f32 directly follows the store.
  - when: {target: gfx950, llvm: "<23"}
    outcome: hazard
    bug: https://github.com/llvm/llvm-project/issues/197267
