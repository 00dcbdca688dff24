#include "passes/reorder.h"

#include "ops/move/concat.h"
#include "ops/move/pad.h"
#include "ops/move/reshape.h"
#include "ops/move/slice.h"
#include "ops/reduce/reduce.h"
#include "ops/reduce/softmax.h"

typedef bool reorder_fn(tw_sweep *s, const tw_order *order, tw_order *after);

static bool map_axis(const tw_order *order, int64_t given, int *mapped) {
  int axis;
  if (tw_axis(given, order->rank, &axis, NULL)) return false;
  *mapped = order->axes[axis];
  return true;
}

static bool set_attrs(tw_sweep *s, const void *attrs) {
  return tw_sweep_try(s, tw_set_attrs(s->graph, s->node, attrs, s->error));
}

static bool set_list(tw_sweep *s, size_t input, const int *values, int count) {
  tw_set_input(s->node, input, tw_sweep_ints(s, values, count));
  return !s->status;
}

static bool pointwise(tw_sweep *s, const tw_order *order, tw_order *after) {
  (void)s;
  *after = *order;
  return true;
}

static bool concat(tw_sweep *s, const tw_order *order, tw_order *after) {
  tw_concat_attrs attrs = *(const tw_concat_attrs *)s->node->attrs;
  int axis;
  if (attrs.new_axis || !map_axis(order, attrs.axis, &axis)) return false;
  attrs.axis = axis;
  *after = *order;
  return set_attrs(s, &attrs);
}

static bool softmax(tw_sweep *s, const tw_order *order, tw_order *after) {
  tw_softmax_attrs attrs = *(const tw_softmax_attrs *)s->node->attrs;
  *after = *order;
  return map_axis(order, attrs.axis, &attrs.axis) && attrs.axis == order->rank - 1 &&
         set_attrs(s, &attrs);
}

static bool pad(tw_sweep *s, const tw_order *order, tw_order *after) {
  const tw_tensor *given = s->node->in[1];
  if (!tw_is_constant(given) || tw_elements(given) != 2 * (size_t)order->rank) return false;
  int64_t amounts[2 * TWITE_MAX_RANK];
  for (size_t i = 0; i < tw_elements(given); i++)
    amounts[2 * (size_t)order->axes[i / 2] + i % 2] = tw_int_at(given, i);
  const tw_shape pairs = {2, {order->rank, 2}};
  tw_set_input(s->node, 1,
               tw_sweep_need(s, tw_graph_add_constant(s->graph, TWITE_I64, &pairs, amounts)));
  *after = *order;
  return !s->status;
}

static bool slice(tw_sweep *s, const tw_order *order, tw_order *after) {
  const tw_slice_attrs *attrs = s->node->attrs;
  const tw_tensor *given = s->node->in[4], *counted = given ? given : s->node->in[1];
  if (attrs->ellipsis || attrs->new_axes || attrs->dropped_axes || !tw_is_constant(counted) ||
      tw_elements(counted) > TWITE_MAX_RANK)
    return false;
  int axes[TWITE_MAX_RANK];
  const int count = (int)tw_elements(counted);
  for (int i = 0; i < count; i++)
    if (!map_axis(order, given ? tw_int_at(given, (size_t)i) : i, &axes[i])) return false;
  *after = *order;
  return set_list(s, 4, axes, count);
}

// A reduction or a squeeze.
static bool shrink(tw_sweep *s, const tw_order *order, tw_order *after) {
  const tw_node *node = s->node;
  unsigned given, mapped = 0;
  if (!tw_constant_axes(node->in[1], order->rank, &given)) return false;
  int axes[TWITE_MAX_RANK], count = 0;
  for (int axis = 0; axis < order->rank; axis++) {
    if (!(given >> axis & 1)) continue;
    axes[count++] = order->axes[axis];
    mapped |= 1U << order->axes[axis];
  }
  const bool squeezes = node->op == &tw_op_squeeze;
  const bool keeps = !squeezes && ((const tw_reduce_attrs *)node->attrs)->keep_dims;
  // Adjacent axes are reduced in one pass.
  const unsigned run = mapped ? mapped >> __builtin_ctz(mapped) : 0;
  if (!squeezes && (run & (run + 1))) return false;
  *after = (tw_order){0};
  for (int axis = 0; axis < order->rank; axis++) {
    const int gone_before =
        keeps ? 0 : __builtin_popcount(mapped & ((1U << order->axes[axis]) - 1));
    if (keeps || !(given >> axis & 1)) after->axes[after->rank++] = order->axes[axis] - gone_before;
  }
  return set_list(s, 1, axes, count);
}

// The new axes keep their places, and the others move round them.
static bool unsqueeze(tw_sweep *s, const tw_order *order, tw_order *after) {
  const size_t count = tw_elements(s->node->in[1]), rank = (size_t)order->rank + count;
  unsigned added;
  if (rank > TWITE_MAX_RANK || !tw_constant_axes(s->node->in[1], (int)rank, &added) ||
      (size_t)__builtin_popcount(added) != count)
    return false;
  int places[TWITE_MAX_RANK] = {0};
  *after = (tw_order){(int)rank};
  for (int axis = 0, old = 0; axis < after->rank; axis++)
    if (!(added >> axis & 1)) places[old++] = axis;
  for (int axis = 0, old = 0; axis < after->rank; axis++)
    after->axes[axis] = added >> axis & 1 ? axis : places[order->axes[old++]];
  return true;
}

static reorder_fn *rule_for(const tw_node *node) {
  static const struct {
    const tw_op *op;
    reorder_fn *rule;
  } rules[] = {
      {&tw_op_concat, concat},       {&tw_op_split, concat},      {&tw_op_softmax, softmax},
      {&tw_op_log_softmax, softmax}, {&tw_op_pad, pad},           {&tw_op_slice, slice},
      {&tw_op_reduce_mean, shrink},  {&tw_op_reduce_sum, shrink}, {&tw_op_reduce_max, shrink},
      {&tw_op_reduce_min, shrink},   {&tw_op_squeeze, shrink},    {&tw_op_unsqueeze, unsqueeze}};
  for (size_t i = 0; i < TW_LENGTH(rules); i++)
    if (rules[i].op == node->op) return rules[i].rule;
  return tw_has(node, TW_OP_POINTWISE) ? pointwise : NULL;
}

static bool can_turn(const tw_tensor *t) {
  return t && t->quant.count <= 1 && !t->quant.block && tw_type_in(t->type, TW_MOVABLE);
}

size_t tw_reorder_operands(const tw_node *node) {
  if (!rule_for(node)) return 0;
  const bool takes_all = node->op == &tw_op_concat || tw_has(node, TW_OP_POINTWISE);
  const size_t count = takes_all ? node->in_count : 1;
  for (size_t i = 0; i < count + node->out_count; i++)
    if (!can_turn(i < count ? node->in[i] : node->out[i - count])) return 0;
  return count;
}

bool tw_reorder(tw_sweep *sweep, const tw_order *order, tw_order *after) {
  return rule_for(sweep->node)(sweep, order, after);
}
