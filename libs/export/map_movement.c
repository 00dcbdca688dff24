// Operators that only move elements.
#include "writer.h"

#include <stdlib.h>

static term with_output_shape(writer *w, term x) {
  return NODE("Reshape", x, ints(w, out(w)->dims, out(w)->rank));
}

static void reshape(writer *w) {
  term x = real(w, in(w, 0), AS_IS);
  if (w->is_fixed && out(w)->elements) {
    x = with_output_shape(w, x);
  } else if (in(w, 1) && in(w, 1)->data && !in(w, 1)->elements && !is(w, "Reshape")) {
    x = NODE("Identity", x); // To ONNX, no axes would mean all.
  } else {
    x = NODE(w->op->op, x, list_of(w, in(w, 1)));
    bool has_zero = is(w, "Reshape") && !in(w, 1)->data;
    for (size_t i = 0; is(w, "Reshape") && !has_zero && i < in(w, 1)->elements; i++)
      has_zero = int_at(w, in(w, 1), i) == 0;
    if (has_zero && !attribute(w, "zero_copies")) set_int(w, "allowzero", 1);
  }
  give(w, 0, x, AS_IS);
}

// One that only changes between the two layouts needs no node.
static void transpose(writer *w) {
  if (!in(w, 1)) {
    give(w, 0, NODE("Transpose", real(w, in(w, 0), AS_IS)), AS_IS);
    return;
  }
  const size_t rank = in(w, 1)->elements;
  if (rank > TWITE_MAX_RANK) refuse(w, "its order is too long");
  int64_t order[TWITE_MAX_RANK] = {0};
  bool to_first = rank > 2 && rank == in(w, 0)->rank && rank == out(w)->rank, to_last = to_first;
  for (size_t i = 0; i < rank && !w->has_stopped; i++) {
    const size_t axis = axis_of(w, int_at(w, in(w, 1), i), rank);
    order[i] = (int64_t)axis;
    to_first &= place_of(axis, rank, CHANNELS_FIRST) == i;
    to_last &= place_of(i, rank, CHANNELS_FIRST) == axis;
  }
  if (w->has_stopped) return;
  if (to_first && (!to_last || layout_of(w, in(w, 0))))
    give_stored(w, 0, stored(w, in(w, 0), CHANNELS_FIRST), AS_IS);
  else if (to_last)
    give_stored(w, 0, stored(w, in(w, 0), AS_IS), CHANNELS_FIRST);
  else
    give(w, 0, transposed(w, real(w, in(w, 0), AS_IS), order, rank), AS_IS);
}

static term *new_list(writer *w, size_t count) {
  term *list = calloc(count + 1, sizeof *list);
  w->is_out_of_memory |= !list;
  return list;
}

static void concat(writer *w) {
  const size_t count = w->op->input_count, rank = out(w)->rank;
  const bool stacks = attribute(w, "new_axis");
  bool stays_first = !stacks && layout_of(w, in(w, 0));
  for (size_t i = 0; i < count; i++) stays_first &= in(w, i)->rank == rank;
  const layout order = stays_first ? CHANNELS_FIRST : AS_IS;
  int64_t axis = attribute(w, "axis");
  if (order) axis = (int64_t)place_of(axis_of(w, axis, rank), rank, order);
  term *parts = new_list(w, count);
  if (!parts) return;
  for (size_t i = 0; i < count; i++) {
    parts[i] = real(w, in(w, i), order);
    if (stacks) parts[i] = NODE("Unsqueeze", parts[i], number(axis));
  }
  give(w, 0, concatenated(w, axis, parts, count), order);
  free(parts);
}

// With the −1 that ONNX does not take worked out.
static term split_extents(writer *w, int64_t axis) {
  const twite_value *given = in(w, 1);
  const term list = list_of(w, given);
  bool has_gap = given && !given->data;
  for (size_t i = 0; given && !has_gap && i < given->elements; i++)
    has_gap = int_at(w, given, i) < 0;
  if (!has_gap) return list;
  const term whole = extent(w, in(w, 0), axis_of(w, axis, rank_of(w, in(w, 0))));
  const term rest =
      NODE("Sub", reckon(w, whole, '-', number(1)), reduced(w, "ReduceSum", list, NONE, true));
  return typed_node(w, TWITE_I64, "Where", TERMS(TEST("Less", list, number(0)), rest, list));
}

