description: Every operator, type and construct of Fortran, as flang builds them.
nightly: true
template: reduction.f90.j2
passes: [hoist-allocas]
matrix:
  op: [add, mul, bit_and, bit_or, bit_xor, and, or, eqv, neqv, min, max]
  across: [parallel, teams, both]
  iterations: [0, 1, 64, 65, 1000]
  threads: [100, 256]
  include:
    - {across: parallel, opt: 2}
    - {across: teams, opt: 3, teams: 70}
    - {across: both, opt: 0, teams: 3}
    - {op: add, type: c64}
    - {op: mul, type: c32}
    - {op: bit_and, type: i64}
    - {op: bit_or, type: i8}
    - {op: bit_xor, type: i16}
    - {op: or, type: i8}
    - {op: neqv, type: i64}
    - {op: min, type: f32}
    - {op: max, type: f64}
