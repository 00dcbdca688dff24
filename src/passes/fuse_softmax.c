// A softmax or its logarithm, written out on s = x − max(x), becomes one node. Beside being
// quicker, it keeps the digits that log(1 + a little) loses.
#include "passes/rewrite.h"

#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"
#include "ops/reduce/reduce.h"
#include "ops/reduce/softmax.h"

// What is reduced to give `tensor`, if that is along one axis, which stays.
static tw_tensor *reduced(const tw_tensor *tensor, const tw_op *how, int64_t *axis) {
  const tw_node *node = tw_source_of(tensor, how);
  if (!node || !((const tw_reduce_attrs *)node->attrs)->keep_dims) return NULL;
  const tw_tensor *axes = node->in[1];
  if (!axes || !tw_is_constant(axes) || tw_elements(axes) != 1) return NULL;
  *axis = tw_int_at(axes, 0);
  return *axis >= -TWITE_MAX_RANK && *axis < TWITE_MAX_RANK ? node->in[0] : NULL;
}

// The x of exp(s) / sum(exp(s)), or of s − log(sum(exp(s))).
static tw_tensor *argument(const tw_node *last, int64_t *axis) {
  const tw_node *log = tw_source_of(last->in[1], &tw_op_log);
  if ((last->op == &tw_op_sub) != (log != NULL)) return NULL;
  const tw_tensor *terms = reduced(log ? log->in[0] : last->in[1], &tw_op_reduce_sum, axis);
  const tw_node *exp = terms ? tw_source_of(terms, &tw_op_exp) : NULL;
  if (!exp || last->in[0] != (log ? exp->in[0] : terms)) return NULL;
  const tw_node *shift = tw_source_of(exp->in[0], &tw_op_sub);
  int64_t same = 0;
  tw_tensor *x = shift ? reduced(shift->in[1], &tw_op_reduce_max, &same) : NULL;
  return x && x == shift->in[0] && same == *axis && !x->free_rank && x->shape.rank ? x : NULL;
}

twite_status tw_fuse_softmax(tw_graph *graph, twite_error *error) {
  for (size_t n = 0; n < graph->node_count; n++) {
    tw_node *last = graph->nodes[n];
    if (last->op != &tw_op_sub && last->op != &tw_op_div) continue;
    if (tw_is_clamped(last) || !tw_type_in(last->out[0]->type, TW_FLOATS)) continue;
    int64_t axis = 0;
    tw_tensor *x = argument(last, &axis);
    if (!x) continue;
    const tw_softmax_attrs attrs = {(int)axis, 1};
    const tw_op *op = last->op == &tw_op_sub ? &tw_op_log_softmax : &tw_op_softmax;
    TW_TRY(tw_replace(graph, last, (tw_node){op, &attrs, TW_IN(x)}, error));
  }
  return TWITE_OK;
}
