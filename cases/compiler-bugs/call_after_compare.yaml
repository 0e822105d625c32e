description: A call that follows a vector comparison must compile.
source: call_after_compare.ll
launch: {groups: 1, threads: 1, args: ["f32[2]=4,9", "u32[1]"]}
result: {1: [0x2000002]}
middle_end: false  # It would remove the call.
matrix:
  target: [gfx1100, gfx1100-wave64]
  opt: [0, 2]
expect:
  # To merge two waits, the hazard recogniser walks back from the `s_getpc_b64` of the call's bundle, with an iterator
  # that may not start inside one. Only a build with assertions shows it, such as the bundled 22.1.0.
  - when: {opt: 2, target: gfx1100-wave64, llvm: "22.1.0"}
    outcome: compiler-crash
    bug: https://github.com/llvm/llvm-project/issues/172331
