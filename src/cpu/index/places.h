// Where a gather reads or a scatter writes. Indices are checked and turned into offsets a chunk at
// a time, so that each operator's way of addressing and each way of moving data are written once.
#pragma once

#include "cpu/kernel.h"

// A chunk's offsets have this much room, as they are written in whole vectors.
enum { TW_PLACES_CHUNK = 1024, TW_PLACES_ROOM = TW_PLACES_CHUNK + 16 };
#define TW_NOWHERE UINT32_MAX // The offset of a place that is dropped.

// An axis of the data that a coordinate is on.
typedef struct tw_indexed_axis {
  uint32_t length, stride; // In elements.
} tw_indexed_axis;

// `count` places, each of `width` consecutive elements of the data.
typedef struct tw_places {
  size_t count, width;
  size_t depth; // The coordinates of a place. They follow one another in the indices.
  tw_indexed_axis axes[TWITE_MAX_RANK];
  bool wraps, drops; // A negative coordinate counts from the end; it makes the place TW_NOWHERE.
  // The places form a grid of this shape, and a step on each of its axes adds so much to the
  // offset.
  tw_shape grid;
  uint32_t steps[TWITE_MAX_RANK];
} tw_places;

// For any gather or scatter of ops/move, whose indices are its second input. A Gather's places are
// those of the first block of each batch.
tw_places tw_places_of(const tw_node *node);
// Gives the offsets, in elements, of at most a chunk of places. Fails if an index is out of range.
twite_status tw_locate(const tw_step *step, const tw_places *places, size_t first, size_t count,
                       uint32_t *offsets, twite_error *error);

// Constant coordinates often describe a slice: `count` runs of `length` elements, `pitch` apart.
typedef struct tw_even_places {
  size_t first, count, length, pitch;
} tw_even_places;
// The count is 0 if the places are not known to be even.
tw_even_places tw_find_even_places(const tw_step *step, const tw_places *places);

struct tw_places_routines {
  void (*count_up)(uint32_t *offsets, uint32_t first, uint32_t step, size_t count);
  // Adds to each offset for consecutive int32 or int64 indices, in whole vectors. Stops before one
  // that has a negative or too large an index, and gives how many are done.
  size_t (*add_indices)(uint32_t *offsets, const void *indices, bool is_wide, size_t count,
                        tw_indexed_axis axis, bool wraps);
};
