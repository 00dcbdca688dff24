#include "ops/elementwise/compare.h"

#include "ops/check.h"
#include "ops/fixed_math.h"
#include "ops/quantized.h"
#include "ops/walk.h"

#include <string.h>

// A comparison's variant is the set of orders for which it holds.
enum { BELOW = 1, SAME = 2, ABOVE = 4, UNORDERED = 8 };
#define ORDER(a, b) ((a) < (b) ? BELOW : (a) > (b) ? ABOVE : (a) == (b) ? SAME : UNORDERED)
// Strings have no order here: they are only the same or not.
#define STRINGS_FOR(orders) (!((orders)&BELOW) == !((orders)&ABOVE) ? TW_TYPE(STRING) : 0)

static twite_status compare_check(const tw_node *node, twite_error *error) {
  TW_TRY(tw_need_same_type(node->in[0], node->in[1], error));
  return tw_need_type(node->out[0], TW_TYPE(BOOL), error);
}

// Quantised values are compared after rounding to 256ths.
static int32_t in_256ths(const tw_tensor *tensor, size_t index, tw_factor scale) {
  return tw_rescale_shifted(tw_steps_at(tensor, index) * 256, scale, 0);
}

static twite_status compare_reference(const tw_node *node, twite_error *error) {
  (void)error;
  const tw_tensor *a = node->in[0], *b = node->in[1], *out = node->out[0];
  const int holds = *(const int *)node->op->variant;
  const bool scaled = tw_is_scaled(a) || tw_is_scaled(b);
  const tw_factor a_scale = tw_factor_of(tw_scale(a)), b_scale = tw_factor_of(tw_scale(b));
  const int64_t flip = a->type == TWITE_U64 ? INT64_MIN : 0;
  tw_walk walk = tw_walk_broadcast(&out->shape, &a->shape, &b->shape, NULL);
  for (size_t i = 0, count = tw_elements(out); i < count; i++, tw_walk_next(&walk)) {
    const size_t j = walk.at[0], k = walk.at[1];
    int order;
    if (tw_is_float(a)) {
      const double x = tw_float_at(a, j), y = tw_float_at(b, k);
      order = ORDER(x, y);
    } else {
      const int64_t x = scaled ? in_256ths(a, j, a_scale) : tw_int_at(a, j) ^ flip;
      const int64_t y = scaled ? in_256ths(b, k, b_scale) : tw_int_at(b, k) ^ flip;
      order = ORDER(x, y);
    }
    ((uint8_t *)out->data)[i] = (order & holds) != 0;
  }
  return TWITE_OK;
}

bool tw_is_comparison(const tw_op *op) { return op->reference == compare_reference; }

#define COMPARISON(id, title, orders)                                                              \
  const tw_op tw_op_##id = {.name = (title),                                                       \
                            .inputs = 2,                                                           \
                            .outputs = 1,                                                          \
                            .flags = TW_OP_POINTWISE,                                              \
                            .types = TW_NUMBERS | TW_TYPE(BOOL) | STRINGS_FOR(orders),             \
                            .variant = &(const int){orders},                                       \
                            .check = compare_check,                                                \
                            .shape = tw_shape_of_broadcast,                                        \
                            .reference = compare_reference,                                        \
                            .fields = tw_no_fields,                                                \
                            .result_type = TWITE_BOOL}
COMPARISON(equal, "Equal", SAME);
COMPARISON(not_equal, "NotEqual", BELOW | ABOVE | UNORDERED);
COMPARISON(less, "Less", BELOW);
COMPARISON(less_equal, "LessEqual", BELOW | SAME);
COMPARISON(greater, "Greater", ABOVE);
COMPARISON(greater_equal, "GreaterEqual", ABOVE | SAME);

static twite_status select_check(const tw_node *node, twite_error *error) {
  TW_TRY(tw_need_type(node->in[1], TW_MOVABLE, error));
  TW_TRY(tw_need_same_type(node->in[1], node->in[2], error));
  return tw_need_same_type(node->in[1], node->out[0], error);
}

tw_shape tw_condition_shape(const tw_node *node) {
  tw_shape shape = node->in[0]->shape;
  if (node->op == &tw_op_select_rows)
    while (shape.rank < node->in[1]->shape.rank) shape.dims[shape.rank++] = 1;
  return shape;
}

static twite_status select_shape(const tw_node *node, twite_error *error) {
  tw_shape shape = tw_condition_shape(node);
  TW_TRY(tw_broadcast(&shape, &node->in[1]->shape, &shape, error));
  return tw_broadcast(&shape, &node->in[2]->shape, &node->out[0]->shape, error);
}

static twite_status select_reference(const tw_node *node, twite_error *error) {
  (void)error;
  const tw_tensor *out = node->out[0];
  const tw_shape condition = tw_condition_shape(node);
  const size_t size = tw_type_size(out->type);
  tw_walk walk =
      tw_walk_broadcast(&out->shape, &condition, &node->in[1]->shape, &node->in[2]->shape);
  for (size_t i = 0, count = tw_elements(out); i < count; i++, tw_walk_next(&walk)) {
    const size_t from = ((const uint8_t *)node->in[0]->data)[walk.at[0]] ? 1 : 2;
    memmove((char *)out->data + i * size, (char *)node->in[from]->data + walk.at[from] * size,
            size);
  }
  return TWITE_OK;
}

#define SELECT(id, title, its_flags)                                                               \
  const tw_op tw_op_##id = {.name = (title),                                                       \
                            .inputs = 3,                                                           \
                            .outputs = 1,                                                          \
                            .flags = (its_flags),                                                  \
                            .types = TW_TYPE(BOOL),                                                \
                            .check = select_check,                                                 \
                            .shape = select_shape,                                                 \
                            .reference = select_reference,                                         \
                            .fields = tw_no_fields,                                                \
                            .typed_by = 1}
SELECT(select, "Select", TW_OP_POINTWISE);
SELECT(select_rows, "SelectRows", 0);

static twite_status bucketize_check(const tw_node *node, twite_error *error) {
  TW_TRY(tw_need_type(node->in[1], TW_FLOATS, error));
  return tw_need_type(node->out[0], TW_TYPE(I32), error);
}

static twite_status bucketize_reference(const tw_node *node, twite_error *error) {
  const tw_tensor *in = node->in[0], *boundaries = node->in[1];
  for (size_t i = 1; i < tw_elements(boundaries); i++)
    if (tw_float_at(boundaries, i) < tw_float_at(boundaries, i - 1))
      return tw_fail(error, TWITE_INVALID, "the boundaries are not in ascending order");
  for (size_t i = 0, count = tw_elements(in); i < count; i++) {
    const double x = tw_is_float(in) ? tw_float_at(in, i) : (float)tw_int_at(in, i);
    size_t low = 0, high = tw_elements(boundaries);
    while (low < high) {
      const size_t middle = low + (high - low) / 2;
      if (x < tw_float_at(boundaries, middle))
        high = middle;
      else
        low = middle + 1;
    }
    tw_set_int(node->out[0], i, (int64_t)low);
  }
  return TWITE_OK;
}

const tw_op tw_op_bucketize = {.name = "Bucketize",
                               .inputs = 2,
                               .outputs = 1,
                               .types = TW_FLOATS | TW_INDICES,
                               .check = bucketize_check,
                               .shape = tw_shape_of_input,
                               .reference = bucketize_reference,
                               .fields = tw_no_fields};
