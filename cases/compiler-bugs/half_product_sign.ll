; A product that is -0 must still be -0 as a half.
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %out, float %a, float %b) {
  %product = fmul float %a, %b
  %narrow = fptrunc float %product to half
  store half %narrow, ptr addrspace(1) %out
  ret void
}
