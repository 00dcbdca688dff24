// Each fast kernel against the reference, on every instruction set that this CPU has.
#include "cpu/conv/depthwise_squares.h"
#include "ops/linear/product.h"
#include "runtime/session.h"
#include "support/recipes.h"

#include <string.h>

typedef struct trial {
  const char *name;
  recipe *make;
  uint64_t seeds;
  const char *kernel;  // At least half the graphs must reach it.
  bool by_element;     // Each float's error is held to its own size, not to the tensor's largest.
  size_t on_reference; // How many steps may have no fast kernel.
  bool without_dot;    // The kernel is only for sets that have no 8-bit dot product.
  bool starves;       // Every graph is built for a CPU with poor memory, where otherwise a few are.
  bool needs_squares; // The kernel is only for sets that have conv/depthwise_squares.h.
} trial;

static double largest(const tw_tensor *tensor) {
  double most = 1; // Sums of terms of about this size may cancel.
  for (size_t i = 0; i < tw_elements(tensor); i++)
    if (isfinite(tw_float_at(tensor, i))) most = fmax(most, fabs(tw_float_at(tensor, i)));
  return most;
}

// A complex tensor as floats, with a further axis for the two parts.
static tw_tensor as_reals(tw_tensor tensor) {
  if (tensor.type != TWITE_C64) return tensor;
  tensor.type = TWITE_F32;
  tensor.shape.dims[tensor.shape.rank++] = 2;
  return tensor;
}

static void compare(const trial *t, const tw_tensor *got, const tw_tensor *want, const char *isa,
                    uint64_t seed) {
  assert_int_equal(got->type, want->type);
  assert_true(tw_shape_equal(&got->shape, &want->shape));
  const double most = largest(want);
  for (size_t i = 0, count = tw_elements(want); i < count; i++) {
    const double x = tw_float_at(got, i), y = tw_float_at(want, i);
    const double bound = want->type != TWITE_F32 ? 0
                         : t->by_element         ? 2e-6 * fabs(y) + 2e-7
                                                 : 4e-6 * most;
    if (x != y && !(fabs(x - y) <= bound && isfinite(y)) && !(isnan(x) && isnan(y)))
      fail_msg("%s, seed %llu: element %zu of %s is %.9g, not %.9g", isa, (unsigned long long)seed,
               i, tw_shape_text(&want->shape).text, x, y);
  }
}

static twite_session *run(const twite_model *model, size_t threads, uint64_t seed) {
  twite_session *session = start_session(model, threads, seed);
  assert_ok(twite_session_run(session, &error));
  return session;
}

// The tuning row chooses between paths, and this machine's would take only some of them.
static twite_model *build_for(const trial *t, const tw_isa *isa, uint64_t seed) {
  twite_model *model = begin_model(t->make, seed, isa);
  if (t->starves || seed % 5 == 4) {
    model->cpu.l2_bytes = 128 << 10;
    model->cpu.memory_rate = 2;
    model->cpu.prefetches_weights = true;
    model->cpu.features = isa->needs;
  }
  model->packing_threads = 3;
  assert_ok(tw_model_build(model, false, &error));
  return model;
}

static bool try_isa(const trial *t, const tw_isa *isa, uint64_t seed,
                    const twite_session *reference) {
  twite_model *model = build_for(t, isa, seed);
  twite_session *alone = run(model, 1, seed), *shared = run(model, 3, seed);
  assert_ok(
      twite_session_run(alone, &error)); // The first run must leave nothing that spoils the next.
  for (size_t i = 0; i < twite_model_output_count(model, 0); i++) {
    const tw_tensor got = as_reals(*twite_session_output(alone, i));
    const tw_tensor want = as_reals(*twite_session_output(reference, i));
    compare(t, &got, &want, isa->name, seed);
    if (tw_bytes(&got))
      assert_int_equal(memcmp(got.data, twite_session_output(shared, i)->data, tw_bytes(&got)), 0);
  }
  assert_true(steps_on(alone, "reference") <= t->on_reference);
  const bool reached = steps_on(alone, t->kernel) > 0;
  twite_session_free(alone);
  twite_session_free(shared);
  twite_model_free(model);
  return reached;
}

