description: An array of structs and two more variables, across threads, teams and both, in each execution mode.
template: reduction.ll.j2
params: {type: i8, elements: 2, members: ["max:f64"], others: ["mul:f32", "bit_xor:i8[3]"]}
passes: [hoist-allocas]
# Generic mode calls its regions indirectly, so its stack is dynamic.
stack: 4096
matrix:
  across: [parallel, teams, both]
  mode: [spmd, generic]
  iterations: [0, 65, 300]
  include:
    - {across: teams, teams: 3}
    - {across: both, teams: 2}
    - {across: parallel, mode: generic, opt: 3}
