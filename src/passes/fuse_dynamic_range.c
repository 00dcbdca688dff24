// A dynamic-range product that a file spells out becomes one node. Written as the reader gives it:
//   values, scale, zero = QuantizeToFit(x)
//   float(int32(Product(double(values) − double(zero), Dequantize(weights)))) × (scale × constant)
// Views and transposes may stand on either side of the product. A bias that the run quantises may
// be added to the int32 sums; it is then scaled on its own, and added afterwards.
#include "passes/rewrite.h"

#include "ops/elementwise/binary.h"
#include "ops/elementwise/convert.h"
#include "ops/linear/matmul.h"
#include "ops/move/rearrange.h"
#include "ops/move/reshape.h"
#include "ops/spatial/conv.h"

typedef struct pattern {
  tw_node *narrow, *whole, *product; // The two casts, last first.
  tw_tensor *sums, *centred;         // The product's result, and the difference before it.
  tw_node *sum;                      // Optional, between the casts.
  tw_tensor *bias;
  const tw_node *fit;
  const tw_tensor *weights, *scales;
  bool is_sequence;
} pattern;

static tw_tensor *before_layout(tw_tensor *tensor) {
  for (int step = 0; step < 2 && tensor->uses == 1 && tensor->producer; step++) {
    const tw_op *op = tensor->producer->op;
    if (op == &tw_op_transpose || op == &tw_op_squeeze || op == &tw_op_unsqueeze)
      tensor = tensor->producer->in[0];
  }
  return tensor;
}

static const tw_tensor *before(const tw_tensor *tensor, const tw_op *op) {
  return tw_source_of(tensor, op) ? tensor->producer->in[0] : tensor;
}

// A filter of one spatial axis gets a height of 1.
static bool is_sequence_filter(const tw_tensor *filter) {
  const tw_node *view = tw_source_of(filter, &tw_op_unsqueeze);
  unsigned axes;
  return view && tw_known_rank(view->in[0]) == 3 && tw_constant_axes(view->in[1], 4, &axes) &&
         axes == 1U << 2;
}

static bool find_product(tw_tensor *real, pattern *p) {
  p->narrow = tw_sole_source(real, &tw_op_cast);
  if (!p->narrow) return false;
  tw_tensor *whole = p->narrow->in[0];
  p->sum = tw_sole_source(whole, &tw_op_add);
  if (p->sum && !tw_is_clamped(p->sum)) {
    const tw_node *first = tw_sole_source(p->sum->in[0], &tw_op_cast);
    const size_t side = !first || first->in[0]->type != TWITE_F64;
    whole = p->sum->in[side];
    p->bias = p->sum->in[1 - side];
  }
  p->whole = tw_sole_source(whole, &tw_op_cast);
  if (!p->whole || real->type != TWITE_F32 || p->whole->out[0]->type != TWITE_I32) return false;
  p->sums = before_layout(p->whole->in[0]);
  p->product = tw_sole_source(p->sums, &tw_op_matmul);
  // Only a convolution is moved: a matrix product's columns stay where its scales apply.
  if (p->sums != p->whole->in[0]) p->product = tw_sole_source(p->sums, &tw_op_conv);
  if (!p->product || p->sums->type != TWITE_F64 || p->product->in[TW_BIAS]) return false;
  const tw_tensor *wide = p->product->in[TW_WEIGHTS];
  p->is_sequence = p->product->op == &tw_op_conv && is_sequence_filter(wide);
  p->weights = before(p->is_sequence ? wide->producer->in[0] : wide, &tw_op_dequantize);
  p->centred = before_layout(p->product->in[TW_DATA]);
  const tw_node *difference = tw_source_of(p->centred, &tw_op_sub);
  if (!difference || !tw_is_constant(p->weights) || p->weights->owned.bytes ||
      !tw_is_quantized(p->weights) || p->weights->quant.block || p->weights->shape.rank < 2)
    return false;
  const tw_tensor *values = before(difference->in[0], &tw_op_cast);
  p->fit = tw_source_of(values, &tw_op_quantize_to_fit);
  return p->fit && values == p->fit->out[0] &&
         before(difference->in[1], &tw_op_cast) == p->fit->out[2];
}

