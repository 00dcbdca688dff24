// Any allocation, and the start of any thread, may fail. With arguments, it tries those model
// files.
//
// Most objects come from a region, and seldom reach the allocator. The linker sends the library's
// calls of the regions here, so that each of those can fail too.
#include "support/ledger.h"
#include "support/mock.h"
#include "support/recipes.h"

#include "base/hash.h"
#include "base/os/threads.h"

#include <errno.h>

// Counts chances to fail, and takes the `first` up to the `last`.
typedef struct fault {
  size_t chances, first, last;
} fault;

static fault memory_fault, thread_fault;
static size_t live_threads;

static bool strikes(fault *f) { return ++f->chances >= f->first && f->chances <= f->last; }
static bool memory_fails(void) { return strikes(&memory_fault); }

// NOLINTBEGIN(bugprone-reserved-identifier)
#define WRAPPED(type, name, parameters)                                                            \
  type __real_##name parameters;                                                                   \
  type __wrap_##name parameters;                                                                   \
  type __wrap_##name parameters
#define FALLIBLE(type, name, parameters, arguments, allocates)                                     \
  WRAPPED(type, name, parameters) {                                                                \
    if (!(allocates) || !memory_fails()) return __real_##name arguments;                           \
    r->exhausted = true;                                                                           \
    return NULL;                                                                                   \
  }
FALLIBLE(void *, tw_region_array, (tw_region * r, size_t n, size_t size), (r, n, size), true)
FALLIBLE(void *, tw_region_block, (tw_region * r, size_t size), (r, size), true)
FALLIBLE(void *, tw_region_copy, (tw_region * r, const void *from, size_t n), (r, from, n), true)
FALLIBLE(char *, tw_region_text, (tw_region * r, const void *from, size_t n), (r, from, n), true)
FALLIBLE(void *, tw_region_grow, (tw_region * r, void *items, size_t n, size_t size),
         (r, items, n, size), !(n & (n - 1)))

WRAPPED(int, tw_thread_start, (tw_thread * thread, void (*work)(void *), void *on)) {
  const int failure = strikes(&thread_fault) ? EAGAIN : __real_tw_thread_start(thread, work, on);
  live_threads += !failure;
  return failure;
}

WRAPPED(void, tw_thread_join, (tw_thread * thread)) {
  live_threads--;
  __real_tw_thread_join(thread);
}
// NOLINTEND(bugprone-reserved-identifier)

// A model, from a file or a recipe.
typedef struct subject {
  const char *name;
  recipe *make; // Without one, the name is a path.
  uint64_t seed;
  bool is_delegated;
  size_t threads;
} subject;

// One life of a model and a session. All that the calls give goes into the record.
typedef struct trial {
  ledger ledger;
  mock mock;
  twite_model *model;
  twite_session *session;
  tw_hash record;
  twite_error error;
} trial;

static twite_status open_subject(const subject *s, trial *t) {
  if (!s->make) {
    const twite_allocator allocator = allocator_of(&t->ledger);
    const twite_model_options options = {sizeof options, &allocator, .threads = s->threads};
    return twite_model_open(s->name, &options, &t->model, &t->error);
  }
  const fault armed = memory_fault;
  memory_fault = (fault){0}; // Recipes check nothing.
  twite_model *model = begin_model(s->make, s->seed, best_isa());
  if (s->is_delegated) model->host = TW_NEW(&model->module.region, tw_host, 1);
  memory_fault = armed;
  enter_in_ledger(model, &t->ledger);
  model->packing_threads = s->threads;
  const twite_status status = finish_model(model, &t->mock, &t->error);
  t->model = status ? NULL : model;
  return status;
}

// A model may refuse a call, as long as it always does.
static twite_status note(trial *t, twite_status status) {
  tw_hash_add(&t->record, &status, sizeof status);
  return status == TWITE_NO_MEMORY ? status : TWITE_OK;
}

static twite_status run(trial *t, int value) {
  const tw_tensor *tensor;
  for (size_t i = 0; value >= 0 && (tensor = twite_session_input(t->session, i)); i++)
    for (size_t k = 0; k < tw_elements(tensor); k++)
      tw_set_float(tensor, k, value + 0.125 * (double)(k % 7));
  TW_TRY(note(t, twite_session_run(t->session, &t->error)));
  for (size_t i = 0; (tensor = twite_session_output(t->session, i)); i++)
    if (tensor->data) tw_hash_add(&t->record, tensor->data, tw_bytes(tensor));
  return TWITE_OK;
}

static twite_status resize(trial *t, size_t signature, int64_t batches) {
  const tw_tensor *declared;
  for (size_t i = 0; (declared = twite_model_input(t->model, signature, i)); i++) {
    tw_shape shape = declared->shape;
    if (declared->type != TWITE_I64) shape.dims[0] *= batches; // Those tend to be lists of axes.
    TW_TRY(note(
        t, twite_session_resize_input(t->session, i, shape.dims, (size_t)shape.rank, &t->error)));
  }
  return note(t, twite_session_prepare(t->session, &t->error));
}

static twite_status feed_back(trial *t) {
  const tw_tensor *input;
  for (size_t i = 0; (input = twite_session_input(t->session, i)); i++)
    if (tw_type_in(input->type, TW_FLOATS))
      TW_TRY(note(t, twite_session_feed_back(t->session, i, i, &t->error)));
  return run(t, -1);
}

static twite_status grow_variables(trial *t) {
  static const char zeros[200 * sizeof(double)];
  const tw_tensor *variable;
  for (size_t i = 0; (variable = twite_session_variable(t->session, i)); i++)
    if (variable->type)
      TW_TRY(note(t, twite_session_set_variable(t->session, i, (int64_t[]){200}, 1, zeros,
                                                200 * tw_type_size(variable->type), &t->error)));
  return TWITE_OK;
}

