; A uniform half must reach a pair whose other element is loaded in a later block.
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in, half %x) {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %rounded = call half @llvm.ceil.f16(half %x)
  store half %rounded, ptr addrspace(1) %out
  %first = icmp eq i32 %t, 0
  br i1 %first, label %pack, label %done
pack:
  %high = load volatile half, ptr addrspace(1) %in
  %partial = insertelement <2 x half> poison, half %rounded, i32 0
  %pair = insertelement <2 x half> %partial, half %high, i32 1
  %second = getelementptr <2 x half>, ptr addrspace(1) %out, i32 1
  store <2 x half> %pair, ptr addrspace(1) %second
  br label %done
done:
  ret void
}
declare i32 @llvm.amdgcn.workitem.id.x()
declare half @llvm.ceil.f16(half)
