description: A release must wait for its write-back, even when no store is pending.
source: release_after_drained_store.ll
# A group is one wave on every target, since no barrier precedes the release.
launch: {groups: 2, threads: 1, args: ["i32[1]", "i32[64]", "i32[1]", "i32=0"]}
result: {0: [77]}
matrix:
  target: [gfx90a, gfx942]
  opt: [2]
expect:
  # The flag's store follows `buffer_wbl2 sc1` with no `s_waitcnt vmcnt(0)` between them.
  - when: {target: [gfx942, gfx950], llvm: "<23"}
    outcome: race
    bug: https://github.com/llvm/llvm-project/issues/178316
