// Constant factors and offsets between Dequantize and Quantize become one node on the bytes.
#include "passes/rewrite.h"

#include "ops/elementwise/byte_affine.h"
#include "ops/elementwise/convert.h"

enum { MAX_STEPS = 4 };

typedef struct chain {
  tw_affine_step steps[MAX_STEPS]; // The last first.
  size_t count, channels;
  tw_tensor *bytes;
} chain;

static bool find_chain(const tw_tensor *end, chain *c) {
  *c = (chain){.channels = 1};
  for (; c->count < MAX_STEPS; end = c->steps[c->count++].data) {
    const tw_node *node = end->producer;
    tw_affine_step *step = &c->steps[c->count];
    if (!node || node->partition || end->uses != 1 || !tw_affine_step_of(node, step)) break;
    if (c->count && tw_is_clamped(node)) return false;
    if (step->channels > 1 && c->channels > 1 && step->channels != c->channels) return false;
    c->channels = tw_max(c->channels, step->channels);
  }
  const tw_node *source = tw_source_of(end, &tw_op_dequantize);
  c->bytes = source && !source->partition ? source->in[0] : NULL;
  return c->count && c->bytes && tw_is_scaled_bytes(c->bytes) && tw_known_rank(c->bytes) > 0;
}

// False if the channel's results could be too large.
static bool compose(const chain *c, size_t channel, double scale, float *gain, float *offset) {
  double a = tw_scale(c->bytes), b = -a * tw_zero_point(c->bytes);
  for (size_t i = c->count; i-- > 0;) {
    const double amount = tw_affine_amount(&c->steps[i], channel);
    a = c->steps[i].scales ? a * amount : a;
    b = c->steps[i].scales ? b * amount : b + amount;
  }
  if (!(fabs(a) * UINT8_MAX + fabs(b) < TW_AFFINE_REACH * scale)) return false;
  *gain = (float)(a / scale);
  *offset = (float)(b / scale);
  return true;
}

static int32_t stored_for(const tw_tensor *out, float real) {
  const float steps = fminf(fmaxf(real / tw_scale(out), -TW_AFFINE_REACH), TW_AFFINE_REACH);
  return (int32_t)tw_clamp((int64_t)nearbyintf(steps) + tw_zero_point(out), tw_type_min(out->type),
                           tw_type_max(out->type));
}

static twite_status fuse(tw_graph *graph, tw_node *quantize, twite_error *error) {
  const tw_tensor *out = quantize->out[0];
  chain c;
  if (!tw_is_scaled_bytes(out) || !find_chain(quantize->in[0], &c)) return TWITE_OK;
  const tw_shape shape = {1, {(int64_t)c.channels}};
  tw_tensor *gains = tw_graph_add_constant(graph, TWITE_F32, &shape, NULL);
  tw_tensor *offsets = tw_graph_add_constant(graph, TWITE_F32, &shape, NULL);
  if (!gains || !offsets) return tw_no_memory(error);
  for (size_t i = 0; i < c.channels; i++)
    if (!compose(&c, i, tw_scale(out), (float *)gains->data + i, (float *)offsets->data + i))
      return TWITE_OK;
  const tw_range clamp = quantize->in[0]->producer->clamp;
  const tw_int_range range = {stored_for(out, clamp.low), stored_for(out, clamp.high)};
  return tw_replace(graph, quantize,
                    (tw_node){&tw_op_byte_affine, &range, TW_IN(c.bytes, gains, offsets)}, error);
}

twite_status tw_fuse_byte_affine(tw_graph *graph, twite_error *error) {
  for (size_t n = 0; n < graph->node_count; n++) {
    tw_node *node = graph->nodes[n];
    // A file that rounds ties away from zero fixes each step of its float arithmetic.
    if (node->op == &tw_op_quantize && !node->partition &&
        ((const tw_quantize_attrs *)node->attrs)->ties_to_even)
      TW_TRY(fuse(graph, node, error));
  }
  return TWITE_OK;
}
