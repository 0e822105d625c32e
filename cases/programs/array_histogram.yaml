description: A Fortran array reduction of several elements needs the complete descriptor of another lane's copy.
source: array_histogram.f90
matrix:
  opt: [0, 2]
  passes: [[], [hoist-allocas]]
  exclude: [{opt: 2, passes: [hoist-allocas]}]
bug: https://github.com/llvm/llvm-project/issues/178934
expect:
  # The shuffle function stores only the base address in %.omp.reduction.element. The combiner reads the stride.
  - when: {opt: 0}
    outcome: uninitialized
    function: "*reduction_func*"
  - when: {opt: ">=1"}
    outcome: wrong-result
  # The optimiser makes the element's address `getelementptr ..., undef`, and with flat scratch the backend reads it
  # from a register that holds a copy of EXEC: `scratch_load_b32 v1, off, s0`.
  - when: {opt: ">=1", target: "!=gfx90a"}
    outcome: memory-fault
    function: "*omp_par*"
  # Allocas outside entry blocks fault earlier, except for waves of 32, where they stay within libomptarget's stack.
  - when: {opt: 0, passes: [], target: [gfx90a, gfx942, gfx950, gfx1100-wave64, gfx1201-wave64]}
    outcome: memory-fault
    bug: https://github.com/llvm/llvm-project/issues/181359
