// Slices, gathers and scatters, and tensors that are made from shapes or from a search.
#include "writer.h"

enum { MAX_ENTRIES = 32 }; // The masks' width.

// An entry of each list for each axis that is sliced.
typedef struct cuts {
  term starts[MAX_ENTRIES], ends[MAX_ENTRIES], axes[MAX_ENTRIES], steps[MAX_ENTRIES];
  size_t count;
} cuts;

static void add_cut(cuts *c, term start, term end, term axis, term step) {
  c->starts[c->count] = start;
  c->ends[c->count] = end;
  c->axes[c->count] = axis;
  c->steps[c->count++] = step;
}

static term cut(writer *w, term x, const cuts *c) {
  if (!c->count) return x;
  return NODE("Slice", x, joined(w, c->starts, c->count), joined(w, c->ends, c->count),
              joined(w, c->axes, c->count), joined(w, c->steps, c->count));
}

static term slice_as_worked_out(writer *w, term x) {
  cuts c = {0};
  for (size_t axis = 0; axis < in(w, 0)->rank; axis++) {
    const int64_t first = (int64_t)twite_number(w->op, "first", axis),
                  step = (int64_t)twite_number(w->op, "step", axis);
    const int64_t count = (int64_t)twite_number(w->op, "count", axis),
                  end = first + (count - 1) * step + (step > 0 ? 1 : -1);
    if (count != in(w, 0)->dims[axis] || step != 1)
      add_cut(&c, number(first), number(end < 0 ? -INT64_MAX : end), number((int64_t)axis),
              number(step));
  }
  x = cut(w, x, &c);
  return attribute(w, "new_axes") || attribute(w, "dropped_axes")
             ? NODE("Reshape", x, ints(w, out(w)->dims, out(w)->rank))
             : x;
}

static bool has_bit(const writer *w, const char *mask, size_t index) {
  return attribute(w, mask) >> index & 1;
}

// `end`, unless `test` is −1, which stands for all that is left.
static term end_unless_last(writer *w, term test, term end) {
  if (test.is_number) return test.number == -1 ? number(INT64_MAX) : end;
  return typed_node(w, TWITE_I64, "Where",
                    TERMS(TEST("Equal", test, number(-1)), number(INT64_MAX), end));
}

static void add_entry(writer *w, cuts *c, size_t index, term axis) {
  const bool drops = has_bit(w, "dropped_axes", index), by_sizes = has_word(w, "ends", "sizes");
  const bool open_start = has_bit(w, "open_starts", index),
             open_end = has_bit(w, "open_ends", index);
  const term step = in(w, 3) && !drops && !by_sizes ? entry(w, in(w, 3), index) : number(1);
  if ((open_start || open_end) && !step.is_number) need_data(w, in(w, 3));
  const bool backwards = step.number < 0;
  const term start = open_start ? number(backwards ? -1 : 0) : entry(w, in(w, 1), index);
  term end = open_end ? number(backwards ? -INT64_MAX : INT64_MAX) : entry(w, in(w, 2), index);
  if (drops) {
    end = end_unless_last(w, start, reckon(w, start, '+', number(1)));
  } else if (by_sizes) {
    end = end_unless_last(w, end, reckon(w, start, '+', end));
  } else if (has_word(w, "ends", "offsets") && !open_end) {
    const term length = NODE("Gather", shape_of(w, real(w, in(w, 0), AS_IS)), axis);
    const term first =
        typed_node(w, TWITE_I64, "Where",
                   TERMS(TEST("Less", start, number(0)), reckon(w, start, '+', length), start));
    end = NODE("Add", NODE("Max", first, number(0)), end);
  }
  // Going backwards from before the first element, ONNX would still take that one.
  const size_t place = (size_t)(axis.number + (axis.number < 0 ? (int64_t)in(w, 0)->rank : 0));
  if (backwards && axis.is_number && is_known(w, in(w, 0), place) &&
      start.number < -in(w, 0)->dims[place])
    end = number(0);
  add_cut(c, start, end, axis, step);
}

