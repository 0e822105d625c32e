description: The pointer to an alloca outside the entry block must lie inside the lane's stack.
source: dynamic_alloca_pointer.ll
launch: {groups: 1, threads: 128, args: ["i32[128]", "i32=1"]}
result: {0: iota}
matrix:
  opt: [0, 2]
  passes: [[], [hoist-allocas]]
expect:
  - has_dyn_sized_stack: {k: false}
  - when: {passes: []}
    has_dyn_sized_stack: {k: true}
  # s32 counts bytes for the whole wave, and the backend uses it as a lane's address without dividing by 64. With
  # flat scratch it counts a lane's, so the address is correct.
  - when: {passes: [], target: gfx90a}
    outcome: memory-fault
    function: k
    bug: https://github.com/llvm/llvm-project/issues/181359
