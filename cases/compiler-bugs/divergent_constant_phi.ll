; Each lane must get the constant of the branch that it takes.
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %o = getelementptr i32, ptr addrspace(1) %out, i32 %t
  %c = icmp ult i32 %t, 2
  br i1 %c, label %a, label %b
a:
  store volatile i32 7, ptr addrspace(1) %o
  br label %join
b:
  %x = load volatile i32, ptr addrspace(1) %o
  br label %join
join:
  %v = phi i32 [ 10, %a ], [ 11, %b ]
  store i32 %v, ptr addrspace(1) %o
  ret void
}
declare i32 @llvm.amdgcn.workitem.id.x()
