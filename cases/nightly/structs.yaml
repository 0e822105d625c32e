description: Structs with a user-defined combiner and initialiser, with padding inside and at the end.
nightly: true
template: reduction.ll.j2
params: {op: add}
passes: [hoist-allocas]
# Generic mode calls its regions indirectly, so its stack is dynamic.
stack: 4096
matrix:
  type: [i8, f32, i64]
  members:
    - ["mul:i8"]
    - ["max:f64", "bit_xor:i16"]
    - ["sub:f16", "mul:c32", "or:i8"]
  across: [parallel, teams, both]
  mode: [spmd, generic]
  by: [reference, value]
  iterations: [0, 1, 65, 129]
  include:
    - {across: teams, teams: 3}
    - {across: both, teams: 2}
    - {type: f32, mode: spmd, elements: 3}
    # Optimising doubles the compile time, so the rest are at -O0.
    - {type: i8, across: parallel, opt: 3}
    - {type: i64, across: teams, by: value, opt: 2}
    - {type: i64, across: both, mode: spmd, by: value, opt: 3}
