// A light convolution between two transposes spends more time in those than in itself. It takes
// their place, and then works on channels-first data.
#include "passes/rewrite.h"

#include "ops/move/rearrange.h"
#include "ops/move/reshape.h"
#include "ops/spatial/conv.h"
#include "ops/spatial/pool.h"

// Whether the node is a transpose that moves axis 1 to the end, or else the last axis to 1.
static bool moves_channels(const tw_node *node, int rank, bool to_end) {
  tw_order order;
  if (!tw_order_of(node, &order) || node->partition || order.rank != rank || order.axes[0] != 0)
    return false;
  for (int axis = 1; axis < rank; axis++)
    if (order.axes[axis] != (to_end ? axis % (rank - 1) + 1 : axis == 1 ? rank - 1 : axis - 1))
      return false;
  return true;
}

// By the multiplies for each element that the transposes move. Winograd's convolution saves more
// than that, on a plain 3×3 filter with enough channels.
static bool is_light(const tw_node *conv) {
  enum { MOST_MULTIPLIES = 300, FOR_WINOGRAD = 24 };
  const tw_window *window = &((const tw_conv_attrs *)conv->attrs)->window;
  const tw_filter f = tw_conv_filter(conv);
  double outputs = (double)f.outs, inputs = (double)f.ins;
  bool is_plain = conv->op == &tw_op_conv && f.groups == 1 && f.size[0] == 1 && f.size[1] == 3 &&
                  f.size[2] == 3;
  for (int axis = 0; axis < window->rank; axis++) {
    *(conv->op == &tw_op_conv ? &inputs : &outputs) *= window->stride[axis];
    is_plain &= window->stride[axis] == 1 && window->dilation[axis] == 1;
  }
  if (is_plain && f.ins >= FOR_WINOGRAD && f.outs >= FOR_WINOGRAD) return false;
  const double multiplies = (double)tw_elements(conv->in[TW_WEIGHTS]) / (double)f.groups;
  // A few output channels would leave the other kernels' lanes empty, however heavy the filter.
  const bool is_depthwise = conv->op == &tw_op_conv && f.ins == 1 && f.groups >= 8 &&
                            window->rank == 2 && tw_product_is_fixed(conv);
  return (f.outs < 8 && !is_depthwise) || multiplies <= MOST_MULTIPLIES * (inputs + outputs);
}

// In the recorded shape.
static void move_to_axis_1(tw_tensor *tensor, int from) {
  tw_shape *shape = &tensor->shape;
  if (from >= shape->rank) return;
  const int64_t channels = shape->dims[from];
  for (int axis = from; axis > 1; axis--) shape->dims[axis] = shape->dims[axis - 1];
  shape->dims[1] = channels;
  if (tensor->free_dims) tensor->free_dims = UINT8_MAX;
}

// A sequence is read as an image one pixel high. It gains that axis, as axis 1, before the first
// transpose, and loses it before the second.
static tw_node *view_of_height(const tw_tensor *tensor, const tw_op *op) {
  tw_node *view = tw_sole_source(tensor, op);
  unsigned axes;
  if (!view || view->partition || !view->in[1] || !tw_constant_axes(view->in[1], 4, &axes))
    return NULL;
  return axes == 1U << 1 ? view : NULL;
}

static bool turns_sequence(const tw_node *node) {
  tw_order order;
  return tw_order_of(node, &order) && !node->partition &&
         tw_order_equal(&order, &(tw_order){4, {0, 1, 3, 2}});
}

static twite_status put_height_after_channels(tw_graph *graph, tw_node *view, twite_error *error) {
  if (!view) return TWITE_OK;
  tw_tensor *height = tw_graph_add_ints(graph, (int64_t[]){2}, 1);
  if (!height) return tw_no_memory(error);
  tw_set_input(view, 1, height);
  if (view->op == &tw_op_unsqueeze) move_to_axis_1(view->out[0], 2);
  return TWITE_OK;
}

static twite_status absorb(tw_graph *graph, tw_node *after, twite_error *error) {
  tw_node *squeeze = view_of_height(after->in[0], &tw_op_squeeze);
  tw_tensor *result = squeeze ? squeeze->in[0] : after->in[0];
  tw_node *conv = tw_sole_source(result, &tw_op_conv);
  if (!conv) conv = tw_sole_source(result, &tw_op_conv_transpose);
  if (!conv || conv->partition || !tw_conv_suits_planes(conv) || !tw_conv_has_filter(conv) ||
      (conv->op == &tw_op_conv_transpose && conv->in[TW_OUTPUT_SHAPE]))
    return TWITE_OK;
  tw_conv_attrs attrs = *(const tw_conv_attrs *)conv->attrs;
  const int rank = attrs.window.rank + 2;
  const tw_node *before = tw_sole_source(conv->in[TW_DATA], &tw_op_transpose);
  tw_node *unsqueeze =
      rank == 4 && turns_sequence(before) ? view_of_height(before->in[0], &tw_op_unsqueeze) : NULL;
  if (attrs.channels_first || !(unsqueeze || moves_channels(before, rank, true)) ||
      (squeeze && rank != 4) || !moves_channels(after, squeeze ? 3 : rank, false) ||
      !tw_conv_has_many_pixels(conv) || !is_light(conv))
    return TWITE_OK;
  attrs.channels_first = true;
  tw_set_input(conv, TW_DATA, before->in[0]);
  move_to_axis_1(result, rank - 1);
  TW_TRY(tw_set_attrs(graph, conv, &attrs, error));
  TW_TRY(put_height_after_channels(graph, unsqueeze, error));
  TW_TRY(put_height_after_channels(graph, squeeze, error));
  const tw_range clamp = conv->clamp;
  tw_absorb(squeeze ? squeeze : conv, after);
  conv->clamp = clamp;
  return TWITE_OK;
}

// A pool takes over the transposes beside it when its step is made. A sequence's loses its height
// after the second transpose, so that nothing comes between.
static twite_status put_squeeze_last(tw_graph *graph, tw_node *after, twite_error *error) {
  tw_node *squeeze = view_of_height(after->in[0], &tw_op_squeeze);
  const tw_node *pool = squeeze ? squeeze->in[0]->producer : NULL;
  if (!pool || !tw_is_pool(pool->op) || !turns_sequence(pool->in[0]->producer) ||
      !moves_channels(after, 3, false))
    return TWITE_OK;
  tw_tensor *turned = squeeze->out[0], *height = squeeze->in[1];
  const int64_t *dims = squeeze->in[0]->shape.dims;
  turned->shape = (tw_shape){4, {dims[0], dims[1], dims[3], dims[2]}};
  if (turned->free_dims) turned->free_dims = UINT8_MAX;
  tw_tensor *order = pool->in[0]->producer->in[1];
  TW_TRY(
      tw_replace(graph, squeeze, (tw_node){&tw_op_transpose, TW_IN(squeeze->in[0], order)}, error));
  return tw_replace(graph, after, (tw_node){&tw_op_squeeze, TW_IN(turned, height)}, error);
}

twite_status tw_keep_channels_first(tw_graph *graph, twite_error *error) {
  for (size_t n = 0; n < graph->node_count; n++) {
    tw_node *node = graph->nodes[n];
    if (node->op == &tw_op_transpose) TW_TRY(absorb(graph, node, error));
    if (node->op == &tw_op_transpose) TW_TRY(put_squeeze_last(graph, node, error));
  }
  return TWITE_OK;
}
