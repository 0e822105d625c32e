; The sign that an i16 shift copies must stop at bit 15.
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in) {
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %row = getelementptr i16, ptr addrspace(1) %in, i32 %t
  %x = load i16, ptr addrspace(1) %row
  %square = mul i16 %x, %x
  %shifted = ashr i16 %square, 8
  %wide = zext i16 %shifted to i32
  %sum = add i32 %wide, 1
  store i32 %sum, ptr addrspace(1) %out
  ret void
}
declare i32 @llvm.amdgcn.workitem.id.x()
