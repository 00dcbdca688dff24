// A loop that multiplies one step of a sequence after another by the same weights reads all those
// weights in every turn. The whole sequence is multiplied before the loop instead, as one product.
#include "passes/rewrite.h"

#include "ops/control/control.h"
#include "ops/elementwise/binary.h"
#include "ops/linear/matmul.h"
#include "ops/move/gather.h"

// What a node adds to a constant or takes from one, or null.
static const tw_tensor *shifted_by_constant(const tw_tensor *tensor) {
  const tw_node *node = tensor->producer;
  if (!node || (node->op != &tw_op_add && node->op != &tw_op_sub)) return NULL;
  return tw_is_constant(node->in[1])   ? node->in[0]
         : tw_is_constant(node->in[0]) ? node->in[1]
                                       : NULL;
}

// `places` has one more than the place of each tensor that is an input of the body, and else 0.
static bool counts_turns(const tw_graph *body, const size_t *places, const tw_tensor *index) {
  if (shifted_by_constant(index)) index = shifted_by_constant(index);
  return places[index->id] && tw_known_rank(index) >= 0 &&
         shifted_by_constant(body->outputs[places[index->id] - 1]) == index;
}

static bool is_plain_product(const tw_node *node) {
  if (node->op != &tw_op_matmul || tw_is_clamped(node)) return false;
  const tw_matmul_attrs *attrs = node->attrs;
  const tw_tensor *weights = node->in[TW_WEIGHTS];
  return attrs->rows == TW_MATMUL_BATCHED && !attrs->transpose_data && !node->in[TW_BIAS] &&
         tw_is_constant(weights) && weights->shape.rank == 2 && weights->type == TWITE_F32 &&
         node->out[0]->type == TWITE_F32;
}

// The place among the loop's values of the sequence that the product takes a step of, if the loop
// needs it for nothing else; or SIZE_MAX.
static size_t sequence_of(const tw_node *loop, const size_t *places, const tw_node *product) {
  const tw_graph *test = tw_callee(loop, 0), *body = tw_callee(loop, 1);
  const tw_node *gather = tw_sole_source(product->in[TW_DATA], &tw_op_gather);
  if (!gather || !places[gather->in[0]->id]) return SIZE_MAX;
  const tw_gather_attrs *attrs = gather->attrs;
  const tw_tensor *sequence = gather->in[0];
  const size_t i = places[sequence->id] - 1;
  const bool is_private = body->outputs[i] == sequence && sequence->uses == 2 &&
                          !test->inputs[i]->uses && !loop->out[i]->uses;
  return is_private && sequence->type == TWITE_F32 && attrs->axis >= 0 && !attrs->batch_axes &&
                 attrs->axis + 1 < tw_known_rank(sequence) &&
                 counts_turns(body, places, gather->in[1])
             ? i
             : SIZE_MAX;
}

static void set_width(tw_tensor *tensor, int64_t width) {
  tw_shape shape = tensor->shape;
  if (shape.rank) shape.dims[shape.rank - 1] = width;
  if (!tw_shape_check(&shape, NULL)) tensor->shape = shape;
}

static void hoist(tw_sweep *sweep, tw_node *product, size_t index) {
  tw_node *loop = sweep->node;
  tw_graph *body = tw_callee(loop, 1);
  tw_tensor *given = product->in[TW_WEIGHTS],
            *weights = tw_sweep_need(sweep, tw_graph_add_like(sweep->graph, given));
  if (!weights ||
      !tw_sweep_try(sweep, tw_share_constant(sweep->graph, weights, given, sweep->error)))
    return;
  tw_tensor *whole =
      tw_sweep_add(sweep, (tw_node){&tw_op_matmul, product->attrs, TW_IN(loop->in[index], weights),
                                    .origin = product->origin});
  if (!whole) return;
  const int64_t width =
      weights->shape.dims[!((const tw_matmul_attrs *)product->attrs)->transpose_weights];
  tw_set_input(loop, index, whole);
  tw_tensor *alike[] = {whole, loop->out[index], body->inputs[index],
                        tw_callee(loop, 0)->inputs[index]};
  for (size_t i = 0; i < TW_LENGTH(alike); i++) set_width(alike[i], width);
  tw_node *gather = product->in[TW_DATA]->producer;
  if (!tw_sweep_try(sweep, tw_replace(body, product, *gather, sweep->error))) return;
  gather->op = NULL;
  if (!given->uses) tw_buffer_free(&given->owned, body->module->region.heap);
}

static void visit(tw_sweep *sweep) {
  const tw_node *loop = sweep->node;
  if (loop->op != &tw_op_while || !tw_owns_callees(loop)) return;
  tw_graph *body = tw_callee(loop, 1);
  size_t *places = TW_NEW((tw_region *)sweep->context, size_t, body->tensor_count);
  if (!places) {
    tw_sweep_try(sweep, tw_no_memory(sweep->error));
    return;
  }
  for (size_t i = 0; i < body->input_count; i++) places[body->inputs[i]->id] = i + 1;
  for (size_t n = 0; n < body->node_count && !sweep->status; n++) {
    const size_t index =
        is_plain_product(body->nodes[n]) ? sequence_of(loop, places, body->nodes[n]) : SIZE_MAX;
    if (index != SIZE_MAX) hoist(sweep, body->nodes[n], index);
  }
  tw_graph_link(body);
}

twite_status tw_hoist_products(tw_graph *graph, twite_error *error) {
  tw_region scratch = {.heap = graph->module->region.heap};
  const twite_status status = tw_sweep_graph(graph, visit, &scratch, error);
  tw_region_free(&scratch);
  return status;
}
