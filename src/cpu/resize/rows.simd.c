#include "cpu/resize/rows.h"

#include "cpu/simd/vector.h"

// One tap of each lane of a vector of outputs. The records' starts follow them all.
typedef struct lane_taps {
  int32_t offsets[LANES];
  float weights[LANES];
} lane_taps;

// A lane with fewer taps than others has this weight, and is left alone: an infinity times 0 is
// NaN.
#define UNUSED (-0.F)
// A record's offsets count from its start if they all lie within a vector of it, and else from 0.
enum { SCATTERED = -1 };

static float weight_of(const tw_resample_tap *tap, const tw_blend *blend) {
  return (float)(blend->total == 1 ? tap->weight : tap->weight / blend->total) + 0.F;
}

static int32_t *starts_of(const tw_columns *c) {
  return (int32_t *)((lane_taps *)c->arranged + tw_div_up(c->count * c->inner, LANES) * c->depth);
}

// The record of one tap for the elements from `channel` of `column` on. Gives its start.
static int32_t arrange_lanes(const tw_columns *c, size_t column, size_t channel, size_t nth,
                             size_t row_length, lane_taps *record) {
  int32_t low = INT32_MAX, high = 0;
  for (size_t lane = 0; lane < LANES; lane++) {
    const tw_blend *blend = &c->blends[column];
    const tw_resample_tap *tap = c->taps + column * c->most + nth;
    const bool is_used = nth < blend->count;
    const int32_t offset = is_used ? (int32_t)((size_t)tap->index * c->inner + channel) : -1;
    record->offsets[lane] = offset;
    record->weights[lane] = is_used ? weight_of(tap, blend) : UNUSED;
    low = is_used && offset < low ? offset : low;
    high = offset > high ? offset : high;
    if (++channel < c->inner) continue;
    channel = 0;
    column += column + 1 < c->count;
  }
  if (low == INT32_MAX) low = high = (int32_t)c->first;
  const vi32 offsets = vi32_max(vi32_load(record->offsets), vi32_splat(low));
  const bool is_near = row_length >= LANES && high - low < LANES;
  const int32_t start = is_near ? (int32_t)tw_min((size_t)low, row_length - LANES) : 0;
  vi32_store(record->offsets, offsets - start);
  return is_near ? start : SCATTERED;
}

static void arrange(tw_columns *c, size_t row_length) {
  c->depth = 1;
  for (size_t x = 0; x < c->count; x++) c->depth = tw_max(c->depth, c->blends[x].count);
  if (!c->shares_vectors) {
    for (size_t x = 0; x < c->count; x++)
      for (size_t k = 0; k < c->blends[x].count; k++)
        ((float *)c->arranged)[x * c->most + k] =
            weight_of(&c->taps[x * c->most + k], &c->blends[x]);
    return;
  }
  lane_taps *record = c->arranged;
  int32_t *start = starts_of(c);
  for (size_t at = 0; at < c->count * c->inner; at += LANES)
    for (size_t k = 0; k < c->depth; k++)
      *start++ = arrange_lanes(c, at / c->inner, at % c->inner, k, row_length, record++);
}

TW_INLINE void stretch_narrow(const tw_columns *c, const float *from, float *to, size_t depth) {
  const lane_taps *record = c->arranged;
  const int32_t *start = starts_of(c);
  for (size_t at = 0, count = c->count * c->inner; at < count; at += LANES) {
    vf32 sum = {0};
    for (size_t k = 0; k < depth; k++, record++, start++) {
      vf32 x = {0};
      if (*start == SCATTERED)
        TW_UNROLLED (size_t lane = 0; lane < LANES; lane++) x[lane] = from[record->offsets[lane]];
      else
        x = vf32_permute(vf32_load(from + *start), vi32_load(record->offsets));
      const vf32 weights = vf32_load(record->weights);
      sum = vf32_select((vi32)weights == INT32_MIN, sum, vf32_fma(x, weights, sum));
    }
    vf32_store_up_to(to + at, sum, count - at);
  }
}

