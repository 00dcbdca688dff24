#include "ops/move/scatter.h"

#include "ops/check.h"
#include "ops/move/gather.h"
#include "ops/move/move.h"

#include <float.h>

static double combine_floats(tw_combiner how, double a, double b) {
  switch (how) {
  case TW_COMBINE_SUM: return a + b;
  case TW_COMBINE_PRODUCT: return a * b;
  case TW_COMBINE_MAXIMUM: return b > a ? b : a;
  default: return b < a ? b : a;
  }
}

static int64_t combine_ints(tw_combiner how, int64_t a, int64_t b) {
  switch (how) {
  case TW_COMBINE_SUM: return (int64_t)((uint64_t)a + (uint64_t)b);
  case TW_COMBINE_PRODUCT: return (int64_t)((uint64_t)a * (uint64_t)b);
  case TW_COMBINE_MAXIMUM: return b > a ? b : a;
  default: return b < a ? b : a;
  }
}

void tw_combine(tw_combiner how, const tw_tensor *to, size_t to_index, const tw_tensor *from,
                size_t from_index, size_t count) {
  if (how == TW_COMBINE_REPLACE) {
    tw_copy_elements(to, to_index, from, from_index, count);
    return;
  }
  for (size_t i = to_index, j = from_index; i < to_index + count; i++, j++) {
    if (tw_type_in(to->type, TW_FLOATS))
      tw_set_float(to, i, combine_floats(how, tw_float_at(to, i), tw_float_at(from, j)));
    else
      tw_set_int(to, i, combine_ints(how, tw_int_at(to, i), tw_int_at(from, j)));
  }
}

static twite_status scatter_check(const tw_node *node, twite_error *error) {
  if (((const tw_scatter_attrs *)node->attrs)->combiner != TW_COMBINE_REPLACE)
    TW_TRY(tw_need_type(node->in[0], TW_COMBINABLE, error));
  TW_TRY(tw_need_type(node->in[1], TW_INDICES, error));
  TW_TRY(tw_need_same_type(node->in[0], node->in[2], error));
  return tw_check_keeps_type(node, error);
}

// The indices' shape, with coordinates along a last axis.
static tw_shape coordinates_of(const tw_node *node) {
  const tw_scatter_attrs *attrs = node->attrs;
  const tw_tensor *indices = node->in[1];
  if (!attrs->plain_list || indices->shape.rank > 1) return indices->shape;
  return (tw_shape){2, {(int64_t)tw_elements(indices), 1}};
}

static twite_status scatter_shape(const tw_node *node, twite_error *error) {
  const tw_shape *data = &node->in[0]->shape, *updates = &node->in[2]->shape;
  tw_shape wanted = coordinates_of(node);
  if (wanted.rank == 0 || wanted.dims[wanted.rank - 1] > data->rank)
    return tw_fail(error, TWITE_INVALID, "indices %s are not coordinates in %s",
                   tw_shape_text(&wanted).text, tw_shape_text(data).text);
  const int depth = (int)wanted.dims[--wanted.rank];
  TW_TRY(tw_shape_append(&wanted, data, depth, data->rank, error));
  if (updates->rank && !tw_shape_equal(updates, &wanted))
    return tw_fail(error, TWITE_INVALID, "the updates are %s, and must be %s",
                   tw_shape_text(updates).text, tw_shape_text(&wanted).text);
  return tw_shape_of_input(node, error);
}

static twite_status scatter_reference(const tw_node *node, twite_error *error) {
  const tw_scatter_attrs *attrs = node->attrs;
  const tw_tensor *output = node->out[0], *updates = node->in[2];
  const tw_shape indices = coordinates_of(node);
  const size_t depth = (size_t)indices.dims[indices.rank - 1];
  const size_t width = tw_count_between(&output->shape, (int)depth, output->shape.rank);
  if (output->data != node->in[0]->data)
    tw_copy_elements(output, 0, node->in[0], 0, tw_elements(output));
  for (size_t i = 0, count = tw_count_before(&indices, indices.rank - 1); i < count; i++) {
    size_t row = 0;
    TW_TRY(tw_resolve_coordinates(node->in[1], i * depth, output->shape.dims, depth, attrs->wraps,
                                  &row, error));
    if (updates->shape.rank)
      tw_combine(attrs->combiner, output, row * width, updates, i * width, width);
    else
      for (size_t k = 0; k < width; k++)
        tw_combine(attrs->combiner, output, row * width + k, updates, 0, 1);
  }
  return TWITE_OK;
}

