#include "ops/move/gather.h"

#include "ops/check.h"
#include "ops/move/move.h"

#include <inttypes.h>

twite_status tw_resolve_index(int64_t index, size_t length, bool wraps, size_t *resolved,
                              twite_error *error) {
  const int64_t at = wraps && index < 0 ? index + (int64_t)length : index;
  *resolved = (size_t)at;
  if (at >= 0 && at < (int64_t)length) return TWITE_OK;
  return tw_fail(error, TWITE_INVALID, "index %" PRId64 " is outside an axis of %zu", index,
                 length);
}

twite_status tw_resolve_coordinates(const tw_tensor *indices, size_t first, const int64_t *dims,
                                    size_t count, bool wraps, size_t *row, twite_error *error) {
  for (size_t i = 0, index; i < count; i++) {
    TW_TRY(tw_resolve_index(tw_int_at(indices, first + i), (size_t)dims[i], wraps, &index, error));
    *row = *row * (size_t)dims[i] + index;
  }
  return TWITE_OK;
}

static twite_status gather_check(const tw_node *node, twite_error *error) {
  const tw_tensor *table = node->in[0], *output = node->out[0];
  TW_TRY(tw_need_type(node->in[1], TW_INDICES | TW_TYPE(I16), error));
  if (tw_type_in(output->type, TW_FLOATS) && tw_type_in(table->type, TW_QUANTIZABLE | TW_NIBBLES) &&
      tw_is_quantized(table))
    return TWITE_OK;
  return tw_check_keeps_type(node, error);
}

static void read_slice(const tw_node *node, size_t slice, size_t row, size_t width) {
  const tw_tensor *table = node->in[0], *output = node->out[0];
  if (table->type == output->type) {
    tw_copy_elements(output, slice * width, table, row * width, width);
    return;
  }
  for (size_t i = 0; i < width; i++) {
    const size_t at = row * width + i, which = tw_quant_index(table, at);
    const float steps = (float)(tw_int_at(table, at) - table->quant.zero_points[which]);
    tw_set_float(output, slice * width + i, steps * table->quant.scales[which]);
  }
}

static int batch_axes_of(const tw_node *node) {
  const tw_gather_attrs *attrs = node->attrs;
  return attrs->batch_axes < 0 ? attrs->batch_axes + node->in[1]->shape.rank : attrs->batch_axes;
}

static twite_status check_batch(const tw_node *node, int most, twite_error *error) {
  const tw_shape *table = &node->in[0]->shape, *indices = &node->in[1]->shape;
  const int batch = batch_axes_of(node);
  bool fits = batch >= 0 && batch <= most && batch <= table->rank && batch <= indices->rank;
  for (int axis = 0; fits && axis < batch; axis++) fits = table->dims[axis] == indices->dims[axis];
  if (fits) return TWITE_OK;
  return tw_fail(error, TWITE_INVALID, "%s and indices %s cannot share %d batch axes",
                 tw_shape_text(table).text, tw_shape_text(indices).text, batch);
}

static twite_status gather_shape(const tw_node *node, twite_error *error) {
  const tw_gather_attrs *attrs = node->attrs;
  const tw_shape *table = &node->in[0]->shape, *indices = &node->in[1]->shape;
  int axis;
  TW_TRY(tw_axis(attrs->axis, table->rank, &axis, error));
  TW_TRY(check_batch(node, axis, error));
  tw_shape *shape = &node->out[0]->shape;
  shape->rank = 0;
  TW_TRY(tw_shape_append(shape, table, 0, axis, error));
  TW_TRY(tw_shape_append(shape, indices, batch_axes_of(node), indices->rank, error));
  return tw_shape_append(shape, table, axis + 1, table->rank, error);
}

tw_gather_loops tw_gather_loops_of(const tw_node *node) {
  const tw_gather_attrs *attrs = node->attrs;
  const tw_shape *table = &node->in[0]->shape, *indices = &node->in[1]->shape;
  const int axis = attrs->axis < 0 ? attrs->axis + table->rank : attrs->axis;
  const int batch = batch_axes_of(node);
  return (tw_gather_loops){.batches = tw_count_before(table, batch),
                           .blocks = tw_count_between(table, batch, axis),
                           .picks = tw_count_between(indices, batch, indices->rank),
                           .length = (size_t)table->dims[axis],
                           .width = tw_count_after(table, axis)};
}

