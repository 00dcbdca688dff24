// A constant factor or offset for each channel, after a float convolution or matrix product, goes
// into its weights and bias.
#include "passes/rewrite.h"

#include "ops/linear/matmul.h"
#include "ops/spatial/conv.h"
#include "ops/work.h"

// The weights' elements come in runs of `run`, each for one channel. Those take turns within a
// group, and a group has `group_size` elements.
typedef struct channels {
  size_t count, run, in_group, group_size;
} channels;

static bool find_channels(const tw_node *node, channels *c) {
  const bool is_conv = node->op == &tw_op_conv || node->op == &tw_op_conv_transpose;
  if ((!is_conv && node->op != &tw_op_matmul) || node->in[TW_DATA]->type != TWITE_F32 ||
      !tw_product_is_fixed(node) || tw_is_clamped(node))
    return false;
  const size_t size = tw_elements(node->in[TW_WEIGHTS]);
  if (size == 0 || node->in[TW_WEIGHTS]->shape.rank < 2) return false;
  if (is_conv) {
    const tw_filter f = tw_conv_filter(node);
    const size_t count = f.groups * f.outs;
    const bool reversed = node->op == &tw_op_conv_transpose && f.groups > 1;
    if (reversed && ((const tw_conv_attrs *)node->attrs)->filter.in != 0) return false;
    *c = (channels){.count = count,
                    .run = f.out_stride,
                    .in_group = reversed ? f.outs : count,
                    .group_size = reversed ? f.group_stride : size};
  } else {
    const tw_matrices w = tw_matmul_weights(node);
    *c =
        (channels){.count = w.lines, .run = w.line_stride, .in_group = w.lines, .group_size = size};
  }
  return true;
}

// Weights that are a view of the file get a copy, which is freed when they are packed.
static twite_status scale_weights(tw_tensor *weights, const channels *c, const float *factors,
                                  tw_heap *heap, twite_error *error) {
  TW_TRY(tw_tensor_settle(weights, heap, error));
  const float *from = weights->data;
  if (!weights->owned.bytes) TW_TRY(tw_tensor_own(weights, heap, error));
  float *to = weights->data;
  for (size_t at = 0, size = tw_elements(weights); at < size;) {
    const float *group = factors + at / c->group_size * c->in_group;
    for (size_t channel = 0; channel < c->in_group; channel++)
      for (size_t i = 0; i < c->run; i++, at++) to[at] = from[at] * group[channel];
  }
  return TWITE_OK;
}

// Whether the step can go inside the sum and change no more than its last places. A large offset
// would swallow the terms' digits one by one, a large factor could overflow a weight, and round
// weights must stay round.
static bool is_harmless(const tw_affine_step *step, const tw_tensor *weights) {
  bool are_powers_of_two = true;
  for (size_t i = 0; i < step->channels; i++) {
    const float size = fabsf(tw_affine_amount(step, i));
    if (!(size < (step->scales ? 0x1p32F : 0x1p16F))) return false;
    are_powers_of_two &= frexpf(size, &(int){0}) == 0.5F;
  }
  return !step->scales || are_powers_of_two || !tw_weights_are_round(weights);
}

static twite_status fold(tw_graph *graph, tw_node *node, twite_error *error) {
  tw_affine_step step;
  if (!tw_affine_step_of(node, &step)) return TWITE_OK;
  tw_node *product = step.data->producer;
  channels c;
  if (!product || step.data->uses != 1 || !find_channels(product, &c) ||
      (step.channels > 1 && step.channels != c.count))
    return TWITE_OK;
  const bool scales = step.scales;
  tw_tensor *weights = product->in[TW_WEIGHTS];
  if (scales && (weights->type != TWITE_F32 || weights->uses != 1)) return TWITE_OK;
  if (!tw_afford(graph->module, (double)(c.count + (scales ? tw_elements(weights) : 0))))
    return TWITE_OK;
  if (!is_harmless(&step, weights)) return TWITE_OK;
  tw_tensor *bias = tw_graph_add_constant(graph, TWITE_F32, &(tw_shape){1, {(int64_t)c.count}}, 0);
  if (!bias) return tw_no_memory(error);
  float *values = bias->data;
  for (size_t i = 0; i < c.count; i++) values[i] = tw_affine_amount(&step, i);
  if (scales) TW_TRY(scale_weights(weights, &c, values, graph->module->region.heap, error));
  for (size_t i = 0; i < c.count; i++) {
    const float old = product->in[TW_BIAS] ? (float)tw_float_at(product->in[TW_BIAS], i) : 0;
    values[i] = scales ? old * values[i] : old + values[i];
  }
  tw_set_input(product, TW_BIAS, bias);
  tw_absorb(product, node);
  return TWITE_OK;
}

twite_status tw_fold_affine(tw_graph *graph, twite_error *error) {
  for (size_t n = 0; n < graph->node_count; n++) TW_TRY(fold(graph, graph->nodes[n], error));
  return TWITE_OK;
}
