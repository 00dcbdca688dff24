// Operators that ONNX has channels-first.
#include "writer.h"

#include <stdlib.h>

enum { MAX_SPATIAL = 3 };

typedef struct window {
  size_t rank;
  int64_t size[MAX_SPATIAL], stride[MAX_SPATIAL], dilation[MAX_SPATIAL];
  int64_t pads[2 * MAX_SPATIAL]; // All those before, then all those after.
  bool pads_itself;              // The padding depends on extents that are free.
} window;

static window read_window(writer *w, const int64_t *sizes) {
  window v = {twite_find_attribute(w->op, "stride")->count};
  if (in(w, 0)->rank != v.rank + 2)
    refuse(w, "the rank that the file records for its data is wrong");
  for (size_t i = 0; i < v.rank; i++) {
    v.size[i] = sizes ? sizes[i] : (int64_t)twite_number(w->op, "size", i);
    v.stride[i] = (int64_t)twite_number(w->op, "stride", i);
    v.dilation[i] = (int64_t)twite_number(w->op, "dilation", i);
    v.pads[i] = (int64_t)twite_number(w->op, "before", i);
    v.pads[v.rank + i] = (int64_t)twite_number(w->op, "after", i);
  }
  return v;
}

static int64_t reach(const window *v, size_t axis) {
  return (v->size[axis] - 1) * v->dilation[axis] + 1;
}

static void share_padding(const writer *w, window *v, size_t axis, int64_t excess) {
  if (excess < 0) excess = 0;
  v->pads[axis] = (excess + attribute(w, "odd_first")) / 2;
  v->pads[v->rank + axis] = excess - v->pads[axis];
}

// Pads so that an axis of this length gives ⌈length / stride⌉.
static void pad_evenly(const writer *w, window *v, size_t axis, int64_t length) {
  const int64_t stride = v->stride[axis];
  share_padding(w, v, axis,
                ((length + stride - 1) / stride - 1) * stride + reach(v, axis) - length);
}

static void settle_padding(const writer *w, window *v) {
  for (size_t i = 0; attribute(w, "same") && i < v->rank; i++) {
    v->pads_itself |= v->stride[i] > 1 && v->size[i] > 1 && !is_known(w, in(w, 0), i + 1);
    pad_evenly(w, v, i, in(w, 0)->dims[i + 1] ? in(w, 0)->dims[i + 1] : 1);
  }
}

static bool is_dilated(const window *v) {
  for (size_t i = 0; i < v->rank; i++)
    if (v->dilation[i] > 1) return true;
  return false;
}

static void set_window(writer *w, const window *v) {
  set_ints(w, "kernel_shape", v->size, v->rank);
  set_ints(w, "strides", v->stride, v->rank);
  if (is_dilated(v)) set_ints(w, "dilations", v->dilation, v->rank);
  if (v->pads_itself)
    set_text(w, "auto_pad", attribute(w, "odd_first") ? "SAME_LOWER" : "SAME_UPPER");
  else
    set_ints(w, "pads", v->pads, 2 * v->rank);
}

// ONNX's filter has the axis that the groups divide first, then the other, then the spatial ones.
static term read_filter(writer *w, window *v) {
  const twite_value *filter = in(w, 1);
  const size_t spatial = (size_t)attribute(w, "filter_spatial");
  *v = read_window(w, filter->dims + spatial);
  const bool is_plain = is(w, "Conv");
  int64_t order[2 + MAX_SPATIAL] = {attribute(w, is_plain ? "filter_out" : "filter_in"),
                                    attribute(w, is_plain ? "filter_in" : "filter_out")};
  for (size_t i = 0; i < v->rank; i++) {
    order[2 + i] = (int64_t)(spatial + i);
    if (!is_known(w, filter, spatial + i)) return refuse(w, "the size of its filter is unknown");
  }
  if (!is_float(filter->type) && !is_scaled(filter)) return refuse(w, "it is on plain integers");
  return arranged(w, filter, order, v->rank + 2);
}

