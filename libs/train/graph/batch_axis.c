// Follows the batch through a graph. It is sized for one batch and for twice that, and in each
// tensor the axis that doubles is the one that holds the examples.
#include "train/graph/sizes.h"

#include "ops/elementwise/convert.h"
#include "ops/linear/matmul.h"
#include "ops/move/concat.h"
#include "ops/move/elements.h"
#include "ops/move/gather.h"
#include "ops/move/generate.h"
#include "ops/move/rearrange.h"
#include "ops/move/reshape.h"
#include "ops/reduce/norm.h"
#include "ops/reduce/reduce.h"
#include "ops/reduce/softmax.h"
#include "ops/reduce/top_k.h"
#include "ops/sequence/attention.h"
#include "ops/sequence/recurrent.h"
#include "ops/sequence/rotary.h"
#include "ops/spatial/pool.h"
#include "ops/spatial/resize.h"
#include "passes/rewrite.h"

enum { NO_AXIS = -1, NO_SINGLE_AXIS = -2 };

typedef struct comparison {
  tw_graph *graph;
  tw_shape *before; // By tensor: its shape for the single batch.
  size_t count;     // Tensors that come later are constants.
  int64_t batch;
} comparison;

static int batch_axis(const comparison *c, const tw_tensor *tensor) {
  if (!tensor || tw_is_constant(tensor) || tensor->id >= c->count) return NO_AXIS;
  const tw_shape *before = &c->before[tensor->id];
  if (before->rank != tensor->shape.rank) return NO_SINGLE_AXIS;
  int found = NO_AXIS;
  for (int axis = 0; axis < before->rank; axis++) {
    if (tensor->shape.dims[axis] == before->dims[axis]) continue;
    if (found != NO_AXIS || tensor->shape.dims[axis] != 2 * before->dims[axis])
      return NO_SINGLE_AXIS;
    found = axis;
  }
  return found;
}

static bool is_axis(int64_t given, const tw_tensor *tensor, int axis) {
  return given == axis || given + tensor->shape.rank == axis;
}

// For a node whose results double with its input. Many operators would shrink or grow an axis that
// they worked along, and so need no closer look.
static bool keeps_apart(const tw_node *node, size_t input, int axis) {
  const tw_op *op = node->op;
  const tw_tensor *in = node->in[input];
  if (op == &tw_op_softmax || op == &tw_op_log_softmax)
    return !is_axis(((const tw_softmax_attrs *)node->attrs)->axis, in, axis);
  if (op == &tw_op_layer_norm || op == &tw_op_rms_norm || op == &tw_op_l2_norm) {
    const int first = ((const tw_norm_attrs *)node->attrs)->axis;
    return axis < (first < 0 ? first + in->shape.rank : first);
  }
  if (op == &tw_op_lp_norm)
    return !is_axis(((const tw_lp_norm_attrs *)node->attrs)->axis, in, axis);
  if (op == &tw_op_cumsum || op == &tw_op_reverse) {
    unsigned axes;
    return tw_constant_axes(node->in[1], in->shape.rank, &axes) && !(axes >> axis & 1);
  }
  if (op->shape == tw_op_lstm.shape)
    return in->shape.rank < 3 || (input != TW_CELL_X && input != TW_CELL_AUX) ||
           axis == !((const tw_cell_attrs *)node->attrs)->batch_first;
  if ((tw_has(node, TW_OP_PRODUCT) && op != &tw_op_matmul) || tw_is_pool(op) ||
      op == &tw_op_attention || op == &tw_op_resize || op == &tw_op_instance_norm ||
      op == &tw_op_local_norm || op == &tw_op_rotary)
    return axis == 0;
  return tw_has(node, TW_OP_POINTWISE | TW_OP_VIEW | TW_OP_MOVES | TW_OP_PRODUCT) ||
         op->shape == tw_op_reduce_sum.shape || op->shape == tw_op_arg_max.shape ||
         op == &tw_op_concat || op == &tw_op_split || op == &tw_op_gather ||
         op == &tw_op_gather_nd || op == &tw_op_gather_elements || op == &tw_op_one_hot ||
         op == &tw_op_quantize || op == &tw_op_dequantize;
}

static bool treats_alone(const comparison *c, const tw_node *node) {
  bool has_examples = false;
  for (size_t i = 0; i < node->in_count && !tw_has(node, TW_OP_READS_SHAPES); i++) {
    const int axis = batch_axis(c, node->in[i]);
    if (axis >= 0 && !keeps_apart(node, i, axis)) return false;
    has_examples |= axis >= 0;
  }
  for (size_t i = 0; i < node->out_count; i++)
    if (batch_axis(c, node->out[i]) < (has_examples ? 0 : NO_AXIS)) return false;
  return true;
}

// The examples go to the axis that has as many elements before it as theirs had.
static bool widen(const comparison *c, tw_node *reshape) {
  const int from = batch_axis(c, reshape->in[0]);
  if (reshape->op != &tw_op_reshape || !tw_is_constant(reshape->in[1]) || from < 0) return true;
  tw_shape target = c->before[reshape->out[0]->id];
  const size_t outer = tw_count_before(&reshape->in[0]->shape, from);
  for (int axis = 0; axis < target.rank && tw_count(&target); axis++) {
    if (tw_count_before(&target, axis) != outer || target.dims[axis] % c->batch) continue;
    target.dims[axis] = -1;
    tw_tensor *list = tw_graph_add_ints(c->graph, target.dims, (size_t)target.rank);
    if (list) tw_set_input(reshape, 1, list);
    return list;
  }
  return false;
}

static bool size_all(const comparison *c, const bool *is_cut, size_t input_count, bool is_second,
                     bool widens) {
  const tw_graph *graph = c->graph;
  for (size_t i = 0; i < input_count; i++)
    if (is_cut[i]) graph->inputs[i]->shape.dims[0] = c->batch << is_second;
  bool holds = true;
  for (size_t n = 0; n < graph->node_count && holds; n++) {
    tw_node *node = graph->nodes[n];
    holds = !tr_needs_run(node) && (!widens || widen(c, node)) &&
            !tr_size_node(node, graph->module->region.heap, NULL) &&
            (!is_second || treats_alone(c, node));
  }
  tr_forget_hints(graph);
  return holds;
}

bool tr_treats_examples_alone(tw_graph *graph, const bool *is_cut, size_t input_count,
                              int64_t batch, bool widens) {
  tw_region scratch = {.heap = graph->module->region.heap};
  const comparison c = {.graph = graph,
                        .before = TW_NEW(&scratch, tw_shape, graph->tensor_count),
                        .count = graph->tensor_count,
                        .batch = batch};
  bool holds = c.before && size_all(&c, is_cut, input_count, false, false);
  for (size_t t = 0; holds && t < c.count; t++) c.before[t] = graph->tensors[t]->shape;
  holds = holds && size_all(&c, is_cut, input_count, true, widens) &&
          batch_axis(&c, graph->outputs[0]) == 0;
  tw_region_free(&scratch);
  return holds;
}
