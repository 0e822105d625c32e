description: A pair of halves must keep the -0 of its second element.
source: half_pair_sign.ll
launch: {groups: 1, threads: 1, args: ["u16[2]", "f16=1"]}
result: {0: [0x3c00, 0x8000]}
matrix:
  opt: [0, 2]
expect:
  # Selection treats the -0 as +0, and builds the pair with `s_and_b32 s2, 0xffff, s2`, which leaves bit 31 clear.
  - when: {llvm: "<23"}
    outcome: wrong-result
    bug: no upstream report is known
