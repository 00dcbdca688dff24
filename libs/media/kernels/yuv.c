// From YUV to RGB. Each pixel is converted and clipped before it is resized, so that a frame gives
// what its RGB copy would. The terms of a sum are in 32nds of a step.
#include "kernels.h"

typedef struct colours {
  vi16 of[3];
} colours;

TW_INLINE vi16 luma_term(tw_yuv_factors factors, vi16 y) {
  return multiply_high(shift_up(y, 7), splat(factors.y));
}

TW_INLINE colours chroma_terms(tw_yuv_factors factors, vi16 u, vi16 v) {
  u -= 128;
  v -= 128;
  const sums green = add_products(sums_of(factors.offset * 1024), u, v, factors.green_uv);
  return (colours){{multiply_high(shift_up(v, 8), splat(factors.red_v)) + factors.offset,
                    shift_down(green, 10),
                    multiply_high(shift_up(u, 8), splat(factors.blue_u)) + factors.offset}};
}

// `low` and `high` are the chroma terms for the halves of `y`.
TW_INLINE void store_colours(tw_yuv_factors factors, vu8 y, colours low, colours high, uint8_t *red,
                             uint8_t *green, uint8_t *blue) {
  const vi16 y_low = luma_term(factors, widen_low(y)), y_high = luma_term(factors, widen_high(y));
  store(red, to_bytes((y_low + low.of[0]) >> 5, (y_high + high.of[0]) >> 5));
  store(green, to_bytes((y_low + low.of[1]) >> 5, (y_high + high.of[1]) >> 5));
  store(blue, to_bytes((y_low + low.of[2]) >> 5, (y_high + high.of[2]) >> 5));
}

// A vector of pixels from each of two rows, which share their U and V.
TW_INLINE void convert_vectors(tw_yuv_factors factors, vu8 upper, vu8 lower, vi16 u, vi16 v,
                               uint8_t *to, ptrdiff_t plane) {
  const colours terms = chroma_terms(factors, u, v);
  colours low, high;
  for (int c = 0; c < 3; c++) {
    low.of[c] = zip16_low(terms.of[c], terms.of[c]);
    high.of[c] = zip16_high(terms.of[c], terms.of[c]);
  }
  store_colours(factors, upper, low, high, to, to + plane, to + 2 * plane);
  to += RUN_BYTES;
  store_colours(factors, lower, low, high, to, to + plane, to + 2 * plane);
}

void TW_ISA(convert_rows)(const tw_pixels *pixels, int x, int y, int count,
                          uint8_t to[2][RUN_BYTES]) {
  const tw_yuv_factors factors = pixels->yuv;
  const size_t step = pixels->chroma_step;
  const size_t chroma = (size_t)(y / 2) * pixels->chroma_stride + (size_t)(x / 2) * step;
  const uint8_t *upper = pixels->first + (size_t)y * pixels->stride + x;
  const uint8_t *lower = y + 1 < pixels->height ? upper + pixels->stride : upper;
  const uint8_t *u = pixels->u + chroma, *v = pixels->v + chroma;
  uint8_t *planes = (uint8_t *)to;
  const int plane = planes_for(count).channel, left = pixels->width - x;
  int i = 0;
  if (step == 1) {
    for (; i < count && i + VECTOR_BYTES <= left; i += VECTOR_BYTES)
      convert_vectors(factors, load(upper + i), load(lower + i), load_widened(u + i / 2),
                      load_widened(v + i / 2), planes + i, plane);
  } else { // A load takes in the byte after its last U or V, which a row's last one lacks.
    for (; i < count && i + VECTOR_BYTES < left; i += VECTOR_BYTES)
      convert_vectors(factors, load(upper + i), load(lower + i), even_bytes(load(u + i)),
                      even_bytes(load(v + i)), planes + i, plane);
  }
  if (i >= count) return;
  uint8_t last[4][VECTOR_BYTES] = {{0}};
  const size_t rest = (size_t)(left - i), first = (size_t)(i / 2) * step;
  memcpy(last[0], upper + i, rest);
  memcpy(last[1], lower + i, rest);
  memcpy(last[2], u + first, (rest - 1) / 2 * step + 1);
  memcpy(last[3], v + first, (rest - 1) / 2 * step + 1);
  convert_vectors(factors, load(last[0]), load(last[1]),
                  step == 1 ? load_widened(last[2]) : even_bytes(load(last[2])),
                  step == 1 ? load_widened(last[3]) : even_bytes(load(last[3])), planes + i, plane);
}

void TW_ISA(convert_pixels)(const tw_yuv_factors *given, const uint8_t *chroma, bool is_v_first,
                            int count, uint8_t *planes[3]) {
  const tw_yuv_factors factors = *given;
  uint8_t *red = planes[0], *green = planes[1], *blue = planes[2];
  for (int i = 0; i < count; i += VECTOR_BYTES) {
    colours halves[2];
    for (int k = 0; k < 2; k++) {
      const vu8 both = load_parts(chroma + 2 * i + 16 * k, 32);
      halves[k] = is_v_first ? chroma_terms(factors, odd_bytes(both), even_bytes(both))
                             : chroma_terms(factors, even_bytes(both), odd_bytes(both));
    }
    store_colours(factors, load(red + i), halves[0], halves[1], red + i, green + i, blue + i);
  }
}
