; One function gets a pointer to the stack, and then one to global memory. out[t] = t.
target triple = "amdgcn-amd-amdhsa"

define internal void @put(ptr %to, i32 %value) noinline {
  store volatile i32 %value, ptr %to
  ret void
}

define amdgpu_kernel void @k(ptr %out) {
  %slot = alloca i32, addrspace(5)
  %local = addrspacecast ptr addrspace(5) %slot to ptr
  %thread = call i32 @llvm.amdgcn.workitem.id.x()
  call void @put(ptr %local, i32 %thread)
  %value = load i32, ptr %local
  %to = getelementptr i32, ptr %out, i32 %thread
  call void @put(ptr %to, i32 %value)
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()
