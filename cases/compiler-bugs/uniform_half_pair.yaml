description: A uniform half must reach a pair whose other element is loaded in a later block.
source: uniform_half_pair.ll
launch: {groups: 1, threads: 1, args: ["f16[4]", "f16[1]=5", "f16=1.5"]}
result: {0: [2, 0, 2, 5]}
matrix:
  target: [gfx1100, gfx1201]
  opt: [0, 2]
expect:
  # si-fix-sgpr-copies puts a 32-bit register in the `lo16` of a REG_SEQUENCE, and detect-dead-lanes then treats it as
  # undefined. `global_load_d16_hi_b16` fills the upper half of a register whose lower half was never written.
  - when: {opt: 2, target: [gfx1100, gfx1100-wave64], llvm: ">=22"}
    outcome: wrong-result
    bug: no upstream report is known
