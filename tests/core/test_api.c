// The public API's promises that the command line does not reach.
#include "support/graphs.h"

#include <fenv.h>
#include <stdlib.h>
#include <string.h>

static const char DEMO[] = "demo/fashion.tflite";

// Fails its `countdown`th allocation.
typedef struct ledger {
  size_t countdown, bytes;
} ledger;

static void *allocate(void *context, size_t size, size_t alignment) {
  ledger *l = context;
  if (--l->countdown == 0) return NULL;
  l->bytes += size;
  return tw_system_allocator.allocate(NULL, size, alignment);
}

static void release(void *context, void *memory, size_t size) {
  ((ledger *)context)->bytes -= size;
  free(memory);
}

static twite_status open_and_run(const twite_model_options *options, twite_error *error) {
  twite_model *model = NULL;
  twite_session *session = NULL;
  twite_status status = twite_model_open(DEMO, options, &model, error);
  if (!status)
    status = twite_session_create(model, &(twite_session_options){sizeof(twite_session_options), 2},
                                  &session, error);
  if (!status) status = twite_session_resize_input(session, 0, (int64_t[]){1, 28, 28, 1}, 4, error);
  if (!status) status = twite_session_run(session, error);
  twite_session_free(session);
  twite_model_free(model);
  return status;
}

static void any_allocation_may_fail(void **state) {
  (void)state;
  size_t survived = 0;
  for (size_t nth = 1;; nth++) {
    ledger l = {nth};
    const twite_allocator allocator = {allocate, release, &l};
    const twite_status status =
        open_and_run(&(twite_model_options){sizeof(twite_model_options), &allocator}, NULL);
    assert_int_equal(l.bytes, 0);
    if (l.countdown > 0 && l.countdown <= nth) { // There were fewer allocations than that.
      assert_true(status == TWITE_OK && nth > 5);
      return;
    }
    // The one chunk for all the packed weights is only an economy.
    if (status == TWITE_OK && survived++ == 0) continue;
    assert_int_equal(status, TWITE_NO_MEMORY);
  }
}

static void the_memory_limit_holds(void **state) {
  (void)state;
  twite_model_options options = {sizeof options, .memory_limit = 30000};
  assert_int_equal(open_and_run(&options, NULL), TWITE_NO_MEMORY);
  options.memory_limit = 1 << 20;
  assert_ok(open_and_run(&options, &error));
}

static void memory_opens_at_any_alignment(void **state) {
  (void)state;
  tw_mapping file;
  assert_ok(tw_map_file(DEMO, &file, &error));
  twite_model *mapped;
  assert_ok(twite_model_open(DEMO, NULL, &mapped, &error));
  twite_session *expected = start_session(mapped, 1, 7);
  assert_ok(twite_session_run(expected, &error));
  for (size_t offset = 0; offset < 8; offset++) {
    char *copy = malloc(file.size + offset);
    memcpy(copy + offset, file.bytes, file.size);
    twite_model *model;
    const twite_model_options options = {sizeof options, .reference = offset >= 4};
    assert_ok(twite_model_open_memory(copy + offset, file.size, &options, &model, &error));
    twite_session *session = start_session(model, 1, 7);
    assert_ok(twite_session_run(session, &error));
    const twite_tensor *got = twite_session_output(session, 0);
    assert_memory_equal(got->data, twite_session_output(expected, 0)->data, tw_bytes(got));
    assert_memory_equal(copy + offset, file.bytes, file.size);
    twite_session_free(session);
    twite_model_free(model);
    free(copy);
  }
  twite_session_free(expected);
  twite_model_free(mapped);
  tw_unmap(&file);
}

static void expect_refusal(twite_status status, const twite_error *error, const char *words) {
  assert_int_equal(status, TWITE_INVALID);
  if (!strstr(error->message, words)) fail_msg("\"%s\" lacks \"%s\"", error->message, words);
}

static void a_refusal_leaves_the_session_usable(void **state) {
  (void)state;
  twite_model *model;
  twite_error why;
  assert_ok(twite_model_open(DEMO, NULL, &model, &error));
  twite_session *session = start_session(model, 1, 0);
  expect_refusal(twite_session_set_input(session, 1, "", 0, &why), &why, "input 1 is out of range");
  expect_refusal(twite_session_set_input(session, 0, "abc", 3, &why), &why, "bytes, not 3");
  expect_refusal(twite_session_resize_input(session, 0, (int64_t[]){28, 28}, 2, &why), &why,
                 "rank 4");
  expect_refusal(twite_session_resize_input(session, 0, (int64_t[]){1, -2, 28, 1}, 4, &why), &why,
                 "negative");
  expect_refusal(twite_session_select(session, 1, &why), &why, "signature 1");
  assert_ok(twite_session_resize_input(session, 0, (int64_t[]){1, 28, 28, 3}, 4, &error));
  expect_refusal(twite_session_run(session, &why), &why,
                 "[1, 28, 28, 3]; the model declares [1, 28, 28, 1]");
  assert_null(twite_tensor_data(twite_session_output(session, 0)));
  assert_ok(twite_session_resize_input(session, 0, (int64_t[]){1, 28, 28, 1}, 4, &error));
  assert_ok(twite_session_run(session, &error));
  assert_non_null(twite_tensor_data(twite_session_output(session, 0)));
  assert_null(twite_session_output(session, 1));
  twite_session_free(session);
  twite_model_free(model);
}

static void the_callers_float_mode_survives(void **state) {
  (void)state;
  fesetround(FE_UPWARD);
  assert_ok(open_and_run(NULL, &error));
  volatile float one = 1, tiny = 0x1p-126F;
  assert_true(one + tiny > 1 && tiny / 2 > 0);
  fesetround(FE_TONEAREST);
}

static void options_may_be_an_older_size(void **state) {
  (void)state;
  const twite_model_options older = {offsetof(twite_model_options, isa), .isa = "not read"};
  assert_ok(open_and_run(&older, &error));
  twite_error why;
  expect_refusal(open_and_run(&(twite_model_options){0}, &why), &why, "size");
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(any_allocation_may_fail),
                                     cmocka_unit_test(the_memory_limit_holds),
                                     cmocka_unit_test(memory_opens_at_any_alignment),
                                     cmocka_unit_test(a_refusal_leaves_the_session_usable),
                                     cmocka_unit_test(the_callers_float_mode_survives),
                                     cmocka_unit_test(options_may_be_an_older_size)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
