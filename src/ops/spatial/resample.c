#include "ops/spatial/resample.h"

#include "ops/check.h"
#include "ops/move/move.h"
#include "ops/quantized.h"

enum { DATA, AMOUNTS, REGION };

// One axis. A step of the output is `from` / `to` steps of the input.
typedef struct ruler {
  int64_t in, out;
  double from, to, start, end;
} ruler;

static const tw_resize_attrs *attrs_of(const tw_node *node) { return node->attrs; }
static bool blends(const tw_resize_attrs *attrs) { return attrs->linear || attrs->cubic; }

static int listed_count(const tw_node *node) {
  return attrs_of(node)->axes.rank ? attrs_of(node)->axes.rank : node->in[DATA]->shape.rank;
}

static int listed_axis(const tw_node *node, int entry) {
  const int64_t axis = attrs_of(node)->axes.rank ? attrs_of(node)->axes.dims[entry] : entry;
  return (int)(axis < 0 ? axis + node->in[DATA]->shape.rank : axis);
}

static double common_scale(const tw_node *node) {
  const bool covers = attrs_of(node)->aspect == TW_COVER;
  double scale = covers ? 0 : INFINITY;
  for (int i = 0; i < listed_count(node); i++) {
    const double own = tw_float_at(node->in[AMOUNTS], (size_t)i) /
                       fmax(1, (double)node->in[DATA]->shape.dims[listed_axis(node, i)]);
    scale = covers ? fmax(scale, own) : fmin(scale, own);
  }
  return scale;
}

// Without the region, whose values come too late for a shape rule.
static ruler lengths_of(const tw_node *node, int axis) {
  const int64_t in = node->in[DATA]->shape.dims[axis];
  const int count = listed_count(node);
  ruler r = {.in = in, .out = in, .from = 1, .to = 1, .start = 0, .end = 1};
  for (int i = 0; i < count; i++) {
    if (listed_axis(node, i) != axis) continue;
    const double amount = tw_float_at(node->in[AMOUNTS], (size_t)i);
    if (tw_is_float(node->in[AMOUNTS])) {
      r.to = amount;
      r.out = amount == 1 ? in : tw_whole((float)in * (float)amount);
    } else if (attrs_of(node)->aspect == TW_STRETCH) {
      r = (ruler){.in = in,
                  .out = tw_whole(amount),
                  .from = (double)in,
                  .to = amount,
                  .start = 0,
                  .end = 1};
    } else {
      r.to = common_scale(node);
      r.out = tw_whole(r.to * (double)in + 0.5);
    }
  }
  return r;
}

static ruler ruler_of(const tw_node *node, int axis) {
  ruler r = lengths_of(node, axis);
  const int count = attrs_of(node)->grid == TW_GRID_REGION ? listed_count(node) : 0;
  for (int i = 0; i < count; i++) {
    if (listed_axis(node, i) != axis) continue;
    r.start = tw_float_at(node->in[REGION], (size_t)i);
    r.end = tw_float_at(node->in[REGION], (size_t)count + (size_t)i);
  }
  return r;
}

static bool is_untouched(const ruler *r) {
  return r->in == r->out && r->from == r->to && r->start == 0 && r->end == 1;
}

static float float_place_of(tw_grid grid, const ruler *r, int64_t index) {
  const int64_t less = grid == TW_GRID_ENDS;
  if (r->in == less || r->out == less) return 0;
  const float scale = (float)(r->out - less) / (float)(r->in - less);
  const float centre = grid == TW_GRID_CENTRES ? 0.5F : 0;
  return fmaxf(((float)index + centre) / scale - centre, 0);
}

static inline double place_of(const tw_resize_attrs *attrs, const ruler *r, int64_t index) {
  if (attrs->float_places) return float_place_of(attrs->grid, r, index);
  const double x = (double)index, last = (double)r->in - 1, gaps = (double)r->out - 1;
  const double centre = (x + 0.5) * r->from / r->to - 0.5;
  switch (attrs->grid) {
  case TW_GRID_ORIGIN: return x * r->from / r->to;
  case TW_GRID_ENDS: return gaps > 0 ? x * last / gaps : 0;
  case TW_GRID_CENTRES_OR_FIRST: return gaps > 0 ? centre : 0;
  case TW_GRID_CENTRED: return centre + ((double)r->in - (double)r->out * r->from / r->to) / 2;
  case TW_GRID_OUTPUT_CENTRES: return centre + 0.5;
  case TW_GRID_REGION:
    return r->start * last + (r->end - r->start) * (gaps > 0 ? x * last / gaps : last / 2);
  default: return centre;
  }
}

// The first whole number that is not below x, with no call.
static inline int64_t ceiling(double x) {
  const int64_t whole = tw_whole(x);
  return whole + ((double)whole < x);
}

