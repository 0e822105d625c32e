// A reduction of a float that is narrower than the dword in which lanes exchange it.
int main(void) {
  _Float16 sum = 0;
#pragma omp target teams distribute parallel for reduction(+ : sum) num_teams(3) thread_limit(96)
  for (int i = 0; i < 130; i++) sum += 1;
  return sum != 130;
}
