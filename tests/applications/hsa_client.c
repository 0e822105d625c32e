// Calls the HSA library as libomptarget's plugin does. A failed assertion aborts.
#include <assert.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

typedef uint64_t u64;
enum { EQ, NE, LT, GTE };
struct amd_signal {
  int64_t kind, value;
  u64 event_mailbox_ptr;
  uint32_t event_id;
};

static void *library;
static u64 agents[2], pools[2];

static u64 call_function(const char *name, u64 *args) {
  u64 (*function)(u64, u64, u64, u64, u64, u64, u64, u64, u64, u64) = dlsym(library, name);
  assert(function);
  return function(args[0], args[1], args[2], args[3], args[4], args[5], args[6], args[7], args[8], args[9]);
}
#define HSA(name, ...) call_function("hsa_" #name, (u64[10]){__VA_ARGS__})
#define CHECK(name, ...) assert(HSA(name, __VA_ARGS__) == 0)

static int append_agent(u64 agent, int *count) { return agents[(*count)++] = agent, 0; }
static int store_first_pool(u64 pool, u64 *out) { return *out = *out ? *out : pool, 0; }

static u64 create_signal(int64_t value) {
  u64 handle;
  CHECK(amd_signal_create, value, 0, 0, 0, (u64)&handle);
  return handle;
}

static u64 allocate_memory(u64 pool, u64 size) {
  u64 address;
  CHECK(amd_memory_pool_allocate, pool, size, 0, (u64)&address);
  return address;
}

static void *wait_for_nonzero(void *signal) { return (void *)HSA(signal_wait_scacquire, (u64)signal, NE, 0, -1); }

static void *run_busy_loop(void *unused) {
  for (volatile u64 count = 0;; count++) {}
}

static void test_signals(void) {
  u64 handle = create_signal(7);
  volatile struct amd_signal *signal = (void *)handle;
  assert(signal->value == 7 && signal->event_mailbox_ptr == 0 && signal->event_id == 0);
  CHECK(signal_subtract_screlease, handle, 9);
  assert(signal->value == -2);
  assert(HSA(signal_wait_scacquire, handle, LT, 0, -1) == -2);
  assert(HSA(signal_wait_scacquire, handle, GTE, -2, -1) == -2);
  assert(HSA(signal_wait_scacquire, handle, EQ, 0, 100000) == -2);  // The timeout expires.
  signal->value = 0;
  assert(HSA(signal_load_scacquire, handle) == 0);

  // The RPC server's thread blocks like this, while another thread makes requests.
  pthread_t server;
  void *result;
  pthread_create(&server, 0, wait_for_nonzero, (void *)handle);
  usleep(50000);
  CHECK(signal_store_screlease, handle, 5);
  pthread_join(server, &result);
  assert((u64)result == 5);
  CHECK(signal_destroy, handle);
}

static void test_memory(void) {
  int input = 42, output = 0;
  u64 buffer = allocate_memory(pools[1], 4), dependency = create_signal(1), done = create_signal(1);
  CHECK(amd_profiling_async_copy_enable, 1);
  // The upper half of a 32-bit argument's register is unspecified.
  u64 dependency_count = 0xdead00000001;
  CHECK(amd_memory_async_copy_on_engine, buffer, agents[1], (u64)&input, agents[0], 4, dependency_count,
        (u64)&dependency, done, 2, 1);
  assert(HSA(signal_load_scacquire, done) == 1);
  CHECK(signal_store_screlease, dependency, 0);
  assert(HSA(signal_wait_scacquire, done, EQ, 0, -1) == 0);
  CHECK(memory_copy, (u64)&output, buffer, 4);
  assert(output == 42);

  u64 info[5], *accessible;
  uint32_t count;
  CHECK(amd_pointer_info, buffer, (u64)info, (u64)malloc, (u64)&count, (u64)&accessible);
  assert(info[3] == 4 && count == 2 && accessible[1] == agents[1]);
  free(accessible);
  CHECK(amd_pointer_info, (u64)&input, (u64)info, (u64)malloc, (u64)&count, (u64)&accessible);
  assert(count == 0);
}

int main(int argc, char **argv) {
  library = dlopen("libhsa-runtime64.so", RTLD_NOW);
  assert(library);
  int agent_count = 0;
  CHECK(init, 0);
  CHECK(iterate_agents, (u64)append_agent, (u64)&agent_count);
  for (int i = 0; i < 2; i++) CHECK(amd_agent_iterate_memory_pools, agents[i], (u64)store_first_pool, (u64)&pools[i]);

#define SCENARIO(name) if (!strcmp(argv[1], name))
  SCENARIO("signals") test_signals();
  SCENARIO("memory") test_memory();
  SCENARIO("sleep") pause();
  SCENARIO("spin") run_busy_loop(0);
  SCENARIO("wait") wait_for_nonzero((void *)create_signal(0));
  SCENARIO("poll") for (;; usleep(5000)) CHECK(init, 0);
  SCENARIO("close") {
    close(atoi(getenv("HARNESS_HSA_SOCKET")));
    pause();
  }
  SCENARIO("requests") {
    pthread_t worker;
    pthread_create(&worker, 0, run_busy_loop, 0);
    for (time_t start = time(0); time(0) - start < 3;) CHECK(init, 0);
  }
  SCENARIO("kill") raise(SIGKILL);
  SCENARIO("allocate") allocate_memory(pools[0], 1ull << 60);
  SCENARIO("fill") setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, 0});
  puts("finished");
}
