description: Several variables in one clause, which share a list, a slot of the teams' buffer and a dword of LDS.
nightly: true
template: reduction.ll.j2
params: {op: add, type: i8}
passes: [hoist-allocas]
# Generic mode calls its regions indirectly, so its stack is dynamic.
stack: 4096
matrix:
  others:
    - ["mul:i8"]
    - ["max:f64"]
    - ["bit_or:i16[3]"]
    - ["min:f32(2)"]
    - ["mul:c64", "neqv:i32", "sub:f16"]
  across: [parallel, teams, both]
  mode: [spmd, generic]
  by: [reference, value]
  iterations: [0, 1, 65, 129]
  include:
    - {across: teams, teams: 3}
    - {across: both, teams: 2}
    # Optimising doubles the compile time, so the rest are at -O0.
    - {across: parallel, by: value, opt: 3}
    - {across: both, by: value, others: ["max:f64"], opt: 3}
