description: Only the low 24 bits of each factor may reach the product.
source: masked_product.ll
launch: {groups: 1, threads: 1, args: ["u64[1]", "u64[2]=0x1000003,5"]}
result: {0: [16]}
matrix:
  opt: [0, 2]
expect:
  # The masks are dropped for a 24-bit multiply, which is then fused with the add: `v_mad_u64_u32` reads all 32 bits.
  - when: {opt: 2, llvm: "<23"}
    outcome: wrong-result
    bug: https://github.com/llvm/llvm-project/pull/198729
