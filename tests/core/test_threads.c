// What ThreadSanitizer should see: sessions of one model at once, and the pool at work.
#include "support/recipes.h"

#include "host.h"

#include <fenv.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef struct runner {
  twite_session *session;
  const twite_tensor *expected;
  pthread_barrier_t *start;
  size_t wrong;
} runner;

static void *keep_running(void *argument) {
  runner *r = argument;
  pthread_barrier_wait(r->start);
  for (int run = 0; run < 10; run++)
    r->wrong += twite_session_run(r->session, NULL) != TWITE_OK ||
                memcmp(twite_session_output(r->session, 0)->data, r->expected->data,
                       tw_bytes(r->expected)) != 0;
  return NULL;
}

// Each has its own input, and one has a pool.
static void run_two_sessions(recipe *make, uint64_t seed) {
  twite_model *model = build_model(make, seed, best_isa());
  pthread_barrier_t start;
  pthread_barrier_init(&start, NULL, 2);
  twite_session *alone[2];
  runner runners[2];
  pthread_t threads[2];
  for (size_t i = 0; i < 2; i++) {
    alone[i] = start_session(model, 1, i);
    assert_ok(twite_session_run(alone[i], &error));
    runners[i] =
        (runner){start_session(model, 1 + 2 * i, i), twite_session_output(alone[i], 0), &start};
    assert_int_equal(pthread_create(&threads[i], NULL, keep_running, &runners[i]), 0);
  }
  for (size_t i = 0; i < 2; i++) {
    pthread_join(threads[i], NULL);
    assert_int_equal(runners[i].wrong, 0);
    twite_session_free(runners[i].session);
    twite_session_free(alone[i]);
  }
  pthread_barrier_destroy(&start);
  twite_model_free(model);
}

static void two_sessions_share_a_model(void **state) {
  (void)state;
  recipe *const recipes[] = {make_bottleneck, make_conv,   make_depthwise,
                             make_matmul,     make_binary, make_heavy};
  for (size_t r = 0; r < TW_LENGTH(recipes); r++)
    for (uint64_t seed = 0; seed < 4; seed++) run_two_sessions(recipes[r], seed);
}

enum { THREADS = 4, MOST_TASKS = 40 };

typedef struct tally {
  size_t *by_index, *by_worker;
} tally;

static void count(const void *context, size_t index, size_t worker) {
  const tally *t = context;
  t->by_index[index]++;
  t->by_worker[worker]++;
}

static void *try_loops(void *workers) {
  size_t wrong = 0;
  for (size_t round = 0; round < 3000; round++) {
    size_t by_index[MOST_TASKS] = {0}, by_worker[THREADS] = {0}, total = 0;
    const size_t tasks = round % MOST_TASKS;
    if (round % 300 == 0)
      nanosleep(&(struct timespec){.tv_nsec = 3000000}, NULL); // They fall asleep.
    wrong += !tw_workers_run(workers, tasks, count, &(tally){by_index, by_worker});
    for (size_t i = 0; i < MOST_TASKS; i++) wrong += by_index[i] != (i < tasks);
    for (size_t w = 0; w < THREADS; w++) total += by_worker[w];
    wrong += total != tasks;
  }
  return wrong ? workers : NULL;
}

static void try_workers(int64_t spin_microseconds, size_t callers) {
  tw_heap heap;
  tw_heap_init(&heap, NULL, 0);
  tw_workers *workers;
  assert_ok(tw_workers_create(&heap, THREADS - 1, callers, spin_microseconds, &workers, &error));
  pthread_t threads[THREADS];
  for (size_t i = 0; i < callers; i++)
    assert_int_equal(pthread_create(&threads[i], NULL, try_loops, workers), 0);
  for (size_t i = 0; i < callers; i++) {
    void *failed;
    pthread_join(threads[i], &failed);
    assert_null(failed);
  }
  tw_workers_free(workers);
  assert_int_equal(heap.used, 0);
}

static void workers_run_each_task_once(void **state) {
  (void)state;
  try_workers(0, 1);
  try_workers(-1, 1);
  try_workers(0, 3);
}

