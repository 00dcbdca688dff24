#include "cpu/sample/stencils.h"

#include "cpu/simd/vector.h"

// Places are worked out in double, as in the reference, so that the same pixels are chosen.
enum { DOUBLES = LANES / 2 };
typedef int32_t half_i32 __attribute__((vector_size(TW_VECTOR_BYTES / 2)));
typedef float half_f32 __attribute__((vector_size(TW_VECTOR_BYTES / 2)));

TW_INLINE vf64 all(double x) { return x - (vf64){0}; }
TW_INLINE vf64 size_of(vf64 x) { return (vf64)((vi64)x & INT64_MAX); }
TW_INLINE vf64 either(vi64 mask, vf64 yes, vf64 no) {
  return (vf64)vi32_select((vi32)mask, (vi32)yes, (vi32)no);
}
TW_INLINE vf64 to_nearest(vf64 x) { return x + 0x1.8p52 - 0x1.8p52; }
TW_INLINE vf64 to_floor(vf64 x) {
  return to_nearest(x) - either((vi64)(to_nearest(x) > x), all(1), all(0));
}

TW_INLINE vf64 held_inside(const tw_grid_sample_attrs *how, vf64 x, double last) {
  if (how->beyond == TW_BEYOND_ZEROS) return x;
  if (how->beyond == TW_BEYOND_MIRROR && last > 0) {
    const double margin = how->align_corners ? 0 : 0.5, span = last + 2 * margin;
    const vf64 way = size_of(x + margin), rest = way - to_floor(way / (2 * span)) * (2 * span);
    x = span - size_of(rest - span) - margin;
  }
  return vf64_min(vf64_max(x, all(0)), all(last));
}

// As tw_cubic_weight.
TW_INLINE vf64 cubic_weight(vf64 d) {
  const double slope = TW_SAMPLE_SLOPE;
  return either((vi64)(d <= 1), (d - 1) * ((slope + 2) * d * d - d - 1),
                slope * (d - 1) * (d - 2) * (d - 2));
}

// Each point's taps along one axis.
typedef struct axis_taps {
  int32_t at[TW_AXIS_TAPS][TW_POINTS];
  float weights[TW_AXIS_TAPS][TW_POINTS];
} axis_taps;

// The places are too large to round in a vector, or not finite.
static void find_far_taps(const tw_grid_sample_attrs *how, const double *places, size_t first,
                          int64_t length, axis_taps *taps) {
  for (size_t i = first; i < first + DOUBLES; i++) {
    tw_axis_tap found[TW_AXIS_TAPS] = {0};
    const size_t count = tw_taps_round(how, places[i], length, found);
    for (size_t k = 0; k < TW_AXIS_TAPS; k++) {
      taps->at[k][i] = k < count ? (int32_t)found[k].at : TW_UNUSED_TAP;
      taps->weights[k][i] = (float)found[k].weight;
    }
  }
}

static size_t find_taps(const tw_grid_sample_attrs *how, const double *places, int64_t length,
                        axis_taps *taps) {
  const bool cubic = how->filtering == TW_SAMPLE_CUBIC,
             nearest = how->filtering == TW_SAMPLE_NEAREST;
  const size_t count = cubic ? 4 : nearest ? 1 : 2;
  const double last = (double)length - 1;
  for (size_t i = 0; i < TW_POINTS; i += DOUBLES) {
    vf64 place = (vf64)vf32_load((const void *)(places + i));
    if (vi32_any(~(vi32)(size_of(place) < 0x1p30))) {
      find_far_taps(how, places, i, length, taps);
      continue;
    }
    if (!cubic) place = held_inside(how, place, last);
    if (nearest) place = to_nearest(place);
    vf64 tap = to_floor(place) - (cubic ? 1. : 0.);
    for (size_t k = 0; k < count; k++, tap += 1) {
      const vf64 at = cubic ? held_inside(how, tap, last) : tap, distance = size_of(tap - place);
      const vf64 weight = cubic ? cubic_weight(distance) : 1 - distance;
      const vi64 is_used = (vi64)(weight != 0) & (vi64)(at >= 0) & (vi64)(at <= last);
      const half_i32 whole =
          __builtin_convertvector(either(is_used, at, all(TW_UNUSED_TAP)), half_i32);
      const half_f32 narrow = __builtin_convertvector(weight, half_f32);
      memcpy(&taps->at[k][i], &whole, sizeof whole);
      memcpy(&taps->weights[k][i], &narrow, sizeof narrow);
    }
  }
  return count;
}

// Each axis multiplies the taps so far by its own. The first copy is made last, in their place.
static void surround(const tw_grid_sample_attrs *how, const tw_shape *images,
                     double places[][TW_POINTS], tw_stencils *s) {
  s->taps = 1;
  for (size_t i = 0; i < TW_POINTS; i += LANES) {
    vi32_store(&s->offsets[0][i], vi32_splat(0));
    vf32_store(&s->weights[0][i], vf32_splat(1));
  }
  uint32_t stride = (uint32_t)images->dims[images->rank - 1];
  for (int axis = images->rank - 2; axis > 0; stride *= (uint32_t)images->dims[axis--]) {
    axis_taps own;
    const size_t count = find_taps(how, places[axis - 1], images->dims[axis], &own);
    for (size_t k = count; k-- > 0;)
      for (size_t t = 0; t < s->taps; t++)
        for (size_t i = 0; i < TW_POINTS; i += LANES) {
          const vi32 before = vi32_load(&s->offsets[t][i]), at = vi32_load(&own.at[k][i]);
          vi32_store(&s->offsets[k * s->taps + t][i],
                     (vi32)((vu32)before + (vu32)at * stride) | (before | at) >> 31);
          vf32_store(&s->weights[k * s->taps + t][i],
                     vf32_load(&s->weights[t][i]) * vf32_load(&own.weights[k][i]));
        }
    s->taps *= count;
  }
}

