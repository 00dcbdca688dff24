#include "ops/spatial/sample.h"

#include "ops/check.h"
#include "ops/move/gather.h"
#include "ops/move/move.h"
#include "ops/quantized.h"
#include "ops/spatial/resample.h"

enum { IMAGES, PLACES, EXTRA };
enum { MAX_TAPS = 64 };

// The pixels round a place, as offsets in elements, and their weights.
typedef struct stencil {
  size_t count, offsets[MAX_TAPS];
  double weights[MAX_TAPS];
} stencil;

static double held_inside(const tw_grid_sample_attrs *how, double x, int64_t length) {
  const double last = (double)length - 1, margin = how->align_corners ? 0 : 0.5;
  if (how->beyond == TW_BEYOND_MIRROR && last > 0) {
    const double span = last + 2 * margin;
    x = span - fabs(fmod(fabs(x + margin), 2 * span) - span) - margin;
  }
  if (how->beyond == TW_BEYOND_ZEROS) return x;
  return x > last ? last : x > 0 ? x : 0; // A NaN gives 0.
}

size_t tw_taps_round(const tw_grid_sample_attrs *how, double place, int64_t length,
                     tw_axis_tap taps[TW_AXIS_TAPS]) {
  const bool cubic = how->filtering == TW_SAMPLE_CUBIC;
  if (!cubic) place = held_inside(how, place, length);
  if (how->filtering == TW_SAMPLE_NEAREST) place = nearbyint(place);
  size_t count = 0;
  for (int k = -cubic; k <= 1 + cubic && isfinite(place); k++) {
    const double tap = floor(place) + k, at = held_inside(how, tap, length);
    const double weight =
        cubic ? tw_cubic_weight(tap - place, TW_SAMPLE_SLOPE) : 1 - fabs(tap - place);
    if (weight != 0 && at >= 0 && at < (double)length)
      taps[count++] = (tw_axis_tap){(size_t)at, weight};
  }
  return count;
}

static void widen(stencil *s, const tw_grid_sample_attrs *how, double place, int64_t length,
                  size_t stride) {
  tw_axis_tap taps[TW_AXIS_TAPS];
  const stencil before = *s;
  s->count = 0;
  for (size_t k = 0, count = tw_taps_round(how, place, length, taps); k < count; k++) {
    for (size_t i = 0; i < before.count; i++, s->count++) {
      s->offsets[s->count] = before.offsets[i] + taps[k].at * stride;
      s->weights[s->count] = before.weights[i] * taps[k].weight;
    }
  }
}

static void surround(stencil *s, const tw_grid_sample_attrs *how, const tw_shape *images,
                     size_t image, const double *places) {
  s->count = 1;
  s->offsets[0] = image * tw_count_after(images, 0);
  s->weights[0] = 1;
  for (int axis = 1; axis < images->rank - 1; axis++)
    widen(s, how, places[axis - 1], images->dims[axis], tw_count_after(images, axis));
}

static double sample(const stencil *s, const tw_tensor *images, size_t channel) {
  double sum = 0;
  for (size_t i = 0; i < s->count; i++)
    sum += s->weights[i] * tw_float_at(images, s->offsets[i] + channel);
  return sum;
}

static size_t last_extent(const tw_tensor *t) { return (size_t)t->shape.dims[t->shape.rank - 1]; }

static twite_status sample_check(const tw_node *node, twite_error *error) {
  TW_TRY(tw_need_type(node->in[PLACES], TW_FLOATS, error));
  return tw_check_keeps_type(node, error);
}

static twite_status need_shape(const tw_tensor *tensor, const tw_shape *shape, twite_error *error) {
  if (!tensor || tw_shape_equal(&tensor->shape, shape)) return TWITE_OK;
  return tw_fail(error, TWITE_INVALID, "\"%.200s\" is %s, and needs to be %s", tensor->name,
                 tw_shape_text(&tensor->shape).text, tw_shape_text(shape).text);
}

// ---- GridSample