// A set that extends another has only its 8-bit products of its own.
static bool is_repeat(const twite_model *model, size_t isa) {
  if (isa == 0 || tw_isa_at(isa)->gemm_f32 != tw_isa_at(isa - 1)->gemm_f32 ||
      !can_use(tw_isa_at(isa - 1)))
    return false;
  const tw_graph *graph = model->module.graphs[0];
  for (size_t n = 0; n < graph->node_count; n++) {
    const tw_node *node = graph->nodes[n];
    if (tw_has(node, TW_OP_PRODUCT) && node->in[TW_WEIGHTS]->type != TWITE_F32) return false;
  }
  return true;
}

static void run_trial(void **state) {
  const trial *t = *state;
  size_t tried = 0, reached = 0;
  for (uint64_t seed = 0; seed < t->seeds; seed++) {
    twite_model *model = build_model(t->make, seed, NULL);
    twite_session *reference = run(model, 1, seed);
    for (size_t i = 0; tw_isa_at(i); i++) {
      if (!can_use(tw_isa_at(i)) || is_repeat(model, i)) continue;
      tried += (!t->without_dot || !tw_isa_at(i)->depthwise_dot) &&
               (!t->needs_squares || tw_isa_at(i)->depthwise_squares->rows_at_once);
      reached += try_isa(t, tw_isa_at(i), seed, reference);
    }
    twite_session_free(reference);
    twite_model_free(model);
  }
  assert_true(2 * reached >= tried && (reached > 0 || t->needs_squares));
}

