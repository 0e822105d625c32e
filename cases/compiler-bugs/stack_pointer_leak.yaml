description: A function with an alloca outside its entry block must restore the stack pointer, however often it is called.
source: stack_pointer_leak.ll
launch: {groups: 1, threads: 64, args: ["i32[64]", "i32=1000"]}
result: {0: "{{ [499500] * 64 }}"}
middle_end: false
matrix:
  opt: [0, 2]
  stack: [1024, 4096]
expect:
  # The epilogue's `s_addk_i32 s32, 0xfc00` deallocates only the fixed frame, and leaves the alloca's 0x800.
  - when: {llvm: "<20"}
    outcome: abi-violation
    function: combine
    bug: https://github.com/llvm/llvm-project/pull/122743
  # In the smaller stack, the first call faults before it can return, as dynamic_alloca_base does.
  - when: {llvm: "<20", stack: 1024}
    outcome: memory-fault
    function: combine
    bug: https://github.com/llvm/llvm-project/pull/119822
