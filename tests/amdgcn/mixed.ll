; A little of everything, so that the backend reaches for many encodings.

@shared = internal addrspace(3) global [64 x i64] poison
@table = addrspace(1) global [4 x i32] [i32 1, i32 2, i32 3, i32 4]
@pointer = addrspace(1) global ptr addrspace(1) getelementptr (i8, ptr addrspace(1) @table, i64 8)
@zeroes = addrspace(1) global [100 x i32] zeroinitializer

define double @floats(double %a, float %b, half %c, <2 x half> %d, <2 x float> %e) noinline {
  %wide = fpext float %b to double
  %quotient = fdiv double %a, %wide
  %root = call double @llvm.sqrt.f64(double %quotient)
  %from_half = fpext half %c to float
  %size = call float @llvm.fabs.f32(float %b)
  %negated = fneg float %size
  %fused = call float @llvm.fma.f32(float %from_half, float %negated, float 2.5)
  %halves = fmul <2 x half> %d, <half 2.0, half 0.5>
  %high = extractelement <2 x half> %halves, i32 1
  %half_sum = fadd half %high, %c
  %pair = fadd <2 x float> %e, %e
  %second = extractelement <2 x float> %pair, i32 1
  %ratio = fdiv float %fused, %second
  %less = fcmp olt half %half_sum, 3.0
  %chosen = select i1 %less, float %ratio, float 1.0
  %last = fpext float %chosen to double
  %result = fadd double %root, %last
  ret double %result
}

define i64 @integers(i64 %a, i64 %b, <4 x i8> %c, <2 x i16> %d, ptr %out) noinline {
  %quotient = sdiv i64 %a, %b
  %bytes = mul <4 x i8> %c, %c
  store <4 x i8> %bytes, ptr %out
  %saturated = call <2 x i16> @llvm.sadd.sat.v2i16(<2 x i16> %d, <2 x i16> <i16 1, i16 300>)
  store volatile <2 x i16> %saturated, ptr %out
  %count = call i64 @llvm.ctpop.i64(i64 %quotient)
  ret i64 %count
}

define amdgpu_kernel void @mixed(ptr addrspace(1) %out, i32 %index, double %x) {
  %stack = alloca [40 x i32], addrspace(5)
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %slot = getelementptr i32, ptr addrspace(5) %stack, i32 %index
  store volatile i32 %lane, ptr addrspace(5) %slot
  %flat = addrspacecast ptr addrspace(5) %slot to ptr
  %moved = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %lane, i32 273, i32 15, i32 15, i1 true)
  %swapped = call i32 @llvm.amdgcn.ds.swizzle(i32 %moved, i32 1055)
  %long = zext i32 %swapped to i64
  %cell = getelementptr i64, ptr addrspace(3) @shared, i32 %lane
  %old = atomicrmw add ptr addrspace(3) %cell, i64 %long seq_cst
  call void @llvm.amdgcn.s.barrier()
  %through = load ptr addrspace(1), ptr addrspace(1) @pointer
  %exchanged = cmpxchg ptr addrspace(1) %through, i32 3, i32 %lane seq_cst monotonic
  %bytes = bitcast i32 %lane to <4 x i8>
  %shorts = bitcast i32 %swapped to <2 x i16>
  %integer = call i64 @integers(i64 %old, i64 %long, <4 x i8> %bytes, <2 x i16> %shorts, ptr %flat)
  %single = sitofp i64 %integer to float
  %real = call double @floats(double %x, float %single, half 1.0, <2 x half> zeroinitializer, <2 x float> splat (float 4.0))
  %sum = atomicrmw fadd ptr addrspace(1) %out, double %real monotonic
  ret void
}
