description: A select on the equality of an i128 and a constant of over 64 bits must compile.
source: wide_constant_compare.ll
launch: {groups: 1, threads: 1, args: ["u64[1]", "u64[2]=0,1", "i64=7", "i64=9"]}
result: {0: [7]}
matrix:
  opt: [0, 2]
expect:
  # Combining the select reads the i128 constant with `getSExtValue`, which asserts. Only a build with assertions shows
  # it: the bundled 22.1.0 has them, and Debian's 19 and 22 do not.
  - when: {opt: 2, llvm: "22.1.0"}
    outcome: compiler-crash
    bug: no upstream report is known