static void conv(writer *w) {
  window v;
  const term filter = read_filter(w, &v), bias = product_bias(w);
  settle_padding(w, &v);
  const term y = NODE("Conv", real(w, in(w, 0), CHANNELS_FIRST), filter, bias);
  set_window(w, &v);
  set_int(w, "group", attribute(w, "groups"));
  give(w, 0, y, CHANNELS_FIRST);
}

// How much of the whole result to crop from each end. It is negative where the output goes on.
static void find_crops(writer *w, window *v, size_t axis) {
  const int64_t stride = v->stride[axis],
                more = (int64_t)twite_number(w->op, "output_padding", axis);
  const bool crops = attribute(w, "crops_to_fit"), same = attribute(w, "same");
  // Unless the output's size is given, any input length leads to the same answer.
  int64_t narrow = 1, wide = crops ? stride
                             : same
                                 ? stride + more
                                 : reach(v, axis) + more - v->pads[axis] - v->pads[v->rank + axis];
  if (in(w, 3) || twite_number(w->op, "output_size", axis) != 0) {
    if (!is_known(w, in(w, 0), axis + 1) || !is_known(w, out(w), axis + 1))
      refuse(w, "its output's size is given, and its input's is free");
    narrow = in(w, 0)->dims[axis + 1];
    wide = out(w)->dims[axis + 1];
  }
  const int64_t whole = (narrow - 1) * stride + reach(v, axis);
  if (crops)
    share_padding(w, v, axis, whole + more - wide);
  else if (same)
    pad_evenly(w, v, axis, wide);
  v->pads[v->rank + axis] = whole - v->pads[axis] - wide;
}

static void conv_transpose(writer *w) {
  window v;
  const term filter = read_filter(w, &v), bias = product_bias(w);
  if (w->has_stopped) return;
  int64_t more[MAX_SPATIAL] = {0}, zeros[2 * (2 + MAX_SPATIAL)] = {0};
  bool goes_beyond = false; // Further than output_padding may.
  for (size_t i = 0; i < v.rank; i++) {
    find_crops(w, &v, i);
    int64_t *after = &v.pads[v.rank + i];
    if (*after >= 0) continue;
    goes_beyond |= -*after >= v.stride[i];
    *(-*after < v.stride[i] ? &more[i] : &zeros[v.rank + 4 + i]) = -*after;
    *after = 0;
  }
  term y =
      NODE("ConvTranspose", real(w, in(w, 0), CHANNELS_FIRST), filter, goes_beyond ? NONE : bias);
  set_window(w, &v);
  set_ints(w, "output_padding", more, v.rank);
  set_int(w, "group", attribute(w, "groups"));
  if (goes_beyond) y = NODE("Pad", y, ints(w, zeros, 2 * (v.rank + 2)));
  if (goes_beyond && bias.type)
    y = NODE("Add", y, NODE("Reshape", bias, ints(w, (const int64_t[]){-1, 1, 1, 1}, v.rank + 1)));
  give(w, 0, y, CHANNELS_FIRST);
}

// Makes the window's padding part of the data.
static term pad_with_zeros(writer *w, term x, window *v) {
  int64_t pads[2 * (2 + MAX_SPATIAL)] = {0};
  for (size_t i = 0; i < 2 * v->rank; i++) {
    pads[i + (i < v->rank ? 2 : 4)] = v->pads[i];
    v->pads[i] = 0;
  }
  return NODE("Pad", x, ints(w, pads, 2 * (v->rank + 2)));
}

// Engines differ on when ceil_mode adds a window, so it is better to pad for that window.
static bool find_overhang(const writer *w, const window *v, int64_t overhang[MAX_SPATIAL]) {
  for (size_t i = 0; i < v->rank; i++) {
    if (!is_known(w, in(w, 0), i + 1) || !is_known(w, out(w), i + 1)) return false;
    const int64_t needed =
        (out(w)->dims[i + 1] - 1) * v->stride[i] + reach(v, i) - v->pads[i] - in(w, 0)->dims[i + 1];
    if (needed >= v->size[i]) return false;
    overhang[i] = needed > v->pads[v->rank + i] ? needed - v->pads[v->rank + i] : 0;
  }
  return true;
}

