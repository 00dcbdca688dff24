// The places are the points ±p of two or three pairs, then 0 if their number is even, and last ∞.
// A pair's two places share the sums of their even and of their odd terms.
#include "cpu/conv/line_transforms.h"

#include "cpu/conv/winograd_transforms.h"
#include "cpu/simd/vector.h"

enum { OUTPUTS = TW_LINE_OUTPUTS, MOST = TW_LINE_MOST_PLACES };

TW_INLINE size_t pairs_of(const size_t n) { return (n - 1) / 2; }
TW_INLINE bool has_zero(const size_t n) { return n % 2 == 0; }

// Of the sixteenths, these magnify the products' rounding least: about 3, 4 and 5 times.
TW_INLINE float point(const size_t n, size_t pair) {
  if (n == 6) return pair == 0 ? TW_WINOGRAD_A : TW_WINOGRAD_B;
  if (n == 7) return pair == 0 ? 0.3125F : pair == 1 ? 0.875F : 1.625F;
  return pair == 0 ? 0.5F : (float)pair;
}

TW_INLINE vf32 times(float factor, vf32 x, vf32 plus) {
  return vf32_fma(vf32_splat(factor), x, plus);
}

// Weights d[0], d[2] and so on by the coefficients of Π (x² - p²), over the pairs but `without`.
TW_INLINE vf32 even_sum(const size_t n, const vf32 *d, const size_t without) {
  const size_t pairs = pairs_of(n), factors = pairs - (without < pairs);
  vf32 terms[MOST / 2] = {0};
  TW_UNROLLED (size_t i = 0; i <= factors; i++) terms[i] = d[2 * i];
  TW_UNROLLED (size_t f = 0; f < factors; f++) {
    const float p = point(n, f + (f >= without));
    TW_UNROLLED (size_t i = 0; i < factors - f; i++)
      terms[i] = times(-p * p, terms[i], terms[i + 1]);
  }
  return terms[0];
}

TW_INLINE void data_line(const size_t n, const vf32 *d, vf32 *to) {
  const vf32 *from = d + has_zero(n);
  TW_UNROLLED (size_t q = 0; q < pairs_of(n); q++) {
    const vf32 low = even_sum(n, from, q), high = even_sum(n, from + 1, q);
    to[2 * q] = times(point(n, q), low, high);
    to[2 * q + 1] = times(-point(n, q), low, high);
  }
  if (has_zero(n)) to[n - 2] = even_sum(n, d, MOST);
  to[n - 1] = even_sum(n, from, MOST);
}

TW_INLINE void output_line(const size_t n, const vf32 *products, vf32 *to) {
  to[0] = has_zero(n) ? products[n - 2] : (vf32){0};
  to[1] = to[2] = (vf32){0};
  to[3] = products[n - 1];
  TW_UNROLLED (size_t q = 0; q < pairs_of(n); q++) {
    const vf32 sum = products[2 * q] + products[2 * q + 1],
               difference = products[2 * q] - products[2 * q + 1];
    const float p = point(n, q);
    to[0] += sum;
    to[1] = times(p, difference, to[1]);
    to[2] = times(p * p, sum, to[2]);
    to[3] = times(p * p * p, difference, to[3]);
  }
}

static double finite_point(size_t n, size_t place) {
  return place < 2 * pairs_of(n) ? (double)point(n, place / 2) * (place % 2 ? -1 : 1) : 0;
}

// A place is the filter's polynomial at its point, over that point's distances from the others.
static float tap_factor(size_t n, size_t place, size_t tap) {
  if (place == n - 1) return tap == n - OUTPUTS ? 1 : 0;
  double factor = 1;
  for (size_t i = 0; i < tap; i++) factor *= finite_point(n, place);
  for (size_t other = 0; other < n - 1; other++)
    if (other != place) factor /= finite_point(n, place) - finite_point(n, other);
  return (float)factor;
}

static void from_filter(const tw_line_panel *panel, const float *filter) {
  const size_t n = panel->patch.places, segments = tw_line_segments(n, panel->taps);
  const size_t each = panel->ins * tw_round_up(panel->patch.channels, LANES);
  for (size_t s = 0; s < segments; s++, filter += OUTPUTS * each) {
    const size_t taps = s + 1 < segments ? OUTPUTS : panel->taps - s * OUTPUTS;
    for (size_t place = 0; place < n; place++) {
      float factors[MOST], *to = panel->patch.planes + place * panel->patch.plane + s * each;
      for (size_t tap = 0; tap < taps; tap++) factors[tap] = tap_factor(n, place, tap);
      for (size_t i = 0; i < each; i += LANES) {
        vf32 sum = {0};
        for (size_t tap = 0; tap < taps; tap++)
          sum = times(factors[tap], vf32_load(filter + tap * each + i), sum);
        vf32_store(to + i, sum);
      }
    }
  }
}

TW_INLINE void data_vector(const size_t n, const tw_line_patch p, const float *const *pixels,
                           size_t c, const size_t count) {
  vf32 in[MOST], line[MOST];
  TW_UNROLLED (size_t i = 0; i < n; i++) in[i] = vf32_load_up_to(pixels[i] + c, count);
  data_line(n, in, line);
  TW_UNROLLED (size_t i = 0; i < n; i++) vf32_store(p.planes + i * p.plane + c, line[i]);
}

