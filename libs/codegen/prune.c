// Training often leaves a quantised layer with filters of zeros, or with channels that the next one
// ignores. Such a channel is taken out of the convolution that makes it, of a depthwise one after
// that, and of the one that reads it, whose bias gets what it contributed. Every result stays
// exact.
#include "generator.h"

#include "ops/spatial/conv.h"

static bool is_fixed_conv(const tw_node *node) {
  return node && node->op == &tw_op_conv && tw_product_is_fixed(node) && node->in[TW_BIAS] &&
         tw_type_in(node->in[TW_DATA]->type, TW_BYTES) && tw_is_scaled(node->out[0]) &&
         tw_type_in(node->in[TW_WEIGHTS]->type, TW_BYTES) && tw_elements(node->in[TW_WEIGHTS]);
}

static const tw_conv_attrs *attrs_of(const tw_node *node) { return node->attrs; }

static tw_node *sole_source(const tw_node *node) {
  const tw_tensor *data = node->in[TW_DATA];
  return data->uses == 1 && is_fixed_conv(data->producer) ? data->producer : NULL;
}

static size_t index_along(const tw_tensor *tensor, int axis, size_t element) {
  return element / tw_count_after(&tensor->shape, axis) % (size_t)tensor->shape.dims[axis];
}

static int64_t weight_at(const tw_node *node, size_t element) {
  const tw_tensor *weights = node->in[TW_WEIGHTS];
  const size_t channel = index_along(weights, attrs_of(node)->filter.out, element);
  return tw_int_at(weights, element) - tw_weight_zero_point(weights, channel);
}

// For each index along an axis of the filter, whether any weight there is not zero.
static bool *find_weights(cg *g, const tw_node *node, int axis) {
  const tw_tensor *weights = node->in[TW_WEIGHTS];
  bool *has_any = CG_NEW(g, bool, weights->shape.dims[axis]);
  for (size_t i = 0; i < tw_elements(weights); i++)
    has_any[index_along(weights, axis, i)] |= weight_at(node, i) != 0;
  return has_any;
}

// What a channel gives, less its zero point, if all its products are zero.
static int32_t idle_steps(const tw_node *node, size_t channel) {
  int64_t value = 0;
  tw_tensor out = *node->out[0], *outs = &out;
  tw_node alone = *node;
  out.data = &value;
  alone.out = &outs;
  const tw_product product = tw_product_begin(&alone);
  tw_product_store(&product, 0, channel, 0);
  return tw_steps_at(&out, 0);
}

static bool has_padding(const tw_node *node) {
  tw_span spans[TW_MAX_SPATIAL];
  tw_conv_spans(node, spans);
  return tw_span_overhangs(spans) || tw_span_overhangs(spans + 1) || tw_span_overhangs(spans + 2);
}

static tw_tensor *keep_along(cg *g, const tw_tensor *whole, int axis, const bool *keeps,
                             size_t kept) {
  tw_shape shape = whole->shape;
  shape.dims[axis] = (int64_t)kept;
  tw_tensor *part = cg_need(g, tw_graph_add_constant(g->graph, whole->type, &shape, NULL));
  for (size_t i = 0, next = 0; i < tw_elements(whole); i++)
    if (keeps[index_along(whole, axis, i)]) tw_set_int(part, next++, tw_int_at(whole, i));
  part->quant = whole->quant;
  if (whole->quant.count < 2 || whole->quant.axis != axis) return part;
  float *scales = CG_NEW(g, float, kept);
  int32_t *zeros = CG_NEW(g, int32_t, kept);
  for (size_t i = 0, next = 0; i < whole->quant.count; i++)
    if (keeps[i])
      scales[next] = whole->quant.scales[i], zeros[next++] = whole->quant.zero_points[i];
  part->quant = (tw_quant){.count = kept, .scales = scales, .zero_points = zeros, .axis = axis};
  return part;
}

static tw_tensor flat_bias(const tw_node *node) {
  const tw_tensor *bias = node->in[TW_BIAS];
  return (tw_tensor){
      .type = bias->type, .shape = {1, {(int64_t)tw_elements(bias)}}, .data = bias->data};
}

static void keep_outputs(cg *g, tw_node *node, const bool *keeps, size_t kept) {
  const tw_tensor bias = flat_bias(node);
  node->in[TW_WEIGHTS] =
      keep_along(g, node->in[TW_WEIGHTS], attrs_of(node)->filter.out, keeps, kept);
  node->in[TW_BIAS] = keep_along(g, &bias, 0, keeps, kept);
  node->out[0]->shape.dims[node->out[0]->shape.rank - 1] = (int64_t)kept;
}

static void keep_inputs(cg *g, tw_node *node, const bool *keeps, size_t kept, const int32_t *idle) {
  const tw_tensor *weights = node->in[TW_WEIGHTS], old = flat_bias(node);
  const tw_filter_axes axes = attrs_of(node)->filter;
  tw_tensor *bias = cg_need(g, tw_graph_add_constant(g->graph, old.type, &old.shape, old.data));
  for (size_t i = 0; i < tw_elements(weights); i++) {
    const size_t in = index_along(weights, axes.in, i), out = index_along(weights, axes.out, i);
    const uint64_t added = keeps[in] ? 0 : (uint64_t)(idle[in] * weight_at(node, i));
    tw_set_int(bias, out, (int64_t)((uint64_t)tw_int_at(bias, out) + added));
  }
  node->in[TW_BIAS] = bias;
  node->in[TW_WEIGHTS] = keep_along(g, weights, axes.in, keeps, kept);
}

static void prune_before(cg *g, tw_node *reader) {
  tw_node *maker = sole_source(reader), *depthwise = NULL;
  if (maker && attrs_of(maker)->groups > 1) {
    const tw_filter filter = tw_conv_filter(maker);
    depthwise = maker;
    maker = filter.ins == 1 && filter.outs == 1 ? sole_source(depthwise) : NULL;
  }
  if (!maker || attrs_of(maker)->groups > 1) return;
  const size_t channels = tw_conv_filter(maker).outs;
  const bool *varies = find_weights(g, maker, attrs_of(maker)->filter.out);
  bool *keeps = find_weights(g, reader, attrs_of(reader)->filter.in);
  int32_t *idle = CG_NEW(g, int32_t, channels);
  size_t kept = 0;
  for (size_t c = 0; c < channels; c++) {
    if (!varies[c] && !(depthwise && idle_steps(maker, c))) {
      idle[c] = idle_steps(depthwise ? depthwise : maker, c);
      keeps[c] &= idle[c] && has_padding(reader);
    }
    kept += keeps[c];
  }
  if (kept == 0 || kept == channels) return;
  keep_outputs(g, maker, keeps, kept);
  keep_inputs(g, reader, keeps, kept, idle);
  if (!depthwise) return;
  keep_outputs(g, depthwise, keeps, kept);
  ((tw_conv_attrs *)depthwise->attrs)->groups = (int32_t)kept; // They are the flat graph's own.
}

void cg_prune_channels(cg *g) {
  for (size_t n = g->graph->node_count; n-- > 0;) {
    tw_node *node = g->graph->nodes[n];
    if (is_fixed_conv(node) && attrs_of(node)->groups == 1) prune_before(g, node);
  }
}