// One update may serve every place that the indices name.
static double scatter_work(const tw_node *node) {
  const tw_shape indices = coordinates_of(node), *data = &node->in[0]->shape;
  return (double)tw_count_before(&indices, indices.rank - 1) *
         (double)tw_count_between(data, (int)indices.dims[indices.rank - 1], data->rank);
}

TW_FIELDS(scatter_fields, TW_CHOICE(tw_scatter_attrs, "combiner", combiner, TW_COMBINER_NAMES),
          TW_FIELD(tw_scatter_attrs, wraps), TW_FIELD(tw_scatter_attrs, plain_list));

const tw_op tw_op_scatter_nd = {.name = "ScatterND",
                                .attrs_size = sizeof(tw_scatter_attrs),
                                .inputs = 3,
                                .outputs = 1,
                                .flags = TW_OP_UPDATES,
                                .types = TW_MOVABLE,
                                .check = scatter_check,
                                .shape = scatter_shape,
                                .reference = scatter_reference,
                                .work = scatter_work,
                                .fields = scatter_fields};

static twite_status segment_check(const tw_node *node, twite_error *error) {
  TW_TRY(tw_need_type(node->in[1], TW_INDICES, error));
  TW_TRY(tw_need_type(node->in[2], TW_INDICES, error));
  return tw_check_keeps_type(node, error);
}

static twite_status segment_shape(const tw_node *node, twite_error *error) {
  const tw_tensor *numbers = node->in[1], *given = node->in[2];
  const tw_shape *data = &node->in[0]->shape;
  tw_shape leading = *data;
  if (numbers->shape.rank < leading.rank) leading.rank = numbers->shape.rank;
  if (!tw_shape_equal(&leading, &numbers->shape))
    return tw_fail(error, TWITE_INVALID, "segment numbers %s do not fit data %s",
                   tw_shape_text(&numbers->shape).text, tw_shape_text(data).text);
  TW_TRY(tw_need_count(given, 1, error));
  int64_t segments = given ? tw_int_at(given, 0) : 0;
  for (size_t i = 0, count = given ? 0 : tw_elements(numbers); i < count; i++) {
    const int64_t number = tw_int_at(numbers, i);
    TW_TRY(tw_need_between(number, 0, "a segment number", error));
    if (number >= segments) segments = number + 1;
  }
  node->out[0]->shape = (tw_shape){1, {segments}};
  return tw_shape_append(&node->out[0]->shape, data, leading.rank, data->rank, error);
}

double tw_segment_start(const tw_node *node) {
  const tw_combiner how = ((const tw_scatter_attrs *)node->attrs)->combiner;
  const twite_type type = node->out[0]->type;
  const bool real = type == TWITE_F32;
  if (how == TW_COMBINE_MAXIMUM) return real ? -FLT_MAX : (double)tw_type_min(type);
  if (how == TW_COMBINE_MINIMUM) return real ? FLT_MAX : (double)tw_type_max(type);
  return how == TW_COMBINE_PRODUCT;
}

static twite_status segment_reference(const tw_node *node, twite_error *error) {
  const tw_scatter_attrs *attrs = node->attrs;
  const tw_tensor *output = node->out[0];
  const size_t width = tw_count_after(&output->shape, 0);
  for (size_t i = 0, count = tw_elements(output); i < count; i++)
    tw_set_float(output, i, tw_segment_start(node));
  for (size_t i = 0, count = tw_elements(node->in[1]), row; i < count; i++) {
    const int64_t number = tw_int_at(node->in[1], i);
    if (number < 0) continue;
    TW_TRY(tw_resolve_index(number, (size_t)output->shape.dims[0], false, &row, error));
    tw_combine(attrs->combiner, output, row * width, node->in[0], i * width, width);
  }
  return TWITE_OK;
}

const tw_op tw_op_segment = {.name = "Segment",
                             .attrs_size = sizeof(tw_scatter_attrs),
                             .inputs = 2,
                             .max_inputs = 3,
                             .outputs = 1,
                             .types = TW_TYPE(F32) | TW_INDICES,
                             .shape_inputs = TW_INPUT(1) | TW_INPUT(2),
                             .check = segment_check,
                             .shape = segment_shape,
                             .reference = segment_reference,
                             .fields = scatter_fields};