static void split(writer *w) {
  const size_t count = w->op->output_count;
  const int64_t axis = attribute(w, "axis");
  const term x = real(w, in(w, 0), AS_IS), extents = split_extents(w, axis);
  term *parts = new_list(w, count);
  if (!parts) return;
  for (size_t i = 0; i < count; i++) parts[i] = new_term(w, x.type);
  begin_node(w, "Split", TERMS(x, extents), parts, count);
  set_int(w, "axis", axis);
  if (!extents.type) set_int(w, "num_outputs", (int64_t)count);
  for (size_t i = 0; i < count; i++)
    give(w, i, attribute(w, "new_axis") ? NODE("Squeeze", parts[i], number(axis)) : parts[i],
         AS_IS);
  free(parts);
}

static term mirrored(writer *w, term x, int64_t axis, int64_t before, int64_t after) {
  const bool fits = !is_known(w, in(w, 0), (size_t)axis) ||
                    (before <= in(w, 0)->dims[axis] && after <= in(w, 0)->dims[axis]);
  if (before < 0 || after < 0 || !fits) return refuse(w, "it crops, or mirrors more than once");
  term parts[3];
  size_t count = 0;
  if (before)
    parts[count++] =
        NODE("Slice", x, number(before - 1), number(-INT64_MAX), number(axis), number(-1));
  parts[count++] = x;
  if (after)
    parts[count++] = NODE("Slice", x, number(-1), number(-1 - after), number(axis), number(-1));
  return concatenated(w, axis, parts, count);
}

static void pad(writer *w) {
  const twite_value *amounts = in(w, 1);
  const size_t rank = rank_of(w, in(w, 0));
  const bool mirrors = has_word(w, "mode", "symmetric");
  const layout order = mirrors ? AS_IS : layout_of(w, in(w, 0));
  term x = real(w, in(w, 0), order), pads[2 * TWITE_MAX_RANK];
  for (size_t axis = 0; axis < rank; axis++) {
    if (mirrors) {
      x = mirrored(w, x, (int64_t)axis, int_at(w, amounts, 2 * axis),
                   int_at(w, amounts, 2 * axis + 1));
      continue;
    }
    pads[place_of(axis, rank, order)] = entry(w, amounts, 2 * axis);
    pads[rank + place_of(axis, rank, order)] = entry(w, amounts, 2 * axis + 1);
  }
  if (!mirrors && rank) {
    term fill = real(w, in(w, 2), AS_IS);
    if (fill.type && in(w, 2)->rank) fill = as_scalar(w, fill);
    if (fill.type && fill.type != x.type) refuse(w, "its value is not quantised as its data is");
    x = NODE("Pad", x, joined(w, pads, 2 * rank), fill);
    set_text(w, "mode", twite_find_attribute(w->op, "mode")->word);
    if (has_word(w, "mode", "wrap")) need_opset(w, 19);
  }
  give(w, 0, x, order);
}

static void tile(writer *w) {
  const term x = real(w, in(w, 0), AS_IS);
  give(w, 0, NODE(is(w, "Tile") ? "Tile" : "Expand", x, list_of(w, in(w, 1))), AS_IS);
}

static void reverse(writer *w) {
  term x = real(w, in(w, 0), AS_IS);
  for (size_t i = 0; need_data(w, in(w, 1)) && i < in(w, 1)->elements && i < TWITE_MAX_RANK; i++)
    x = NODE("Slice", x, number(-1), number(-INT64_MAX), entry(w, in(w, 1), i), number(-1));
  give(w, 0, x, AS_IS);
}

