// The points are 0, ±1 and ∞ for m = 2, and also ±2 for m = 4. The filter's transform has no
// fractions: they are brought to a common denominator in the output's. All arithmetic wraps.
#include "cpu/conv/winograd_transforms.h"
#include "cpu/gemm/tile_i8.h"

#define WEIGHT_SIZE 2
#include "cpu/gemm/multiply_i8.h"

enum { MOST = 6, WORDS = 2 * LANES };

TW_INLINE void filter_line(const size_t m, const vu16 g[3], vu16 *to) {
  to[0] = g[0];
  to[1] = g[0] + g[2] + g[1];
  to[2] = g[0] + g[2] - g[1];
  if (m == 4) {
    to[3] = g[0] + (g[2] << 2) + (g[1] << 1);
    to[4] = g[0] + (g[2] << 2) - (g[1] << 1);
  }
  to[m + 1] = g[2];
}

TW_INLINE void data_line(const size_t m, const vu16 *d, vu16 *to) {
  if (m == 2) {
    to[0] = d[0] - d[2];
    to[1] = d[1] + d[2];
    to[2] = d[2] - d[1];
    to[3] = d[3] - d[1];
    return;
  }
  const vu16 near_even = d[4] - (d[2] << 2), near_odd = d[3] - (d[1] << 2);
  const vu16 far_even = d[4] - d[2], far_odd = d[3] - d[1];
  to[0] = ((d[0] - d[2]) << 2) + far_even;
  to[1] = near_even + near_odd;
  to[2] = near_even - near_odd;
  to[3] = far_even + (far_odd << 1);
  to[4] = far_even - (far_odd << 1);
  to[5] = d[5] - d[3] - (far_odd << 2);
}

TW_INLINE void sums_line(const size_t m, const vu32 *p, vu32 *to) {
  if (m == 2) {
    to[0] = (p[0] << 1) + p[1] + p[2];
    to[1] = (p[3] << 1) + p[1] - p[2];
    return;
  }
  const vu32 near_sum = (p[1] + p[2]) << 2, near_difference = (p[1] - p[2]) << 2;
  const vu32 far_sum = p[3] + p[4], far_difference = p[3] - p[4];
  to[0] = p[0] * 6 + far_sum - near_sum;
  to[1] = (far_difference << 1) - near_difference;
  to[2] = (far_sum << 2) - near_sum;
  to[3] = ((p[5] * 3 + far_difference) << 3) - near_difference;
}

TW_INLINE void from_filter_as(const size_t m, const tw_winograd_patch p, const int8_t *filter,
                              int32_t zero) {
  for (size_t c = 0; c < p.channels; c += WORDS) {
    vu16 columns[3][MOST], line[MOST], taps[3];
    TW_UNROLLED (size_t x = 0; x < 3; x++) {
      TW_UNROLLED (size_t y = 0; y < 3; y++)
        taps[y] = (vu16)tile_weights(filter + (y * 3 + x) * p.channels + c) - (uint16_t)zero;
      filter_line(m, taps, columns[x]);
    }
    for (size_t y = 0; y < m + 2; y++) {
      filter_line(m, (vu16[]){columns[0][y], columns[1][y], columns[2][y]}, line);
      TW_UNROLLED (size_t x = 0; x < m + 2; x++)
        vi8_store((int16_t *)p.planes + (y * (m + 2) + x) * p.plane + c, (vi8)line[x]);
    }
  }
}

TW_INLINE void from_data_as(const size_t m, const bool is_signed, const tw_winograd_patch p,
                            const void *const *pixels) {
  for (size_t c = 0; c < p.channels; c += WORDS) {
    vu16 columns[MOST][MOST], in[MOST], line[MOST];
    const size_t count = p.channels - c;
    for (size_t x = 0; x < m + 2; x++) {
      vi8 parts[MOST];
      const void *from[MOST];
      TW_UNROLLED (size_t y = 0; y < m + 2; y++)
        from[y] = (const char *)pixels[y * (m + 2) + x] + c;
      if (count < WORDS)
        TW_UNROLLED (size_t y = 0; y < m + 2; y++)
          from[y] = memcpy(memset(&parts[y], 0, sizeof *parts), from[y], count);
      TW_UNROLLED (size_t y = 0; y < m + 2; y++) in[y] = (vu16)load_data(from[y], is_signed);
      data_line(m, in, columns[x]);
    }
    int16_t *to = (int16_t *)p.planes + c;
    for (size_t y = 0; y < m + 2; y++) {
      TW_UNROLLED (size_t x = 0; x < m + 2; x++) in[x] = columns[x][y];
      data_line(m, in, line);
      TW_UNROLLED (size_t x = 0; x < m + 2; x++, to += p.plane) vi8_store(to, (vi8)line[x]);
    }
  }
}

TW_INLINE void to_sums_as(const size_t m, const tw_winograd_patch p, int32_t *sums,
                          size_t row_stride) {
  const uint32_t a_ninth = 0x38E38E39; // Nine of these are 1, modulo 2^32.
  for (size_t c = 0; c < p.channels; c += LANES) {
    vu32 rows[MOST][MOST], in[MOST], line[MOST];
    const int32_t *from = (const int32_t *)p.planes + c;
    for (size_t y = 0; y < m + 2; y++) {
      TW_UNROLLED (size_t x = 0; x < m + 2; x++, from += p.plane) in[x] = (vu32)vi32_load(from);
      sums_line(m, in, rows[y]);
    }
    for (size_t x = 0; x < m; x++) {
      TW_UNROLLED (size_t y = 0; y < m + 2; y++) in[y] = rows[y][x];
      sums_line(m, in, line);
      TW_UNROLLED (size_t y = 0; y < m; y++)
        vi32_store(sums + y * row_stride + x * p.channels + c,
                   (vi32)(m == 2 ? line[y] : line[y] * a_ninth) >> tw_winograd_lost_bits(m));
    }
  }
}

static void from_filter(const tw_winograd_patch *patch, const int8_t *filter, int32_t zero) {
  if (patch->size == 2)
    from_filter_as(2, *patch, filter, zero);
  else
    from_filter_as(4, *patch, filter, zero);
}

static void from_data(const tw_winograd_patch *patch, const void *const *pixels, bool is_signed) {
  if (patch->size == 2)
    from_data_as(2, is_signed, *patch, pixels);
  else
    from_data_as(4, is_signed, *patch, pixels);
}

static void to_sums(const tw_winograd_patch *patch, int32_t *sums, size_t row_stride) {
  if (patch->size == 2)
    to_sums_as(2, *patch, sums, row_stride);
  else
    to_sums_as(4, *patch, sums, row_stride);
}

const tw_winograd_i8_routines TW_ISA(winograd_i8) = {
    .from_filter = from_filter, .from_data = from_data, .multiply = multiply, .to_sums = to_sums};
