#include "cpu/sequence/spectrum.h"

#include "cpu/simd/widths.h"

#include <math.h>

enum { DOUBLES = LANES / 2 };

typedef struct vcomplex {
  vf64 re, im;
} vcomplex;

TW_INLINE vf64 splat(double x) { return x - (vf64){0}; }

TW_INLINE vcomplex load(tw_signals from, size_t at) {
  return (vcomplex){(vf64)vf32_load(from.re + at), (vf64)vf32_load(from.im + at)};
}

TW_INLINE void store(tw_signals to, size_t at, vcomplex x) {
  vf32_store(to.re + at, (vf32)x.re);
  vf32_store(to.im + at, (vf32)x.im);
}

TW_INLINE vcomplex plus(vcomplex a, vcomplex b) { return (vcomplex){a.re + b.re, a.im + b.im}; }
TW_INLINE vcomplex minus(vcomplex a, vcomplex b) { return (vcomplex){a.re - b.re, a.im - b.im}; }
// a + ib and a − ib.
TW_INLINE vcomplex plus_i(vcomplex a, vcomplex b) { return (vcomplex){a.re - b.im, a.im + b.re}; }
TW_INLINE vcomplex minus_i(vcomplex a, vcomplex b) { return (vcomplex){a.re + b.im, a.im - b.re}; }

TW_INLINE vcomplex times(vcomplex a, tw_signals table, size_t index) {
  const vf64 re = splat(table.re[index]), im = splat(table.im[index]);
  return (vcomplex){vf64_fma(a.re, re, -(a.im * im)), vf64_fma(a.re, im, a.im * re)};
}

TW_INLINE vcomplex add_scaled(vcomplex sum, vcomplex a, double by) {
  return (vcomplex){vf64_fma(a.re, splat(by), sum.re), vf64_fma(a.im, splat(by), sum.im)};
}

// Where the vector at `at` of a run goes. The last overlaps the one before. A run shorter than a
// vector spills into the next, which must be written after it.
TW_INLINE size_t within(size_t at, size_t run) {
  return at > 0 && at + DOUBLES > run ? run - DOUBLES : at;
}

// Values j and radix − j meet the same cosine and opposite sines, and so do those bins.
#define ODD_TRANSFORM(loop)                                                                        \
  vcomplex sums[TW_LARGEST_RADIX / 2], differences[TW_LARGEST_RADIX / 2];                          \
  const vcomplex first = x[0];                                                                     \
  loop(size_t j = 1; j <= radix / 2; j++) {                                                        \
    sums[j - 1] = plus(x[j], x[radix - j]);                                                        \
    differences[j - 1] = minus(x[j], x[radix - j]);                                                \
    x[0] = plus(x[0], sums[j - 1]);                                                                \
  }                                                                                                \
  loop(size_t k = 1; k <= radix / 2; k++) {                                                        \
    vcomplex even = first, odd = {0};                                                              \
    loop(size_t j = 0, turn = k; j < radix / 2; j++, turn += turn + k < radix ? k : k - radix) {   \
      even = add_scaled(even, sums[j], roots.re[turn * apart]);                                    \
      odd = add_scaled(odd, differences[j], roots.im[turn * apart]);                               \
    }                                                                                              \
    x[k] = plus_i(even, odd);                                                                      \
    x[radix - k] = minus_i(even, odd);                                                             \
  }

// The transform of `radix` values, in place. That radix's roots of unity are `apart` in the table.
TW_INLINE void butterfly(const size_t radix, vcomplex *x, tw_signals roots, size_t apart) {
  if (radix == 2) {
    const vcomplex first = x[0];
    x[0] = plus(first, x[1]);
    x[1] = minus(first, x[1]);
  } else if (radix == 4) {
    const vcomplex a = plus(x[0], x[2]), b = minus(x[0], x[2]);
    const vcomplex c = plus(x[1], x[3]), d = minus(x[1], x[3]);
    x[0] = plus(a, c);
    x[1] = minus_i(b, d);
    x[2] = minus(a, c);
    x[3] = plus_i(b, d);
  } else {
    ODD_TRANSFORM(TW_UNROLLED)
  }
}

static void any_odd_butterfly(size_t radix, vcomplex *x, tw_signals roots, size_t apart) {
  ODD_TRANSFORM(for)
}

