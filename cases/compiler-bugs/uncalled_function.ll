target triple = "amdgcn-amd-amdhsa"

define internal void @uncalled() {
  ret void
}

define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  store i32 1, ptr addrspace(1) %out
  ret void
}