// More sessions run at once than the pool has threads, and each gives what it gives alone.
static void share_pool(twite_pool *pool) {
  enum { SESSIONS = 5 };
  twite_model *model = build_model(make_heavy, 1, best_isa());
  pthread_barrier_t start;
  pthread_barrier_init(&start, NULL, SESSIONS);
  twite_session *alone[SESSIONS];
  runner runners[SESSIONS];
  const size_t threads_before = host_threads();
  for (size_t i = 0; i < SESSIONS; i++) {
    alone[i] = start_session(model, 1, i);
    assert_ok(twite_session_run(alone[i], &error));
    runners[i] = (runner){.expected = twite_session_output(alone[i], 0), .start = &start};
    const twite_session_options options = {.size = sizeof options, .pool = pool};
    assert_ok(twite_session_create(model, &options, &runners[i].session, &error));
    assert_int_equal(twite_session_threads(runners[i].session), 3);
    const twite_tensor *input;
    for (size_t j = 0; (input = twite_session_input(alone[i], j)); j++)
      assert_ok(
          twite_session_set_input(runners[i].session, j, input->data, tw_bytes(input), &error));
  }
  assert_true(host_threads() <= threads_before);
  pthread_t threads[SESSIONS];
  for (size_t i = 0; i < SESSIONS; i++)
    assert_int_equal(pthread_create(&threads[i], NULL, keep_running, &runners[i]), 0);
  for (size_t i = 0; i < SESSIONS; i++) {
    pthread_join(threads[i], NULL);
    assert_int_equal(runners[i].wrong, 0);
    twite_session_free(runners[i].session);
    twite_session_free(alone[i]);
  }
  pthread_barrier_destroy(&start);
  twite_model_free(model);
  twite_pool_free(pool);
}

static void sessions_share_a_pool(void **state) {
  (void)state;
  twite_pool *pool;
  const twite_pool_options options = {.size = sizeof options, .threads = 3};
  assert_ok(twite_pool_create(&options, &pool, &error));
  share_pool(pool);
}

typedef struct hosted_call {
  void (*task)(void *, size_t);
  void *argument;
  size_t index;
} hosted_call;

static void *make_call(void *given) {
  const hosted_call *call = given;
  fesetround(FE_UPWARD); // The program's threads may be in any mode.
  call->task(call->argument, call->index);
  return NULL;
}

static void thread_for_each(void *loops, size_t count, void (*task)(void *, size_t),
                            void *argument) {
  atomic_fetch_add((atomic_size_t *)loops, 1);
  pthread_t threads[3];
  hosted_call calls[3];
  if (count > 3) abort();
  for (size_t i = 0; i < count; i++) {
    calls[i] = (hosted_call){task, argument, i};
    if (pthread_create(&threads[i], NULL, make_call, &calls[i])) abort();
  }
  for (size_t i = 0; i < count; i++) pthread_join(threads[i], NULL);
}

static void the_program_can_run_the_loops(void **state) {
  (void)state;
  atomic_size_t loops = 0;
  twite_pool *pool;
  const twite_pool_options options = {
      .size = sizeof options, .threads = 3, .parallel_for = thread_for_each, .context = &loops};
  const size_t threads_before = host_threads();
  assert_ok(twite_pool_create(&options, &pool, &error));
  assert_true(host_threads() <= threads_before);
  share_pool(pool);
  assert_true(loops > 0);
}

static void no_more_threads_start_than_there_are_cpus(void **state) {
  (void)state;
  twite_pool *pool;
  twite_pool_options options = {.size = sizeof options, .threads = TW_MAX_THREADS};
  const size_t threads_before = host_threads();
  assert_ok(twite_pool_create(&options, &pool, &error));
  assert_true(host_threads() < threads_before + host_cpus());
  twite_pool_free(pool);
  options.threads++;
  assert_int_equal(twite_pool_create(&options, &pool, NULL), TWITE_LIMIT);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(two_sessions_share_a_model), cmocka_unit_test(workers_run_each_task_once),
      cmocka_unit_test(sessions_share_a_pool), cmocka_unit_test(the_program_can_run_the_loops),
      cmocka_unit_test(no_more_threads_start_than_there_are_cpus)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