TW_INLINE void from_data_as(const size_t n, const tw_line_patch p, const float *const *given) {
  const float *pixels[MOST];
  TW_UNROLLED (size_t i = 0; i < n; i++) pixels[i] = given[i];
  size_t c = 0;
  for (; c + LANES <= p.channels; c += LANES) data_vector(n, p, pixels, c, LANES);
  if (c < p.channels) data_vector(n, p, pixels, c, p.channels - c);
}

TW_INLINE vf32 bias_of(const tw_line_results *r, size_t c) {
  return r->bias ? vf32_load(r->bias + c) : (vf32){0};
}

TW_INLINE void finish(const tw_line_results *r, size_t at, vf32 value, size_t count) {
  if (r->addend) value += vf32_load_up_to(r->addend + at, count);
  value = vf32_clamp(value, vf32_splat(r->clamp.low), vf32_splat(r->clamp.high));
  vf32_store_up_to(r->out + at, value, count);
}

// The outputs that rise above the products' rounding error in no lane.
TW_INLINE unsigned lost_among(const size_t n, const vf32 *products, const vf32 *values) {
  vf32 noise = vf32_abs(products[0]), least = vf32_abs(values[0]);
  TW_UNROLLED (size_t i = 1; i < n; i++) noise += vf32_abs(products[i]);
  TW_UNROLLED (size_t i = 1; i < OUTPUTS; i++) least = vf32_min(least, vf32_abs(values[i]));
  noise *= 0x1p-9F;
  // Nearly always, one lane is above it in every output. A patch of zeros has no error.
  if (vi32_any((least > noise) & (noise > 0)) || !vi32_any(noise != 0)) return 0;
  unsigned lost = 0;
  TW_UNROLLED (size_t i = 0; i < OUTPUTS; i++)
    lost |= (unsigned)!vi32_any((vf32_abs(values[i]) > noise) & (noise > 0)) << i;
  return lost;
}

// The first vector of channels tells which outputs are lost.
TW_INLINE unsigned output_vector(const size_t n, const tw_line_patch p, const tw_line_results *r,
                                 size_t c, const size_t count, unsigned wanted) {
  vf32 products[MOST], values[OUTPUTS];
  TW_UNROLLED (size_t i = 0; i < n; i++) products[i] = vf32_load(p.planes + i * p.plane + c);
  output_line(n, products, values);
  TW_UNROLLED (size_t i = 0; i < OUTPUTS; i++) values[i] += bias_of(r, c);
  if (c == 0) wanted &= ~lost_among(n, products, values);
  TW_UNROLLED (size_t i = 0; i < OUTPUTS; i++)
    if (wanted >> i & 1) finish(r, i * r->stride + c, values[i], count);
  return wanted;
}

TW_INLINE unsigned to_output_as(const size_t n, const tw_line_patch p, const tw_line_results r) {
  const unsigned all = (1U << r.count) - 1;
  unsigned wanted = all;
  size_t c = 0;
  for (; c + LANES <= p.channels; c += LANES) wanted = output_vector(n, p, &r, c, LANES, wanted);
  if (c < p.channels) wanted = output_vector(n, p, &r, c, p.channels - c, wanted);
  return all & ~wanted;
}

static void from_data(const tw_line_patch *patch, const float *const *pixels) {
  TW_UNROLLED (size_t n = 6; n <= MOST; n++)
    if (patch->places == n) from_data_as(n, *patch, pixels);
}

static unsigned to_output(const tw_line_patch *patch, const tw_line_results *results) {
  return patch->places == 6   ? to_output_as(6, *patch, *results)
         : patch->places == 7 ? to_output_as(7, *patch, *results)
                              : to_output_as(8, *patch, *results);
}

// A tap's weight is what a lone 1 there would add to the first output. That undoes the filter's
// transform, to a few roundings.
static void convolve(const tw_line_panel *panel, const float *const *pixels,
                     const tw_line_results *result) {
  const tw_line_patch p = panel->patch;
  const size_t width = tw_round_up(p.channels, LANES),
               segments = tw_line_segments(p.places, panel->taps);
  for (size_t c = 0; c < p.channels; c += LANES) {
    vf32 sum = bias_of(result, c);
    for (size_t tap = 0; tap < panel->taps; tap++) {
      const size_t segment = tw_min(tap / OUTPUTS, segments - 1);
      vf32 lone[MOST] = {0}, factors[MOST];
      lone[tap - segment * OUTPUTS] = vf32_splat(1);
      TW_UNROLLED (size_t n = 6; n <= MOST; n++)
        if (p.places == n) data_line(n, lone, factors);
      const float *row = p.planes + segment * panel->ins * width + c;
      for (size_t i = 0; pixels[tap] && i < panel->ins; i++, row += width) {
        if (pixels[tap][i] == 0) continue;
        vf32 weight = {0};
        for (size_t place = 0; place + 1 < p.places; place++)
          weight = vf32_fma(factors[place], vf32_load(row + place * p.plane), weight);
        sum = times(pixels[tap][i], weight, sum);
      }
    }
    finish(result, c, sum, p.channels - c);
  }
}

const tw_line_routines TW_ISA(line) = {.from_filter = from_filter,
                                       .from_data = from_data,
                                       .to_output = to_output,
                                       .convolve = convolve};
