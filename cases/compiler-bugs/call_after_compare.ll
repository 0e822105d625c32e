; A call that follows a vector comparison must compile.
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out) {
  %squares = load <2 x float>, ptr addrspace(1) %in
  %roots = call <2 x float> @llvm.sqrt.v2f32(<2 x float> %squares)
  %bits = bitcast <2 x float> %roots to i64
  %shifted = lshr i64 %bits, 29
  %middle = trunc i64 %shifted to i32
  call void @nothing()
  store i32 %middle, ptr addrspace(1) %out
  ret void
}
define internal void @nothing() "amdgpu-no-queue-ptr" {
  ret void
}
declare <2 x float> @llvm.sqrt.v2f32(<2 x float>)
