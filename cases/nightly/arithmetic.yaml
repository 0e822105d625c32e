description: Sums, differences and products of every type, in every construct.
nightly: true
template: reduction.ll.j2
passes: [hoist-allocas]
# Generic mode calls its regions indirectly, so its stack is dynamic.
stack: 4096
matrix:
  op: [add, sub, mul]
  type: [i8, i16, i32, i64, f16, f32, f64, c32, c64]
  across: [parallel, teams, both]
  mode: [spmd, generic]
  by: [reference, value]
  iterations: [0, 1, 63, 65, 129, 300]
  include:
    - {across: teams, teams: 3}
    - {across: both, teams: 2}
    # Optimising doubles the compile time, so each type is optimised in one construct. The rest are at -O0.
    - {type: i8, across: both, opt: 3}
    - {type: i16, across: parallel, opt: 2}
    - {type: i32, across: teams, opt: 3}
    - {type: i64, across: parallel, opt: 3}
    - {type: f16, across: parallel, opt: 3}
    - {type: f32, across: teams, opt: 1}
    - {type: f64, across: both, opt: 2}
    - {type: c32, across: parallel, opt: 1}
    - {type: c64, across: teams, opt: 2}
