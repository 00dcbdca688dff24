// Each GPU kernel against the reference, on seeded random graphs.
//
// Usage: test_opencl|test_cuda PERCENT [KEY=VALUE...]
// PERCENT scales the number of graphs. The rest are the delegate's options.
#include "delegates/gpu/tiling.h"
#include "recipes.h"

#include <pthread.h>
#include <stdlib.h>

typedef struct trial {
  recipe *make;
  uint64_t graphs;
  bool by_element; // Each error is held to its own element's size, not to the tensor's largest.
  bool magnifies;  // The rounding of a tensor on the way, so float16 has no bound.
} trial;

// All models share one open device, so that the kernels are compiled once.
static twite_delegate shared;
static void *context;
static twite_device device;
static uint64_t percent;
static bool half;

static twite_status open_shared(const twite_setup *setup, void **state, twite_device *description,
                                twite_error *error) {
  (void)setup, (void)error;
  *state = context;
  *description = device;
  return TWITE_OK;
}

// NOLINTBEGIN(bugprone-reserved-identifier): the linker gives these names.
static builder dice;
static gpu_variant variant;
static bool launched[GPU_KERNEL_COUNT];
gpu_tiling __real_gpu_choose_tiling(const gpu_target *, const gpu_product_arguments *, size_t);
gpu_tiling __wrap_gpu_choose_tiling(const gpu_target *, const gpu_product_arguments *, size_t);
twite_status __real_gpu_record(gpu_queue *, const gpu_launch *, size_t, twite_error *);
twite_status __wrap_gpu_record(gpu_queue *, const gpu_launch *, size_t, twite_error *);

// Small graphs on one device would meet few tilings, so each kernel has its turn, with one by
// chance.
gpu_tiling __wrap_gpu_choose_tiling(const gpu_target *target, const gpu_product_arguments *p,
                                    size_t matrices) {
  variant = target->variant;
  gpu_tiling tilings[GPU_MOST_TILINGS];
  const size_t count = gpu_list_tilings(target, p, tilings);
  for (size_t i = 0; i < count && !launched[gpu_kernel_product_parts]; i++)
    if (tilings[i].parts > 1) return tilings[i]; // Few products can be cut, so the first is.
  static const gpu_kernel kernels[] = {gpu_kernel_product_64x64,   gpu_kernel_product_direct,
                                       gpu_kernel_product_sliced,  gpu_kernel_product_128x64,
                                       gpu_kernel_product_128x128, GPU_KERNEL_COUNT};
  static size_t turn;
  const gpu_kernel wanted = kernels[turn++ % (sizeof kernels / sizeof *kernels)];
  if (wanted == GPU_KERNEL_COUNT) return __real_gpu_choose_tiling(target, p, matrices);
  for (;;) {
    const gpu_tiling t = tilings[between(&dice, 0, (int64_t)count - 1)];
    if (t.kernel == wanted || !gpu_variant_has(&variant, wanted)) return t;
  }
}

twite_status __wrap_gpu_record(gpu_queue *queue, const gpu_launch *launches, size_t count,
                               twite_error *error) {
  for (size_t i = 0; i < count; i++) launched[launches[i].kernel] = true;
  return __real_gpu_record(queue, launches, count, error);
}
// NOLINTEND(bugprone-reserved-identifier)

// Some of the CPU's recipes choose their types by chance.
static bool is_float(const tw_graph *graph) {
  for (size_t i = 0; i < graph->tensor_count; i++)
    if (!tw_type_in(graph->tensors[i]->type, TW_TYPE(F32) | TW_TYPE(I64))) return false;
  return true;
}

static void round_to_half(const tw_tensor *tensor) {
  uint16_t bits;
  const tw_tensor narrow = {.type = TWITE_F16, .data = &bits};
  for (size_t i = 0; tw_stored_type(tensor) == TWITE_F32 && i < tw_elements(tensor); i++) {
    tw_set_float(&narrow, 0, tw_float_at(tensor, i));
    tw_set_float(tensor, i, tw_float_at(&narrow, 0));
  }
}

// In float16 both sides start from the same numbers, so that only the rounding of results differs.
static twite_session *run(const twite_model *model, uint64_t seed) {
  twite_session *session = start_session(model, 1, seed);
  for (size_t i = 0; half && i < twite_model_input_count(model, 0); i++)
    round_to_half(twite_session_input(session, i));
  assert_ok(twite_session_run(session, &error));
  return session;
}

