#include "ops/move/slice.h"

#include "base/arith.h"
#include "ops/check.h"

#include <inttypes.h>

enum { MAX_ENTRIES = 32 }; // The masks' width.

typedef tw_slice_range range;

// Values past any extent mean the same as these, with which no sum overflows.
static int64_t bounded_at(const tw_tensor *list, size_t entry) {
  return tw_clamp(tw_int_at(list, entry), -2 * TW_MAX_ELEMENTS, 2 * TW_MAX_ELEMENTS);
}

static int64_t clip_index(int64_t index, int64_t extent, bool backwards) {
  return tw_clamp(index < 0 ? index + extent : index, -backwards, extent - backwards);
}

static twite_status range_of(const tw_node *node, size_t entry, int64_t extent, range *r,
                             twite_error *error) {
  const tw_slice_attrs *attrs = node->attrs;
  const int64_t start = bounded_at(node->in[1], entry), end = bounded_at(node->in[2], entry);
  const int64_t step = node->in[3] ? bounded_at(node->in[3], entry) : 1;
  const bool backwards = step < 0, open_start = attrs->open_starts >> entry & 1;
  if (step == 0) return tw_fail(error, TWITE_INVALID, "a step cannot be 0");
  if (attrs->ends == TW_ENDS_ARE_SIZES) {
    *r = (range){start, end == -1 ? extent - start : end, 1};
  } else if (attrs->dropped_axes >> entry & 1) {
    *r = (range){open_start ? 0 : clip_index(start, extent, false), 1, 1};
  } else {
    const int64_t low = backwards ? extent - 1 : 0, high = backwards ? -1 : extent;
    const int64_t first = open_start ? low : clip_index(start, extent, backwards);
    const int64_t given = attrs->ends == TW_ENDS_ARE_OFFSETS ? first + end : end;
    const int64_t stop =
        attrs->open_ends >> entry & 1 ? high : clip_index(given, extent, backwards);
    const int64_t count = (stop - first + step + (backwards ? 1 : -1)) / step;
    *r = count > 0 ? (range){first, count, count > 1 ? step : 1} : (range){0, 0, 1};
    return TWITE_OK;
  }
  if (r->start >= 0 && r->count >= 0 && r->start + r->count <= extent) return TWITE_OK;
  return tw_fail(error, TWITE_INVALID,
                 "%" PRId64 " elements from %" PRId64 " are outside an axis of %" PRId64, r->count,
                 start, extent);
}

// Which axis of the input each entry is for. Gives -1 for an ellipsis, and for a new axis.
static twite_status axes_of(const tw_node *node, size_t entries, int *axes, twite_error *error) {
  const tw_slice_attrs *attrs = node->attrs;
  const int rank = node->in[0]->shape.rank;
  const uint32_t special = attrs->ellipsis | attrs->new_axes;
  int spare = rank, next = 0;
  for (size_t i = 0; i < entries; i++) spare -= !(special >> i & 1);
  if (spare < 0)
    return tw_fail(error, TWITE_INVALID, "%d axes are sliced, of rank %d", rank - spare, rank);
  for (size_t i = 0; i < entries; i++) {
    axes[i] = special >> i & 1 ? -1 : next++;
    if (attrs->ellipsis >> i & 1) {
      next += spare;
      spare = 0;
    }
    if (node->in[4]) TW_TRY(tw_axis(tw_int_at(node->in[4], i), rank, &axes[i], error));
    for (size_t j = 0; j < i; j++)
      if (axes[i] >= 0 && axes[j] == axes[i])
        return tw_fail(error, TWITE_INVALID, "axis %d is named twice", axes[i]);
  }
  return TWITE_OK;
}

