#include "cpu/index/places.h"

#include "ops/move/elements.h"
#include "ops/move/gather.h"

static tw_indexed_axis axis_of(const tw_shape *data, int axis) {
  return (tw_indexed_axis){(uint32_t)data->dims[axis], (uint32_t)tw_count_after(data, axis)};
}

// Axes that go on with the same step are merged, as each row of the grid costs a call.
static void add_grid_axis(tw_places *p, size_t count, size_t step) {
  p->count *= count;
  if (count == 1) return;
  const int last = p->grid.rank - 1;
  if (last >= 0 && p->steps[last] == (uint64_t)step * count)
    p->grid.dims[last] *= (int64_t)count;
  else
    p->grid.dims[p->grid.rank++] = (int64_t)count;
  p->steps[p->grid.rank - 1] = (uint32_t)step;
}

// Each set of `depth` coordinates is on the axes from `axis` on.
static void by_coordinates(tw_places *p, const tw_shape *data, int axis, size_t batches,
                           size_t picks) {
  for (size_t i = 0; i < p->depth; i++) p->axes[i] = axis_of(data, axis + (int)i);
  p->width = tw_count_between(data, axis + (int)p->depth, data->rank);
  add_grid_axis(p, batches, batches ? tw_count(data) / batches : 0);
  add_grid_axis(p, picks, 0);
}

tw_places tw_places_of(const tw_node *node) {
  const tw_shape *data = &node->in[0]->shape, *indices = &node->in[1]->shape;
  const int last = indices->rank - 1;
  tw_places p = {.count = 1, .width = 1, .depth = 1};
  if (node->op == &tw_op_gather) {
    const tw_gather_attrs *attrs = node->attrs;
    const tw_gather_loops loops = tw_gather_loops_of(node);
    p.wraps = attrs->wraps;
    by_coordinates(&p, data, attrs->axis + (attrs->axis < 0 ? data->rank : 0), loops.batches,
                   loops.picks);
  } else if (node->op == &tw_op_gather_nd) {
    const tw_gather_attrs *attrs = node->attrs;
    const int batch = attrs->batch_axes + (attrs->batch_axes < 0 ? indices->rank : 0);
    p.wraps = attrs->wraps;
    p.depth = (size_t)indices->dims[last];
    by_coordinates(&p, data, batch, tw_count_before(indices, batch),
                   tw_count_between(indices, batch, last));
  } else if (node->op == &tw_op_scatter_nd) {
    const tw_scatter_attrs *attrs = node->attrs;
    const bool is_list = attrs->plain_list && last < 1;
    p.wraps = attrs->wraps;
    p.depth = is_list ? 1 : (size_t)indices->dims[last];
    by_coordinates(&p, data, 0, 1, tw_count_before(indices, last + is_list));
  } else if (node->op == &tw_op_segment) {
    p.drops = true;
    by_coordinates(&p, &node->out[0]->shape, 0, 1, tw_count(indices));
  } else {
    const int axis = tw_elements_axis(node);
    p.wraps = true;
    p.axes[0] = axis_of(data, axis);
    for (int i = 0; i <= last; i++)
      add_grid_axis(&p, (size_t)indices->dims[i], i == axis ? 0 : tw_count_after(data, i));
  }
  if (p.grid.rank == 0) p.grid = (tw_shape){1, {1}};
  return p;
}

// The part of each offset that does not come from the indices.
static void walk_grid(const tw_step *step, const tw_places *p, size_t first, size_t count,
                      uint32_t *offsets) {
  const int last = p->grid.rank - 1;
  size_t index[TWITE_MAX_RANK] = {0};
  uint32_t corner = 0;
  for (int axis = last; axis >= 0 && first; first /= (size_t)p->grid.dims[axis--]) {
    index[axis] = first % (size_t)p->grid.dims[axis];
    if (axis < last) corner += (uint32_t)index[axis] * p->steps[axis];
  }
  for (size_t done = 0, column = index[last]; done < count; column = 0) {
    const size_t run = tw_min(count - done, (size_t)p->grid.dims[last] - column);
    step->isa->places->count_up(offsets + done, corner + (uint32_t)column * p->steps[last],
                                p->steps[last], run);
    done += run;
    for (int axis = last - 1; axis >= 0; index[axis--] = 0) {
      corner += p->steps[axis];
      if (++index[axis] < (size_t)p->grid.dims[axis]) break;
      corner -= (uint32_t)index[axis] * p->steps[axis];
    }
  }
}

twite_status tw_locate(const tw_step *step, const tw_places *p, size_t first, size_t count,
                       uint32_t *offsets, twite_error *error) {
  const tw_tensor *indices = step->node.in[1];
  const twite_type type = indices->type;
  const void *given = indices->data;
  const size_t depth = p->depth;
  walk_grid(step, p, first, count, offsets);
  size_t done = 0;
  if (depth == 1 && count > 4 && tw_type_in(type, TW_INDICES))
    done = step->isa->places->add_indices(offsets, (const char *)given + first * tw_type_size(type),
                                          type == TWITE_I64, count, p->axes[0], p->wraps);
  for (size_t k = 0; k < depth; k++) {
    const tw_indexed_axis axis = p->axes[k];
    for (size_t i = done, at = (first + done) * depth + k; i < count; i++, at += depth) {
      int64_t index = type == TWITE_I64   ? ((const int64_t *)given)[at]
                      : type == TWITE_I32 ? ((const int32_t *)given)[at]
                                          : ((const int16_t *)given)[at];
      if (__builtin_expect((uint64_t)index >= axis.length, false)) {
        if (p->drops && index < 0) {
          offsets[i] = TW_NOWHERE;
          continue;
        }
        size_t wrapped;
        TW_TRY(tw_resolve_index(index, axis.length, p->wraps, &wrapped, error));
        index = (int64_t)wrapped;
      }
      offsets[i] += (uint32_t)index * axis.stride;
    }
  }
  return TWITE_OK;
}

tw_even_places tw_find_even_places(const tw_step *step, const tw_places *p) {
  const tw_tensor *indices = step->node.in[1];
  const tw_even_places none = {0};
  if (indices->timing == TW_AT_RUN || !indices->data || !p->count || !p->width || p->drops)
    return none;
  size_t first = 0, length = p->count, pitch = 0; // The length is in places.
  uint32_t offsets[TW_PLACES_ROOM];
  for (size_t place = 0; place < p->count; place++) {
    if (place % TW_PLACES_CHUNK == 0 &&
        tw_locate(step, p, place, tw_min(TW_PLACES_CHUNK, p->count - place), offsets, NULL))
      return none;
    const uint64_t offset = offsets[place % TW_PLACES_CHUNK];
    if (place == 0) first = (size_t)offset;
    if (!pitch && offset > first + (uint64_t)place * p->width) {
      length = place;
      pitch = (size_t)offset - first;
    }
    if (offset !=
        first + (uint64_t)(place / length) * pitch + (uint64_t)(place % length) * p->width)
      return none;
  }
  if (p->count % length) return none;
  return (tw_even_places){
      .first = first, .count = p->count / length, .length = length * p->width, .pitch = pitch};
}
