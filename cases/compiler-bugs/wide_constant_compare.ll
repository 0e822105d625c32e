; A select on the equality of an i128 and a constant of over 64 bits must compile.
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in, i64 %a, i64 %b) {
  %wide = load i128, ptr addrspace(1) %in
  %equal = icmp eq i128 %wide, u0x10000000000000000
  %chosen = select i1 %equal, i64 %a, i64 %b
  store i64 %chosen, ptr addrspace(1) %out
  ret void
}
