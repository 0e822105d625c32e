description: Two inner reductions in one teams region.
source: two_reductions.c
matrix:
  opt: [0, 2]
