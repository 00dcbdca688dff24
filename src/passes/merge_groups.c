// An integer convolution whose groups are much narrower than a vector gets fewer and wider ones,
// with weights of zero between the old groups. The sums are the same. Floats stay as they are,
// because zero times another group's infinity is not zero.
#include "passes/rewrite.h"

#include "ops/spatial/conv.h"
#include "ops/work.h"

// How many groups to make one. A tap costs the products of its vectors, and about as much to find
// as a sum of 24 terms.
static size_t best_merge(const tw_filter *f) {
  enum { VECTOR = 16, FINDING = 24, MOST = 16 };
  size_t best = 1, least = SIZE_MAX;
  for (size_t merge = 1; merge <= MOST; merge++) {
    const size_t cost =
        f->groups / merge * (tw_div_up(f->outs * merge, VECTOR) * f->ins * merge + FINDING);
    if (f->groups % merge || cost > least) continue;
    best = merge;
    least = cost;
  }
  return best;
}

static size_t tap_count(const tw_filter *f) { return f->size[0] * f->size[1] * f->size[2]; }

static bool has_integer_groups(const tw_node *node) {
  if (node->op != &tw_op_conv || node->partition || !tw_conv_has_filter(node)) return false;
  const tw_tensor *weights = node->in[TW_WEIGHTS];
  const tw_scheme scheme = tw_product_scheme(node);
  const tw_filter f = tw_conv_filter(node);
  const bool is_even = f.groups * f.outs * f.ins * tap_count(&f) == tw_elements(weights);
  return (scheme == TW_QUANTIZED || scheme == TW_DYNAMIC_RANGE) && tw_product_is_fixed(node) &&
         tw_type_in(weights->type, TW_BYTES) && !weights->quant.block && weights->uses == 1 &&
         (weights->quant.count < 2 || weights->quant.count == f.groups * f.outs) && is_even &&
         f.groups > 1 && f.ins > 1; // Depthwise has its own kernel.
}

static twite_status merge_groups(tw_graph *graph, tw_node *node, twite_error *error) {
  tw_tensor *narrow = node->in[TW_WEIGHTS];
  const tw_filter from = tw_conv_filter(node);
  const size_t merge = best_merge(&from);
  if (merge == 1 || !tw_afford(graph->module, (double)merge * (double)tw_elements(narrow)))
    return TWITE_OK;
  tw_conv_attrs attrs = *(const tw_conv_attrs *)node->attrs;
  attrs.groups /= (int32_t)merge;
  tw_shape shape = narrow->shape;
  shape.dims[attrs.filter.in] *= (int64_t)merge;
  tw_tensor *wide = tw_graph_add_constant(graph, narrow->type, &shape, NULL);
  if (!wide) return tw_no_memory(error);
  wide->quant = narrow->quant;
  TW_TRY(tw_tensor_settle(narrow, graph->module->region.heap, error));
  TW_TRY(tw_set_attrs(graph, node, &attrs, error));
  tw_set_input(node, TW_WEIGHTS, wide);
  const tw_filter to = tw_conv_filter(node);
  for (size_t out = 0; out < from.groups * from.outs; out++) {
    const uint8_t zero = (uint8_t)tw_weight_zero_point(narrow, out);
    const uint8_t *own = (const uint8_t *)narrow->data + out * from.out_stride;
    uint8_t *all = (uint8_t *)wide->data + out * to.out_stride;
    for (size_t tap = 0; tap < tap_count(&from); tap++)
      for (size_t in = 0; in < to.ins; in++)
        all[tap * to.tap_stride + in * to.in_stride] =
            in / from.ins == out / from.outs % merge
                ? own[tap * from.tap_stride + in % from.ins * from.in_stride]
                : zero;
  }
  return TWITE_OK;
}

twite_status tw_merge_groups(tw_graph *graph, twite_error *error) {
  for (size_t n = 0; n < graph->node_count; n++)
    if (has_integer_groups(graph->nodes[n])) TW_TRY(merge_groups(graph, graph->nodes[n], error));
  return TWITE_OK;
}
