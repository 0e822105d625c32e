description: Workers reduce into a local of the main thread, which therefore cannot be on its stack.
source: callee_local_shared.f90
matrix:
  opt: [0, 2]
  passes: [[], [add-region-wrappers], [add-region-wrappers, stack-to-shared]]
  exclude: [{opt: 2, passes: [add-region-wrappers, stack-to-shared]}]
expect:
  # flang passes `ptr null` as the wrapper to __kmpc_parallel_60, so the workers have no function to call.
  - when: {opt: 0, passes: []}
    outcome: trap
    function: __rt_fault_parallel_region_has_no_wrapper
    bug: no upstream report is known
  # %structArg, which triangle passes to __kmpc_parallel_60, is an alloca. A worker reads its own stack there,
  # and uses bytes that it never wrote as an address.
  - when: {opt: 0, passes: [add-region-wrappers]}
    outcome: uninitialized
    function: "*triangle..omp_par*"
    bug: https://github.com/llvm/llvm-project/issues/161863
