description: Partial waves and idle threads on the other targets, around the boundaries of waves of either size.
nightly: true
template: reduction.ll.j2
params: {op: add, type: i64, thread_limit: 1024, slots: 2}
passes: [hoist-allocas]
# Generic mode calls its regions indirectly, so its stack is dynamic.
stack: 4096
matrix:
  target: [gfx942, gfx950, gfx1100, gfx1100-wave64, gfx1201, gfx1201-wave64]
  across: [parallel, teams, both]
  mode: [spmd, generic]
  by: [reference, value]
  threads: [1, 31, 32, 33, 63, 64, 65, 97, 1023, 1024]
  iterations: [33, 1100]
  exclude:
    - {across: teams, iterations: 1100}
  include:
    - {by: value, opt: 3}
    - {across: teams, teams: 3}
    - {across: both, teams: 3}
