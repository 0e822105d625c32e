description: A byte swap of 64 bits must reverse all eight bytes.
source: byte_swap_halves.ll
launch: {groups: 1, threads: 1, args: ["u64[1]=0x0102030405060708"]}
result: {0: [0x0807060504030201]}
matrix:
  target: [gfx1100, gfx1201]
  opt: [0, 2]
expect:
  # Each dword is copied to `v_perm_b32`'s source by `v_mov_b16`, so its upper two bytes are undefined.
  - when: {opt: 0, target: [gfx1100, gfx1100-wave64], llvm: ">=21"}
    outcome: uninitialized
    bug: no upstream report is known
  # LLVM 23 selects the same `v_mov_b16 v4.l, v2.l` for gfx12.
  - when: {opt: 0, target: [gfx1201, gfx1201-wave64], llvm: ">=23"}
    outcome: uninitialized
    bug: no upstream report is known
