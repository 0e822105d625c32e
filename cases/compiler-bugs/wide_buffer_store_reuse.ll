; Stores four floats through a buffer with a scalar offset, then their squares after them; out = 1 2 3 4 1 4 9 16.
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @scale(ptr addrspace(1) %out, ptr addrspace(1) %in, i32 %skip) {
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %p = getelementptr <4 x float>, ptr addrspace(1) %in, i32 %t
  %v = load <4 x float>, ptr addrspace(1) %p
  %base = ptrtoint ptr addrspace(1) %out to i64
  %halves = insertelement <2 x i64> <i64 0, i64 u0x2700000000020>, i64 %base, i32 0
  %rsrc = bitcast <2 x i64> %halves to <4 x i32>
  %at = shl i32 %t, 5
  call void @llvm.amdgcn.raw.buffer.store.v4f32(<4 x float> %v, <4 x i32> %rsrc, i32 %at, i32 %skip, i32 0)
  call void @llvm.amdgcn.sched.barrier(i32 0)
  %w = fmul <4 x float> %v, %v
  %at2 = add i32 %at, 16
  call void @llvm.amdgcn.raw.buffer.store.v4f32(<4 x float> %w, <4 x i32> %rsrc, i32 %at2, i32 %skip, i32 0)
  ret void
}