// The shape of the result once axes have been added and dropped, which moves no element.
static twite_status final_shape(const tw_node *node, size_t entries, const int *axes,
                                const tw_shape *part, tw_shape *shape, twite_error *error) {
  const tw_slice_attrs *attrs = node->attrs;
  int next = 0, spare = part->rank;
  for (size_t i = 0; i < entries; i++) spare -= axes[i] >= 0;
  shape->rank = 0;
  for (size_t i = 0; i < entries && !node->in[4]; i++) {
    if (attrs->ellipsis >> i & 1) {
      TW_TRY(tw_shape_append(shape, part, next, next + spare, error));
      next += spare;
      spare = 0;
    } else if (axes[i] < 0) {
      TW_TRY(tw_shape_append(shape, &(tw_shape){1, {1}}, 0, 1, error));
    } else {
      next++;
      if (!(attrs->dropped_axes >> i & 1))
        TW_TRY(tw_shape_append(shape, part, next - 1, next, error));
    }
  }
  return tw_shape_append(shape, part, next, part->rank, error);
}

static twite_status slice(const tw_node *node, tw_shape *shape, const tw_move_sink *sink,
                          twite_error *error) {
  const size_t entries = tw_elements(node->in[1]);
  if (entries > MAX_ENTRIES)
    return tw_fail(error, TWITE_LIMIT, "%zu starts are over the limit, %d", entries, MAX_ENTRIES);
  for (size_t i = 2; i < node->in_count; i++) TW_TRY(tw_need_count(node->in[i], entries, error));
  int axes[MAX_ENTRIES];
  TW_TRY(axes_of(node, entries, axes, error));
  tw_shape part = node->in[0]->shape;
  tw_move move = tw_move_block(node, 0, &part);
  for (size_t i = 0; i < entries; i++) {
    if (axes[i] < 0) continue;
    tw_move_axis *axis = &move.axes[axes[i]];
    range r;
    TW_TRY(range_of(node, i, axis->count, &r, error));
    move.from += r.start * axis->from;
    axis->from *= r.step;
    axis->count = part.dims[axes[i]] = r.count;
  }
  tw_move_emit_in_order(sink, &move);
  return final_shape(node, entries, axes, &part, shape, error);
}

void tw_slice_ranges(const tw_node *node, range ranges[TWITE_MAX_RANK]) {
  const tw_shape *shape = &node->in[0]->shape;
  const size_t entries = tw_elements(node->in[1]);
  int axes[MAX_ENTRIES];
  for (int axis = 0; axis < shape->rank; axis++) ranges[axis] = (range){0, shape->dims[axis], 1};
  if (axes_of(node, entries, axes, NULL)) return;
  for (size_t i = 0; i < entries; i++)
    if (axes[i] >= 0) (void)range_of(node, i, shape->dims[axes[i]], &ranges[axes[i]], NULL);
}

static size_t slice_sized_fields(const tw_node *node, twite_attribute *list) {
  static const char *const names[] = {"first", "step", "count"};
  tw_slice_range ranges[TWITE_MAX_RANK] = {0};
  tw_slice_ranges(node, ranges);
  for (size_t k = 0; k < TW_LENGTH(names); k++) {
    list[k] = (twite_attribute){.name = names[k], .count = (size_t)node->in[0]->shape.rank};
    for (size_t i = 0; i < list[k].count; i++)
      list[k].numbers[i] = (double)(int64_t[]){ranges[i].start, ranges[i].step, ranges[i].count}[k];
  }
  return TW_LENGTH(names);
}

TW_FIELDS(slice_fields, TW_CHOICE(tw_slice_attrs, "ends", ends, "indices\0offsets\0sizes\0"),
          TW_FIELD(tw_slice_attrs, open_starts), TW_FIELD(tw_slice_attrs, open_ends),
          TW_FIELD(tw_slice_attrs, ellipsis), TW_FIELD(tw_slice_attrs, new_axes),
          TW_FIELD(tw_slice_attrs, dropped_axes));

