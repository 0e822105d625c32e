description: Only a kernel's pointers are known to be global.
source: stack_argument.ll
launch: {groups: 1, threads: 64, args: ["i32[64]"]}
result: {0: iota}
matrix:
  opt: [0, 2]
  passes: [[promote-kernel-args], [promote-kernel-args<faulty>]]
expect:
  - when: {passes: [promote-kernel-args<faulty>]}
    outcome: memory-fault
    function: put
