// What ThreadSanitizer should see: sessions of one model at once, and the pool at work.
#include "support/recipes.h"

#include <pthread.h>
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

static void try_pool(int64_t spin_microseconds) {
  tw_heap heap;
  tw_heap_init(&heap, NULL, 0);
  tw_pool *pool;
  assert_ok(tw_pool_create(&heap, THREADS, spin_microseconds, &pool, &error));
  for (size_t round = 0; round < 3000; round++) {
    size_t by_index[MOST_TASKS] = {0}, by_worker[THREADS] = {0}, total = 0;
    const size_t tasks = round % MOST_TASKS;
    if (round % 300 == 0)
      nanosleep(&(struct timespec){.tv_nsec = 3000000}, NULL); // They fall asleep.
    tw_parallel_for(pool, tasks, count, &(tally){by_index, by_worker});
    for (size_t i = 0; i < MOST_TASKS; i++) assert_int_equal(by_index[i], i < tasks);
    for (size_t w = 0; w < THREADS; w++) total += by_worker[w];
    assert_int_equal(total, tasks);
  }
  tw_pool_free(pool);
  assert_int_equal(heap.used, 0);
}

static void the_pool_runs_each_task_once(void **state) {
  (void)state;
  try_pool(0);
  try_pool(-1);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(two_sessions_share_a_model),
                                     cmocka_unit_test(the_pool_runs_each_task_once)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
