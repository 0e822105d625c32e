description: A one-element array reduction in Fortran, whose allocas flang leaves outside entry blocks.
source: array_sum.f90
stdout: "8256"
matrix:
  opt: [0, 3]
  passes: [[], [hoist-allocas]]
  exclude: [{opt: 3, passes: [hoist-allocas]}]
expect:
  # In a wave of 32 they take 32 times their size, which still fits libomptarget's 16 KiB.
  - when: {opt: 0, passes: [], target: [gfx90a, gfx942, gfx950, gfx1100-wave64, gfx1201-wave64]}
    outcome: memory-fault
    bug: https://github.com/llvm/llvm-project/issues/181359
