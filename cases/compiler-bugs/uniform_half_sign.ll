; Uniform halves must reach a copysign in a later block.
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %magnitudes, ptr addrspace(1) %signs) {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %magnitude = load half, ptr addrspace(1) %magnitudes
  %sign = load half, ptr addrspace(1) %signs
  store half 0.0, ptr addrspace(1) %out
  %first = icmp eq i32 %t, 0
  br i1 %first, label %combine, label %done
combine:
  %signed = call half @llvm.copysign.f16(half %magnitude, half %sign)
  %second = getelementptr half, ptr addrspace(1) %out, i32 1
  store half %signed, ptr addrspace(1) %second
  br label %done
done:
  ret void
}
declare i32 @llvm.amdgcn.workitem.id.x()
declare half @llvm.copysign.f16(half, half)
