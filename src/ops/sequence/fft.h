// The steps of the reference kernels' Fourier transforms, for lengths that are powers of two.
#pragma once

#include <stddef.h>

typedef struct tw_complex {
  double re, im;
} tw_complex;

// `roots` of unity over half a turn, as real and imaginary parts.
typedef struct tw_twiddles {
  const double *parts;
  size_t roots;
} tw_twiddles;

static inline tw_complex tw_turned(tw_complex a, const double *root) {
  return (tw_complex){a.re * root[0] - a.im * root[1], a.re * root[1] + a.im * root[0]};
}

// The next index when the bits of those below `count` are read backwards.
static inline size_t tw_next_reversed(size_t index, size_t count) {
  size_t bit = count / 2;
  for (; index & bit; bit /= 2) index ^= bit;
  return index | bit;
}

// In place, from values in bit-reversed order.
static inline void tw_fft(tw_complex *values, size_t count, tw_twiddles twiddles) {
  for (size_t half = 1, stride = 2 * twiddles.roots; half < count; half *= 2, stride /= 2) {
    for (tw_complex *low = values; low < values + count; low += 2 * half) {
      for (size_t k = 0; k < half; k++) {
        const tw_complex a = low[k], b = tw_turned(low[k + half], twiddles.parts + k * stride);
        low[k] = (tw_complex){a.re + b.re, a.im + b.im};
        low[k + half] = (tw_complex){a.re - b.re, a.im - b.im};
      }
    }
  }
}

// Even and odd samples of a real signal can go through one transform of `half` the length, as real
// and imaginary parts. Symmetry tells them apart again, for each bin `k` from 0 to `half`.
static inline tw_complex tw_real_bin(const tw_complex *values, size_t half, size_t k,
                                     tw_twiddles twiddles) {
  if (k == 0) return (tw_complex){.re = values->re + values->im};
  if (k == half) return (tw_complex){.re = values->re - values->im};
  const tw_complex a = values[k], b = values[half - k];
  const double *root = twiddles.parts + 2 * k * (twiddles.roots >> __builtin_ctzll(half));
  const tw_complex odd = tw_turned((tw_complex){a.im + b.im, b.re - a.re}, root);
  return (tw_complex){(a.re + b.re + odd.re) / 2, (a.im - b.im + odd.im) / 2};
}
