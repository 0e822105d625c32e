; A parallel region in a loop. out[t] = t + the number of iterations that thread t missed.
target triple = "amdgcn-amd-amdhsa"

; SPMD mode, for up to 256 threads.
@k_kernel_environment = weak_odr protected addrspace(1) constant { { i8, i8, i8, i32, i32, i32, i32, i32, i32 }, ptr, ptr } {
  { i8, i8, i8, i32, i32, i32, i32, i32, i32 } { i8 0, i8 1, i8 2, i32 1, i32 256, i32 0, i32 0, i32 0, i32 0 }, ptr null, ptr null }

define amdgpu_kernel void @k(ptr %environment, ptr %out, ptr %counts, i32 %trips) {
entry:
  %role = call i32 @__kmpc_target_init(ptr addrspacecast (ptr addrspace(1) @k_kernel_environment to ptr), ptr %environment)
  br label %loop

loop:
  %trip = phi i32 [ 0, %entry ], [ %next, %loop ]
  %region = call token @llvm.directive.region.entry() [ "DIR.OMP.PARALLEL"() ]
  %thread = call i32 @omp_get_thread_num()
  %own = getelementptr i32, ptr %counts, i32 %thread
  %count = load i32, ptr %own
  %more = add i32 %count, 1
  store i32 %more, ptr %own
  %missing = sub i32 %trips, %more
  %answer = add i32 %thread, %missing
  %to = getelementptr i32, ptr %out, i32 %thread
  store i32 %answer, ptr %to
  call void @llvm.directive.region.exit(token %region) [ "DIR.OMP.END.PARALLEL"() ]
  %next = add i32 %trip, 1
  %again = icmp ult i32 %next, %trips
  br i1 %again, label %loop, label %done

done:
  call void @__kmpc_target_deinit()
  ret void
}

declare token @llvm.directive.region.entry()
declare void @llvm.directive.region.exit(token)
declare i32 @__kmpc_target_init(ptr, ptr)
declare void @__kmpc_target_deinit()
declare i32 @omp_get_thread_num()
