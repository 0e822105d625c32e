description: Partial waves and idle threads. In generic mode the last wave is the main thread's.
nightly: true
template: reduction.ll.j2
params: {op: add, type: i64, thread_limit: 1024}
passes: [hoist-allocas]
# Generic mode calls its regions indirectly, so its stack is dynamic.
stack: 4096
matrix:
  opt: [0, 3]
  across: [parallel, teams, both]
  mode: [spmd, generic]
  by: [reference, value]
  threads: [1, 2, 3, 31, 32, 33, 37, 63, 64, 65, 66, 127, 128, 129, 191, 192, 193, 1023]
  iterations: [1, 70, 1100]
  exclude:
    - {across: teams, iterations: 1100}
  include:
    - {across: teams, teams: 3}
    - {across: both, teams: 2}
