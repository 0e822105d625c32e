; All eight bytes must be reversed.
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %words) {
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %own = getelementptr i64, ptr addrspace(1) %words, i32 %t
  %word = load i64, ptr addrspace(1) %own
  %swapped = call i64 @llvm.bswap.i64(i64 %word)
  store i64 %swapped, ptr addrspace(1) %own
  ret void
}
declare i32 @llvm.amdgcn.workitem.id.x()
declare i64 @llvm.bswap.i64(i64)
