// A convolution along one axis works on an image one pixel high, and a Squeeze then drops that
// axis. Here the Squeeze sinks through the pointwise nodes that follow, so that they can be the
// convolution's epilogue, until it meets the next convolution's Unsqueeze.
#include "passes/rewrite.h"

#include "ops/move/reshape.h"

enum { HEIGHT = 1, IMAGE_RANK = 4 };

static bool is_view_of_height(const tw_node *node, const tw_op *op) {
  unsigned axes;
  return node && node->op == op && !node->partition && node->in[1] &&
         node->out[0]->type == TWITE_F32 &&
         tw_known_rank(node->in[0]) == IMAGE_RANK - (op == &tw_op_unsqueeze) &&
         tw_constant_axes(node->in[1], IMAGE_RANK, &axes) && axes == 1U << HEIGHT;
}

// The image that a tensor is a view of, if a step that takes an epilogue makes it.
static tw_tensor *image_behind(const tw_tensor *tensor) {
  if (!tensor || !is_view_of_height(tensor->producer, &tw_op_squeeze)) return NULL;
  tw_tensor *image = tensor->producer->in[0];
  const tw_node *source = image->producer;
  return source && (tw_has(source, TW_OP_PRODUCT) || tw_has(source, TW_OP_POINTWISE)) ? image
                                                                                      : NULL;
}

// An operand of fewer axes broadcasts the same with or without the height.
static bool needs_height(const tw_tensor *operand) {
  return operand && tw_known_rank(operand) == IMAGE_RANK - 1;
}

// Another operand gets an Unsqueeze, which hides the node from that one's source. So then the node
// must be able to join the image's.
static bool can_sink(const tw_node *node) {
  if (!tw_has(node, TW_OP_POINTWISE) || node->partition || node->out_count != 1 ||
      node->out[0]->type != TWITE_F32)
    return false;
  bool has_image = false, can_join = false, has_other = false;
  for (size_t i = 0; i < node->in_count; i++) {
    const tw_tensor *in = node->in[i], *image = image_behind(in);
    if (!in) continue;
    if (in->type != TWITE_F32 || tw_known_rank(in) < 0 || tw_known_rank(in) >= IMAGE_RANK)
      return false;
    has_image |= image != NULL;
    can_join |= image && image->uses == 1 && in->uses == 1;
    has_other |= !image && needs_height(in);
  }
  return has_image && (can_join || !has_other);
}

static tw_tensor *add_taller(tw_sweep *s, const tw_tensor *like) {
  tw_tensor *tall = tw_sweep_need(s, tw_graph_add_like(s->graph, like));
  if (!tall) return NULL;
  const int64_t *dims = like->shape.dims;
  const bool is_hinted = like->shape.rank == IMAGE_RANK - 1;
  tall->shape = is_hinted ? (tw_shape){IMAGE_RANK, {dims[0], 1, dims[1], dims[2]}}
                          : (tw_shape){IMAGE_RANK, {1, 1, 1, 1}};
  tall->free_rank = false;
  tall->free_dims = like->free_dims || !is_hinted ? (uint8_t) ~(1U << HEIGHT) : 0;
  return tall;
}

static void sink(tw_sweep *s) {
  tw_node *node = s->node;
  tw_tensor *height = tw_sweep_ints(s, (const int[]){HEIGHT}, 1);
  for (size_t i = 0; i < node->in_count && !s->status; i++) {
    tw_tensor *in = node->in[i], *image = image_behind(in);
    if (!needs_height(in) && !image) continue;
    tw_tensor *tall = image ? NULL : add_taller(s, in);
    if (tall) image = tw_sweep_add(s, (tw_node){&tw_op_unsqueeze, TW_IN(in, height), TW_OUT(tall)});
    if (image) tw_set_input(node, i, image);
  }
  tw_sweep_past(s);
  tw_tensor *old = node->out[0], *tall = add_taller(s, old);
  if (!tall) return;
  node->out[0] = tall;
  tall->producer = node;
  tw_sweep_add(s, (tw_node){&tw_op_squeeze, TW_IN(tall, height), TW_OUT(old)});
}

static void visit(tw_sweep *s) {
  tw_node *node = s->node;
  for (size_t i = 0; i < node->in_count && !node->partition; i++) {
    const tw_node *view = node->in[i] ? node->in[i]->producer : NULL;
    tw_tensor *image = is_view_of_height(view, &tw_op_unsqueeze) ? image_behind(view->in[0]) : NULL;
    if (image) tw_set_input(node, i, image);
  }
  if (can_sink(node)) sink(s);
}

twite_status tw_sink_squeezes(tw_graph *graph, twite_error *error) {
  return tw_sweep_graph(graph, visit, NULL, error);
}