// ONNX has the two axes first.
static void reverse_sequence(writer *w) {
  const size_t rank = rank_of(w, in(w, 0));
  const size_t time = axis_of(w, attribute(w, "time_axis"), rank),
               batch = axis_of(w, attribute(w, "batch_axis"), rank);
  if (time == batch) refuse(w, "its two axes are the same");
  if (w->has_stopped) return;
  int64_t order[TWITE_MAX_RANK] = {(int64_t)time, (int64_t)batch}, back[TWITE_MAX_RANK] = {0};
  for (size_t axis = 0, next = 2; axis < rank; axis++)
    if (axis != time && axis != batch) order[next++] = (int64_t)axis;
  for (size_t i = 0; i < rank; i++) back[order[i]] = (int64_t)i;
  const term x = transposed(w, real(w, in(w, 0), AS_IS), order, rank);
  give(w, 0, transposed(w, NODE("ReverseSequence", x, list_of(w, in(w, 1))), back, rank), AS_IS);
}

// The wide form is [batch, (count, block)..., rest], and the tall one [block..., batch, count...,
// rest].
static void swap_batch(writer *w) {
  const twite_value *data = in(w, 0);
  const size_t rank = rank_of(w, data), spatial = in(w, 1)->elements;
  if (!need_data(w, in(w, 1)) || spatial >= rank) {
    refuse(w, "it has too many blocks");
    return;
  }
  const bool to_batch = is(w, "SpaceToBatch");
  const size_t split_rank = rank + spatial;
  term wide[2 * TWITE_MAX_RANK], tall[2 * TWITE_MAX_RANK], result[TWITE_MAX_RANK],
      pads[2 * TWITE_MAX_RANK];
  int64_t order[2 * TWITE_MAX_RANK] = {0}, back[2 * TWITE_MAX_RANK] = {0};
  for (size_t axis = 0; axis < rank; axis++) {
    const bool is_spatial = axis >= 1 && axis <= spatial;
    const size_t place = is_spatial ? 2 * axis - 1 : axis ? axis + spatial : 0;
    term count = result[axis] = axis ? extent(w, data, axis) : number(-1);
    pads[axis] = pads[rank + axis] = number(0);
    if (is_spatial) {
      const term block = entry(w, in(w, 1), axis - 1);
      for (size_t end = 0; end < 2; end++)
        pads[end * rank + axis] =
            reckon(w, number(0), to_batch ? '+' : '-', entry(w, in(w, 2), 2 * axis - 2 + end));
      if (to_batch)
        count = reckon(w, reckon(w, reckon(w, count, '+', pads[axis]), '+', pads[rank + axis]), '/',
                       block);
      result[axis] = to_batch ? count : reckon(w, count, '*', block);
      wide[place + 1] = tall[axis - 1] = block;
      order[axis - 1] = (int64_t)place + 1;
    }
    wide[place] = tall[spatial + axis] = count;
    order[spatial + axis] = (int64_t)place;
  }
  for (size_t i = 0; i < split_rank; i++) back[order[i]] = (int64_t)i;
  term x = real(w, data, AS_IS);
  if (to_batch) x = NODE("Pad", x, joined(w, pads, 2 * rank));
  x = NODE("Reshape", x, joined(w, to_batch ? wide : tall, split_rank));
  x = NODE("Reshape", transposed(w, x, to_batch ? order : back, split_rank),
           joined(w, result, rank));
  give(w, 0, to_batch ? x : NODE("Pad", x, joined(w, pads, 2 * rank)), AS_IS);
}

const mapping movement_mappings[] = {
    {"Reshape Squeeze Unsqueeze", reshape, "zero_copies", true},
    {"Transpose", transpose, NULL, true},
    {"Concat", concat, "axis new_axis"},
    {"Split", split, "axis new_axis", true},
    {"Pad", pad, "mode", true},
    {"Tile BroadcastTo", tile, "both_ways", true},
    {"Reverse", reverse, NULL, true},
    {"ReverseSequence", reverse_sequence, "time_axis batch_axis", true},
    {"SpaceToBatch BatchToSpace", swap_batch, NULL, true},
    {0},
};
