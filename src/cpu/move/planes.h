// The innermost two axes of a strided copy, where elements change places inside vectors.
#pragma once

#include <stddef.h>

typedef struct tw_copy_axis {
  ptrdiff_t count, from, to; // The steps are in bytes.
} tw_copy_axis;

// The narrowest tile's side in bytes, and the most lines that are interleaved without tiles.
enum { TW_TILE_BYTES = 16, TW_MOST_LINES = 4, TW_LINE_BYTES = 64 };

// For elements of one size.
typedef struct tw_plane_routines {
  // The source is contiguous `down`, and the output `across`. Each is at least a tile long. Or one
  // is shorter, and there is a tile's width of room after each of its lines.
  void (*transpose)(char *to, const char *from, tw_copy_axis down, tw_copy_axis across);
  // These two, and `reverse`, need `count` elements to fill at least a cache line.
  // Between `count` elements of each of 2 to TW_MOST_LINES lines, and one that holds them in turn.
  void (*interleave)(char *to, const char *const *from, size_t lines, size_t count);
  void (*separate)(char *const *to, const char *from, size_t lines, size_t count);
  // Each of `rows` elements fills the `count` places of a row.
  void (*fill)(char *to, const char *from, tw_copy_axis rows, size_t count);
  // `from` is the last element of the source.
  void (*reverse)(char *to, const char *from, size_t count);
} tw_plane_routines;

struct tw_planes_routines {
  tw_plane_routines by_size[4]; // 1, 2, 4 and 8 bytes.
  // Runs of at least a cache line.
  void (*copy_runs)(char *to, const char *from, tw_copy_axis rows, size_t run);
};
