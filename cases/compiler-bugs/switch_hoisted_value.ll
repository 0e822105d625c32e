; Each lane must get the value of the switch's arm that it takes.
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %table) {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  switch i32 %t, label %other [ i32 0, label %a
                                i32 1, label %a
                                i32 2, label %b
                                i32 3, label %b
                                i32 4, label %a ]
other:
  %p1 = getelementptr i32, ptr addrspace(1) %table, i64 1
  br label %join
a:
  %p2 = getelementptr i32, ptr addrspace(1) %table, i64 2
  br label %join
b:
  %p3 = getelementptr i32, ptr addrspace(1) %table, i64 3
  br label %join
join:
  %p = phi ptr addrspace(1) [ %p1, %other ], [ %p2, %a ], [ %p3, %b ]
  %v = load i32, ptr addrspace(1) %p
  %o = getelementptr i32, ptr addrspace(1) %out, i32 %t
  store i32 %v, ptr addrspace(1) %o
  ret void
}
declare i32 @llvm.amdgcn.workitem.id.x()
