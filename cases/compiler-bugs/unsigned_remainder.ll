; An unsigned remainder must use all 32 bits of a sign-extended operand.
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %out, i16 %a, i16 %b) {
  %dividend = sext i16 %a to i32
  %divisor = sext i16 %b to i32
  %rest = urem i32 %dividend, %divisor
  store i32 %rest, ptr addrspace(1) %out
  ret void
}