static twite_status grid_shape(const tw_node *node, twite_error *error) {
  const tw_shape *images = &node->in[IMAGES]->shape;
  const int rank = (int)tw_clamp(images->rank, 3, TW_MAX_SPATIAL + 2);
  TW_TRY(tw_need_rank(node->in[IMAGES], rank, error));
  TW_TRY(tw_need_rank(node->in[PLACES], rank, error));
  tw_shape shape = node->in[PLACES]->shape;
  shape.dims[0] = images->dims[0];
  shape.dims[rank - 1] = rank - 2;
  TW_TRY(need_shape(node->in[PLACES], &shape, error));
  shape.dims[rank - 1] = images->dims[rank - 1];
  node->out[0]->shape = shape;
  return TWITE_OK;
}

static twite_status grid_reference(const tw_node *node, twite_error *error) {
  (void)error;
  const tw_grid_sample_attrs *attrs = node->attrs;
  const tw_tensor *images = node->in[IMAGES], *out = node->out[0];
  const size_t axes = last_extent(node->in[PLACES]), channels = last_extent(out);
  const size_t area = tw_count_after(&out->shape, 0) / channels;
  stencil s = {0};
  for (size_t pixel = 0; pixel < tw_elements(out) / channels; pixel++) {
    double places[TW_MAX_SPATIAL] = {0};
    for (size_t axis = 0; axis < axes; axis++) {
      const float x = (float)tw_float_at(node->in[PLACES], (pixel + 1) * axes - 1 - axis);
      places[axis] = tw_grid_place(attrs, x, (float)images->shape.dims[axis + 1]);
    }
    surround(&s, attrs, &images->shape, pixel / area, places);
    for (size_t c = 0; c < channels; c++)
      tw_set_float(out, pixel * channels + c, sample(&s, images, c));
  }
  return TWITE_OK;
}

TW_FIELDS(grid_fields,
          TW_CHOICE(tw_grid_sample_attrs, "filtering", filtering, "linear\0nearest\0cubic\0"),
          TW_CHOICE(tw_grid_sample_attrs, "beyond", beyond, "zeros\0edge\0mirror\0"),
          TW_FIELD(tw_grid_sample_attrs, align_corners));

const tw_op tw_op_grid_sample = {.name = "GridSample",
                                 .attrs_size = sizeof(tw_grid_sample_attrs),
                                 .inputs = 2,
                                 .outputs = 1,
                                 .types = TW_FLOATS,
                                 .check = sample_check,
                                 .shape = grid_shape,
                                 .reference = grid_reference,
                                 .fields = grid_fields};

// ---- RegionPool

static twite_status region_check(const tw_node *node, twite_error *error) {
  TW_TRY(tw_need_type(node->in[EXTRA], TW_INDICES, error));
  return sample_check(node, error);
}

static twite_status region_shape(const tw_node *node, twite_error *error) {
  const tw_region_pool_attrs *attrs = node->attrs;
  const int64_t regions = (int64_t)tw_elements(node->in[EXTRA]);
  TW_TRY(tw_need_rank(node->in[IMAGES], 4, error));
  TW_TRY(need_shape(node->in[PLACES], &(tw_shape){2, {regions, 4}}, error));
  node->out[0]->shape =
      (tw_shape){4, {regions, attrs->size[0], attrs->size[1], node->in[IMAGES]->shape.dims[3]}};
  return TWITE_OK;
}

typedef tw_region_side side;

static side side_of(const tw_node *node, size_t region, size_t axis) {
  const tw_region_pool_attrs *attrs = node->attrs;
  const float shift = attrs->half_pixel ? 0.5F : 0;
  const size_t at = 4 * region + 1 - axis;
  const float start = (float)tw_float_at(node->in[PLACES], at) * attrs->scale - shift;
  const float length = (float)tw_float_at(node->in[PLACES], at + 2) * attrs->scale - shift - start;
  const float bin = (attrs->half_pixel ? length : fmaxf(length, 1)) / (float)attrs->size[axis];
  return (side){start, bin, attrs->samples > 0 ? attrs->samples : tw_whole(ceilf(bin))};
}

// A tap that was left out of the stencil weighs 0.
static double largest_tap(const stencil *s, const tw_tensor *images, size_t channel) {
  double best = s->count < 4 ? 0 : -INFINITY;
  for (size_t i = 0; i < s->count; i++)
    best = fmax(best, s->weights[i] * tw_float_at(images, s->offsets[i] + channel));
  return best;
}