TW_INLINE void stretch_pixel(const float *from, const tw_resample_tap *taps, const float *weights,
                             size_t count, size_t inner, float *to) {
  for (size_t i = 0; i < inner; i += LANES) {
    vf32 sum = {0};
    for (size_t k = 0; k < count; k++)
      sum = vf32_fma(vf32_load_up_to(from + (size_t)taps[k].index * inner + i, inner - i),
                     vf32_splat(weights[k]), sum);
    vf32_store_up_to(to + i, sum, inner - i);
  }
}

static void stretch(const tw_columns *c, const float *from, float *to) {
  const size_t inner = c->inner;
  if (c->shares_vectors && c->depth == 2 && SPECIALISES) {
    stretch_narrow(c, from, to, 2);
  } else if (c->shares_vectors) {
    stretch_narrow(c, from, to, c->depth);
  } else {
    for (size_t x = 0; x < c->count; x++, to += inner) {
      const tw_resample_tap *taps = c->taps + x * c->most;
      const float *weights = (const float *)c->arranged + x * c->most;
      if (c->blends[x].count == 2)
        stretch_pixel(from, (tw_resample_tap[]){taps[0], taps[1]},
                      (float[]){weights[0], weights[1]}, 2, inner, to);
      else
        stretch_pixel(from, taps, weights, c->blends[x].count, inner, to);
    }
  }
}

TW_INLINE void blend_rows(const void *const *rows, const float *weights, size_t taps, size_t count,
                          float *to) {
  enum { VECTORS = 4 };
  size_t i = 0;
  for (; i + (size_t)VECTORS * LANES <= count; i += (size_t)VECTORS * LANES) {
    vf32 sums[VECTORS] = {0};
    for (size_t k = 0; k < taps; k++)
      TW_UNROLLED (size_t v = 0; v < VECTORS; v++)
        sums[v] = vf32_fma(vf32_load((const float *)rows[k] + i + v * LANES),
                           vf32_splat(weights[k]), sums[v]);
    TW_UNROLLED (size_t v = 0; v < VECTORS; v++) vf32_store(to + i + v * LANES, sums[v]);
  }
  for (; i < count; i += LANES) {
    vf32 sum = {0};
    for (size_t k = 0; k < taps; k++)
      sum = vf32_fma(vf32_load_up_to((const float *)rows[k] + i, count - i), vf32_splat(weights[k]),
                     sum);
    vf32_store_up_to(to + i, sum, count - i);
  }
}

static void blend(const void *const *rows, const float *weights, size_t taps, size_t count,
                  float *to) {
  if (taps == 2 && SPECIALISES)
    blend_rows((const void *[]){rows[0], rows[1]}, (float[]){weights[0], weights[1]}, 2, count, to);
  else
    blend_rows(rows, weights, taps, count, to);
}

// ---- In double. The rows are in the scratch, which has room for whole vectors past their ends.

enum { DOUBLES = LANES / 2 };
typedef int32_t half_i32 __attribute__((vector_size(TW_VECTOR_BYTES / 2)));
typedef union halves {
  vi32 whole;
  half_i32 parts[2];
} halves;

TW_INLINE vf64 load_doubles(const double *from) { return (vf64)vf32_load((const void *)from); }
TW_INLINE void store_doubles(double *to, vf64 x) { vf32_store((void *)to, (vf32)x); }

static void widen(const void *from, twite_type type, size_t count, double *to) {
  const size_t size = tw_type_size(type);
  for (size_t i = 0; i < count; i += LANES) {
    const vi8 raw = vi8_load_up_to((const char *)from + i * size, tw_min(count - i, LANES) * size);
    int16_t stored[2 * LANES];
    memcpy(stored, &raw, sizeof raw);
    const halves x = {size == 4          ? (vi32)raw
                      : size == 2        ? vi32_load_i16(stored)
                      : type == TWITE_I8 ? vi32_load_i8(stored)
                                         : vi32_load_u8(stored)};
    TW_UNROLLED (size_t half = 0; half < 2; half++)
      store_doubles(to + i + half * DOUBLES, __builtin_convertvector(x.parts[half], vf64));
  }
}

