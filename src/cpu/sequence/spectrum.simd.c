#include "cpu/sequence/spectrum.h"

#include "cpu/simd/vector.h"

#include <math.h>

typedef double vf64 __attribute__((vector_size(TW_VECTOR_BYTES)));
#define TW_FFT_REAL vf64
#include "ops/sequence/fft.h"

enum { ROWS = LANES / 2 };

TW_INLINE vf64 sample_of_each(const float *const rows[ROWS], size_t index, size_t count) {
  vf64 x = {0};
  if (index < count)
    TW_UNROLLED (size_t r = 0; r < ROWS; r++) x[r] = rows[r][index];
  return x;
}

static void transform_rows(const float *in, size_t rows, size_t given, size_t length,
                           const double *parts, void *work, float *out) {
  const size_t half = length / 2, count = tw_min(given, length);
  const tw_twiddles twiddles = {parts, half};
  tw_complex *values = work;
  for (size_t first = 0; first < rows; first += ROWS) {
    const float *from[ROWS];
    float *to[ROWS];
    for (size_t r = 0; r < ROWS; r++) { // Spare lanes repeat the last row.
      from[r] = in + tw_min(first + r, rows - 1) * given;
      to[r] = out + tw_min(first + r, rows - 1) * (length + 2);
    }
    for (size_t i = 0, at = 0; i < length; i += 2, at = tw_next_reversed(at, half))
      values[at] = (tw_complex){sample_of_each(from, i, count), sample_of_each(from, i + 1, count)};
    tw_fft(values, half, twiddles);
    for (size_t k = 0; k <= half; k++) {
      const tw_complex bin = tw_real_bin(values, half, k, twiddles);
      TW_UNROLLED (size_t r = 0; r < ROWS; r++) {
        to[r][2 * k] = (float)bin.re[r];
        to[r][2 * k + 1] = (float)bin.im[r];
      }
    }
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

const struct tw_spectrum_routines TW_ISA(spectrum) = {transform_rows, magnitudes};
