// Tensor lists. A list is its items stacked along a first axis, with zeros for those not yet set,
// so all must have one shape. Until that is known, the other axes are empty. Until even the items'
// type and rank are known, the list is blank: a vector of bools, which no list can hold.
#include "formats/ms/scope.h"

#include "ops/check.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/compare.h"
#include "ops/move/gather.h"
#include "ops/move/pad.h"
#include "ops/move/rearrange.h"
#include "ops/move/scatter.h"
#include "ops/reduce/reduce.h"

static tw_tensor *zeros(tw_builder *op, twite_type type, tw_tensor *shape) {
  return tw_build_expand(op, tw_build_scalar(op, type, 0), shape);
}

static tw_tensor *as_longs(tw_builder *op, tw_tensor *x) {
  return tw_build_reshape(op, tw_build_cast(op, x, TWITE_I64), TW_INTS(op, -1));
}

tw_tensor *tw_ms_blank_list(tw_builder *op, tw_tensor *length) {
  return zeros(op, TWITE_BOOL, as_longs(op, length));
}

tw_tensor *tw_ms_typed_list(tw_builder *op, tw_tensor *blank, twite_type type, int rank) {
  const int64_t empty[TWITE_MAX_RANK + 1] = {0};
  if (rank < 1)
    return tw_build_fail(op, TWITE_UNSUPPORTED, "only a run can tell the rank of a list");
  return zeros(
      op, type,
      TW_JOIN(op, 0, tw_build_extent(op, blank, 0), tw_build_vector(op, empty, (size_t)rank - 1)));
}

static bool is_blank(const tw_tensor *list) { return list->type == TWITE_BOOL; }

// The type in the options. Float16 is computed in float32.
static twite_type item_type(tw_builder *op, const tw_ms_node *node, size_t slot) {
  const twite_type type = tw_ms_type(tw_fb_i64(node->options, slot, 0));
  if (type == TWITE_BOOL) tw_build_fail(op, TWITE_UNSUPPORTED, "its items are bools");
  return type == TWITE_F16 ? TWITE_F32 : type;
}

// An operand that gives the items' shape. Null unless it is constant and leaves nothing open.
static tw_tensor *whole_shape(tw_builder *op, tw_tensor *given) {
  if (!tw_is_constant(given) || given->shape.rank != 1 || tw_elements(given) > TWITE_MAX_RANK)
    return NULL;
  for (size_t i = 0; i < tw_elements(given); i++)
    if (tw_int_at(given, i) < 0) return NULL;
  return tw_build_cast(op, given, TWITE_I64);
}

// Pads `x` with zeros to `shape`. Apart from its first axis, it must have that already, or be
// empty.
static tw_tensor *grown(tw_builder *op, tw_tensor *x, tw_tensor *shape) {
  tw_tensor *own = tw_build_shape(op, x), *more = TW_DO(op, sub, shape, own);
  tw_tensor *is_empty = tw_build_by(op, &tw_op_equal, TW_DO(op, reduce_prod, own), 0);
  tw_tensor *is_first =
      tw_build_by(op, &tw_op_equal, tw_build_iota(op, tw_build_extent(op, own, 0)), 0);
  tw_tensor *fits =
      TW_DO(op, or, tw_build_by(op, &tw_op_equal, more, 0), TW_DO(op, or, is_empty, is_first));
  more = tw_build_unsqueeze(
      op, tw_build_require(op, more, fits, "a list's items must have one shape"), 1);
  return TW_DO(op, pad, x, TW_JOIN(op, 1, tw_build_by(op, &tw_op_mul, more, 0), more));
}

// The list, with its items given the shape in `given` if they have none yet.
static tw_tensor *filled_out(tw_builder *op, tw_tensor *list, twite_type type, tw_tensor *given) {
  tw_tensor *shape = whole_shape(op, given);
  if (shape) shape = TW_JOIN(op, 0, tw_build_extent(op, list, 0), shape);
  if (!is_blank(list)) return shape ? grown(op, list, shape) : list;
  if (shape && type) return zeros(op, type, shape);
  return tw_build_fail(op, TWITE_UNSUPPORTED, "it reads a list before any item's shape is known");
}

static tw_tensor *build_reserve(tw_builder *op, const tw_ms_node *node) {
  const twite_type type = item_type(op, node, 0);
  tw_tensor *shape = whole_shape(op, op->in[0]);
  if (!shape || !type) return tw_ms_blank_list(op, op->in[1]);
  return zeros(op, type, TW_JOIN(op, 0, as_longs(op, op->in[1]), shape));
}

// The second input repeats the items' shape.
static tw_tensor *build_from_tensor(tw_builder *op, const tw_ms_node *node) {
  item_type(op, node, 0);
  return is_blank(op->in[0]) ? tw_build_fail(op, TWITE_UNSUPPORTED, "its items are bools")
                             : op->in[0];
}

static tw_tensor *build_get_item(tw_builder *op, const tw_ms_node *node) {
  tw_tensor *one = TW_DO(op, gather, op->in[0], as_longs(op, op->in[1]));
  one = filled_out(op, one, item_type(op, node, 0), op->in[2]);
  return TW_DO(op, gather, one, tw_build_scalar(op, TWITE_I64, 0));
}

// Setting the item after the last one adds it.
static tw_tensor *build_set_item(tw_builder *op, const tw_ms_node *node) {
  item_type(op, node, 0);
  tw_tensor *list = op->in[0], *index = as_longs(op, op->in[1]), *item = op->in[2];
  if (is_blank(item)) return tw_build_fail(op, TWITE_UNSUPPORTED, "its items are bools");
  if (is_blank(list)) list = tw_ms_typed_list(op, list, item->type, tw_build_rank(op, item) + 1);
  tw_tensor *length = tw_build_extent(op, list, 0);
  length = TW_DO(op, add, length, tw_build_cast(op, TW_DO(op, equal, index, length), TWITE_I64));
  list = grown(op, list, TW_JOIN(op, 0, length, tw_build_shape(op, item)));
  return TW_DO(op, scatter_nd, list, index, item);
}

static tw_tensor *build_stack(tw_builder *op, const tw_ms_node *node) {
  tw_fb_i64(node->options, 0, 0); // num_elements repeats the list's length, or is −1.
  return filled_out(op, op->in[0], item_type(op, node, 1), op->in[1]);
}

const tw_ms_row tw_ms_lists[] = {
    {155, "TensorListFromTensor", NULL, build_from_tensor, 2},
    {156, "TensorListGetItem", &tw_op_gather, build_get_item, 3},
    {157, "TensorListReserve", NULL, build_reserve, 2},
    {158, "TensorListSetItem", &tw_op_scatter_nd, build_set_item, 3},
    {159, "TensorListStack", NULL, build_stack, 2},
    {0},
};
