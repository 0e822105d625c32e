; A kernel whose front end left every pointer generic. out[t] = in[t] * in[1].
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr %in, ptr %out) {
  %thread = call i32 @llvm.amdgcn.workitem.id.x()
  %from = getelementptr i32, ptr %in, i32 %thread
  %own = load i32, ptr %from, align 4
  %second = getelementptr i32, ptr %in, i32 1
  %common = load i32, ptr %second, align 4
  %product = mul i32 %own, %common
  %to = getelementptr i32, ptr %out, i32 %thread
  store i32 %product, ptr %to
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()
