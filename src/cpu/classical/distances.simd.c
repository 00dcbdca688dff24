#include "cpu/classical/distances.h"

#include "cpu/simd/vector.h"

enum { TILE = 8 }; // Vectors of sums.

// `columns` counts the lanes in use of each vector. It is under LANES only if there is one vector.
TW_INLINE void tile(size_t rows, size_t vectors, const float *data, size_t depth,
                    const float *points, size_t count, size_t columns, float *out) {
  vf32 sums[TILE] = {0};
  for (size_t k = 0; k < depth; k++, points += count) {
    TW_UNROLLED (size_t v = 0; v < vectors; v++) {
      const vf32 point = vf32_load_up_to(points + v * LANES, columns);
      TW_UNROLLED (size_t r = 0; r < rows; r++) {
        const vf32 gap = point - data[r * depth + k];
        sums[r * vectors + v] = vf32_fma(gap, gap, sums[r * vectors + v]);
      }
    }
  }
  TW_UNROLLED (size_t i = 0; i < rows * vectors; i++)
    vf32_store_up_to(out + i / vectors * count + i % vectors * LANES, sums[i], columns);
}

TW_INLINE void across(size_t rows, size_t vectors, const float *data, size_t depth,
                      const float *points, size_t count, float *out) {
  size_t j = 0;
  for (; j + vectors * LANES <= count; j += vectors * LANES)
    tile(rows, vectors, data, depth, points + j, count, LANES, out + j);
  for (; j < count; j += LANES) tile(rows, 1, data, depth, points + j, count, count - j, out + j);
}

static void measure(const float *data, size_t rows, size_t depth, const float *points, size_t count,
                    float *out) {
  size_t i = 0;
  for (; i + TILE <= rows; i += TILE)
    across(TILE, 1, data + i * depth, depth, points, count, out + i * count);
  for (; i < rows; i++)
    across(1, TILE / 2, data + i * depth, depth, points, count, out + i * count);
}

const struct tw_distances_routines TW_ISA(distances) = {measure};
