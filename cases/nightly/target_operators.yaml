description: Every operator and type on the other targets, with the sentinel at the boundaries of waves of either size.
nightly: true
template: reduction.ll.j2
params: {iterations: 300}
passes: [hoist-allocas]
# Generic mode calls its regions indirectly, so its stack is dynamic.
stack: 4096
matrix:
  target: [gfx942, gfx950, gfx1100, gfx1100-wave64, gfx1201, gfx1201-wave64]
  op: [add, sub, mul, bit_and, bit_or, bit_xor, and, or, eqv, neqv, min, max]
  across: [parallel, teams, both]
  extreme_at: [0, 31, 32, 33, 63, 64, 299]
  # A later line overrides an earlier one.
  include:
    - {across: parallel, by: value, opt: 3}
    - {across: teams, by: reference, mode: generic, teams: 3}
    - {across: both, by: value, teams: 2}
    - {op: add, across: parallel, type: f16}
    - {op: add, across: teams, type: c64}
    - {op: add, across: both, type: i8, elements: 7, mode: generic, opt: 2}
    - {op: sub, across: parallel, type: i16}
    - {op: sub, across: teams, type: f32, elements: 2}
    - {op: sub, across: both, type: i64, members: ["max:f64", "bit_xor:i16"]}
    - {op: mul, across: parallel, type: c32, mode: generic}
    - {op: mul, across: teams, type: i64, opt: 1}
    - {op: mul, across: both, type: f64, by: reference}
    - {op: bit_and, across: parallel, type: i64, by: reference}
    - {op: bit_and, across: teams, type: u8}
    - {op: bit_or, across: parallel, type: u16}
    - {op: bit_or, across: both, type: u64, mode: generic}
    - {op: bit_xor, across: parallel, type: i8}
    - {op: bit_xor, across: both, type: i16, others: ["mul:c64", "neqv:i32", "sub:f16"]}
    - {op: and, across: parallel, type: f32}
    - {op: and, across: both, type: f16}
    - {op: or, across: teams, type: f64}
    - {op: or, across: both, type: i8}
    - {op: eqv, across: parallel, type: i8}
    - {op: neqv, across: teams, type: i64}
    - {op: min, across: parallel, type: f16}
    - {op: min, across: teams, type: u16, by: value, opt: 2}
    - {op: min, across: both, type: f64}
    - {op: max, across: parallel, type: u64}
    - {op: max, across: teams, type: f32}
    - {op: max, across: both, type: u32, by: reference, opt: 3}
