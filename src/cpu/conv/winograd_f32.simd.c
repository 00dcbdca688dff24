// The points are 0, ±1 and ∞ for m = 2, and 0, ±A, ±B and ∞ for m = 4. Each transform is one
// line's, applied down the columns and then along the rows.
#include "cpu/conv/winograd_transforms.h"

#include "cpu/simd/vector.h"

enum { MOST = 6 };
static const float A = TW_WINOGRAD_A, B = TW_WINOGRAD_B;

TW_INLINE vf32 times(float factor, vf32 x, vf32 plus) {
  return vf32_fma(vf32_splat(factor), x, plus);
}

TW_INLINE void filter_line(const size_t m, const vf32 g[3], vf32 *to) {
  to[m + 1] = g[2];
  if (m == 2) {
    to[0] = g[0];
    to[1] = (g[0] + g[2] + g[1]) * 0.5F;
    to[2] = (g[0] + g[2] - g[1]) * 0.5F;
    return;
  }
  to[0] = g[0] * (1 / (A * A * B * B));
  TW_UNROLLED (size_t i = 0; i < 4; i++) {
    const float point = (i < 2 ? A : B) * (i % 2 ? -1.F : 1.F), other = i < 2 ? B : A;
    to[i + 1] = times(point, g[1], times(point * point, g[2], g[0])) *
                (0.5F / (point * point * (point * point - other * other)));
  }
}

TW_INLINE void data_line(const size_t m, const vf32 *d, vf32 *to) {
  if (m == 2) {
    to[0] = d[0] - d[2];
    to[1] = d[1] + d[2];
    to[2] = d[2] - d[1];
    to[3] = d[3] - d[1];
    return;
  }
  const vf32 a_even = times(-B * B, d[2], d[4]), a_odd = times(-B * B, d[1], d[3]);
  const vf32 b_even = times(-A * A, d[2], d[4]), b_odd = times(-A * A, d[1], d[3]);
  to[0] = times(A * A * B * B, d[0], times(-A * A - B * B, d[2], d[4]));
  to[1] = times(A, a_odd, a_even);
  to[2] = times(-A, a_odd, a_even);
  to[3] = times(B, b_odd, b_even);
  to[4] = times(-B, b_odd, b_even);
  to[5] = times(A * A * B * B, d[1], times(-A * A - B * B, d[3], d[5]));
}

TW_INLINE void output_line(const size_t m, const vf32 *p, vf32 *to) {
  const vf32 a_sum = p[1] + p[2], a_difference = p[1] - p[2];
  if (m == 2) {
    to[0] = p[0] + a_sum;
    to[1] = a_difference + p[3];
    return;
  }
  const vf32 b_sum = p[3] + p[4], b_difference = p[3] - p[4];
  to[0] = p[0] + a_sum + b_sum;
  to[1] = times(A, a_difference, b_difference * B);
  to[2] = times(A * A, a_sum, b_sum * (B * B));
  to[3] = times(A * A * A, a_difference, times(B * B * B, b_difference, p[5]));
}

TW_INLINE void from_filter_as(const size_t m, const tw_winograd_patch p, const float *filter,
                              size_t tap_stride) {
  for (size_t c = 0; c < p.channels; c += LANES) {
    vf32 columns[3][MOST], line[MOST], taps[3];
    TW_UNROLLED (size_t x = 0; x < 3; x++) {
      TW_UNROLLED (size_t y = 0; y < 3; y++)
        taps[y] = vf32_load(filter + (y * 3 + x) * tap_stride + c);
      filter_line(m, taps, columns[x]);
    }
    void *to = (float *)p.planes + c;
    TW_UNROLLED (size_t y = 0; y < m + 2; y++) {
      filter_line(m, (vf32[]){columns[0][y], columns[1][y], columns[2][y]}, line);
      TW_UNROLLED (size_t x = 0; x < m + 2; x++)
        vi32_store_and_step(&to, p.plane * sizeof(float), (vi32)line[x]);
    }
  }
}

TW_INLINE void data_vector(const size_t m, const tw_winograd_patch p, const void *const *pixels,
                           size_t c, const size_t count) {
  vf32 columns[MOST][MOST], in[MOST], line[MOST];
  for (size_t x = 0; x < m + 2; x++) {
    TW_UNROLLED (size_t y = 0; y < m + 2; y++)
      in[y] = vf32_load_up_to((const float *)pixels[y * (m + 2) + x] + c, count);
    data_line(m, in, columns[x]);
  }
  float *to = (float *)p.planes + c;
  for (size_t y = 0; y < m + 2; y++) {
    TW_UNROLLED (size_t x = 0; x < m + 2; x++) in[x] = columns[x][y];
    data_line(m, in, line);
    TW_UNROLLED (size_t x = 0; x < m + 2; x++, to += p.plane) vf32_store(to, line[x]);
  }
}

TW_INLINE void from_data_as(const size_t m, const tw_winograd_patch p, const void *const *pixels) {
  size_t c = 0;
  for (; c + LANES <= p.channels; c += LANES) data_vector(m, p, pixels, c, LANES);
  if (c < p.channels) data_vector(m, p, pixels, c, p.channels - c);
}

// For the first vector of channels, the size below which an output is mostly rounding error. Each
// pixel has a part in one of the nine places that are looked at.
TW_INLINE vf32 noise_level(const size_t m, const tw_winograd_patch p) {
  const size_t places[] = {0, 1, m + 1};
  vf32 size = {0};
  TW_UNROLLED (size_t i = 0; i < 9; i++)
    size += vf32_abs(
        vf32_load((float *)p.planes + (places[i / 3] * (m + 2) + places[i % 3]) * p.plane));
  return size * 0x1p-11F;
}

