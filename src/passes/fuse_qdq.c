// Float nodes between Dequantize and Quantize become integer nodes, and float products keep their
// quantised weights. Nothing moves: the tensors on the way take the integers' type and scale.
#include "passes/rewrite.h"

#include "ops/elementwise/binary.h"
#include "ops/elementwise/convert.h"
#include "ops/elementwise/lookup.h"
#include "ops/elementwise/unary.h"
#include "ops/linear/matmul.h"
#include "ops/move/concat.h"
#include "ops/move/gather.h"
#include "ops/move/move.h"
#include "ops/move/pad.h"
#include "ops/move/rearrange.h"
#include "ops/move/reshape.h"
#include "ops/reduce/reduce.h"
#include "ops/spatial/conv.h"
#include "ops/spatial/pool.h"
#include "ops/spatial/resize.h"

enum { MAX_CHAIN = 16, MAX_OPERANDS = 16, BYTE_VALUES = 256 };

// Whether the output only picks among the first input's values.
static bool carries(const tw_node *node) {
  if (!node || tw_is_clamped(node)) return false;
  if (node->op == &tw_op_resize) {
    const tw_resize_attrs *attrs = node->attrs;
    return !attrs->linear && !attrs->cubic && attrs->grid != TW_GRID_REGION;
  }
  const tw_mover *mover = tw_mover_of(node);
  return node->op == &tw_op_max_pool || node->op == &tw_op_gather ||
         (tw_has(node, TW_OP_VIEW) && node->op != &tw_op_bitcast) ||
         (mover && mover->data_inputs == TW_INPUT(0) && node->op != &tw_op_pad &&
          node->op != &tw_op_diagonal);
}

// Where the run of carriers that ends in `end`, and serves nothing else, begins. Just before a
// Quantize, a clamp may be among them.
static tw_tensor *chain_start(tw_tensor *end, bool through_clamps) {
  for (int step = 0; step < MAX_CHAIN && end->uses == 1; step++) {
    const tw_node *node = end->producer;
    if (!carries(node) && !(through_clamps && node && node->op == &tw_op_clamp)) break;
    if (node->in[0]->type != end->type || !tw_quant_equal(&node->in[0]->quant, &end->quant)) break;
    end = node->in[0];
  }
  return end;
}

static void take_type(tw_tensor *tensor, const tw_tensor *like) {
  tensor->type = like->type;
  tensor->quant = like->quant;
}

// Makes the chain from `start` to a node's input begin with `source` instead.
static void reroute(tw_node *node, size_t input, const tw_tensor *start, tw_tensor *source) {
  for (; node->in[input] != start; node = node->in[input]->producer, input = 0)
    take_type(node->in[input], source);
  tw_set_input(node, input, source);
}

// The bytes whose real values a tensor holds, or null.
static tw_tensor *bytes_behind(tw_tensor *real) {
  const tw_node *node = tw_source_of(chain_start(real, false), &tw_op_dequantize);
  return node && tw_is_scaled_bytes(node->in[0]) ? node->in[0] : NULL;
}

static void read_bytes(tw_node *node, size_t input) {
  reroute(node, input, chain_start(node->in[input], false), bytes_behind(node->in[input]));
}

static tw_tensor *constant_behind(const tw_tensor *real) {
  const tw_node *node = tw_source_of(real, &tw_op_dequantize);
  return node && tw_is_constant(node->in[0]) ? node->in[0] : NULL;
}

