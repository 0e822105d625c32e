description: A scalar and an array reduction, as clang builds them.
template: reduction.c.j2
params: {teams: 3}
matrix:
  elements: [0, 3]
  iterations: [1, 65, 1000]
  include:
    - {elements: 0, op: max, type: f64, opt: 0}
    - {elements: 3, op: add, type: i32, opt: 2}
