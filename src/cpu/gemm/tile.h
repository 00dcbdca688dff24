// The shape of a matrix product's tile, and the loop that covers a block of rows with tiles.
#pragma once

#include "cpu/gemm/microkernel.h"
#include "cpu/simd/vector.h"

// The sums, a row of weights and a broadcast must all stay in registers.
#ifdef TW_LOADS_FIRST // Then every row's broadcast takes one, and a second step would take more.
#define TILES_OF(X, v) X(1, v) X(2, v) X(3, v) X(4, v)
enum { TILE_ROWS = 4 };
#else
#define TILES_OF(X, v) X(1, v) X(2, v) X(3, v) X(4, v) X(5, v) X(6, v)
enum { TILE_ROWS = 6 };
#endif
enum { TILE_VECTORS = TW_VECTOR_REGISTERS / 8, PANEL = TILE_VECTORS * LANES };
// For a tw_weight_format.
#define FLOAT_TILE .tile_rows = TILE_ROWS, .tile_columns = PANEL, .tile_depth = 1

// A step of a wide tile is long enough to hide the loop's own instructions.
#if TW_VECTOR_BYTES == 64 || defined(TW_HAS_LANES) || defined(TW_LOADS_FIRST)
#define TILE_LOOP for
#else
#define TILE_LOOP _Pragma("GCC unroll 2") for
#endif

#ifndef TILE_HEIGHT
#define TILE_HEIGHT TILE_ROWS
#endif

// A tile of one or two rows cannot keep the multipliers busy, so the last two tiles share evenly.
TW_INLINE size_t tile_height(size_t rows_left) {
  if (rows_left <= TILE_HEIGHT) return rows_left;
  return rows_left < (size_t)2 * TILE_HEIGHT ? (rows_left + 1) / 2 : TILE_HEIGHT;
}

TW_INLINE size_t vectors_for(size_t columns) {
  return columns >= PANEL ? TILE_VECTORS : (columns + LANES - 1) / LANES;
}

// X(rows, vectors) for every tile.
#define NARROW_TILES(X) TILES_OF(X, 1) TILES_OF(X, 2)
#if TW_VECTOR_REGISTERS == 32
#define TILES(X) NARROW_TILES(X) TILES_OF(X, 3) TILES_OF(X, 4)
#else
#define TILES(X) NARROW_TILES(X)
#endif

// A panel's tiles fetch the next panel between them, so that its first tile does not wait for
// memory.
TW_INLINE void prefetch(uintptr_t address) {
  __builtin_prefetch((const void *)address, 0, 2); // NOLINT(performance-no-int-to-ptr)
}

// How far a tile's fetching moves on for each step of `bytes` through its own panel.
TW_INLINE size_t prefetch_step(size_t bytes, size_t rows) {
  return rows <= TILE_HEIGHT ? bytes : bytes / tw_div_up(rows, TILE_HEIGHT);
}