static void pool(writer *w) {
  window v = read_window(w, NULL);
  settle_padding(w, &v);
  const bool is_max = is(w, "MaxPool"), sums = is(w, "SumPool");
  bool counts_padding = sums || (!is_max && attribute(w, "count_padding"));
  bool rounds_up = attribute(w, "round_up") && !attribute(w, "same");
  term x = real(w, in(w, 0), CHANNELS_FIRST);
  int64_t overhang[MAX_SPATIAL] = {0};
  if (rounds_up && find_overhang(w, &v, overhang)) {
    if (counts_padding && !sums) x = pad_with_zeros(w, x, &v); // The overhang does not count.
    for (size_t i = 0; i < v.rank; i++) v.pads[v.rank + i] += overhang[i];
    counts_padding = sums;
    rounds_up = false;
  }
  if (sums && rounds_up) refuse(w, "its last window may overhang");
  if (rounds_up) need_opset(w, 22); // Before that, a window could start in the padding.
  if (!is_max && is_dilated(&v)) need_opset(w, 19);
  if (!is_float(x.type) && !is_max) refuse(w, "it is on plain integers");
  if (is(w, "L2Pool")) x = NODE("Mul", x, x);
  x = NODE(is_max ? "MaxPool" : "AveragePool", x);
  set_window(w, &v);
  if (rounds_up) set_int(w, "ceil_mode", 1);
  if (counts_padding) set_int(w, "count_include_pad", 1);
  double taps = 1;
  for (size_t i = 0; i < v.rank; i++) taps *= (double)v.size[i];
  give(w, 0,
       is(w, "L2Pool") ? NODE("Sqrt", x)
       : sums          ? NODE("Mul", x, LIKE(x, taps))
                       : x,
       CHANNELS_FIRST);
}

// `words` alternates Twite's and ONNX's.
static const char *translate(writer *w, const char *name, const char *const *words) {
  for (; *words; words += 2)
    if (has_word(w, name, words[0])) return words[1];
  refuse(w, "its %s has no form in ONNX", name);
  return "";
}
#define TRANSLATE(name, ...) translate(w, name, (const char *const[]){__VA_ARGS__, NULL})

// The input that an output of a nearest Resize takes, where float32's rounding has a say in that.
static int64_t nearest_in_floats(writer *w, int64_t from, int64_t to, int64_t index) {
  const bool is_image = has_word(w, "grid", "image");
  const bool aligns = is_image ? attribute(w, "align_corners") : has_word(w, "grid", "ends");
  const bool centres = is_image ? attribute(w, "half_pixel") : has_word(w, "grid", "centres");
  const int64_t less = aligns && to > 1;
  const float centre = centres ? 0.5F : 0, at = (float)index + centre;
  const float inputs = (float)(from - less), outputs = (float)(to - less);
  const float place = is_image ? at * (inputs / outputs) : at / (outputs / inputs) - centre;
  return (int64_t)fmin(fmax(aligns ? roundf(place) : floorf(place), 0), (double)from - 1);
}

// Engines find the nearest pixel in other arithmetic, and so may take its neighbour. Where the
// extents are known, this gathers the very rows and columns instead. False if it has not.
static bool gather_nearest(writer *w) {
  const twite_value *x = in(w, 0), *y = out(w);
  if (attribute(w, "linear") || attribute(w, "cubic") || x->rank != 4) return false;
  bool is_exact = !attribute(w, "align_corners") && !has_word(w, "grid", "ends");
  for (size_t axis = 1; axis <= 2; axis++) {
    if (!is_known(w, x, axis) || !is_known(w, y, axis) || !x->dims[axis] || !y->dims[axis])
      return false;
    const int64_t factor = y->dims[axis] / x->dims[axis]; // Powers of two leave nothing to round.
    is_exact &= y->dims[axis] % x->dims[axis] == 0 && (factor & (factor - 1)) == 0;
  }
  if (is_exact) return false;
  const layout order = layout_of(w, x);
  term picked = real(w, x, order);
  for (size_t axis = 2; axis >= 1; axis--) {
    int64_t *indices = calloc((size_t)y->dims[axis], sizeof *indices);
    w->is_out_of_memory |= !indices;
    if (!indices) return true;
    for (int64_t i = 0; i < y->dims[axis]; i++)
      indices[i] = nearest_in_floats(w, x->dims[axis], y->dims[axis], i);
    picked = NODE("Gather", picked, constant(w, TWITE_I64, &y->dims[axis], 1, indices));
    set_int(w, "axis", (int64_t)place_of(axis, x->rank, order));
    free(indices);
  }
  give(w, 0, picked, order);
  return true;
}

