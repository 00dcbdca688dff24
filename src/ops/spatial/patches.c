#include "ops/spatial/patches.h"

#include "base/arith.h"
#include "ops/check.h"
#include "ops/move/move.h"

static twite_status patches_check(const tw_node *node, twite_error *error) {
  TW_TRY(tw_need_type(node->in[1], TW_INDICES, error));
  if (node->in_count > 2) TW_TRY(tw_need_same_type(node->in[0], node->in[2], error));
  return tw_check_keeps_type(node, error);
}

static twite_status misfit(const tw_node *node, twite_error *error) {
  return tw_fail(error, TWITE_INVALID, "its lists of axes do not fit data %s and indices %s",
                 tw_shape_text(&node->in[0]->shape).text, tw_shape_text(&node->in[1]->shape).text);
}

// The shape of the tensor of patches, each of `size`.
static twite_status patches_shape(const tw_node *node, const tw_shape *size, tw_shape *shape,
                                  twite_error *error) {
  const tw_patches_attrs *attrs = node->attrs;
  const tw_shape *data = &node->in[0]->shape, *indices = &node->in[1]->shape;
  if (attrs->vector_axis < 0 || attrs->vector_axis > indices->rank) return misfit(node, error);
  const bool has_vector = attrs->vector_axis < indices->rank;
  const int patch_rank = __builtin_popcount(attrs->patch_axes);
  shape->rank = indices->rank - has_vector + patch_rank;
  TW_TRY(tw_rank_check((size_t)shape->rank, error));
  bool fits = size->rank == data->rank && attrs->patch_axes >> shape->rank == 0 &&
              attrs->dropped_axes >> data->rank == 0 &&
              patch_rank + __builtin_popcount(attrs->dropped_axes) == data->rank &&
              attrs->start_axes.rank == (has_vector ? indices->dims[attrs->vector_axis] : 1);
  for (int i = 0; i < attrs->start_axes.rank; i++)
    fits &= attrs->start_axes.dims[i] >= 0 && attrs->start_axes.dims[i] < data->rank;
  if (!fits) return misfit(node, error);
  for (int axis = 0, inner = 0, outer = 0; axis < shape->rank; axis++) {
    while (attrs->dropped_axes >> inner & 1) inner++;
    outer += outer == attrs->vector_axis;
    shape->dims[axis] =
        attrs->patch_axes >> axis & 1 ? size->dims[inner++] : indices->dims[outer++];
  }
  return TWITE_OK;
}

// For an element of the tensor of patches: where its patch starts, and its place within that.
static void locate(const tw_node *node, int rank, const int64_t *index, int64_t *start,
                   int64_t *within) {
  const tw_patches_attrs *attrs = node->attrs;
  const tw_shape *indices = &node->in[1]->shape;
  int64_t vector = 0;
  for (int axis = 0, inner = 0, outer = 0; axis < rank; axis++) {
    while (attrs->dropped_axes >> inner & 1) inner++;
    outer += outer == attrs->vector_axis;
    if (attrs->patch_axes >> axis & 1)
      within[inner++] = index[axis];
    else
      vector += index[axis] * tw_stride(indices, outer++);
  }
  const int64_t step = tw_stride(indices, (int)attrs->vector_axis);
  for (int i = 0; i < attrs->start_axes.rank; i++)
    start[attrs->start_axes.dims[i]] =
        tw_clamp(tw_int_at(node->in[1], (size_t)(vector + i * step)), INT32_MIN, INT32_MAX);
}

tw_patch_run tw_find_patch_run(const tw_node *node, const int64_t *index, size_t length) {
  const tw_patches_attrs *attrs = node->attrs;
  const tw_shape *data = &node->in[0]->shape;
  const bool gathers = node->op == &tw_op_gather_patches;
  int64_t start[TWITE_MAX_RANK] = {0}, within[TWITE_MAX_RANK] = {0};
  locate(node, (gathers ? node->out[0] : node->in[2])->shape.rank, index, start, within);
  tw_patch_run run = {.count = length};
  for (int i = 0; i < data->rank; i++) {
    const int64_t extent = data->dims[i];
    const int64_t at =
        within[i] + (gathers ? tw_clamp(start[i], 0, extent - attrs->size.dims[i]) : start[i]);
    const int64_t first = tw_clamp(at, 0, extent),
                  end = tw_clamp(at + (i + 1 < data->rank ? 1 : (int64_t)length), 0, extent);
    if (first == end) return (tw_patch_run){0};
    run = (tw_patch_run){run.at * (size_t)extent + (size_t)first, (size_t)(first - at),
                         (size_t)(end - first)};
  }
  return run;
}

static twite_status gather_shape(const tw_node *node, twite_error *error) {
  const tw_patches_attrs *attrs = node->attrs;
  TW_TRY(patches_shape(node, &attrs->size, &node->out[0]->shape, error));
  for (int axis = 0; axis < attrs->size.rank; axis++) {
    const int64_t size = attrs->size.dims[axis];
    if (size < 0 || size > node->in[0]->shape.dims[axis] ||
        (attrs->dropped_axes >> axis & 1 && size != 1))
      return misfit(node, error);
  }
  return TWITE_OK;
}

static twite_status gather_reference(const tw_node *node, twite_error *error) {
  (void)error;
  int64_t index[TWITE_MAX_RANK] = {0};
  size_t to = 0;
  do tw_copy_elements(node->out[0], to++, node->in[0], tw_find_patch_run(node, index, 1).at, 1);
  while (tw_index_next(&node->out[0]->shape, index));
  return TWITE_OK;
}

