description: >
  Allocas outside the combiner's entry block break -O0 reductions. Only the -O0 build without hoisting has a dynamic
  stack in reduction_func, and only it fails. See docs/headline-bug.md.
template: reduction.ll.j2
params: {op: add, type: i32}
bug: https://github.com/llvm/llvm-project/pull/181359
matrix:
  opt: [0, 3]
  passes: [[], [hoist-allocas]]
  iterations: [64, 65, 100]
expect:
  # LLVM 19 reports has_dyn_sized_stack only for kernels.
  - when: {llvm: ">=20"}
    has_dyn_sized_stack: {"*reduction_func*": false}
  # Checked scratch stops at the first out-of-bounds access, however many waves there are.
  - when: {opt: 0, passes: []}
    outcome: memory-fault
    function: "*omp_par.distribute"
  - when: {opt: 0, passes: [], llvm: ">=20"}
    has_dyn_sized_stack: {"*reduction_func*": true}
  # An alloca of the outlined region survives -O3 outside the entry block. LLVM 19 addresses it as in
  # compiler-bugs/dynamic_alloca_base: after `s_add_i32 s32, s6, 0xc00` it stores at `s6 offset:3084`.
  - when: {opt: 3, passes: [], llvm: "<20"}
    outcome: memory-fault
    function: "*omp_par.distribute"
    bug: https://github.com/llvm/llvm-project/pull/119822
  # With flat scratch those allocas are harmful at -O3 too: `s_add_i32 s32, s2, 0xc00` takes 64 times their 48 bytes.
  - when: {opt: 3, passes: [], llvm: ">=20, <23", target: "!=gfx90a"}
    outcome: memory-fault
    function: "*omp_par.parallel"
    bug: https://github.com/llvm/llvm-project/pull/201142