static twite_status gather_reference(const tw_node *node, twite_error *error) {
  const tw_gather_attrs *attrs = node->attrs;
  const tw_gather_loops loops = tw_gather_loops_of(node);
  for (size_t block = 0; block < loops.batches * loops.blocks; block++) {
    for (size_t pick = 0, index; pick < loops.picks; pick++) {
      const int64_t given = tw_int_at(node->in[1], block / loops.blocks * loops.picks + pick);
      TW_TRY(tw_resolve_index(given, loops.length, attrs->wraps, &index, error));
      read_slice(node, block * loops.picks + pick, block * loops.length + index, loops.width);
    }
  }
  return TWITE_OK;
}

static twite_status gather_nd_shape(const tw_node *node, twite_error *error) {
  const tw_shape *table = &node->in[0]->shape, *indices = &node->in[1]->shape;
  const int last = indices->rank - 1, batch = batch_axes_of(node);
  if (last < 0 || indices->dims[last] + batch > table->rank)
    return tw_fail(error, TWITE_INVALID, "indices %s are not coordinates in %s",
                   tw_shape_text(indices).text, tw_shape_text(table).text);
  TW_TRY(check_batch(node, last, error));
  tw_shape *shape = &node->out[0]->shape;
  *shape = *indices;
  shape->rank = last;
  return tw_shape_append(shape, table, batch + (int)indices->dims[last], table->rank, error);
}

static twite_status gather_nd_reference(const tw_node *node, twite_error *error) {
  const tw_gather_attrs *attrs = node->attrs;
  const tw_shape *table = &node->in[0]->shape, *indices = &node->in[1]->shape;
  const int last = indices->rank - 1, batch = batch_axes_of(node);
  const size_t depth = (size_t)indices->dims[last], picks = tw_count_between(indices, batch, last);
  const size_t width = tw_count_between(table, batch + (int)depth, table->rank);
  for (size_t i = 0, count = tw_count_before(indices, last); i < count; i++) {
    size_t row = i / picks;
    TW_TRY(tw_resolve_coordinates(node->in[1], i * depth, table->dims + batch, depth, attrs->wraps,
                                  &row, error));
    read_slice(node, i, row, width);
  }
  return TWITE_OK;
}

// The rank of a table in which the indices put `added` axes in place of `picked` ones.
static int rank_after(const tw_node *node, int added, int picked) {
  const int batch = added < 0 ? TW_UNKNOWN : batch_axes_of(node);
  if (batch < 0 || batch > added) return TW_UNKNOWN;
  return tw_known_rank(node->in[0]) + added - batch - picked;
}

static int gather_rank(const tw_node *node) {
  return rank_after(node, tw_known_rank(node->in[1]), 1);
}

static int gather_nd_rank(const tw_node *node) {
  const int last = tw_known_rank(node->in[1]) - 1;
  const int64_t coordinates = tw_known_extent(node->in[1], last);
  if (coordinates < 0 || coordinates > TWITE_MAX_RANK) return TW_UNKNOWN;
  return rank_after(node, last, (int)coordinates);
}

TW_FIELDS(gather_fields, TW_FIELD(tw_gather_attrs, axis), TW_FIELD(tw_gather_attrs, batch_axes),
          TW_FIELD(tw_gather_attrs, wraps));

#define GATHER(title, prefix)                                                                      \
  {                                                                                                \
    .name = (title), .attrs_size = sizeof(tw_gather_attrs), .inputs = 2, .outputs = 1,             \
    .flags = TW_OP_STEADY | TW_OP_PER_CHANNEL, .types = TW_MOVABLE | TW_SUB_BYTE,                  \
    .weight_inputs = TW_INPUT(0), .check = gather_check, .shape = prefix##_shape,                  \
    .reference = prefix##_reference, .fields = gather_fields, .rank = prefix##_rank                \
  }

const tw_op tw_op_gather = GATHER("Gather", gather);
const tw_op tw_op_gather_nd = GATHER("GatherND", gather_nd);

