#include "cpu/conv/depthwise_rows.h"

#include "cpu/simd/vector.h"

enum { MAX_PIXELS = 8, MAX_TAPS = 5 };

// A filter's width as constants. With no `taps` it is the row's own, whatever that is.
typedef struct form {
  bool is_float;
  size_t taps, stride, step;
} form;

TW_INLINE vi32 multiply_add(const form f, vi32 sum, vi32 x, vi32 w) {
  return f.is_float ? vi32_fma_as_floats(x, w, sum) : vi32_dot_pairs(sum, (vi16)x, (vi16)w);
}

// Each input is loaded once, and goes into every output that it belongs to.
TW_INLINE void add_known_row(const form f, const size_t pixels, const void *in, size_t pixel_stride,
                             const int32_t *w, vi32 *sum) {
  vi32 weights[MAX_TAPS];
  TW_UNROLLED (size_t t = 0; t < f.taps; t++) weights[t] = vi32_load(w + t * LANES);
  TW_UNROLLED (size_t i = 0; i <= (pixels - 1) * f.stride + (f.taps - 1) * f.step; i++) {
    const vi32 x = vi32_load_and_step(&in, pixel_stride * sizeof(int32_t));
    TW_UNROLLED (size_t t = 0; t < f.taps; t++) {
      const size_t from = i - t * f.step, p = from / f.stride;
      if (i >= t * f.step && from % f.stride == 0 && p < pixels)
        sum[p] = multiply_add(f, sum[p], x, weights[t]);
    }
  }
}

TW_INLINE void add_any_row(const form f, const size_t pixels, const tw_depthwise_row *row,
                           const int32_t *in, const int32_t *w, vi32 *sum) {
  const size_t stride = row->stride * row->pixel_stride, step = row->step * row->pixel_stride;
  for (size_t t = 0; t < row->taps; t++) {
    const vi32 weight = vi32_load(w + t * LANES);
    TW_UNROLLED (size_t p = 0; p < pixels; p++)
      sum[p] = multiply_add(f, sum[p], vi32_load(in + t * step + p * stride), weight);
  }
}

TW_INLINE void block(const form f, const size_t pixels, const tw_depthwise_row *given,
                     size_t first) {
  const tw_depthwise_row row = *given;
  const size_t start = first * row.stride * row.pixel_stride, taps = f.taps ? f.taps : row.taps;
  const size_t kept = pixels > TW_DEPTHWISE_OVERRUN + 1 ? pixels : row.width - first;
  const int32_t *w = row.weights;
  for (size_t c = 0; c < row.channels; c += LANES) {
    vi32 sum[MAX_PIXELS];
    TW_UNROLLED (size_t p = 0; p < pixels; p++) sum[p] = f.is_float ? vi32_load(w) : vi32_splat(0);
    if (f.is_float) w += LANES;
    for (size_t ky = 0; ky < row.height; ky++, w += taps * LANES) {
      const int32_t *in = (const int32_t *)row.rows[ky] + start + c;
      if (f.taps)
        add_known_row(f, pixels, in, row.pixel_stride, w, sum);
      else
        add_any_row(f, pixels, &row, in, w, sum);
    }
    if (f.is_float)
      TW_UNROLLED (size_t p = 0; p < pixels; p++)
        sum[p] =
            (vi32)vf32_clamp((vf32)sum[p], vf32_splat(row.clamp.low), vf32_splat(row.clamp.high));
    float *out = (float *)row.out + first * row.out_stride + c;
    if (!f.is_float || c + LANES <= row.channels) {
      void *to = out;
      TW_UNROLLED (size_t p = 0; p < pixels; p++)
        if (p < kept) vi32_store_and_step(&to, row.out_stride * sizeof *out, sum[p]);
    } else {
      vi32 last[MAX_PIXELS];
      TW_UNROLLED (size_t p = 0; p < pixels; p++) last[p] = sum[p];
      for (size_t p = 0; p < pixels && p < kept; p++)
        vf32_store_part(out + p * row.out_stride, (vf32)last[p], row.channels - c);
    }
  }
}

