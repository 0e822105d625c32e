// The device calls a function through its host address. clang 23 emits the lookup itself; older versions do not.
long double_value(long value) { return 2 * value; }
#pragma omp declare target to(double_value) indirect

#ifdef __AMDGPU__
void *__llvm_omp_indirect_call_lookup(void *);
#else
void *__llvm_omp_indirect_call_lookup(void *function) { return 0; }
#endif

int main(void) {
  long result = 0;
  unsigned long address = (unsigned long)double_value;
#pragma omp target map(from : result) firstprivate(address)
  result = ((long (*)(long))__llvm_omp_indirect_call_lookup((void *)address))(21);
  return result != 42;
}
