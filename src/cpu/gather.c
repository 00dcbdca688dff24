#include "ops/gather.h"

#include "cpu/copy.h"
#include "ops/scatter.h"

#include <string.h>

static bool gather_accepts(const tw_node *node) {
  return node->op == &tw_op_gather && node->in[0]->type == node->out[0]->type &&
         tw_type_in(node->out[0]->type, TW_MOVABLE);
}

static bool gather_resize(tw_job *job) {
  tw_gather_loops *loops = job->state;
  *loops = tw_gather_loops_of(&job->node);
  loops->width *= tw_type_size(job->node.out[0]->type);
  job->scratch_bytes = tw_size_mul(loops->picks, sizeof(size_t));
  return true;
}

static twite_status gather_compute(const tw_job *job, twite_error *error) {
  const tw_gather_attrs *attrs = job->node.attrs;
  const tw_gather_loops loops = *(const tw_gather_loops *)job->state;
  const tw_tensor *indices = job->node.in[1];
  const char *from = job->node.in[0]->data;
  char *to = job->node.out[0]->data;
  size_t *rows = job->node.scratch;
  for (size_t batch = 0, at = 0; batch < loops.batches; batch++) {
    for (size_t pick = 0; pick < loops.picks; pick++, at++) {
      const int64_t index = indices->type == TWITE_I32 ? ((const int32_t *)indices->data)[at]
                                                       : tw_int_at(indices, at);
      rows[pick] = (size_t)index;
      if ((uint64_t)index >= loops.length)
        TW_TRY(tw_resolve_index(index, loops.length, attrs->wraps, &rows[pick], error));
    }
    for (size_t block = 0; block < loops.blocks; block++, from += loops.length * loops.width)
      for (size_t pick = 0; pick < loops.picks; pick++, to += loops.width)
        tw_copy_bytes(to, from + rows[pick] * loops.width, loops.width);
  }
  return TWITE_OK;
}

const tw_kernel tw_kernel_gather = {.name = "gather",
                                    .state_size = sizeof(tw_gather_loops),
                                    .accepts = gather_accepts,
                                    .resize = gather_resize,
                                    .compute = gather_compute};

// GatherND and ScatterND copy a run of bytes for each set of coordinates, in opposite directions.
static bool coordinates_accepts(const tw_node *node) {
  if (node->op == &tw_op_gather_nd) {
    if (((const tw_gather_attrs *)node->attrs)->batch_axes) return false;
  } else if (node->op == &tw_op_scatter_nd) {
    const tw_scatter_attrs *attrs = node->attrs;
    if (attrs->combiner != TW_COMBINE_REPLACE || attrs->plain_list) return false;
  } else {
    return false;
  }
  return node->in[0]->type == node->out[0]->type && tw_type_in(node->in[0]->type, TW_MOVABLE) &&
         tw_type_in(node->in[1]->type, TW_INDICES);
}

static bool coordinates_resize(tw_job *job) {
  if (job->node.op == &tw_op_gather_nd) return true;
  if (job->node.in[2]->shape.rank == 0) return false;
  job->overwrites = job->node.in[0];
  return true;
}

static twite_status coordinates_compute(const tw_job *job, twite_error *error) {
  const tw_node *node = &job->node;
  const tw_tensor *data = node->in[0], *indices = node->in[1];
  const bool gathers = node->op == &tw_op_gather_nd, is_wide = indices->type == TWITE_I64;
  const bool wraps = gathers ? ((const tw_gather_attrs *)node->attrs)->wraps
                             : ((const tw_scatter_attrs *)node->attrs)->wraps;
  const int depth = (int)indices->shape.dims[indices->shape.rank - 1];
  const size_t run =
      tw_count_between(&data->shape, depth, data->shape.rank) * tw_type_size(data->type);
  const char *from = gathers ? data->data : node->in[2]->data;
  char *to = node->out[0]->data;
  if (!gathers && to != data->data) memcpy(to, data->data, tw_bytes(data));
  const size_t count = tw_count_before(&indices->shape, indices->shape.rank - 1);
  for (size_t i = 0, at = 0; i < count; i++) {
    size_t row = 0;
    for (int axis = 0; axis < depth; axis++, at++) {
      const int64_t index =
          is_wide ? ((const int64_t *)indices->data)[at] : ((const int32_t *)indices->data)[at];
      const size_t length = (size_t)data->shape.dims[axis];
      size_t place = (size_t)index;
      if ((uint64_t)index >= length) TW_TRY(tw_resolve_index(index, length, wraps, &place, error));
      row = row * length + place;
    }
    tw_copy_bytes(to + (gathers ? i : row) * run, from + (gathers ? row : i) * run, run);
  }
  return TWITE_OK;
}

const tw_kernel tw_kernel_coordinates = {.name = "coordinates",
                                         .accepts = coordinates_accepts,
                                         .resize = coordinates_resize,
                                         .compute = coordinates_compute};