// The outputs of one column of the patch, from the `rows` that have been transformed already.
TW_INLINE void output_column(const size_t m, vf32 rows[MOST][MOST], size_t x, vf32 *line) {
  vf32 in[MOST];
  TW_UNROLLED (size_t y = 0; y < m + 2; y++) in[y] = rows[y][x];
  output_line(m, in, line);
}

// One vector of channels. With `noise`, it returns the outputs that rise above that in no lane.
TW_INLINE unsigned output_vector(const size_t m, const tw_winograd_patch p, size_t c, vf32 bias,
                                 const vf32 *noise, tw_range clamp, float *out, size_t row_stride,
                                 size_t height, size_t width) {
  const vf32 low = vf32_splat(clamp.low), high = vf32_splat(clamp.high);
  vf32 rows[MOST][MOST], in[MOST], line[MOST];
  const float *from = (float *)p.planes + c;
  for (size_t y = 0; y < m + 2; y++) {
    TW_UNROLLED (size_t x = 0; x < m + 2; x++, from += p.plane) in[x] = vf32_load(from);
    output_line(m, in, rows[y]);
  }
  vf32 least = vf32_splat(INFINITY);
  for (size_t x = 0; x < width; x++) {
    output_column(m, rows, x, line);
    TW_UNROLLED (size_t y = 0; y < m; y++) {
      if (y >= height) continue;
      const vf32 value = line[y] + bias;
      vf32_store_up_to(out + y * row_stride + x * p.channels + c, vf32_clamp(value, low, high),
                       p.channels - c);
      if (noise) least = vf32_min(least, vf32_abs(value));
    }
  }
  // Nearly always, one lane is above the noise in every output.
  if (!noise || vi32_any((least > *noise) & (*noise > 0))) return 0;
  unsigned lost = 0;
  for (size_t x = 0; x < width; x++) {
    output_column(m, rows, x, line);
    for (size_t y = 0; y < height; y++)
      if (!vi32_any((vf32_abs(line[y] + bias) > *noise) & (*noise > 0))) lost |= 1U << (4 * y + x);
  }
  return lost;
}

TW_INLINE unsigned to_output_as(const size_t m, const tw_winograd_patch p, const float *bias,
                                tw_range clamp, float *out, size_t row_stride, size_t height,
                                size_t width) {
  const vf32 noise = noise_level(m, p);
  const unsigned lost =
      output_vector(m, p, 0, vf32_load(bias), &noise, clamp, out, row_stride, height, width);
  for (size_t c = LANES; c < p.channels; c += LANES)
    (void)output_vector(m, p, c, vf32_load(bias + c), NULL, clamp, out, row_stride, height, width);
  return lost && vi32_any(noise != 0) ? lost : 0; // A patch of zeros has no error.
}

// Undoes the filter's transform, to a few roundings. Along a line, the first tap is a multiple of
// the first place, the middle one of place 1 less place 2, and the last is the last place.
static vf32 weight_of(const tw_winograd_patch *p, const float *first_place, size_t tap) {
  if (p->size == 1) return vf32_load(first_place + tap * p->plane);
  const size_t m = p->size, row = tap / 3, column = tap % 3, starts[] = {0, 1, m + 1};
  const float factors[] = {m == 2 ? 1 : A * A * B * B, m == 2 ? 1 : A * (A * A - B * B), 1};
  vf32 sum = {0};
  for (size_t y = 0; y <= (row == 1); y++)
    for (size_t x = 0; x <= (column == 1); x++)
      sum +=
          vf32_load(first_place + ((starts[row] + y) * (m + 2) + starts[column] + x) * p->plane) *
          (x == y ? 1.F : -1.F);
  return sum * (factors[row] * factors[column]);
}

static void convolve(const tw_winograd_patch *panel, const float *const *taps, size_t ins,
                     const float *bias, tw_range clamp, float *out) {
  const size_t width = tw_round_up(panel->channels, LANES);
  for (size_t c = 0; c < panel->channels; c += LANES) {
    vf32 sum = vf32_load(bias + c);
    for (size_t tap = 0; tap < 9; tap++)
      for (size_t i = 0; taps[tap] && i < ins; i++)
        if (taps[tap][i] != 0)
          sum += taps[tap][i] * weight_of(panel, (float *)panel->planes + i * width + c, tap);
    vf32_store_up_to(out + c, vf32_clamp(sum, vf32_splat(clamp.low), vf32_splat(clamp.high)),
                     panel->channels - c);
  }
}

static void from_filter(const tw_winograd_patch *patch, const float *filter, size_t tap_stride) {
  if (patch->size == 2)
    from_filter_as(2, *patch, filter, tap_stride);
  else
    from_filter_as(4, *patch, filter, tap_stride);
}

static void from_data(const tw_winograd_patch *patch, const void *const *pixels) {
  if (patch->size == 2)
    from_data_as(2, *patch, pixels);
  else
    from_data_as(4, *patch, pixels);
}

static unsigned to_output(const tw_winograd_patch *patch, const float *bias, tw_range clamp,
                          float *out, size_t row_stride, size_t height, size_t width) {
  return patch->size == 2 ? to_output_as(2, *patch, bias, clamp, out, row_stride, height, width)
                          : to_output_as(4, *patch, bias, clamp, out, row_stride, height, width);
}

const tw_winograd_routines TW_ISA(winograd) = {.from_filter = from_filter,
                                               .from_data = from_data,
                                               .to_output = to_output,
                                               .convolve = convolve};
