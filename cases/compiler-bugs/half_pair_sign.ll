; A pair of halves must keep the -0 of its second element.
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %out, half %x) {
  %pair = insertelement <2 x half> <half poison, half -0.0>, half %x, i32 0
  store <2 x half> %pair, ptr addrspace(1) %out
  ret void
}
