; A select of vectors that is cast to an integer and added to must compile.
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %x) {
  %pair = bitcast i32 %x to <2 x i16>
  %is.zero = icmp eq <2 x i16> %pair, zeroinitializer
  %chosen = select <2 x i1> %is.zero, <2 x i16> <i16 1, i16 2>, <2 x i16> <i16 3, i16 4>
  %bits = bitcast <2 x i16> %chosen to i32
  %sum = add i32 %bits, 16
  store i32 %sum, ptr addrspace(1) %out
  ret void
}
