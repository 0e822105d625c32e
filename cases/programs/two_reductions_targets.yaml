description: Two inner reductions in one teams region, on the other targets.
nightly: true
source: two_reductions.c
device_runtime: harness
matrix:
  target: [gfx942, gfx950, gfx1100, gfx1100-wave64, gfx1201, gfx1201-wave64]
  opt: [0, 2]
