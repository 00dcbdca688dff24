// Sessions on several threads share a delegate's programs, and take turns if it asks them to.
#include "support/mock.h"

#include <pthread.h>

enum { THREADS = 4, SEED = 5 };

static void *work(void *models) {
  twite_session *sessions[2];
  const twite_session_options options = {sizeof options, 1};
  for (size_t i = 0; i < 2; i++)
    assert_ok(twite_session_create(((twite_model **)models)[i], &options, &sessions[i], &error));
  for (int64_t run = 0; run < 40; run++) assert_same_run(sessions[0], sessions[1], 1 + run % 7);
  for (size_t i = 0; i < 2; i++) twite_session_free(sessions[i]);
  return NULL;
}

static void sessions_share_a_delegate(void **state) {
  (void)state;
  for (int flags = 0; flags < 4; flags++) {
    mock m;
    mock_init(&m);
    m.table.fixed_shapes = flags & 1;
    m.table.one_at_a_time = flags & 2;
    twite_model *models[2] = {NULL, build_model(make_tangle, SEED, NULL)};
    assert_ok(mock_open(&m, make_tangle, SEED, &models[0], &error));
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
      assert_int_equal(pthread_create(&threads[i], NULL, work, (void *)models), 0);
    for (size_t i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    assert_true(m.calls[RUN] > 0);
    if (!m.table.fixed_shapes) assert_int_equal(m.calls[COMPILE], models[0]->host->partition_count);
    if (m.table.one_at_a_time) assert_int_equal(m.most_running, 1);
    for (size_t i = 0; i < 2; i++) twite_model_free(models[i]);
    assert_int_equal(m.live, 0);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(sessions_share_a_delegate)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