// The constant has one scale, or one for each of a matrix's columns.
static bool find_scales(const tw_tensor *factor, pattern *p) {
  const tw_node *both = tw_source_of(factor, &tw_op_mul);
  if (!both || (both->in[0] != p->fit->out[1] && both->in[1] != p->fit->out[1])) return false;
  p->scales = both->in[both->in[0] == p->fit->out[1]];
  if (!tw_is_constant(p->scales) || p->scales->shape.rank > 1) return false;
  const size_t count = tw_elements(p->scales);
  for (size_t i = 0; i < count; i++)
    if (!(tw_float_at(p->scales, i) >= 0 && isfinite(tw_float_at(p->scales, i)))) return false;
  const tw_shape *shape = &p->weights->shape;
  if (p->product->op == &tw_op_conv) return count == 1;
  return !((const tw_matmul_attrs *)p->product->attrs)->transpose_weights &&
         (count == 1 || (count && (int64_t)count == shape->dims[shape->rank - 1]));
}

static tw_tensor *scaled_weights(tw_graph *graph, const pattern *p) {
  const size_t given = tw_elements(p->scales), count = tw_max(given, p->weights->quant.count);
  const int axis = p->product->op == &tw_op_conv
                       ? ((const tw_conv_attrs *)p->product->attrs)->filter.out
                       : p->weights->shape.rank - 1;
  if (p->weights->quant.count > 1 && p->weights->quant.axis != axis) return NULL;
  tw_tensor *weights = tw_graph_add_like(graph, p->weights);
  float *scales = TW_NEW(&graph->module->region, float, count);
  int32_t *zeros = TW_NEW(&graph->module->region, int32_t, count);
  if (!weights || !scales || !zeros) return NULL;
  for (size_t i = 0; i < count; i++) {
    if (tw_weight_scale(p->weights, i) != 1) return NULL;
    scales[i] = (float)tw_float_at(p->scales, i % given);
    zeros[i] = tw_weight_zero_point(p->weights, i);
  }
  weights->quant = (tw_quant){.count = count, .scales = scales, .zero_points = zeros, .axis = axis};
  const int64_t *dims = p->weights->shape.dims;
  if (p->is_sequence) weights->shape = (tw_shape){4, {dims[0], dims[1], 1, dims[2]}};
  weights->data = p->weights->data;
  weights->stored = p->weights->stored;
  weights->timing = TW_CONSTANT;
  return weights;
}

// A float tensor like the bias, whose shape is only a hint.
static tw_tensor *like_bias(tw_sweep *s, const pattern *p, const tw_tensor *factor) {
  tw_tensor *like = tw_sweep_need(
      s,
      tw_graph_add_like(s->graph, tw_known_rank(factor) > p->bias->shape.rank ? factor : p->bias));
  if (like) like->type = TWITE_F32;
  return like;
}

static twite_status fuse(tw_sweep *s, size_t side) {
  tw_graph *graph = s->graph;
  tw_node *node = s->node;
  twite_error *error = s->error;
  pattern p = {0};
  tw_tensor *factor = node->in[1 - side];
  if (!find_product(node->in[side], &p) || !find_scales(factor, &p)) return TWITE_OK;
  tw_tensor *weights = scaled_weights(graph, &p), *result = p.whole->in[0];
  if (!weights) return graph->module->region.exhausted ? tw_no_memory(error) : TWITE_OK;
  tw_node *first = p.product;
  for (; first->in[0] != p.centred; first = first->in[0]->producer) first->in[0]->type = TWITE_F32;
  tw_set_input(first, 0, p.fit->in[0]);
  tw_set_input(p.product, TW_WEIGHTS, weights);
  for (tw_tensor *t = result; t != p.sums; t = t->producer->in[0]) t->type = TWITE_F32;
  p.sums->type = TWITE_F32;
  TW_TRY(tw_set_attrs(graph, p.product, p.product->attrs, error));
  ((tw_product_attrs *)p.product->attrs)->rows = TW_ROWS_TOGETHER;
  if (!p.bias) return tw_replace(graph, node, (tw_node){&tw_op_identity, TW_IN(result)}, error);
  tw_tensor *bias = tw_sweep_add(
      s, (tw_node){&tw_op_cast, p.narrow->attrs, TW_IN(p.bias), TW_OUT(like_bias(s, &p, p.bias))});
  bias =
      tw_sweep_add(s, (tw_node){&tw_op_mul, TW_IN(bias, factor), TW_OUT(like_bias(s, &p, factor))});
  return bias ? tw_replace(graph, node, (tw_node){&tw_op_add, TW_IN(result, bias)}, error)
              : s->status;
}

static void visit(tw_sweep *s) {
  for (size_t side = 0; side < 2; side++)
    if (s->node->op == &tw_op_mul && !tw_is_clamped(s->node)) tw_sweep_try(s, fuse(s, side));
}

twite_status tw_fuse_dynamic_range(tw_graph *graph, twite_error *error) {
  return tw_sweep_graph(graph, visit, NULL, error);
}
