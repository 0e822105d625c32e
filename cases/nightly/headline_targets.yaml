description: >
  The headline bug on each target, on both sides of its threshold. These are the figures of docs/targets.md. They are
  LLVM 22's, and move with the size of its frames.
nightly: true
template: reduction.ll.j2
# The widest threshold takes nine waves of 64.
params: {op: add, type: i32, thread_limit: 1024}
bug: https://github.com/llvm/llvm-project/pull/201142
matrix:
  target: [gfx90a, gfx942, gfx950, gfx1100, gfx1100-wave64, gfx1201, gfx1201-wave64]
  scratch: [checked, hardware]
  opt: [0, 3]
  passes: [[], [hoist-allocas]]
  iterations: [1, 64, 65, 128, 129, 192, 193, 512, 513]
  include:
    - {scratch: hardware, checks: bounds}
expect:
  # With flat scratch, the size of an alloca outside the entry block is multiplied by the wave size:
  # `s_add_i32 s32, s2, 0xc00` for 48 bytes.
  - when: {scratch: checked, opt: 0, passes: []}
    outcome: memory-fault
    function: "*omp_par.distribute"
  - when: {scratch: checked, opt: 3, passes: [], target: "!=gfx90a"}
    outcome: memory-fault
    function: "*omp_par.parallel"
  # An out-of-bounds frame corrupts data once it overlaps a resident wave's scratch.
  - when: {scratch: hardware, opt: 0, passes: [], target: [gfx942, gfx950], iterations: ">192"}
    outcome: wrong-result
  - when: {scratch: hardware, opt: 0, passes: [], target: gfx1100, iterations: ">128"}
    outcome: wrong-result
  - when: {scratch: hardware, opt: 0, passes: [], target: gfx1100, iterations: ">224"}
    outcome: memory-fault
  - when: {scratch: hardware, opt: 0, passes: [], target: gfx1201, iterations: ">64"}
    outcome: wrong-result
  - when: {scratch: hardware, opt: 0, passes: [], target: [gfx1100-wave64, gfx1201-wave64], iterations: ">512"}
    outcome: wrong-result
  - when: {scratch: hardware, opt: 3, passes: [], target: "!=gfx90a"}
    peak_stack: ">1024, <=3360"
  # Without flat scratch, the size is correct and the address is multiplied instead.
  - when: {scratch: checked, opt: 0, passes: [], target: gfx90a}
    outcome: memory-fault
    function: "*omp_par.distribute"
    bug: https://github.com/llvm/llvm-project/pull/181359
  - when: {scratch: hardware, opt: 0, passes: [], target: gfx90a, iterations: ">64"}
    outcome: memory-fault
    bug: https://github.com/llvm/llvm-project/pull/181359