// How many of a bin's samples come before the place `limit`, going the way that they go.
static int64_t samples_before(const side *s, int64_t bin, double limit, bool or_at) {
  int64_t low = 0;
  for (int64_t high = s->samples; low < high;) {
    const int64_t middle = (low + high) / 2;
    const double place = tw_sample_place(s, bin, middle);
    if ((s->bin < 0 ? place > limit : place < limit) || (or_at && place == limit))
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

int64_t tw_near_samples(const side *s, int64_t bin, int64_t length, int64_t *first) {
  const double ends[] = {-1, (double)length};
  *first = samples_before(s, bin, ends[s->bin < 0], false);
  return samples_before(s, bin, ends[!(s->bin < 0)], true) - *first;
}

twite_status tw_read_region(const tw_node *node, size_t region, size_t *image, side sides[2],
                            twite_error *error) {
  TW_TRY(tw_resolve_index(tw_int_at(node->in[EXTRA], region),
                          (size_t)node->in[IMAGES]->shape.dims[0], false, image, error));
  for (size_t axis = 0; axis < 2; axis++) sides[axis] = side_of(node, region, axis);
  if (sides[0].samples <= TW_MOST_SAMPLES && sides[1].samples <= TW_MOST_SAMPLES) return TWITE_OK;
  return tw_fail(error, TWITE_LIMIT, "region %zu needs over %d samples along a bin's side", region,
                 TW_MOST_SAMPLES);
}

// A sample that is more than a pixel from the image counts as 0, and is never visited: a region may
// be far larger than its image.
static void pool_bin(const tw_node *node, size_t image, const side sides[2], const int64_t bin[2],
                     size_t to) {
  const tw_tensor *images = node->in[IMAGES];
  const bool maximum = ((const tw_region_pool_attrs *)node->attrs)->maximum;
  const size_t channels = last_extent(images);
  int64_t first[2], near[2];
  for (int k = 0; k < 2; k++)
    near[k] = tw_near_samples(&sides[k], bin[k], images->shape.dims[k + 1], &first[k]);
  const int64_t visited = near[0] * near[1];
  const int64_t count = visited ? sides[0].samples * sides[1].samples : 0;
  double *results = node->scratch;
  for (size_t c = 0; c < channels; c++)
    results[c] = maximum && visited && visited == count ? -INFINITY : 0;
  stencil s = {0};
  for (int64_t i = 0; i < visited; i++) {
    const double places[TW_MAX_SPATIAL] = {
        tw_sample_place(&sides[0], bin[0], first[0] + i / near[1]),
        tw_sample_place(&sides[1], bin[1], first[1] + i % near[1])};
    surround(&s, &(tw_grid_sample_attrs){.beyond = TW_BEYOND_EDGE}, &images->shape, image, places);
    for (size_t c = 0; c < channels; c++)
      results[c] = maximum ? fmax(results[c], largest_tap(&s, images, c))
                           : results[c] + sample(&s, images, c) / (double)count;
  }
  for (size_t c = 0; c < channels; c++) tw_set_float(node->out[0], to + c, results[c]);
}

static size_t region_scratch(const tw_node *node) {
  return tw_size_mul(last_extent(node->out[0]), sizeof(double));
}

static twite_status region_reference(const tw_node *node, twite_error *error) {
  const int64_t *dims = node->out[0]->shape.dims;
  for (size_t region = 0, to = 0, image; region < (size_t)dims[0]; region++) {
    side sides[2];
    TW_TRY(tw_read_region(node, region, &image, sides, error));
    for (int64_t bin = 0; bin < dims[1] * dims[2]; bin++, to += (size_t)dims[3])
      pool_bin(node, image, sides, (int64_t[]){bin / dims[2], bin % dims[2]}, to);
  }
  return TWITE_OK;
}

// Samples that suit their region are over half a pixel apart.
static double region_work(const tw_node *node) {
  const double given = fmin(((const tw_region_pool_attrs *)node->attrs)->samples, TW_MOST_SAMPLES);
  const int64_t *dims = node->in[IMAGES]->shape.dims;
  const double samples =
      given > 0 ? given * given : 4 * (double)(dims[1] + 2) * (double)(dims[2] + 2);
  return (double)tw_elements(node->out[0]) * samples;
}

TW_FIELDS(region_fields, TW_ARRAY(tw_region_pool_attrs, "size", size[0], 2),
          TW_FIELD(tw_region_pool_attrs, samples), TW_FIELD(tw_region_pool_attrs, scale),
          TW_FIELD(tw_region_pool_attrs, half_pixel), TW_FIELD(tw_region_pool_attrs, maximum));

const tw_op tw_op_region_pool = {.name = "RegionPool",
                                 .attrs_size = sizeof(tw_region_pool_attrs),
                                 .inputs = 3,
                                 .outputs = 1,
                                 .types = TW_FLOATS,
                                 .check = region_check,
                                 .shape = region_shape,
                                 .scratch = region_scratch,
                                 .reference = region_reference,
                                 .work = region_work,
                                 .fields = region_fields};

// ---- DeformedPatches

static tw_shape taps_of(const tw_patch_window_attrs *attrs) {
  return (tw_shape){attrs->window.rank, {attrs->size[0], attrs->size[1], attrs->size[2]}};
}

static twite_status deformed_check(const tw_node *node, twite_error *error) {
  const tw_patch_window_attrs *attrs = node->attrs;
  const tw_shape taps = taps_of(attrs);
  TW_TRY(tw_window_check(&attrs->window, error));
  TW_TRY(tw_shape_check(&taps, error));
  TW_TRY(tw_need_type(node->in[EXTRA], TW_FLOATS, error));
  return sample_check(node, error);
}

static twite_status deformed_shape(const tw_node *node, twite_error *error) {
  const tw_patch_window_attrs *attrs = node->attrs;
  const tw_shape window = taps_of(attrs);
  tw_shape shape;
  TW_TRY(tw_window_shape(&attrs->window, node->in[IMAGES], window.dims, &shape, error));
  int64_t *depth = &shape.dims[shape.rank - 1];
  const int64_t channels = *depth, taps = (int64_t)tw_count(&window);
  if (attrs->groups < 1 || channels % attrs->groups || channels == 0)
    return tw_fail(error, TWITE_INVALID, "the channels do not divide into %d groups",
                   attrs->groups);
  if (attrs->parts < 1 || channels % attrs->parts)
    return tw_fail(error, TWITE_INVALID, "the channels do not divide into %d groups", attrs->parts);
  *depth = attrs->groups * taps;
  TW_TRY(tw_need_between(*depth, 1, "the number of offsets", error));
  TW_TRY(need_shape(node->in[EXTRA], &shape, error));
  *depth *= window.rank;
  TW_TRY(need_shape(node->in[PLACES], &shape, error));
  *depth = channels * taps;
  node->out[0]->shape = shape;
  return TWITE_OK;
}

static twite_status deformed_reference(const tw_node *node, twite_error *error) {
  (void)error;
  const tw_patch_window_attrs *attrs = node->attrs;
  const tw_tensor *images = node->in[IMAGES], *gains = node->in[EXTRA];
  const tw_shape window = taps_of(attrs);
  const size_t groups = (size_t)attrs->groups, width = last_extent(images) / groups;
  const size_t taps = tw_count(&window), run = last_extent(images) / (size_t)attrs->parts;
  tw_shape parts = node->out[0]->shape;
  parts.dims[parts.rank - 1] = attrs->groups;
  int64_t index[TWITE_MAX_RANK] = {0}, tap[TWITE_MAX_RANK] = {0};
  stencil s = {0};
  for (size_t part = 0, offset = 0; part < tw_count(&parts); part++, tw_index_next(&parts, index)) {
    for (size_t t = 0; t < taps; t++, tw_index_next(&window, tap)) {
      double places[TW_MAX_SPATIAL] = {0};
      for (int axis = 0; axis < window.rank; axis++) {
        const tw_span span =
            tw_window_span(&attrs->window, axis, images->shape.dims[axis + 1], window.dims[axis]);
        places[axis] = (double)tw_span_at(&span, index[axis + 1], tap[axis]) +
                       tw_float_at(node->in[PLACES], offset++);
      }
      surround(&s, &(tw_grid_sample_attrs){0}, &images->shape, (size_t)index[0], places);
      const double gain = gains ? tw_float_at(gains, part * taps + t) : 1;
      for (size_t c = part * width; c < (part + 1) * width; c++) // Of all the pixels' channels.
        tw_set_float(node->out[0], (c / run * taps + t) * run + c % run,
                     gain * sample(&s, images, c % last_extent(images)));
    }
  }
  return TWITE_OK;
}

const tw_op tw_op_deformed_patches = {.name = "DeformedPatches",
                                      .attrs_size = sizeof(tw_patch_window_attrs),
                                      .inputs = 2,
                                      .max_inputs = 3,
                                      .outputs = 1,
                                      .types = TW_FLOATS,
                                      .check = deformed_check,
                                      .shape = deformed_shape,
                                      .reference = deformed_reference};

// ---- FoldPatches

enum { PATCHES, EXTENTS, SIZE };

static twite_status fold_check(const tw_node *node, twite_error *error) {
  TW_TRY(tw_window_check(node->attrs, error));
  TW_TRY(tw_need_type(node->in[EXTENTS], TW_INDICES, error));
  TW_TRY(tw_need_type(node->in[SIZE], TW_INDICES, error));
  return tw_check_keeps_type(node, error);
}

// The extents of an image, of a window, and of the grid of windows.
typedef struct folding {
  tw_shape image, taps, windows;
} folding;

static twite_status measure(const tw_node *node, folding *f, twite_error *error) {
  const tw_window *window = node->attrs;
  TW_TRY(tw_need_count(node->in[EXTENTS], (size_t)window->rank, error));
  TW_TRY(tw_need_count(node->in[SIZE], (size_t)window->rank, error));
  TW_TRY(tw_read_list(node->in[EXTENTS], &f->image, error));
  TW_TRY(tw_read_list(node->in[SIZE], &f->taps, error));
  TW_TRY(tw_shape_check(&f->image, error));
  TW_TRY(tw_shape_check(&f->taps, error));
  f->windows.rank = window->rank;
  for (int axis = 0; axis < window->rank; axis++)
    f->windows.dims[axis] =
        tw_window_span(window, axis, f->image.dims[axis], f->taps.dims[axis]).out;
  return tw_shape_check(&f->windows, error);
}

static twite_status fold_shape(const tw_node *node, twite_error *error) {
  const tw_shape *in = &node->in[PATCHES]->shape;
  folding f = {0};
  TW_TRY(measure(node, &f, error));
  TW_TRY(tw_need_rank(node->in[PATCHES], 3, error));
  const int64_t taps = (int64_t)tw_count(&f.taps);
  if (taps == 0 || in->dims[1] % taps || in->dims[2] != (int64_t)tw_count(&f.windows))
    return tw_fail(error, TWITE_INVALID, "patches of %s are not %s windows of %s",
                   tw_shape_text(in).text, tw_shape_text(&f.windows).text,
                   tw_shape_text(&f.taps).text);
  node->out[0]->shape = (tw_shape){2, {in->dims[0], in->dims[1] / taps}};
  return tw_shape_append(&node->out[0]->shape, &f.image, 0, f.image.rank, error);
}

static twite_status fold_reference(const tw_node *node, twite_error *error) {
  const tw_window *window = node->attrs;
  const tw_tensor *in = node->in[PATCHES], *out = node->out[0];
  folding f = {0};
  TW_TRY(measure(node, &f, error));
  tw_fill_zeros(out);
  int64_t tap[TWITE_MAX_RANK] = {0}, place[TWITE_MAX_RANK] = {0};
  for (size_t i = 0, count = tw_elements(in); i < count; i++) {
    int64_t to = (int64_t)(i / tw_count(&f.windows) / tw_count(&f.taps));
    for (int axis = 0; axis < window->rank && to >= 0; axis++) {
      const tw_span span = tw_window_span(window, axis, f.image.dims[axis], f.taps.dims[axis]);
      const int64_t at = tw_span_at(&span, place[axis], tap[axis]);
      to = tw_span_holds(&span, at) ? to * span.in + at : -1;
    }
    if (to >= 0) tw_set_float(out, (size_t)to, tw_float_at(out, (size_t)to) + tw_float_at(in, i));
    if (!tw_index_next(&f.windows, place)) tw_index_next(&f.taps, tap);
  }
  return TWITE_OK;
}

const tw_op tw_op_fold_patches = {.name = "FoldPatches",
                                  .attrs_size = sizeof(tw_window),
                                  .inputs = 3,
                                  .outputs = 1,
                                  .types = TW_FLOATS,
                                  .shape_inputs = TW_INPUT(EXTENTS) | TW_INPUT(SIZE),
                                  .check = fold_check,
                                  .shape = fold_shape,
                                  .reference = fold_reference};
