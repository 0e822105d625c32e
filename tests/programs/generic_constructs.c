// One generic-mode kernel, selected with -D. Its one argument is `out` or `total`.
int omp_get_thread_num(void), omp_get_num_threads(void), omp_get_team_num(void), omp_get_level(void);
void *__kmpc_alloc_shared(unsigned long), __kmpc_free_shared(void *, unsigned long);

#ifndef CLAUSES
#define CLAUSES
#endif

#pragma omp declare target
static long sum_to(int count) {
  long sum = 0;
#pragma omp parallel for reduction(+ : sum) CLAUSES
  for (int i = 1; i <= count; i++) sum += i;
  return sum;
}
#pragma omp end declare target

void region(long *out, long total) {
#if defined(REGIONS)
#pragma omp target teams is_device_ptr(out)
  {
    long *row = out + 4 * omp_get_team_num();
    row[0] = sum_to(300);
    for (int iteration = 0; iteration < 3; iteration++) {
      long threads = 0, nested = 0;
#pragma omp parallel reduction(+ : nested) CLAUSES
      {
        if (omp_get_thread_num() == omp_get_num_threads() - 1) threads = omp_get_num_threads();
#pragma omp barrier
        nested += sum_to(4) * threads;
      }
      row[1] += threads;
      row[2] += nested;
    }
    row[3] = 10 * omp_get_num_threads() + omp_get_level();
  }
#elif defined(TEAMS_SUM)
#pragma omp target teams reduction(+ : total) map(total)
  total += sum_to(100 + omp_get_team_num());
#elif defined(MISUSE)
#pragma omp target is_device_ptr(out)
  {
    void *first = __kmpc_alloc_shared(8), *second = __kmpc_alloc_shared(24);
    if (out[0] != 1) __kmpc_free_shared(second, out[0] == 2 ? 8 : 24);
    if (out[0] != 3) __kmpc_free_shared(first, 8);
  }
#endif
}
