// The kernel's one argument is `values`: a selector, then the operand and result.
long increment(long value) { return value + 1; }
long double_value(long value) { return value * 2; }
#pragma omp declare target to(increment, double_value) indirect

void region(long *values) {
#pragma omp target is_device_ptr(values)
  {
    long (*function)(long) = values[0] ? increment : double_value;
    values[1] = function(values[1]);
  }
}