static double largest(const tw_tensor *tensor) {
  double most = 1; // Sums of terms of about this size may cancel.
  for (size_t i = 0; i < tw_elements(tensor); i++)
    if (isfinite(tw_float_at(tensor, i))) most = fmax(most, fabs(tw_float_at(tensor, i)));
  return most;
}

static void compare(const trial *t, const tw_tensor *got, const tw_tensor *want, double most,
                    uint64_t seed) {
  assert_true(tw_shape_equal(&got->shape, &want->shape));
  // The CPU's kernels are held to the same in float32. In float16 it is eight roundings.
  const double step = half ? 8 * 0x1p-11 : t->by_element ? 2e-6 : 4e-6;
  for (size_t i = 0; i < tw_elements(want); i++) {
    const double x = tw_float_at(got, i), y = tw_float_at(want, i);
    const double bound = step * (t->by_element ? fabs(y) + 0.1 : most);
    const bool overflows = half && fabs(y) > 65504 && x == copysign(INFINITY, y);
    if (x != y && !(fabs(x - y) <= bound && isfinite(y)) && !(isnan(x) && isnan(y)) && !overflows)
      fail_msg("seed %llu: element %zu of %s is %.9g, not %.9g", (unsigned long long)seed, i,
               tw_shape_text(&want->shape).text, x, y);
  }
}

// A sum's error goes by its size before any clamp, so that is found too.
enum { REFERENCE, UNCLAMPED, DELEGATED, FORMS };

static twite_model *model_of(recipe *make, uint64_t seed, int form) {
  twite_model *model = begin_model(make, seed, NULL);
  const tw_graph *graph = model->module.graphs[0];
  for (size_t i = 0; half && i < graph->tensor_count; i++)
    if (graph->tensors[i]->timing == TW_CONSTANT) round_to_half(graph->tensors[i]);
  for (size_t i = 0; form == UNCLAMPED && i < graph->node_count; i++)
    graph->nodes[i]->clamp = TW_NO_CLAMP;
  const twite_delegation delegation = {sizeof delegation, &shared, .all_partitions = true};
  if (form == DELEGATED) give_delegate(model, &delegation);
  assert_ok(tw_model_build(model, true, &error));
  return model;
}

static void check_graph(const trial *t, uint64_t seed) {
  twite_model *models[FORMS];
  twite_session *sessions[FORMS];
  for (int form = 0; form < FORMS; form++)
    sessions[form] = run(models[form] = model_of(t->make, seed, form), seed);
  twite_session *got = sessions[DELEGATED];
  assert_ok(twite_session_run(got, &error)); // The first run must leave nothing that spoils it.
  twite_placement place = {sizeof place};
  size_t nodes = 0;
  for (; twite_session_placement(got, nodes, &place); nodes++)
    if (!place.partition) fail_msg("%s stays on the CPU: %s", place.op, place.reason);
  assert_true(nodes > 0);
  for (size_t i = 0; i < twite_model_output_count(models[REFERENCE], 0); i++)
    compare(t, twite_session_output(got, i), twite_session_output(sessions[REFERENCE], i),
            largest(twite_session_output(sessions[UNCLAMPED], i)), seed);
  for (int form = 0; form < FORMS; form++) {
    twite_session_free(sessions[form]);
    twite_model_free(models[form]);
  }
}

static void run_trial(void **state) {
  const trial *t = *state;
  if (half && t->magnifies) skip();
  for (uint64_t seed = 0, done = 0; 100 * done < t->graphs * percent; seed++) {
    twite_model *plain = begin_model(t->make, seed, NULL);
    if (is_float(plain->module.graphs[0])) {
      check_graph(t, seed);
      done++;
    }
    twite_model_free(plain);
  }
}

static void make_block(builder *b) {
  const scheme s = {TWITE_F32, TWITE_F32};
  tw_tensor *x = add_conv(b, s, add_input(b, TWITE_F32, SHAPE(1, 4, 4, 3)), 8, 3, 1, TW_NO_CLAMP);
  add_output(b, add_conv(b, s, x, 0, 3, 2, TW_NO_CLAMP));
}

static void *run_often(void *session) {
  for (int i = 0; i < 2; i++)
    if (twite_session_run(session, NULL)) return session;
  return NULL;
}

