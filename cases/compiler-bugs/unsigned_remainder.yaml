description: An unsigned remainder must use all 32 bits of a sign-extended operand.
source: unsigned_remainder.ll
launch: {groups: 1, threads: 1, args: ["u32[1]", "i16=-1", "i16=7"]}
result: {0: [3]}
matrix:
  opt: [0, 2]
expect:
  # 17 sign bits are treated as 17 leading zeros, so the division is done in floats, where `v_cvt_f32_u32` rounds 0xffffffff.
  - when: {opt: 0, llvm: "<23"}
    outcome: wrong-result
    bug: https://github.com/llvm/llvm-project/pull/196418
  - when: {opt: 2, llvm: "<20"}
    outcome: wrong-result
    bug: no upstream report is known
