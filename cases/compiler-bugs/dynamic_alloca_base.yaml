description: An alloca outside the entry block must lie in its allocated stack range, and survive a call.
source: dynamic_alloca_base.ll
launch: {groups: 1, threads: 64, args: ["i32[64]", "i32=16"]}
result: {0: "{{ range(100, 164) | list }}"}
stack: 256
middle_end: false
matrix:
  opt: [0, 2]
expect:
  # The address is the stack pointer after it has grown, and the 16 bytes of growth are counted for the whole wave:
  # `buffer_store_dword ... offset:1024`.
  - when: {llvm: "<20"}
    outcome: memory-fault
    function: k
    bug: https://github.com/llvm/llvm-project/pull/119822
  # With flat scratch the stack pointer counts one lane's bytes, yet the 16 are still multiplied by the wave size:
  # `s_add_i32 s32, s15, 0x400`. The callee's frame starts beyond that.
  - when: {llvm: ">=20, <23", target: "!=gfx90a"}
    outcome: memory-fault
    function: scribble
    bug: https://github.com/llvm/llvm-project/pull/201142