// Entries after an ellipsis count from the end, in the input and in the output.
static term slice_by_entries(writer *w, term x) {
  const size_t entries = in(w, 1)->elements;
  if (entries > MAX_ENTRIES ||
      (in(w, 1)->rank && !is_known(w, in(w, 1), 0) && entries != 1 && !out(w)->rank))
    return refuse(w, "the number of its starts is unknown");
  size_t gap = 0;
  while (gap < entries && !has_bit(w, "ellipsis", gap)) gap++;
  cuts c = {0};
  int64_t dropped[MAX_ENTRIES], added[MAX_ENTRIES];
  size_t drops = 0, adds = 0;
  for (int64_t way = 1; way >= -1; way -= 2) {
    int64_t from = way > 0 ? 0 : -1, to = from;
    for (size_t i = way > 0 ? 0 : entries - 1; i < entries && (way > 0 ? i < gap : i > gap);
         i += (size_t)way) {
      if (has_bit(w, "new_axes", i)) {
        added[adds++] = to;
      } else {
        add_entry(w, &c, i, in(w, 4) ? entry(w, in(w, 4), i) : number(from));
        if (has_bit(w, "dropped_axes", i)) dropped[drops++] = from;
        from += way;
      }
      if (has_bit(w, "new_axes", i) || !has_bit(w, "dropped_axes", i)) to += way;
    }
  }
  x = cut(w, x, &c);
  if (drops) x = NODE("Squeeze", x, ints(w, dropped, drops));
  return adds ? NODE("Unsqueeze", x, ints(w, added, adds)) : x;
}

static void slice(writer *w) {
  term x = real(w, in(w, 0), AS_IS);
  if (twite_find_attribute(w->op, "first"))
    x = slice_as_worked_out(w, x);
  else if (w->op->attribute_count == 1 && has_word(w, "ends", "indices") && (in(w, 4) || !in(w, 3)))
    x = NODE("Slice", x, list_of(w, in(w, 1)), list_of(w, in(w, 2)), list_of(w, in(w, 4)),
             list_of(w, in(w, 3)));
  else
    x = slice_by_entries(w, x);
  give(w, 0, x, AS_IS);
}

static term indices(writer *w, size_t operand) {
  return cast(w, stored(w, in(w, operand), AS_IS), TWITE_I64);
}

// Swaps the run of axes from `first` up to `middle` with that from `middle` up to `end`.
static term swap_runs(writer *w, term x, size_t rank, size_t first, size_t middle, size_t end) {
  if (first > middle || middle > end || end > rank) return refuse(w, "its axes are out of order");
  int64_t order[] = {0, 1, 2, 3, 4, 5, 6, 7};
  for (size_t i = 0; i < end - first; i++)
    order[first + i] = (int64_t)(first + (i + middle - first) % (end - first));
  return transposed(w, x, order, rank);
}

// Only ONNX's GatherND has batch axes, and the axis that it picks from must come straight after.
static void gather(writer *w) {
  term y = real(w, in(w, 0), AS_IS), picks = indices(w, 1);
  const int64_t given = attribute(w, "batch_axes");
  const size_t batch = given < 0 ? axis_of(w, given, rank_of(w, in(w, 1))) : (size_t)given;
  if (is(w, "Gather") && !batch) {
    y = NODE("Gather", y, picks);
    set_int(w, "axis", attribute(w, "axis"));
    give(w, 0, y, AS_IS);
    return;
  }
  const size_t axis =
      is(w, "Gather") ? axis_of(w, attribute(w, "axis"), rank_of(w, in(w, 0))) : batch;
  if (axis != batch) y = swap_runs(w, y, in(w, 0)->rank, batch, axis, axis + 1);
  if (is(w, "Gather")) picks = NODE("Unsqueeze", picks, number(-1));
  y = NODE("GatherND", y, picks);
  set_int(w, "batch_dims", (int64_t)batch);
  if (axis != batch)
    y = swap_runs(w, y, rank_of(w, out(w)), batch, rank_of(w, in(w, 1)),
                  in(w, 1)->rank + axis - batch);
  give(w, 0, y, AS_IS);
}

static void set_reduction(writer *w) {
  static const char *const words[][2] = {
      {"sum", "add"}, {"product", "mul"}, {"maximum", "max"}, {"minimum", "min"}};
  for (size_t i = 0; i < LENGTH(words); i++)
    if (has_word(w, "combiner", words[i][0])) set_text(w, "reduction", words[i][1]);
}

static void scatter(writer *w) {
  const term data = real(w, in(w, 0), AS_IS);
  term places = indices(w, 1), updates = real(w, in(w, 2), AS_IS);
  if (attribute(w, "plain_list") && rank_of(w, in(w, 1)) < 2)
    places = NODE("Unsqueeze", places, number(-1));
  if (in(w, 2)->rank == 0)
    updates = NODE("Expand", updates, shape_of(w, NODE("GatherND", data, places)));
  const term y = NODE("ScatterND", data, places, updates);
  set_reduction(w);
  give(w, 0, y, AS_IS);
}

