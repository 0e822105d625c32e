description: A select of vectors that is cast to an integer and added to must compile.
source: vector_select_sum.ll
launch: {groups: 1, threads: 1, args: ["u32[1]", "i32=1"]}
result: {0: [0x20013]}
matrix:
  opt: [0, 2]
expect:
  # AMDGPUCodeGenPrepare folds the add through the cast, into the invalid `select <2 x i1> %is.zero, i32 131089, i32 262163`.
  - when: {opt: 2}
    outcome: compiler-crash
    bug: no upstream report is known