static void give_image(twite_session *session, int64_t side) {
  assert_ok(twite_session_resize_input(session, 0, (int64_t[]){1, side, side + 1, 3}, 4, &error));
  assert_ok(twite_session_prepare(session, &error));
  const tw_tensor *input = twite_session_input(session, 0);
  for (size_t i = 0; i < tw_elements(input); i++) tw_set_float(input, i, (double)(i % 7) / 4 - 1);
}

// They share the program and its weights, and each has shapes of its own.
static void sessions_resize_and_run_together(void **state) {
  (void)state;
  if (strstr(device.name, "Oclgrind")) skip(); // It aborts if two kernels run at once.
  twite_model *plain = model_of(make_block, 1, REFERENCE);
  twite_model *model = model_of(make_block, 1, DELEGATED);
  twite_session *want = run(plain, 0), *sessions[2] = {run(model, 0), run(model, 0)};
  for (int64_t side = 1; side < 8; side += 3) {
    pthread_t threads[2];
    for (int i = 0; i < 2; i++) {
      give_image(sessions[i], i ? side : 8 - side);
      assert_int_equal(pthread_create(&threads[i], NULL, run_often, sessions[i]), 0);
    }
    for (int i = 0; i < 2; i++) {
      void *failed;
      pthread_join(threads[i], &failed);
      assert_null(failed);
      give_image(want, i ? side : 8 - side);
      assert_null(run_often(want));
      const tw_tensor *right = twite_session_output(want, 0);
      compare(&(trial){0}, twite_session_output(sessions[i], 0), right, largest(right), 0);
    }
  }
  for (int i = 0; i < 2; i++) twite_session_free(sessions[i]);
  twite_session_free(want);
  twite_model_free(model);
  twite_model_free(plain);
}

static void every_kernel_has_run(void **state) {
  (void)state;
  for (gpu_kernel kernel = 0; kernel < GPU_KERNEL_COUNT; kernel++)
    if (gpu_variant_has(&variant, kernel) && !launched[kernel])
      fail_msg("%s has not run", gpu_kernel_name(kernel));
}

static void print_log(void *state, twite_log_level level, const char *message) {
  (void)state, (void)level;
  print_message("%s\n", message);
}

#define TRIAL(make, ...)                                                                           \
  {                                                                                                \
#make, run_trial, .initial_state = &(trial) { make, __VA_ARGS__ }                              \
  }

int main(int count, const char **arguments) {
  if (count < 2) return 2;
  percent = strtoull(arguments[1], NULL, 10);
  const twite_setup setup = {arguments + 2, (size_t)count - 2, print_log};
  half = strcmp(twite_option(&setup, "precision", ""), "f16") == 0;
  const twite_delegate *real = twite_delegate_entry();
  twite_error error;
  if (real->open(&setup, &context, &device, &error)) {
    print_error("%s\n", error.message);
    return 1;
  }
  print_message("%s: %s\n", device.name, device.driver);
  shared = *real;
  shared.open = open_shared;
  shared.close = NULL;

  const struct CMUnitTest tests[] = {
      TRIAL(make_conv, 60),
      TRIAL(make_large_product, 60),
      TRIAL(make_deep_product, 40),
      TRIAL(make_matmul, 60),
      TRIAL(make_depthwise, 40),
      TRIAL(make_square_depthwise, 300),
      TRIAL(make_transposed, 20),
      TRIAL(make_grouped_transposed, 40),
      TRIAL(make_binary, 80, true),
      TRIAL(make_power, 20, true),
      TRIAL(make_unary, 100, true, .magnifies = true),
      TRIAL(make_float_unary, 30, true),
      TRIAL(make_float_pool, 100),
      TRIAL(make_resize, 150),
      TRIAL(make_reduction, 80),
      TRIAL(make_softmax, 40),
      TRIAL(make_any_norm, 60),
      TRIAL(make_any_attention, 40),
      TRIAL(make_move, 40, true),
      TRIAL(make_float_pad, 60, true),
      TRIAL(make_join, 40, true),
      cmocka_unit_test(sessions_resize_and_run_together),
      cmocka_unit_test(every_kernel_has_run),
  };
  const int failed = cmocka_run_group_tests(tests, NULL, NULL);
  real->close(context);
  return failed;
}
