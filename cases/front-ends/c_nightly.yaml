description: Every operator, type and construct of C, as clang builds them.
nightly: true
template: reduction.c.j2
# At -O0, LLVM 19's device runtime takes seconds to compile for each variant.
device_runtime: harness
matrix:
  op: [add, sub, mul, bit_and, bit_or, bit_xor, and, or, min, max]
  across: [parallel, teams, both]
  iterations: [0, 1, 64, 65, 1000]
  threads: [100, 256]
  include:
    # Each array's size is a multiple of 4 bytes. OMPIRBuilder shuffles a shorter tail with a `store i32`, which overruns the copy.
    - {across: parallel, opt: 0, elements: 4}
    - {across: teams, opt: 2, teams: 70}
    - {across: both, opt: 3, teams: 3, elements: 12}
    - {op: add, type: c64}
    - {op: sub, type: f16}
    - {op: mul, type: c32}
    - {op: bit_and, type: u64}
    - {op: bit_or, type: u8}
    - {op: bit_xor, type: i16}
    - {op: and, type: f32}
    - {op: or, type: i8}
    - {op: min, type: u16}
    - {op: max, type: i64}
    # Each slot of the teams' buffer is reused 32 times.
    - {op: add, type: f64, across: teams, opt: 2, teams: 32768, iterations: 32768}
expect:
  # clang stores the result of __mulsc3 through a pointer that does not dominate the store.
  - when: {op: mul, opt: 0, llvm: 22}
    outcome: invalid-ir
