description: Counts around the boundaries of a wave, of two waves and of the largest team, and far beyond.
nightly: true
template: reduction.ll.j2
params: {op: add, thread_limit: 1024}
passes: [hoist-allocas]
# Generic mode calls its regions indirectly, so its stack is dynamic.
stack: 4096
matrix:
  type: [i64, f32]
  across: [parallel, teams, both]
  mode: [spmd, generic]
  by: [reference, value]
  iterations: [0, 1, 63, 64, 65, 127, 128, 129, 1023, 1024, 1025, 100000]
  # One lane of each team runs all of the team's iterations, which is slow at -O0.
  exclude:
    - {type: i64, across: teams, iterations: 100000}
  include:
    - {type: f32, opt: 3}
    - {across: teams, teams: 3}
    - {across: both, iterations: 100000, teams: 7}