// The place is narrowed first, so that the error in a float scale of a third is not taken as meant.
static inline int64_t nearest_to(const tw_resize_attrs *attrs, const ruler *r, double place) {
  const double x = (float)place;
  const bool floors =
      attrs->nearest == TW_FLOOR || (attrs->nearest == TW_FLOOR_TO_GROW && r->to >= r->from);
  const int64_t rounded = attrs->nearest == TW_HALF_DOWN ? ceiling(x - 0.5)
                          : attrs->nearest == TW_HALF_UP ? -ceiling(-(x + 0.5))
                          : floors                       ? -ceiling(-x)
                                                         : ceiling(x);
  return tw_clamp(rounded, 0, r->in - 1);
}

static bool is_outside(const tw_resize_attrs *attrs, const ruler *r, double place) {
  return attrs->grid == TW_GRID_REGION && !(place >= 0 && place <= (double)r->in - 1);
}

bool tw_resample_is_outside(const tw_node *node, int axis, size_t index) {
  const ruler r = ruler_of(node, axis);
  return !is_untouched(&r) &&
         is_outside(node->attrs, &r, place_of(node->attrs, &r, (int64_t)index));
}

void tw_resample_store(const tw_tensor *out, size_t index, double value) {
  if (tw_is_float(out))
    tw_set_float(out, index, value);
  else
    tw_set_int(out, index, tw_saturate(tw_whole(nearbyint(value)), out->type));
}

twite_status tw_resample_check(const tw_node *node, twite_error *error) {
  const tw_resize_attrs *attrs = node->attrs;
  if (blends(attrs) || attrs->grid == TW_GRID_REGION)
    TW_TRY(tw_need_type(node->in[DATA], TW_FLOATS | TW_QUANTIZABLE | TW_TYPE(I32), error));
  if (attrs->grid == TW_GRID_REGION && !node->in[REGION])
    return tw_fail(error, TWITE_INVALID, "the region to crop is missing");
  TW_TRY(tw_need_type(node->in[AMOUNTS], TW_INDICES | TW_TYPE(F32), error));
  TW_TRY(tw_need_type(node->in[REGION], TW_FLOATS, error));
  return tw_check_keeps_type(node, error);
}

twite_status tw_resample_shape(const tw_node *node, twite_error *error) {
  const tw_resize_attrs *attrs = node->attrs;
  const tw_tensor *amounts = node->in[AMOUNTS];
  tw_shape shape = node->in[DATA]->shape;
  for (int i = 0, axis; i < attrs->axes.rank; i++)
    TW_TRY(tw_axis(attrs->axes.dims[i], shape.rank, &axis, error));
  TW_TRY(tw_need_count(amounts, (size_t)listed_count(node), error));
  TW_TRY(tw_need_count(node->in[REGION], 2 * (size_t)listed_count(node), error));
  for (size_t i = 0; i < tw_elements(amounts); i++) {
    const double amount = tw_float_at(amounts, i);
    if (!(amount > 0 || (amount == 0 && !tw_is_float(amounts))))
      return tw_fail(error, TWITE_INVALID, "an axis cannot be resized by or to %g", amount);
  }
  for (int axis = 0; axis < shape.rank; axis++) {
    const ruler r = lengths_of(node, axis);
    if (r.in == 0 && r.out != 0)
      return tw_fail(error, TWITE_INVALID, "an empty axis cannot be stretched");
    shape.dims[axis] = r.out;
  }
  node->out[0]->shape = shape;
  return TWITE_OK;
}

// The axes that one output element blends along, and its place on each.
typedef struct point {
  int count;
  const ruler *rulers[TWITE_MAX_RANK];
  double places[TWITE_MAX_RANK];
  size_t strides[TWITE_MAX_RANK];
} point;

// How far the filter is stretched.
static double width_of(const tw_resize_attrs *attrs, const ruler *r) {
  return attrs->antialias ? fmax(r->from / r->to, 1) : 1;
}

double tw_resample_work(const tw_node *node) {
  const tw_resize_attrs *attrs = node->attrs;
  double work = (double)tw_elements(node->out[0]);
  for (int axis = 0; work > 0 && blends(attrs) && axis < node->out[0]->shape.rank; axis++) {
    const ruler r = lengths_of(node, axis);
    if (attrs->grid == TW_GRID_REGION || !is_untouched(&r))
      work *= width_of(attrs, &r) * (attrs->cubic ? 4 : 2);
  }
  return work;
}

static double reach_of(const tw_resize_attrs *attrs, const ruler *r) {
  return width_of(attrs, r) * (attrs->cubic ? 2 : 1);
}

// Before the weights are made to sum to 1.
static inline double weight_of(const tw_resize_attrs *attrs, const ruler *r, double width,
                               double place, int64_t tap) {
  if (attrs->drops_outside && (tap < 0 || tap >= r->in)) return 0;
  const double gap = fabs((double)tap - place), distance = width == 1 ? gap : gap / width;
  return attrs->cubic ? tw_cubic_weight(distance, attrs->cubic_slope) : 1 - distance;
}

