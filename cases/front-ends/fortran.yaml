description: A scalar and an array reduction, as flang builds them.
template: reduction.f90.j2
params: {teams: 3}
opt: 2
matrix:
  elements: [0, 3]
  iterations: [65, 1000]
expect:
  # The shuffle function stores only the base address of a descriptor, and the combiner reads its stride.
  - when: {elements: ">1"}
    outcome: wrong-result
    bug: https://github.com/llvm/llvm-project/issues/178934
  # With flat scratch, the undefined address faults, as in programs/array_histogram.
  - when: {elements: ">1", target: "!=gfx90a"}
    outcome: memory-fault
    function: "*omp_par*"
    bug: https://github.com/llvm/llvm-project/issues/178934
