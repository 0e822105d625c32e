; Only the low 24 bits of each factor may reach the product.
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in) {
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %row = getelementptr <2 x i64>, ptr addrspace(1) %in, i32 %t
  %factors = load <2 x i64>, ptr addrspace(1) %row
  %a = extractelement <2 x i64> %factors, i32 0
  %b = extractelement <2 x i64> %factors, i32 1
  %a.low = and i64 %a, u0xffffff
  %b.low = and i64 %b, u0xffffff
  %product = mul i64 %a.low, %b.low
  %sum = add i64 %product, 1
  store i64 %sum, ptr addrspace(1) %out
  ret void
}
declare i32 @llvm.amdgcn.workitem.id.x()
