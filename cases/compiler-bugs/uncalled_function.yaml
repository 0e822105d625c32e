description: A local function that nothing calls must not crash the backend.
source: uncalled_function.ll
launch: {groups: 1, threads: 1, args: ["i32[1]"]}
result: {0: [1]}
expect:
  # The backend walks the call graph and so never compiles it, but then queries its register usage.
  - when: {opt: 0, llvm: "<20"}
    outcome: compiler-crash
    bug: https://github.com/llvm/llvm-project/issues/65188
