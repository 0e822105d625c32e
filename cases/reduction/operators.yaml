description: Every operator and every type, by reference and by value, in one team and in several.
template: reduction.ll.j2
params: {iterations: 500}
passes: [hoist-allocas]
matrix:
  op: [add, sub, mul, bit_and, bit_or, bit_xor, and, or, eqv, neqv, min, max]
  by: [reference, value]
  teams: [1, 3]
  # The nightly cases pair each operator with each type.
  include:
    - {op: add, type: f32}
    - {op: sub, type: f16}
    - {op: mul, type: c32}
    - {op: mul, by: value, type: c64, opt: 3}
    - {op: bit_and, type: i64}
    - {op: bit_or, type: u8}
    - {op: bit_xor, type: i16, opt: 3}
    - {op: and, type: f64}
    - {op: or, type: i8}
    - {op: neqv, type: u64}
    - {op: min, type: u16, opt: 3}
    - {op: max, type: u32}
expect:
  # LLVM 19 reports has_dyn_sized_stack only for kernels.
  - when: {llvm: ">=20"}
    has_dyn_sized_stack: {"*": false}