TW_INLINE void stretch_pixels(const tw_columns *c, const double *from, double *restrict to,
                              size_t inner) {
  const size_t most = c->most, whole = inner / DOUBLES * DOUBLES;
  const tw_resample_tap *taps = c->taps;
  for (const tw_blend *b = c->blends, *end = b + c->count; b < end;
       b++, taps += most, to += inner) {
    const double total = b->total;
    if (b->count == 2 && total == 1 && !whole) { // The usual case, with nothing in its way.
      const double *left = from + (size_t)taps[0].index * inner,
                   *right = from + (size_t)taps[1].index * inner;
      for (size_t i = 0; i < inner; i++)
        to[i] = 0 + taps[0].weight * left[i] + taps[1].weight * right[i];
      continue;
    }
    for (size_t i = 0; i < whole; i += DOUBLES) {
      vf64 sum = {0};
      for (size_t k = 0; k < b->count; k++)
        sum += taps[k].weight * load_doubles(from + (size_t)taps[k].index * inner + i);
      store_doubles(to + i, total == 1 ? sum : sum / total);
    }
    for (size_t i = whole; i < inner; i++) {
      double sum = 0;
      for (size_t k = 0; k < b->count; k++)
        sum += taps[k].weight * from[(size_t)taps[k].index * inner + i];
      to[i] = total == 1 ? sum : sum / total;
    }
  }
}

static void stretch_exactly(const tw_columns *c, const double *from, double *to) {
  if (c->inner == 1)
    stretch_pixels(c, from, to, 1);
  else
    stretch_pixels(c, from, to, c->inner);
}

static void blend_exactly(const void *const *rows, const tw_resample_tap *taps, tw_blend b,
                          size_t count, double *to) {
  for (size_t i = 0; i < count; i += DOUBLES) {
    vf64 sum = {0};
    for (size_t k = 0; k < b.count; k++)
      sum += taps[k].weight * load_doubles((const double *)rows[k] + i);
    store_doubles(to + i, b.total == 1 ? sum : sum / b.total);
  }
}

// A sum with 1.5 × 2^52 is rounded with ties to even, and has the whole number in its low half.
// `nudge` moves ties away from zero first. A NaN becomes 0.
TW_INLINE vi32 to_whole(vf64 x, vf64 low, vf64 high, vf64 nudge) {
  x = vf64_min(high,
               vf64_max(low, (vf64)((vi64)x & (x == x)))); // NOLINT(misc-redundant-expression)
  return (vi32)(x + (vf64)(((vi64)x & INT64_MIN) | (vi64)nudge) + 0x1.8p52);
}

static void narrow(const double *from, size_t count, twite_type type, bool ties_away, void *to) {
  typedef int16_t shorts __attribute__((vector_size(2 * LANES)));
  typedef int8_t bytes __attribute__((vector_size(LANES)));
  const size_t size = tw_type_size(type);
  const vf64 low = (vf64){0} + (double)tw_type_min(type),
             high = (vf64){0} + (double)tw_type_max(type);
  const vf64 nudge = (vf64){0} + (ties_away ? 0x1p-30 : 0); // Such sums are multiples of 2^-20.
  for (size_t i = 0; i < count; i += LANES) {
    const vi32 first = to_whole(load_doubles(from + i), low, high, nudge);
    const vi32 second = to_whole(load_doubles(from + i + DOUBLES), low, high, nudge);
    const vi32 x = TW_SHUFFLE(first, second, TW_EVERY_OTHER(0));
    const shorts in_shorts = __builtin_convertvector(x, shorts);
    const bytes in_bytes = __builtin_convertvector(in_shorts, bytes);
    char *place = (char *)to + i * size;
    if (count - i < LANES)
      for (size_t k = 0; k < count - i; k++)
        tw_set_int(&(tw_tensor){.type = type, .data = place}, k, x[k]);
    else if (size == 4)
      vi32_store(place, x);
    else if (size == 2)
      memcpy(place, &in_shorts, sizeof in_shorts);
    else
      memcpy(place, &in_bytes, sizeof in_bytes);
  }
}

const struct tw_resize_rows_routines TW_ISA(resize_rows) = {.arrange = arrange,
                                                            .stretch = stretch,
                                                            .blend = blend,
                                                            .widen = widen,
                                                            .stretch_exactly = stretch_exactly,
                                                            .blend_exactly = blend_exactly,
                                                            .narrow = narrow};