const tw_op tw_op_gather_patches = {.name = "GatherPatches",
                                    .attrs_size = sizeof(tw_patches_attrs),
                                    .inputs = 2,
                                    .outputs = 1,
                                    .types = TW_MOVABLE,
                                    .check = patches_check,
                                    .shape = gather_shape,
                                    .reference = gather_reference};

static twite_status scatter_shape(const tw_node *node, twite_error *error) {
  const tw_patches_attrs *attrs = node->attrs;
  const tw_shape *updates = &node->in[2]->shape;
  tw_shape wanted;
  TW_TRY(patches_shape(node, &node->in[0]->shape, &wanted, error));
  for (int axis = 0; axis < wanted.rank && axis < updates->rank; axis++)
    if (attrs->patch_axes >> axis & 1) wanted.dims[axis] = updates->dims[axis];
  return tw_shape_equal(&wanted, updates) ? tw_shape_of_input(node, error) : misfit(node, error);
}

static twite_status scatter_reference(const tw_node *node, twite_error *error) {
  (void)error;
  const tw_patches_attrs *attrs = node->attrs;
  const tw_shape *data = &node->in[0]->shape, *patches = &node->in[2]->shape;
  tw_copy_elements(node->out[0], 0, node->in[0], 0, tw_count(data));
  int64_t index[TWITE_MAX_RANK] = {0};
  size_t from = 0;
  for (bool more = tw_count(patches); more; more = tw_index_next(patches, index), from++) {
    const tw_patch_run run = tw_find_patch_run(node, index, 1);
    tw_combine(attrs->combiner, node->out[0], run.at, node->in[2], from, run.count);
  }
  return TWITE_OK;
}

const tw_op tw_op_scatter_patches = {.name = "ScatterPatches",
                                     .attrs_size = sizeof(tw_patches_attrs),
                                     .inputs = 3,
                                     .outputs = 1,
                                     .types = TW_COMBINABLE,
                                     .check = patches_check,
                                     .shape = scatter_shape,
                                     .reference = scatter_reference};

enum { FIRST_VALUE = 1, SIZE, STRIDE, DILATION };

static twite_status window_check(const tw_node *node, twite_error *error) {
  for (size_t i = SIZE; i <= DILATION; i++) TW_TRY(tw_need_type(node->in[i], TW_INDICES, error));
  TW_TRY(tw_need_same_type(node->in[0], node->in[FIRST_VALUE], error));
  return tw_check_keeps_type(node, error);
}

static twite_status window_shape(const tw_node *node, twite_error *error) {
  tw_shape shape = node->in[0]->shape;
  for (size_t i = FIRST_VALUE; i <= DILATION; i++)
    TW_TRY(tw_need_count(node->in[i], i == FIRST_VALUE ? 1 : (size_t)shape.rank, error));
  for (size_t axis = 0; axis < (size_t)shape.rank; axis++) {
    int64_t given[DILATION + 1];
    for (size_t i = SIZE; i <= DILATION; i++) {
      given[i] = tw_int_at(node->in[i], axis);
      TW_TRY(tw_need_between(given[i], 1, "a window's size, stride or dilation", error));
    }
    const int64_t room = shape.dims[axis] - (given[SIZE] - 1) * given[DILATION] - 1;
    shape.dims[axis] = room < 0 ? 0 : room / given[STRIDE] + 1;
  }
  node->out[0]->shape = shape;
  return TWITE_OK;
}

static twite_status window_reference(const tw_node *node, twite_error *error) {
  const tw_tensor *data = node->in[0], *output = node->out[0];
  tw_shape size;
  TW_TRY(tw_read_list(node->in[SIZE], &size, error));
  int64_t strides[TWITE_MAX_RANK], dilations[TWITE_MAX_RANK];
  for (int axis = 0; axis < size.rank; axis++) {
    strides[axis] = tw_stride(&data->shape, axis) * tw_int_at(node->in[STRIDE], (size_t)axis);
    dilations[axis] = tw_stride(&data->shape, axis) * tw_int_at(node->in[DILATION], (size_t)axis);
  }
  int64_t index[TWITE_MAX_RANK] = {0}, tap[TWITE_MAX_RANK] = {0};
  for (size_t to = 0, count = tw_elements(output); to < count; to++) {
    const int64_t corner = tw_index_offset(size.rank, index, strides);
    tw_copy_elements(output, to, node->in[FIRST_VALUE], 0, 1);
    do {
      const size_t from = (size_t)(corner + tw_index_offset(size.rank, tap, dilations));
      tw_combine(*(const tw_combiner *)node->attrs, output, to, data, from, 1);
    } while (tw_index_next(&size, tap));
    tw_index_next(&output->shape, index);
  }
  return TWITE_OK;
}

static double window_work(const tw_node *node) {
  double work = (double)tw_elements(node->out[0]);
  for (size_t i = 0; i < tw_elements(node->in[SIZE]); i++) work *= tw_float_at(node->in[SIZE], i);
  return work;
}

const tw_op tw_op_reduce_window = {.name = "ReduceWindow",
                                   .attrs_size = sizeof(tw_combiner),
                                   .inputs = 5,
                                   .outputs = 1,
                                   .types = TW_COMBINABLE,
                                   .shape_inputs =
                                       TW_INPUT(SIZE) | TW_INPUT(STRIDE) | TW_INPUT(DILATION),
                                   .check = window_check,
                                   .shape = window_shape,
                                   .reference = window_reference,
                                   .work = window_work};
