#include "train/roles.h"

#include "ops/elementwise/binary.h"
#include "ops/elementwise/convert.h"
#include "ops/linear/product.h"
#include "ops/move/concat.h"
#include "ops/move/gather.h"
#include "ops/move/rearrange.h"
#include "ops/reduce/norm.h"
#include "ops/sequence/recurrent.h"

#include <string.h>

typedef struct survey {
  tr_use *uses;
  size_t layers;
} survey;

static bool is_static(const survey *s, const tw_tensor *tensor) {
  return tensor && s->uses[tensor->id].is_static;
}

static bool is_norm(const tw_op *op) {
  return op == &tw_op_layer_norm || op == &tw_op_rms_norm || op == &tw_op_instance_norm;
}

static bool is_batch_norm(const tw_node *node) { return strstr(node->origin, "BatchNorm"); }

// The node that computes a tensor's values, whatever has moved them since.
static const tw_node *maker_of(const tw_tensor *tensor) {
  const tw_node *node = tensor->producer;
  while (node &&
         (tw_has(node, TW_OP_VIEW) || node->op == &tw_op_transpose || node->op == &tw_op_cast))
    node = node->in[0]->producer;
  return node;
}

// Of a node of two operands of which one is static, the other; or null.
static const tw_tensor *data_of(const survey *s, const tw_node *node, const tw_op *op) {
  if (!node || node->op != op || is_static(s, node->in[0]) == is_static(s, node->in[1]))
    return NULL;
  return node->in[is_static(s, node->in[0])];
}

static void fix_operands(const survey *s, const tw_node *node) {
  for (size_t i = 0; i < node->in_count; i++)
    if (is_static(s, node->in[i])) s->uses[node->in[i]->id].role = TR_FIXED;
}

// A converter leaves a batch norm as a factor and an offset on data that nothing has normalised.
static bool completes_batch_norm(const survey *s, const tw_node *node) {
  const tw_tensor *scaled = data_of(s, node, &tw_op_add);
  const tw_tensor *data = scaled ? data_of(s, scaled->producer, &tw_op_mul) : NULL;
  if (!data) return false;
  const tw_node *maker = maker_of(data);
  return !maker || !(is_norm(maker->op) || maker->op == &tw_op_div || maker->op == &tw_op_mul);
}

static bool is_bias(const survey *s, const tw_node *node) {
  const tw_tensor *data = data_of(s, node, &tw_op_add);
  const tw_node *maker = data ? maker_of(data) : NULL;
  return maker && tw_has(maker, TW_OP_PRODUCT) && is_static(s, maker->in[TW_WEIGHTS]);
}

static tr_role role_of(const survey *s, const tw_node *node, size_t input) {
  const tw_op *op = node->op;
  if (tw_input_in(input, op->shape_inputs) || is_batch_norm(node)) return TR_FIXED;
  if (tw_has(node, TW_OP_PRODUCT) || is_norm(op) || op == &tw_op_prelu || op == &tw_op_gather ||
      op == &tw_op_embedding_bag || is_bias(s, node))
    return TR_WEIGHT;
  if (op->shape == tw_op_lstm.shape) return input >= TW_CELL_WEIGHTS ? TR_WEIGHT : TR_FIXED;
  const bool is_operand = op == &tw_op_add || op == &tw_op_mul || op == &tw_op_concat ||
                          (op == &tw_op_sub && input == 0);
  return is_operand ? TR_OPERAND : TR_FIXED;
}

// A bias or an offset belongs to the layer that it is added to.
static size_t layer_of(survey *s, const tw_node *node) {
  const tw_tensor *data = data_of(s, node, &tw_op_add);
  const tw_node *maker = data ? maker_of(data) : NULL;
  const size_t joined = maker ? s->uses[maker->out[0]->id].layer : 0;
  return joined ? joined : ++s->layers;
}

static void pass_on(tr_use *to, tr_role role, size_t layer) {
  if (role > to->role) to->role = role;
  if (!to->layer || (layer && layer < to->layer)) to->layer = layer;
}

static void visit_data_node(survey *s, const tw_node *node) {
  if (completes_batch_norm(s, node)) {
    fix_operands(s, data_of(s, node, &tw_op_add)->producer);
    return;
  }
  // A group norm is exported as a norm by ones and zeros, and then its real gain.
  const tw_tensor *scaled = data_of(s, node, &tw_op_mul);
  const tw_node *norm = scaled ? maker_of(scaled) : NULL;
  if (norm && norm != scaled->producer && strstr(norm->origin, "InstanceNorm"))
    fix_operands(s, norm);
  size_t layer = 0;
  for (size_t i = 0; i < node->in_count; i++) {
    const tr_role role = is_static(s, node->in[i]) ? role_of(s, node, i) : TR_FIXED;
    if (role == TR_FIXED) continue;
    if (!layer) layer = layer_of(s, node);
    pass_on(&s->uses[node->in[i]->id], role, layer);
  }
  if (node->out_count) s->uses[node->out[0]->id].layer = layer;
}

static bool makes_static(const survey *s, const tw_node *node) {
  for (size_t i = 0; i < node->in_count && !tw_has(node, TW_OP_READS_SHAPES); i++)
    if (node->in[i] && !is_static(s, node->in[i])) return false;
  return !tw_has(node, TW_OP_EFFECTS);
}

void tr_find_roles(const tw_graph *graph, tr_use *uses) {
  survey s = {uses};
  for (size_t t = 0; t < graph->tensor_count; t++)
    uses[t].is_static = tw_is_constant(graph->tensors[t]);
  for (size_t n = 0; n < graph->node_count; n++) {
    const tw_node *node = graph->nodes[n];
    if (!makes_static(&s, node))
      visit_data_node(&s, node);
    else
      for (size_t i = 0; i < node->out_count; i++) uses[node->out[i]->id].is_static = true;
  }
  // A weight may be transposed, cut or combined with others before it is used.
  for (size_t n = graph->node_count; n-- > 0;) {
    const tw_node *node = graph->nodes[n];
    for (size_t o = 0; o < node->out_count && !is_batch_norm(node); o++) {
      const tr_use *use = &uses[node->out[o]->id];
      if (!use->is_static || !tw_type_in(node->out[o]->type, TW_FLOATS)) continue;
      for (size_t i = 0; i < node->in_count; i++)
        if (node->in[i] && !tw_input_in(i, node->op->shape_inputs))
          pass_on(&uses[node->in[i]->id], use->role, use->layer);
    }
  }
}
