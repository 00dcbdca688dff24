// Strided copies, reduced to as few and as long runs of bytes as they allow.
#pragma once

#include "cpu/kernel.h"
#include "cpu/move/planes.h"
#include "ops/move/move.h"

typedef struct tw_copy {
  int source, rank; // At least 2 axes.
  int shared;       // The axis that is cut into tasks.
  ptrdiff_t from, to;
  size_t run, tasks; // `run` bytes are contiguous on both sides.
  tw_copy_axis axes[TW_MOVE_RANK];
} tw_copy;

void tw_copy_plan(const tw_step *step, const tw_move *move, size_t element_size, tw_copy *copy);
void tw_copy_run(const tw_step *step, const tw_copy *copy, void *to, const void *from);
void tw_copy_in_parallel(tw_pool *pool, void *to, const void *from, size_t bytes);
// `rows.count` runs of `run` bytes, which do not overlap.
void tw_copy_rows(void *to, const void *from, tw_copy_axis rows, size_t run);

// `down.count` times `across.count` of them.
void tw_copy_plane(const tw_isa *isa, void *output, const void *source, tw_copy_axis down,
                   tw_copy_axis across, size_t run);

// Sets `count` elements of 1, 2, 4 or 8 bytes to one value.
void tw_fill(const tw_isa *isa, void *to, const void *value, size_t size, size_t count);

// Null if there are none for elements of this size.
static inline const tw_plane_routines *tw_planes_of(const tw_isa *isa, size_t size) {
  return size > 8 || size & (size - 1) || !size
             ? NULL
             : &isa->planes->by_size[__builtin_ctz((unsigned)size)];
}

// For sizes from `unit` to twice that, two moves that overlap replace a call.
static inline __attribute__((always_inline)) void tw_copy_ends(char *to, const char *from,
                                                               size_t size, size_t unit) {
  __builtin_memcpy(to, from, unit);
  __builtin_memcpy(to + size - unit, from + size - unit, unit);
}

static inline void tw_copy_bytes(void *to, const void *from, size_t size) {
  if (size > 64)
    __builtin_memcpy(to, from, size);
  else if (size > 32)
    tw_copy_ends(to, from, size, 32);
  else if (size >= 16)
    tw_copy_ends(to, from, size, 16);
  else if (size >= 8)
    tw_copy_ends(to, from, size, 8);
  else if (size >= 4)
    tw_copy_ends(to, from, size, 4);
  else if (size >= 2)
    tw_copy_ends(to, from, size, 2);
  else if (size)
    tw_copy_ends(to, from, 1, 1);
}
