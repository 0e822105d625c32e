// One kernel, selected with -D, over the runtime's optional parts. Its one argument is `out`.
int omp_get_thread_num(void), omp_get_max_threads(void), omp_get_num_threads(void), omp_in_parallel(void);
int omp_get_ancestor_thread_num(int), omp_get_team_size(int), omp_get_active_level(void);
void omp_set_num_threads(int), omp_set_lock(void *), __kmpc_critical(void *, int, void *);
double omp_get_wtime(void);
void *malloc(unsigned long), *calloc(unsigned long, unsigned long), free(void *);

#define LOOP(clauses, index, row)                                                                                      \
  _Pragma(#clauses) for (index i = 0; i < 300; i++) out[300 * row + i] += 1 + omp_get_thread_num();

void region(long *out) {
#if defined(SCHEDULES)
#pragma omp target parallel is_device_ptr(out)
  {
    LOOP(omp for schedule(dynamic, 7) nowait, int, 0)
    LOOP(omp for schedule(guided, 2) nowait, unsigned long, 1)
    LOOP(omp for schedule(runtime), unsigned, 2)
#pragma omp for schedule(dynamic) ordered
    for (int i = 0; i < 300; i++) {
#pragma omp ordered
      out[900] = out[900] * 3 % 1009 + i;
    }
  }
#elif defined(EXCLUSION)
#pragma omp target teams is_device_ptr(out)
#pragma omp parallel
  {
#pragma omp critical
    out[0] += 1;
#pragma omp single
#pragma omp atomic
    out[1] += 1;
#pragma omp masked filter(65)
#pragma omp critical
    out[2] += omp_get_thread_num();
    if (omp_get_thread_num() % 16 == 0) {
#pragma omp atomic
      *(_Complex double *)(out + 4) += 1.0 + 2.0i;
    }
  }
#elif defined(CONTENDED)
#pragma omp target parallel is_device_ptr(out)
  __kmpc_critical(0, 0, out);
#elif defined(LOCK)
#pragma omp target is_device_ptr(out)
  omp_set_lock(out);
#elif defined(HEAP)
#pragma omp target teams is_device_ptr(out)
#pragma omp parallel
  for (int iteration = 0; iteration < 3; iteration++) {
    int thread_id = omp_get_thread_num(), count = 1 + thread_id % 9;
    long *first = malloc(8 * count), *second = calloc(count, 8);
    for (int i = 0; i < count; i++) first[i] = thread_id, second[i] += 1;
    for (int i = 0; i < count; i++) {
#pragma omp atomic
      out[0] += first[i] * second[i];
    }
    free(first), free(second);
    if (out[1]) free(first);
  }
#elif defined(TASKS)
#pragma omp target parallel is_device_ptr(out)
  {
    long sum = 0, thread_id = omp_get_thread_num();
#pragma omp taskgroup
    for (int i = 0; i < 3; i++) {
#pragma omp task shared(sum) firstprivate(thread_id) if (i)
      sum += thread_id++;
    }
    out[thread_id] = sum;
  }
#elif defined(TASK_REDUCTION)
#pragma omp target is_device_ptr(out)
#pragma omp taskgroup task_reduction(+ : out[0])
#pragma omp task in_reduction(+ : out[0])
  out[0] += 1;
#elif defined(QUERIES)
#pragma omp target is_device_ptr(out)
  {
    double start = omp_get_wtime();
    out[0] = omp_get_max_threads(), omp_set_num_threads(64), out[1] = omp_get_max_threads();
    out[2] = omp_in_parallel();
#pragma omp parallel
    if (omp_get_thread_num() == 5) {
      out[3] = omp_get_team_size(1), out[4] = omp_get_team_size(0), out[5] = omp_get_team_size(2);
#pragma omp parallel
      out[6] = omp_get_ancestor_thread_num(1), out[7] = omp_get_ancestor_thread_num(2), out[8] = omp_get_active_level();
    }
    out[9] = omp_get_wtime() > start;
  }
#endif
}
