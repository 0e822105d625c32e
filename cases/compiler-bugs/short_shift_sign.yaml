description: The sign that an i16 shift copies must stop at bit 15.
source: short_shift_sign.ll
launch: {groups: 1, threads: 1, args: ["u32[1]", "i16[1]=255"]}
result: {0: [0xffff]}
matrix:
  opt: [0, 2]
expect:
  # The SDWA peephole folds `v_ashrrev_i16` into `v_add_u32_sdwa v0, sext(v0), v2 src0_sel:BYTE_1`, which copies the
  # sign through all 32 bits. Later generations have no SDWA.
  - when: {opt: 2, llvm: "<23", target: [gfx90a, gfx942, gfx950]}
    outcome: wrong-result
    bug: https://github.com/llvm/llvm-project/pull/198491
