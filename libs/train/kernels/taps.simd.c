// The gradients of pools and depthwise convolutions, for one tap along one row.
#include "train/kernels/routines.h"

#include "cpu/simd/vector.h"

enum { WIDE = 4 }; // Vectors of channels that go along the row together.

// Calls body(vectors, lanes, first channel, ...): the last vector has `lanes` channels.
#define BY_CHANNELS(body, row, ...)                                                                \
  size_t c = 0;                                                                                    \
  for (; c + WIDE * LANES <= (row)->channels; c += WIDE * LANES)                                   \
    body(WIDE, LANES, c, *(row), __VA_ARGS__);                                                     \
  for (; c + 2 * LANES <= (row)->channels; c += 2 * LANES) body(2, LANES, c, *(row), __VA_ARGS__); \
  for (; c < (row)->channels; c += LANES) body(1, (row)->channels - c, c, *(row), __VA_ARGS__)

TW_INLINE void correlate(const size_t vectors, size_t lanes, size_t c, tr_tap_row row,
                         const float *narrow, const float *wide, float *sums) {
  vf32 sum[WIDE] = {{0}};
  for (size_t i = 0; i < row.count; i++)
    TW_UNROLLED (size_t v = 0; v < vectors; v++)
      sum[v] = vf32_fma(vf32_load_up_to(narrow + i * row.narrow_step + c + v * LANES, lanes),
                        vf32_load_up_to(wide + i * row.wide_step + c + v * LANES, lanes), sum[v]);
  TW_UNROLLED (size_t v = 0; v < vectors; v++) {
    float *to = sums + c + v * LANES;
    vf32_store_up_to(to, vf32_load_up_to(to, lanes) + sum[v], lanes);
  }
}

void TW_ISA(train_correlate)(const tr_tap_row *row, const float *narrow, const float *wide,
                             float *sums) {
  BY_CHANNELS(correlate, row, narrow, wide, sums);
}

TW_INLINE void spread(const size_t vectors, size_t lanes, size_t c, tr_tap_row row,
                      const float *narrow, const float *factors, float *wide) {
  vf32 factor[WIDE];
  TW_UNROLLED (size_t v = 0; v < vectors; v++)
    factor[v] = factors ? vf32_load_up_to(factors + c + v * LANES, lanes) : vf32_splat(1);
  for (size_t i = 0; i < row.count; i++)
    TW_UNROLLED (size_t v = 0; v < vectors; v++) {
      float *to = wide + i * row.wide_step + c + v * LANES;
      const vf32 x = vf32_load_up_to(narrow + i * row.narrow_step + c + v * LANES, lanes);
      vf32_store_up_to(to, vf32_fma(x, factor[v], vf32_load_up_to(to, lanes)), lanes);
    }
}

void TW_ISA(train_spread)(const tr_tap_row *row, const float *narrow, const float *factors,
                          float *wide) {
  BY_CHANNELS(spread, row, narrow, factors, wide);
}

TW_INLINE void route(const size_t vectors, size_t lanes, size_t c, tr_tap_row row,
                     const float *maxima, const float *data, float *left, float *wide) {
  for (size_t i = 0; i < row.count; i++)
    TW_UNROLLED (size_t v = 0; v < vectors; v++) {
      const size_t near = i * row.narrow_step + c + v * LANES,
                   far = i * row.wide_step + c + v * LANES;
      const vi32 wins = vf32_load_up_to(data + far, lanes) == vf32_load_up_to(maxima + near, lanes);
      const vi32 gradient = (vi32)vf32_load_up_to(left + near, lanes);
      vf32_store_up_to(wide + far, vf32_load_up_to(wide + far, lanes) + (vf32)(gradient & wins),
                       lanes);
      vf32_store_up_to(left + near, (vf32)(gradient & ~wins), lanes);
    }
}

void TW_ISA(train_route)(const tr_tap_row *row, const float *maxima, const float *data, float *left,
                         float *wide) {
  BY_CHANNELS(route, row, maxima, data, left, wide);
}
