description: The backend trusts an incorrect amdgpu.uniform, and gives every lane the first lane's value.
source: false_uniform.ll
launch: {groups: 1, threads: 64, args: ["i32[64]=iota", "i32[64]"]}
result: {1: iota}
matrix:
  opt: [0, 2]
expect:
  - outcome: wrong-result
