; parallel if(%fork) { master { 1,000 times: parallel if(!%fork) { ... } } }, counting the entries to each region.
target triple = "amdgcn-amd-amdhsa"

; SPMD mode, for up to 256 threads.
@k_kernel_environment = weak_odr protected addrspace(1) constant { { i8, i8, i8, i32, i32, i32, i32, i32, i32 }, ptr, ptr } {
  { i8, i8, i8, i32, i32, i32, i32, i32, i32 } { i8 0, i8 1, i8 2, i32 1, i32 256, i32 0, i32 0, i32 0, i32 0 }, ptr null, ptr null }

define amdgpu_kernel void @k(ptr %environment, ptr %counts, i32 %fork) {
entry:
  %role = call i32 @__kmpc_target_init(ptr addrspacecast (ptr addrspace(1) @k_kernel_environment to ptr), ptr %environment)
  %forks = icmp ne i32 %fork, 0
  %stays = icmp eq i32 %fork, 0
  %in.master = getelementptr i32, ptr %counts, i32 1
  %in.inner = getelementptr i32, ptr %counts, i32 2
  %level.out = getelementptr i32, ptr %counts, i32 3
  %outer = call token @llvm.directive.region.entry() [ "DIR.OMP.PARALLEL"(), "QUAL.OMP.IF"(i1 %forks) ]
  %a = atomicrmw add ptr %counts, i32 1 monotonic
  %master = call token @llvm.directive.region.entry() [ "DIR.OMP.MASTER"() ]
  %b = atomicrmw add ptr %in.master, i32 1 monotonic
  br label %loop

loop:
  %trip = phi i32 [ 0, %entry ], [ %next, %loop ]
  %inner = call token @llvm.directive.region.entry() [ "DIR.OMP.PARALLEL"(), "QUAL.OMP.IF"(i1 %stays) ]
  %c = atomicrmw add ptr %in.inner, i32 1 monotonic
  %level = call i32 @omp_get_level()
  store i32 %level, ptr %level.out
  call void @llvm.directive.region.exit(token %inner) [ "DIR.OMP.END.PARALLEL"() ]
  %next = add i32 %trip, 1
  %again = icmp ult i32 %next, 1000
  br i1 %again, label %loop, label %done

done:
  call void @llvm.directive.region.exit(token %master) [ "DIR.OMP.END.MASTER"() ]
  call void @llvm.directive.region.exit(token %outer) [ "DIR.OMP.END.PARALLEL"() ]
  call void @__kmpc_target_deinit()
  ret void
}

declare token @llvm.directive.region.entry()
declare void @llvm.directive.region.exit(token)
declare i32 @__kmpc_target_init(ptr, ptr)
declare void @__kmpc_target_deinit()
declare i32 @omp_get_level()