static void resize_image(writer *w) {
  const bool linear = attribute(w, "linear"), aligns = attribute(w, "align_corners"),
             centres = attribute(w, "half_pixel");
  if (aligns && centres) refuse(w, "it both aligns corners and has half-pixel centres");
  const term sizes = JOIN(extent(w, in(w, 0), 0), extent(w, in(w, 0), 3), entry(w, in(w, 1), 0),
                          entry(w, in(w, 1), 1));
  const term y = NODE("Resize", real(w, in(w, 0), CHANNELS_FIRST), NONE, NONE, sizes);
  set_text(w, "mode", linear ? "linear" : "nearest");
  set_text(w, "coordinate_transformation_mode",
           aligns    ? "align_corners"
           : centres ? "half_pixel"
                     : "asymmetric");
  if (!linear) set_text(w, "nearest_mode", aligns || centres ? "round_prefer_ceil" : "floor");
  give(w, 0, y, CHANNELS_FIRST);
}

static bool only_grows(writer *w) {
  const twite_value *scales = in(w, 1);
  bool grows = need_data(w, scales) && scales->type == TWITE_F32;
  for (size_t i = 0; grows && i < scales->elements; i++)
    grows = ((const float *)scales->data)[i] >= 1;
  return grows;
}

static void set_resampling(writer *w) {
  const bool cubic = attribute(w, "cubic"), blends = cubic || attribute(w, "linear");
  if (cubic && attribute(w, "float_places"))
    refuse(w, "ONNX's cubic Resize does not stop at the first pixel, as MindSpore Lite's does");
  set_text(w, "mode", cubic ? "cubic" : blends ? "linear" : "nearest");
  // Flooring a place that is half a step on is rounding it.
  const bool rounds =
      !blends && has_word(w, "grid", "output_centres") && has_word(w, "nearest", "floor");
  if (has_word(w, "grid", "centred")) need_opset(w, 19);
  set_text(w, "coordinate_transformation_mode",
           rounds ? "half_pixel"
                  : TRANSLATE("grid", "origin", "asymmetric", "ends", "align_corners", "centres",
                              "half_pixel", "centres_or_first", "pytorch_half_pixel", "centred",
                              "half_pixel_symmetric"));
  if (!blends)
    set_text(w, "nearest_mode",
             rounds ? "round_prefer_ceil"
             : has_word(w, "nearest", "floor_to_grow") && only_grows(w)
                 ? "floor"
                 : TRANSLATE("nearest", "half_down", "round_prefer_floor", "half_up",
                             "round_prefer_ceil", "floor", "floor", "ceiling", "ceil"));
  if (cubic) set_float(w, "cubic_coeff_a", real_attribute(w, "cubic_slope"));
  if (blends && attribute(w, "antialias")) set_int(w, "antialias", 1);
  if (blends && attribute(w, "drops_outside")) set_int(w, "exclude_outside", 1);
}

// `places` has the place of each scale among all `rank`; the others are 1.
static term all_scales(writer *w, const size_t *places, size_t count, size_t rank) {
  const twite_value *given = in(w, 1);
  float scales[TWITE_MAX_RANK] = {1, 1, 1, 1, 1, 1, 1, 1};
  int64_t picks[TWITE_MAX_RANK] = {0};
  if (given->data && given->elements != count)
    return refuse(w, "it has the wrong number of scales");
  for (size_t i = 0; i < count; i++) {
    picks[places[i]] = (int64_t)i + 1;
    if (given->data) scales[places[i]] = ((const float *)given->data)[i];
  }
  const bool half = w->half;
  w->half = false; // Scales are float32 whatever the data is.
  const term list =
      constant(w, TWITE_F32, (const int64_t[]){given->data ? (int64_t)rank : 1}, 1, scales);
  w->half = half;
  if (given->data) return list;
  return NODE("Gather", concatenated(w, 0, TERMS(list, stored(w, given, AS_IS))),
              ints(w, picks, rank));
}