enum { VECTORS = 4, BLOCK = VECTORS * LANES }; // Of channels.

// `vectors` of channels, or fewer than one: `count` says how many.
TW_INLINE void sample_channels(const tw_stencils *s, size_t taps, const float *image,
                               const tw_samples *out, size_t first, const size_t vectors,
                               size_t count) {
  for (size_t i = 0, points = out->points; i < points; i++) {
    vf32 sums[VECTORS] = {0};
#pragma GCC unroll 4
    for (size_t t = 0; t < taps; t++) {
      if (s->offsets[t][i] == TW_UNUSED_TAP) continue;
      const float *pixel = image + s->offsets[t][i] + first;
      TW_UNROLLED (size_t v = 0; v < vectors; v++)
        sums[v] = vf32_fma(vf32_load_up_to(pixel + v * LANES, count), vf32_splat(s->weights[t][i]),
                           sums[v]);
    }
    TW_UNROLLED (size_t v = 0; v < vectors; v++)
      vf32_store_up_to(out->to + i * out->step + first + v * LANES,
                       out->gains ? sums[v] * out->gains[i] : sums[v], count);
  }
}

// With one channel, the lanes are points.
static void sample_plane(const tw_stencils *s, const float *image, const tw_samples *out) {
  for (size_t i = 0; i < out->points; i += LANES) {
    vf32 sum = {0};
    for (size_t t = 0; t < s->taps; t++) {
      const int32_t *offsets = &s->offsets[t][i];
      vf32 x = {0};
      TW_UNROLLED (size_t lane = 0; lane < LANES; lane++)
        x[lane] = image[offsets[lane] + (offsets[lane] == TW_UNUSED_TAP)];
      sum = vf32_select(vi32_load(offsets) == TW_UNUSED_TAP, sum,
                        vf32_fma(x, vf32_load(&s->weights[t][i]), sum));
    }
    float results[LANES];
    vf32_store(results, sum);
    for (size_t k = 0; k < LANES && i + k < out->points; k++)
      out->to[(i + k) * out->step] = results[k];
  }
}

static void sample(const tw_stencils *s, const float *image, const tw_samples *samples) {
  const tw_samples out = *samples;
  if (out.channels == 1 && !out.gains && SPECIALISES) {
    sample_plane(s, image, &out);
    return;
  }
  size_t c = 0;
  for (; SPECIALISES && c + BLOCK <= out.channels; c += BLOCK)
    sample_channels(s, s->taps, image, &out, c, VECTORS, LANES);
  for (; c + LANES <= out.channels; c += LANES)
    sample_channels(s, s->taps, image, &out, c, 1, LANES);
  if (c < out.channels) sample_channels(s, s->taps, image, &out, c, 1, (out.channels - c) % LANES);
}

// Each row is summed on its own first, so that a large bin keeps its digits.
TW_INLINE void pool_channels(const tw_bin *bin, const float *image, float *to, const size_t vectors,
                             size_t count) {
  vf32 results[VECTORS];
  TW_UNROLLED (size_t v = 0; v < vectors; v++) results[v] = vf32_splat(bin->start);
  for (const tw_weighted_line *y = bin->lines[0]; y < bin->lines[0] + bin->counts[0]; y++) {
    vf32 sums[VECTORS] = {0};
    for (const tw_weighted_line *x = bin->lines[1]; x < bin->lines[1] + bin->counts[1]; x++) {
      const vf32 weight = vf32_splat(y->weight * x->weight);
      TW_UNROLLED (size_t v = 0; v < vectors; v++) {
        const vf32 pixel = vf32_load_up_to(image + y->offset + x->offset + v * LANES, count);
        if (bin->maximum)
          results[v] = vf32_select(pixel * weight > results[v], pixel * weight, results[v]);
        else
          sums[v] = vf32_fma(pixel, weight, sums[v]);
      }
    }
    TW_UNROLLED (size_t v = 0; v < vectors; v++) results[v] += sums[v];
  }
  TW_UNROLLED (size_t v = 0; v < vectors; v++) vf32_store_up_to(to + v * LANES, results[v], count);
}

static void pool(const tw_bin *bin, const float *image, size_t channels, float *to) {
  size_t c = 0;
  for (; c + BLOCK <= channels; c += BLOCK) pool_channels(bin, image + c, to + c, VECTORS, LANES);
  for (; c < channels; c += LANES) pool_channels(bin, image + c, to + c, 1, channels - c);
}

static void add_rows(float *to, const float *from, const tw_folded_rows *given) {
  const tw_folded_rows rows = *given;
  const size_t whole = rows.length / LANES * LANES, rest = rows.length % LANES;
  for (size_t y = 0; y < rows.count; y++) {
    float *line = to + y * rows.to_pitch;
    const float *source = from + y * rows.from_pitch;
    for (size_t x = 0; x < whole; x += LANES)
      vf32_store(line + x, vf32_load(line + x) + vf32_load(source + x));
    if (rest)
      vf32_store(line + whole, vf32_load(line + whole) + vf32_load_part(source + whole, rest));
  }
}

const struct tw_stencils_routines TW_ISA(stencils) = {
    .surround = surround, .sample = sample, .pool = pool, .add_rows = add_rows};
