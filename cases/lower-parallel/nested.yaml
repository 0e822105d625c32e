description: The slots of a region within a master region belong in the entry block of the outlined body around both.
source: nested.ll
launch: {groups: 1, threads: 128, args: ["i32[4]", "i32=1"]}
result: {0: [128, 1, 1000, 2]}
matrix:
  opt: [0, 2]
  passes: [[lower-parallel], [lower-parallel<faulty>]]
expect:
  - when: {passes: [lower-parallel<faulty>]}
    outcome: memory-fault
  - when: {passes: [lower-parallel<faulty>], opt: 0}
    outcome: memory-fault
    function: k.parallel
  # With flat scratch the slot's address is correct and its size is not, as in compiler-bugs/dynamic_alloca_base.
  - when: {passes: [lower-parallel<faulty>], opt: 0, target: "!=gfx90a"}
    outcome: memory-fault
    function: __rt_fork
  # LLVM 23's middle end promotes the misplaced slots to registers, so no alloca reaches the backend.
  - when: {passes: [lower-parallel<faulty>], opt: ">=1", llvm: ">=23"}
    outcome: ok
