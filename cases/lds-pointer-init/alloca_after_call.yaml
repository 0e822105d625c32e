description: Setting the LDS pointers must leave every alloca in the entry block.
source: alloca_after_call.ll
launch: {groups: 1, threads: 130, args: ["i32[130]"]}
result: {0: iota}
# The middle end would fold a pointer that has one value, and undo the pass. In LLVM the pass came after it.
middle_end: false
matrix:
  opt: [0, 2]
  passes: [[], [lds-pointer-init], [lds-pointer-init<form=atomic>], [lds-pointer-init<faulty>]]
expect:
  # LLVM 19 has only the descriptor's flag, which any callee without `norecurse` sets too.
  - when: {llvm: ">=20"}
    has_dyn_sized_stack: {k: false}
  - when: {passes: [lds-pointer-init<faulty>]}
    outcome: memory-fault
    has_dyn_sized_stack: {k: true}
  # With flat scratch each slot takes 16 bytes times the wave size, as in compiler-bugs/dynamic_alloca_base. In wave32
  # that is `s_add_i32 s32, ..., 0x200`, which leaves the second slot inside the stack.
  - when: {passes: [lds-pointer-init<faulty>], target: [gfx1100, gfx1201]}
    outcome: ok
