// Eight threads create, resize, run, cancel, trim and free sessions of shared models.
// An argument is the number of rounds, for a longer soak.
#include "support/ledger.h"
#include "support/mock.h"
#include "support/recipes.h"

#include "base/os/system.h"

#include <pthread.h>
#include <stdlib.h>

enum { THREADS = 8, MODELS = 4, SIZES = 4, LIVES_IN_A_ROUND = 6, RUNS_IN_A_LIFE = 4 };

// A session that other threads may cancel, for as long as it is posted.
typedef struct worker {
  pthread_t thread;
  pthread_mutex_t mutex;
  twite_session *posted;
  builder chance;
} worker;

static struct {
  twite_model *models[MODELS];
  twite_session *answers[MODELS][SIZES];
  worker workers[THREADS];
  atomic_size_t finished, cancelled, faults;
} soak;

static void post(worker *w, twite_session *session) {
  pthread_mutex_lock(&w->mutex);
  w->posted = session;
  pthread_mutex_unlock(&w->mutex);
}

static void cancel(worker *w) {
  pthread_mutex_lock(&w->mutex);
  if (w->posted) twite_session_cancel(w->posted);
  pthread_mutex_unlock(&w->mutex);
}

static twite_status run_at(twite_session *session, size_t model, size_t size) {
  tw_shape shape = twite_model_input(soak.models[model], 0, 0)->shape;
  shape.dims[0] = 1 + (int64_t)size;
  TW_TRY(twite_session_reset(session, NULL));
  TW_TRY(twite_session_resize_input(session, 0, shape.dims, (size_t)shape.rank, NULL));
  const tw_tensor *input = twite_session_input(session, 0);
  for (size_t i = 0; i < tw_elements(input); i++) tw_set_float(input, i, (double)(i % 11) / 8);
  return twite_session_run(session, NULL);
}

static void live(worker *self) {
  builder *b = &self->chance;
  const size_t model = (size_t)between(b, 0, MODELS - 1);
  const twite_session_options options = {sizeof options, (size_t)between(b, 1, 3), one_in(b, 4),
                                         one_in(b, 2) ? -1 : 20};
  twite_session *session;
  if (twite_session_create(soak.models[model], &options, &session, NULL)) {
    soak.faults++;
    return;
  }
  post(self, session);
  for (int run = 0; run < RUNS_IN_A_LIFE; run++) {
    const size_t size = (size_t)between(b, 0, SIZES - 1);
    const twite_status status = run_at(session, model, size);
    const tw_tensor *got = twite_session_output(session, 0),
                    *want = twite_session_output(soak.answers[model][size], 0);
    if (status == TWITE_CANCELLED && !got->data)
      soak.cancelled++;
    else if (!status && tw_shape_equal(&got->shape, &want->shape) &&
             memcmp(got->data, want->data, tw_bytes(want)) == 0)
      soak.finished++;
    else
      soak.faults++;
    if (one_in(b, 4)) twite_session_trim(session);
    cancel(&soak.workers[between(b, 0, THREADS - 1)]);
  }
  post(self, NULL);
  twite_session_free(session);
}

static void *work(void *self) {
  for (int life = 0; life < LIVES_IN_A_ROUND; life++) live(self);
  return NULL;
}

static void make_convolutions(builder *b) {
  const scheme floats = {TWITE_F32, TWITE_F32};
  tw_tensor *x = add_input(b, TWITE_F32, SHAPE(1, 12, 12, 16));
  for (int layer = 0; layer < 3; layer++)
    x = add_conv(b, floats, x, layer % 2 ? 0 : 16, 3, 1, TW_NO_CLAMP);
  add_output(b, x);
}

static void open_models(ledger *l, mock *m) {
  for (size_t i = 0; i < MODELS; i++) {
    twite_model *model = soak.models[i] =
        begin_model(i ? make_tangle : make_convolutions, 4 + i, best_isa());
    if (i > 1) model->host = TW_NEW(&model->module.region, tw_host, 1);
    enter_in_ledger(model, l);
    assert_ok(finish_model(model, m, &error));
    for (size_t size = 0; size < SIZES; size++) {
      assert_ok(twite_session_create(model,
                                     &(twite_session_options){sizeof(twite_session_options), 1},
                                     &soak.answers[i][size], &error));
      assert_int_equal(run_at(soak.answers[i][size], i, size), TWITE_OK);
    }
  }
}

static void sessions_come_and_go(void **state) {
  const size_t rounds = *(size_t *)*state;
  ledger l = {0};
  mock m;
  mock_init(&m);
  open_models(&l, &m);
  for (size_t i = 0; i < THREADS; i++)
    soak.workers[i] = (worker){.mutex = PTHREAD_MUTEX_INITIALIZER, .chance.random = i};
  const size_t held = l.bytes, delegated = m.live;
  size_t halfway = 0;
  for (size_t round = 0; round < rounds || (!soak.cancelled && round < 100 * rounds); round++) {
    for (worker *w = soak.workers; w < soak.workers + THREADS; w++)
      assert_int_equal(pthread_create(&w->thread, NULL, work, w), 0);
    for (size_t i = 0; i < THREADS; i++) pthread_join(soak.workers[i].thread, NULL);
    assert_int_equal(soak.faults, 0);
    assert_int_equal(l.bytes, held);
    assert_int_equal(m.live, delegated);
    if (round == rounds / 2) halfway = (size_t)tw_memory_held();
  }
  print_message("%zu runs finished, %zu cancelled; resident: %zu KB halfway, %zu KB at the end\n",
                (size_t)soak.finished, (size_t)soak.cancelled, halfway >> 10,
                (size_t)tw_memory_held() >> 10);
  assert_true(soak.finished > 0 && soak.cancelled > 0);
  for (size_t i = 0; i < MODELS; i++) {
    for (size_t size = 0; size < SIZES; size++) twite_session_free(soak.answers[i][size]);
    twite_model_free(soak.models[i]);
  }
  assert_int_equal(l.bytes, 0);
}

int main(int argc, char **argv) {
  size_t rounds = argc > 1 ? strtoul(argv[1], NULL, 10) : 6;
  const struct CMUnitTest tests[] = {cmocka_unit_test_prestate(sessions_come_and_go, &rounds)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
