description: The bitwise operators, with the sentinel at the boundaries of waves and teams.
nightly: true
template: reduction.ll.j2
params: {iterations: 300}
passes: [hoist-allocas]
# Generic mode calls its regions indirectly, so its stack is dynamic.
stack: 4096
matrix:
  op: [bit_and, bit_or, bit_xor]
  type: [i8, i16, i32, i64]
  across: [parallel, teams, both]
  mode: [spmd, generic]
  by: [reference, value]
  extreme_at: [initial, nowhere, 0, 63, 64, 191, 299]
  # Every operand of an exclusive or affects the result, so it needs no sentinel.
  exclude:
    - {op: bit_xor, extreme_at: initial}
    - {op: bit_xor, extreme_at: 0}
    - {op: bit_xor, extreme_at: 63}
    - {op: bit_xor, extreme_at: 64}
    - {op: bit_xor, extreme_at: 191}
    - {op: bit_xor, extreme_at: 299}
  include:
    - {across: teams, teams: 3}
    - {across: both, teams: 2}
    # Optimising doubles the compile time, so each type is optimised in one construct. The rest are at -O0.
    - {type: i8, across: both, opt: 3}
    - {type: i16, across: parallel, opt: 2}
    - {type: i32, across: teams, opt: 3}
    - {type: i64, across: parallel, opt: 3}
