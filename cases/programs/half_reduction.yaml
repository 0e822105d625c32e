description: A reduction of a _Float16.
source: half_reduction.c
matrix:
  opt: [0, 2]
expect:
  # The shuffle function puts what __kmpc_shuffle_int32 returns in its `alloca half` with a `store i32`. At -O0 the
  # overrun is harmless in this frame layout. Optimised, the sum is a NaN.
  - when: {opt: ">=1", llvm: "<23"}
    outcome: wrong-result
    bug: no upstream report is known
