description: A minimum or maximum depends only on the lane that contains it, so move it to the boundaries of waves and teams.
template: reduction.ll.j2
params: {iterations: 300, teams: 2}
passes: [hoist-allocas]
matrix:
  op: [min, max]
  type: [i32, f64]
  extreme_at: [initial, 0, 63, 64, 191, 192, 299]
