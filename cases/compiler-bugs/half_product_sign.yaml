description: A product that is -0 must still be -0 as a half.
source: half_product_sign.ll
launch: {groups: 1, threads: 1, args: ["u16[1]", "f32=-1", "f32=0"]}
result: {0: [0x8000]}
matrix:
  opt: [0, 2]
expect:
  # The multiply and the truncation become `v_fma_mixlo_f16 a, b, 0`, and -0 + 0 is +0. The addend should be -0.
  - when: {llvm: "<24"}
    outcome: wrong-result
    bug: https://github.com/llvm/llvm-project/pull/214544
