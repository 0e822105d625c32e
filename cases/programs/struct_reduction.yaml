description: A user-defined reduction whose size is not a multiple of 8.
source: struct_reduction.c
matrix:
  opt: [0, 2]
