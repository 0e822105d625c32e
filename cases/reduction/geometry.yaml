description: Empty loops, partial waves and idle threads, with fewer teams than buffer slots and with more.
template: reduction.ll.j2
params: {op: add, type: i64, slots: 67}
passes: [hoist-allocas]
matrix:
  opt: [0, 3]
  teams: [1, 2, 70]
  threads: [1, 37, 129]
  iterations: [0, 1, 10000]
