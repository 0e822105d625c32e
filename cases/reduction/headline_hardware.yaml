description: >
  The same four builds as a GPU would run them, with unchecked out-of-bounds stack accesses. On gfx90a the
  faulty build is correct with one wave and fails with two. See docs/headline-bug.md.
template: reduction.ll.j2
params: {op: add, type: i32}
scratch: hardware
checks: bounds
bug: https://github.com/llvm/llvm-project/pull/181359
matrix:
  opt: [0, 3]
  passes: [[], [hoist-allocas]]
  iterations: [64, 65, 100]
  # null is a thread for each iteration. Forcing 128 shows that the second wave matters, not the 65th iteration.
  threads: [null, 128]
  exclude:
    - {iterations: 65, threads: 128}
    - {iterations: 100, threads: 128}
expect:
  # LLVM 19 reports has_dyn_sized_stack only for kernels.
  - when: {llvm: ">=20"}
    has_dyn_sized_stack: {"*reduction_func*": false}
  - when: {opt: 0, passes: [], llvm: ">=20"}
    has_dyn_sized_stack: {"*reduction_func*": true}
  - when: {opt: 0, passes: [], iterations: ">64", target: [gfx90a, gfx1201]}
    outcome: [wrong-result, memory-fault]
  # On gfx1201 the third wave is overwritten, which has no effect unless it executes an iteration.
  - when: {opt: 0, passes: [], threads: 128, target: gfx90a}
    outcome: [wrong-result, memory-fault]
  # Other targets need more waves than these: nightly/headline_targets has their thresholds.
