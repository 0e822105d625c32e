description: Uniform halves must reach a copysign in a later block.
source: uniform_half_sign.ll
launch: {groups: 1, threads: 1, args: ["f16[2]", "f16[1]=5", "f16[1]=-1"]}
result: {0: [0, -5]}
matrix:
  target: [gfx1100, gfx1201]
  opt: [0, 2]
expect:
  # The cause is that of uniform_half_pair. Here both loads are deleted, and `v_bfi_b32` reads a register that never
  # held either half.
  - when: {opt: 2, target: [gfx1100, gfx1100-wave64], llvm: ">=22"}
    outcome: wrong-result
    bug: no upstream report is known
  # LLVM 23 does the same for gfx12: `v_bfi_b32 v0, 0x7fff, v0, v0` reads the work-item id.
  - when: {opt: 2, target: [gfx1201, gfx1201-wave64], llvm: ">=23"}
    outcome: wrong-result
    bug: no upstream report is known
  # On gfx11 a D16 load can interfere with the register's other half, and LLVM 21 waits for each half separately. While
  # `global_load_d16_b16 v2` is pending, -O0 has `v_mov_b16 v2.h, v3.l`, and -O2 has `global_store_d16_hi_b16 v1, v2`.
  - when: {target: [gfx1100, gfx1100-wave64], llvm: 21}
    outcome: abi-violation
    bug: https://github.com/llvm/llvm-project/pull/157795