const tw_op tw_op_slice = {.name = "Slice",
                           .attrs_size = sizeof(tw_slice_attrs),
                           .inputs = 3,
                           .max_inputs = 5,
                           .shape_inputs = TW_ALL_INPUTS & ~TW_INPUT(0),
                           TW_MOVER(slice, TW_INPUT(0)),
                           .fields = slice_fields,
                           .sized_fields = slice_sized_fields};

static twite_status update_slice(const tw_node *node, tw_shape *shape, const tw_move_sink *sink,
                                 twite_error *error) {
  const tw_shape *block = &node->in[1]->shape;
  TW_TRY(tw_need_rank(node->in[1], shape->rank, error));
  TW_TRY(tw_need_count(node->in[2], (size_t)shape->rank, error));
  tw_move move = tw_move_block(node, 1, shape);
  for (int axis = 0; axis < shape->rank; axis++) {
    const int64_t room = shape->dims[axis] - block->dims[axis];
    if (room < 0)
      return tw_fail(error, TWITE_INVALID, "%s does not fit inside %s", tw_shape_text(block).text,
                     tw_shape_text(shape).text);
    if (sink)
      move.to += tw_clamp(tw_int_at(node->in[2], (size_t)axis), 0, room) * move.axes[axis].to;
  }
  const tw_move whole = tw_move_block(node, 0, shape);
  if (sink && node->out[0]->data != node->in[0]->data) tw_move_emit(sink, &whole);
  tw_move_emit(sink, &move);
  return TWITE_OK;
}

const tw_op tw_op_update_slice = {
    .name = "UpdateSlice",
    .inputs = 3,
    TW_MOVER_WITH(TW_OP_UPDATES, update_slice, TW_INPUT(0) | TW_INPUT(1), .follows_data = true),
    .fields = tw_no_fields};

static twite_status margin_at(const tw_tensor *list, int axis, int64_t *margin,
                              twite_error *error) {
  *margin = list ? tw_int_at(list, (size_t)axis) : 0;
  return tw_need_between(*margin, INT32_MIN, "a margin", error);
}

static twite_status dilate(const tw_node *node, tw_shape *shape, const tw_move_sink *sink,
                           twite_error *error) {
  for (size_t i = 1; i < node->in_count; i++)
    TW_TRY(tw_need_count(node->in[i], i == 2 ? 1 : (size_t)shape->rank, error));
  // Until the output's shape is known to be sound, the move is made against the input's.
  tw_move move = tw_move_block(node, 0, sink ? &node->out[0]->shape : shape);
  for (int i = 0; i < shape->rank; i++) {
    const int64_t extent = shape->dims[i], step = tw_int_at(node->in[1], (size_t)i);
    int64_t before, after;
    TW_TRY(tw_need_between(step, 1, "a dilation", error));
    TW_TRY(margin_at(node->in[3], i, &before, error));
    TW_TRY(margin_at(node->in[4], i, &after, error));
    shape->dims[i] = before + (extent ? (extent - 1) * step + 1 : 0) + after;
    if (!sink) continue;
    tw_move_axis *axis = &move.axes[i];
    const int64_t first = tw_clamp((step - 1 - before) / step, 0, extent);
    axis->count = tw_clamp((shape->dims[i] - before + step - 1) / step, first, extent) - first;
    if (axis->count == 0) continue;
    move.from += first * axis->from;
    move.to += (before + first * step) * axis->to;
    if (axis->count > 1) axis->to *= step;
  }
  tw_move_emit_fill(sink, 2, shape);
  tw_move_emit(sink, &move);
  return TWITE_OK;
}

const tw_op tw_op_dilate = {.name = "Dilate",
                            .inputs = 3,
                            .max_inputs = 5,
                            .shape_inputs = TW_INPUT(1) | TW_INPUT(3) | TW_INPUT(4),
                            TW_MOVER(dilate, TW_INPUT(0) | TW_INPUT(2)),
                            .fields = tw_no_fields};
