description: Fewer teams than slots in their buffer, as many, and more, so that slots are reused.
nightly: true
template: reduction.ll.j2
params: {op: add, type: i64, iterations: 700}
passes: [hoist-allocas]
# Generic mode calls its regions indirectly, so its stack is dynamic.
stack: 4096
matrix:
  slots: [1, 2, 67]
  across: [teams, both]
  mode: [spmd, generic]
  by: [reference, value]
  teams: [1, 2, 3, 5, 66, 67, 68, 135]
  threads: [37, 129]
  include:
    - {by: value, opt: 3}
    - {slots: 1024, across: both, mode: spmd, by: value, opt: 3, teams: 1025, threads: 129}
