// One kernel, selected with -D. Its arguments are the variables that it uses, in order of first use.
int omp_get_thread_num(void), omp_get_num_threads(void), omp_get_team_num(void), omp_get_num_teams(void);
int omp_get_level(void);

#ifndef INDEX
#define INDEX int
#endif
#ifndef CLAUSES
#define CLAUSES
#endif

void region(long *out, long count) {
#if defined(TEAMS_SUM)
#pragma omp target teams distribute parallel for reduction(+ : count) map(count) CLAUSES
  for (INDEX i = 0; i < 1000; i++) count += i * i;
#elif defined(OWNERS)
#pragma omp target parallel for lastprivate(count) map(count) is_device_ptr(out) CLAUSES
  for (INDEX i = 0; i < 100; i++) {
    count = i;
    out[i] += 1 + omp_get_thread_num();
  }
#elif defined(QUERIES)
#pragma omp target teams is_device_ptr(out)
#pragma omp parallel CLAUSES
  {
    long *row = out + 4 * (omp_get_team_num() * omp_get_num_threads() + omp_get_thread_num());
    row[0] += omp_get_num_teams();
#pragma omp parallel firstprivate(row)
    {
#pragma omp barrier
      row[1] += 100 * omp_get_level() + 10 * omp_get_num_threads() + omp_get_thread_num();
    }
    row[2] += omp_get_num_threads();
#pragma omp master
    row[3] += 1;
  }
#elif defined(NEIGHBOURS)
#pragma omp target parallel num_threads(count) firstprivate(count) is_device_ptr(out)
  {
    long thread_id = omp_get_thread_num(), next = (thread_id + 1) % count;
    out[1 + thread_id] = thread_id;
#pragma omp barrier
    next = out[1 + next];
#pragma omp barrier
    out[1 + thread_id] = next;
#pragma omp atomic
    out[0] += next;
  }
#elif defined(GENERIC)
#pragma omp target is_device_ptr(out)
  {
    out[0] = 1;
#pragma omp parallel
    out[omp_get_thread_num()] += 1;
  }
#endif
}