// Blocks of eight and of seven cover most widths with nothing left over.
TW_INLINE void cover(const form f, const tw_depthwise_row *row) {
  for (size_t x = 0; x < row->width;) {
    const size_t left = row->width - x;
    if (left >= 8 && (!SPECIALISES || left % 7)) {
      block(f, 8, row, x);
      x += 8;
    } else if (SPECIALISES && left >= 7) {
      block(f, 7, row, x);
      x += 7;
    } else if (left == 1 && !f.taps) {
      block(f, 1, row, x++);
    } else {
      block(f, TW_DEPTHWISE_OVERRUN + 1, row, x);
      x += TW_DEPTHWISE_OVERRUN + 1;
    }
  }
}

#define TRY_FORM(...)                                                                              \
  do {                                                                                             \
    const form f = {__VA_ARGS__};                                                                  \
    if (row->width > 1 && row->taps == f.taps && row->stride == f.stride && row->step == f.step) { \
      cover(f, row);                                                                               \
      return;                                                                                      \
    }                                                                                              \
  } while (0)

static void floats(const tw_depthwise_row *row) {
  TRY_FORM(true, 3, 1, 1);
  TRY_FORM(true, 3, 2, 1);
  TRY_FORM(true, 5, 1, 1);
  if (SPECIALISES) TRY_FORM(true, 5, 2, 1);
  cover((form){true}, row);
}

// At a stride of 2 only every other pair is made, which leaves a stride and a step of 1.
static void pairs(const tw_depthwise_row *row) {
  TRY_FORM(false, 2, 1, 2);
  TRY_FORM(false, 2, 1, 1);
  TRY_FORM(false, 3, 1, 2);
  if (SPECIALISES) TRY_FORM(false, 3, 1, 1);
  cover((form){false}, row);
}

TW_INLINE vi32 pair_at(const twite_type type, const void *from, size_t at, size_t gap) {
  if (type != TWITE_I16)
    return (vi32)vi16_load_pairs((const char *)from + at, (const char *)from + at + gap,
                                 type == TWITE_I8);
  const int16_t *values = (const int16_t *)from + at;
  return (vi32)(((vu32)vi32_load_i16(values) & 0xFFFF) | (vu32)vi32_load_i16(values + gap) << 16);
}

TW_INLINE void pair_up_as(const twite_type type, tw_pairing p) {
  if (p.from_stride == p.to_stride) {
    p.channels += (p.pixels - 1) * p.from_stride;
    p.pixels = 1;
  }
  for (size_t x = 0; x < p.pixels; x++)
#pragma GCC unroll 2
    for (size_t c = 0; c < p.channels; c += LANES)
      vi32_store(p.to + x * p.to_stride + c, pair_at(type, p.from, x * p.from_stride + c, p.gap));
}

static void pair_up(const tw_pairing *pairing) {
  switch (pairing->type) {
  case TWITE_I8: pair_up_as(TWITE_I8, *pairing); break;
  case TWITE_U8: pair_up_as(TWITE_U8, *pairing); break;
  default: pair_up_as(TWITE_I16, *pairing);
  }
}

TW_INLINE void whole_as(const twite_type type, const tw_depthwise_row *row, const void *image,
                        size_t width, int32_t *sums) {
  const size_t channels = row->channels, height = row->height, line = width * channels;
  const int32_t *w = row->weights;
  for (size_t c = 0; c < channels; c += LANES) {
    vi32 sum = {0};
    for (size_t ky = 0, at = c; ky < height; ky++) {
      for (const size_t last = at + line - channels; at < last; at += 2 * channels, w += LANES)
        sum = multiply_add((form){false}, sum, pair_at(type, image, at, channels), vi32_load(w));
      if (width % 2 == 0) continue;
      sum = multiply_add((form){false}, sum, pair_at(type, image, at, 0), vi32_load(w));
      at += channels;
      w += LANES;
    }
    vi32_store(sums + c, sum);
  }
}

static void whole(const tw_depthwise_row *row, const void *image, size_t width, bool is_signed,
                  int32_t *sums) {
  if (is_signed)
    whole_as(TWITE_I8, row, image, width, sums);
  else
    whole_as(TWITE_U8, row, image, width, sums);
}

const tw_depthwise_routines TW_ISA(depthwise) = {
    .floats = floats, .pairs = pairs, .pair_up = pair_up, .whole = whole};
