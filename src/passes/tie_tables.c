// A language model's output layer often multiplies by its embedding table. Such a table is packed
// once, for the product, and the Gather reads it there.
#include "passes/rewrite.h"

#include "ops/linear/matmul.h"
#include "ops/move/gather.h"
#include "ops/move/rearrange.h"

enum { LEAST_ROWS = 1024, LEAST_WIDTH = 16 };

static bool is_large_table(const tw_tensor *table, int rows_axis) {
  return tw_is_constant(table) && table->type == TWITE_F32 && table->shape.rank == 2 &&
         table->shape.dims[rows_axis] >= LEAST_ROWS && table->shape.dims[!rows_axis] >= LEAST_WIDTH;
}

// Gathering a transposed table's rows is gathering its columns, and transposing only those.
static void gather_columns(tw_sweep *s) {
  if (s->node->op != &tw_op_gather) return;
  tw_gather_attrs attrs = *(const tw_gather_attrs *)s->node->attrs;
  const tw_node *transpose = s->node->in[0]->producer;
  const int rank = tw_known_rank(s->node->in[1]) + 1;
  tw_order order;
  if (attrs.axis || attrs.batch_axes || rank < 1 || rank > TWITE_MAX_RANK ||
      !tw_order_of(transpose, &order) || !tw_order_equal(&order, &(tw_order){2, {1, 0}}) ||
      !is_large_table(transpose->in[0], 1) || transpose->in[0]->uses < 2)
    return;
  attrs.axis = 1;
  for (int axis = 0; axis < rank; axis++) order.axes[axis] = (axis + 1) % rank;
  tw_tensor *columns =
      tw_sweep_add(s, (tw_node){&tw_op_gather, &attrs, TW_IN(transpose->in[0], s->node->in[1]),
                                TW_OUT(tw_graph_add_like(s->graph, s->node->out[0]))});
  const tw_node with = {&tw_op_transpose, TW_IN(columns, tw_sweep_ints(s, order.axes, rank))};
  if (!s->status) tw_sweep_try(s, tw_replace(s->graph, s->node, with, s->error));
}

twite_status tw_gather_before_transposing(tw_graph *graph, twite_error *error) {
  return tw_sweep_graph(graph, gather_columns, NULL, error);
}

static bool multiplies_by(const tw_graph *graph, const tw_tensor *table, int rows_axis) {
  for (size_t n = 0; n < graph->node_count; n++) {
    const tw_node *node = graph->nodes[n];
    if (node->op == &tw_op_matmul && !node->partition &&
        node->in[TW_WEIGHTS]->data == table->data &&
        ((const tw_matmul_attrs *)node->attrs)->transpose_weights == !rows_axis)
      return true;
  }
  return false;
}

twite_status tw_tie_tables(tw_graph *graph, twite_error *error) {
  enum { MOST_TABLES = 8 }; // Each takes a search.
  (void)error;
  for (size_t n = 0, tables = 0; n < graph->node_count && tables < MOST_TABLES; n++) {
    const tw_node *node = graph->nodes[n];
    const int axis = node->op == &tw_op_gather ? ((const tw_gather_attrs *)node->attrs)->axis : -1;
    if ((axis != 0 && axis != 1) || !is_large_table(node->in[0], axis)) continue;
    node->in[0]->is_tied = multiplies_by(graph, node->in[0], axis);
    tables++;
  }
  return TWITE_OK;
}