size_t tw_resample_most_taps(const tw_node *node, int axis) {
  const tw_resize_attrs *attrs = node->attrs;
  const tw_tensor *region = attrs->grid == TW_GRID_REGION ? node->in[REGION] : NULL;
  const bool is_known = !region || tw_is_constant(region);
  const ruler r = is_known ? ruler_of(node, axis) : lengths_of(node, axis);
  bool may_change = !is_untouched(&r);
  for (int i = 0; i < listed_count(node) && !is_known; i++)
    may_change |= listed_axis(node, i) == axis;
  if (!may_change) return 0;
  if (!blends(attrs)) return 1;
  // Rounding may let one more tap into a stretched filter.
  return (size_t)tw_whole(ceil(2 * reach_of(attrs, &r))) + (width_of(attrs, &r) > 1);
}

static tw_blend blend_at(const tw_resize_attrs *attrs, const ruler *r, double place, double width,
                         size_t most, tw_resample_tap *taps) {
  const double reach = width * (attrs->cubic ? 2 : 1);
  tw_blend blend = {0};
  for (int64_t tap = ceiling(place - reach); (double)tap < place + reach && blend.count < most;
       tap++) {
    const double weight = weight_of(attrs, r, width, place, tap);
    if (weight == 0) continue;
    taps[blend.count++] = (tw_resample_tap){(int32_t)tw_clamp(tap, 0, r->in - 1), weight};
    blend.total += weight;
  }
  return blend.total != 0 ? blend : (tw_blend){0, 1};
}

void tw_resample_taps(const tw_node *node, int axis, size_t first, size_t count, tw_blend *blended,
                      tw_resample_tap *taps) {
  const tw_resize_attrs attrs = *attrs_of(node);
  const ruler r = ruler_of(node, axis);
  const size_t most = tw_resample_most_taps(node, axis);
  const double width = width_of(&attrs, &r);
  const bool stays = is_untouched(&r), is_plain = !attrs.cubic && width == 1;
  const double last = (double)r.in - 1;
  for (size_t i = 0; i < count; i++, taps += most) {
    const double place = place_of(&attrs, &r, (int64_t)(first + i));
    if (stays || is_outside(&attrs, &r, place) || !blends(&attrs)) {
      blended[i] = (tw_blend){1, 1};
      *taps = (tw_resample_tap){
          (int32_t)(stays ? (int64_t)(first + i) : nearest_to(&attrs, &r, place)), 1};
    } else if (is_plain && place >= 1 && place < last && (int32_t)place + 1. < place + 1) {
      const int32_t low = (int32_t)place; // Between two inputs. Both weights are exact.
      taps[0] = (tw_resample_tap){low, 1 - (place - low)};
      taps[1] = (tw_resample_tap){low + 1, place - low};
      blended[i] = (tw_blend){2, 1};
    } else {
      blended[i] = blend_at(&attrs, &r, place, width, most, taps);
    }
  }
}

// NOLINTNEXTLINE(misc-no-recursion): once for each axis.
static double blend(const tw_node *node, const point *p, int nth, size_t at) {
  if (nth == p->count) return tw_float_at(node->in[DATA], at);
  const tw_resize_attrs *attrs = node->attrs;
  const ruler *r = p->rulers[nth];
  const double place = p->places[nth], reach = reach_of(attrs, r);
  double sum = 0, total = 0;
  for (int64_t tap = tw_whole(ceil(place - reach)); (double)tap < place + reach; tap++) {
    const double weight = weight_of(attrs, r, width_of(attrs, r), place, tap);
    const int64_t inside = tw_clamp(tap, 0, r->in - 1);
    if (weight == 0) continue;
    sum += weight * blend(node, p, nth + 1, at + (size_t)inside * p->strides[nth]);
    total += weight;
  }
  return total != 0 ? sum / total : 0;
}

static void resample_one(const tw_node *node, const ruler *rulers, const int64_t *index,
                         size_t to) {
  const tw_resize_attrs *attrs = node->attrs;
  const tw_tensor *in = node->in[DATA], *out = node->out[0];
  point p = {0};
  size_t at = 0;
  bool has_left = false;
  for (int axis = 0; axis < in->shape.rank && !has_left; axis++) {
    const ruler *r = &rulers[axis];
    const size_t stride = tw_count_after(&in->shape, axis);
    if (is_untouched(r)) {
      at += (size_t)index[axis] * stride;
      continue;
    }
    const double place = place_of(attrs, r, index[axis]);
    has_left = is_outside(attrs, r, place);
    if (blends(attrs)) {
      p.rulers[p.count] = r;
      p.places[p.count] = place;
      p.strides[p.count++] = stride;
    } else if (!has_left) {
      at += (size_t)nearest_to(attrs, r, place) * stride;
    }
  }
  if (!has_left && !p.count) {
    tw_copy_elements(out, to, in, at, 1);
    return;
  }
  tw_resample_store(out, to, has_left ? attrs->outside : blend(node, &p, 0, at));
}

twite_status tw_resample_reference(const tw_node *node, twite_error *error) {
  (void)error;
  const tw_shape *shape = &node->out[0]->shape;
  ruler rulers[TWITE_MAX_RANK] = {0};
  for (int axis = 0; axis < shape->rank; axis++) rulers[axis] = ruler_of(node, axis);
  int64_t index[TWITE_MAX_RANK] = {0};
  size_t to = 0;
  do resample_one(node, rulers, index, to++);
  while (tw_index_next(shape, index));
  return TWITE_OK;
}
