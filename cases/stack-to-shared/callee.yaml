description: >-
  A callee's local that its parallel region uses must leave the main thread's stack. The faulty pass transforms only
  kernels. The runtime traps on a leak, so ok also means that every exit frees.
template: callee.ll.j2
launch: {groups: 1, threads: 192, args: ["i32[2]", "i32=128"]}
result: {0: [8256, 43680]}
matrix:
  opt: [0, 3]
  passes: [[], [stack-to-shared], ["stack-to-shared<faulty>"]]
  seed: [0, 1]
expect:
  - when: {passes: [[], ["stack-to-shared<faulty>"]]}
    outcome: [uninitialized, memory-fault]
    bug: https://github.com/llvm/llvm-project/pull/161863
  - when: {passes: [stack-to-shared], llvm: ">=20"}
    has_dyn_sized_stack: {triangle: false}
