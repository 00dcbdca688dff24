#include "ops/move/concat.h"

#include "base/arith.h"
#include "ops/check.h"

#include <inttypes.h>
#include <string.h>

size_t tw_concat_rows(const tw_node *node) {
  const tw_concat_attrs *attrs = node->attrs;
  const tw_shape *whole = node->op == &tw_op_concat ? &node->out[0]->shape : &node->in[0]->shape;
  return tw_count_before(whole, attrs->axis < 0 ? attrs->axis + whole->rank : attrs->axis);
}

bool tw_concat_rescales(const tw_node *node, size_t input) {
  const tw_tensor *part = node->in[input], *whole = node->out[0];
  return tw_type_in(whole->type, TW_BYTES) && tw_is_quantized(part) && tw_is_quantized(whole) &&
         tw_scale(whole) > 0 && !tw_quant_equal(&part->quant, &whole->quant);
}

void tw_concat_table(const tw_node *node, size_t input, unsigned char table[256]) {
  const tw_tensor *part = node->in[input], *whole = node->out[0];
  const float scale = tw_scale(part) * (1 / tw_scale(whole));
  const float bias = (float)-tw_zero_point(part) * scale;
  const int64_t low = tw_type_min(whole->type), high = tw_type_max(whole->type);
  for (int64_t value = low; value <= high; value++) {
    const float steps = fminf(fmaxf(roundf((float)value * scale + bias), -512), 512);
    table[(unsigned char)value] =
        (unsigned char)tw_clamp((int64_t)steps + tw_zero_point(whole), low, high);
  }
}

static twite_status concat_check(const tw_node *node, twite_error *error) {
  for (size_t i = 0; i < node->in_count; i++)
    TW_TRY(tw_need_same_type(node->in[i], node->out[0], error));
  return TWITE_OK;
}

static twite_status concat_shape(const tw_node *node, twite_error *error) {
  const tw_concat_attrs *attrs = node->attrs;
  const tw_shape *first = &node->in[0]->shape;
  const bool new_axis = attrs->new_axis || first->rank == 0;
  int axis;
  TW_TRY(tw_rank_check((size_t)first->rank + new_axis, error));
  TW_TRY(tw_axis(attrs->axis, first->rank + new_axis, &axis, error));
  int64_t extent = 0;
  for (size_t i = 0; i < node->in_count; i++) {
    tw_shape part = node->in[i]->shape;
    if (!new_axis && part.rank == first->rank) {
      extent += part.dims[axis];
      part.dims[axis] = first->dims[axis];
    }
    if (!tw_shape_equal(&part, first))
      return tw_fail(error, TWITE_INVALID, "%s and %s cannot be joined along axis %d",
                     tw_shape_text(first).text, tw_shape_text(&node->in[i]->shape).text, axis);
  }
  tw_shape whole = *first;
  if (new_axis)
    for (int i = whole.rank++; i > axis; i--) whole.dims[i] = whole.dims[i - 1];
  whole.dims[axis] = new_axis ? (int64_t)node->in_count : extent;
  node->out[0]->shape = whole;
  return TWITE_OK;
}

static twite_status concat_reference(const tw_node *node, twite_error *error) {
  (void)error;
  const size_t rows = tw_concat_rows(node), stride = tw_bytes(node->out[0]) / rows;
  unsigned char *start = node->out[0]->data;
  for (size_t i = 0; i < node->in_count; i++) {
    const size_t width = tw_bytes(node->in[i]) / rows;
    if (width == 0) continue;
    const bool rescales = tw_concat_rescales(node, i);
    unsigned char table[256];
    if (rescales) tw_concat_table(node, i, table);
    for (size_t row = 0; row < rows; row++) {
      unsigned char *to = start + row * stride;
      // The input may already lie in its place.
      memmove(to, (const unsigned char *)node->in[i]->data + row * width, width);
      for (size_t at = 0; rescales && at < width; at++) to[at] = table[to[at]];
    }
    start += width;
  }
  return TWITE_OK;
}

static int concat_rank(const tw_node *node) {
  int rank = TW_UNKNOWN;
  for (size_t i = 0; i < node->in_count && rank < 0; i++) rank = tw_known_rank(node->in[i]);
  return rank + (((const tw_concat_attrs *)node->attrs)->new_axis || rank == 0);
}