static void elements(writer *w) {
  const term data = real(w, in(w, 0), AS_IS), places = indices(w, 1);
  term y;
  if (is(w, "GatherElements")) {
    y = NODE("GatherElements", data, places);
  } else {
    term updates = real(w, in(w, 2), AS_IS);
    if (in(w, 2)->rank == 0) updates = NODE("Expand", updates, shape_of(w, places));
    y = NODE("ScatterElements", data, places, updates);
    set_reduction(w);
  }
  set_int(w, "axis", attribute(w, "axis"));
  give(w, 0, y, AS_IS);
}

static void triangle(writer *w) {
  const term x = real(w, in(w, 0), AS_IS), diagonal = as_scalar(w, entry(w, in(w, 1), 0));
  const term y = NODE("Trilu", x, diagonal);
  set_int(w, "upper", attribute(w, "upper"));
  give(w, 0, y, AS_IS);
}

// ONNX's own OneHot wraps a negative index.
static void one_hot(writer *w) {
  int64_t axis = attribute(w, "axis");
  if (axis >= 0) axis -= (int64_t)rank_of(w, in(w, 0)) + 1;
  if (axis < -TWITE_MAX_RANK || axis >= 0) refuse(w, "its axis is out of range");
  if (w->has_stopped) return;
  const term depth = as_scalar(w, entry(w, in(w, 1), 0));
  const term all = NODE("Range", as_scalar(w, number(0)), depth, as_scalar(w, number(1)));
  const term along =
      NODE("Reshape", all, ints(w, (const int64_t[]){-1, 1, 1, 1, 1, 1, 1, 1}, (size_t)-axis));
  const term hits = TEST("Equal", NODE("Unsqueeze", indices(w, 0), number(axis)), along);
  const term on = as_scalar(w, real(w, in(w, 2), AS_IS)),
             off = as_scalar(w, real(w, in(w, 3), AS_IS));
  give(w, 0, typed_node(w, on.type, "Where", TERMS(hits, on, off)), AS_IS);
}

static void shape(writer *w) {
  const twite_value *data = in(w, 0);
  layout order;
  term extents = w->is_fixed ? ints(w, data->dims, data->rank) : NONE;
  if (!w->is_fixed) {
    extents = shape_of(w, any_form(w, data, &order));
    int64_t places[TWITE_MAX_RANK] = {0};
    for (size_t axis = 0; axis < data->rank; axis++)
      places[axis] = (int64_t)place_of(axis, data->rank, order);
    if (order) extents = NODE("Gather", extents, ints(w, places, data->rank));
  }
  give(w, 0, is(w, "Rank") ? NODE("Size", extents) : extents, AS_IS);
}

static void range(writer *w) {
  term bounds[3];
  for (size_t i = 0; i < LENGTH(bounds); i++) bounds[i] = as_scalar(w, real(w, in(w, i), AS_IS));
  give(w, 0, typed_node(w, 0, "Range", bounds, LENGTH(bounds)), AS_IS);
}

static void non_zero(writer *w) {
  const term columns = typed_node(w, TWITE_I64, "NonZero", TERMS(stored(w, in(w, 0), AS_IS)));
  give(w, 0, transposed(w, columns, NUMBERS(1, 0)), AS_IS);
}

static void unique(writer *w) {
  const term x = stored(w, in(w, 0), AS_IS);
  const term results[] = {new_term(w, x.type), new_term(w, TWITE_I64), new_term(w, TWITE_I64)};
  begin_node(w, "Unique", &x, 1, results, LENGTH(results));
  set_int(w, "sorted", 0);
  give_stored(w, 0, results[0], AS_IS);
  give_stored(w, 1, results[2], AS_IS);
}

static void row_ranks(writer *w) {
  const term x = stored(w, in(w, 0), AS_IS);
  const term results[] = {new_term(w, x.type), new_term(w, TWITE_I64), new_term(w, TWITE_I64)};
  begin_node(w, "Unique", &x, 1, results, LENGTH(results));
  set_int(w, "axis", 0);
  give_stored(w, 0, results[2], AS_IS);
}

const mapping indexing_mappings[] = {
    {"Slice", slice, "ends open_starts open_ends ellipsis new_axes dropped_axes first step count",
     true},
    {"Gather GatherND", gather, "axis batch_axes wraps", true},
    {"ScatterND", scatter, "combiner wraps plain_list"},
    {"GatherElements ScatterElements", elements, "axis combiner"},
    {"Triangle", triangle, "upper"},
    {"RowRanks", row_ranks},
    {"OneHot", one_hot, "axis"},
    {"Shape Rank", shape},
    {"Range", range},
    {"NonZero", non_zero},
    {"Unique", unique},
    {0},
};