// A product's weights as a quantised constant, or null. A filter may have been given a height.
static tw_tensor *weights_behind(tw_graph *graph, const tw_tensor *real) {
  const tw_node *view = tw_source_of(real, &tw_op_unsqueeze);
  tw_tensor *weights = constant_behind(view ? view->in[0] : real);
  if (!weights || !tw_type_in(weights->type, TW_BYTES | TW_NIBBLES)) return NULL;
  if (!view) return weights;
  unsigned axes;
  if (weights->shape.rank != 3 || weights->quant.axis > 1 || weights->owned.bytes ||
      !tw_constant_axes(view->in[1], 4, &axes) || axes != 1U << 2)
    return NULL;
  tw_tensor *tall = tw_graph_add_like(graph, weights);
  if (!tall) return NULL;
  const int64_t *dims = weights->shape.dims;
  tall->shape = (tw_shape){4, {dims[0], dims[1], 1, dims[2]}};
  tall->data = weights->data;
  tall->stored = weights->stored;
  tall->timing = TW_CONSTANT;
  return tall;
}

// Whether the node's operator would take these tensors in place of its first inputs and output.
static bool accepts(const tw_node *node, tw_tensor **in, size_t count, tw_tensor *out) {
  tw_tensor *all[MAX_OPERANDS] = {0};
  for (size_t i = 0; i < node->in_count; i++) all[i] = i < count ? in[i] : node->in[i];
  const tw_node trial = {.op = node->op,
                         .attrs = node->attrs,
                         .in = all,
                         .out = &out,
                         .in_count = node->in_count,
                         .out_count = 1,
                         .clamp = node->clamp};
  return all[0] && tw_type_in(all[0]->type, node->op->types) &&
         node->op->check(&trial, NULL) == TWITE_OK;
}

// How far a stored value can lie from its zero point.
static double reach_of(const tw_tensor *tensor) {
  double reach = 0;
  for (size_t i = 0; i < tensor->quant.count; i++)
    reach = fmax(reach, fmax((double)(tw_type_max(tensor->type) - tensor->quant.zero_points[i]),
                             (double)(tensor->quant.zero_points[i] - tw_type_min(tensor->type))));
  return reach;
}

// How large a bias the 32-bit sums have room for; negative if they could overflow without one.
static double room_in_sums(const tw_node *node, const tw_tensor *data, const tw_tensor *weights) {
  const tw_shape *shape = &weights->shape;
  if (!tw_is_constant(weights) || shape->rank < 2 || !tw_elements(weights)) return 0x1p30;
  int out_axis = node->op == &tw_op_matmul
                     ? shape->rank - 1 - ((const tw_matmul_attrs *)node->attrs)->transpose_weights
                     : ((const tw_conv_attrs *)node->attrs)->filter.out;
  if (out_axis >= shape->rank) return -1;
  const int first = node->op == &tw_op_matmul ? shape->rank - 2 : 0;
  const double depth =
      (double)tw_count_between(shape, first, shape->rank) / (double)shape->dims[out_axis];
  return fmin(0x1p30, INT32_MAX - depth * reach_of(data) * reach_of(weights));
}

// A constant bias in steps of the sums. Null if it is not constant, if it is not under `room`, or
// if rounding it would show in the output.
static tw_tensor *integer_bias(tw_graph *graph, const tw_tensor *real, const tw_tensor *data,
                               const tw_tensor *weights, const tw_tensor *out, double room) {
  if (tw_known_rank(real) != 1) return NULL;
  if (tw_source_of(real, &tw_op_reshape)) real = real->producer->in[0];
  const tw_tensor *given = tw_is_constant(real) ? real : constant_behind(real);
  if (!given || given->quant.block) return NULL;
  const size_t count = tw_elements(given);
  if (weights->quant.count > 1 && weights->quant.count != count) return NULL;
  tw_tensor *bias = tw_graph_add_constant(graph, TWITE_I32, &(tw_shape){1, {(int64_t)count}}, NULL);
  for (size_t i = 0; bias && i < count; i++) {
    const size_t which = given->quant.count > 1 ? tw_quant_index(given, i) : 0;
    const double value = (tw_float_at(given, i) - tw_weight_zero_point(given, which)) *
                         tw_weight_scale(given, which);
    const double step = tw_scale(data) * tw_weight_scale(weights, i),
                 steps = nearbyint(value / step);
    const double error = fabs(steps * step - value) - 0x1p-22 * fabs(value);
    if (!(fabs(steps) < room) || error > 0.25 * tw_scale(out)) return NULL;
    tw_set_float(bias, i, steps);
  }
  return bias;
}

