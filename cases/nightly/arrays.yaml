description: C and Fortran arrays, whose sizes need every mix of 8, 4, 2 and 1-byte chunks.
nightly: true
template: reduction.ll.j2
passes: [hoist-allocas]
# Generic mode calls its regions indirectly, so its stack is dynamic.
stack: 4096
matrix:
  op: [add, mul, max]
  type: [i8, i16, i32, i64, f16, f32, f64, c32, c64]
  elements: [2, 7]
  across: [parallel, teams, both]
  by: [reference, value]
  iterations: [0, 1, 65, 129]
  exclude:
    - {op: max, type: c32}
    - {op: max, type: c64}
  include:
    - {across: teams, teams: 3}
    - {across: both, teams: 2}
    - {op: add, elements: 2, mode: generic}
    - {op: max, elements: 7, by: value, mode: generic}
    - {op: mul, elements: 2, by: reference, mode: generic}
    # Optimising doubles the compile time, so the rest are at -O0.
    - {op: add, elements: 7, across: parallel, opt: 3}
    - {op: mul, elements: 7, across: teams, by: value, opt: 2}
    - {op: max, elements: 2, across: both, by: value, opt: 3}