static int64_t concat_extent(const tw_node *node, int axis) {
  const tw_concat_attrs *attrs = node->attrs;
  int joined = 0;
  if (attrs->new_axis || tw_axis(attrs->axis, node->out[0]->shape.rank, &joined, NULL) ||
      joined != axis)
    return TW_UNKNOWN;
  int64_t sum = 0;
  for (size_t i = 0; i < node->in_count; i++) {
    const int64_t part = tw_known_extent(node->in[i], axis);
    if (part < 0) return TW_UNKNOWN;
    sum += part;
  }
  return sum;
}

TW_FIELDS(concat_fields, TW_FIELD(tw_concat_attrs, axis), TW_FIELD(tw_concat_attrs, new_axis));

const tw_op tw_op_concat = {.name = "Concat",
                            .attrs_size = sizeof(tw_concat_attrs),
                            .inputs = 1,
                            .max_inputs = TW_MANY,
                            .outputs = 1,
                            .types = TW_MOVABLE,
                            .check = concat_check,
                            .shape = concat_shape,
                            .reference = concat_reference,
                            .flags = TW_OP_STEADY,
                            .fields = concat_fields,
                            .rank = concat_rank,
                            .extent = concat_extent};

static twite_status split_check(const tw_node *node, twite_error *error) {
  TW_TRY(tw_need_type(node->in[1], TW_INDICES, error));
  return tw_check_keeps_type(node, error);
}

// Sets each part's extent along the axis from the second input.
static twite_status split_as_listed(const tw_node *node, int axis, twite_error *error) {
  const int64_t whole = node->in[0]->shape.dims[axis];
  int64_t left = whole, *open = NULL;
  TW_TRY(tw_need_count(node->in[1], node->out_count, error));
  for (size_t i = 0; i < node->out_count; i++) {
    int64_t *extent = &node->out[i]->shape.dims[axis];
    *extent = tw_int_at(node->in[1], i);
    if (*extent == -1 && !open)
      open = extent;
    else if (*extent < 0 || *extent > left)
      return tw_fail(error, TWITE_INVALID, "a part of %" PRId64 " does not fit an axis of %" PRId64,
                     *extent, whole);
    else
      left -= *extent;
  }
  if (open) *open = left;
  if (open || left == 0) return TWITE_OK;
  return tw_fail(error, TWITE_INVALID, "the parts add up to %" PRId64 ", and the axis is %" PRId64,
                 whole - left, whole);
}

static twite_status split_shape(const tw_node *node, twite_error *error) {
  const tw_concat_attrs *attrs = node->attrs;
  tw_shape part = node->in[0]->shape;
  int axis;
  TW_TRY(tw_axis(attrs->axis, part.rank, &axis, error));
  const int64_t whole = part.dims[axis], parts = (int64_t)node->out_count;
  part.dims[axis] = whole / parts;
  if (attrs->new_axis) {
    part.rank--;
    for (int i = axis; i < part.rank; i++) part.dims[i] = part.dims[i + 1];
  }
  for (size_t i = 0; i < node->out_count; i++) node->out[i]->shape = part;
  if (node->in[1] && !attrs->new_axis) return split_as_listed(node, axis, error);
  if (attrs->new_axis ? whole == parts : whole % parts == 0) return TWITE_OK;
  return tw_fail(error, TWITE_INVALID, "an axis of %" PRId64 " does not make %" PRId64 " parts",
                 whole, parts);
}

static twite_status split_reference(const tw_node *node, twite_error *error) {
  (void)error;
  const size_t rows = tw_concat_rows(node), stride = tw_bytes(node->in[0]) / rows;
  const unsigned char *start = node->in[0]->data;
  for (size_t i = 0; i < node->out_count; i++) {
    const size_t width = tw_bytes(node->out[i]) / rows;
    for (size_t row = 0; width && row < rows; row++)
      memmove((unsigned char *)node->out[i]->data + row * width, start + row * stride, width);
    start += width;
  }
  return TWITE_OK;
}

static int split_rank(const tw_node *node) {
  return tw_known_rank(node->in[0]) - ((const tw_concat_attrs *)node->attrs)->new_axis;
}

const tw_op tw_op_split = {.name = "Split",
                           .attrs_size = sizeof(tw_concat_attrs),
                           .inputs = 1,
                           .max_inputs = 2,
                           .outputs = 1,
                           .max_outputs = TW_MANY,
                           .types = TW_MOVABLE,
                           .shape_inputs = TW_INPUT(1),
                           .check = split_check,
                           .shape = split_shape,
                           .reference = split_reference,
                           .flags = TW_OP_STEADY,
                           .fields = concat_fields,
                           .rank = split_rank};
