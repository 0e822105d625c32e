description: A reduction over an array section of run-time length.
source: array_section.c
compile_timeout: 15
matrix:
  opt: [0, 2]
bug: https://github.com/llvm/llvm-project/issues/65138
expect:
  # The combiner's getelementptr uses the section's length, a value of another function.
  - when: {opt: 0}
    outcome: invalid-ir
  - when: {opt: ">=1"}
    outcome: compiler-crash
  # On that invalid IR, the same command crashes in one run and loops in the next.
  - when: {opt: ">=1", llvm: 19}
    outcome: [compiler-crash, compiler-timeout]
