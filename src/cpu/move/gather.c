#include "ops/move/gather.h"

#include "cpu/move/copy.h"
#include "ops/move/scatter.h"

#include <string.h>

static bool gather_accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
  return node->op == &tw_op_gather && node->in[0]->type == node->out[0]->type &&
         tw_type_in(node->out[0]->type, TW_MOVABLE);
}

static bool gather_resize(tw_step *step) {
  tw_gather_loops *loops = step->state;
  *loops = tw_gather_loops_of(&step->node);
  loops->width *= tw_type_size(step->node.out[0]->type);
  step->scratch_bytes = tw_size_mul(loops->picks, sizeof(size_t));
  return true;
}

static twite_status gather_compute(const tw_step *step, twite_error *error) {
  const tw_gather_attrs *attrs = step->node.attrs;
  const tw_gather_loops loops = *(const tw_gather_loops *)step->state;
  const tw_tensor *indices = step->node.in[1];
  const char *from = step->node.in[0]->data;
  char *to = step->node.out[0]->data;
  size_t *rows = step->node.scratch;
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
static bool coordinates_accepts(const tw_node *node, const tw_cpu *cpu) {
  (void)cpu;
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

typedef struct coordinates_state {
  bool gathers, wraps;
  int depth;
  size_t count, run; // The sets of coordinates, and the bytes that each stands for.
  // Constant coordinates often describe a slice: `rows.count` runs, evenly spaced from `first`.
  tw_copy_axis rows;
  size_t first, slice_run;
} coordinates_state;

static inline twite_status find_row(const tw_step *step, size_t set, size_t *row,
                                    twite_error *error) {
  const coordinates_state *s = step->state;
  const tw_tensor *indices = step->node.in[1];
  *row = 0;
  for (size_t axis = 0, at = set * (size_t)s->depth; axis < (size_t)s->depth; axis++, at++) {
    const int64_t index = indices->type == TWITE_I64 ? ((const int64_t *)indices->data)[at]
                                                     : ((const int32_t *)indices->data)[at];
    const size_t length = (size_t)step->node.in[0]->shape.dims[axis];
    size_t place = (size_t)index;
    if ((uint64_t)index >= length) TW_TRY(tw_resolve_index(index, length, s->wraps, &place, error));
    *row = *row * length + place;
  }
  return TWITE_OK;
}

static void find_slice(const tw_step *step, coordinates_state *s) {
  size_t first = 0, length = s->count, pitch = 0; // In rows.
  for (size_t set = 0, row; set < s->count; set++) {
    if (find_row(step, set, &row, NULL)) return;
    if (set == 0) first = row;
    if (!pitch && row > first + set) {
      length = set;
      pitch = row - first;
    }
    if (row != first + set / length * pitch + set % length) return;
  }
  if (s->count == 0 || s->count % length) return;
  const ptrdiff_t dense = (ptrdiff_t)(length * s->run), spaced = (ptrdiff_t)(pitch * s->run);
  s->rows = (tw_copy_axis){(ptrdiff_t)(s->count / length), s->gathers ? spaced : dense,
                           s->gathers ? dense : spaced};
  s->first = first * s->run;
  s->slice_run = length * s->run;
}

static bool coordinates_resize(tw_step *step) {
  const tw_node *node = &step->node;
  const tw_shape *data = &node->in[0]->shape, *indices = &node->in[1]->shape;
  coordinates_state *s = step->state;
  *s = (coordinates_state){node->op == &tw_op_gather_nd};
  if (!s->gathers && node->in[2]->shape.rank == 0) return false;
  s->wraps = s->gathers ? ((const tw_gather_attrs *)node->attrs)->wraps
                        : ((const tw_scatter_attrs *)node->attrs)->wraps;
  s->depth = (int)indices->dims[indices->rank - 1];
  s->count = tw_count_before(indices, indices->rank - 1);
  s->run = tw_count_between(data, s->depth, data->rank) * tw_type_size(node->in[0]->type);
  if (node->in[1]->timing != TW_AT_RUN && node->in[1]->data && s->run) find_slice(step, s);
  return true;
}

static twite_status coordinates_compute(const tw_step *step, twite_error *error) {
  const coordinates_state *s = step->state;
  const tw_tensor *data = step->node.in[0];
  const bool gathers = s->gathers;
  const char *from = gathers ? data->data : step->node.in[2]->data;
  char *to = step->node.out[0]->data;
  if (!gathers && to != data->data) memcpy(to, data->data, tw_bytes(data));
  if (s->rows.count) {
    tw_copy_rows(to + (gathers ? 0 : s->first), from + (gathers ? s->first : 0), s->rows,
                 s->slice_run);
    return TWITE_OK;
  }
  for (size_t set = 0, row, run = s->run; set < s->count; set++) {
    TW_TRY(find_row(step, set, &row, error));
    tw_copy_bytes(to + (gathers ? set : row) * run, from + (gathers ? row : set) * run, run);
  }
  return TWITE_OK;
}

const tw_kernel tw_kernel_coordinates = {.name = "coordinates",
                                         .state_size = sizeof(coordinates_state),
                                         .accepts = coordinates_accepts,
                                         .resize = coordinates_resize,
                                         .compute = coordinates_compute};