// Not every engine takes the attribute `axes`, so this gives a size or a scale for every axis.
static void resize(writer *w) {
  if ((has_word(w, "grid", "image") || attribute(w, "float_places")) && gather_nearest(w)) return;
  if (has_word(w, "grid", "image")) {
    resize_image(w);
    return;
  }
  const twite_value *data = in(w, 0), *amounts = in(w, 1);
  const twite_attribute *axes = twite_find_attribute(w->op, "axes");
  const size_t rank = rank_of(w, data), count = axes ? axes->count : rank;
  const layout order = axes && rank == 4 ? CHANNELS_FIRST : AS_IS;
  const bool by_scales = amounts->type == TWITE_F32;
  if (!by_scales && !has_word(w, "aspect", "stretch")) refuse(w, "it keeps the aspect ratio");
  term sizes[TWITE_MAX_RANK] = {0};
  size_t places[TWITE_MAX_RANK] = {0};
  for (size_t i = 0; i < count; i++) {
    places[i] = place_of(axes ? axis_of(w, (int64_t)axes->numbers[i], rank) : i, rank, order);
    if (!by_scales) sizes[places[i]] = entry(w, amounts, i);
  }
  for (size_t axis = 0; !by_scales && axis < rank; axis++)
    if (!sizes[place_of(axis, rank, order)].type)
      sizes[place_of(axis, rank, order)] = extent(w, data, axis);
  const term factors = by_scales ? all_scales(w, places, count, rank) : NONE;
  const term y = NODE("Resize", real(w, data, order), NONE, factors,
                      by_scales ? NONE : joined(w, sizes, rank));
  set_resampling(w);
  give(w, 0, y, order);
}

static void swap_depth(writer *w) {
  if (is(w, "SpaceToDepth") && attribute(w, "channel_major")) refuse(w, "it is channel-major");
  const term y = NODE(w->op->op, real(w, in(w, 0), CHANNELS_FIRST));
  set_int(w, "blocksize", attribute(w, "block"));
  if (attribute(w, "channel_major")) set_text(w, "mode", "CRD");
  give(w, 0, y, CHANNELS_FIRST);
}

static void grid_sample(writer *w) {
  need_opset(w, 20);
  rank_of(w, in(w, 0));
  const term images = real(w, in(w, 0), CHANNELS_FIRST),
             y = NODE("GridSample", images, real(w, in(w, 1), AS_IS));
  set_text(w, "mode",
           TRANSLATE("filtering", "linear", "linear", "nearest", "nearest", "cubic", "cubic"));
  set_text(w, "padding_mode",
           TRANSLATE("beyond", "zeros", "zeros", "edge", "border", "mirror", "reflection"));
  set_int(w, "align_corners", attribute(w, "align_corners"));
  give(w, 0, y, CHANNELS_FIRST);
}

#define WINDOW "stride dilation before after same odd_first offset "
#define FILTER "groups filter_out filter_in filter_spatial "

const mapping spatial_mappings[] = {
    {"Conv", conv, WINDOW FILTER},
    {"ConvTranspose", conv_transpose, WINDOW FILTER "output_padding crops_to_fit output_size"},
    {"AveragePool MaxPool L2Pool SumPool", pool, WINDOW "size round_up count_padding column_major",
     true},
    {"Resize", resize,
     "grid linear align_corners half_pixel axes nearest aspect cubic antialias drops_outside "
     "cubic_slope outside float_places",
     true},
    {"SpaceToDepth DepthToSpace", swap_depth, "block channel_major", true},
    {"GridSample", grid_sample, "filtering beyond align_corners"},
    {0},
};
