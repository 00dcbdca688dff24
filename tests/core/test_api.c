// The public API's promises that the command line does not reach.
#include "support/mock.h"
#include "support/recipes.h"

#include "host.h"

#include <fcntl.h>
#include <fenv.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char DEMO[] = "demo/fashion.tflite";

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

static void a_descriptor_must_hold_the_part(void **state) {
  (void)state;
  twite_model *model;
  twite_error why;
  const int file = open(DEMO, O_RDONLY);
  const uint64_t size = (uint64_t)lseek(file, 0, SEEK_END);
  const struct {
    uint64_t offset, length;
    const char *words;
  } parts[] = {{1, size, "are wanted from 1"}, {size + 1, 0, "are wanted"},
               {2, UINT64_MAX, "are wanted"},  {size, 0, "empty"},
               {1, 0, "not a TFLite"},         {0, size / 2, "truncated"}};
  for (size_t i = 0; i < TW_LENGTH(parts); i++) {
    expect_refusal(
        twite_model_open_descriptor(file, parts[i].offset, parts[i].length, NULL, &model, &why),
        &why, parts[i].words);
    assert_null(model);
  }
  close(file);
  assert_int_equal(twite_model_open_descriptor(-1, 0, 0, NULL, &model, NULL), TWITE_SYSTEM);
}

// Beside a session that has never been large, with the delegate and without.
static void trimming_forgets_a_large_input(void **state) {
  (void)state;
  for (uint64_t seed = 0; seed < 40; seed++) {
    mock m;
    mock_init(&m);
    twite_model *model = seed % 2 ? build_model(make_tangle, seed, best_isa()) : NULL;
    if (!model) assert_ok(mock_open(&m, make_tangle, seed, &model, &error));
    twite_session *grown, *twin, *small;
    twite_session **const all[] = {&grown, &twin, &small};
    for (size_t i = 0; i < TW_LENGTH(all); i++)
      assert_ok(twite_session_create(model, NULL, all[i], &error));
    assert_same_run(grown, twin, 2000);
    assert_same_run(grown, twin, 3);
    assert_true(twite_session_arena_bytes(grown) >= 2 * sizeof(float[2000][4]));
    twite_session_trim(grown);
    assert_int_equal(twite_session_arena_bytes(grown), 2 * TW_ALIGNMENT); // The two inputs.
    assert_int_equal(twite_session_variable(grown, 0)->owned.capacity, TW_ALIGNMENT);
    assert_null(twite_tensor_data(twite_session_output(grown, 0)));
    assert_ok(twite_session_prepare(grown, &error));
    assert_int_equal(twite_session_arena_bytes(grown), twite_session_arena_bytes(small));
    assert_same_run(grown, twin, -1);
    assert_same_run(grown, twin, 2000);
    twite_session_trim(grown);
    assert_same_run(grown, twin, -1);
    for (size_t i = 0; i < TW_LENGTH(all); i++) twite_session_free(*all[i]);
    twite_model_free(model);
    assert_int_equal(m.live, 0);
  }
}