// Every call that can allocate. It does the same whatever state the session is in.
static twite_status exercise(trial *t) {
  t->record = tw_hash_begin();
  TW_TRY(note(t, twite_session_reset(t->session, &t->error)));
  for (size_t s = 0; s < twite_model_signature_count(t->model); s++) {
    TW_TRY(note(t, twite_session_select(t->session, s, &t->error)));
    TW_TRY(resize(t, s, 1));
    TW_TRY(run(t, 0));
    TW_TRY(resize(t, s, 9));
    TW_TRY(run(t, 2));
    TW_TRY(resize(t, s, 1));
    twite_session_trim(t->session);
    TW_TRY(run(t, 1));
    for (int turn = 0; turn < 2; turn++) TW_TRY(feed_back(t)); // The first copies, the next swaps.
  }
  return grow_variables(t);
}

static twite_status live(const subject *s, trial *t) {
  if (!t->model) TW_TRY(open_subject(s, t));
  const twite_session_options options = {sizeof options, s->threads, .spin_microseconds = -1};
  if (!t->session) TW_TRY(twite_session_create(t->model, &options, &t->session, &t->error));
  return exercise(t);
}

// After a failure, the handles that it left are freed, or with `goes_on` first used again.
static tw_digest try_once(const subject *s, twite_status expected, bool goes_on, size_t *errors) {
  trial t = {.ledger.refuses = memory_fails};
  mock_init(&t.mock);
  const size_t nth = memory_fault.first + thread_fault.first;
  twite_status status = live(s, &t);
  if (status && (status != expected || t.error.status != status || !t.error.message[0]))
    fail_msg("%s, failure %zu: status %d, %s", s->name, nth, status, t.error.message);
  *errors += status != TWITE_OK;
  if (status && goes_on) status = live(s, &t);
  if (status && goes_on) fail_msg("%s, after failure %zu: %s", s->name, nth, t.error.message);
  twite_session_free(t.session);
  twite_model_free(t.model);
  if (t.ledger.bytes || t.mock.live || live_threads)
    fail_msg("%s, failure %zu: a leak", s->name, nth);
  return status ? (tw_digest){0} : tw_hash_end(&t.record);
}

// Some allocations are only an economy, so a failure need not be an error: but then, and after an
// error, the results must be the same.
static void fail_each(const subject *s, fault *f, twite_status expected) {
  size_t errors = 0;
  *f = (fault){0};
  const tw_digest clean = try_once(s, TWITE_OK, false, &errors);
  const size_t chances = f->chances;
  for (size_t nth = 1; nth <= chances; nth++) {
    *f = (fault){0, nth, nth};
    const tw_digest after = try_once(s, expected, true, &errors);
    if (memcmp(&after, &clean, sizeof clean) != 0)
      fail_msg("%s, failure %zu: other results", s->name, nth);
    *f = (fault){0, nth, SIZE_MAX};
    (void)try_once(s, expected, false, &errors);
  }
  *f = (fault){0};
  print_message("%s: %zu places\n", s->name, chances);
  assert_true(errors > chances);
}

static void fail_each_allocation(subject s) {
  s.threads = tw_max(s.threads, 1);
  fail_each(&s, &memory_fault, TWITE_NO_MEMORY);
}

#define RECIPE(make, ...) ((subject){#make, make, __VA_ARGS__})

static void in_each_kind_of_kernel(void **state) {
  (void)state;
  const subject subjects[] = {RECIPE(make_conv, 1),       RECIPE(make_depthwise, 1),
                              RECIPE(make_transposed, 1), RECIPE(make_matmul, 1),
                              RECIPE(make_binary, 1),     RECIPE(make_byte_chain, 1),
                              RECIPE(make_pool, 1),       RECIPE(make_norm, 1)};
  for (size_t i = 0; i < TW_LENGTH(subjects); i++) fail_each_allocation(subjects[i]);
}

static void with_state_and_a_loop(void **state) {
  (void)state;
  fail_each_allocation(RECIPE(make_streaming, .threads = 2));
}

static void with_a_delegate(void **state) {
  (void)state;
  for (uint64_t seed = 4; seed < 6; seed++) fail_each_allocation(RECIPE(make_tangle, seed, true));
}

// A megabyte of weights, which are worth packing on threads.
static void make_wide(builder *b) {
  tw_tensor *data = add_input(b, TWITE_F32, SHAPE(1, 1, 1, 512));
  add_output(b, add_conv(b, (scheme){TWITE_F32, TWITE_F32}, data, 512, 1, 1, TW_NO_CLAMP));
}

static void each_thread_may_fail_to_start(void **state) {
  (void)state;
  if (tw_cpu_count() < 2) skip();
  fail_each(&RECIPE(make_wide, .threads = 4), &thread_fault, TWITE_SYSTEM);
}

static void in_files(void **state) {
  for (char **path = *state; *path; path++) fail_each_allocation((subject){*path});
}

int main(int argc, char **argv) {
  const struct CMUnitTest files[] = {cmocka_unit_test_prestate(in_files, (void *)(argv + 1))};
  const struct CMUnitTest recipes[] = {
      cmocka_unit_test(in_each_kind_of_kernel), cmocka_unit_test(with_state_and_a_loop),
      cmocka_unit_test(with_a_delegate), cmocka_unit_test(each_thread_may_fail_to_start)};
  return argc > 1 ? cmocka_run_group_tests(files, NULL, NULL)
                  : cmocka_run_group_tests(recipes, NULL, NULL);
}
