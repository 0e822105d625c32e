description: A load whose address depends on the work-item id must not be marked uniform.
source: copy.ll
launch: {groups: 1, threads: 64, args: ["i32[64]=iota", "i32[64]"]}
result: {1: iota}
matrix:
  opt: [0, 2]
  passes:
    - [promote-kernel-args]
    - [promote-kernel-args, annotate-uniform]
    - [annotate-uniform<faulty>]
    - [promote-kernel-args, annotate-uniform<faulty>]
expect:
  # Only a global load can become scalar, so the fault is observable only after the promotion.
  - when: {passes: [promote-kernel-args, annotate-uniform<faulty>]}
    outcome: wrong-result