// One group being looked at: its last float node, and the Quantize that it leads to.
typedef struct group {
  tw_graph *graph;
  tw_node *node;
  tw_tensor *out; // The Quantize's.
  twite_status status;
  twite_error *error;
} group;

static bool fuse_product(group *g, tw_node *node, const tw_tensor *real_bias) {
  tw_tensor *data = bytes_behind(node->in[TW_DATA]), computed = *node->in[TW_WEIGHTS];
  tw_tensor *weights = data ? weights_behind(g->graph, node->in[TW_WEIGHTS]) : NULL;
  if (data && !weights && !real_bias && bytes_behind(node->in[TW_WEIGHTS])) {
    take_type(&computed, bytes_behind(node->in[TW_WEIGHTS]));
    weights = &computed;
  }
  if (!weights || tw_is_clamped(node)) return false;
  const double room = room_in_sums(node, data, weights);
  tw_tensor *bias =
      real_bias ? integer_bias(g->graph, real_bias, data, weights, g->out, room) : NULL;
  if (room < 0 || (real_bias && !bias) ||
      !accepts(node, TW_TENSORS(data, weights, bias), 3, g->out))
    return false;
  read_bytes(node, TW_DATA);
  if (weights == &computed)
    read_bytes(node, TW_WEIGHTS);
  else
    tw_set_input(node, TW_WEIGHTS, weights);
  tw_set_input(node, TW_BIAS, bias);
  g->status = tw_set_attrs(g->graph, node, node->attrs, g->error);
  if (!g->status) ((tw_product_attrs *)node->attrs)->float_rescale = true;
  return true;
}

// A matrix product, with its bias added by a node of its own.
static bool fuse_biased_product(group *g, size_t side) {
  tw_tensor *sums = g->node->in[side];
  tw_node *product = tw_sole_source(sums, &tw_op_matmul);
  if (!product || product->in[TW_BIAS] || tw_known_rank(product->in[TW_WEIGHTS]) < 2 ||
      !fuse_product(g, product, g->node->in[1 - side]))
    return false;
  take_type(sums, g->out);
  if (!g->status)
    g->status = tw_replace(g->graph, g->node, (tw_node){&tw_op_identity, TW_IN(sums)}, g->error);
  return true;
}

static bool fuse_arithmetic(group *g, size_t operands) {
  tw_tensor *in[MAX_OPERANDS] = {0};
  for (size_t i = 0; i < operands; i++) {
    in[i] = bytes_behind(g->node->in[i]);
    if (!in[i] || in[i]->type != g->out->type) return false;
    // The integer rules keep some 20 bits of an operand, which a far finer output would need.
    if (tw_scale(in[i]) > 0x1p12F * tw_scale(g->out)) return false;
  }
  if (g->node->op == &tw_op_average_pool && !tw_quant_equal(&in[0]->quant, &g->out->quant))
    return false;
  if (!accepts(g->node, in, operands, g->out)) return false;
  for (size_t i = 0; i < operands; i++) read_bytes(g->node, i);
  if (g->node->op == &tw_op_mul)
    g->status = tw_set_attrs(g->graph, g->node, &(tw_mul_attrs){.rounds_once = true}, g->error);
  if (g->node->op == &tw_op_reduce_mean) {
    tw_reduce_attrs attrs = *(const tw_reduce_attrs *)g->node->attrs;
    attrs.rounds_once = true;
    g->status = tw_set_attrs(g->graph, g->node, &attrs, g->error);
  }
  return true;
}

