description: A region in a loop must not allocate more stack on each iteration.
source: loop.ll
launch: {groups: 1, threads: 128, args: ["i32[128]", "i32[128]", "i32=1000"]}
result: {0: iota}
matrix:
  opt: [0, 2]
  passes: [[lower-parallel], [lower-parallel<faulty>]]
expect:
  - when: {passes: [lower-parallel<faulty>]}
    outcome: memory-fault
    has_dyn_sized_stack: {k: true}
  # LLVM 23's middle end promotes the misplaced slots to registers, so no alloca reaches the backend.
  - when: {passes: [lower-parallel<faulty>], opt: ">=1", llvm: ">=23"}
    outcome: ok
    has_dyn_sized_stack: {k: false}
