// PyTorch transposes attention's key as a stack of matrices: it merges the leading axes, swaps the
// last two, and parts the leading ones again. That is one transpose, if the two shapes can be shown
// to be made of the tensor's own extents.
#include "passes/rewrite.h"

#include "ops/move/concat.h"
#include "ops/move/generate.h"
#include "ops/move/rearrange.h"
#include "ops/move/reshape.h"
#include "ops/move/slice.h"

#include <string.h>

enum { INFERRED = -1, MAX_DEPTH = 3 };

static bool one_integer(const tw_tensor *tensor, int64_t *value) {
  if (!tw_is_constant(tensor) || tw_elements(tensor) != 1) return false;
  *value = tw_int_at(tensor, 0);
  return true;
}

// An index into a list of `count`, as a slice's start or end.
static int place(int64_t index, int count) {
  return (int)tw_clamp(index < 0 ? index + count : index, 0, count);
}

static bool slice_bounds(const tw_node *slice, int count, int *first, int *end) {
  const tw_slice_attrs *attrs = slice->attrs;
  int64_t start, stop, step = 1;
  if (memcmp(attrs, &(tw_slice_attrs){0}, sizeof *attrs) != 0 ||
      !one_integer(slice->in[1], &start) || !one_integer(slice->in[2], &stop) ||
      (slice->in[3] && !one_integer(slice->in[3], &step)))
    return false;
  *first = place(start, count);
  *end = place(stop, count);
  return step == 1;
}

static bool append(tw_order *axes, int axis) {
  if (axes->rank == TWITE_MAX_RANK) return false;
  axes->axes[axes->rank++] = axis;
  return true;
}

// Appends the axes of `x` whose extents the list holds. False if it may hold anything else.
static bool trace(const tw_tensor *list, const tw_tensor *x, int depth, tw_order *axes) {
  int64_t value;
  if (one_integer(list, &value)) return value == INFERRED && append(axes, INFERRED);
  const tw_node *node = list->producer;
  if (!node || depth > MAX_DEPTH) return false;
  bool known = true;
  if (node->op == &tw_op_shape) {
    for (int axis = 0; known && axis < x->shape.rank; axis++) known = append(axes, axis);
    return known && node->in[0] == x;
  }
  if (node->op == &tw_op_concat) {
    known = node->in_count <= TWITE_MAX_RANK && !((const tw_concat_attrs *)node->attrs)->new_axis;
    for (size_t i = 0; known && i < node->in_count; i++)
      known = trace(node->in[i], x, depth + 1, axes);
    return known;
  }
  tw_order whole = {0};
  int first, end;
  if (node->op != &tw_op_slice || !trace(node->in[0], x, depth + 1, &whole) ||
      !slice_bounds(node, whole.rank, &first, &end))
    return false;
  for (int i = first; known && i < end; i++) known = append(axes, whole.axes[i]);
  return known;
}

static bool reshapes_to(const tw_graph *graph, const tw_node *reshape, const tw_tensor *x,
                        const tw_order *wanted) {
  const tw_tensor *list = reshape->in[1];
  tw_order axes = {0};
  if (!tw_is_constant(list)) return trace(list, x, 0, &axes) && tw_order_equal(&axes, wanted);
  // The extents are written out, which serves only if they cannot change.
  bool matches =
      graph->module->has_fixed_dims && !x->free_dims && tw_elements(list) == (size_t)wanted->rank;
  for (int i = 0; matches && i < wanted->rank; i++)
    matches =
        wanted->axes[i] == INFERRED || tw_int_at(list, (size_t)i) == x->shape.dims[wanted->axes[i]];
  return matches;
}

twite_status tw_join_reshaped_transposes(tw_graph *graph, twite_error *error) {
  for (size_t n = 0; n < graph->node_count; n++) {
    tw_node *parting = graph->nodes[n];
    tw_order order;
    if (parting->op != &tw_op_reshape || !tw_order_of(parting->in[0]->producer, &order) ||
        !tw_order_equal(&order, &(tw_order){3, {0, 2, 1}}))
      continue;
    const tw_node *merging = tw_source_of(parting->in[0]->producer->in[0], &tw_op_reshape);
    tw_tensor *x = merging ? merging->in[0] : NULL;
    if (!x || tw_known_rank(x) != 4 || tw_is_quantized(x) ||
        !reshapes_to(graph, merging, x, &(tw_order){3, {INFERRED, 2, 3}}) ||
        !reshapes_to(graph, parting, x, &(tw_order){4, {0, 1, 3, 2}}))
      continue;
    tw_tensor *axes = tw_graph_add_ints(graph, (const int64_t[]){0, 1, 3, 2}, 4);
    if (!axes) return tw_no_memory(error);
    TW_TRY(tw_replace(graph, parting, (tw_node){&tw_op_transpose, TW_IN(x, axes)}, error));
  }
  return TWITE_OK;
}
