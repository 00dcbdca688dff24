// A convolution between SpaceToBatch and BatchToSpace is how TensorFlow writes a dilated one.
#include "passes/rewrite.h"

#include "ops/move/blocks.h"
#include "ops/spatial/conv.h"

enum { MAX_AMOUNT = 1 << 16 };

static bool only_moves(const tw_node *node, size_t axes) {
  return tw_quant_equal(&node->in[0]->quant, &node->out[0]->quant) && tw_is_constant(node->in[1]) &&
         tw_is_constant(node->in[2]) && tw_elements(node->in[1]) == axes &&
         tw_elements(node->in[2]) == 2 * axes;
}

static bool dilate(tw_window *window, const tw_node *split, const tw_node *join) {
  const size_t axes = (size_t)window->rank;
  if (window->same || !only_moves(split, axes) || !only_moves(join, axes)) return false;
  for (size_t axis = 0; axis < axes; axis++) {
    const int64_t block = tw_int_at(split->in[1], axis);
    if (block < 1 || block > MAX_AMOUNT || block != tw_int_at(join->in[1], axis) ||
        window->stride[axis] != 1 || window->dilation[axis] != 1)
      return false;
    window->dilation[axis] = (int32_t)block;
  }
  for (size_t i = 0; i < 2 * axes; i++) {
    int32_t *side = (i % 2 ? window->after : window->before) + i / 2;
    const int64_t added = tw_int_at(split->in[2], i), cropped = tw_int_at(join->in[2], i);
    if (*side || cropped < 0 || cropped > added || added > MAX_AMOUNT) return false;
    *side = (int32_t)(added - cropped);
  }
  return true;
}

twite_status tw_fuse_dilation(tw_graph *graph, twite_error *error) {
  for (size_t n = 0; n < graph->node_count; n++) {
    tw_node *join = graph->nodes[n];
    if (join->op != &tw_op_batch_to_space) continue;
    tw_node *conv = tw_sole_source(join->in[0], &tw_op_conv);
    const tw_node *split = conv ? tw_source_of(conv->in[TW_DATA], &tw_op_space_to_batch) : NULL;
    // Dynamic-range quantisation takes a range from each image of the batch.
    if (!split || !tw_product_is_fixed(conv) || tw_product_scheme(conv) == TW_DYNAMIC_RANGE)
      continue;
    tw_conv_attrs attrs = *(const tw_conv_attrs *)conv->attrs;
    if (!dilate(&attrs.window, split, join)) continue;
    TW_TRY(tw_set_attrs(graph, conv, &attrs, error));
    tw_set_input(conv, TW_DATA, split->in[0]);
    join->clamp = conv->clamp;
    tw_absorb(conv, join);
  }
  return TWITE_OK;
}
