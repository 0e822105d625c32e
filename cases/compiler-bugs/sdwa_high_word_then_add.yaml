description: A VALU reads a register whose high word SDWA inline assembly has just written.
source: sdwa_high_word_then_add.ll
launch: {groups: 1, threads: 1, args: ["i32[1]", "i32[2]=1,2"]}
result: {0: [196609]}
matrix:
  opt: [2]
expect:
  # No s_nop follows the inline assembly.
  - when: {target: gfx942, llvm: "<20"}
    outcome: hazard
    bug: https://github.com/llvm/llvm-project/issues/100276
  # SDWA ends with gfx10, so llc rejects the inline assembly.
  - when: {target: [gfx1100, gfx1100-wave64, gfx1201, gfx1201-wave64]}
    outcome: compiler-crash
  # The bundled LLVM has no assembler.
  - when: {toolchain: bundled}
    outcome: unsupported
