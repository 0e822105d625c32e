description: >-
  A target's variables that its parallel region uses must leave the main thread's stack. Even the faulty pass finds
  these.
template: target_local.ll.j2
launch: {groups: 1, threads: 192, args: ["i32[1]", "i32=3"]}
result: {0: [384]}
matrix:
  passes: [[], [stack-to-shared], ["stack-to-shared<faulty>"]]
expect:
  - when: {passes: []}
    outcome: [uninitialized, memory-fault]
    bug: https://github.com/llvm/llvm-project/pull/161863
