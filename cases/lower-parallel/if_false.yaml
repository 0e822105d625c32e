description: A region whose if clause is false runs on one thread.
source: nested.ll
launch: {groups: 1, threads: 128, args: ["i32[4]", "i32=0"]}
result: {0: [1, 1, 1000, 2]}
passes: [lower-parallel]
matrix:
  opt: [0, 2]