#define TRIAL(make, ...)                                                                           \
  { #make, make, __VA_ARGS__ }
static trial trials[] = {
    TRIAL(make_conv, 250, "gemm"),
    TRIAL(make_three_by_three, 40, "winograd"),
    TRIAL(make_late_layer, 4, "winograd", .starves = true),
    TRIAL(make_line_filter, 24, "winograd, lines"),
    TRIAL(make_depthwise, 300, "depthwise"),
    TRIAL(make_usual_depthwise, 300, "depthwise"),
    TRIAL(make_small_groups, 100, "depthwise", .needs_squares = true),
    TRIAL(make_planar, 700, "planar"),
    TRIAL(make_transposed, 120, "gemm"),
    TRIAL(make_matmul, 300, "gemm"),
    TRIAL(make_block_product, 200, "gemm"),
    TRIAL(make_wide_product, 150, "gemm"),
    TRIAL(make_computed_matrix, 150, "gemm, packing"),
    TRIAL(make_bare_sums, 150, "gemm"),
    TRIAL(make_bottleneck, 24, "depthwise"),
    TRIAL(make_binary, 400, "binary", true),
    TRIAL(make_long_sum, 40, "binary"),
    TRIAL(make_unary, 300, "unary", true),
    TRIAL(make_any_cast, 900, "select", true),
    TRIAL(make_any_binary, 1500, "select", true),
    TRIAL(make_any_unary, 400, "select", true),
    TRIAL(make_select_rows, 40, "select", true),
    TRIAL(make_scaled_binary, 500, "binary"),
    TRIAL(make_int16_unary, 200, "unary"),
    TRIAL(make_any_quantize, 300, "convert", true),
    TRIAL(make_quantize_to_fit, 40, "quantize to fit", true),
    TRIAL(make_joint, 400, "binary", true),
    TRIAL(make_bucketize, 80, "unary"),
    TRIAL(make_complex_part, 20, "unary", true),
    TRIAL(make_range, 40, "range"),
    TRIAL(make_byte_chain, 100, "table"),
    TRIAL(make_top_k, 100, "top k"),
    TRIAL(make_magnitude, 40, "magnitude", true),
    TRIAL(make_attention, 150, "attention"),
    TRIAL(make_cache_append, 30, "append"),
    TRIAL(make_tied_table, 30, "packed table"),
    TRIAL(make_cached_attention, 30, "cached attention"),
    TRIAL(make_norm, 60, "norm"),
    TRIAL(make_pool, 200, "pool"),
    TRIAL(make_mean, 80, "reduce"),
    TRIAL(make_three_by_three_bytes, 24, "winograd", .without_dot = true),
    TRIAL(make_heavy, 3, "gemm"),
    TRIAL(make_float_chain, 200, "convert", true),
    TRIAL(make_coordinates, 200, "scatter", true),
    TRIAL(make_sequence, 200, "gemm"),
    TRIAL(make_volume, 100, "gemm"),
    TRIAL(make_deep, 60, "gemm"),
    TRIAL(make_narrow, 100, "gemm"),
    TRIAL(make_dead_channels, 240, "gemm"),
    TRIAL(make_byte_affine, 150, "byte affine", .on_reference = 1),
    TRIAL(make_float_softmax, 100, "softmax", true),
    TRIAL(make_planes, 100, "move", true),
    TRIAL(make_one_step, 200, "depthwise"),
    TRIAL(make_mask, 40, "binary", true),
    TRIAL(make_byte_arg_max, 60, "arg"),
    TRIAL(make_dead_depthwise, 80, "depthwise"),
    TRIAL(make_computed_filter, 60, "gemm, packing"),
    TRIAL(make_reduce, 160, "reduce"),
    TRIAL(make_any_reduce, 500, "reduce", .on_reference = 1),
    TRIAL(make_running, 150, "running", .on_reference = 1),
    TRIAL(make_any_softmax, 150, "softmax", true, 1),
    TRIAL(make_any_arg, 250, "arg", .on_reference = 1),
    TRIAL(make_any_top_k, 400, "top k", true, 1),
    TRIAL(make_group_norm, 100, "norm", .on_reference = 1),
    TRIAL(make_unit_norm, 100, "unit norm", true, 1),
    TRIAL(make_local_norm, 80, "local norm", true, 1),
    TRIAL(make_double_lines, 150, "double lines", true, 2),
    TRIAL(make_any_pool, 350, "pool", .on_reference = 2),
    TRIAL(make_any_spectrum, 200, "fourier", .on_reference = 1),
    TRIAL(make_plane_spectrum, 40, "fourier"),
    TRIAL(make_concat, 200, "concat", true),
    TRIAL(make_split, 200, "concat", true),
    TRIAL(make_strided_copy, 600, "move", true),
    TRIAL(make_stepped_slice, 120, "move", true),
    TRIAL(make_pad, 400, "move", true),
    TRIAL(make_depth_swap, 150, "move", true),
    TRIAL(make_lines, 100, "concat", true),
    TRIAL(make_gather, 200, "gather", true),
    TRIAL(make_long_gather, 400, "gather", true),
    TRIAL(make_scatter, 600, "scatter", true),
    TRIAL(make_marks, 150, "marks", true),
    TRIAL(make_patches, 200, "patches", true),
    TRIAL(make_search, 200, "search", true),
    TRIAL(make_grid_sample, 300, "points"),
    TRIAL(make_deformed_patches, 60, "points"),
    TRIAL(make_region_pool, 150, "regions"),
    TRIAL(make_fold_patches, 80, "fold", true),
    TRIAL(make_suppression, 200, "suppression", true),
    TRIAL(make_forest, 200, "forest", true),
    TRIAL(make_distances, 60, "distances"),
    TRIAL(make_dictionary, 60, "dictionary"),
    TRIAL(make_coupling, 30, "coupling"),
    TRIAL(make_image_resize, 150, "resize"),
    TRIAL(make_any_resize, 700, "resize"),
    TRIAL(make_recurrent, 200, "recurrent"),
    TRIAL(make_row_scales, 80, "recurrent"),
    TRIAL(make_rotary, 100, "rotary"),
    TRIAL(make_random, 100, "random", true),
    TRIAL(make_float_cell, 120, "cell"),
    TRIAL(make_integer_cell, 60, "cell"),
    TRIAL(make_spectrum, 60, "fourier", true),
};

// Whether a step of its own runs the kernel: not in another's epilogue, and not as a mere view.
static bool runs_kernel(const twite_session *session, const tw_kernel *kernel) {
  const tw_frame *frame = session->frame;
  for (size_t s = 1; s < frame->stretch_count; s++)
    if (frame->stretches[s].opener->kernel == kernel) return true;
  for (size_t s = 0; s < frame->planned; s++)
    for (size_t i = 0; i < frame->stretches[s].step_count; i++) {
      const tw_step *step = frame->stretches[s].steps[i];
      if (step->kernel == kernel && !step->declined && !step->is_idle &&
          step->alias.kind != TW_ALIAS_VIEW)
        return true;
    }
  return false;
}

// Plans the graphs of the trials again, without running them, until each kernel has been chosen.
static void test_every_kernel_is_drawn(void **state) {
  (void)state;
  size_t count = 0;
  while (tw_kernels[count]) count++;
  bool *is_drawn = test_calloc(count, sizeof *is_drawn);
  size_t missing = count;
  uint64_t most_seeds = 0;
  for (size_t t = 0; t < TW_LENGTH(trials); t++) most_seeds = tw_max(most_seeds, trials[t].seeds);
  for (uint64_t seed = 0; missing && seed < most_seeds; seed++)
    for (size_t t = 0; missing && t < TW_LENGTH(trials); t++) {
      if (seed >= trials[t].seeds) continue;
      twite_model *model = build_model(trials[t].make, seed, best_isa());
      twite_session *session = start_session(model, 1, seed);
      assert_ok(twite_session_prepare(session, &error));
      for (size_t k = 0; k < count; k++)
        if (!is_drawn[k] && runs_kernel(session, tw_kernels[k])) {
          is_drawn[k] = true;
          missing--;
        }
      twite_session_free(session);
      twite_model_free(model);
    }
  for (size_t k = 0; k < count; k++)
    if (!is_drawn[k])
      print_error("No recipe reaches \"%s\", kernel %zu of the table\n", tw_kernels[k]->name,
                  k + 1);
  test_free(is_drawn);
  assert_int_equal(missing, 0);
}

// With "1" or "2", only the first or the second of every two tests, so that they can share cores.
// With a recipe's name, only its trial.
static bool is_chosen(const char *argument, size_t index, const char *name) {
  if (!argument) return true;
  return strcmp(argument, index % 2 ? "2" : "1") == 0 || strcmp(argument, name) == 0;
}

int main(int argc, char **argv) {
  for (size_t i = 0; tw_isa_at(i); i++)
    print_message("%s: %s\n", tw_isa_at(i)->name,
                  can_use(tw_isa_at(i)) ? "tested" : "not on this CPU");
  struct CMUnitTest tests[1 + TW_LENGTH(trials)] = {cmocka_unit_test(test_every_kernel_is_drawn)};
  for (size_t i = 0; i < TW_LENGTH(trials); i++)
    tests[1 + i] = (struct CMUnitTest){trials[i].name, run_trial, .initial_state = &trials[i]};
  size_t count = 0;
  for (size_t i = 0; i < TW_LENGTH(tests); i++)
    if (is_chosen(argc > 1 ? argv[1] : NULL, i, tests[i].name)) tests[count++] = tests[i];
  if (count == 0) print_error("There is no such test\n");
  return count == 0 || _cmocka_run_group_tests("kernels", tests, count, NULL, NULL);
}