// A function of one value, or a Dequantize alone, becomes a table of what the group gives.
static bool fuse_function(group *g, const tw_node *quantize) {
  tw_node *node = g->node;
  const bool is_alone = node->op == &tw_op_dequantize;
  const tw_tensor *source = is_alone ? node->in[0] : bytes_behind(node->in[0]);
  if (!source || !tw_is_scaled_bytes(source) || (!is_alone && node->in[0]->type != TWITE_F32))
    return false;
  const tw_shape shape = {1, {BYTE_VALUES}};
  tw_tensor *table = tw_graph_add_constant(g->graph, g->out->type, &shape, NULL);
  if (!table) return false;
  float values[BYTE_VALUES];
  for (int i = 0; i < BYTE_VALUES; i++) {
    const int stored = source->type == TWITE_I8 && i > INT8_MAX ? i - BYTE_VALUES : i;
    values[i] = (float)(stored - tw_zero_point(source)) * tw_scale(source);
  }
  tw_tensor real = {.name = "", .type = TWITE_F32, .shape = shape, .data = values};
  tw_tensor bytes = {.name = "",
                     .type = g->out->type,
                     .shape = shape,
                     .quant = g->out->quant,
                     .data = table->data};
  const tw_node apply = {node->op, node->attrs, TW_IN(&real), TW_OUT(&real), .clamp = node->clamp};
  const tw_node store = {quantize->op, quantize->attrs, TW_IN(&real), TW_OUT(&bytes)};
  if ((!is_alone && node->op->reference(&apply, NULL)) || store.op->reference(&store, NULL))
    return false;
  if (!is_alone) read_bytes(node, 0);
  g->status =
      tw_replace(g->graph, node, (tw_node){&tw_op_lookup, TW_IN(node->in[0], table)}, g->error);
  return true;
}

static bool fuse_node(group *g, const tw_node *quantize) {
  const tw_node *node = g->node;
  const tw_op *op = node->op;
  if (node->in_count == 0 || node->in_count > MAX_OPERANDS || tw_is_clamped(node)) return false;
  if (tw_has(node, TW_OP_PRODUCT)) return fuse_product(g, g->node, node->in[TW_BIAS]);
  if (op == &tw_op_add && (fuse_biased_product(g, 0) || fuse_biased_product(g, 1))) return true;
  if (op == &tw_op_add || op == &tw_op_sub || op == &tw_op_mul || op == &tw_op_concat)
    return fuse_arithmetic(g, node->in_count);
  if (op == &tw_op_average_pool || op == &tw_op_reduce_mean) return fuse_arithmetic(g, 1);
  return tw_has(node, TW_OP_POINTWISE) && node->in_count == 1 && !op->scratch &&
         fuse_function(g, quantize);
}

static twite_status fuse_group(tw_graph *graph, tw_node *quantize, twite_error *error) {
  tw_tensor *out = quantize->out[0], *start = chain_start(quantize->in[0], true);
  group g = {.graph = graph, .node = start->producer, .out = out, .error = error};
  if (!tw_is_scaled_bytes(out) || start->type != TWITE_F32 || !g.node) return TWITE_OK;
  tw_tensor *source = g.node->op == &tw_op_dequantize ? g.node->in[0] : NULL;
  if (!source || source->type != out->type || !tw_quant_equal(&source->quant, &out->quant)) {
    if (start->uses != 1 || !fuse_node(&g, quantize)) return TWITE_OK;
    TW_TRY(g.status);
    take_type(start, out);
    source = start;
  }
  reroute(quantize, 0, start, source);
  return tw_replace(graph, quantize, (tw_node){&tw_op_identity, TW_IN(quantize->in[0])}, error);
}

// Integers that lose their scale in one view and regain it in another keep it on the way.
static void keep_scale(tw_node *view) {
  if (tw_is_quantized(view->in[0]) || view->out[0]->quant.count != 1) return;
  const tw_tensor *start = chain_start(view->in[0], false);
  const tw_node *first = tw_source_of(start, &tw_op_identity);
  if (first && tw_quant_equal(&first->in[0]->quant, &view->out[0]->quant))
    reroute(view, 0, start, first->in[0]);
}