enum { TABLE, ROWS, PLACES, SPARSE_SHAPE, WEIGHTS };

static twite_status bag_check(const tw_node *node, twite_error *error) {
  for (size_t i = ROWS; i < WEIGHTS; i++) TW_TRY(tw_need_type(node->in[i], TW_INDICES, error));
  TW_TRY(tw_need_same_type(node->in[TABLE], node->in[WEIGHTS], error));
  return tw_check_keeps_type(node, error);
}

static twite_status bag_shape(const tw_node *node, twite_error *error) {
  const tw_shape *table = &node->in[TABLE]->shape;
  const size_t count = tw_elements(node->in[ROWS]);
  tw_shape *shape = &node->out[0]->shape;
  TW_TRY(tw_read_list(node->in[SPARSE_SHAPE], shape, error));
  if (shape->rank == 0 || table->rank == 0)
    return tw_fail(error, TWITE_INVALID, "neither the table nor the sparse tensor can be a scalar");
  const tw_shape places = {2, {(int64_t)count, shape->rank--}};
  if (!tw_shape_equal(&node->in[PLACES]->shape, &places))
    return tw_fail(error, TWITE_INVALID, "the coordinates must be %s", tw_shape_text(&places).text);
  TW_TRY(tw_need_count(node->in[WEIGHTS], count, error));
  return tw_shape_append(shape, table, 1, table->rank, error);
}

// A divisor for each bag.
static size_t bag_scratch(const tw_node *node) {
  const int axes = (int)tw_elements(node->in[SPARSE_SHAPE]) - 1;
  const size_t bags = tw_count_before(&node->out[0]->shape, axes);
  return bags > SIZE_MAX / sizeof(double) ? SIZE_MAX : bags * sizeof(double);
}

static twite_status bag_reference(const tw_node *node, twite_error *error) {
  const tw_embedding_bag_attrs *attrs = node->attrs;
  const tw_tensor *table = node->in[TABLE], *output = node->out[0];
  const size_t depth = tw_elements(node->in[SPARSE_SHAPE]),
               width = tw_count_after(&table->shape, 0);
  const size_t bags = tw_elements(output) / width;
  const float *values = table->data, *weights = node->in[WEIGHTS]->data;
  float *sums = output->data;
  double *divisors = node->scratch;
  tw_fill_zeros(output);
  for (size_t bag = 0; bag < bags; bag++) divisors[bag] = 0;
  for (size_t i = 0, count = tw_elements(node->in[ROWS]); i < count; i++) {
    size_t row = 0, bag = 0;
    TW_TRY(tw_resolve_coordinates(node->in[ROWS], i, table->shape.dims, 1, false, &row, error));
    TW_TRY(tw_resolve_coordinates(node->in[PLACES], i * depth, output->shape.dims, depth - 1, false,
                                  &bag, error));
    for (size_t k = 0; k < width; k++)
      sums[bag * width + k] += values[row * width + k] * weights[i];
    divisors[bag] += attrs->mode == TW_BAG_MEAN ? weights[i] : weights[i] * weights[i];
  }
  for (size_t bag = 0; bag < bags && attrs->mode != TW_BAG_SUM; bag++) {
    const float divisor = (float)(attrs->mode == TW_BAG_MEAN ? divisors[bag] : sqrt(divisors[bag]));
    for (size_t k = 0; k < width && divisor != 0; k++) sums[bag * width + k] /= divisor;
  }
  return TWITE_OK;
}

static double bag_work(const tw_node *node) {
  return (double)tw_elements(node->in[ROWS]) * (double)tw_count_after(&node->in[TABLE]->shape, 0);
}

const tw_op tw_op_embedding_bag = {.name = "EmbeddingBag",
                                   .attrs_size = sizeof(tw_embedding_bag_attrs),
                                   .inputs = 5,
                                   .outputs = 1,
                                   .types = TW_TYPE(F32),
                                   .shape_inputs = TW_INPUT(SPARSE_SHAPE),
                                   .check = bag_check,
                                   .shape = bag_shape,
                                   .scratch = bag_scratch,
                                   .reference = bag_reference,
                                   .work = bag_work};