static void trimming_keeps_state_and_what_was_fed_back(void **state) {
  (void)state;
  twite_model *model = build_model(make_streaming, 0, best_isa());
  twite_session *trimmed = start_session(model, 1, 0), *twin = start_session(model, 1, 0);
  for (int run = 0; run < 4; run++) {
    assert_ok(twite_session_run(trimmed, &error) || twite_session_run(twin, &error));
    assert_memory_equal(twite_session_output(trimmed, 0)->data, twite_session_output(twin, 0)->data,
                        sizeof(float[40]));
    assert_ok(twite_session_feed_back(trimmed, 0, 0, &error) ||
              twite_session_feed_back(twin, 0, 0, &error));
    twite_session_trim(trimmed);
  }
  twite_session_free(trimmed);
  twite_session_free(twin);
  twite_model_free(model);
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

static void a_success_leaves_the_error_alone(void **state) {
  (void)state;
  twite_error untouched = {0};
  twite_model *model;
  size_t index;
  assert_ok(twite_model_open(DEMO, NULL, &model, &error));
  assert_int_equal(
      twite_model_find_signature(model, twite_model_signature_name(model, 0), &index, &untouched),
      TWITE_OK);
  assert_true(untouched.status == TWITE_OK && !untouched.message[0]);
  twite_model_free(model);
}

static void a_session_for_sizes_plans_the_same_and_cannot_run(void **state) {
  (void)state;
  twite_model *model;
  twite_session *real, *sizes;
  twite_error why;
  const twite_session_options options = {sizeof options, 1, .sizes_only = true};
  assert_ok(twite_model_open(DEMO, NULL, &model, &error));
  assert_ok(twite_session_create(model, &options, &sizes, &error));
  real = start_session(model, 1, 0);
  assert_int_equal(twite_session_arena_bytes(sizes), twite_session_arena_bytes(real));
  assert_null(twite_session_input_data(sizes, 0));
  const char pixels[28 * 28] = {0};
  expect_refusal(twite_session_set_input(sizes, 0, pixels, sizeof pixels, &why), &why,
                 "sizes_only");
  expect_refusal(twite_session_run(sizes, &why), &why, "sizes_only");
  twite_session_trim(sizes);
  assert_ok(twite_session_reset(sizes, &error) || twite_session_prepare(sizes, &error));
  twite_session_free(sizes);
  twite_session_free(real);
  twite_model_free(model);
}

static struct promise {
  const char *name;
  const void *data;
  char first_name[8], first_bytes[16];
} promises[16];
static size_t promise_count;

static bool remember_weights(void *context, const twite_operation *operation, twite_error *why) {
  (void)context, (void)why;
  const twite_value *weights = operation->input_count > 1 ? operation->inputs[1] : NULL;
  if (!weights || !weights->data || weights->bytes < sizeof promises->first_bytes) return false;
  struct promise *p = &promises[promise_count++];
  *p = (struct promise){weights->name, weights->data};
  strncpy(p->first_name, p->name, sizeof p->first_name - 1);
  memcpy(p->first_bytes, p->data, sizeof p->first_bytes);
  return false;
}

// Even those of the nodes that it leaves to the CPU, which packs them.
static void what_a_delegate_was_shown_outlives_the_mapping(void **state) {
  (void)state;
  mock m;
  mock_init(&m);
  m.table.supports = remember_weights;
  const twite_model_options options = {sizeof options, .delegation = &m.delegation};
  twite_model *model;
  assert_ok(twite_model_open(DEMO, &options, &model, &error));
  assert_true(promise_count >= 4);
  for (const struct promise *p = promises; p < promises + promise_count; p++) {
    assert_int_equal(strncmp(p->name, p->first_name, sizeof p->first_name - 1), 0);
    assert_memory_equal(p->data, p->first_bytes, sizeof p->first_bytes);
  }
  twite_model_free(model);
}

// Twite calls the allocator as it opens a model, which is the chance to lengthen the file.
static void *allocate_and_write(void *file, size_t size, size_t alignment) {
  assert_int_equal(write(*(int *)file, "", 1), 1);
  return tw_system_allocator.allocate(NULL, size, alignment);
}

static void a_file_that_is_written_to_as_it_opens_is_refused(void **state) {
  (void)state;
  char folder[HOST_PATH], path[HOST_PATH];
  host_make_folder(folder);
  int file = host_create(host_join(path, folder, "model"));
  tw_mapping demo;
  assert_ok(tw_map_file(DEMO, &demo, &error));
  assert_int_equal(write(file, demo.bytes, demo.size), demo.size);
  const twite_allocator allocator = {allocate_and_write, tw_system_allocator.release, &file};
  const twite_model_options options = {sizeof options, &allocator};
  twite_model *model;
  twite_error why;
  assert_int_equal(twite_model_open_descriptor(file, 0, 0, &options, &model, NULL), TWITE_SYSTEM);
  assert_int_equal(twite_model_open(path, &options, &model, &why), TWITE_SYSTEM);
  assert_non_null(strstr(why.message, "written to"));
  tw_unmap(&demo);
  close(file);
  host_remove_folder(folder);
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
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_memory_limit_holds),
      cmocka_unit_test(memory_opens_at_any_alignment),
      cmocka_unit_test(a_descriptor_must_hold_the_part),
      cmocka_unit_test(trimming_forgets_a_large_input),
      cmocka_unit_test(trimming_keeps_state_and_what_was_fed_back),
      cmocka_unit_test(a_refusal_leaves_the_session_usable),
      cmocka_unit_test(a_success_leaves_the_error_alone),
      cmocka_unit_test(a_session_for_sizes_plans_the_same_and_cannot_run),
      cmocka_unit_test(a_file_that_is_written_to_as_it_opens_is_refused),
      cmocka_unit_test(what_a_delegate_was_shown_outlives_the_mapping),
      cmocka_unit_test(the_callers_float_mode_survives),
      cmocka_unit_test(options_may_be_an_older_size)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