// A `fixed` radix keeps its values in registers; 0 stands for any odd one.
TW_INLINE void pass_as(const size_t fixed, const tw_fourier_pass p, tw_signals from,
                       tw_signals to) {
  const size_t radix = fixed ? fixed : p.radix, apart = p.length / radix, run = p.done * p.batch;
  for (size_t turn = 0; turn < apart; turn += p.done)
    for (size_t next = 0; next < run; next += DOUBLES) {
      const size_t i = within(next, run), in = turn * p.batch + i, out = turn * p.batch * radix + i;
      if (fixed) {
        vcomplex x[5];
        TW_UNROLLED (size_t j = 0; j < fixed; j++) x[j] = load(from, in + j * apart * p.batch);
        butterfly(fixed, x, p.roots, apart);
        TW_UNROLLED (size_t k = 0; k < fixed; k++)
          store(to, out + k * run, k && turn ? times(x[k], p.roots, k * turn) : x[k]);
      } else {
        vcomplex x[TW_LARGEST_RADIX];
        x[0] = load(from, in);
        for (size_t j = 1; j < radix; j++) x[j] = load(from, in + j * apart * p.batch);
        any_odd_butterfly(radix, x, p.roots, apart);
        for (size_t k = 0; k < radix; k++) store(to, out + k * run, times(x[k], p.roots, k * turn));
      }
    }
}

static void pass(const tw_fourier_pass *p, tw_signals from, tw_signals to) {
  if (p->radix == 4)
    pass_as(4, *p, from, to);
  else if (p->radix == 2)
    pass_as(2, *p, from, to);
  else if (SPECIALISES && p->radix == 3)
    pass_as(3, *p, from, to);
  else if (SPECIALISES && p->radix == 5)
    pass_as(5, *p, from, to);
  else
    pass_as(0, *p, from, to);
}

static void multiply(tw_signals from, tw_signals factors, size_t length, size_t batch,
                     tw_signals to) {
  for (size_t j = 0; j < length; j++)
    for (size_t b = 0; b < batch; b += DOUBLES)
      store(to, j * batch + b, times(load(from, j * batch + b), factors, j));
}

static void real_bins(tw_signals from, tw_signals roots, size_t half, size_t batch, tw_signals to) {
  for (size_t k = 0; k <= half; k++)
    for (size_t b = 0; b < batch; b += DOUBLES) {
      vcomplex bin = {0};
      if (k == 0 || k == half) {
        const vcomplex x = load(from, b);
        bin.re = k ? x.re - x.im : x.re + x.im;
      } else {
        const vcomplex x = load(from, k * batch + b), y = load(from, (half - k) * batch + b);
        const vcomplex odd = times((vcomplex){x.im + y.im, y.re - x.re}, roots, k);
        bin = (vcomplex){(x.re + y.re + odd.re) * 0.5, (x.im - y.im + odd.im) * 0.5};
      }
      store(to, k * batch + b, bin);
    }
}

typedef float half_vf32 __attribute__((vector_size(TW_VECTOR_BYTES / 2)));

static void widen(const float *from, size_t length, size_t batch, tw_signals to) {
  for (size_t j = 0; j < length; j++, from += 2 * batch)
    for (size_t b = 0; b < batch; b += DOUBLES) {
      vf64 re[2], im[2];
      vf32_widen(vf32_load(from + b), re);
      vf32_widen(vf32_load(from + batch + b), im);
      store(to, j * batch + b, (vcomplex){re[0], im[0]});
    }
}

static void narrow(tw_signals from, size_t length, size_t batch, double gain, float *to) {
  for (size_t row = 0; row < 2 * length; row++, to += batch)
    for (size_t b = 0; b < batch; b += DOUBLES) {
      const vf64 x = (vf64)vf32_load((row % 2 ? from.im : from.re) + row / 2 * batch + b);
      const half_vf32 y = __builtin_convertvector(x * gain, half_vf32);
      memcpy(to + b, &y, sizeof y);
    }
}

static void magnitudes(const float *pairs, size_t count, float *out) {
  for (size_t at = 0; at < count; at += LANES) {
    const float *from = pairs + 2 * at;
    if (at + LANES <= count) {
      vf32 real, imaginary;
      TW_UNROLLED (size_t i = 0; i < LANES; i++) {
        real[i] = from[2 * i];
        imaginary[i] = from[2 * i + 1];
      }
      const vf32 squares = vf32_fma(real, real, imaginary * imaginary);
      vf32_store(out + at, vf32_sqrt(squares));
      const vi32 is_in_range =
          ((squares > 0x1p-100F) | ((real == 0) & (imaginary == 0))) & (squares < 0x1p127F);
      if (!vi32_any(~is_in_range)) continue;
    }
    for (size_t i = 0; i < tw_min(LANES, count - at); i++)
      out[at + i] = (float)sqrt((double)from[2 * i] * from[2 * i] +
                                (double)from[2 * i + 1] * from[2 * i + 1]);
  }
}

const struct tw_spectrum_routines TW_ISA(spectrum) = {.pass = pass,
                                                      .multiply = multiply,
                                                      .real_bins = real_bins,
                                                      .widen = widen,
                                                      .narrow = narrow,
                                                      .magnitudes = magnitudes};