// A matrix of bytes that is transposed before it is given its one scale, as an embedding table is
// for the output layer. Gives it with that scale.
static tw_tensor *turned_weights_behind(tw_graph *graph, const tw_tensor *real) {
  const tw_node *dequantize = tw_source_of(real, &tw_op_dequantize);
  if (!dequantize || !tw_is_scaled_bytes(dequantize->in[0])) return NULL;
  const tw_node *label = tw_source_of(dequantize->in[0], &tw_op_identity);
  const tw_node *transpose = (label ? label : dequantize)->in[0]->producer;
  tw_order order;
  if (!tw_order_of(transpose, &order) || !tw_order_equal(&order, &(tw_order){2, {1, 0}}))
    return NULL;
  const tw_tensor *stored = transpose->in[0];
  if (!tw_is_constant(stored) || stored->type != dequantize->in[0]->type) return NULL;
  tw_tensor *weights = tw_graph_add_like(graph, stored);
  if (!weights || tw_share_constant(graph, weights, stored, NULL)) return NULL;
  weights->quant = dequantize->in[0]->quant;
  return weights;
}

// Grouped convolutions have no kernel for quantised weights, and few weights.
static twite_status keep_weights(tw_graph *graph, tw_node *node, twite_error *error) {
  if (!tw_has(node, TW_OP_PRODUCT) || node->in[TW_DATA]->type != TWITE_F32 ||
      (node->op != &tw_op_matmul && ((const tw_conv_attrs *)node->attrs)->groups != 1) ||
      ((const tw_product_attrs *)node->attrs)->rows != TW_ROWS_FLOAT)
    return TWITE_OK;
  const tw_tensor *real = node->in[TW_WEIGHTS];
  tw_node trial = *node;
  tw_matmul_attrs turned = {0};
  tw_order order;
  if (node->op == &tw_op_matmul && tw_order_of(real->producer, &order) &&
      tw_order_equal(&order, &(tw_order){2, {1, 0}})) {
    turned = *(const tw_matmul_attrs *)node->attrs;
    turned.transpose_weights = !turned.transpose_weights;
    trial.attrs = &turned;
    real = real->producer->in[0];
  }
  tw_tensor *weights = weights_behind(graph, real);
  if (!weights && node->op == &tw_op_matmul && (weights = turned_weights_behind(graph, real))) {
    turned = *(const tw_matmul_attrs *)trial.attrs;
    turned.transpose_weights = !turned.transpose_weights;
    trial.attrs = &turned;
  }
  if (!weights || !accepts(&trial, TW_TENSORS(node->in[TW_DATA], weights, NULL), 3, node->out[0]))
    return TWITE_OK;
  // The kernels take blocks only along a matrix's depth.
  if (weights->quant.block &&
      !(node->op == &tw_op_matmul && ((const tw_matmul_attrs *)trial.attrs)->transpose_weights))
    return TWITE_OK;
  tw_set_input(node, TW_WEIGHTS, weights);
  return tw_set_attrs(graph, node, trial.attrs, error);
}

twite_status tw_fuse_qdq(tw_graph *graph, twite_error *error) {
  for (size_t n = 0; n < graph->node_count; n++) {
    tw_node *node = graph->nodes[n];
    tw_skip_identity_inputs(node);
    if (node->op == &tw_op_identity) keep_scale(node);
    // A file that rounds ties away from zero fixes each step of its float arithmetic.
    if (node->op == &tw_op_quantize && ((const tw_quantize_attrs *)node->attrs)->ties_to_even)
      TW_TRY(fuse_group(graph, node, error));
  }
  for (size_t n = 0; n < graph->node_count; n++)
    TW_TRY(keep_weights(graph, graph->nodes[n], error));
  return graph->module->region.exhausted ? tw_no_memory(error) : TWITE_OK;
}
