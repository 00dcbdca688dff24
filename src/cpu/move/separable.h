// A float Resize of any axes with any filter, one axis at a time.
#pragma once

#include "cpu/kernel.h"

typedef struct tw_separable {
  size_t count;
  int axes[TWITE_MAX_RANK]; // Those that change, in the order in which they are done.
  size_t tap_room;          // The taps that each thread has room for.
  size_t between_at[2];     // In the scratch, after the taps.
} tw_separable;

// False if the node is left to the reference.
bool tw_separable_resize(tw_step *step, tw_separable *s);
void tw_separable_run(const tw_step *step, const tw_separable *s);
