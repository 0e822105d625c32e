description: The Fortran array reduction on the other targets, with libomptarget's stack of 16 KiB.
nightly: true
source: array_sum.f90
stdout: "8256"
matrix:
  target: [gfx942, gfx950, gfx1100, gfx1100-wave64, gfx1201, gfx1201-wave64]
  opt: [0, 3]
  passes: [[], [hoist-allocas]]
  exclude: [{opt: 3, passes: [hoist-allocas]}]
expect:
  # An alloca outside the entry block takes its size times the wave's. That fits for waves of 32, and not for 64.
  - when: {opt: 0, passes: [], target: [gfx942, gfx950, gfx1100-wave64, gfx1201-wave64]}
    outcome: memory-fault
    function: "*reduction_func*"
    bug: https://github.com/llvm/llvm-project/pull/201142
