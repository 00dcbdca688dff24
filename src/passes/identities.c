// Readers go round nodes that change nothing, and a power of 2 becomes a square.
#include "passes/rewrite.h"

#include "ops/elementwise/binary.h"
#include "ops/elementwise/convert.h"
#include "ops/elementwise/unary.h"
#include "ops/move/reshape.h"

static bool changes_nothing(const tw_node *node) {
  return node && (node->op == &tw_op_identity || node->op == &tw_op_cast) &&
         node->in[0]->type == node->out[0]->type &&
         tw_quant_equal(&node->in[0]->quant, &node->out[0]->quant);
}

// Of a 16-bit float that has been cast to float32 and back, the value before; or null.
static tw_tensor *before_round_trip(const tw_tensor *tensor) {
  const tw_node *back = tw_source_of(tensor, &tw_op_cast);
  const tw_node *there = back ? tw_source_of(back->in[0], &tw_op_cast) : NULL;
  return there && tw_type_in(tensor->type, TW_TYPE(F16) | TW_TYPE(BF16)) &&
                 back->in[0]->type == TWITE_F32 && there->in[0]->type == tensor->type
             ? there->in[0]
             : NULL;
}

void tw_skip_identity_inputs(tw_node *node) {
  for (size_t i = 0; i < node->in_count; i++)
    if (node->in[i] && changes_nothing(node->in[i]->producer))
      tw_set_input(node, i, node->in[i]->producer->in[0]);
}

twite_status tw_skip_identities(tw_graph *graph, twite_error *error) {
  for (size_t n = 0; n < graph->node_count; n++) {
    tw_node *node = graph->nodes[n];
    tw_skip_identity_inputs(node);
    tw_tensor *same = node->op == &tw_op_cast ? before_round_trip(node->out[0]) : NULL;
    if (same) TW_TRY(tw_replace(graph, node, (tw_node){&tw_op_identity, TW_IN(same)}, error));
    double power;
    tw_tensor *base = node->op == &tw_op_pow ? tw_beside_number(node, &power) : NULL;
    if (base && power == 2)
      TW_TRY(tw_replace(graph, node, (tw_node){&tw_op_square, TW_IN(base)}, error));
  }
  return TWITE_OK;
}
