; Passes each thread's id through LDS and two stack slots, one of which follows a call. out[t] = t.
target triple = "amdgcn-amd-amdhsa"

@table = internal addrspace(3) global [257 x i32] poison, align 4

define internal void @put(i32 %thread) noinline {
  %own = getelementptr i32, ptr addrspace(3) getelementptr (i8, ptr addrspace(3) @table, i32 4), i32 %thread
  store i32 %thread, ptr addrspace(3) %own
  ret void
}

define internal void @copy(ptr %to, ptr %from) noinline {
  %value = load volatile i32, ptr %from
  store volatile i32 %value, ptr %to
  ret void
}

define amdgpu_kernel void @k(ptr %out) {
  %early.slot = alloca i32, addrspace(5)
  %thread = call i32 @llvm.amdgcn.workitem.id.x()
  call void @put(i32 %thread)
  %late.slot = alloca i32, addrspace(5)
  %early = addrspacecast ptr addrspace(5) %early.slot to ptr
  %late = addrspacecast ptr addrspace(5) %late.slot to ptr
  ; The kernel names the variable itself, so it observes the store only if the pointer is correct.
  %index = add i32 %thread, 1
  %own = getelementptr i32, ptr addrspacecast (ptr addrspace(3) @table to ptr), i32 %index
  %to = getelementptr i32, ptr %out, i32 %thread
  call void @copy(ptr %early, ptr %own)
  call void @copy(ptr %late, ptr %early)
  call void @copy(ptr %to, ptr %late)
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()
